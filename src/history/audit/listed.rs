//! The versions that a store may have of a project: from its index, its listing, or git's tags.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::names;
use super::range::Versions;
use super::source::AuditedStore;
use super::subject::AuditedProject;
use crate::model::manifest::Manifest;
use crate::model::version::{Version, base};
use crate::remote::layout::{self, StateFile};
use crate::remote::{Folder, Index, read_manifest};

/// A version that may be at a store.
#[derive(Clone)]
pub struct ListedVersion {
    pub version: Version,
    pub folder: Folder,
    pub yanked: bool,
    /// The tag of its release, on a forge.
    pub tag: Option<String>,
    /// The index lists it.
    pub indexed: bool,
    /// Only a git tag or the command line suggests it.
    pub guessed: bool,
    /// The listed names of its archives and checksums; on a forge, of all its files.
    pub names: Vec<String>,
}

/// The projects that have an index or a manifest in a flat store.
pub fn projects(source: &AuditedStore) -> Result<BTreeSet<String>> {
    Ok(source
        .listing()?
        .names
        .iter()
        .filter_map(|name| layout::project_of(name))
        .map(str::to_owned)
        .collect())
}

/// Highest first.
pub fn versions(
    source: &AuditedStore,
    subject: &AuditedProject,
    asked: &[Versions],
) -> Result<Vec<ListedVersion>> {
    let mut versions =
        Vec::from_iter(source.store.releases()?.into_iter().map(|release| ListedVersion {
            folder: release.folder,
            yanked: release.yanked,
            indexed: false,
            guessed: false,
            version: release.version,
            tag: release.tag,
            names: release.names,
        }));
    if let Some(folder) = source.store.shared_folder() {
        versions.extend(in_shared_folder(source, folder, subject, asked)?);
    }
    versions.retain(|listed| {
        asked.is_empty() || asked.iter().any(|range| range.holds(&listed.version))
    });
    versions.sort_by(|a, b| b.version.cmp(&a.version));
    Ok(versions)
}

fn in_shared_folder(
    source: &AuditedStore,
    folder: &Folder,
    subject: &AuditedProject,
    asked: &[Versions],
) -> Result<Vec<ListedVersion>> {
    let (project, listing) = (&subject.project, source.listing()?);
    let blank = |version: &Version| ListedVersion {
        version: version.clone(),
        folder: folder.clone(),
        yanked: listing.names.contains(&StateFile::Yanked.name(project, version)),
        tag: None,
        indexed: false,
        guessed: false,
        names: Vec::new(),
    };
    let mut versions = BTreeMap::new();
    for version in
        listing.names.iter().filter_map(|name| StateFile::Manifest.version(project, name))
    {
        versions.insert(version.clone(), blank(&version));
    }
    let index =
        source.ask(folder, &layout::index(project), |folder, _| Index::load(folder, project))?;
    for entry in index.into_iter().flat_map(|index| index.versions) {
        let listed = ListedVersion { indexed: true, yanked: entry.yanked, ..blank(&entry.version) };
        versions.insert(entry.version, listed);
    }
    // A version with a `+build` part goes by a second name, which is no version of its own.
    let with_build = versions.keys().filter(|version| !version.build.is_empty());
    let aliases: BTreeSet<Version> = with_build.map(layout::without_build).collect();

    let mut archives = subject.archives();
    if let Some(newest) = versions.keys().next_back().filter(|_| subject.templates.is_empty()) {
        // A damaged one is reported with its version.
        let manifest = read_manifest(folder, project, newest).ok().flatten();
        archives.extend(manifest.iter().flat_map(Manifest::archives).map(|(_, a)| a.name.clone()));
    }
    for name in &listing.names {
        let parsed = names::parse(name).filter(|parts| archives.contains(&parts.archive));
        let planned = || subject.templates.iter().find_map(|template| template.version(name));
        let Some(version) = parsed.and_then(|parts| parts.version).or_else(planned) else {
            continue;
        };
        // No user has been led to a version that is still being published.
        let is_pending = listing.names.contains(&StateFile::Pending.name(project, &version));
        if !is_pending || versions.contains_key(&version) {
            versions.entry(version).or_insert_with_key(blank).names.push(name.clone());
        }
    }
    if !listing.whole {
        let tagged = subject.tags.iter().map(|(version, _)| version);
        for version in tagged.chain(asked.iter().filter_map(Versions::one)) {
            versions
                .entry(version.clone())
                .or_insert(ListedVersion { guessed: true, ..blank(version) });
        }
    }
    let mut sums = BTreeMap::<Version, Vec<&String>>::new();
    for name in listing.names.iter().filter(|name| names::is_checksums(name)) {
        names::numbers(name).for_each(|number| sums.entry(number).or_default().push(name));
    }
    for (version, listed) in &mut versions {
        let (near, full) = (sums.get(&base(version)).into_iter().flatten(), version.to_string());
        listed.names.extend(near.filter(|name| name.contains(&full)).map(|name| (*name).clone()));
    }
    Ok(versions.into_values().filter(|listed| !aliases.contains(&listed.version)).collect())
}
