//! Adding platforms to the image of a version that is shown already. No tag that moves is moved.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::images::{matching, reference};
use super::pushed::Pushed;
use super::{Action, Delivered, Scope, Verb};
use crate::manifest::Manifest;
use crate::registry::{Document, Push};
use crate::target::Target;
use crate::version::Version;

/// Those of `targets` that a pushed image of the version has no platform for.
pub fn lacking_platforms(
    scope: &Scope,
    version: &Version,
    targets: &[Target],
) -> Result<BTreeSet<Target>> {
    let serves = |index: &Document, target: &Target| {
        let goarch = target.row().map_or(target.arch(), |row| row.goarch);
        index.manifests.iter().flat_map(|entry| &entry.platform).any(|p| p.architecture == goarch)
    };
    let mut lacking = BTreeSet::new();
    for pushed in Pushed::find(scope, version)? {
        for (repository, tag) in &pushed.repositories {
            let Some(index) = tag.as_ref().map_or(Ok(None), |tag| repository.document(tag))? else {
                continue;
            };
            let linux = targets.iter().filter(|target| target.os() == "linux");
            lacking.extend(linux.filter(|target| !serves(&index, target)).cloned());
        }
    }
    Ok(lacking)
}

/// Adds the platforms of the images in `dist` to their version's tags, in each repository that has
/// that version.
pub fn add_platforms(scope: &Scope, dist: &Path, built: &Manifest) -> Result<Vec<Delivered>> {
    anyhow::ensure!(
        built.images().next().is_some(),
        "the tag's release.yaml makes no image for these targets"
    );
    let names = Vec::from_iter(built.images().map(|image| &*image.name));
    let mut done = Vec::new();
    for entry in scope.entries()?.into_iter().filter(|entry| entry.registry.is_some()) {
        let taken = matching(entry, &names)?;
        for image in built.images().filter(|image| taken.contains(&&*image.name)) {
            let reference = reference(scope, entry.service()?.1, &image.name)?;
            let push = Push::new(reference, dist, &built.version, image, None)?;
            let name = push.repository.name();
            let show = |tag| Action::new(Verb::Show, format!("{name}:{tag}"));
            let actions: Vec<Action> = push.join()?.into_iter().map(show).collect();
            done.extend((!actions.is_empty()).then_some(Delivered { destination: name, actions }));
        }
    }
    Ok(done)
}
