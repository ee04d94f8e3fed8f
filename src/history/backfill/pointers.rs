//! The end of a backfill: bringing every destination's pointers in line with what the versions now have.

use std::path::PathBuf;

use super::Backfill;
use super::report::{BackfillState, VersionOutcome};
use crate::destination::{Event, Occasion, holders_among};
use crate::model::version::Version;
use crate::publish::{DestinationReport, after};

/// `versions` are all that were asked for, also those without gaps, so that a rerun finishes one that
/// broke off here. What is done is reported under the highest version that has an outcome.
pub fn follow(
    backfill: &Backfill,
    versions: &[Version],
    built: &[PathBuf],
    outcomes: &mut Vec<VersionOutcome>,
) {
    let Some(highest) = versions.iter().max() else { return };
    let occasion = Occasion {
        event: Event::Backfill,
        project: &backfill.subject.project,
        versions,
        holders: &holders_among(backfill.destinations),
        local: None,
        built,
        signing: backfill.publishing.signing(backfill.signers),
        dry_run: false,
    };
    let mut destinations = Vec::from_iter(backfill.destinations);
    destinations.sort_by_key(|chosen| chosen.destination.tier());
    for chosen in destinations {
        let place = chosen.destination.place();
        let followed = chosen.destination.follow(&occasion);
        if followed.as_ref().is_ok_and(Vec::is_empty) {
            continue;
        }
        let was_filled = |outcome: &VersionOutcome| outcome.state == BackfillState::Published;
        let at = outcomes.iter().position(was_filled).unwrap_or_else(|| {
            outcomes.insert(0, VersionOutcome::new(highest, BackfillState::Published, Vec::new()));
            0
        });
        let outcome = &mut outcomes[at];
        let done = followed.and_then(|mut actions| {
            after::follow(backfill.publishing, chosen, &outcome.version, &mut actions)
                .map(|()| actions)
        });
        match done {
            Ok(actions) => DestinationReport::extend(&mut outcome.destinations, place, actions),
            Err(error) => outcome.fail(error.context(place)),
        }
    }
}
