//! What a backfill has to do: each version's missing archives, at each place.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use rayon::prelude::*;

use super::Job;
use super::recipe::Wanted;
use super::report::{Outcome, State};
use crate::destination::EarlierRelease;
use crate::destination::files::{FileDestination, Store};
use crate::history::audit::{self, Depth, Held, Query, Source, Versions};
use crate::model::target::Target;
use crate::model::version::Version;
use crate::support::ui;

/// One version's share.
pub struct Work<'a> {
    /// The version as it is published at the place that has most of it.
    pub held: Held,
    /// What is missing anywhere.
    pub wanted: Wanted,
    /// The platforms that its images lack.
    pub images: BTreeSet<Target>,
    pub stops: Vec<Stop<'a>>,
}

/// A destination that lacks something of a version.
pub struct Stop<'a> {
    pub site: &'a FileDestination,
    /// Where the version is: here, unless it is to be copied.
    pub origin: &'a dyn Store,
    pub held: Held,
    pub wanted: Wanted,
}

impl Stop<'_> {
    pub fn is_copy(&self) -> bool {
        self.origin.place() != self.site.store.place()
    }

    fn is_due(&self) -> bool {
        if !self.is_copy() {
            return !self.wanted.is_empty();
        }
        let takes_copies = self.site.store.shared_folder().is_some() && self.site.only.is_empty();
        // In a copy, a yanked version would stand again.
        !self.held.lead.yanked
            && (!self.wanted.is_empty() || (takes_copies && !self.held.is_empty()))
    }
}

impl Work<'_> {
    /// False where the version is only to be copied.
    pub fn needs_build(&self) -> bool {
        !self.wanted.is_empty() || !self.images.is_empty()
    }
}

/// The work, highest version first, and the versions that get none though they may need some.
pub fn find<'a>(job: &'a Job) -> Result<(Vec<Work<'a>>, Vec<Outcome>)> {
    let sites = Vec::from_iter(job.destinations.iter().filter_map(|it| it.destination.files()));
    let (mut outcomes, mut found) = (Vec::new(), Vec::new());
    let mut read = |store: &dyn Store| -> Result<BTreeMap<Version, (Held, Wanted)>> {
        let query = Query { targets: job.targets, versions: job.versions, depth: Depth::Quick };
        let source = Source::new(store, None, false);
        let readings =
            audit::read(&source, job.subject, &query)?.into_par_iter().map(|(lead, held)| {
                (lead.version, held.and_then(|held| Ok((missing(job, &source, &held)?, held))))
            });
        let mut versions = BTreeMap::new();
        for (version, reading) in readings.collect::<Vec<_>>() {
            found.push(version.clone());
            match reading {
                Ok((wanted, held)) => {
                    drop(versions.insert(held.lead.version.clone(), (held, wanted)))
                }
                Err(error) => {
                    let mut outcome = Outcome::new(&version, State::Failed, Vec::new());
                    outcome.fail(error.context(store.place()));
                    outcomes.push(outcome);
                }
            }
        }
        Ok(versions)
    };
    let origin = job.from.map(&mut read).transpose()?;
    let mut works = BTreeMap::<Version, Work>::new();
    let blank = |held: &Held, wanted| Work {
        held: held.clone(),
        wanted,
        images: BTreeSet::new(),
        stops: Vec::new(),
    };
    for (version, (held, wanted)) in origin.iter().flatten() {
        let wanted = if sites.is_empty() { wanted.clone() } else { Wanted::new() };
        works.insert(version.clone(), blank(held, wanted));
    }
    for &site in &sites {
        let own = read(&*site.store)?;
        let mut stops: Vec<_> = own.values().map(|had| (&*site.store, had)).collect();
        if let Some((from, origin)) = job.from.zip(origin.as_ref()) {
            stops.retain(|(_, (held, _))| origin.contains_key(&held.lead.version));
            // A copy that broke off has no manifest yet.
            let is_here =
                |version| own.get(version).is_some_and(|(held, _)| held.manifest.is_some());
            if from.place() != site.store.place() && !job.scope.to.is_empty() {
                stops.retain(|(_, (held, _))| held.manifest.is_some());
                stops.extend(
                    origin
                        .iter()
                        .filter(|(version, _)| !is_here(version))
                        .map(|(_, had)| (from, had)),
                );
            }
        }
        for (origin, (held, wanted)) in stops {
            let work = works
                .entry(held.lead.version.clone())
                .or_insert_with(|| blank(held, Wanted::new()));
            if held.files.len() > work.held.files.len() {
                work.held = held.clone();
            }
            for (target, archives) in wanted {
                work.wanted.entry(target.clone()).or_default().extend(archives.iter().cloned());
            }
            work.stops.push(Stop { site, origin, held: held.clone(), wanted: wanted.clone() });
        }
    }
    let places = job.from.into_iter().chain(sites.iter().map(|site| &*site.store));
    let places: Vec<String> = places.map(|store| store.place()).collect();
    audit::check_found(&found, job.versions, &job.subject.project, &places)?;

    let mut due = Vec::new();
    for (version, mut work) in works.into_iter().rev() {
        if !sites.is_empty() && work.stops.is_empty() {
            let mut outcome = Outcome::new(&version, State::Failed, Vec::new());
            outcome
                .fail(anyhow::anyhow!("no destination has it; name one to copy it to with --to"));
            outcomes.push(outcome);
            continue;
        }
        if job.images {
            let local = work.held.manifest.as_ref();
            let release = EarlierRelease {
                project: &job.subject.project,
                version: &version,
                holders: &[],
                local,
            };
            for chosen in job.destinations {
                work.images.extend(chosen.destination.lacking(&release, job.targets)?);
            }
        }
        outcomes.extend(leave_out(job, &mut work));
        work.stops.retain(Stop::is_due);
        if !sites.is_empty() && work.stops.is_empty() && !work.wanted.is_empty() {
            let targets = std::mem::take(&mut work.wanted).into_keys().collect();
            let reason = Some("it is yanked, and would stand again in a copy".into());
            outcomes.push(Outcome { reason, ..Outcome::new(&version, State::Skipped, targets) });
        }
        due.extend((work.needs_build() || !work.stops.is_empty()).then_some(work));
    }
    Ok((due, outcomes))
}

/// The archives that were never published, and those that were and are gone.
fn missing(job: &Job, source: &Source, held: &Held) -> Result<Wanted> {
    let mut wanted = Wanted::new();
    for target in job.targets {
        let lacking = held.lacking(job.subject, target).into_iter();
        let mut archives: BTreeSet<String> = lacking.map(str::to_owned).collect();
        for file in held.files.iter().filter(|file| file.target == *target) {
            if source.ask(&held.lead.shelf, &file.name, crate::remote::Shelf::stat)?.is_none() {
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
fn leave_out(job: &Job, work: &mut Work) -> Option<Outcome> {
    let (version, yanked) = (work.held.lead.version.clone(), work.held.lead.yanked);
    let is_named =
        job.versions.iter().any(|one: &Versions| one.one().is_some() && one.holds(&version));
    let why = |target: &Target| match job.subject.predates(&version, target) {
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
    Some(Outcome { reason, ..Outcome::new(&version, State::Skipped, left) })
}
