//! The commit, its tags, and whether the tree is clean.

use std::path::Path;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::files::slashed;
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

/// None before the first commit. Files in `ours` don't make the tree dirty.
pub fn read(top: &Path, ours: &[&Path]) -> Result<Option<Git>> {
    let log =
        ["log", "-1", "--ignore-missing", "--no-show-signature", "--format=%H %ct", "HEAD", "--"];
    let head = git(top, &log)?;
    let Some((id, time)) = head.trim().split_once(' ') else { return Ok(None) };
    let tags = |filter: &str| -> Result<Vec<String>> {
        let list = git(top, &["for-each-ref", filter, "--format=%(refname:strip=2)", "refs/tags"])?;
        Ok(list.lines().map(str::to_owned).collect())
    };
    let inside = ours.iter().filter_map(|dir| dir.strip_prefix(top).ok()).map(slashed);
    let excluded: Vec<String> = inside
        .filter(|dir| !dir.is_empty())
        .map(|dir| format!(":(exclude,literal){dir}"))
        .collect();
    let mut status = vec!["status", "--porcelain", "--untracked-files=normal", "--", "."];
    status.extend(excluded.iter().map(String::as_str));
    let count = git(top, &["rev-list", "--count", id])?.trim().parse()?;
    Ok(Some(Git {
        head: Position { count, time: time.parse()?, id: id.to_owned() },
        tags_on_head: tags("--points-at=HEAD")?,
        tags_in_history: tags("--merged=HEAD")?,
        dirty: !git(top, &status)?.is_empty(),
    }))
}
