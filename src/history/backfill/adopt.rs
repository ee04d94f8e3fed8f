//! Giving the versions that other tools published a manifest each, and a place in the index.

use anyhow::Result;

use super::ground;
use super::report::{BackfillReport, BackfillState, VersionOutcome};
use crate::destination::files::FileDestination;
use crate::destination::{Chosen, PublishOptions, TurnFor};
use crate::history::audit::{
    self, AuditQuery, AuditedProject, AuditedStore, Depth, PublishedVersion, Versions,
};
use crate::publish::{DestinationReport, after};
use crate::sign::Signer;
use crate::support::process;

pub fn run(
    publishing: &PublishOptions,
    signers: &[Signer],
    destinations: &[Chosen],
    subject: &AuditedProject,
    versions: &[Versions],
) -> Result<BackfillReport> {
    let (mut outcomes, mut found) = (Vec::new(), Vec::new());
    let file_destinations =
        || destinations.iter().filter_map(|it| Some((it, it.destination.files()?)));
    for (chosen, destination) in file_destinations() {
        if !publishing.dry_run {
            ground::settle(destination, subject, versions)?;
        }
        let query = AuditQuery { targets: &[], versions, depth: Depth::Quick };
        for (listed, published) in
            audit::read(&AuditedStore::new(&*destination.store, None, false), subject, &query)?
        {
            process::check_interrupted()?;
            found.push(listed.version.clone());
            let state =
                if publishing.dry_run { BackfillState::Planned } else { BackfillState::Adopted };
            let mut outcome = VersionOutcome::new(&listed.version, state, Vec::new());
            match published.and_then(|published| {
                one(publishing, signers, (chosen, destination), subject, &published, &mut outcome)
            }) {
                Ok(false) => continue,
                Ok(true) => {}
                Err(error) => outcome.fail(error),
            }
            outcomes.push(outcome);
        }
    }
    let places: Vec<String> =
        file_destinations().map(|(_, destination)| destination.store.place()).collect();
    audit::check_found(&found, versions, &subject.project, &places)?;
    Ok(BackfillReport {
        project: subject.project.clone(),
        dry_run: publishing.dry_run,
        versions: outcomes,
    })
}

/// False if there was nothing to do.
fn one(
    publishing: &PublishOptions,
    signers: &[Signer],
    (chosen, destination): (&Chosen, &FileDestination),
    subject: &AuditedProject,
    published: &PublishedVersion,
    outcome: &mut VersionOutcome,
) -> Result<bool> {
    let (store, version) = (&*destination.store, &published.listed.version);
    let take = || chosen.destination.turn(&subject.project, version, TurnFor::Adding);
    let turn = || (!publishing.dry_run).then(take).transpose();
    let (manifest, actions) = match &published.manifest {
        Some(_) if published.listed.indexed || store.shared_folder().is_none() => return Ok(false),
        Some(manifest) => {
            if let Some(_turn) = turn()? {
                store.index(manifest)?;
            }
            (manifest.clone(), Vec::new())
        }
        None if published.is_empty() => {
            outcome.state = BackfillState::Skipped;
            outcome.reason = Some("it has no archive for a known target".into());
            return Ok(true);
        }
        None => {
            destination.open_folder(version)?;
            after::command(publishing, chosen, version)?;
            ground::require_known(publishing.signing(signers), published)?;
            let manifest = audit::adopt::manifest(subject, published)?;
            let (dir, turn) = (tempfile::tempdir()?, turn()?);
            let change = destination.adopt(
                &publishing.release(dir.path(), &manifest, signers),
                (store, &published.listed.folder),
            )?;
            let mut actions = change.make(publishing.dry_run)?;
            drop(turn);
            after::follow(publishing, chosen, version, &mut actions)?;
            (manifest, actions)
        }
    };
    outcome.targets = manifest.targets;
    outcome.destinations.push(DestinationReport::new(store.place(), actions));
    Ok(true)
}
