//! Checks a pushed version from its tag down to every byte of its layers.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::{Access, Reference, Repository, Tags};
use crate::digest::Digest;
use crate::manifest::Image;
use crate::version::Version;

#[derive(Serialize)]
pub struct Checked {
    pub image: String,
    pub digest: Digest,
    pub platforms: Vec<String>,
}

/// Checks `version`, or else the highest that stands. `expected` is the image as it was built.
pub fn check(
    reference: Reference,
    channel: Option<&str>,
    version: Option<&Version>,
    expected: Option<&Image>,
) -> Result<Checked> {
    let repository = Repository::new(reference, Access::Pull);
    let tags = Tags { repository: &repository, channel };
    let (name, all) = (repository.name(), repository.tags()?);
    let version = match version {
        Some(version) => version.clone(),
        None => tags.standing(&all)?.into_iter().next().map(|(version, _)| version).with_context(
            || format!("{name} has no stable version; name another with --version"),
        )?,
    };
    let fetch = |selector: &str| {
        repository.document(selector)?.with_context(|| format!("{name} lacks {selector}"))
    };
    let tag = tags.find(&all, &version).with_context(|| format!("{name} lacks {version}"))?;
    let index = fetch(tag)?;
    for built in expected.iter().flat_map(|image| &image.platforms) {
        ensure!(
            index.manifests.iter().any(|entry| entry.digest == built.digest),
            "{name}:{tag} does not hold the image that was built for {}",
            built.target
        );
    }

    let mut blobs: BTreeSet<_> = index.blobs().map(|blob| (blob.digest, blob.size)).collect();
    let mut platforms = Vec::new();
    for entry in &index.manifests {
        let manifest = fetch(&format!("sha256:{}", entry.digest))?;
        blobs.extend(manifest.blobs().map(|blob| (blob.digest, blob.size)));
        platforms.extend(entry.platform.as_ref().map(ToString::to_string));
    }
    for (digest, size) in blobs {
        repository.fetch_blob(digest, size, None)?;
    }
    for (pointer, leader) in tags.leaders(&all, &version)? {
        let Some(leader) = leader else { continue };
        ensure!(
            repository.resolve(&pointer)? == repository.resolve(&leader)?,
            "{name}:{pointer} should be {leader}, but is not; publish {leader} again to move it"
        );
    }
    Ok(Checked { image: format!("{name}:{tag}"), digest: index.digest, platforms })
}
