//! Runs the `before` hooks, and knows which files they wrote and which ignored ones they read.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::Planned;
use crate::build::command::other_caches;
use crate::engine::cache::{Cache, Checkout, Input, Inputs, JobReads, Observer, Outside};
use crate::engine::cache::{made_since, now, written_at, written_since};
use crate::facts::{Facts, commit};
use crate::model::version::Version;
use crate::support::digest::Digest;
use crate::support::process::Invocation;
use crate::support::ui;
use crate::support::watch::{FileAccess, FileWatch, Sight, WatchedJob};

/// The record of the ignored files that hooks have made in this checkout.
const MADE: &str = "made by hooks";
/// File times come from a clock that is up to this far behind.
const TICK: Duration = Duration::from_millis(12);

/// The ignored files that hooks have made, and may read again in a rerun of the same release.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct MadeByHooks {
    /// The commit and the version. None if the checkout had changes, which the files may hold.
    release: Option<(String, Version)>,
    names: BTreeSet<String>,
    /// Those that they made for another release.
    outdated: BTreeSet<String>,
}

pub struct BeforeHooks {
    /// No file that the release writes has an earlier time.
    pub began: Duration,
    /// Each hook's command, and when it ran.
    ran: Vec<(String, Range<Duration>)>,
    /// What each was seen to do, if it was.
    jobs: Vec<Option<WatchedJob>>,
    /// The files that were there before, and that they changed in place.
    amended: BTreeSet<PathBuf>,
    /// The files outside the commit that they read, and that no hook has made.
    foreign_reads: OnceLock<BTreeSet<PathBuf>>,
    /// They read or listed what they left at an earlier run of this release.
    has_read_leftovers: AtomicBool,
}

impl BeforeHooks {
    pub fn run(planned: &Planned, watch: Option<&FileWatch>) -> Result<Self> {
        let began = now().saturating_sub(TICK);
        let mut ran = Vec::new();
        let mut jobs = Vec::new();
        for hook in &planned.plan.before {
            ui::say("Running", hook.words());
            let hook = &with_c_marked(hook, &planned.facts)?;
            let began = now();
            std::thread::sleep(TICK);
            jobs.push(run_one(hook, watch).context("a `before` hook failed")?);
            ran.push((hook.words(), began..now()));
        }
        let uses = jobs.iter().flatten().flat_map(|job| &job.uses);
        let amended = uses.filter(|file| {
            file.access == FileAccess::Amend && file.found.is_some_and(|it| it.written_at < began)
        });
        let amended = amended.map(|file| file.real.clone()).collect();
        Ok(Self {
            began,
            ran,
            jobs,
            amended,
            foreign_reads: OnceLock::new(),
            has_read_leftovers: AtomicBool::new(false),
        })
    }

    pub fn any(&self) -> bool {
        !self.ran.is_empty()
    }

    /// Tells the checkout of the ignored files that they came upon. A hook may read what hooks
    /// made for this commit and version. What they left for another, such as make's object files,
    /// may be out of date, and counts for a hook that writes anything.
    pub fn note_ignored_reads(&self, checkout: &Checkout, version: &Version) -> Result<()> {
        if !self.any() {
            return Ok(());
        }
        let cache = checkout.cache;
        let places = &checkout.cache.places;
        let known: MadeByHooks = cache.read(MADE).unwrap_or_default();
        let clean = checkout.facts.git.as_ref().filter(|git| git.change.is_none());
        let release = clean.map(|git| (git.head.id.clone(), version.clone()));
        let is_rerun = release.is_some() && known.release == release;
        let mut made = if is_rerun { known.names.clone() } else { BTreeSet::new() };
        let mut made_now = BTreeSet::new();
        let mut outdated = BTreeSet::from_iter(known.outdated.union(&known.names).cloned());
        let mut inputs = Inputs::new();
        let mut foreign_reads = BTreeSet::new();
        let mut all_reads = Vec::new();
        // A hook such as `cargo run` may use Cargo's folder as it finds it.
        let is_tools_cache = |input: &Input| matches!(input, Input::Consumed(name) if places.is_no_source(&places.path(name)));
        for job in &self.jobs {
            inputs.extend(Input::beyond_sight(job.as_ref()));
            let Some(job) = job else { continue };
            let reads = JobReads::of(job, checkout, Outside::Projects, None);
            let has_written = has_written_a_file(&reads);
            for input in &reads.inputs {
                if let Input::Path(name) | Input::Consumed(name) = input
                    && checkout.is_ignored(&places.path(name))
                    && !made_now.contains(name)
                    && !is_tools_cache(input)
                {
                    if made.contains(name) {
                        self.has_read_leftovers.store(true, Ordering::Relaxed);
                    } else if !outdated.contains(name) || has_written {
                        inputs.insert(input.clone());
                        foreign_reads.insert(places.path(name));
                    }
                }
            }
            // One that a hook only added to is still the user's.
            let is_new = |path: &Path| {
                let is_added_to = reads.inputs.contains(&Input::Consumed(places.name(path)));
                made_since(path, self.began)
                    && (!is_added_to || was_created_since(path, self.began))
            };
            made_now.extend(reads.written.iter().filter(|it| is_new(it)).map(|it| places.name(it)));
            made.extend(made_now.iter().cloned());
            all_reads.push(reads);
        }
        if is_rerun {
            let seen = self.leftovers_seen(&known.names, checkout);
            if seen.contains(&FileAccess::List) {
                self.has_read_leftovers.store(true, Ordering::Relaxed);
            }
            // A fresh clone would not give these, as when `cp -r` copies a folder into its first copy.
            if !seen.is_empty() {
                for name in made_now.difference(&known.names) {
                    made.remove(name);
                    foreign_reads.insert(places.path(name));
                }
            }
        }
        // Only now, since one hook may see what a later one left last time, and is about to replace.
        for path in all_reads.iter().flat_map(|reads| foreign_names(reads, checkout, &made)) {
            inputs.insert(Input::Presence(places.name(&path)));
            foreign_reads.insert(path);
        }
        made.retain(|name| places.path(name).is_file());
        outdated.retain(|name| !made.contains(name) && places.path(name).is_file());
        let made = MadeByHooks { release, names: made, outdated };
        if made != known {
            cache.write(MADE, &made)?;
        }
        self.foreign_reads.get_or_init(|| foreign_reads);
        let variables = BTreeMap::new();
        let mut observer = Observer::new(checkout, &variables);
        let readings = observer.read(&inputs)?;
        observer.vouch_for(&readings);
        Ok(())
    }

    /// The ways in which hooks came upon these files of an earlier run, or an ignored folder with one.
    fn leftovers_seen(&self, names: &BTreeSet<String>, checkout: &Checkout) -> Vec<FileAccess> {
        let places = &checkout.cache.places;
        let paths = Vec::from_iter(names.iter().map(|name| places.path(name)));
        let mut leftovers = BTreeSet::from_iter(paths.iter().flat_map(|path| path.ancestors()));
        leftovers.retain(|path| path.starts_with(&places.top) && checkout.is_ignored(path));
        let mut is_old = BTreeMap::new();
        let mut ways = Vec::new();
        for file in self.jobs.iter().flatten().flat_map(|job| &job.uses) {
            if !leftovers.contains(&*file.real) {
                continue;
            }
            // A folder's time changes as soon as a hook writes in it, so the first look decides.
            let was_there = file.found.is_some_and(|found| found.written_at < self.began);
            if *is_old.entry(&file.real).or_insert(was_there) && !ways.contains(&file.access) {
                ways.push(file.access);
            }
        }
        ways
    }

    /// The names of the files that hooks left at another commit or version.
    pub fn outdated_files(cache: &Cache) -> BTreeSet<String> {
        cache.read::<MadeByHooks>(MADE).unwrap_or_default().outdated
    }

    pub fn has_read_leftovers(&self) -> bool {
        self.has_read_leftovers.load(Ordering::Relaxed)
    }

    /// Whether a hook has made the whole file in this run. One that it only added to, or gave a
    /// second name, has a new time too.
    pub fn have_made(&self, path: &Path) -> bool {
        self.writer(path).is_some()
            && !self.foreign_reads.get().is_some_and(|paths| paths.contains(path))
            && !self.amended.contains(path)
    }

    /// Call for a dirty release. If they read something foreign, what they wrote may hold it, and so
    /// is not theirs in a later release. Returns whether that is so.
    pub fn disown_outputs(&self, cache: &Cache) -> Result<bool> {
        if self.foreign_reads.get().is_none_or(BTreeSet::is_empty) {
            return Ok(false);
        }
        let mut made: MadeByHooks = cache.read(MADE).unwrap_or_default();
        made.names.retain(|name| self.writer(&cache.places.path(name)).is_none());
        cache.write(MADE, &made).map(|()| true)
    }

    /// The hook during which the file was last written.
    pub fn writer(&self, path: &Path) -> Option<&str> {
        let at = written_at(path)?;
        let wrote = |time: &Range<Duration>| written_since(path, time.start) && at <= time.end;
        self.ran.iter().find(|(_, time)| wrote(time)).map(|(hook, _)| hook.as_str())
    }

    /// Says that the file `name` differs from the commit, and which hook made it so.
    pub fn blame(&self, facts: &Facts, name: &str) -> String {
        match self.writer(&facts.top.join(name)) {
            Some(hook) => format!(
                "the `before` hook `{hook}` wrote {name}, which is neither committed as it is nor ignored"
            ),
            None => format!("{name} is not committed"),
        }
    }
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

fn with_c_marked(hook: &Invocation, facts: &Facts) -> Result<Invocation> {
    let mut hook = hook.clone();
    if facts.git.is_some() {
        let files = commit::listed(&facts.top, &[&facts.out, &facts.work])?;
        let digest_of = |file: &Path| Digest::of_file(file).ok().map(|(digest, _)| digest);
        other_caches::mark_c_for_go(&mut hook, facts, &Vec::from_iter(files), digest_of)?;
    }
    Ok(hook)
}

fn run_one(hook: &Invocation, watch: Option<&FileWatch>) -> Result<Option<WatchedJob>> {
    match watch.map(|watch| watch.run(hook)).transpose()? {
        Some((said, Sight::Jobs(mut jobs))) => said.map(|_| jobs.pop()),
        Some((said, Sight::Nothing)) => said.map(|_| None),
        Some((_, Sight::Hindered)) | None => hook.run().map(|_| None),
    }
}

fn was_created_since(path: &Path, time: Duration) -> bool {
    let created = path.metadata().and_then(|metadata| metadata.created());
    created.is_ok_and(|at| at >= std::time::UNIX_EPOCH + time)
}
