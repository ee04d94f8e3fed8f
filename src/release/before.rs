//! Runs the `before` hooks, and knows which files they wrote and which ignored ones they read.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result};

use super::leftovers::{self, HookFindings, HookRun};
use super::{Planned, hooks_cargo};
use crate::build::go_cache::GoCacheUse;
use crate::engine::cache::{Cache, Checkout, Observer, Places, now, written_at, written_since};
use crate::facts::{Facts, commit};
use crate::model::version::Version;
use crate::support::process::Invocation;
use crate::support::ui;
use crate::support::watch::{FileAccess, FileWatch, Sight, WatchedJob};

/// File times come from a clock that is up to this far behind.
const TICK: Duration = Duration::from_millis(12);

pub struct BeforeHooks {
    /// No file that the release writes has an earlier time.
    pub began: Duration,
    /// Each hook's command, and when it ran.
    ran: Vec<(String, Range<Duration>)>,
    runs: Vec<HookRun>,
    /// Cargo's folders, as far as they were there before.
    cargo_folders: BTreeSet<PathBuf>,
    /// The files that were there before, and that they changed in place.
    amended: BTreeSet<PathBuf>,
    /// Found in the first round of the release, while the records are still those of the last.
    findings: OnceLock<HookFindings>,
}

impl BeforeHooks {
    pub fn run(planned: &Planned, watch: Option<&FileWatch>) -> Result<Self> {
        let facts = &planned.facts;
        let mut cargo_folders = BTreeSet::new();
        let mut files = Vec::new();
        if !planned.plan.before.is_empty() && facts.git.is_some() {
            files.extend(commit::listed(&facts.top, &[&facts.out, &facts.work])?);
            cargo_folders = hooks_cargo::folders(&planned.plan.before, &files);
            hooks_cargo::backdate(&cargo_folders);
            // Those files are not to pass for the release's own.
            std::thread::sleep(2 * TICK);
        }
        let began = now().saturating_sub(TICK);
        let mut ran = Vec::new();
        let mut runs = Vec::new();
        for hook in &planned.plan.before {
            ui::say("Running", hook.words());
            let began = now();
            std::thread::sleep(TICK);
            let job = match watch {
                Some(watch) => run_watched(hook.clone(), watch, facts, &files),
                None => hook.run().map(|_| None),
            };
            runs.push(HookRun { call: hook.clone(), job: job.context("a `before` hook failed")? });
            ran.push((hook.words(), began..now()));
        }
        let uses = runs.iter().flat_map(|run| &run.job).flat_map(|job| &job.uses);
        let amended = uses.filter(|file| {
            file.access == FileAccess::Amend && file.found.is_some_and(|it| it.written_at < began)
        });
        let amended = amended.map(|file| file.real.clone()).collect();
        Ok(Self { began, ran, runs, cargo_folders, amended, findings: OnceLock::new() })
    }

    pub fn any(&self) -> bool {
        !self.ran.is_empty()
    }

    /// Tells the checkout of the ignored files that they came upon, and that a fresh clone lacks.
    pub fn note_ignored_reads(&self, checkout: &Checkout, version: &Version) -> Result<()> {
        if !self.any() {
            return Ok(());
        }
        let findings = match self.findings.get() {
            Some(findings) => findings,
            None => {
                let findings = HookFindings::of(
                    &self.runs,
                    &self.cargo_folders,
                    self.began,
                    checkout,
                    version,
                )?;
                self.findings.get_or_init(|| findings)
            }
        };
        let variables = BTreeMap::new();
        let mut observer = Observer::new(checkout, &variables);
        let readings = observer.read(&findings.inputs)?;
        observer.vouch_for(&readings);
        Ok(())
    }

    pub fn has_read_leftovers(&self) -> bool {
        self.findings.get().is_some_and(|findings| findings.has_read_leftovers)
    }

    /// Whether a hook has made the whole file in this run. One that it only added to, or gave a
    /// second name, has a new time too.
    pub fn have_made(&self, path: &Path) -> bool {
        self.writer(path).is_some()
            && !self.findings.get().is_some_and(|findings| findings.foreign.contains(path))
            && !self.amended.contains(path)
    }

    /// Call for a dirty release. If they read something foreign, what they wrote may hold it, and so
    /// is not theirs in a later release. Returns whether that is so.
    pub fn disown_outputs(&self, cache: &Cache) -> Result<bool> {
        if self.findings.get().is_none_or(|findings| findings.foreign.is_empty()) {
            return Ok(false);
        }
        leftovers::disown(cache, |path| self.writer(path).is_some()).map(|()| true)
    }

    pub fn runs(&self) -> &[HookRun] {
        &self.runs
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

/// Returns what the hook was seen to do. `files` are the checkout's.
fn run_watched(
    mut hook: Invocation,
    watch: &FileWatch,
    facts: &Facts,
    files: &[PathBuf],
) -> Result<Option<WatchedJob>> {
    let places = Places::new(&facts.top, &facts.work, &facts.out);
    let go_cache = GoCacheUse::begin(&mut hook, &places, files)?;
    let (said, job) = match watch.run(&hook)? {
        (said, Sight::Jobs(mut jobs)) => (said, jobs.pop()),
        (said, Sight::Nothing) => (said, None),
        (_, Sight::Hindered) => (hook.run(), None),
    };
    go_cache.vouch(job.as_ref(), &places);
    said.map(|_| job)
}
