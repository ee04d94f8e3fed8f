//! Deleting the files that an unfinished publish left, and no others.

use anyhow::{Result, ensure};

use super::claim::Claim;
use super::store::{Store, Unfinished};
use crate::destination::{Change, Verb};
use crate::model::version::Version;
use crate::remote::Folder;
use crate::remote::layout::{self, StateFile};
use crate::support::digest::Digest;
use crate::support::ui;

pub fn plan<'a>(store: &'a dyn Store, project: &str, version: &Version) -> Result<Change<'a>> {
    store.check()?;
    let folder = match store.unfinished(project, version)? {
        Some(Unfinished::Claimed(folder)) => folder,
        Some(Unfinished::Draft(discard)) => return Ok(discard),
        None => return Ok(Change::nothing(store.place())),
    };
    let pending = StateFile::Pending.name(project, version);
    let Some(claim) = Claim::load(&folder, &pending)? else {
        return Ok(Change::nothing(store.place()));
    };
    // Ours would have been shown under its full name first.
    let alias = layout::alias(&StateFile::Manifest.name(project, version), version);
    let other_build = alias.map_or(Ok(None), |name| folder.stat(&name))?.is_some();
    let mut names = Vec::new();
    for (name, claimed) in claim.files {
        ensure!(
            store.shared_folder().is_none() || layout::holds_version(&name, version),
            "the claim of {version} names {name:?}, which is not of that version; remove the claim"
        );
        if differs(&folder, &name, claimed)?
            || (other_build && layout::alias(&name, version).is_none())
        {
            ui::warn(format_args!(
                "{name} stays at {}: this publish did not write it",
                folder.place()
            ));
        } else {
            names.push(name);
        }
    }
    // Last, so that an interrupted abandon can be run again.
    names.push(pending);
    let mut actions = Vec::new();
    for name in &names {
        actions.extend(folder.stat(name)?.map(|_| Verb::Remove.on(name)));
    }
    let remove = move || {
        names.iter().try_for_each(|name| folder.sweep(name).and_then(|()| folder.remove(name)))
    };
    Ok(Change::new(store.place(), actions, remove))
}

/// Whether someone else has published under a claimed name since.
fn differs(folder: &Folder, name: &str, claimed: Option<Digest>) -> Result<bool> {
    let Some(claimed) = claimed.filter(|_| !folder.keeps_partial_files()) else { return Ok(false) };
    Ok(match folder.stat(name)?.map(|entry| entry.sha256) {
        None => false,
        Some(Some(digest)) => digest != claimed,
        Some(None) => folder.digest(name)?.is_some_and(|(digest, _)| digest != claimed),
    })
}
