//! Backfills: building what an audit finds missing from each version's own tag, and adding it.

pub mod adopt;
mod build;
mod checkout;
mod gaps;
mod recipe;
mod report;

use std::path::Path;

use anyhow::{Context, Result};

pub use report::Report;

use crate::audit::{self, Subject, Versions};
use crate::publish::{self, Action, Addition, Delivered, Scope, Site};
use crate::release::Options;
use crate::sign::Signer;
use crate::store::Store;
use crate::target::Target;
use crate::{files, process};
use build::{Builder, Built};
use gaps::{Stop, Work};
use report::{Outcome, State};

pub struct Job<'a> {
    pub scope: &'a Scope<'a>,
    /// The absolute path of today's release.yaml.
    pub file: &'a Path,
    pub subject: &'a Subject,
    /// Where the versions are, if not at `sites`.
    pub from: Option<&'a Store>,
    pub sites: &'a [Site],
    pub targets: &'a [Target],
    /// None for all.
    pub versions: &'a [Versions],
    /// Gets a folder for each version. Default: one in the work folder.
    pub out: Option<&'a Path>,
    pub publish: bool,
    /// Add the platforms to the versions' image tags too.
    pub images: bool,
    pub current_config: bool,
    pub current_toolchain: bool,
    pub signers: &'a [Signer],
    pub options: &'a Options,
    /// Bounds the requests under way. Builds run outside it.
    pub transfers: &'a rayon::ThreadPool,
}

pub fn run(job: &Job) -> Result<Report> {
    let (works, mut versions) = job.transfers.install(|| gaps::find(job))?;
    let mut builder = Builder::new(job)?;
    for mut work in works {
        process::check_interrupted()?;
        let targets =
            work.wanted.keys().chain(work.images.iter().filter(|t| !work.wanted.contains_key(t)));
        let mut outcome =
            Outcome::new(&work.held.lead.version, State::Planned, targets.cloned().collect());
        if let Err(error) = fill(job, &mut builder, &mut work, &mut outcome) {
            outcome.fail(error);
        }
        versions.push(outcome);
    }
    versions.sort_by(|a, b| b.version.cmp(&a.version));
    Ok(Report { project: job.subject.project.clone(), dry_run: job.scope.dry_run, versions })
}

fn fill(job: &Job, builder: &mut Builder, work: &mut Work, outcome: &mut Outcome) -> Result<()> {
    let version = work.held.lead.version.clone();
    // A frozen release is better heard of before a build than after it.
    let had_stops = !work.stops.is_empty();
    work.stops.retain(|stop| {
        let shelf = job.publish.then(|| addition(job, stop).shelf(&version));
        shelf.transpose().map_err(|error| outcome.fail(error)).is_ok()
    });
    if had_stops && work.stops.is_empty() && work.images.is_empty() {
        return Ok(());
    }
    if job.scope.dry_run {
        return work.needs_build().then(|| builder.commit(&work.held)).transpose().map(drop);
    }
    let built = work.needs_build().then(|| builder.build(work)).transpose()?;
    outcome.folder = built.as_ref().map(|built| files::shown(&built.dir));
    if outcome.state != State::Failed {
        outcome.state = if job.publish { State::Published } else { State::Built };
    }
    if !job.publish {
        return Ok(());
    }
    job.transfers.install(|| {
        for stop in &work.stops {
            let destination = stop.site.store.place();
            match deliver(job, stop, built.as_ref()).with_context(|| destination.clone()) {
                Ok(actions) => outcome.destinations.push(Delivered { destination, actions }),
                Err(error) => outcome.fail(error),
            }
        }
        if let Some(built) = built.filter(|_| !work.images.is_empty()) {
            outcome.destinations.extend(publish::add_platforms(
                job.scope,
                &built.dir,
                &built.manifest,
            )?);
        }
        Ok(())
    })
}

fn addition<'a>(job: &'a Job, stop: &'a Stop) -> Addition<'a> {
    Addition { scope: job.scope, signers: job.signers, site: stop.site }
}

fn deliver(job: &Job, stop: &Stop, built: Option<&Built>) -> Result<Vec<Action>> {
    let (addition, held) = (addition(job, stop), &stop.held);
    let origin = (stop.origin, &held.lead.shelf);
    // The manifest comes first: it is what tells a rerun that the new files are not whole yet.
    let mut actions = match &held.manifest {
        None => addition.adopt(&audit::adopt::manifest(job.subject, held)?, origin)?,
        Some(_) if !stop.is_copy() => Vec::new(),
        Some(manifest) => addition.adopt(manifest, origin)?,
    };
    if let Some(built) = built {
        actions.extend(addition.extend(&built.dir, &built.manifest, &built.files(&stop.wanted))?);
    }
    Ok(actions)
}
