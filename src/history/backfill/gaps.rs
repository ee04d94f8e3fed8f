//! What a backfill has to do: each version's missing archives, at each place.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;

use super::Backfill;
use super::recipe::Wanted;
use super::report::{BackfillState, VersionOutcome};
use crate::destination::files::{FileDestination, Store};
use crate::destination::{EarlierRelease, series_difference};
use crate::history::audit::{self, AuditQuery, AuditedStore, Depth, PublishedVersion, Versions};
use crate::model::target::Target;
use crate::model::version::Version;
use crate::support::ui;

/// One version's share.
pub struct Gaps<'a> {
    /// The version as it is published at the place that has most of it.
    pub published: PublishedVersion,
    /// What is missing anywhere.
    pub wanted: Wanted,
    /// The platforms that its images lack.
    pub images: BTreeSet<Target>,
    pub stops: Vec<DestinationGaps<'a>>,
}

/// A destination that lacks something of a version.
pub struct DestinationGaps<'a> {
    pub destination: &'a FileDestination,
    /// Where the version is: here, unless it is to be copied.
    pub origin: &'a dyn Store,
    pub published: PublishedVersion,
    pub wanted: Wanted,
}

impl DestinationGaps<'_> {
    pub fn is_copy(&self) -> bool {
        self.origin.place() != self.destination.store.place()
    }

    fn is_due(&self) -> bool {
        if !self.is_copy() {
            return !self.wanted.is_empty();
        }
        let takes_copies =
            self.destination.store.shared_folder().is_some() && self.destination.only.is_empty();
        // In a copy, a yanked version would stand again.
        !self.published.listed.yanked
            && (!self.wanted.is_empty() || (takes_copies && !self.published.is_empty()))
    }
}

impl Gaps<'_> {
    /// False where the version is only to be copied.
    pub fn needs_build(&self) -> bool {
        !self.wanted.is_empty() || !self.images.is_empty()
    }
}

pub struct Survey<'a> {
    /// Highest version first.
    pub works: Vec<Gaps<'a>>,
    /// The versions that get no work, though they may need some.
    pub outcomes: Vec<VersionOutcome>,
    /// Every version that was asked for and could be read.
    pub found: Vec<Version>,
}

pub fn find<'a>(backfill: &'a Backfill) -> Result<Survey<'a>> {
    let file_destinations =
        Vec::from_iter(backfill.destinations.iter().filter_map(|it| it.destination.files()));
    let (mut outcomes, mut found) = (Vec::new(), Vec::new());
    let mut read = |store: &dyn Store| -> Result<BTreeMap<Version, (PublishedVersion, Wanted)>> {
        let query = AuditQuery {
            targets: backfill.targets,
            versions: backfill.versions,
            depth: Depth::Quick,
        };
        let source = AuditedStore::new(store, None, false);
        let readings = audit::read(&source, backfill.subject, &query)?.into_par_iter().map(
            |(listed, published)| {
                (
                    listed.version,
                    published.and_then(|published| {
                        Ok((missing(backfill, &source, &published)?, published))
                    }),
                )
            },
        );
        let mut versions = BTreeMap::new();
        for (version, reading) in readings.collect::<Vec<_>>() {
            found.push(version.clone());
            match reading {
                Ok((wanted, published)) => {
                    drop(versions.insert(published.listed.version.clone(), (published, wanted)))
                }
                Err(error) => {
                    let mut outcome =
                        VersionOutcome::new(&version, BackfillState::Failed, Vec::new());
                    outcome.fail(error.context(store.place()));
                    outcomes.push(outcome);
                }
            }
        }
        Ok(versions)
    };
    let origin = backfill.from.map(&mut read).transpose()?;
    let mut works = BTreeMap::<Version, Gaps>::new();
    let blank = |published: &PublishedVersion, wanted| Gaps {
        published: published.clone(),
        wanted,
        images: BTreeSet::new(),
        stops: Vec::new(),
    };
    for (version, (published, wanted)) in origin.iter().flatten() {
        let wanted = if file_destinations.is_empty() { wanted.clone() } else { Wanted::new() };
        works.insert(version.clone(), blank(published, wanted));
    }
    for &destination in &file_destinations {
        let own = read(&*destination.store)?;
        let mut stops: Vec<_> = own.values().map(|had| (&*destination.store, had)).collect();
        if let Some((from, origin)) = backfill.from.zip(origin.as_ref()) {
            stops.retain(|(_, (published, _))| origin.contains_key(&published.listed.version));
            // A copy that broke off has no manifest yet.
            let is_here = |version| {
                own.get(version).is_some_and(|(published, _)| published.manifest.is_some())
            };
            if from.place() != destination.store.place() && !backfill.publishing.to.is_empty() {
                stops.retain(|(_, (published, _))| published.manifest.is_some());
                stops.extend(
                    origin
                        .iter()
                        .filter(|(version, _)| !is_here(version))
                        .map(|(_, had)| (from, had)),
                );
            }
        }
        for (origin, (published, wanted)) in stops {
            let work = works
                .entry(published.listed.version.clone())
                .or_insert_with(|| blank(published, Wanted::new()));
            if published.files.len() > work.published.files.len() {
                work.published = published.clone();
            }
            for (target, archives) in wanted {
                work.wanted.entry(target.clone()).or_default().extend(archives.iter().cloned());
            }
            work.stops.push(DestinationGaps {
                destination,
                origin,
                published: published.clone(),
                wanted: wanted.clone(),
            });
        }
    }
    let places = backfill
        .from
        .into_iter()
        .chain(file_destinations.iter().map(|destination| &*destination.store));
    let places: Vec<String> = places.map(|store| store.place()).collect();
    audit::check_found(&found, backfill.versions, &backfill.subject.project, &places)?;

    works.retain(|version, work| {
        let Some(reason) = other_series(backfill, work) else { return true };
        if !work.wanted.is_empty() {
            let targets = work.wanted.keys().cloned().collect();
            let skipped = VersionOutcome::new(version, BackfillState::Skipped, targets);
            outcomes.push(VersionOutcome { reason: Some(reason), ..skipped });
        }
        false
    });
    let found = works.keys().cloned().collect();
    let mut due = Vec::new();
    for (version, mut work) in works.into_iter().rev() {
        if !file_destinations.is_empty() && work.stops.is_empty() {
            let mut outcome = VersionOutcome::new(&version, BackfillState::Failed, Vec::new());
            outcome
                .fail(anyhow::anyhow!("no destination has it; name one to copy it to with --to"));
            outcomes.push(outcome);
            continue;
        }
        if backfill.images {
            let local = work.published.manifest.as_ref();
            let release = EarlierRelease {
                project: &backfill.subject.project,
                version: &version,
                holders: &[],
                local,
            };
            for chosen in backfill.destinations {
                work.images.extend(chosen.destination.lacking(&release, backfill.targets)?);
            }
        }
        outcomes.extend(leave_out(backfill, &mut work));
        work.stops.retain(DestinationGaps::is_due);
        if !file_destinations.is_empty() && work.stops.is_empty() && !work.wanted.is_empty() {
            let targets = std::mem::take(&mut work.wanted).into_keys().collect();
            let reason = Some("it is yanked, and would stand again in a copy".into());
            outcomes.push(VersionOutcome {
                reason,
                ..VersionOutcome::new(&version, BackfillState::Skipped, targets)
            });
        }
        due.extend((work.needs_build() || !work.stops.is_empty()).then_some(work));
    }
    Ok(Survey { works: due, outcomes, found })
}

/// Why today's release.yaml would give the version to the users of another series, if it would.
fn other_series(backfill: &Backfill, work: &Gaps) -> Option<String> {
    if !backfill.publish || backfill.current_config {
        return None;
    }
    let today = backfill.publishing.config;
    let former = today.at_tag(work.published.manifest.as_ref()?.tag.as_deref()).ok()??;
    let difference = series_difference(today, &former)?;
    Some(format!(
        "its own release.yaml has another {difference}; fill it from its branch, or pass \
         --current-config to list it in today's"
    ))
}

/// The archives that were never published, and those that were and are gone.
fn missing(
    backfill: &Backfill,
    source: &AuditedStore,
    published: &PublishedVersion,
) -> Result<Wanted> {
    let mut wanted = Wanted::new();
    for target in backfill.targets {
        let lacking = published.lacking(backfill.subject, target).into_iter();
        let mut archives: BTreeSet<String> = lacking.map(str::to_owned).collect();
        for file in published.files.iter().filter(|file| file.target == *target) {
            if source
                .ask(&published.listed.folder, &file.name, crate::remote::Folder::stat)?
                .is_none()
            {
                archives.insert(file.archive.clone());
            }
        }
        if !archives.is_empty() {
            wanted.insert(target.clone(), archives);
        }
    }
    Ok(wanted)
}

/// Takes out what is not meant to be filled, unless the version was asked for by name.
fn leave_out(backfill: &Backfill, work: &mut Gaps) -> Option<VersionOutcome> {
    let (version, yanked) = (work.published.listed.version.clone(), work.published.listed.yanked);
    let is_named =
        backfill.versions.iter().any(|one: &Versions| one.one().is_some() && one.holds(&version));
    let why = |target: &Target| match backfill.subject.predates(&version, target) {
        _ if yanked => Some("it is yanked".to_owned()),
        since => since.map(|since| format!("it is older than the `since: {since}` of {target}")),
    };
    let targets: BTreeSet<&Target> = work.wanted.keys().chain(&work.images).collect();
    let left: Vec<Target> =
        targets.into_iter().filter(|target| why(target).is_some()).cloned().collect();
    let reason = why(left.first()?)?;
    if is_named {
        ui::warn(format_args!("filling {version} because it was named, though {reason}"));
        return None;
    }
    work.images.retain(|target| !left.contains(target));
    let all = work.stops.iter_mut().map(|stop| &mut stop.wanted).chain([&mut work.wanted]);
    all.for_each(|wanted| wanted.retain(|target, _| !left.contains(target)));
    let reason = Some(format!("{reason}; name it with --version to fill it anyway"));
    Some(VersionOutcome { reason, ..VersionOutcome::new(&version, BackfillState::Skipped, left) })
}
