//! Asks a program for its version, where it runs on this machine.
//!
//! A program's bytes show which versions it holds, but not which of them it prints. It may prefer
//! Go's `(devel)` to its stamp, or a file that it embeds to Cargo's version.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use super::version::{IF_MEANT, holds_whole};
use crate::build::Built;
use crate::engine::run::Context;
use crate::model::version::{self, Version};
use crate::plan::Expect;
use crate::support::files;
use crate::support::process::{self, Finished, Invocation};
use crate::support::secrets;

/// A program that takes longer has probably started its real work.
const TIMEOUT: Duration = Duration::from_secs(5);
/// What programs print when no version was put into them.
const PLACEHOLDERS: [&str; 6] = ["(devel)", "dev", "devel", "development", "unknown", "unset"];

/// What a program said when it was asked for its version.
#[derive(Debug, PartialEq)]
enum VersionAnswer<'a> {
    /// The release's version.
    Right,
    /// This line, which has another version or a placeholder.
    Wrong(&'a str),
    /// No version at all, as from a program that doesn't know the flag.
    NoVersion,
}

/// Returns whether the program printed the release's version, and refuses one that printed another.
pub fn check(context: &Context, built: &Built, expect: &Expect) -> Result<bool> {
    let args = match &expect.version_args {
        Some(args) if !built.versions.never_names_a_version => args,
        _ => return Ok(false),
    };
    let dir = context.scratch();
    let home = dir.join("home");
    let program = dir.join(format!("{}{}", expect.name, expect.platform.target.exe()));
    files::reset_dir(&home)?;
    context.cache.copy_out(&built.blob, &program)?;
    files::set_mode(&program, 0o755)?;
    let mut args = args.clone();
    let mut answer = ask(&program, &args, &home);
    if args == ["--version"] && answer.as_ref().is_some_and(has_refused) {
        let help = ask(&program, &["--help".into()], &home);
        if help.iter().chain(&answer).any(offers_version_command) {
            args = vec!["version".into()];
            answer = ask(&program, &args, &home);
        }
    }
    process::check_interrupted()?;
    files::reset_dir(&dir)?;
    let Some(answer) = answer.filter(has_succeeded) else { return Ok(false) };
    match judge(&console::strip_ansi_codes(&answer.output), &expect.version) {
        VersionAnswer::Right => Ok(true),
        VersionAnswer::NoVersion => Ok(false),
        VersionAnswer::Wrong(line) => bail!(
            "`{} {}` prints \"{:.200}\", and the release is {}; have it print the version that \
             `stamp` or CROSSDOCK_VERSION gives it, or {IF_MEANT}",
            expect.name,
            args.join(" "),
            // A secret that was cut would no longer be known.
            secrets::redact(line),
            expect.version
        ),
    }
}

/// None if the program can't start here.
fn ask(program: &Path, args: &[String], home: &Path) -> Option<Finished> {
    let mut call = Invocation::isolated(home, [program.display().to_string()]);
    call.argv.extend_from_slice(args);
    // A wrapper would otherwise find its tool in the system's folders, and print that one's version.
    call.env.insert("PATH".into(), home.display().to_string());
    process::run(call.command().ok()?, TIMEOUT, &mut |_| false).ok()
}

fn has_succeeded(answer: &Finished) -> bool {
    answer.status.is_some_and(|status| status.success())
}

fn has_refused(answer: &Finished) -> bool {
    answer.status.is_some_and(|status| !status.success())
}

/// Whether it printed a list of its commands, in which `version` is for printing that.
fn offers_version_command(answer: &Finished) -> bool {
    let is_listed = |line: &str| {
        let Some(about) = line.trim_start().strip_prefix("version ") else { return false };
        let about = about.to_lowercase();
        let about = about.trim_start();
        about.is_empty()
            || ["print", "show", "display", "version"].iter().any(|it| about.starts_with(it))
    };
    answer.output.lines().any(is_listed)
}

fn judge<'a>(printed: &'a str, release: &Version) -> VersionAnswer<'a> {
    if holds_whole(printed, release) {
        return VersionAnswer::Right;
    }
    // A help text may have any example in it.
    if printed.to_lowercase().contains("usage") {
        return VersionAnswer::NoVersion;
    }
    let mut lines = printed.lines().map(str::trim).filter(|line| !line.is_empty());
    // As in `acme-1.1.0`, where that is all of the line.
    let is_joined = |line: &str| line.match_indices('-').any(|(at, _)| is_version(&line[at + 1..]));
    let wrong = match lines.clone().next() {
        Some(first) if !first.contains(' ') && is_joined(first) => Some(first),
        Some(first) if has_other_version(first, release) => Some(first),
        _ => lines.find(|line| {
            let is_labelled = line.to_lowercase().starts_with("version");
            words(line).any(is_version) || (is_labelled && has_other_version(line, release))
        }),
    };
    wrong.map_or(VersionAnswer::NoVersion, VersionAnswer::Wrong)
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split([' ', '\t', '"', '\'', ',', ':', '=', '/']).filter(|word| !word.is_empty())
}

fn is_version(word: &str) -> bool {
    version::parse(word.trim_matches(['(', ')', '[', ']', '.'])).is_ok()
}

/// Whether a placeholder or two other numbers stand where a version would, as in `acme dev` and
/// `acme version 1.1, built today`. In a sentence they may mean anything.
fn has_other_version(line: &str, release: &Version) -> bool {
    let words = Vec::from_iter(words(line));
    let after_label = words.iter().position(|word| word.eq_ignore_ascii_case("version"));
    let is_protocol =
        |word: &&str| ["api", "http", "protocol", "schema"].contains(&&*word.to_lowercase());
    let candidates = match after_label {
        Some(label) if words[..label].last().is_some_and(is_protocol) => &[],
        Some(label) => &words[label + 1..words.len().min(label + 2)],
        None if words.len() <= 2 || words[2].starts_with('(') => &words[..words.len().min(2)],
        None => &[],
    };
    candidates.iter().any(|word| {
        let word = word.to_lowercase();
        let word = word.strip_prefix('v').unwrap_or(&word);
        let short = version::parse(&format!("{word}.0"));
        PLACEHOLDERS.contains(&word)
            || short.is_ok_and(|it| it.major != release.major || it.minor != release.minor)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_version_or_a_placeholder_is_held_against_a_program() {
        let release = version::parse("1.2.0+abc").unwrap();
        for printed in ["1.2.0", "acme v1.2.0-enterprise (go 1.26.8)", "lib 3.1.4\nacme/1.2.0"] {
            assert_eq!(judge(printed, &release), VersionAnswer::Right, "{printed}");
        }
        for printed in [
            "acme 0.0.0",
            "acme-cli-1.1.0",
            "acme 1.2.0-rc.1",
            "acme 11.2.0",
            "acme 1.2.01 (1.3.0)",
            r#"{"version":"v1.1.0"}"#,
            "(devel)",
            "acme vdev",
            "Version:    unknown",
            "acme version 1.1",
            "acme dev (none)",
            "Acme CLI version: dev, built today",
        ] {
            assert_eq!(judge(printed, &release), VersionAnswer::Wrong(printed));
        }
        for printed in [
            "",
            "hello",
            "acme 1.2",
            "listening on 127.0.0.1:80",
            "starting the dev server",
            "built by go1.26.8",
            "speaks HTTP version 1.1",
            "Usage: acme install 1.0.0",
        ] {
            assert_eq!(judge(printed, &release), VersionAnswer::NoVersion, "{printed}");
        }
    }
}
