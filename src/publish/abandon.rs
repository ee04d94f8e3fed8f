//! Deleting what an unfinished publish uploaded, provided that no user has seen the version.

use std::path::Path;

use anyhow::Result;
use rayon::prelude::*;

use super::report::PublishReport;
use super::{all, open, with_earlier};
use crate::destination::PublishOptions;
use crate::model::version::Version;

pub fn abandon(options: &PublishOptions, dist: &Path, version: &Version) -> Result<PublishReport> {
    let chosen = open(options)?;
    let changes = with_earlier(options, dist, version, |release| {
        all(chosen.par_iter().map(|each| each.destination.abandon(release)).collect())
    })?;
    let mut report = PublishReport::new(options, version);
    for change in changes.into_iter().flatten() {
        report.add(change.place.clone(), change.make(options.dry_run)?);
    }
    Ok(report)
}
