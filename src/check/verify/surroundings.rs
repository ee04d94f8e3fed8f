//! Finds what else leads users to the versions at one place, and inspects that.

use anyhow::Result;

use crate::destination::files::{FileDestination, Store};
use crate::destination::{
    DestinationProblem, PublishOptions, has_only_parts, inspect, inspect_former, usual_repositories,
};
use crate::model::config::Config;
use crate::model::current::Standing;
use crate::model::manifest::Manifest;

pub struct Surroundings<'a> {
    /// The project's release.yaml, if it is at hand.
    config: Option<&'a Config>,
    /// The registries, indexes and taps are inspected once, against the first place that has all files,
    /// or the first of any if none has.
    has_seen_followers: bool,
}

/// The channel whose folder this is.
fn channel_of(place: &str) -> Option<&str> {
    let (_, name) = place.trim_end_matches('/').rsplit_once("/channels/")?;
    (!name.contains('/')).then_some(name)
}

/// Whether a destination writes to this place, or has its users read it.
fn is_at(destination: &FileDestination, place: &str) -> bool {
    let own = [destination.store.place()].into_iter();
    let mut own = own.chain(destination.public.as_ref().map(|public| public.place()));
    let real = |path: &str| dunce::canonicalize(path).ok();
    own.any(|own| own == place || real(&own).is_some_and(|own| Some(own) == real(place)))
}

/// Adds what the yanks have missed at the destinations that today's release.yaml does not reach.
fn add_former_problems(
    problems: &mut Vec<DestinationProblem>,
    today: &PublishOptions,
    holder: &FileDestination,
    versions: &[(&Manifest, Standing)],
) {
    let yanked = versions.iter().filter(|(_, standing)| *standing == Standing::Yanked);
    for problem in yanked.flat_map(|(manifest, _)| inspect_former(today, &[holder], manifest)) {
        if !problems.contains(&problem) {
            problems.push(problem);
        }
    }
}

impl<'a> Surroundings<'a> {
    pub fn new(config: Option<&'a Config>) -> Self {
        Self { config, has_seen_followers: false }
    }

    /// `versions` are at `store`, which is what `from` names or else a destination of release.yaml.
    pub fn inspect(
        &mut self,
        store: &dyn Store,
        from: Option<&str>,
        versions: &[(&Manifest, Standing)],
    ) -> Result<Vec<DestinationProblem>> {
        let Some((Manifest { project, .. }, _)) = versions.first() else { return Ok(Vec::new()) };
        let place = store.place();
        let channel = if from.is_some() { channel_of(&place) } else { None };
        if let Some(config) = self.config.filter(|config| !config.publish.is_empty()) {
            let options = PublishOptions {
                channel,
                only_reads: true,
                ..PublishOptions::new(config, &[], true)
            };
            for (entry, _) in options.entries()?.into_iter().filter(|(_, takes_files)| *takes_files)
            {
                let Ok(own) = options.open(entry) else { continue };
                let Some(holder) = own.destination.files().filter(|it| is_at(it, &place)) else {
                    continue;
                };
                let mut others = options.repositories_of(entry)?;
                others.extend(options.unnamed_repositories_of(entry)?);
                let is_leader = holder.only.is_empty() || has_only_parts(config);
                let leads = is_leader && !std::mem::replace(&mut self.has_seen_followers, true);
                if leads {
                    others.extend(options.open_followers()?);
                }
                let mut problems = inspect([&own].into_iter().chain(&others), &[holder], versions);
                if leads && channel.is_none() {
                    add_former_problems(&mut problems, &options, holder, versions);
                }
                return Ok(problems);
            }
        }
        let Some(from) = from else { return Ok(Vec::new()) };
        Ok(inspect(&usual_repositories(from, project, channel)?, &[], versions))
    }
}
