//! A release from start to end: plan, get the toolchains, run the steps, write the manifest.

mod execute;
mod finish;
mod pack;
mod sharing;

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use serde::Serialize;

pub use finish::{describe, installers, planned_files, write_checksums};

use crate::cache::Cache;
use crate::config::Config;
use crate::dist::{self, Dist};
use crate::facts::Facts;
use crate::manifest::{Artifact, Kind, Manifest};
use crate::plan::{self, Outcome, Plan, Request};
use crate::run::Trace;
use crate::toolchain::Toolchains;
use crate::{image, ui};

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
        let mut facts = Facts::gather(&config, file, out)?;
        loop {
            match plan::plan(&config, &facts, request)? {
                Outcome::Planned(plan) => return Ok(Self { config, facts, plan: *plan }),
                Outcome::NeedsFiles(queries) => facts.search(queries, dist::written_in(out))?,
            }
        }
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
}

/// Releases the project of the release.yaml at `file` into `out`. Both paths are absolute.
pub fn run(file: &Path, out: &Path, request: &Request, options: &Options) -> Result<Released> {
    run_with(Config::load(file)?, file, out, request, options)
}

/// The same, with `config` in place of what `file` says.
pub fn run_with(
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
    let cache = Cache::open(&planned.facts.work)?;
    if !planned.plan.before.is_empty() {
        for hook in &planned.plan.before {
            ui::say("Running", hook.words());
            hook.run().context("a `before` hook failed")?;
        }
        // They may have made files, and changed what the compilers will say.
        planned = Planned::new(
            planned.config,
            file,
            out,
            &Request { hooks_ran: true, ..request.clone() },
        )?;
    }
    let plan = &planned.plan;
    plan.warnings.iter().for_each(ui::warn);
    let change = planned.facts.git.as_ref().and_then(|git| git.change.as_ref());
    if let Some(path) = change.filter(|_| options.wants_clean_tree && plan.identity.tag.is_some()) {
        ui::warn(format_args!("{path} is not committed, so `publish` will refuse this release"));
    }
    let installers = installers(&planned)?;
    trace.add("plan", began, serde_json::json!({}));

    let began = Instant::now();
    let bases = image::Bases::pull(plan, &cache)?;
    trace.add("pull the base images", began, serde_json::json!({}));

    let began = Instant::now();
    let mut tools = Toolchains::probe(plan)?;
    tools.install(options.install)?;
    trace.add("find the toolchains", began, serde_json::json!({}));

    let dist_id = format!("dist {}", out.display());
    let mut names = planned_files(plan);
    names.extend(installers.iter().map(|(name, _)| name.clone()));
    let dist = Dist::open(out, &names, &cache.read::<Vec<Artifact>>(&dist_id).unwrap_or_default())?;
    let executed = execute::all(&planned, &tools, &bases, &cache, &dist, options, trace);
    let trimmed = cache.trim();
    let (mut artifacts, steps) = executed?;
    trimmed?;

    let began = Instant::now();
    artifacts.extend(write_checksums(plan, &artifacts, &dist)?);
    for (name, text) in &installers {
        artifacts.push(dist.put(name, Kind::Installer, text.as_bytes())?);
    }
    let manifest = describe(plan, artifacts);
    cache.write(&dist_id, &manifest.artifacts)?;
    dist.finish(&manifest)?;
    trace.add("write the manifest", began, serde_json::json!({}));
    Ok(Released { manifest, steps })
}
