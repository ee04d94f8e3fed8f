//! What the steps of one run know of the checkout, and which of its files they have taken.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Blob, Cache, Input, made_since};
use crate::facts::Facts;
use crate::facts::commit;
use crate::facts::search::{self, Query};
use crate::support::digest::Digest;
use crate::support::files::normalize;
use crate::support::git::git;
use crate::support::process::locked;
use crate::support::secrets::strip_logins;

/// Has git list the remotes, each with its address.
const REMOTES: [&str; 3] = ["config", "--get-regexp", r"^remote\..*\.url$"];

pub struct Checkout<'a> {
    pub cache: &'a Cache,
    pub facts: &'a Facts,
    /// The `files` of archives and images, which a build may write.
    pub(super) packed: &'a BTreeSet<Query>,
    /// When the release began, before its hooks. What is written later is of its own making.
    pub began: Duration,
    listed: Mutex<Option<Arc<Vec<PathBuf>>>>,
    /// What git answers about the branch, the tags' objects and the remotes.
    git_answers: OnceLock<Vec<Option<String>>>,
    git_folder: OnceLock<Option<PathBuf>>,
    /// The commit of each branch.
    branches: OnceLock<BTreeMap<String, String>>,
    sources: Mutex<BTreeSet<Source>>,
    written: Mutex<BTreeSet<(PathBuf, Digest)>>,
    /// The paths that this run's steps were seen to write.
    seen_writing: Mutex<BTreeSet<PathBuf>>,
    /// The ignored files that steps read, and that were not there in that form when the release began.
    pub(super) new_sources: Mutex<BTreeSet<(PathBuf, Digest)>>,
    /// The folders that steps looked in, for a file or for all their files.
    pub(super) searched: Mutex<BTreeSet<PathBuf>>,
    /// Why some steps may have read any file.
    pub(super) unwatched: Mutex<BTreeSet<String>>,
}

/// A file as a step read it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Source {
    pub path: PathBuf,
    /// None if it kept changing, or the step itself changed it.
    pub digest: Option<Digest>,
    pub is_executable: bool,
    /// False where a step may have read it, and nothing shows that it did.
    pub is_sure: bool,
}

impl Source {
    pub fn of(blob: &Blob) -> Result<Self> {
        let is_executable = search::has_executable_bit(&blob.path)?;
        Ok(Self {
            path: blob.path.clone(),
            digest: Some(blob.digest),
            is_executable,
            is_sure: true,
        })
    }

    /// A file or folder whose name a step saw, and that it did not read.
    pub(super) fn noticed(path: &Path, cache: &Cache) -> Self {
        let digest = Some(Self::digest_now(path, cache));
        Self { path: path.to_owned(), digest, is_executable: false, is_sure: false }
    }

    /// A file whose bytes at the time are not known.
    pub fn unknown(path: &Path) -> Self {
        Self { path: path.to_owned(), digest: None, is_executable: false, is_sure: false }
    }

    /// What is no file has the digest of an empty one.
    pub fn digest_now(path: &Path, cache: &Cache) -> Digest {
        let blob = if path.is_file() { cache.blob(path).ok() } else { None };
        blob.map_or(Digest::of(""), |blob| blob.digest)
    }
}

impl<'a> Checkout<'a> {
    pub fn new(
        cache: &'a Cache,
        facts: &'a Facts,
        packed: &'a BTreeSet<Query>,
        began: Duration,
    ) -> Self {
        Self {
            cache,
            facts,
            packed,
            began,
            listed: Mutex::default(),
            git_answers: OnceLock::new(),
            git_folder: OnceLock::new(),
            branches: OnceLock::new(),
            sources: Mutex::default(),
            written: Mutex::default(),
            seen_writing: Mutex::default(),
            new_sources: Mutex::default(),
            searched: Mutex::default(),
            unwatched: Mutex::default(),
        }
    }

    /// A file of the project's that goes into the release as it is.
    pub fn take(&self, path: &Path) -> Result<Blob> {
        let blob = self.cache.blob(path)?;
        self.note([Source::of(&blob)?]);
        Ok(blob)
    }

    pub fn note(&self, sources: impl IntoIterator<Item = Source>) {
        locked(&self.sources).extend(sources);
    }

    pub fn note_seen_writing(&self, paths: &BTreeSet<PathBuf>) {
        locked(&self.seen_writing).extend(paths.iter().cloned());
    }

    pub(super) fn note_written(&self, files: &[Source]) {
        let files = files.iter().filter_map(|file| Some((file.path.clone(), file.digest?)));
        locked(&self.written).extend(files);
    }

    /// Every file that a step has read.
    pub fn sources(&self) -> BTreeSet<Source> {
        locked(&self.sources).clone()
    }

    pub fn why_unwatched(&self) -> Option<String> {
        locked(&self.unwatched).first().cloned()
    }

    pub fn has_looked_in(&self, dir: &Path) -> bool {
        locked(&self.searched).contains(dir)
    }

    pub fn written(&self) -> BTreeSet<(PathBuf, Digest)> {
        locked(&self.written).clone()
    }

    /// Whether a step of the release made the file, or a file in the folder.
    pub fn has_written(&self, source: &Source) -> bool {
        let written = locked(&self.written);
        if source.path.is_dir() {
            return written.iter().any(|(path, _)| path.starts_with(&source.path));
        }
        source.digest.is_some_and(|digest| written.contains(&(source.path.clone(), digest)))
    }

    /// Whether it is an ignored file or folder that a step of this run made, for another to find.
    pub fn has_just_made(&self, source: &Source) -> bool {
        let path = &source.path;
        let is_new = |digest| locked(&self.new_sources).contains(&(path.clone(), digest));
        if !self.is_ignored(path) || (source.is_sure && !source.digest.is_some_and(is_new)) {
            return false;
        }
        let written = locked(&self.seen_writing);
        let is_seen =
            written.range(path.clone()..).next().is_some_and(|next| next.starts_with(path));
        is_seen || (self.why_unwatched().is_some() && made_since(path, self.began))
    }

    /// The input for a file or folder of source. None for one in the work folder, which follows
    /// from the others.
    pub fn source(&self, path: &Path) -> Option<Input> {
        let (places, path) = (&self.cache.places, normalize(path));
        let below = path.strip_prefix(&places.top).unwrap_or(&path);
        if below.iter().any(|part| part == ".git") {
            return Some(Input::Commit);
        }
        (!path.starts_with(&places.work)).then(|| Input::Path(places.name(&path)))
    }

    /// The same for a path that is the machine's, unless it was reached from the checkout.
    pub fn source_or_machines(&self, path: &Path) -> Option<Input> {
        match self.source(path)? {
            Input::Path(name) if !path.starts_with(&self.cache.places.top) => {
                Some(Input::Machine(name))
            }
            other => Some(other),
        }
    }

    /// The files that archives and images take, as they stand now.
    pub fn packed_files(&self) -> Result<BTreeMap<&Query, Vec<PathBuf>>> {
        let paths =
            |query| Ok((query, self.facts.look_up(query)?.into_iter().map(|it| it.path).collect()));
        self.packed.iter().map(paths).collect()
    }

    /// Whether those are no longer the files, or no longer have the bytes, that were packed.
    pub fn has_new_files(&self) -> Result<bool> {
        let files = self.packed_files()?;
        let planned = |query| self.facts.files.get(query).into_iter().flat_map(|it| &it.files);
        if files.iter().any(|(query, now)| !now.iter().eq(planned(*query).map(|it| &it.path))) {
            return Ok(true);
        }
        let packed = BTreeSet::from_iter(files.into_values().flatten());
        let is_new =
            |it: &Source| it.digest.is_some_and(|digest| !self.cache.holds(&it.path, digest));
        Ok(self.sources().iter().filter(|it| it.is_sure && packed.contains(&it.path)).any(is_new))
    }

    /// What git doesn't ignore, sorted.
    pub fn listed(&self) -> Result<Arc<Vec<PathBuf>>> {
        let (mut listed, top) = (locked(&self.listed), &self.facts.top);
        if let Some(listed) = &*listed {
            return Ok(listed.clone());
        }
        ensure!(self.facts.git.is_some(), "there is no commit");
        let paths = commit::listed(top, &[&self.facts.out, &self.facts.work])?;
        Ok(listed.insert(Arc::new(Vec::from_iter(paths))).clone())
    }

    /// Whether it is a file of the project that git doesn't ignore.
    pub fn is_listed(&self, path: &Path) -> bool {
        let is_there = |all: Arc<Vec<PathBuf>>| all.binary_search_by(|it| (**it).cmp(path)).is_ok();
        self.listed().is_ok_and(is_there)
    }

    /// Whether a clone may lack it: git ignores the file, or the folder has only such files.
    pub fn is_ignored(&self, path: &Path) -> bool {
        let Ok(all) = self.listed() else { return false };
        let next = all.partition_point(|it| **it < *path);
        let is_or_holds_one = all.get(next).is_some_and(|it| it.starts_with(path));
        // It may lie behind a link.
        let is_below_one = all[..next].last().is_some_and(|it| path.starts_with(it));
        !is_or_holds_one && !is_below_one
    }

    /// Call after anything that took long enough for files to come or go.
    pub fn list_again(&self) {
        *locked(&self.listed) = None;
    }

    /// Those of the remotes, which a build may get from git.
    pub fn addresses_with_logins(&self) -> Vec<String> {
        let lines = git(&self.facts.top, &REMOTES).unwrap_or_default();
        let addresses = lines.lines().filter_map(|line| Some(line.split_once(' ')?.1));
        addresses.filter(|it| strip_logins(it) != *it).map(String::from).collect()
    }

    /// Where git keeps the branches, which for a linked worktree or a submodule is outside the checkout.
    pub(super) fn git_folder(&self) -> Option<&Path> {
        let ask = || {
            let folder = git(&self.facts.top, &["rev-parse", "--git-common-dir"]).ok()?;
            dunce::canonicalize(self.facts.top.join(folder.trim_end_matches('\n'))).ok()
        };
        self.git_folder.get_or_init(ask).as_deref()
    }

    /// The commit of a branch, given as `refs/heads/main`.
    pub(super) fn branch(&self, name: &str) -> Option<&String> {
        let list = || {
            let format = "--format=%(refname) %(objectname)";
            let lines =
                git(&self.facts.top, &["for-each-ref", format, "refs/heads", "refs/remotes"]);
            let lines = lines.unwrap_or_default();
            let pairs = lines.lines().filter_map(|line| line.split_once(' '));
            pairs.map(|(name, commit)| (name.to_owned(), commit.to_owned())).collect()
        };
        self.branches.get_or_init(list).get(name)
    }

    /// All that a build can learn from git about the commit.
    pub(super) fn commit(&self) -> Result<Option<Digest>> {
        let Some(state) = &self.facts.git else { return Ok(None) };
        let answers = self.git_answers.get_or_init(|| {
            let questions: [&[&str]; 3] = [
                &["symbolic-ref", "--quiet", "HEAD"],
                // `git describe` goes by whether a tag is annotated.
                &[
                    "for-each-ref",
                    "--merged=HEAD",
                    "--format=%(refname) %(objectname)",
                    "refs/tags",
                ],
                &REMOTES,
            ];
            let has_submodules = self.facts.top.join(".gitmodules").exists();
            let their_tags: &[&str] =
                &["submodule", "foreach", "--recursive", "git tag --merged HEAD"];
            let questions = questions.into_iter().chain(has_submodules.then_some(their_tags));
            let ask = |args| git(&self.facts.top, args).ok().map(|it| strip_logins(&it));
            questions.map(ask).collect()
        });
        let all = (&state.head.id, state.head.count, state.change.is_some(), answers);
        Digest::of_value(&all).map(Some)
    }
}
