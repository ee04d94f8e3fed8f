//! Deleting what an unfinished publish uploaded, provided that no user has seen the version.

use std::path::Path;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::local_manifest;
use super::report::PublishReport;
use crate::destination::{Change, EarlierRelease, PublishOptions, TurnFor, turns};
use crate::model::version::Version;
use crate::support::ui;

pub fn abandon(options: &PublishOptions, dist: &Path, version: &Version) -> Result<PublishReport> {
    let project = &options.config.project.value;
    let opened = options.open_all()?;
    let chosen = &opened.chosen;
    let local = local_manifest(dist, project, version);
    let release =
        EarlierRelease { project, version, holders: &opened.holders(), local: local.as_ref() };
    let plan =
        || ui::all(chosen.par_iter().map(|each| each.destination.abandon(&release)).collect());
    let mut changes = plan()?;
    let purpose = |change: &Option<Change>| match change {
        Some(change) if !change.actions.is_empty() => TurnFor::Abandon,
        _ => TurnFor::Tidying,
    };
    let at = chosen.iter().map(|each| &*each.destination).zip(changes.iter().map(purpose));
    let turns = if options.dry_run { Vec::new() } else { turns(project, version, at)? };
    if !turns.is_empty() {
        // Only what is found within the turns may be deleted.
        let is_held = Vec::from_iter(changes.iter().map(|it| purpose(it) == TurnFor::Abandon));
        changes = plan()?;
        let is_new = |(change, is_held): (_, bool)| purpose(change) == TurnFor::Abandon && !is_held;
        ensure!(
            !changes.iter().zip(is_held).any(is_new),
            "a publish of {version} has begun meanwhile; let it end first"
        );
    }
    let mut report = PublishReport::new(options, version);
    for change in changes.into_iter().flatten() {
        report.add(change.place.clone(), change.make(options.dry_run)?);
    }
    Ok(report)
}
