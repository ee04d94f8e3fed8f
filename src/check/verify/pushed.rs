//! Checks a version in a registry, from its tags down to every byte of its layers.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::Problem;
use crate::model::current::PointerScope;
use crate::model::manifest::Manifest;
use crate::model::version::Version;
use crate::remote::registry::{Access, Document, Reference, Repository, Tags};
use crate::support::error::usage;

pub struct Checked {
    pub name: String,
    pub version: Version,
    pub blobs: usize,
    pub problems: Vec<Problem>,
}

/// Checks `version`, or else the highest that stands. The reference's tag names a channel.
/// `built` is compared with it where that is the same version, with an image of this name.
pub fn check(
    reference: Reference,
    version: Option<&Version>,
    built: Option<&Manifest>,
) -> Result<Checked> {
    let channel = reference.tag.clone().filter(|tag| tag != "latest");
    ensure!(
        reference.digest.is_none() && channel.as_deref().is_none_or(Tags::can_be_channel),
        usage("--from takes a repository, or a channel as its tag; name a version with --version")
    );
    let repository = Repository::new(reference, Access::Pull);
    let tags = Tags::new(&repository, channel.as_deref());
    let (name, all) = (repository.name(), repository.tags()?);
    let holdings = tags.holdings(&all)?;
    let highest = || {
        holdings
            .current(&PointerScope::of_latest(channel.is_some()))
            .cloned()
            .with_context(|| format!("{name} has no stable version; name another with --version"))
    };
    let version = version.cloned().map_or_else(highest, Ok)?;
    let tag = tags.find(&all, &version).with_context(|| format!("{name} lacks {version}"))?;
    let index = repository.document(tag)?.with_context(|| format!("{name} lacks {tag}"))?;

    let mut problems = Vec::new();
    let mut problem =
        |name: &str, problem: String| problems.push(Problem { name: name.into(), problem });
    let images =
        built.filter(|built| built.version == version).into_iter().flat_map(Manifest::images);
    let images = images.filter(|image| name.ends_with(&format!("/{}", image.name)));
    for platform in images.flat_map(|image| &image.platforms) {
        if index.manifests.iter().all(|entry| entry.digest != platform.digest) {
            problem(tag, format!("it does not hold the image in dist/ for {}", platform.target));
        }
    }
    let sized =
        |document: &Document| Vec::from_iter(document.blobs().map(|blob| (blob.digest, blob.size)));
    let mut blobs = BTreeSet::from_iter(sized(&index));
    for selector in index.manifests.iter().map(|entry| format!("sha256:{}", entry.digest)) {
        match repository.document(&selector).and_then(|found| found.context("it is missing")) {
            Ok(manifest) => blobs.extend(sized(&manifest)),
            Err(error) => problem(&selector, format!("{error:#}")),
        }
    }
    let fetched =
        blobs.par_iter().map(|&(digest, size)| (digest, repository.fetch_blob(digest, size, None)));
    for (digest, result) in fetched.collect::<Vec<_>>() {
        result.unwrap_or_else(|error| problem(&format!("sha256:{digest}"), format!("{error:#}")));
    }
    for (pointer, scope) in tags.pointers(&version) {
        let leader = holdings.current(&scope).and_then(|leader| tags.find(&all, leader));
        // With `latest: false`, a destination has no pointers.
        if let Some(leader) = leader.filter(|_| all.contains(&pointer))
            && repository.resolve(&pointer)? != repository.resolve(leader)?
        {
            problem(&pointer, format!("it should be {leader}; publish that again to move it"));
        }
    }
    Ok(Checked { name, version, blobs: blobs.len(), problems })
}
