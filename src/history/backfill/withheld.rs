//! Keeps a backfill's `files` from the destinations that `only` keeps, or then kept, them from.
//!
//! An archive goes only where the version has it for other targets. One of `files` may be for the new
//! target alone, so the settings must tell.

use anyhow::Result;

use super::Backfill;
use crate::destination::PublishOptions;
use crate::destination::files::{FileDestination, takes};
use crate::model::manifest::{Artifact, Kind, Manifest};
use crate::support::yaml::At;

/// Removes those of `files`, which are of the `built` version, that the destination is not to get.
pub fn remove(
    files: &mut Vec<Artifact>,
    built: &Manifest,
    destination: &FileDestination,
    backfill: &Backfill,
) -> Result<()> {
    let is_named = |file: &Artifact| file.kind == Kind::FILE && file.of.is_none();
    if !files.iter().any(is_named) {
        return Ok(());
    }
    let mut limits = vec![destination.only.clone()];
    limits.extend(former_limits(built, destination, backfill)?);
    for only in &limits {
        let takes = takes(only)?;
        files.retain(|it| !is_named(it) || takes("files") || takes(&format!("files/{}", it.name)));
    }
    Ok(())
}

/// The `only` that the version's own release.yaml gave the destination. One that it does not name may
/// be any of its destinations at a new address, and gets the `only` of each.
fn former_limits(
    built: &Manifest,
    destination: &FileDestination,
    backfill: &Backfill,
) -> Result<Vec<Vec<At<String>>>> {
    let today = backfill.publishing.config;
    let former = today.at_tag(built.tag.as_deref()).ok().flatten();
    let Some(config) = former.filter(|config| !config.publish.is_empty()) else {
        return Ok(Vec::new());
    };
    let options = PublishOptions { only_reads: true, ..PublishOptions::new(&config, &[], true) };
    let mut limits = Vec::new();
    for (entry, _) in options.entries()?.into_iter().filter(|(_, takes_files)| *takes_files) {
        let place = options.open(entry).map(|chosen| chosen.destination.place());
        if place.is_ok_and(|place| place == destination.store.place()) {
            return Ok(vec![entry.only.clone()]);
        }
        limits.push(entry.only.clone());
    }
    Ok(limits)
}
