//! The versions that a store may have of a project: from its index, its listing, or git's tags.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::names;
use super::range::Versions;
use super::source::Source;
use super::subject::Subject;
use crate::model::manifest::Manifest;
use crate::model::version::{Version, base};
use crate::remote::layout::{self, Record};
use crate::remote::{Index, Shelf, read_manifest};

/// A version that may be at a store.
#[derive(Clone)]
pub struct Lead {
    pub version: Version,
    pub shelf: Shelf,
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
pub fn projects(source: &Source) -> Result<BTreeSet<String>> {
    Ok(source
        .listing()?
        .names
        .iter()
        .filter_map(|name| layout::project_of(name))
        .map(str::to_owned)
        .collect())
}

/// Highest first.
pub fn leads(source: &Source, subject: &Subject, asked: &[Versions]) -> Result<Vec<Lead>> {
    let mut leads = Vec::from_iter(source.store.releases()?.into_iter().map(|release| Lead {
        shelf: release.folder,
        yanked: release.yanked,
        indexed: false,
        guessed: false,
        version: release.version,
        tag: release.tag,
        names: release.names,
    }));
    if let Some(shelf) = source.store.shared_folder() {
        leads.extend(flat_leads(source, shelf, subject, asked)?);
    }
    leads.retain(|lead| asked.is_empty() || asked.iter().any(|range| range.holds(&lead.version)));
    leads.sort_by(|a, b| b.version.cmp(&a.version));
    Ok(leads)
}

fn flat_leads(
    source: &Source,
    shelf: &Shelf,
    subject: &Subject,
    asked: &[Versions],
) -> Result<Vec<Lead>> {
    let (project, listing) = (&subject.project, source.listing()?);
    let blank = |version: &Version| Lead {
        version: version.clone(),
        shelf: shelf.clone(),
        yanked: listing.names.contains(&Record::Yanked.name(project, version)),
        tag: None,
        indexed: false,
        guessed: false,
        names: Vec::new(),
    };
    let mut leads = BTreeMap::new();
    for version in listing.names.iter().filter_map(|name| Record::Manifest.version(project, name)) {
        leads.insert(version.clone(), blank(&version));
    }
    let index =
        source.ask(shelf, &layout::index(project), |shelf, _| Index::load(shelf, project))?;
    for entry in index.into_iter().flat_map(|index| index.versions) {
        let lead = Lead { indexed: true, yanked: entry.yanked, ..blank(&entry.version) };
        leads.insert(entry.version, lead);
    }
    // A version with a `+build` part goes by a second name, which is no version of its own.
    let with_build = leads.keys().filter(|version| !version.build.is_empty());
    let aliases: BTreeSet<Version> = with_build.map(layout::without_build).collect();

    let mut archives = subject.archives();
    if let Some(newest) = leads.keys().next_back().filter(|_| subject.templates.is_empty()) {
        // A damaged one is reported with its version.
        let manifest = read_manifest(shelf, project, newest).ok().flatten();
        archives.extend(manifest.iter().flat_map(Manifest::archives).map(|(_, a)| a.name.clone()));
    }
    for name in &listing.names {
        let parsed = names::parse(name).filter(|parts| archives.contains(&parts.archive));
        let planned = || subject.templates.iter().find_map(|template| template.version(name));
        let Some(version) = parsed.and_then(|parts| parts.version).or_else(planned) else {
            continue;
        };
        // No user has been led to a version that is still being published.
        let is_pending = listing.names.contains(&Record::Pending.name(project, &version));
        if !is_pending || leads.contains_key(&version) {
            leads.entry(version).or_insert_with_key(blank).names.push(name.clone());
        }
    }
    if !listing.whole {
        let tagged = subject.tags.iter().map(|(version, _)| version);
        for version in tagged.chain(asked.iter().filter_map(Versions::one)) {
            leads.entry(version.clone()).or_insert(Lead { guessed: true, ..blank(version) });
        }
    }
    let mut sums = BTreeMap::<Version, Vec<&String>>::new();
    for name in listing.names.iter().filter(|name| names::is_checksums(name)) {
        names::numbers(name).for_each(|number| sums.entry(number).or_default().push(name));
    }
    for (version, lead) in &mut leads {
        let (near, full) = (sums.get(&base(version)).into_iter().flatten(), version.to_string());
        lead.names.extend(near.filter(|name| name.contains(&full)).map(|name| (*name).clone()));
    }
    Ok(leads.into_values().filter(|lead| !aliases.contains(&lead.version)).collect())
}
