//! Backfills: building what an audit finds missing from each version's own tag, and adding it.

pub mod adopt;
mod build;
mod checkout;
mod gaps;
mod ground;
mod pointers;
mod recipe;
mod report;
mod withheld;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use report::BackfillReport;

use crate::destination::files::Store;
use crate::destination::{Change, Chosen, Destination, PublishOptions, TurnFor, turns};
use crate::history::audit::{self, AuditedProject, Versions};
use crate::model::target::Target;
use crate::publish::{DestinationReport, after};
use crate::release::Options;
use crate::sign::Signer;
use crate::support::{files, process};
use build::{TagBuild, TagBuilder};
use gaps::{DestinationGaps, Gaps, Survey};
use report::{BackfillState, VersionOutcome};

pub struct Backfill<'a> {
    pub publishing: &'a PublishOptions<'a>,
    /// The absolute path of today's release.yaml.
    pub file: &'a Path,
    pub subject: &'a AuditedProject,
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

pub fn run(backfill: &Backfill) -> Result<BackfillReport> {
    let Survey { works, outcomes: mut versions, found } = backfill.transfers.install(|| {
        let stores = backfill.destinations.iter().filter_map(|it| it.destination.files());
        let mut written = stores.filter(|_| backfill.publish && !backfill.publishing.dry_run);
        written.try_for_each(|it| ground::settle(it, backfill.subject, backfill.versions))?;
        gaps::find(backfill)
    })?;
    let mut builder = TagBuilder::new(backfill)?;
    let mut built = Vec::new();
    for mut work in works {
        process::check_interrupted()?;
        let targets =
            work.wanted.keys().chain(work.images.iter().filter(|t| !work.wanted.contains_key(t)));
        let mut outcome = VersionOutcome::new(
            &work.published.listed.version,
            BackfillState::Planned,
            targets.cloned().collect(),
        );
        if let Err(error) = fill(backfill, &mut builder, &mut work, &mut outcome, &mut built) {
            outcome.fail(error);
        }
        versions.push(outcome);
    }
    versions.sort_by(|a, b| b.version.cmp(&a.version));
    if backfill.publish && !backfill.publishing.dry_run {
        backfill.transfers.install(|| pointers::follow(backfill, &found, &built, &mut versions));
    }
    Ok(BackfillReport {
        project: backfill.subject.project.clone(),
        dry_run: backfill.publishing.dry_run,
        versions,
    })
}

/// Adds the folder of what it builds to `folders`.
fn fill(
    backfill: &Backfill,
    builder: &mut TagBuilder,
    work: &mut Gaps,
    outcome: &mut VersionOutcome,
    folders: &mut Vec<PathBuf>,
) -> Result<()> {
    let version = work.published.listed.version.clone();
    // A frozen release is better heard of before a build than after it.
    let had_stops = !work.stops.is_empty();
    work.stops.retain(|stop| {
        let folder = backfill.publish.then(|| stop.destination.open_folder(&version));
        folder.transpose().map_err(|error| outcome.fail(error)).is_ok()
    });
    if had_stops && work.stops.is_empty() && work.images.is_empty() {
        return Ok(());
    }
    // New archives may be modelled on the published ones.
    let signing = backfill.publishing.signing(backfill.signers);
    if !work.stops.is_empty() {
        let mut read = work.stops.iter().map(|stop| &stop.published).chain([&work.published]);
        read.try_for_each(|published| ground::require_known(signing, published))?;
    }
    if backfill.publishing.dry_run {
        return work.needs_build().then(|| builder.commit(&work.published)).transpose().map(drop);
    }
    let built = work.needs_build().then(|| builder.build(work)).transpose()?;
    outcome.folder = built.as_ref().map(|built| files::shown(&built.dir));
    if outcome.state != BackfillState::Failed {
        outcome.state =
            if backfill.publish { BackfillState::Published } else { BackfillState::Built };
    }
    if !backfill.publish {
        return Ok(());
    }
    if !work.images.is_empty() && built.iter().all(|built| built.manifest.images().next().is_none())
    {
        outcome.fail(anyhow::anyhow!("the tag's release.yaml makes no image for these targets"));
    }
    for chosen in backfill.destinations {
        after::command(backfill.publishing, chosen, &version)?;
        if let Some(built) = &built {
            let release =
                backfill.publishing.release(&built.dir, &built.manifest, backfill.signers);
            chosen.destination.expect(&release).with_context(|| chosen.destination.place())?;
        }
    }
    folders.extend(built.iter().map(|built| built.dir.clone()));
    let at = backfill.destinations.iter().map(|it| (&*it.destination, TurnFor::Adding));
    let is_due = |(destination, _): &(&dyn Destination, _)| {
        let is_stop = |it: &_| work.stops.iter().any(|stop| std::ptr::eq(it, stop.destination));
        !work.images.is_empty() || destination.files().is_some_and(is_stop)
    };
    let (turns, mut done) =
        (turns(&backfill.subject.project, &version, at.filter(is_due))?, Vec::new());
    for chosen in backfill.destinations {
        let files = chosen.destination.files();
        let stop = work
            .stops
            .iter()
            .find(|stop| files.is_some_and(|it| std::ptr::eq(it, stop.destination)));
        match backfill.transfers.install(|| deliver(backfill, chosen, stop, built.as_ref())) {
            Ok(delivered) => done.extend(delivered.map(|report| (chosen, report))),
            Err(error) => outcome.fail(match files {
                Some(files) => error.context(files.store.place()),
                None => error,
            }),
        }
    }
    drop(turns);
    for (chosen, mut report) in done {
        match after::follow(backfill.publishing, chosen, &version, &mut report.actions) {
            Ok(()) => outcome.destinations.push(report),
            Err(error) => outcome.fail(error.context(report.destination)),
        }
    }
    Ok(())
}

/// Gives one destination what it lacks of a version.
fn deliver(
    backfill: &Backfill,
    chosen: &Chosen,
    stop: Option<&DestinationGaps>,
    built: Option<&TagBuild>,
) -> Result<Option<DestinationReport>> {
    let (mut place, mut actions) = (None, Vec::new());
    let mut make = |change: Change| {
        place = Some(change.place.clone());
        change.make(false).map(|done| actions.extend(done))
    };
    // The manifest comes first: it is what tells a rerun that the new files are not whole yet.
    if let Some(DestinationGaps { destination, origin, published, .. }) =
        stop.filter(|it| it.is_copy() || it.published.manifest.is_none())
    {
        let manifest = published
            .manifest
            .clone()
            .map_or_else(|| audit::adopt::manifest(backfill.subject, published), Ok)?;
        let dir = tempfile::tempdir()?;
        make(destination.adopt(
            &backfill.publishing.release(dir.path(), &manifest, backfill.signers),
            (*origin, &published.listed.folder),
        )?)?;
    }
    if let Some(built) = built {
        let mut files = Vec::new();
        if let Some(stop) = stop {
            files = built.files(&stop.wanted);
            withheld::remove(&mut files, &built.manifest, stop.destination, backfill)?;
        }
        let release = backfill.publishing.release(&built.dir, &built.manifest, backfill.signers);
        chosen.destination.extend(&release, &files)?.into_iter().try_for_each(&mut make)?;
    }
    Ok(place.map(|place| DestinationReport::new(place, actions)))
}
