//! Running git.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use super::files::{normalize, slashed};

/// For a clone of crossdock's own. The machine's settings would run its hooks there, and change line
/// ends, links or whole files.
const NEUTRAL_SETTINGS: &[&str] = &[
    "core.hooksPath=.git/none",
    "core.autocrlf=false",
    "core.eol=lf",
    "core.attributesFile=",
    // Few users of Windows may make links.
    #[cfg(unix)]
    "core.symlinks=true",
];

/// The arguments that give those settings: after `clone` for good, and before any other command for
/// it and the submodules that it clones.
pub fn neutral_settings<'a>() -> impl Iterator<Item = &'a str> {
    NEUTRAL_SETTINGS.iter().flat_map(|setting| ["-c", *setting])
}

pub fn command(dir: &Path, args: &[&str]) -> Command {
    let mut git = Command::new("git");
    git.args(["--no-optional-locks", "--no-replace-objects", "-c", "i18n.logOutputEncoding=UTF-8"]);
    git.args(args).current_dir(dir);
    git
}

/// The top of the repository that `path` is in.
pub fn top(path: &Path) -> Option<&Path> {
    path.ancestors().find(|dir| dir.join(".git").exists())
}

/// Makes a clone at `to`, with no files yet, that borrows the objects of `top`. Both are absolute.
pub fn borrow(top: &Path, to: &Path) -> Result<()> {
    // Not `.`: relative submodules are resolved against this text.
    let (from, to) = (top.display().to_string(), to.display().to_string());
    let mut args =
        vec!["clone", "--quiet", "--shared", "--no-checkout", "--origin=origin", "--template="];
    args.extend(neutral_settings());
    args.extend(["--", &from, &to]);
    git(top, &args).map(drop)
}

/// The files of one commit, which need not be checked out.
#[derive(Clone, Debug)]
pub struct CommitFiles {
    top: PathBuf,
    id: String,
}

impl CommitFiles {
    /// None if the repository at `top` lacks the tag.
    pub fn of_tag(top: &Path, tag: &str) -> Option<Self> {
        let id = git(top, &["show-ref", "--verify", "--hash", &format!("refs/tags/{tag}")]).ok()?;
        Self::of_commit(top, id.trim())
    }

    /// None if it lacks the commit.
    pub fn of_commit(top: &Path, id: &str) -> Option<Self> {
        let commit = format!("{id}^{{commit}}");
        let id = git(top, &["rev-parse", "--verify", "--end-of-options", &commit]).ok()?;
        Some(Self { top: top.to_owned(), id: id.trim().to_owned() })
    }

    /// None if the commit has no file at the absolute `path`. Links are followed as they are today.
    pub fn text(&self, path: &Path) -> Option<String> {
        let real = dunce::canonicalize(path).unwrap_or_else(|_| normalize(path));
        let name = format!("{}:{}", self.id, slashed(real.strip_prefix(&self.top).ok()?));
        git(&self.top, &["cat-file", "blob", &name]).ok()
    }
}

/// Runs git in `dir` and returns what it printed.
pub fn git(dir: &Path, args: &[&str]) -> Result<String> {
    let output = command(dir, args).output();
    let output = output.context("cannot run git, which a git checkout needs; install it")?;
    let said = String::from_utf8_lossy(&output.stderr);
    anyhow::ensure!(output.status.success(), "`git {}` failed: {}", args.join(" "), said.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Runs a git command that talks to a server, which may never answer, or ask for a password.
/// A failure is git's own words, without the arguments: they may hold a login.
pub fn git_online(dir: &Path, args: &[&str]) -> Result<String> {
    let mut git = command(dir, args);
    git.env("GIT_TERMINAL_PROMPT", "0");
    let finished = crate::support::process::run(git, Duration::from_secs(5 * 60), &mut |_| false)?;
    let status = finished.status.context("no answer")?;
    anyhow::ensure!(status.success(), "{}", finished.output.trim());
    Ok(finished.output)
}

/// The web server of a remote, and the repository's path there. None for a folder.
pub fn web_address(remote: &str) -> Option<(String, String)> {
    let remote = remote.trim_end_matches('/').trim_end_matches(".git");
    // git's short form for SSH: `git@host:owner/name`.
    let short = remote
        .split_once(':')
        .filter(|(host, path)| host.len() > 1 && !host.contains('/') && !path.starts_with("//"));
    let url = url::Url::parse(
        &short.map_or(remote.into(), |(host, path)| format!("ssh://{host}/{path}")),
    )
    .ok()?;
    let server = match url.scheme() {
        "http" | "https" => url.origin().ascii_serialization(),
        _ => format!("https://{}", url.host_str()?),
    };
    Some((server, url.path().trim_matches('/').to_owned()))
}
