//! Compares every file that a release was made from with the commit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::before::BeforeHooks;
use super::supplied::{FileOrigin, Supplied};
use super::{Planned, StepFailures, leftovers};
use crate::engine::cache::{Checkout, Source, made_since};
use crate::facts::Facts;
use crate::facts::tree::{Tree, TreeEntry, TreeMode, pointer_advice};
use crate::support::digest::Digest;
use crate::support::files::{normalize, shown};

const KNOWN: &str = "sources";
/// As on Linux.
const MOST_LINKS: usize = 40;

#[derive(Default)]
pub struct Verdict {
    /// Says of one file why it is not the commit's.
    pub doubt: Option<String>,
    /// The files that the commit lacks, and that release.yaml names.
    pub supplied: BTreeSet<String>,
}

/// What earlier runs found out.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Known {
    /// The digest of each of git's blobs, by its id.
    blobs: BTreeMap<String, Digest>,
    commit: String,
    version: String,
    /// What the release made for that version of that commit. They need not write it again.
    generated: BTreeMap<String, Digest>,
    /// The digests of files that the commit's attributes convert.
    converted: BTreeMap<String, Digest>,
}

/// Fails where the release holds a stand-in for a file, or lacks one.
pub fn judge(
    planned: &Planned,
    checkout: &Checkout,
    hooks: &BeforeHooks,
    any_ran: bool,
) -> Result<Verdict> {
    let (facts, cache) = (&planned.facts, checkout.cache);
    let Some(git) = &facts.git else { return Ok(Verdict::default()) };
    planned.config.read_from.iter().try_for_each(|path| checkout.take(path).map(drop))?;
    // A backfill may lend an old tag today's.
    if planned.plan.uses_lock() && planned.config.lock_path.starts_with(&facts.top) {
        checkout.take(&planned.config.lock_path)?;
    }
    if hooks.any() && git.change.is_none() {
        // They may have read any file.
        let source = |path: &PathBuf| Source::of(&cache.blob(path).ok()?).ok();
        checkout
            .note(git.tree.files().filter_map(source).map(|it| Source { is_sure: false, ..it }));
    }
    let is_lent = |path: &Path| planned.config.lent.iter().any(|lent| path.starts_with(lent));
    let mut sources = checkout.sources();
    sources.retain(|source| !is_lent(&source.path));
    let sure = Vec::from_iter(sources.iter().filter(|source| source.is_sure));
    let gap = git.tree.gaps().find(|(gap, _)| checkout.has_looked_in(gap)).map(|(_, text)| text);
    if let Some(refusal) =
        gap.or_else(|| sure.par_iter().find_map_first(|it| pointer_advice(&it.path)))
    {
        bail!(refusal);
    }
    if git.change.is_some() {
        return Ok(Verdict::default());
    }

    let old: Known = cache.read(KNOWN).unwrap_or_default();
    let version = planned.plan.identity.version.to_string();
    let is_rerun = old.commit == git.head.id && old.version == version;
    let new = Known { commit: git.head.id.clone(), version, ..Known::default() };
    let supplied = Supplied::new(planned, hooks, &cache.places)?;
    let verdict = Verdict::default();
    let outputs = planned.plan.outputs().map(|output| facts.out.join(&output.name)).collect();
    let outdated = leftovers::outdated(cache);
    let mut judge = Judge {
        checkout,
        hooks,
        tree: &git.tree,
        supplied,
        outdated,
        outputs,
        old,
        new,
        is_rerun,
        verdict,
    };
    judge.compare(&sources)?;
    let is_gone = |path: &&PathBuf| path.symlink_metadata().is_err() && !is_lent(path);
    if any_ran && let Some(gone) = git.tree.files().find(is_gone) {
        judge.doubt(gone, "was removed during the release");
    }
    let Judge { old, mut new, verdict, .. } = judge;
    // What hooks made from their leftovers is compared with the first result, at every rerun.
    if is_rerun && (!planned.plan.complete || hooks.has_read_leftovers()) {
        new.generated = old.generated.clone().into_iter().chain(new.generated).collect();
    }
    if verdict.doubt.is_some() && hooks.disown_outputs(cache)? {
        new.generated.clear();
    }
    if new != old {
        cache.write(KNOWN, &new)?;
    }
    Ok(verdict)
}

struct Judge<'a> {
    checkout: &'a Checkout<'a>,
    hooks: &'a BeforeHooks,
    tree: &'a Tree,
    supplied: Supplied<'a>,
    /// The names of the files that hooks left for another release.
    outdated: BTreeSet<String>,
    /// The release's own files, which a command may read in dist/.
    outputs: BTreeSet<PathBuf>,
    old: Known,
    new: Known,
    /// Both are of one commit and version.
    is_rerun: bool,
    verdict: Verdict,
}

impl<'a> Judge<'a> {
    fn doubt(&mut self, path: &Path, why: &str) {
        self.verdict.doubt.get_or_insert_with(|| format!("{} {why}", shown(path)));
    }

    fn compare(&mut self, sources: &BTreeSet<Source>) -> Result<()> {
        let mut committed = Vec::new();
        for source in sources {
            match self.follow(&source.path) {
                Some((path, entry)) => committed.push((source, path, entry)),
                // Nothing shows that the build followed the link.
                None if !source.is_sure
                    && source.path.ancestors().any(|it| self.tree.entry(it).is_some()) => {}
                None if self.outputs.contains(&source.path) => {}
                None => self.not_in_commit(source),
            }
        }
        let is_blob = |(source, _, entry): &(&Source, PathBuf, &TreeEntry)| {
            let read = || {
                entry
                    .id_and_digest(
                        fs_err::File::open(&source.path).ok()?,
                        source.path.metadata().ok()?.len(),
                    )
                    .ok()
            };
            match self.old.blobs.get(&entry.id) {
                Some(digest) => source.digest == Some(*digest),
                None => read()
                    .is_some_and(|(id, digest)| id == entry.id && source.digest == Some(digest)),
            }
        };
        let same: Vec<bool> = committed.par_iter().map(is_blob).collect();
        let mut others = Vec::new();
        for ((source, path, entry), is_same) in committed.into_iter().zip(same) {
            let Some(digest) = source.digest else {
                self.doubt(&path, "kept changing during the release");
                continue;
            };
            if entry.mode == TreeMode::Link && source.is_sure {
                self.doubt(&path, "is a link in the commit, and a plain file here (core.symlinks)");
            } else if cfg!(unix)
                && entry.mode != TreeMode::Link
                && source.is_executable != (entry.mode == TreeMode::Executable)
            {
                self.doubt(&path, "has another mode than in the commit (core.fileMode hides that)");
            } else if is_same {
                self.new.blobs.insert(entry.id.clone(), digest);
            } else {
                others.push((path, digest));
            }
        }
        self.compare_converted(&others)
    }

    /// For files that are not their blobs. The commit's own attributes may ask for that.
    fn compare_converted(&mut self, files: &[(PathBuf, Digest)]) -> Result<()> {
        let places = &self.checkout.cache.places;
        let known = |path: &Path| {
            self.old
                .converted
                .get(&places.name(path))
                .filter(|_| self.old.commit == self.new.commit)
                .copied()
        };
        let unknown =
            Vec::from_iter(files.iter().map(|(path, _)| &**path).filter(|it| known(it).is_none()));
        let mut right = self.tree.checked_out(&unknown)?;
        right.extend(files.iter().filter_map(|(path, _)| Some((path.clone(), known(path)?))));
        self.new.converted =
            right.iter().map(|(path, digest)| (places.name(path), *digest)).collect();
        if let Some((path, _)) = files.iter().find(|(path, digest)| right.get(path) != Some(digest))
        {
            self.doubt(
                path,
                "has other bytes than in the commit: it was written during the release, or git converts it \
                 (check it out again without core.autocrlf and filters)",
            );
        }
        Ok(())
    }

    fn not_in_commit(&mut self, source: &Source) {
        let (path, places) = (&source.path, &self.checkout.cache.places);
        let real = dunce::canonicalize(path).unwrap_or(path.clone());
        let is_outdated = self.outdated.contains(&places.name(path));
        let origin = match self.hooks.writer(&real) {
            Some(_) if made_since(&real, self.hooks.began) => FileOrigin::ChangedByHook,
            None if is_outdated => FileOrigin::LeftByHook,
            _ => FileOrigin::Unknown,
        };
        if let Some(digest) = source.digest.filter(|digest| self.is_made(source, *digest, &real)) {
            self.new.generated.insert(places.name(path), digest);
        } else if let Some(name) = self.supplied.name_of(path, origin) {
            self.verdict.supplied.insert(name);
        } else if !real.starts_with(&places.top) {
            self.doubt(&real, "is outside the repository");
        } else if self.verdict.doubt.is_some() {
            // Only the first is named.
        } else if is_outdated {
            let advice = "remove it, have the hook do that first, or list it under `supplied`";
            let why = "was left by a `before` hook at an earlier release, and may be out of date";
            self.doubt(path, &format!("{why} ({advice})"));
        } else if path.ends_with("go.work") && source.is_sure {
            let advice = "commit it, or set GOWORK=off";
            self.doubt(
                path,
                &format!("went into the release, and is not in the commit ({advice})"),
            );
        } else {
            let how = match self.checkout.why_unwatched() {
                _ if source.is_sure || source.digest.is_none() => "went into the release".into(),
                Some(why) => format!("may have gone into the release, as {why}"),
                None => "was listed or looked for by a step".into(),
            };
            let advice =
                "commit it, remove it, have a `before` hook make it, or list it under `supplied`";
            self.doubt(path, &format!("{how}, and is not in the commit ({advice})"));
        }
    }

    /// Whether a hook or a step made it, now or in an earlier release of this commit.
    fn is_made(&self, source: &Source, digest: Digest, real: &Path) -> bool {
        let checkout = self.checkout;
        let path = &source.path;
        let name = checkout.cache.places.name(path);
        let earlier = self.old.generated.get(&name);
        if self.is_rerun && earlier == Some(&digest) && !self.outdated.contains(&name) {
            return true;
        }
        // A fresh clone would give what the first run did.
        if self.is_rerun
            && earlier.is_some()
            && self.hooks.has_read_leftovers()
            && self.hooks.writer(real).is_some()
        {
            return false;
        }
        if self.hooks.have_made(real) && Source::digest_now(path, checkout.cache) == digest {
            return true;
        }
        if checkout.has_just_made(source) {
            return true;
        }
        // A new file that git doesn't ignore may as well be the user's, saved during the build.
        let is_doubtful =
            source.is_sure && checkout.is_listed(path) && !path.ends_with("Cargo.lock");
        checkout.has_written(source) && !is_doubtful
    }

    /// The commit's entry for a path, through those of its links that are as committed.
    fn follow(&self, path: &Path) -> Option<(PathBuf, &'a TreeEntry)> {
        let mut path = path.to_owned();
        for _ in 0..MOST_LINKS {
            let (at, entry) = path.ancestors().find_map(|at| Some((at, self.tree.entry(at)?)))?;
            if entry.mode != TreeMode::Link || !at.is_symlink() {
                return (at == path && entry.mode != TreeMode::Gap)
                    .then_some((path.clone(), entry));
            }
            entry.id_of(at).ok().filter(|id| *id == entry.id)?;
            path = normalize(
                &at.with_file_name(at.read_link().ok()?).join(path.strip_prefix(at).ok()?),
            );
        }
        None
    }
}

/// Adds to a failure what the checkout lacks, which may be its cause.
pub fn explain(error: anyhow::Error, facts: &Facts) -> anyhow::Error {
    let Some(git) = facts.git.as_ref().filter(|_| !crate::support::process::interrupted()) else {
        return error;
    };
    let (said, gap) = (format!("{error:#}"), git.tree.gaps().next().map(|(_, text)| text));
    let is_blamed =
        |path: &&PathBuf| path.file_name().is_some_and(|it| said.contains(&*it.to_string_lossy()));
    let lack = git.tree.files().filter(is_blamed).find_map(|path| pointer_advice(path)).or(gap);
    match error.downcast::<StepFailures>() {
        Ok(failures) => StepFailures { note: lack, ..failures }.into(),
        Err(error) => lack.map_or(error, |lack| anyhow!("{said}\nnote: {lack}")),
    }
}
