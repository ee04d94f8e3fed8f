//! Remembering which bytes passed, for `publish` to ask.
//!
//! Results differ from run to run, so they lie beside dist/, in `dist.smoke/DIGEST/TARGET.json`.
//! Machines that each test some targets can pour their folders together.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::report::{SmokeReport, Status, TargetReport};
use crate::model::config::{SmokeEntry, any_matches};
use crate::model::manifest::Manifest;
use crate::model::target::Target;
use crate::support::digest::Digest;
use crate::support::{files, text};

pub fn digest(manifest: &Manifest) -> Result<Digest> {
    Ok(Digest::of(manifest.to_json()?))
}

fn folder(dist: &Path) -> PathBuf {
    let mut name = files::normalize(dist).into_os_string();
    name.push(".smoke");
    name.into()
}

fn file(dist: &Path, digest: Digest, target: &Target) -> PathBuf {
    folder(dist).join(digest.to_string()).join(format!("{}.json", target.slug()))
}

fn read(path: &Path) -> Option<TargetReport> {
    serde_json::from_slice(&fs_err::read(path).ok()?).ok()
}

pub fn record(dist: &Path, report: &SmokeReport) -> Result<()> {
    // The folder must not make the tree dirty.
    files::write(&folder(dist).join(".gitignore"), "*\n")?;
    for result in &report.targets {
        let path = file(dist, report.manifest_sha256, &result.target);
        // Merely reading a program says nothing against a run that passed or failed.
        let has_run = |report: &TargetReport| report.runner.is_some() && report.reason.is_none();
        let only_read = result.reason.is_some();
        if !only_read || !read(&path).as_ref().is_some_and(has_run) {
            files::write(&path, serde_json::to_string_pretty(result)? + "\n")?;
        }
    }
    Ok(())
}

/// With `smoke.gate`, fails unless every target of this very manifest passed, and something ran.
pub fn check(smoke: &SmokeEntry, dist: &Path, manifest: &Manifest) -> Result<()> {
    if !smoke.is_gate() {
        return Ok(());
    }
    let (digest, mut problems, mut ran) = (digest(manifest)?, Vec::new(), false);
    for target in &manifest.targets {
        match read(&file(dist, digest, target)).map(|report| report.status) {
            None => problems.push(format!("{target} was not tested")),
            Some(Status::Failed) => problems.push(format!("{target} failed")),
            Some(Status::Inspected) if any_matches(&smoke.gate_targets, target) => {
                problems.push(format!("{target} was only inspected"))
            }
            Some(status) => ran |= status == Status::Ran,
        }
    }
    problems.extend((problems.is_empty() && !ran).then(|| "no target ran".to_owned()));
    ensure!(
        problems.is_empty(),
        "`smoke.gate` demands a passed smoke test of these very bytes, but {}; run `crossdock smoke`, or copy its results into {}",
        text::join(&problems, ", "),
        files::shown(&folder(dist))
    );
    Ok(())
}
