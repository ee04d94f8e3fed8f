//! Giving the versions that other tools published a manifest each, and a place in the index.

use anyhow::Result;

use super::report::{Outcome, Report, State};
use crate::destination::files::FileDestination;
use crate::destination::{Chosen, PublishOptions};
use crate::history::audit::{self, Depth, Held, Query, Source, Subject, Versions};
use crate::publish::{self, DestinationReport};
use crate::sign::Signer;
use crate::support::process;

pub fn run(
    scope: &PublishOptions,
    signers: &[Signer],
    destinations: &[Chosen],
    subject: &Subject,
    versions: &[Versions],
) -> Result<Report> {
    let (mut outcomes, mut found) = (Vec::new(), Vec::new());
    let sites = || destinations.iter().filter_map(|it| Some((it, it.destination.files()?)));
    for (chosen, site) in sites() {
        let query = Query { targets: &[], versions, depth: Depth::Quick };
        for (lead, held) in audit::read(&Source::new(&*site.store, None, false), subject, &query)? {
            process::check_interrupted()?;
            found.push(lead.version.clone());
            let state = if scope.dry_run { State::Planned } else { State::Adopted };
            let mut outcome = Outcome::new(&lead.version, state, Vec::new());
            match held
                .and_then(|held| one(scope, signers, (chosen, site), subject, &held, &mut outcome))
            {
                Ok(false) => continue,
                Ok(true) => {}
                Err(error) => outcome.fail(error),
            }
            outcomes.push(outcome);
        }
    }
    let places: Vec<String> = sites().map(|(_, site)| site.store.place()).collect();
    audit::check_found(&found, versions, &subject.project, &places)?;
    Ok(Report { project: subject.project.clone(), dry_run: scope.dry_run, versions: outcomes })
}

/// False if there was nothing to do.
fn one(
    scope: &PublishOptions,
    signers: &[Signer],
    (chosen, site): (&Chosen, &FileDestination),
    subject: &Subject,
    held: &Held,
    outcome: &mut Outcome,
) -> Result<bool> {
    let store = &*site.store;
    let (manifest, actions) = match &held.manifest {
        Some(_) if held.lead.indexed || store.shared_folder().is_none() => return Ok(false),
        Some(manifest) => {
            if !scope.dry_run {
                store.index(manifest)?;
            }
            (manifest.clone(), Vec::new())
        }
        None if held.is_empty() => {
            outcome.state = State::Skipped;
            outcome.reason = Some("it has no archive for a known target".into());
            return Ok(true);
        }
        None => {
            site.open_folder(&held.lead.version)?;
            let manifest = audit::adopt::manifest(subject, held)?;
            let dir = tempfile::tempdir()?;
            let change = site
                .adopt(&scope.release(dir.path(), &manifest, signers), (store, &held.lead.shelf))?;
            let actions = publish::apply(scope, chosen, &manifest.version, change)?;
            (manifest, actions)
        }
    };
    outcome.targets = manifest.targets;
    outcome.destinations.push(DestinationReport { destination: store.place(), actions });
    Ok(true)
}
