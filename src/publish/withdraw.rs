//! Taking a version back: `yank` for one that was shown, `--abandon` for one that never was.

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

use super::claim::Claim;
use super::pushed::Pushed;
use super::site::Site;
use super::{Action, Report, Scope, Verb, all, packages, pointers};
use crate::http::Content;
use crate::manifest::Manifest;
use crate::store::forge::{self, Release};
use crate::store::layout::{self, Record};
use crate::store::{Index, Life, Shelf, Store, When, read_manifest};
use crate::ui;
use crate::version::Version;

/// Opens every destination and looks at it, before anything changes at any.
fn inspect<T: Send>(
    scope: &Scope,
    look: impl Fn(&Site) -> Result<T> + Sync,
) -> Result<Vec<(Site, T)>> {
    let inspect = |entry| {
        let site = Site::open(scope, entry)?;
        let checked = match &site.store {
            Store::Flat(shelf) => shelf.check(),
            Store::Forge(forge) => forge.check(),
        };
        let found = checked.and_then(|()| look(&site)).with_context(|| site.store.place())?;
        Ok((site, found))
    };
    let entries = scope.entries()?.into_par_iter().filter(|entry| entry.registry.is_none());
    all(entries.map(inspect).collect())
}

enum Shown {
    Flat(Box<Manifest>),
    Forge(Box<Release>),
}

/// Takes a version out of the pointers, or with `undo` lets it back in. Its files stay.
pub fn yank(scope: &Scope, version: &Version, undo: bool) -> Result<Report> {
    let sites = inspect(scope, |site| {
        let shown = match &site.store {
            Store::Flat(shelf) => {
                read_manifest(shelf, &site.project, version)?.map(|m| Shown::Flat(m.into()))
            }
            Store::Forge(forge) => {
                let meant = |r: &Release| {
                    r.version == *version || layout::without_build(&r.version) == *version
                };
                let release = forge.releases()?.into_iter().find(|r| !r.draft && meant(r));
                release.map(|release| Shown::Forge(release.into()))
            }
        };
        Ok((shown, scope.hook(&site.entry, version)?))
    })?;
    let registries = Pushed::find(scope, version)?;
    let places = sites.iter().map(|(site, _)| site.store.place());
    ensure!(
        sites.iter().any(|(_, (shown, _))| shown.is_some())
            || registries.iter().any(Pushed::is_shown),
        "{} {version} is not published at {}; `crossdock adopt` indexes other tools' releases",
        scope.project(),
        crate::text::join(places.chain(registries.iter().map(Pushed::place)), " or ")
    );
    let mut report = Report::new(scope, version);
    for (site, (shown, hook)) in &sites {
        let (place, mut actions) = (site.store.place(), Vec::new());
        if let Some(shown) = shown {
            actions.push(Action::new(
                if undo { Verb::Restore } else { Verb::Yank },
                version.to_string(),
            ));
            let moved = match (&site.store, shown) {
                _ if !scope.dry_run => set_yanked(site, shown, !undo).with_context(|| {
                    format!("{place} is not done yet; a rerun continues from here")
                })?,
                (Store::Flat(shelf), Shown::Flat(manifest)) if site.moves_pointers() => {
                    pointers::would_move(site, shelf, manifest, Some(!undo))?
                }
                (Store::Forge(forge), Shown::Forge(release)) if site.moves_pointers() => {
                    let moves = would_move(&forge.releases()?, release, undo);
                    Vec::from_iter(moves.then(|| forge::LATEST.to_owned()))
                }
                _ => Vec::new(),
            };
            actions.extend(moved.into_iter().map(|name| Action::new(Verb::Point, name)));
            actions.extend(scope.run_hook(hook.clone())?);
        } else {
            ui::warn(format_args!("{place} does not have {version}"));
        }
        report.add(place, actions);
    }
    for registry in registries {
        report.add(registry.place(), registry.yank(scope, version, undo)?);
    }
    // Last, so that a tap that is out of reach can't keep a bad version in the pointers.
    let had_it = sites.iter().filter(|(_, (shown, _))| shown.is_some()).map(|(site, _)| site);
    let due = packages::after_yank(scope, had_it, version, undo)
        .context("every destination is done, but Homebrew and Scoop are not")?;
    packages::commit(scope, &due, &mut report)?;
    Ok(report)
}

/// Whether a forge's latest release changes when `release` is yanked, or with `undo` restored.
fn would_move(releases: &[Release], release: &Release, undo: bool) -> bool {
    let leads = release.version.pre.is_empty()
        && forge::highest(releases).is_none_or(|best| best.version <= release.version);
    let has_next = releases.iter().any(|other| other.can_be_latest() && other.tag != release.tag);
    release.yanked() == undo && leads && has_next
}

fn set_yanked(site: &Site, shown: &Shown, yanked: bool) -> Result<Vec<String>> {
    match (&site.store, shown) {
        (Store::Flat(shelf), Shown::Flat(manifest)) => {
            let Manifest { project, version, .. } = &**manifest;
            let name = Record::Yanked.name(project, version);
            if yanked {
                let note = Content::bytes(format!("{project} {version} was yanked.\n"));
                shelf.put(&name, &note, &When::Absent, Life::Changing)?;
            } else {
                shelf.remove(&name)?;
            }
            Index::update(shelf, project, |index| {
                index.add(manifest);
                index.set_yanked(version, yanked);
            })?;
            if site.moves_pointers() {
                return pointers::follow(site, shelf, yanked.then_some(manifest));
            }
        }
        (Store::Forge(forge), Shown::Forge(release)) => {
            forge.set_yanked(release, yanked, site.in_channel)?;
            if site.moves_pointers() && forge.point()? {
                return Ok(vec![forge::LATEST.to_owned()]);
            }
        }
        _ => {}
    }
    Ok(Vec::new())
}

/// What an unfinished publish left at one destination.
#[derive(Default)]
struct Remains {
    shelf: Option<Shelf>,
    /// The claim comes last, so that an interrupted abandon can be run again.
    files: Vec<String>,
    draft: Option<Release>,
}

fn remains(site: &Site, version: &Version) -> Result<Remains> {
    let refuse = || {
        bail!(
            "users have seen {version}; finish it with `crossdock publish`, then `crossdock yank` it"
        )
    };
    let (shelf, draft) = match &site.store {
        Store::Flat(shelf) => {
            // The stump of a manifest shows nothing.
            let manifest = shelf.read(&Record::Manifest.name(&site.project, version))?;
            if manifest.is_some_and(|bytes| {
                serde_json::from_slice::<serde::de::IgnoredAny>(&bytes).is_ok()
            }) {
                return refuse();
            }
            (Some(shelf.clone()), None)
        }
        Store::Forge(forge) => {
            match forge.releases()?.into_iter().find(|r| r.version == *version) {
                Some(release) if !release.draft || forge.was_just_shown(&release)? => {
                    return refuse();
                }
                Some(draft) => (Some(forge.shelf(&draft)), draft.ours.then_some(draft)),
                None => (forge.staging(version), None),
            }
        }
    };
    let Some(shelf) = shelf else { return Ok(Remains::default()) };
    let pending = Record::Pending.name(&site.project, version);
    let claim = Claim::load(&shelf, &pending)?.filter(|_| draft.is_none());
    let files = match claim {
        Some(claim) => [still_ours(site, &shelf, claim, version)?, vec![pending]].concat(),
        None => Vec::new(),
    };
    Ok(Remains { shelf: Some(shelf), files, draft })
}

/// The claimed names, but for those that someone else has published under since.
fn still_ours(site: &Site, shelf: &Shelf, claim: Claim, version: &Version) -> Result<Vec<String>> {
    // Ours would have been shown under its full name first.
    let alias = layout::alias(&Record::Manifest.name(&site.project, version), version);
    let other_build = alias.map(|name| shelf.stat(&name)).transpose()?.flatten().is_some();
    let mut names = Vec::new();
    for (name, claimed) in claim.files {
        ensure!(
            matches!(site.store, Store::Forge(_)) || layout::holds_version(&name, version),
            "the claim of {version} names {name:?}, which is not of that version; remove the claim"
        );
        let differs = match claimed.filter(|_| !shelf.keeps_stumps()) {
            Some(claimed) => match shelf.stat(&name)?.map(|entry| entry.sha256) {
                None => false,
                Some(Some(digest)) => digest != claimed,
                Some(None) => shelf.digest(&name)?.is_some_and(|(digest, _)| digest != claimed),
            },
            None => false,
        };
        if differs || (other_build && layout::alias(&name, version).is_none()) {
            ui::warn(format_args!(
                "{name} stays at {}: this publish did not write it",
                shelf.place()
            ));
        } else {
            names.push(name);
        }
    }
    Ok(names)
}

/// Deletes what an unfinished publish uploaded, provided that no user has seen the version.
pub fn abandon(scope: &Scope, version: &Version) -> Result<Report> {
    // An untagged image needs no deleting: registries collect those themselves.
    if let Some(shown) = Pushed::find(scope, version)?.iter().find(|it| it.is_shown()) {
        bail!(
            "users have seen {version} at {}; finish it with `crossdock publish`, then `crossdock yank` it",
            shown.place()
        );
    }
    let mut report = Report::new(scope, version);
    for (site, Remains { shelf, files, draft }) in inspect(scope, |site| remains(site, version))? {
        let mut actions = Vec::new();
        for (shelf, name) in shelf.iter().flat_map(|shelf| files.iter().map(move |n| (shelf, n))) {
            let there = shelf.stat(name)?.is_some();
            actions.extend(there.then(|| Action::new(Verb::Remove, name)));
            if !scope.dry_run {
                shelf.sweep(name)?;
                shelf.remove(name)?;
            }
        }
        if let (Store::Forge(forge), Some(draft)) = (&site.store, draft) {
            actions.push(Action::new(Verb::Remove, format!("draft {}", draft.tag)));
            if !scope.dry_run {
                forge.discard(&draft)?;
            }
        }
        report.add(site.store.place(), actions);
    }
    Ok(report)
}
