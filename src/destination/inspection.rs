//! What users see of published versions beyond their files: lists, tags and taps.

use anyhow::Result;
use serde::Serialize;

use super::files::{FileDestination, Signing};
use super::former::FormerDestinations;
use super::{Action, Chosen, Destination, Event, Occasion, PublishOptions, Verb};
use crate::model::current::Standing;
use crate::model::manifest::Manifest;
use crate::support::http::{Cause, Fault};
use crate::support::ui;

#[derive(PartialEq, Serialize)]
pub struct DestinationProblem {
    pub place: String,
    pub problem: String,
}

impl DestinationProblem {
    fn all_at(place: &str, problems: Vec<String>) -> Vec<Self> {
        problems.into_iter().map(|problem| Self { place: place.to_owned(), problem }).collect()
    }
}

/// `versions` are as they stand at the first of `holders`. Nothing is written.
pub fn inspect<'c>(
    destinations: impl IntoIterator<Item = &'c Chosen<'c>>,
    holders: &[&FileDestination],
    versions: &[(&Manifest, Standing)],
) -> Vec<DestinationProblem> {
    let mut versions = versions.to_vec();
    // Another tool's versions are where that tool put them.
    versions.retain(|(manifest, _)| !manifest.is_adopted());
    let mut all = Vec::new();
    for Chosen { destination, .. } in destinations {
        let place = destination.place();
        let problems = match problems_at(&**destination, holders, &versions) {
            Ok(problems) => problems,
            Err(error) if Fault::is(&error, Cause::Down) => vec![format!("{error:#}")],
            // A job that only checks need not have the logins of one that publishes.
            Err(error) => {
                ui::warn(format_args!("{place} is not checked: {error:#}"));
                continue;
            }
        };
        all.extend(DestinationProblem::all_at(&place, problems));
    }
    all
}

/// Looks for a yanked version in what only its own release.yaml names. Such a place may be gone for good,
/// so one that can't be read is no problem.
pub fn inspect_former(
    today: &PublishOptions,
    holders: &[&FileDestination],
    yanked: &Manifest,
) -> Vec<DestinationProblem> {
    let warn = |error: anyhow::Error| {
        let version = &yanked.version;
        ui::warn(format_args!("a former destination of {version} is not checked: {error:#}"));
    };
    let Ok(Some(former)) = FormerDestinations::of(today.config, yanked).map_err(warn) else {
        return Vec::new();
    };
    let mut all = Vec::new();
    for chosen in former.open(today) {
        let found = chosen.and_then(|Chosen { destination, .. }| {
            let problems = problems_at(&*destination, holders, &[(yanked, Standing::Yanked)])?;
            Ok(DestinationProblem::all_at(&destination.place(), problems))
        });
        all.extend(found.map_err(warn).unwrap_or_default());
    }
    all
}

fn problems_at(
    destination: &dyn Destination,
    holders: &[&FileDestination],
    versions: &[(&Manifest, Standing)],
) -> Result<Vec<String>> {
    let Some((first, _)) = versions.first() else { return Ok(Vec::new()) };
    let mut problems = destination.inspect(versions)?;
    let occasion = Occasion {
        event: Event::Inspection,
        project: &first.project,
        versions: &Vec::from_iter(versions.iter().map(|(manifest, _)| manifest.version.clone())),
        holders,
        local: None,
        built: &[],
        signing: Signing::NONE,
        dry_run: true,
    };
    for Action { action, name } in destination.follow(&occasion)? {
        problems.push(match action {
            Verb::Cannot => continue,
            Verb::Remove => format!("{name} leads to a version that is not current; run its yank again"),
            _ => format!("{name} does not give the current version; run the last publish, yank or backfill again"),
        });
    }
    Ok(problems)
}
