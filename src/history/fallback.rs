//! After a yank, `latest` may name a version that another tool published. crossdock's installers
//! outlive the yank and need that version's manifest, so it is adopted.

use std::path::Path;

use anyhow::Result;

use super::audit::AuditedProject;
use super::backfill::{BackfillReport, adopt};
use crate::destination::files::Store;
use crate::destination::{Action, Chosen, PublishOptions};
use crate::model::manifest::Kind;
use crate::model::version::Version;
use crate::publish::PublishReport;
use crate::sign;

/// `file` is release.yaml. What was done is added to the yank's `report`.
pub fn adopt_latest(
    options: &PublishOptions,
    file: &Path,
    report: &mut PublishReport,
) -> Result<()> {
    let project = &options.config.project.value;
    for chosen in options.open_those(true)? {
        let Some(store) = chosen.destination.files().map(|files| &files.store) else { continue };
        let Some(latest) = store.latest(project)? else { continue };
        let latest_manifest = store.published(project, &latest)?.map(|it| it.manifest);
        let is_crossdocks = latest_manifest.as_ref().is_some_and(|it| !it.is_adopted());
        if is_crossdocks || !had_installers(&**store, project, &latest)? {
            continue;
        }
        let mut actions = Vec::new();
        if latest_manifest.is_none() {
            actions = adopt_one(options, file, &chosen, &latest).unwrap_or_else(|error| {
                vec![Action::cannot(
                    format!("give the installers a manifest of {latest} ({error:#})"),
                    "they fail until `crossdock adopt` has done so",
                )]
            });
        }
        if store.shared_folder().is_none() {
            actions.push(Action::cannot(
                format!("serve an installer from the latest release, since {latest} has none"),
                "that address gives 404 until you release another",
            ));
        }
        if !actions.is_empty() {
            report.extend(store.place(), actions);
        }
    }
    Ok(())
}

/// Whether a version above `latest`, which is then a yanked one, has given users an installer.
fn had_installers(store: &dyn Store, project: &str, latest: &Version) -> Result<bool> {
    for version in store.holdings(project)?.versions().filter(|it| *it > latest) {
        let Some(published) = store.published(project, version)? else { continue };
        if published.manifest.artifacts.iter().any(|it| it.kind == Kind::INSTALLER) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn adopt_one(
    options: &PublishOptions,
    file: &Path,
    chosen: &Chosen,
    version: &Version,
) -> Result<Vec<Action>> {
    let subject = AuditedProject::of(options.config, file)?;
    let signers = sign::signers(options.config, true)?;
    let versions = [version.to_string().parse()?];
    let BackfillReport { versions: outcomes, .. } =
        adopt::run(options, &signers, std::slice::from_ref(chosen), &subject, &versions)?;
    let mut actions = Vec::new();
    for outcome in outcomes {
        if let Some(reason) = outcome.reason {
            anyhow::bail!(reason);
        }
        actions.extend(outcome.destinations.into_iter().flat_map(|it| it.actions));
    }
    Ok(actions)
}
