//! The commit, its tags, and whether the tree is clean.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::version::Position;

pub struct Git {
    pub head: Position,
    pub tags_on_head: Vec<String>,
    /// Tags on HEAD and its ancestors.
    pub tags_in_history: Vec<String>,
    pub dirty: bool,
}

fn command(dir: &Path, args: &[&str]) -> Command {
    let mut git = Command::new("git");
    git.arg("--no-optional-locks").args(args).current_dir(dir);
    git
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
pub fn git_online(dir: &Path, args: &[&str]) -> Result<()> {
    let mut git = command(dir, args);
    git.env("GIT_TERMINAL_PROMPT", "0");
    let finished = crate::process::run(git, Duration::from_secs(5 * 60), &mut |_| false)?;
    let status = finished.status.context("no answer")?;
    anyhow::ensure!(status.success(), "{}", finished.output.trim());
    Ok(())
}

/// None before the first commit. New files in `ours` don't make the tree dirty.
pub fn read(top: &Path, ours: &[&Path]) -> Result<Option<Git>> {
    let log =
        ["log", "-1", "--ignore-missing", "--no-show-signature", "--format=%H %ct", "HEAD", "--"];
    let head = git(top, &log).with_context(|| {
        format!("cannot read the repository in {} (to do without one, remove .git)", top.display())
    })?;
    let Some((id, time)) = head.trim().split_once(' ') else { return Ok(None) };
    let tags = |filter: &str| -> Result<Vec<String>> {
        let list = git(top, &["for-each-ref", filter, "--format=%(refname:strip=2)", "refs/tags"])?;
        Ok(list.lines().map(str::to_owned).collect())
    };
    // Not `ours` as a whole, since `--out` may be a folder of tracked files.
    let is_change = |entry: &str| match entry.strip_prefix("?? ") {
        Some(name) => !ours.iter().any(|dir| *dir != top && top.join(name).starts_with(dir)),
        None => true,
    };
    let status = git(top, &["status", "--porcelain", "-z", "--untracked-files=all"])?;
    let count = git(top, &["rev-list", "--count", id])?.trim().parse()?;
    Ok(Some(Git {
        head: Position { count, time: time.parse()?, id: id.to_owned() },
        tags_on_head: tags("--points-at=HEAD")?,
        tags_in_history: tags("--merged=HEAD")?,
        dirty: status.split_terminator('\0').any(is_change),
    }))
}
