//! Homebrew and Scoop in a publish or a yank: they follow the pointers, and are committed last.

use anyhow::{Context, Result};

use super::site::Site;
use super::{Action, Job, Report, Scope, Verb};
use crate::packages::{self, Package};
use crate::store::{Index, Store, layout};
use crate::ui;
use crate::version::Version;

/// The packages that have something to commit. It writes nothing.
pub fn check(job: &Job) -> Result<Vec<Package>> {
    match job.scope.channel {
        None => due(packages::prepare(job.scope.config, job.manifest)?),
        Some(_) => Ok(Vec::new()),
    }
}

fn due(packages: Vec<Package>) -> Result<Vec<Package>> {
    let mut due = Vec::new();
    for package in packages {
        due.extend(package.is_due()?.then_some(package));
    }
    Ok(due)
}

/// The packages to commit once `version` is yanked at `sites`, or restored there.
pub fn after_yank<'a>(
    scope: &Scope,
    mut sites: impl Iterator<Item = &'a Site>,
    version: &Version,
    undo: bool,
) -> Result<Vec<Package>> {
    let config = scope.config;
    let has_none = config.homebrew.is_empty() && config.scoop.is_empty();
    if has_none || scope.channel.is_some() || !version.pre.is_empty() {
        return Ok(Vec::new());
    }
    // Only there does a manifest name every archive.
    let Some(site) = sites.find(|site| site.entry.only.is_empty()) else { return Ok(Vec::new()) };
    let best = highest(site, version, undo)?;
    let published = best.as_ref().map(|best| site.store.published(&site.project, best));
    let Some(published) = published.transpose()?.flatten() else {
        if !undo && best.is_none_or(|best| best < *version) {
            ui::warn(format_args!(
                "Homebrew and Scoop still install {version}, since the version to go back to has \
                 no manifest at {}; edit their files, or release a higher version",
                site.store.place()
            ));
        }
        return Ok(Vec::new());
    };
    let mut packages = packages::prepare(config, &published.manifest)?;
    packages.iter_mut().for_each(|package| package.replaces = (!undo).then(|| version.clone()));
    due(packages)
}

/// The highest stable version that stands, given whether `version` does. A dry run has changed
/// nothing, so the site is not asked that.
fn highest(site: &Site, version: &Version, stands: bool) -> Result<Option<Version>> {
    let all: Vec<(Version, bool)> = match &site.store {
        Store::Flat(shelf) => {
            let entries = Index::current(shelf, &site.project)?.versions.into_iter();
            entries.map(|entry| (entry.version, !entry.yanked)).collect()
        }
        Store::Forge(forge) => {
            let shown = forge.releases()?.into_iter().filter(|release| !release.draft);
            shown.map(|release| (release.version.clone(), release.can_be_latest())).collect()
        }
    };
    let bare = layout::without_build(version);
    let standing = all.into_iter().filter(|(other, stood)| {
        other.pre.is_empty() && if layout::without_build(other) == bare { stands } else { *stood }
    });
    Ok(standing.map(|(version, _)| version).max())
}

pub fn commit(scope: &Scope, due: &[Package], report: &mut Report) -> Result<()> {
    for package in due {
        let failed = || {
            format!(
                "every destination is done, but {} is not committed; a rerun continues from here",
                package.path
            )
        };
        if !scope.dry_run {
            match package.check_live() {
                // The destination that serves them may be one of those left for later.
                Err(error) if !scope.to.is_empty() => {
                    ui::warn(format_args!("{} is not committed: {error:#}", package.path));
                    continue;
                }
                live => live.with_context(failed)?,
            }
            if !package.commit().with_context(failed)? {
                continue;
            }
        }
        report.add(package.repository(), vec![Action::new(Verb::Commit, &package.path)]);
    }
    Ok(())
}
