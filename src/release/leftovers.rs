//! Which ignored files the `before` hooks came upon, and whose those are.
//!
//! One that a hook has made in this run is theirs. So is one that they left at an earlier run of this
//! commit and version, as long as they make the same of it, and the variables and supplied files that it
//! was made from are the same. One that they left for another release, such as make's object files, may
//! be out of date. Any other is foreign: a fresh clone lacks it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::hooks_cargo::has_read_old_file;
use crate::build::environment::{may_count, names_in_files, names_in_text, sealed_variables};
use crate::build::old_cargo_folders;
use crate::engine::cache::{
    Cache, Checkout, Input, Inputs, JobReads, Observer, Outside, Readings, made_since,
};
use crate::model::version::Version;
use crate::support::digest::Digest;
use crate::support::process::Invocation;
use crate::support::secrets::sealed;
use crate::support::watch::{FileAccess, WatchedJob};

/// The record of the ignored files that hooks have made in this checkout.
const MADE: &str = "made by hooks";

/// The ignored files that hooks have made, and may read again in a rerun of the same release.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct MadeByHooks {
    /// The commit, the version and the hooks' commands. None if the checkout had changes, which the
    /// files may hold.
    release: Option<(String, Version, Digest)>,
    /// The variables that the hooks' files name, and the foreign files that they came upon.
    made_from: Readings,
    names: BTreeSet<String>,
    /// Those that they made for another release.
    outdated: BTreeSet<String>,
}

#[derive(Default)]
pub struct HookFindings {
    /// What makes the release dirty, unless it is supplied.
    pub inputs: Inputs,
    /// The files that a fresh clone would lack after its hooks, or have in another form.
    pub foreign: BTreeSet<PathBuf>,
    /// They read or listed what they left at an earlier run of this release.
    pub has_read_leftovers: bool,
}

pub struct HookRun {
    pub call: Invocation,
    /// What it was seen to do, if it was.
    pub job: Option<WatchedJob>,
}

impl HookFindings {
    /// `runs` took place since `began`. Also records what they have made.
    pub fn of(
        runs: &[HookRun],
        cargo_folders: &BTreeSet<PathBuf>,
        began: Duration,
        checkout: &Checkout,
        version: &Version,
    ) -> Result<Self> {
        let cache = checkout.cache;
        let places = &cache.places;
        let known: MadeByHooks = cache.read(MADE).unwrap_or_default();
        let release = release_of(runs, checkout, version)?;
        let variables = sealed_variables();
        let mut observer = Observer::new(checkout, &variables);
        let mut sources = known.made_from.clone();
        sources.retain(|(input, _)| !matches!(input, Input::Consumed(_)));
        let is_rerun =
            release.is_some() && known.release == release && observer.change(&sources)?.is_none();
        let leftovers = if is_rerun { known.names.clone() } else { BTreeSet::new() };
        let mut outdated = &known.outdated | &known.names;

        let mut findings = Self::default();
        let mut made_now = BTreeSet::new();
        let mut all_reads = Vec::new();
        for HookRun { call, job } in runs {
            findings.inputs.extend(Input::beyond_sight(job.as_ref()));
            let Some(job) = job else { continue };
            let reads = JobReads::of(job, checkout, Outside::Projects, None);
            let has_written = has_written_a_file(&reads);
            for folder in misused_cargo_folders(call, job, cargo_folders, began, checkout) {
                findings.inputs.insert(Input::Consumed(places.name(&folder)));
                findings.foreign.insert(folder);
            }
            for (name, input) in ignored_reads(&reads, checkout) {
                if made_now.contains(name) {
                    continue;
                }
                if leftovers.contains(name) {
                    findings.has_read_leftovers = true;
                } else if has_written || !outdated.contains(name) {
                    findings.inputs.insert(input.clone());
                    findings.foreign.insert(places.path(name));
                }
            }
            made_now.extend(made_files(&reads, began, checkout));
            all_reads.push(reads);
        }
        made_now.retain(|name| places.path(name).is_file());

        // A hook that finds its files up to date doesn't open what they were made from.
        if !leftovers.is_subset(&made_now) {
            findings.inputs.extend(known.made_from.iter().map(|(input, _)| input.clone()));
        }
        let seen = ways_of_seeing(&leftovers, runs, began, checkout);
        findings.has_read_leftovers |= seen.contains(&FileAccess::List);
        let mut made = leftovers;
        if seen.is_empty() {
            made.extend(made_now);
        } else {
            // A fresh clone would not give these, as when `cp -r` copies a folder into its first copy.
            findings.foreign.extend(made_now.difference(&made).map(|name| places.path(name)));
        }
        made.retain(|name| places.path(name).is_file());
        // Only now, since one hook may see what a later one left last time, and is about to replace.
        for path in all_reads.iter().flat_map(|reads| foreign_names(reads, checkout, &made)) {
            findings.inputs.insert(Input::Presence(places.name(&path)));
            findings.foreign.insert(path);
        }

        outdated.retain(|name| !made.contains(name) && places.path(name).is_file());
        findings.inputs.extend(named_variables(runs, &all_reads, checkout));
        let mut sources = findings.inputs.clone();
        sources.retain(|input| !matches!(input, Input::Everything | Input::Unwatched(_)));
        let made_from = observer.read(&sources)?;
        let record = MadeByHooks { release, made_from, names: made, outdated };
        if record != known {
            cache.write(MADE, &record)?;
        }
        Ok(findings)
    }
}

/// The names of the files that hooks left at another commit or version.
pub fn outdated(cache: &Cache) -> BTreeSet<String> {
    cache.read::<MadeByHooks>(MADE).unwrap_or_default().outdated
}

/// Forgets that hooks made these files, which are then foreign to a later run.
pub fn disown(cache: &Cache, is_tainted: impl Fn(&Path) -> bool) -> Result<()> {
    let mut record: MadeByHooks = cache.read(MADE).unwrap_or_default();
    record.names.retain(|name| !is_tainted(&cache.places.path(name)));
    cache.write(MADE, &record)
}

/// What tells a rerun from another release, as in [`MadeByHooks::release`].
fn release_of(
    runs: &[HookRun],
    checkout: &Checkout,
    version: &Version,
) -> Result<Option<(String, Version, Digest)>> {
    let clean = checkout.facts.git.as_ref().filter(|git| git.change.is_none());
    let commands = Vec::from_iter(runs.iter().map(|run| (&run.call.argv, &run.call.env)));
    let commands = sealed(&serde_json::to_string(&commands)?);
    Ok(clean.map(|git| (git.head.id.clone(), version.clone(), commands)))
}

/// The names of the files that a hook has made since `began`. One that it only added to is still the user's.
fn made_files(reads: &JobReads, began: Duration, checkout: &Checkout) -> Vec<String> {
    let places = &checkout.cache.places;
    let is_new = |path: &Path| {
        let is_added_to = reads.inputs.contains(&Input::Consumed(places.name(path)));
        made_since(path, began) && (!is_added_to || was_created_since(path, began))
    };
    reads.written.iter().filter(|path| is_new(path)).map(|path| places.name(path)).collect()
}

/// The variables that the hooks' commands name, or the files that they read.
fn named_variables(runs: &[HookRun], all_reads: &[JobReads], checkout: &Checkout) -> Inputs {
    let words = runs.iter().flat_map(|run| &run.call.argv);
    let mut named = BTreeSet::from_iter(words.flat_map(|word| names_in_text(word)));
    named.extend(all_reads.iter().flat_map(|reads| names_in_files(&reads.inputs, checkout)));
    named.into_iter().filter(|name| may_count(name)).map(Input::Variable).collect()
}

/// Cargo's folders from which a hook may have got an earlier build's results. In the `backdated` ones,
/// Cargo itself uses none of the project's.
fn misused_cargo_folders(
    call: &Invocation,
    job: &WatchedJob,
    backdated: &BTreeSet<PathBuf>,
    began: Duration,
    checkout: &Checkout,
) -> BTreeSet<PathBuf> {
    let mut folders = old_cargo_folders::used_by(call, job, checkout);
    let real = Vec::from_iter(backdated.iter().filter_map(|it| it.canonicalize().ok()));
    folders.retain(|folder| !real.iter().chain(backdated).any(|it| folder.starts_with(it)));
    folders.extend(backdated.iter().filter(|it| has_read_old_file(job, it, began)).cloned());
    folders
}

/// The ignored files that a hook opened, each with its name.
fn ignored_reads<'r>(reads: &'r JobReads, checkout: &Checkout) -> Vec<(&'r String, &'r Input)> {
    let places = &checkout.cache.places;
    let mut found = Vec::new();
    for input in &reads.inputs {
        let name = match input {
            // A hook may use a tool's cache. `hooks_cargo.rs` has seen to Cargo's.
            Input::Consumed(name) if places.is_no_source(&places.path(name)) => continue,
            Input::Path(name) | Input::Consumed(name) => name,
            _ => continue,
        };
        if checkout.is_ignored(&places.path(name)) {
            found.push((name, input));
        }
    }
    found
}

/// The ways in which hooks came upon these files of an earlier run, or an ignored folder with one.
fn ways_of_seeing(
    names: &BTreeSet<String>,
    runs: &[HookRun],
    began: Duration,
    checkout: &Checkout,
) -> Vec<FileAccess> {
    let places = &checkout.cache.places;
    let paths = Vec::from_iter(names.iter().map(|name| places.path(name)));
    let mut leftovers = BTreeSet::from_iter(paths.iter().flat_map(|path| path.ancestors()));
    leftovers.retain(|path| path.starts_with(&places.top) && checkout.is_ignored(path));
    let mut is_old = BTreeMap::new();
    let mut ways = Vec::new();
    for file in runs.iter().flat_map(|run| &run.job).flat_map(|job| &job.uses) {
        if !leftovers.contains(&*file.real) {
            continue;
        }
        // A folder's time changes as soon as a hook writes in it, so the first look decides.
        let was_there = file.found.is_some_and(|found| found.written_at < began);
        if *is_old.entry(&file.real).or_insert(was_there) && !ways.contains(&file.access) {
            ways.push(file.access);
        }
    }
    ways
}

fn has_written_a_file(reads: &JobReads) -> bool {
    reads.written.iter().any(|path| !path.is_dir())
}

/// The ignored files and folders that a hook found in a list or asked about, and that no hook made.
/// Their names can reach the release only through a file that the hook writes.
fn foreign_names(reads: &JobReads, checkout: &Checkout, made: &BTreeSet<String>) -> Vec<PathBuf> {
    if !has_written_a_file(reads) {
        return Vec::new();
    }
    let places = &checkout.cache.places;
    let mut noticed = Vec::new();
    for input in &reads.inputs {
        match input {
            Input::Presence(name) => noticed.push(places.path(name)),
            Input::Entries(name) => {
                let entries = std::fs::read_dir(places.path(name)).into_iter().flatten();
                noticed.extend(entries.flatten().map(|entry| entry.path()));
            }
            _ => {}
        }
    }
    let is_made = |path: &Path| {
        let name = places.name(path);
        let below = format!("{name}/");
        let first_below = made.range(below.clone()..).next();
        made.contains(&name) || first_below.is_some_and(|file| file.starts_with(&below))
    };
    // A hook may make a folder for a later step to fill.
    let is_empty_folder =
        |path: &Path| std::fs::read_dir(path).is_ok_and(|mut all| all.next().is_none());
    noticed.retain(|path| {
        path.exists()
            && checkout.is_ignored(path)
            && !places.is_no_source(path)
            && !is_made(path)
            && !is_empty_folder(path)
    });
    noticed
}

fn was_created_since(path: &Path, time: Duration) -> bool {
    let created = path.metadata().and_then(|metadata| metadata.created());
    created.is_ok_and(|at| at >= std::time::UNIX_EPOCH + time)
}
