//! A command's arguments, and reading them from one line without a shell.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::template::Vars;
use crate::support::yaml::At;

/// Stands for a template while a line is split.
const HOLE: &str = "\u{fffc}";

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

impl At<Argv> {
    pub fn render(&self, vars: &Vars) -> Result<Vec<String>> {
        self.0.iter().map(|word| self.blame(vars.render(word))).collect()
    }
}

/// Splits before templates are rendered, so that a value with spaces stays one argument.
fn split(line: &str) -> Result<Vec<String>> {
    let (mut masked, mut templates, mut rest) = (String::new(), Vec::new(), line);
    while let Some((start, length)) = next_template(rest) {
        masked += &rest[..start];
        masked += HOLE;
        templates.push(&rest[start..start + length]);
        rest = &rest[start + length..];
    }
    masked += rest;
    let words = shlex::split(&without_shell(masked.trim())?)
        .context("the command has an unclosed quote")?;
    let mut templates = templates.into_iter();
    let mut unmask = |part: &str| match part.strip_suffix(HOLE) {
        Some(before) => format!("{before}{}", templates.next().unwrap_or(HOLE)),
        None => part.to_owned(),
    };
    Ok(words.iter().map(|word| word.split_inclusive(HOLE).map(&mut unmask).collect()).collect())
}

/// Refuses what a shell would act on and a program would take for an argument, such as a second
/// line. Returns the line with its continuations joined, and a Windows path's `\` kept.
fn without_shell(line: &str) -> Result<String> {
    let (mut kept, mut quote, mut rest) = (String::new(), None, line);
    while let Some(c) = rest.chars().next() {
        let (here, starts_word) = (rest, kept.is_empty() || kept.ends_with(char::is_whitespace));
        rest = &rest[c.len_utf8()..];
        let next = rest.chars().next();
        match (c, quote) {
            ('\\', None)
                if next.is_some_and(|next| {
                    next.is_alphanumeric() || "._".contains(next) || HOLE.contains(next)
                }) =>
            {
                kept.push(c)
            }
            ('\\', None | Some('"')) => {
                rest = &rest[next.map_or(0, char::len_utf8)..];
                if next != Some('\n') {
                    kept.extend([c].into_iter().chain(next));
                }
                continue;
            }
            ('\'' | '"', None) => quote = Some(c),
            (_, Some(open)) => quote = (c != open).then_some(open),
            // An indented line, or one of flags, continues the command.
            ('\n', None) if !rest.trim_start_matches('\n').starts_with([' ', '\t', '-']) => bail!(
                "a command is one line, as no shell runs it; make each line a command of its own, \
                 or write [sh, -ec, \"…\"]"
            ),
            (_, None) => {
                if let Some(sign) = shell_sign(here, starts_word) {
                    bail!(
                        "`{sign}` needs a shell, and commands run without one; write \
                         [sh, -c, \"…\"], or put quotes around it to pass it on as it is"
                    );
                }
            }
        }
        kept.push(c);
    }
    Ok(kept)
}

/// The shell's syntax that `text` starts with. Inside a word, as in `a|b` or a URL's `&`, most of
/// it is plainly meant as text.
fn shell_sign(text: &str, starts_word: bool) -> Option<&str> {
    let word = text.split_whitespace().next().filter(|word| text.starts_with(word))?;
    let is_variable =
        |rest: &str| rest.starts_with(|c: char| c.is_ascii_alphabetic() || "_({".contains(c));
    if word == ";" || word.strip_prefix('$').is_some_and(is_variable) {
        return Some(word);
    }
    let at_start: &[&str] =
        if starts_word { &["|", "&", ">>", ">", "<", "2>", "1>", "#"] } else { &[] };
    ["&&", "||", "`"].iter().chain(at_start).find(|sign| word.starts_with(**sign)).copied()
}

fn next_template(text: &str) -> Option<(usize, usize)> {
    let find = |(open, close): (&str, &str)| {
        let start = text.find(open)?;
        Some((start, text[start..].find(close)? + close.len()))
    };
    [("{{", "}}"), ("{%", "%}")].into_iter().filter_map(find).min()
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
    }
}
