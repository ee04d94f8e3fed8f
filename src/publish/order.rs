//! Publishing: a version appears at every destination whole, or not at all.
//!
//! Each phase ends at all destinations before the next starts at any: check, claim, upload, and for
//! each tier show, follow, `after`. So an interrupted publish resumes by running again.

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::report::PublishReport;
use super::{after, channels, checks};
use crate::destination::files::FileDestination;
use crate::destination::{
    Chosen, Destination, EarlierRelease, PublishOptions, Release, Tier, Upload,
};
use crate::model::current::Standing;
use crate::model::manifest::Manifest;
use crate::remote::NeverChanges;
use crate::support::process::Invocation;
use crate::support::ui;

struct Pending<'a> {
    destination: &'a dyn Destination,
    upload: Box<dyn Upload + 'a>,
    after: Option<Invocation>,
}

/// `last_check` gets the destinations, once each is ready and before anything is written.
pub fn run(
    options: &PublishOptions,
    release: &Release,
    last_check: impl FnOnce(&[Chosen]) -> Result<()>,
) -> Result<PublishReport> {
    let manifest = release.manifest;
    let version = &manifest.version;
    checks::release(release, options.channel)?;
    checks::settings(options, manifest)?;
    let opened = PublishOptions { dist: Some(release.dist), ..*options }.open_all()?;
    let holders = opened.holders();
    let is_yanked = is_yanked(&opened.chosen, &holders, manifest)
        || channels::is_yanked_release(options, manifest)?;
    let release = &Release { holders: &holders, is_yanked, ..*release };
    let prepared: Vec<_> =
        opened.chosen.par_iter().map(|each| prepare(options, each, release)).collect();
    let errors = || prepared.iter().filter_map(|each| each.as_ref().err());
    if options.if_new
        && errors().next().is_some()
        && errors().all(|error| error.is::<NeverChanges>())
        && is_out(&opened.chosen, manifest)
    {
        ui::say("Leaving", format_args!("{version} as it was published, with other bytes"));
        return Ok(PublishReport::new(options, version));
    }
    let mut pending = Vec::from_iter(ui::all(prepared)?.into_iter().flatten());
    if !is_yanked {
        let is_new = holders.iter().all(|holder| standing_at(*holder, manifest).is_none());
        if options.channel.is_none() && is_new {
            channels::refuse_yanked_trial(options, manifest)?;
        }
        last_check(&opened.chosen)?;
    }
    let held = pending.iter().filter(|each| each.upload.is_held());
    let held = Vec::from_iter(held.map(|each| each.destination.place()));
    // A draft waits for a person's approval, and so do all the other destinations.
    if !held.is_empty() {
        pending.retain(|each| each.upload.is_held());
    }
    if !options.dry_run {
        if let Err(error) = claim(&mut pending) {
            // A claim that stays is harmless: a rerun takes it over.
            let _ = phase(&mut pending, |upload| upload.unclaim());
            return Err(error.context("nothing was published"));
        }
        phase(&mut pending, |upload| upload.upload())
            .and_then(|()| channels::note(options, manifest))
            .context("the upload stopped; a rerun continues from here")?;
    }
    let mut report = PublishReport::new(options, version);
    for tier in Tier::ALL {
        let own = pending.extract_if(.., |each| each.destination.tier() == tier).collect();
        show(own, release, &mut report)?;
    }
    for place in held {
        ui::say(
            "Leaving",
            format_args!("{version} as a draft at {place}; publish it there, then run this again"),
        );
    }
    Ok(report)
}

fn standing_at(destination: &dyn Destination, manifest: &Manifest) -> Option<Standing> {
    destination.holdings(&EarlierRelease::of(manifest)).ok()?.standing(&manifest.version)
}

/// Whether the version is yanked at any destination that keeps such marks, chosen or not. A chosen one
/// that can't be read fails when it is prepared.
fn is_yanked(chosen: &[Chosen], holders: &[&FileDestination], manifest: &Manifest) -> bool {
    let mut all = Vec::from_iter(holders.iter().map(|holder| *holder as &dyn Destination));
    let others = chosen.iter().map(|each| &*each.destination);
    all.extend(others.filter(|it| it.tier() == Tier::Files && it.files().is_none()));
    all.par_iter().any(|destination| standing_at(*destination, manifest) == Some(Standing::Yanked))
}

fn is_out(chosen: &[Chosen], manifest: &Manifest) -> bool {
    let mut first = chosen.iter().filter(|each| each.destination.tier() == Tier::Files).peekable();
    first.peek().is_some() && first.all(|each| standing_at(&*each.destination, manifest).is_some())
}

fn prepare<'a>(
    options: &PublishOptions,
    chosen: &'a Chosen,
    release: &'a Release,
) -> Result<Option<Pending<'a>>> {
    let destination = &*chosen.destination;
    let after = after::command(options, chosen, &release.manifest.version)?;
    Ok(destination.prepare(release)?.map(|upload| Pending { destination, upload, after }))
}

fn claim(pending: &mut [Pending]) -> Result<()> {
    let mut all = Vec::from_iter(pending);
    all.sort_by_cached_key(|each| each.destination.place());
    all.into_iter().try_for_each(|each| each.upload.claim().with_context(|| each.upload.place()))
}

/// Shows the version at the destinations of one tier, and brings their pointers in line.
fn show(mut pending: Vec<Pending>, release: &Release, report: &mut PublishReport) -> Result<()> {
    if !release.dry_run {
        phase(&mut pending, |upload| upload.show())
            .context("the version is not shown everywhere yet; a rerun continues from here")?;
    }
    let built = [release.dist.to_owned()];
    let occasion = release.occasion(&built);
    // One at a time, since several may lie in one folder or repository.
    let moved = pending.iter().map(|Pending { destination, upload, .. }| match upload.is_held() {
        true => Ok(Vec::new()),
        false => destination.follow(&occasion).with_context(|| upload.place()),
    });
    let moved = ui::all(moved.collect())
        .context("not every pointer has moved; a rerun continues from here")?;
    // This ends the turns, which an `after` command may want.
    let done = Vec::from_iter(pending.into_iter().map(|Pending { upload, after, .. }| {
        (upload.place(), upload.actions(), upload.instructions(), after)
    }));
    for ((place, mut actions, instructions, after), mut moved) in done.into_iter().zip(moved) {
        moved.retain(|action| !actions.contains(action));
        actions.extend(moved);
        actions.extend(after::run(after, release.dry_run)?);
        if !actions.is_empty() {
            report.add(place, actions).instructions = instructions;
        }
    }
    Ok(())
}

/// Takes one step at every destination at once.
fn phase(
    pending: &mut [Pending],
    step: impl Fn(&mut dyn Upload) -> Result<()> + Sync,
) -> Result<()> {
    let take = |each: &mut Pending| step(&mut *each.upload).with_context(|| each.upload.place());
    ui::all(pending.par_iter_mut().map(take).collect()).map(drop)
}
