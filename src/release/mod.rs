//! A release from start to end: plan, get the toolchains, run the steps, write the manifest.

mod before;
mod execute;
mod execution;
mod hooks_cargo;
mod leftovers;
pub mod merge;
mod private;
mod round;
mod sharing;
mod sources;
mod supplied;
mod write;

use std::cell::OnceCell;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use serde::Serialize;

use crate::engine::cache::{Cache, Places};
use crate::engine::run::Trace;
use crate::facts::Facts;
use crate::model::config::Config;
use crate::model::manifest::Manifest;
use crate::pack::FORMATS;
use crate::pack::dist;
use crate::plan::{self, Outcome, Plan, Request};
use crate::support::files::shown;
use crate::support::ui;
use before::BeforeHooks;
pub use execute::StepFailures;
pub use private::Strays;
use round::Round;

/// A build may write a file that is packed, which the plan can't know beforehand.
const MOST_ROUNDS: usize = 3;

/// A configuration, the facts about its checkout, and the plan that follows from them.
pub struct Planned {
    pub config: Config,
    pub facts: Facts,
    pub plan: Plan,
}

impl Planned {
    /// `file` is the absolute path of release.yaml, and `out` that of dist/.
    pub fn load(file: &Path, out: &Path, request: &Request) -> Result<Self> {
        Self::new(Config::load(file)?, file, out, request)
    }

    pub fn new(config: Config, file: &Path, out: &Path, request: &Request) -> Result<Self> {
        let mut facts = Facts::gather(&config, file, out, Box::new(dist::written_in(out)))?;
        loop {
            match plan::plan(&config, &facts, request, FORMATS)? {
                Outcome::Planned(plan) => return Ok(Self { config, facts, plan: *plan }),
                Outcome::NeedsFiles(queries) => facts.search(queries)?,
            }
        }
    }

    /// Runs the `before` hooks if the plan counts on them, and plans again with what they made.
    pub fn after_hooks(self, file: &Path, out: &Path, request: &Request) -> Result<Self> {
        if !self.plan.awaits_hooks {
            return Ok(self);
        }
        BeforeHooks::run(&self, None)?;
        Self::new(self.config, file, out, &Request { hooks_ran: true, ..request.clone() })
    }
}

/// How to run a release. None of this changes its bytes.
#[derive(Clone)]
pub struct Options {
    pub jobs: usize,
    pub keep_going: bool,
    /// Install missing toolchains.
    pub install: bool,
    /// Say why each step runs.
    pub explain: bool,
    pub trace: Option<PathBuf>,
    /// The result is for `publish`, which refuses uncommitted changes.
    pub wants_clean_tree: bool,
}

impl Options {
    pub fn new(jobs: usize) -> Self {
        Self {
            jobs,
            keep_going: false,
            install: true,
            explain: false,
            trace: None,
            wants_clean_tree: true,
        }
    }
}

#[derive(Serialize)]
pub struct StepReport {
    pub name: String,
    /// Why it ran; none if its earlier result was reused.
    pub reason: Option<String>,
}

pub struct Released {
    pub manifest: Manifest,
    pub steps: Vec<StepReport>,
    /// Says of one file why the release is not the commit's.
    pub doubt: Option<String>,
}

/// Releases the project of the release.yaml at `file` into `out`. Both paths are absolute.
pub fn run(
    config: Config,
    file: &Path,
    out: &Path,
    request: &Request,
    options: &Options,
) -> Result<Released> {
    let trace = Trace::new();
    let released = traced(config, file, out, request, options, &trace);
    let written = options.trace.iter().try_for_each(|path| trace.write(path));
    released.and_then(|released| written.map(|()| released))
}

fn traced(
    config: Config,
    file: &Path,
    out: &Path,
    request: &Request,
    options: &Options,
    trace: &Trace,
) -> Result<Released> {
    let began = Instant::now();
    let mut planned = Planned::new(config, file, out, request)?;
    let Facts { top, work, .. } = &planned.facts;
    let cache = Cache::open(Places::new(top, work, out))?;
    let watch = cache.places.watch(cache.dir.join("scratch").join("hooks"), Vec::new());
    let hooks = BeforeHooks::run(&planned, Some(&watch));
    // A removed folder also fails the hook's watch, with a less useful message.
    ensure!(
        cache.is_still_there(),
        "a `before` hook has removed the work folder {}, which this release is using; have the hook \
         leave it, as `git clean -xfd -e .crossdock` does",
        shown(&cache.dir)
    );
    let hooks = hooks?;
    let request = Request { hooks_ran: true, ..request.clone() };
    if !planned.plan.before.is_empty() {
        // They may have made files, and changed what the compilers will say.
        planned = Planned::new(planned.config, file, out, &request)?;
    }
    planned.plan.warnings.iter().for_each(ui::warn);
    trace.add("plan", began, serde_json::json!({}));

    let mut earlier = Vec::new();
    let doubt = OnceCell::new();
    for _ in 0..MOST_ROUNDS {
        let round = Round {
            planned: &planned,
            cache: &cache,
            hooks: &hooks,
            options,
            trace,
            doubt: &doubt,
        };
        let finished = round.run(&mut earlier);
        let is_whole = matches!(finished, Ok(Some(_))) && planned.plan.complete;
        let closed = cache.close(is_whole.then(|| execute::id_start(&planned.plan)).as_deref());
        if let Some(manifest) = finished.and_then(|manifest| closed.map(|()| manifest))? {
            return Ok(Released { manifest, steps: earlier, doubt: doubt.into_inner() });
        }
        planned = Planned::new(planned.config, file, out, &request)?;
    }
    bail!(
        "each build writes other bytes to a file under `files`; make that file in a `before` hook, \
         or give each target its own"
    )
}
