//! Giving the versions that other tools published a manifest each, and a place in the index.

use anyhow::Result;

use super::report::{Outcome, Report, State};
use crate::audit::{self, Depth, Held, Query, Source, Subject, Versions};
use crate::process;
use crate::publish::{Addition, Delivered, Scope, Site};
use crate::sign::Signer;
use crate::store::Store;

pub fn run(
    scope: &Scope,
    signers: &[Signer],
    sites: &[Site],
    subject: &Subject,
    versions: &[Versions],
) -> Result<Report> {
    let (mut outcomes, mut found) = (Vec::new(), Vec::new());
    for site in sites {
        let query = Query { targets: &[], versions, depth: Depth::Quick };
        let addition = Addition { scope, signers, site };
        for (lead, held) in audit::read(&Source::new(&site.store, None, false), subject, &query)? {
            process::check_interrupted()?;
            found.push(lead.version.clone());
            let state = if scope.dry_run { State::Planned } else { State::Adopted };
            let mut outcome = Outcome::new(&lead.version, state, Vec::new());
            match held.and_then(|held| one(&addition, subject, &held, &mut outcome)) {
                Ok(false) => continue,
                Ok(true) => {}
                Err(error) => outcome.fail(error),
            }
            outcomes.push(outcome);
        }
    }
    let places: Vec<String> = sites.iter().map(|site| site.store.place()).collect();
    audit::check_found(&found, versions, &subject.project, &places)?;
    Ok(Report { project: subject.project.clone(), dry_run: scope.dry_run, versions: outcomes })
}

/// False if there was nothing to do.
fn one(addition: &Addition, subject: &Subject, held: &Held, outcome: &mut Outcome) -> Result<bool> {
    let store = &addition.site.store;
    let (manifest, actions) = match &held.manifest {
        Some(_) if held.lead.indexed || matches!(store, Store::Forge(_)) => return Ok(false),
        Some(manifest) => {
            if !addition.scope.dry_run {
                addition.index(manifest)?;
            }
            (manifest.clone(), Vec::new())
        }
        None if held.is_empty() => {
            outcome.state = State::Skipped;
            outcome.reason = Some("it has no archive for a known target".into());
            return Ok(true);
        }
        None => {
            addition.shelf(&held.lead.version)?;
            let manifest = audit::adopt::manifest(subject, held)?;
            let actions = addition.adopt(&manifest, (store, &held.lead.shelf))?;
            (manifest, actions)
        }
    };
    outcome.targets = manifest.targets;
    outcome.destinations.push(Delivered { destination: store.place(), actions });
    Ok(true)
}
