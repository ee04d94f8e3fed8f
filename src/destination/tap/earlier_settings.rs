//! A package as the release.yaml of a version's own commit would have it.
//!
//! A yank may go back to a version that the tap never had, such as a hotfix. Today's entry may then
//! install a program or name a dependency that only later versions have.

use anyhow::{Context, Result};

use super::draft::TapPackage;
use crate::model::config::Config;
use crate::model::manifest::Manifest;
use crate::support::git::{self, borrow, git};
use crate::support::ui;

/// Whether the version went to this package manager, but only under other names than the package's. It is
/// then of another series, or from before a renaming.
pub fn has_other_name(package: &TapPackage, manifest: &Manifest) -> bool {
    let Ok(Some(former)) = package.config.at_tag(manifest.tag.as_deref()) else { return false };
    let taps = super::all(&former, false).filter(|tap| tap.manager == package.manager);
    let names = Vec::from_iter(taps.flat_map(|tap| tap.package(manifest).map(|own| own.name)));
    !names.is_empty() && !names.contains(&package.name)
}

/// None where today's settings have to do. The addresses are today's in any case.
pub fn text(package: &TapPackage, manifest: &Manifest) -> Option<String> {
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

fn draft_from_commit(package: &TapPackage, manifest: &Manifest) -> Result<Option<String>> {
    // These settings are themselves a tag's.
    let Some(file) = package.config.read_from.first() else { return Ok(None) };
    let top = git::top(file).context("this is no git checkout")?;
    let commit = manifest.commit.as_deref().context("it has none")?;
    let commit = format!("{commit}^{{commit}}");
    let commit = git(top, &["rev-parse", "--verify", "--end-of-options", &commit]);
    let commit = commit.ok().context("this clone lacks it")?;
    let scratch = tempfile::Builder::new().prefix("crossdock-settings-").tempdir()?;
    let clone = dunce::canonicalize(scratch.path())?.join("checkout");
    borrow(top, &clone)?;
    git(&clone, &["checkout", "--quiet", "--detach", commit.trim(), "--"])?;
    let config = Config::load(&clone.join(file.strip_prefix(top)?))?;
    for tap in super::all(&config, false).filter(|tap| tap.manager == package.manager) {
        let own = TapPackage::new(tap.manager, tap.entry, package.config, manifest)?;
        if own.name == package.name {
            return Ok(own.draft(manifest)?.map(|mut draft| draft.files.remove(0).1));
        }
    }
    Ok(None)
}
