//! Checks a release against its manifest.

pub mod published;
pub mod pushed;
pub mod rebuild;
pub mod surroundings;

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;
use serde::Serialize;

use crate::engine::archive::read::each_file;
use crate::model::checksums;
use crate::model::manifest::{self, Artifact, Bundle, Manifest};
use crate::pack::dist;
use crate::support::digest::Digest;
use crate::support::limit;

/// A file that is not as the manifest says.
#[derive(Serialize)]
pub struct Problem {
    pub name: String,
    pub problem: String,
}

/// Reads every file in `dir`, and every binary inside its archives.
pub fn folder(dir: &Path, manifest: &Manifest) -> Result<Vec<Problem>> {
    let check = |artifact: &Artifact| {
        let error = file(dir, artifact, manifest).err()?;
        Some(Problem { name: artifact.name.clone(), problem: format!("{error:#}") })
    };
    let mut problems: Vec<Problem> = manifest.artifacts.par_iter().filter_map(check).collect();
    let listed: HashSet<&str> =
        manifest.artifacts.iter().map(|artifact| artifact.name.as_str()).collect();
    let is_ours = |folder: &str| listed.iter().any(|name| name.starts_with(&format!("{folder}/")));
    let others = dist::list(dir, is_ours)?
        .into_iter()
        .filter(|name| name != manifest::FILE_NAME && !listed.contains(name.as_str()))
        .filter(|name| !dist::is_leftover(name));
    problems
        .extend(others.map(|name| Problem { name, problem: "it is not in the manifest".into() }));
    Ok(problems)
}

fn file(dir: &Path, artifact: &Artifact, manifest: &Manifest) -> Result<()> {
    let path = dir.join(&artifact.name);
    ensure!(path.is_file(), "it is missing");
    let (digest, size) = Digest::of_file(&path)?;
    ensure!(size == artifact.size, "it has {size} bytes, and the manifest says {}", artifact.size);
    ensure!(
        digest == artifact.sha256,
        "its SHA-256 is {digest}, and the manifest says {}",
        artifact.sha256
    );
    if let Some(about) = &artifact.checksums {
        // One that another tool wrote may have another order, and more lines.
        // That of one archive may leave out the name.
        let key = |(name, digest): (String, String)| (about.of.is_none().then_some(name), digest);
        let held = checksums::lines(&limit::DOCUMENT.read_file(&path)?);
        let held: HashSet<_> = held.into_iter().map(key).collect();
        let due = checksums::lines(checksums::text(about, &manifest.artifacts)?.as_bytes());
        // It may also cover only some archives, as one for each system does.
        let may_lack = |name: &Option<String>| {
            manifest.is_adopted() && held.iter().all(|(own, _)| own != name)
        };
        ensure!(
            due.into_iter().map(key).all(|line| held.contains(&line) || may_lack(&line.0)),
            "it disagrees with the manifest"
        );
    }
    artifact.bundle().iter().try_for_each(|bundle| contents(&path, bundle))
}

/// Checks that the archive or package at `path` unpacks, and holds the binaries that were inspected.
fn contents(path: &Path, bundle: &Bundle) -> Result<()> {
    let mut unseen: Vec<_> = bundle.binaries.iter().collect();
    each_file(path, bundle.container, |name, _, reader| {
        let (digest, _) = Digest::of_reader(reader)?;
        unseen.retain(|binary| binary.path != name || binary.sha256 != digest);
        Ok(())
    })?;
    match unseen.first() {
        Some(binary) => bail!("it does not hold the {} that was inspected", binary.path),
        None => Ok(()),
    }
}
