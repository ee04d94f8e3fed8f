//! What a commit holds, with its submodules, and whether a file on disk is the same.
//!
//! `git status` can't say: it trusts file times, converts line ends, runs filters, and overlooks
//! what it was told to.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use sha1::Sha1;
use sha2::Sha256;

use super::export::IsolatedCommit;
use crate::support::digest::Digest;
use crate::support::files::{shown, slashed};
use crate::support::git::git;

const POINTER_START: &str = "version https://git-lfs.github.com/spec/";
/// Git LFS's own limit.
const LARGEST_POINTER: u64 = 1024;

#[derive(Clone, Copy, PartialEq)]
pub enum TreeMode {
    File,
    Executable,
    Link,
    /// A submodule that is not checked out.
    Gap,
}

pub struct TreeEntry {
    pub mode: TreeMode,
    pub id: String,
    /// An index into `Tree::repositories`.
    repository: usize,
}

#[derive(Default)]
pub struct Tree {
    /// By absolute path.
    entries: HashMap<PathBuf, TreeEntry>,
    repositories: Vec<(PathBuf, String)>,
}

impl Tree {
    pub fn read(top: &Path, commit: &str) -> Result<Self> {
        let mut tree = Self::default();
        tree.add(top, git(top, &["ls-tree", "-r", "-z", commit])?, commit);
        Ok(tree)
    }

    fn add(&mut self, top: &Path, listing: String, commit: &str) {
        let repository = self.repositories.len();
        self.repositories.push((top.to_owned(), commit.into()));
        for (about, name) in listing.split_terminator('\0').filter_map(|it| it.split_once('\t')) {
            let (path, id) = (top.join(name), about.rsplit(' ').next().unwrap_or_default());
            let mode = match about.split(' ').next() {
                Some("100755") => TreeMode::Executable,
                Some("120000") => TreeMode::Link,
                Some("160000") => TreeMode::Gap,
                _ => TreeMode::File,
            };
            let is_there = mode == TreeMode::Gap && path.join(".git").exists();
            match is_there.then(|| git(&path, &["ls-tree", "-r", "-z", id])) {
                Some(Ok(listing)) => self.add(&path, listing, id),
                _ => drop(self.entries.insert(path, TreeEntry { mode, id: id.into(), repository })),
            }
        }
    }

    pub fn entry(&self, path: &Path) -> Option<&TreeEntry> {
        self.entries.get(path)
    }

    /// The top of the checkout and of each submodule, with its commit.
    pub fn repositories(&self) -> &[(PathBuf, String)] {
        &self.repositories
    }

    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.entries.iter().filter(|(_, entry)| entry.mode != TreeMode::Gap).map(|(path, _)| path)
    }

    /// What to say of each submodule that is empty.
    pub fn gaps(&self) -> impl Iterator<Item = (&PathBuf, String)> {
        let is_empty =
            |path: &Path| std::fs::read_dir(path).is_ok_and(|mut it| it.next().is_none());
        let gaps = self
            .entries
            .iter()
            .filter(move |(path, it)| it.mode == TreeMode::Gap && is_empty(path));
        gaps.map(|(path, _)| (path, gap_advice(path)))
    }

    /// The submodules that are not checked out, though their folders may hold something, and that
    /// `export-ignore` does not leave out.
    pub fn exported_gaps(&self) -> Result<Vec<&PathBuf>> {
        let gaps = self.entries.iter().filter(|(_, entry)| entry.mode == TreeMode::Gap);
        let mut gaps = Vec::from_iter(gaps.map(|(path, _)| path));
        for (top, commit) in &self.repositories {
            let name = |gap: &Path| Some(slashed(gap.strip_prefix(top).ok()?) + "/");
            let names = Vec::from_iter(gaps.iter().filter_map(|gap| name(gap)));
            if !names.is_empty() {
                let ignored = IsolatedCommit::new(top, commit, None)?.export_ignored(&names)?;
                gaps.retain(|gap| name(gap).is_none_or(|name| !ignored.contains(&name)));
            }
        }
        gaps.sort();
        Ok(gaps)
    }

    /// What to say of the empty submodule that `path` is or lies in.
    pub fn gap_at(&self, path: &Path) -> Option<String> {
        let is_gap = |dir: &Path| self.entry(dir).is_some_and(|entry| entry.mode == TreeMode::Gap);
        let dir = path.ancestors().find(|dir| is_gap(dir))?;
        self.gaps().find(|(gap, _)| *gap == dir).map(|(_, text)| text)
    }

    /// A file that git was told to overlook, and that is changed or gone, as in a sparse checkout.
    pub fn overlooked_change(&self) -> Result<Option<String>> {
        for (top, _) in &self.repositories {
            let listing = git(top, &["ls-files", "-v", "-z"])?;
            let flagged = listing.split_terminator('\0').filter(|line| !line.starts_with("H "));
            for name in flagged.filter_map(|line| line.get(2..)) {
                let path = top.join(name);
                let Some(entry) = self.entry(&path).filter(|it| it.mode != TreeMode::Gap) else {
                    continue;
                };
                let converted =
                    || git(top, &["hash-object", "--", name]).is_ok_and(|id| id.trim() == entry.id);
                if !entry.id_of(&path).is_ok_and(|id| id == entry.id) && !converted() {
                    return Ok(Some(slashed(path.strip_prefix(&self.repositories[0].0)?)));
                }
            }
        }
        Ok(None)
    }

    /// The digests that files have in a checkout that follows only the commit's own attributes.
    pub fn checked_out(&self, paths: &[&Path]) -> Result<BTreeMap<PathBuf, Digest>> {
        let mut digests = BTreeMap::new();
        for (index, (top, commit)) in self.repositories.iter().enumerate() {
            let is_own = |path: &&&Path| self.entry(path).is_some_and(|it| it.repository == index);
            let names: Vec<_> = paths
                .iter()
                .filter(is_own)
                .map(|it| it.strip_prefix(top))
                .collect::<Result<_, _>>()?;
            if names.is_empty() {
                continue;
            }
            let isolated = IsolatedCommit::new(top, commit, None)?;
            let clone = isolated.check_out(&Vec::from_iter(names.iter().map(|it| slashed(it))))?;
            for name in names {
                let copy = clone.join(name);
                digests.insert(
                    top.join(name),
                    pointer(&copy).map_or_else(|| Ok(Digest::of_file(&copy)?.0), anyhow::Ok)?,
                );
            }
        }
        Ok(digests)
    }
}

impl TreeEntry {
    /// The id that git would give the file's bytes as they are, or a link's text.
    pub fn id_of(&self, path: &Path) -> Result<String> {
        if self.mode == TreeMode::Link && path.is_symlink() {
            let target =
                fs_err::read_link(path)?.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
            return Ok(self.id_and_digest(target.as_bytes(), target.len() as u64)?.0);
        }
        Ok(self.id_and_digest(fs_err::File::open(path)?, fs_err::metadata(path)?.len())?.0)
    }

    /// Both from one reading, so that they are of the same bytes.
    pub fn id_and_digest(&self, bytes: impl Read, size: u64) -> Result<(String, Digest)> {
        fn with<H: sha2::Digest>(bytes: impl Read, size: u64) -> Result<(String, Digest)> {
            let mut hasher = IdWriter(H::new_with_prefix(format!("blob {size}\0")));
            let (digest, _) = Digest::of_copy(bytes, &mut hasher)?;
            Ok((hex::encode(hasher.0.finalize()), digest))
        }
        if self.id.len() == 40 { with::<Sha1>(bytes, size) } else { with::<Sha256>(bytes, size) }
    }
}

struct IdWriter<H>(H);

impl<H: sha2::Digest> std::io::Write for IdWriter<H> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub fn gap_advice(submodule: &Path) -> String {
    let advice = "run `git submodule update --init --recursive`";
    format!("the submodule {} is not checked out; {advice}", shown(submodule))
}

/// If the file is a pointer of Git LFS, the digest of the content that it stands for.
pub fn pointer(path: &Path) -> Option<Digest> {
    path.metadata()
        .ok()
        .filter(|metadata| metadata.is_file() && metadata.len() < LARGEST_POINTER)?;
    let text = std::fs::read_to_string(path).ok().filter(|text| text.starts_with(POINTER_START))?;
    text.lines().find_map(|line| line.strip_prefix("oid ")?.parse().ok())
}

/// What to say of a pointer that stands in a file's place.
pub fn pointer_advice(path: &Path) -> Option<String> {
    pointer(path).map(|_| {
        format!("{} is a Git LFS pointer, not the file itself; run `git lfs pull`", shown(path))
    })
}
