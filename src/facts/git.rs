//! The commit, its tags, and whether the tree is clean.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::version::Position;

pub struct Git {
    pub head: Position,
    pub tags_on_head: Vec<String>,
    /// Tags on HEAD and its ancestors.
    pub tags_in_history: Vec<String>,
    pub dirty: bool,
}

/// Runs git in `dir` and returns what it printed.
pub fn git(dir: &Path, args: &[&str]) -> Result<String> {
    let sh = Shell::new()?;
    sh.change_dir(dir);
    let output = cmd!(sh, "git --no-optional-locks {args...}").ignore_status().output();
    let output = output.context("cannot run git, which a git checkout needs; install it")?;
    let said = String::from_utf8_lossy(&output.stderr);
    anyhow::ensure!(output.status.success(), "`git {}` failed: {}", args.join(" "), said.trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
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
