//! After a yank, `latest` may name a version that another tool published. crossdock's installers
//! outlive the yank and need that version's manifest, so it is adopted.

use std::path::Path;

use anyhow::Result;

use super::audit::AuditedProject;
use super::backfill::{BackfillReport, adopt};
use crate::destination::{Action, Chosen, PublishOptions};
use crate::model::manifest::Kind;
use crate::model::version::Version;
use crate::publish::PublishReport;
use crate::sign;

/// `file` is release.yaml. What was done is added to the yank's `report`.
pub fn adopt_latest(
    options: &PublishOptions,
    file: &Path,
    yanked: &Version,
    report: &mut PublishReport,
) -> Result<()> {
    let project = &options.config.project.value;
    for chosen in options.open_those(true)? {
        let Some(store) = chosen.destination.files().map(|files| &files.store) else { continue };
        let Some(published) = store.published(project, yanked)? else { continue };
        let Some(latest) = store.latest(project)? else { continue };
        let has_installer =
            published.manifest.artifacts.iter().any(|it| it.kind == Kind::INSTALLER);
        if !has_installer || store.published(project, &latest)?.is_some() {
            continue;
        }
        let actions = match adopt_one(options, file, &chosen, &latest) {
            Ok(actions) => actions,
            Err(error) => vec![Action::cannot(
                format!("give the installers a manifest of {latest} ({error:#})"),
                "they fail until `crossdock adopt` has done so",
            )],
        };
        report.extend(store.place(), actions);
    }
    Ok(())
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
