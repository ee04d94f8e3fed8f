//! Backfills: building what an audit finds missing from each version's own tag, and adding it.

pub mod adopt;
mod build;
mod checkout;
mod gaps;
mod recipe;
mod report;

use std::path::Path;

use anyhow::Result;

pub use report::Report;

use crate::destination::files::Store;
use crate::destination::{Change, Chosen, PublishOptions};
use crate::history::audit::{self, Subject, Versions};
use crate::model::target::Target;
use crate::model::version::Version;
use crate::publish::{self, DestinationReport};
use crate::release::Options;
use crate::sign::Signer;
use crate::support::{files, process};
use build::{Builder, Built};
use gaps::{Stop, Work};
use report::{Outcome, State};

pub struct Job<'a> {
    pub scope: &'a PublishOptions<'a>,
    /// The absolute path of today's release.yaml.
    pub file: &'a Path,
    pub subject: &'a Subject,
    /// Where the versions are, if not at `destinations`.
    pub from: Option<&'a dyn Store>,
    pub destinations: &'a [Chosen<'a>],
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
        let shelf = job.publish.then(|| stop.site.open_folder(&version));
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
    if !work.images.is_empty() && built.iter().all(|built| built.manifest.images().next().is_none())
    {
        outcome.fail(anyhow::anyhow!("the tag's release.yaml makes no image for these targets"));
    }
    for chosen in job.destinations {
        let files = chosen.destination.files();
        let stop =
            work.stops.iter().find(|stop| files.is_some_and(|it| std::ptr::eq(it, stop.site)));
        match job.transfers.install(|| deliver(job, chosen, &version, stop, built.as_ref())) {
            Ok(delivered) => outcome.destinations.extend(delivered),
            Err(error) => outcome.fail(match files {
                Some(files) => error.context(files.store.place()),
                None => error,
            }),
        }
    }
    Ok(())
}

/// Gives one destination what it lacks of a version.
fn deliver(
    job: &Job,
    chosen: &Chosen,
    version: &Version,
    stop: Option<&Stop>,
    built: Option<&Built>,
) -> Result<Option<DestinationReport>> {
    let (mut place, mut actions) = (None, Vec::new());
    let mut make = |change: Change| {
        place = Some(change.place.clone());
        publish::apply(job.scope, chosen, version, change).map(|done| actions.extend(done))
    };
    // The manifest comes first: it is what tells a rerun that the new files are not whole yet.
    if let Some(Stop { site, origin, held, .. }) =
        stop.filter(|it| it.is_copy() || it.held.manifest.is_none())
    {
        let manifest =
            held.manifest.clone().map_or_else(|| audit::adopt::manifest(job.subject, held), Ok)?;
        let dir = tempfile::tempdir()?;
        make(site.adopt(
            &job.scope.release(dir.path(), &manifest, job.signers),
            (*origin, &held.lead.shelf),
        )?)?;
    }
    if let Some(built) = built {
        let files = stop.map(|stop| built.files(&stop.wanted)).unwrap_or_default();
        let release = job.scope.release(&built.dir, &built.manifest, job.signers);
        chosen.destination.extend(&release, &files)?.into_iter().try_for_each(&mut make)?;
    }
    Ok(place.map(|destination| DestinationReport { destination, actions }))
}
