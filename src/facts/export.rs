//! Asks git about a commit in a repository of its own, where only that commit counts.
//!
//! In a checkout, git also follows the user's settings, filters such as git-crypt's,
//! .git/info/attributes and local branches. None of those may reach a release.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::support::files;
use crate::support::git::{command, git};

/// Settings whose defaults differ between machines, or run a program that knows the user's keys.
const FIXED_SETTINGS: [&str; 6] = [
    "core.eol=lf",
    "core.attributesFile=",
    "core.abbrev=7",
    "gpg.program=false",
    "gpg.x509.program=false",
    "gpg.ssh.program=false",
];

/// A temporary repository that borrows a checkout's objects, and has nothing else of it.
pub struct IsolatedCommit {
    dir: TempDir,
    commit: String,
}

impl IsolatedCommit {
    /// `tag` is the one name that `export-subst` will know the commit by.
    pub fn new(checkout: &Path, commit: &str, tag: Option<&str>) -> Result<Self> {
        let isolated = Self { dir: tempfile::tempdir()?, commit: commit.to_owned() };
        let hash = if commit.len() == 40 { "sha1" } else { "sha256" };
        isolated
            .run(&["init", "--quiet", "--template=", &format!("--object-format={hash}")], "")?;
        let objects = checkout.join(git(checkout, &["rev-parse", "--git-path", "objects"])?.trim());
        let alternates = isolated.top().join(".git/objects/info/alternates");
        files::write(&alternates, objects.display().to_string())?;
        if let Some(tag) = tag {
            let name = format!("refs/tags/{tag}");
            let id = git(checkout, &["rev-parse", "--verify", &name])?;
            isolated.run(&["update-ref", &name, id.trim()], "")?;
        }
        isolated.run(&["read-tree", commit], "")?;
        Ok(isolated)
    }

    fn top(&self) -> &Path {
        self.dir.path()
    }

    /// The command that prints the commit as a tar file.
    pub fn archive(&self) -> Command {
        self.command(&["archive", "--format=tar", &self.commit])
    }

    /// Writes these files as the commit's own attributes ask, and returns the folder that has them.
    pub fn check_out(&self, names: &[String]) -> Result<&Path> {
        let list = String::from_iter(names.iter().map(|name| format!("{name}\0")));
        self.run(&["checkout-index", "--force", "-z", "--stdin"], &list)?;
        Ok(self.top())
    }

    /// Those of `paths` that have `export-ignore`, or lie in a folder that has it. A folder's path
    /// ends in `/`. They need not be in the commit, so they may be a submodule's files.
    pub fn export_ignored(&self, paths: &[String]) -> Result<BTreeSet<String>> {
        fn with_folders(path: &str) -> impl Iterator<Item = &str> {
            path.match_indices('/').map(|(at, _)| &path[..=at]).chain([path])
        }
        let asked = BTreeSet::from_iter(paths.iter().flat_map(|path| with_folders(path)));
        let list = String::from_iter(asked.iter().map(|path| format!("{path}\0")));
        let answer =
            self.run(&["check-attr", "--cached", "-z", "--stdin", "export-ignore"], &list)?;
        // Each answer is a path, the attribute's name and its value.
        let fields = Vec::from_iter(answer.split('\0'));
        let marked = fields.as_chunks::<3>().0.iter().filter(|answer| answer[2] == "set");
        let marked = BTreeSet::from_iter(marked.map(|answer| answer[0]));
        let is_ignored = |path: &&String| with_folders(path).any(|part| marked.contains(part));
        Ok(paths.iter().filter(is_ignored).cloned().collect())
    }

    fn command(&self, args: &[&str]) -> Command {
        let settings = FIXED_SETTINGS.into_iter().flat_map(|setting| ["-c", setting]);
        let mut git = command(self.top(), &Vec::from_iter(settings.chain(args.iter().copied())));
        for (name, _) in std::env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"GIT_") && name != "GIT_EXEC_PATH" {
                git.env_remove(name);
            }
        }
        git.env("GIT_CONFIG_GLOBAL", self.top().join(".git/no-settings"));
        git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_ATTR_NOSYSTEM", "1").env("TZ", "UTC");
        git
    }

    fn run(&self, args: &[&str], input: &str) -> Result<String> {
        let input_file = tempfile::NamedTempFile::new()?;
        fs_err::write(&input_file, input)?;
        let output = self.command(args).stdin(input_file.reopen()?).output();
        let output = output.context("cannot run git, which a git checkout needs; install it")?;
        let said = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "`git {}` failed: {}", args.join(" "), said.trim());
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }
}
