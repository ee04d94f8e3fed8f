//! The commit, its tags, and whether the tree is clean.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::tree::Tree;
use crate::model::manifest::{self, Manifest};
use crate::model::version::Position;
use crate::support::git::git;

pub struct Git {
    pub head: Position,
    pub tags_on_head: Vec<String>,
    /// Tags on HEAD and its ancestors.
    pub tags_in_history: Vec<String>,
    /// The first path that differs from the commit.
    pub change: Option<String>,
    pub tree: Tree,
}

/// Tells the new files that are crossdock's: those in `ours`, and those of any release.
struct ReleasedFiles<'a> {
    top: &'a Path,
    ours: &'a [&'a Path],
    /// The files that each folder's manifest names, as far as it was asked for.
    known: HashMap<PathBuf, HashSet<PathBuf>>,
}

impl ReleasedFiles<'_> {
    fn hold(&mut self, path: &Path) -> bool {
        let files = |dir: &PathBuf| match Manifest::load(dir) {
            Ok(Manifest { artifacts, .. }) => {
                let names = artifacts.iter().map(|file| &*file.name).chain([manifest::FILE_NAME]);
                names.map(|name| dir.join(name)).collect()
            }
            Err(_) => HashSet::new(),
        };
        let mut folders = path.ancestors().skip(1).take_while(|dir| *dir != self.top);
        self.ours.iter().any(|dir| *dir != self.top && path.starts_with(dir))
            || folders
                .any(|dir| self.known.entry(dir.into()).or_insert_with_key(files).contains(path))
    }
}

/// The files that git doesn't ignore, with those of submodules. Of new ones, `ours` are left out.
pub fn listed(top: &Path, ours: &[&Path]) -> Result<BTreeSet<PathBuf>> {
    let (mut releases, mut paths) =
        (ReleasedFiles { top, ours, known: HashMap::new() }, BTreeSet::new());
    let listing =
        git(top, &["ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard"])?;
    for (state, name) in listing.split_terminator('\0').filter_map(|line| line.split_once(' ')) {
        let path = top.join(name);
        if path.join(".git").exists() && !path.is_symlink() {
            paths.extend(listed(&path, ours)?);
        } else if state != "?" || !releases.hold(&path) {
            paths.insert(path);
        }
    }
    Ok(paths)
}

/// None before the first commit. New files in `ours`, or of any release, don't make the tree dirty.
/// Nor does any change to the `lent` files.
pub fn read(top: &Path, ours: &[&Path], lent: &[PathBuf]) -> Result<Option<Git>> {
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
    let mut releases = ReleasedFiles { top, ours, known: HashMap::new() };
    let is_change = |entry: &&str| {
        let is_lent = entry.get(3..).is_some_and(|name| lent.contains(&top.join(name)));
        !is_lent && !entry.strip_prefix("?? ").is_some_and(|name| releases.hold(&top.join(name)))
    };
    let status =
        ["status", "--porcelain", "-z", "--untracked-files=all", "--ignore-submodules=none"];
    let (status, rest) = rayon::join(
        || git(top, &status),
        || {
            let count = git(top, &["rev-list", "--count", id])?.trim().parse()?;
            let tags = (tags(&format!("--points-at={id}"))?, tags(&format!("--merged={id}"))?);
            anyhow::Ok((count, tags, Tree::read(top, id)?))
        },
    );
    let (status, (count, (tags_on_head, tags_in_history), tree)) = (status?, rest?);
    let change =
        status.split_terminator('\0').find(is_change).map(|it| it.chars().skip(3).collect());
    Ok(Some(Git {
        head: Position { count, time: time.parse()?, id: id.to_owned() },
        tags_on_head,
        tags_in_history,
        change: if change.is_some() { change } else { tree.overlooked_change()? },
        tree,
    }))
}
