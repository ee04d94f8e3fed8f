//! A package as the release.yaml of a version's own commit would have it.
//!
//! Today's entry may install a program or name a dependency that only later versions have. That matters
//! when a yank goes back to a hotfix, a backfill adds a platform, or a draft is published days later.

use anyhow::Result;

use super::draft::{TapDraft, TapPackage};
use crate::model::manifest::Manifest;
use crate::support::ui;

/// Whether the version went to this package manager, but only under other names than the package's. It is
/// then of another series, or from before a renaming.
pub fn has_other_name(package: &TapPackage, manifest: &Manifest) -> bool {
    let Ok(Some(former)) = package.config.at_tag(manifest.tag.as_deref()) else { return false };
    let taps = super::all(&former, false).filter(|tap| tap.manager == package.manager);
    let names = Vec::from_iter(taps.flat_map(|tap| tap.package(manifest).map(|own| own.name)));
    !names.is_empty() && !names.contains(&package.name)
}

/// None where today's settings are the version's, or have to do. The addresses are today's in any case.
pub fn draft(package: &TapPackage, manifest: &Manifest) -> Option<TapDraft> {
    if manifest.is_adopted() {
        return None;
    }
    draft_from_commit(package, manifest).unwrap_or_else(|error| {
        ui::warn_once(format_args!(
            "{} gets today's settings for {}, since those of its commit can't be read ({error:#}); \
             check the file, or publish that version again from its tag",
            package.name, manifest.version
        ));
        None
    })
}

/// Whether today's settings gave the committed text, for the archives that the version had then. Someone
/// has then corrected the commit's own settings.
pub fn is_from_todays(package: &TapPackage, manifest: &Manifest, committed: &str) -> Result<bool> {
    let mut then = manifest.clone();
    let text = committed.to_lowercase();
    let named = manifest.archives().filter(|(file, _)| text.contains(&file.sha256.to_string()));
    let targets = Vec::from_iter(named.map(|(file, _)| &file.target));
    then.artifacts.retain(|file| file.archive.is_none() || targets.contains(&&file.target));
    Ok(package.draft(&then)?.is_some_and(|draft| draft.text() == committed))
}

fn draft_from_commit(package: &TapPackage, manifest: &Manifest) -> Result<Option<TapDraft>> {
    let today = package.config;
    let Some(mut config) = today.describing(manifest.commit.as_deref())? else { return Ok(None) };
    config.publish = today.publish.clone();
    config.installers.base_url = today.installers.base_url.clone();
    for tap in super::all(&config, false).filter(|tap| tap.manager == package.manager) {
        let own = tap.package(manifest)?;
        if own.name == package.name {
            return own.draft(manifest);
        }
    }
    Ok(None)
}
