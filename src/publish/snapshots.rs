//! Deleting a channel's old snapshots, and what the nights that broke off have left.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::report::PublishReport;
use crate::destination::{
    AlreadySeen, Destination, EarlierRelease, Event, Occasion, PublishOptions, TurnFor,
};
use crate::model::current::{PointerScope, Standing};
use crate::model::manifest::Manifest;
use crate::model::version::{self, Version};
use crate::support::ui;

/// Leaves the newest `keep` snapshots, the channel's current one, and `manifest`'s however old it is.
pub fn prune(
    options: &PublishOptions,
    manifest: &Manifest,
    keep: usize,
    report: &mut PublishReport,
) -> Result<()> {
    let opened = options.open_all()?;
    let occasion = Occasion {
        event: Event::Deletion,
        project: &manifest.project,
        versions: std::slice::from_ref(&manifest.version),
        holders: &opened.holders(),
        local: Some(manifest),
        built: &[],
        signing: options.signing(&[]),
        dry_run: options.dry_run,
    };
    let mut destinations = Vec::from_iter(opened.chosen.iter().map(|each| &*each.destination));
    // An index lets go of a file before that is deleted.
    destinations.sort_by_key(|destination| std::cmp::Reverse(destination.tier()));
    for destination in destinations {
        prune_at(destination, manifest, &occasion, keep, report).with_context(|| {
            format!(
                "{} is published, but the old snapshots are not deleted at {}",
                manifest.version,
                destination.place()
            )
        })?;
    }
    Ok(())
}

/// The snapshots among these, newest first.
fn snapshots<'v>(versions: impl IntoIterator<Item = &'v Version>) -> Vec<&'v Version> {
    let mut all = BTreeSet::from_iter(versions);
    all.retain(|version| version::snapshot_position(version).is_some());
    version::newest_first(Vec::from_iter(all), |version| version)
}

fn prune_at(
    destination: &dyn Destination,
    manifest: &Manifest,
    occasion: &Occasion,
    keep: usize,
    report: &mut PublishReport,
) -> Result<()> {
    let own = &manifest.version;
    let release = EarlierRelease::of(manifest);
    let mut holdings = destination.holdings(&release)?;
    Occasion { event: Event::Publish(Standing::Stands), ..*occasion }.foresee(&mut holdings);
    let remains = destination.remains(&release)?;
    let mut shown = Vec::from_iter(holdings.versions().chain([own]));
    let mut old = Vec::new();
    // A night that is newer than this one may be at work, or may yet be run again.
    let earlier =
        snapshots(remains.iter().chain([own])).into_iter().skip_while(|it| *it != own).skip(1);
    for version in earlier {
        match abandon(destination, &EarlierRelease { version, ..release }, occasion.dry_run, report)
        {
            Ok(true) => {}
            Ok(false) => old.push(version.clone()),
            // Its manifest is there, so it is deleted as any other is.
            Err(error) if error.is::<AlreadySeen>() => shown.push(version),
            Err(error) => {
                ui::warn(format_args!("the files of the unfinished {version} stay: {error:#}"))
            }
        }
    }
    let current = holdings.current(&PointerScope::Channel);
    let mut shown = snapshots(shown);
    // A yanked one is nothing to go back to, so it doesn't count among those that are kept.
    let stands = |(_, it): &(usize, &&Version)| holdings.standing(it) != Some(Standing::Yanked);
    let last_kept = shown.iter().enumerate().filter(stands).nth(keep - 1);
    let surplus =
        shown.split_off(last_kept.map_or(shown.len(), |(at, _)| at + 1)).into_iter().rev();
    old.extend(surplus.filter(|it| *it != own && Some(*it) != current).cloned());
    if old.is_empty() {
        return Ok(());
    }
    if let Some(change) = destination.delete(&release, &old)? {
        let place = change.place.clone();
        let mut actions = change.make(occasion.dry_run)?;
        if !occasion.dry_run {
            actions.extend(destination.follow(occasion)?);
        }
        report.extend(place, actions);
    }
    Ok(())
}

/// Deletes what an unfinished publish uploaded. False if that is nothing.
fn abandon(
    destination: &dyn Destination,
    release: &EarlierRelease,
    dry_run: bool,
    report: &mut PublishReport,
) -> Result<bool> {
    let plan =
        || anyhow::Ok(destination.abandon(release)?.filter(|change| !change.actions.is_empty()));
    if plan()?.is_none() {
        return Ok(false);
    }
    let _turn = match dry_run {
        true => None,
        false => destination.turn(release.project, release.version, TurnFor::Abandon)?,
    };
    // Only what is found within the turn may be deleted.
    if let Some(change) = plan()? {
        report.extend(change.place.clone(), change.make(dry_run)?);
    }
    Ok(true)
}
