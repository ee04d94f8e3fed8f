//! Audits: which published version has which target, whoever published it. Nothing here writes.

pub mod adopt;
mod check;
#[cfg(test)]
mod fuzz;
mod listed;
mod losses;
mod mirrors;
pub mod names;
mod published;
mod range;
mod report;
mod source;
pub mod stack;
mod subject;
pub mod unpack;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use rayon::prelude::*;

pub use check::Depth;
pub use listed::{ListedVersion, versions as listed_versions};
pub use mirrors::disagreements;
pub use published::PublishedVersion;
pub use range::Versions;
pub use report::{AuditReport, DownloadState, Table};
pub use source::AuditedStore;
pub use subject::AuditedProject;

use crate::model::current::Standing;
use crate::model::target::Target;
use crate::model::version::Version;
use crate::support::text;
use report::{Cell, Finding, VersionRow};

pub struct AuditQuery<'a> {
    /// None for those of release.yaml, or without one, all that any version has.
    pub targets: &'a [Target],
    /// None for all.
    pub versions: &'a [Versions],
    pub depth: Depth,
}

/// A version, and its files unless they could not be told.
pub type VersionReading = (ListedVersion, Result<PublishedVersion>);

/// To learn whether a version is there at all, some target that it would have must be tried.
fn usual_targets() -> impl Iterator<Item = Target> {
    ["linux/amd64", "darwin/amd64", "windows/amd64"].into_iter().flat_map(str::parse)
}

/// The versions that a store has of a project, highest first.
pub fn read(
    source: &AuditedStore,
    subject: &AuditedProject,
    query: &AuditQuery,
) -> Result<Vec<VersionReading>> {
    let mut tried: Vec<Target> = query.targets.to_vec();
    tried.extend(subject.matrix.iter().map(|(target, _)| target.clone()));
    tried.extend(usual_targets());
    let read = |listed: ListedVersion| {
        (listed.clone(), PublishedVersion::read(source, subject, listed, &tried))
    };
    let mut readings: Vec<VersionReading> =
        listed::versions(source, subject, query.versions)?.into_par_iter().map(read).collect();
    readings.retain(|(listed, published)| {
        !(listed.guessed && published.as_ref().is_ok_and(PublishedVersion::is_empty))
    });
    source.check_login()?;
    Ok(readings)
}

/// The table of one project.
pub fn project(
    source: &AuditedStore,
    subject: &AuditedProject,
    query: &AuditQuery,
) -> Result<Table> {
    let readings = read(source, subject, query)?;
    let mut targets = query.targets.to_vec();
    if targets.is_empty() {
        targets.extend(subject.matrix.iter().map(|(target, _)| target.clone()));
    }
    let files = readings
        .iter()
        .flat_map(|(_, published)| published.iter().flat_map(|published| &published.files));
    let archives = files.clone().map(|file| file.archive.clone()).collect();
    if targets.is_empty() {
        targets.extend(files.map(|file| file.target.clone()).collect::<BTreeSet<_>>());
    }
    let row = |(listed, published): &VersionReading| {
        let cell = |target: &Target| match published {
            Ok(published) => cell(source, subject, published, target, query.depth),
            Err(error) => {
                Cell { target: target.clone(), state: DownloadState::of(error), files: Vec::new() }
            }
        };
        let published = published.as_ref();
        VersionRow {
            version: published.map_or(listed, |published| &published.listed).version.clone(),
            yanked: listed.yanked,
            manifest: published.is_ok_and(|published| published.manifest.is_some()),
            problems: match published {
                Ok(published) => {
                    published.lost.iter().map(|name| format!("{name} is missing")).collect()
                }
                Err(error) => vec![format!("{error:#}")],
            },
            targets: targets.par_iter().map(cell).collect(),
        }
    };
    let mut versions: Vec<VersionRow> = readings.par_iter().map(row).collect();
    let manifests = readings.into_iter().zip(&versions).filter_map(|((_, published), row)| {
        Some((published.ok()?.manifest?, Standing::of(row.yanked)))
    });
    let manifests = Vec::from_iter(manifests);
    if let Some(retired) = &subject.retired {
        losses::note(source.store, &manifests, retired, &mut versions);
    }
    Ok(Table {
        project: subject.project.clone(),
        place: source.store.place(),
        archives,
        targets,
        versions,
        manifests,
    })
}

/// The tables of all that a store lists: its projects, and each other name that archives have.
pub fn everything(source: &AuditedStore, query: &AuditQuery) -> Result<Vec<Table>> {
    let place = source.store.place();
    let shared = source.store.shared_folder();
    let mut projects =
        if shared.is_some() { listed::projects(source)? } else { source.store.projects()? };
    if projects.is_empty() && shared.is_none() {
        projects.extend(place.rsplit('/').next().map(str::to_owned));
    }
    let table = |name: &String| project(source, &AuditedProject::named(name), query);
    let mut tables: Vec<Table> = projects.iter().map(table).collect::<Result<_>>()?;

    let mut taken = projects;
    taken.extend(tables.iter().flat_map(|table| table.archives.clone()));
    let parsed = source.listing()?.names.iter().filter_map(|name| names::parse(name));
    let others: BTreeSet<String> =
        parsed.filter(|parts| parts.version.is_some()).map(|parts| parts.archive).collect();
    for name in others.difference(&taken) {
        tables.push(table(name)?);
    }
    if tables.is_empty() && !source.listing()?.whole {
        if let Some(folder) = shared {
            // Tells a server that is down, or wants a login, from one that lists nothing.
            source.ask(folder, "index.html", crate::remote::Folder::stat)?;
        }
        bail!(crate::support::error::usage(format!(
            "{place} lists no release; name the project with --project, or run this beside its \
             release.yaml"
        )));
    }
    Ok(tables)
}

/// The state of one version's files for one target.
fn cell(
    source: &AuditedStore,
    subject: &AuditedProject,
    published: &PublishedVersion,
    target: &Target,
    depth: Depth,
) -> Cell {
    let ListedVersion { version, tag, .. } = &published.listed;
    let findings = published.files.par_iter().filter(|file| file.target == *target).map(|file| {
        let (state, reason) = check::file(source, published, file, depth);
        let url = source
            .url(tag.as_deref(), version, &file.name)
            .filter(|_| state == DownloadState::Present);
        Finding { archive: file.archive.clone(), name: Some(file.name.clone()), state, reason, url }
    });
    let mut files: Vec<Finding> = findings.collect();
    if subject.predates(version, target).is_none() {
        let missing = |archive: &str| Finding {
            archive: archive.to_owned(),
            name: published.name_for(subject, archive, target).map(|(name, _)| name),
            state: DownloadState::Missing,
            reason: None,
            url: None,
        };
        files.extend(published.lacking(subject, target).into_iter().map(missing));
        if published.is_empty() {
            files.push(missing(&subject.project));
        }
    }
    let state = files.iter().map(|file| file.state).max().unwrap_or(DownloadState::NotExpected);
    Cell { target: target.clone(), state, files }
}

/// Fails if a version that was asked for by name is not among those found, or nothing was found.
pub fn check_found(
    found: &[Version],
    asked: &[Versions],
    what: &str,
    places: &[String],
) -> Result<()> {
    let places = text::join(places, " or ");
    let unmet = asked.iter().filter(|range| !found.iter().any(|version| range.holds(version)));
    if let Some(version) = unmet.filter_map(Versions::one).next() {
        bail!("version {version} of {what} is missing at {places}");
    }
    if found.is_empty() {
        let which = if asked.is_empty() { "" } else { " in that range" };
        bail!("found no version of {what}{which} at {places}");
    }
    Ok(())
}
