//! The checks of release.yaml: how each program is started, and what must come of it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use crate::model::config::{BinaryCheck, Config, SmokeEntry, covers};
use crate::model::manifest::{Binary, Manifest};
use crate::model::target::Target;
use crate::model::template::{Vars, render};
use crate::support::pattern::glob;
use crate::support::process::{self, Invocation};
use crate::support::text::join;
use crate::support::yaml::At;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub fn timeout(smoke: &SmokeEntry) -> Duration {
    smoke.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0)
}

/// The variables of the templates, but for those of one sandbox.
pub fn vars(manifest: &Manifest, url: &str, config: Option<&Config>, target: &Target) -> Vars {
    let dir = config.map_or(Path::new("."), |config| config.project.place.dir());
    release_vars(manifest, target).with("base_url", url).with("project_dir", dir.display())
}

/// Those that mean something on a user's machine too.
pub fn release_vars(manifest: &Manifest, target: &Target) -> Vars {
    Vars::default()
        .with_target(target, &BTreeMap::new())
        .with("project", &manifest.project)
        .with("version", &manifest.version)
        .with("commit", manifest.commit.as_deref().unwrap_or_default())
        .with_value("snapshot", manifest.snapshot)
        .with_env()
}

pub fn matches(patterns: &[At<String>], name: &str) -> bool {
    patterns.iter().any(|pattern| glob(pattern).is_ok_and(|glob| glob.is_match(name)))
}

/// What must come of a command.
pub struct Expectation {
    pub status: i32,
    pub output: ExpectedOutput,
}

pub enum ExpectedOutput {
    Holds(String),
    /// Any one of these versions, and not as a part of another.
    Version(Vec<String>),
}

/// The entry of `smoke.binaries` for a program, if one applies.
pub fn entry<'a>(smoke: &'a SmokeEntry, name: &str, target: &Target) -> Option<&'a BinaryCheck> {
    let applies = |check: &&BinaryCheck| {
        covers(&check.targets, target) && (check.only.is_empty() || matches(&check.only, name))
    };
    smoke.binaries.iter().map(|check| &check.value).find(applies)
}

/// What to write for programs that failed the check which they get when nothing is written.
pub fn advice(programs: &BTreeSet<&String>) -> String {
    format!(
        "if `--version` is not how to ask for the version, say what is in release.yaml:\n\
         smoke:\n  binaries:\n    - only: [{}]\n      \
         args: [version]  # or [--help], with `expect: \"\"` and any other exit `status`",
        join(programs, ", ")
    )
}

/// The arguments that check `binary`, and what must come of them. None if it is not to be run.
pub fn for_binary(
    smoke: &SmokeEntry,
    manifest: &Manifest,
    binary: &Binary,
    target: &Target,
    vars: &Vars,
) -> Result<Option<(Vec<String>, Expectation)>> {
    let check = entry(smoke, &binary.name, target).cloned().unwrap_or_default();
    if check.skip {
        return Ok(None);
    }
    let args = match &check.args {
        Some(args) => args.iter().map(|arg| render(arg, vars)).collect::<Result<_>>()?,
        None => vec!["--version".to_owned()],
    };
    let output = match &check.expect {
        Some(text) => ExpectedOutput::Holds(render(text, vars)?),
        None => {
            let own = binary.cargo_version.iter().chain(&binary.module_version);
            let versions = [&manifest.version].into_iter().chain(own.filter(|_| manifest.snapshot));
            // Programs often leave out the `+build` part, or add one.
            ExpectedOutput::Version(
                versions.map(|version| version.to_string().split('+').take(1).collect()).collect(),
            )
        }
    };
    Ok(Some((args, Expectation { status: check.status, output })))
}

impl Expectation {
    pub fn check(&self, call: &Invocation) -> Result<()> {
        self.judge(process::run(call.command()?, call.timeout, &mut |_| false)?, call.timeout)
    }

    pub fn judge(&self, finished: process::Finished, timeout: Duration) -> Result<()> {
        let output = finished.output.replace("\r\n", "\n");
        let problem = match (finished.status, &self.output) {
            (None, _) => format!("was stopped at its `timeout` of {timeout:?}"),
            (Some(status), _) if status.code() != Some(self.status) => {
                format!("ended with {status}, and should with {}", self.status)
            }
            (_, ExpectedOutput::Holds(text)) if !output.contains(text) => {
                format!("did not print {text:?}")
            }
            (_, ExpectedOutput::Version(versions))
                if !versions.iter().any(|version| reports(&output, version)) =>
            {
                let hint = if output.contains("(devel)") || output.contains("+dirty") {
                    "; give it a `stamp`, or have Go record the tag of a clean tree with `flags: [-buildvcs=true]`"
                } else if output
                    .split_whitespace()
                    .any(|word| ["dev", "devel", "unknown", "0.0.0", "v0.0.0"].contains(&word))
                {
                    "; in Go, name the variable that holds it under the entry's `stamp`, as in `stamp: main.version`"
                } else {
                    ""
                };
                format!("did not print the version {}{hint}", join(versions, " or "))
            }
            _ => return Ok(()),
        };
        bail!("{}", format!("{problem}\n{output}").trim_end())
    }
}

/// Whether `output` holds `version` itself: 1.4.0 is not reported by 11.4.0 or 1.4.0-rc.1.
fn reports(output: &str, version: &str) -> bool {
    output.match_indices(version).any(|(at, _)| {
        let (before, after) = (&output[..at], &output[at + version.len()..]);
        let before = before.strip_suffix('.').unwrap_or(before);
        let after = after.strip_prefix(['.', '-']).unwrap_or(after);
        !before.ends_with(|c: char| c.is_ascii_digit())
            && !after.starts_with(|c: char| c.is_ascii_alphanumeric())
    })
}

#[cfg(test)]
mod tests {
    use super::reports;

    #[test]
    fn a_version_is_not_reported_by_a_longer_one() {
        for output in [
            "acme 1.4.0\n",
            "v1.4.0+abc",
            "It is 1.4.0.",
            "acme-1.4.0 (x)",
            "1.4.0-rc.1 then 1.4.0",
        ] {
            assert!(reports(output, "1.4.0"), "{output}");
        }
        for output in ["11.4.0", "1.4.0-rc.1", "1.4.01", "2.1.4.0", "1.4.0.7", ""] {
            assert!(!reports(output, "1.4.0"), "{output}");
        }
    }
}
