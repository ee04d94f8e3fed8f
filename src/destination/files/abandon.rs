//! Deleting the files that an unfinished publish left, and no others.

use anyhow::{Result, ensure};

use super::claim::Claim;
use super::store::{Store, Unfinished};
use crate::destination::{Change, Verb};
use crate::model::version::Version;
use crate::remote::layout::{self, StateFile};
use crate::support::ui;

pub fn plan<'a>(store: &'a dyn Store, project: &str, version: &Version) -> Result<Change<'a>> {
    store.check()?;
    let Some(Unfinished { folder, draft }) = store.unfinished(project, version)? else {
        return Ok(Change::nothing(store.place()));
    };
    let pending = StateFile::Pending.name(project, version);
    let claim = Claim::load(&folder, &pending)?.unwrap_or_default();
    // Ours would have been shown under its full name first.
    let alias = layout::alias(&StateFile::Manifest.name(project, version), version);
    let other_build = alias.map_or(Ok(None), |name| folder.stat(&name))?.is_some();
    let neighbours =
        if claim.files.is_empty() { Default::default() } else { store.neighbours(project)? };
    let shared = store.names_of(&neighbours, version)?;
    let (mut names, mut staying) = (Vec::new(), Vec::new());
    for name in claim.files.keys().cloned() {
        ensure!(
            store.shared_folder().is_none() || layout::holds_version(&name, version),
            "the claim of {version} names {name:?}, which is not of that version; remove the claim"
        );
        let is_others = shared.contains(&name)
            || claim.is_overtaken(&folder, &name)?
            || (other_build && layout::alias(&name, version).is_none());
        if is_others { staying.push(name) } else { names.push(name) }
    }
    // Last, so that an interrupted abandon can be run again.
    names.push(pending);
    if let Some(discard) = draft {
        let all = folder.list("")?.into_iter().flatten().map(|file| file.name);
        staying = all.filter(|name| !names.contains(name) && !layout::is_turn(name)).collect();
        if staying.is_empty() {
            return Ok(discard);
        }
    }
    for name in staying {
        let place = folder.place();
        ui::warn_once(format_args!("{name} stays at {place}: this publish did not write it"));
    }
    let mut actions = Vec::new();
    for name in &names {
        actions.extend(folder.stat(name)?.map(|_| Verb::Remove.on(name)));
    }
    let is_claimed = !actions.is_empty();
    let remove = move || {
        let mut names = names.iter().filter(|_| is_claimed);
        names.try_for_each(|name| folder.sweep(name).and_then(|()| folder.remove(name)))
    };
    Ok(Change::new(store.place(), actions, remove))
}
