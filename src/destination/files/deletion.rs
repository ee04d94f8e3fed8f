//! Which files are a version's own, and go with it.

use std::collections::BTreeSet;

use anyhow::Result;

use super::FileDestination;
use super::store::{Deletion, Published};
use crate::destination::Change;
use crate::model::manifest::Manifest;
use crate::model::version::Version;
use crate::remote::layout::{self, StateFile};
use crate::remote::read_manifest;
use crate::sign::{self, provenance};

pub fn plan<'a>(
    destination: &'a FileDestination,
    project: &str,
    versions: &[Version],
) -> Result<Change<'a>> {
    let store = &*destination.store;
    let releases = store.releases()?;
    let neighbours = store.neighbours(project)?;
    let mut deletions = Vec::new();
    for version in versions {
        let own = releases.iter().find(|release| release.version == *version);
        let folder = match own {
            Some(release) => Some(release.folder.clone()),
            None => store.writable(version)?,
        };
        let Some(folder) = &folder else { continue };
        let mut names = Vec::new();
        if let Some(manifest) = read_manifest(folder, project, version)? {
            let shared = store.names_of(&neighbours, version)?;
            names = file_names(destination, &Published::new(store, manifest, folder.clone()))?;
            names.retain(|name| !shared.contains(name));
        }
        deletions.push(Deletion { version: version.clone(), names });
    }
    store.delete(project, deletions)
}

/// In the order to remove them. The manifest is last, so that a rerun can still read it.
fn file_names(destination: &FileDestination, published: &Published) -> Result<Vec<String>> {
    let manifest @ Manifest { project, version, .. } = &published.manifest;
    let (lists, others): (Vec<_>, Vec<_>) = layout::files(manifest).partition(|it| it.covers_all());
    let mut records = Vec::from_iter(lists.into_iter().map(|file| published.name(file)));
    records.extend([provenance::file_name(manifest), StateFile::Manifest.name(project, version)]);
    let mut names = Vec::new();
    for file in others {
        let name = published.name(file);
        for entry in destination.signs.iter().filter(|it| it.covers(file.kind.word(), &name)) {
            names.extend(entry.names(&name)?);
        }
        names.push(name);
    }
    for record in &records {
        let mut signatures = BTreeSet::from(sign::ENDINGS.map(|it| format!("{record}.{it}")));
        for entry in &destination.signs {
            signatures.extend(entry.names(record)?);
        }
        names.extend(signatures);
    }
    names.extend([StateFile::Yanked, StateFile::Pending].map(|it| it.name(project, version)));
    names.extend(records);
    Ok(names)
}
