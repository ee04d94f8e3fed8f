//! Commands that release.yaml asks for: their arguments, time limits, and hooks.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Env, Selectors};
use crate::yaml::{At, Short};

/// A program and its arguments, each a template. One string is split at spaces; no shell runs it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "Vec<String>")]
#[schemars(inline)]
pub struct Argv(pub Vec<String>);

impl TryFrom<Vec<String>> for Argv {
    type Error = anyhow::Error;

    fn try_from(words: Vec<String>) -> Result<Self> {
        let words = if let [line] = words.as_slice() { split(line)? } else { words };
        ensure!(words.first().is_some_and(|word| !word.is_empty()), "the command is empty");
        Ok(Self(words))
    }
}

/// Splits before templates are rendered, so that a value with spaces stays one argument.
fn split(line: &str) -> Result<Vec<String>> {
    const HOLE: &str = "\u{fffc}";
    let (mut masked, mut templates, mut rest) = (String::new(), Vec::new(), line);
    while let Some((start, length)) = next_template(rest) {
        masked += &rest[..start];
        masked += HOLE;
        templates.push(&rest[start..start + length]);
        rest = &rest[start + length..];
    }
    masked += rest;
    let words = shlex::split(&masked).context("the command has an unclosed quote")?;
    let is_shell =
        |word: &&String| matches!(word.as_str(), "&&" | "||" | "|" | ";" | ">" | ">>" | "<");
    if let Some(word) = words.iter().find(is_shell) {
        bail!("`{word}` needs a shell, and commands run without one; write [sh, -c, \"…\"]");
    }
    let mut templates = templates.into_iter();
    let mut unmask = |part: &str| match part.strip_suffix(HOLE) {
        Some(before) => format!("{before}{}", templates.next().unwrap_or(HOLE)),
        None => part.to_owned(),
    };
    Ok(words.iter().map(|word| word.split_inclusive(HOLE).map(&mut unmask).collect()).collect())
}

fn next_template(text: &str) -> Option<(usize, usize)> {
    let find = |(open, close): (&str, &str)| {
        let start = text.find(open)?;
        Some((start, text[start..].find(close)? + close.len()))
    };
    [("{{", "}}"), ("{%", "%}")].into_iter().filter_map(find).min()
}

/// A time limit, such as `90s`, `10m` or `1h 30m`. A bare number is seconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Timeout(pub Duration);

impl TryFrom<String> for Timeout {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        let unit = if text.ends_with(|c: char| c.is_ascii_digit()) { "s" } else { "" };
        let parsed = format!("{text}{unit}").to_lowercase().parse::<jiff::SignedDuration>().ok();
        let limit = parsed.filter(|limit| limit.is_positive()).map(|limit| limit.unsigned_abs());
        limit.map(Self).with_context(|| format!("`{text}` is not a time limit like 90s or 10m"))
    }
}

/// Commands to run around the build.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Hooks {
    /// Run once, in order, before anything is built.
    pub before: Vec<At<Short<Hook>>>,
    /// Run on a copy of each binary, at `{{ path }}`, which they may change.
    pub binary: Vec<At<Short<Hook>>>,
    /// Run on each archive, at `{{ path }}`, which they may change.
    pub archive: Vec<At<Short<Hook>>>,
}

/// A command, and when to run it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Hook {
    /// The program and its arguments.
    pub command: At<Argv>,
    /// The folder to run in. Default: this file's.
    #[serde(default)]
    pub dir: Option<At<String>>,
    /// Environment variables.
    #[serde(default)]
    pub env: Env,
    /// Only for these targets.
    #[serde(default)]
    pub targets: Selectors,
    /// Only for binaries or archives with these names or globs.
    #[serde(default)]
    pub only: Vec<At<String>>,
    /// Whether it runs for snapshots too. Default: true.
    #[serde(default)]
    pub snapshots: Option<bool>,
    /// The other files that it reads, even `[]`. With this its result is cached.
    #[serde(default)]
    pub inputs: Option<Vec<At<String>>>,
    /// Commands with the same lock never run at once.
    #[serde(default)]
    pub lock: Option<String>,
    /// How long it may run. Default: 2h.
    #[serde(default)]
    pub timeout: Option<Timeout>,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_is_not_split() {
        let words = split(r#"sign --id "Acme Inc" {{ path }} v={{ env.V | default("a b") }}"#);
        assert_eq!(
            words.unwrap(),
            ["sign", "--id", "Acme Inc", "{{ path }}", r#"v={{ env.V | default("a b") }}"#]
        );
        assert!(split("make && make install").unwrap_err().to_string().contains("needs a shell"));
    }
}
