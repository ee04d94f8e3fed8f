//! What users see of published versions beyond their files: lists, tags and taps.

use anyhow::Result;
use serde::Serialize;

use super::files::{FileDestination, Signing};
use super::{Action, Chosen, Destination, Event, Occasion, Verb};
use crate::model::current::Standing;
use crate::model::manifest::Manifest;
use crate::support::http::{Cause, Fault};
use crate::support::ui;

#[derive(Serialize)]
pub struct DestinationProblem {
    pub place: String,
    pub problem: String,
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
        all.extend(
            problems
                .into_iter()
                .map(|problem| DestinationProblem { place: place.clone(), problem }),
        );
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
