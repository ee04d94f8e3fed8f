//! What became of each version in a backfill or an adoption.

use std::fmt;

use anyhow::{Result, bail};
use serde::Serialize;

use crate::model::target::Target;
use crate::model::version::Version;
use crate::publish::DestinationReport;
use crate::support::{text, ui};

#[derive(Serialize)]
pub struct BackfillReport {
    pub project: String,
    pub dry_run: bool,
    pub versions: Vec<VersionOutcome>,
}

#[derive(Serialize)]
pub struct VersionOutcome {
    pub version: Version,
    pub state: BackfillState,
    pub targets: Vec<Target>,
    /// Why it failed or was skipped.
    pub reason: Option<String>,
    /// Where the files that were built are.
    pub folder: Option<String>,
    pub destinations: Vec<DestinationReport>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum BackfillState {
    /// A dry run would work on it.
    Planned,
    Built,
    Published,
    Adopted,
    Skipped,
    Failed,
}

impl VersionOutcome {
    pub fn new(version: &Version, state: BackfillState, targets: Vec<Target>) -> Self {
        let version = version.clone();
        Self { version, state, targets, reason: None, folder: None, destinations: Vec::new() }
    }

    /// Notes a failure, which stops no other version.
    pub fn fail(&mut self, error: anyhow::Error) {
        let reason = crate::support::secrets::redact(&format!("{error:#}"));
        ui::error(&error.context(self.version.clone()));
        self.state = BackfillState::Failed;
        self.reason = Some(text::join(self.reason.iter().chain([&reason]), "\n"));
    }
}

impl BackfillReport {
    /// Fails if any version did.
    pub fn check(&self) -> Result<()> {
        let failed = self.versions.iter().filter(|outcome| outcome.state == BackfillState::Failed);
        match text::join(failed.map(|outcome| &outcome.version), ", ") {
            none if none.is_empty() => Ok(()),
            some => bail!("{some} of {} failed; a rerun continues from here", self.project),
        }
    }
}

impl fmt::Display for BackfillReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.versions.is_empty() {
            return writeln!(f, "{}: nothing to do", self.project);
        }
        let row = |outcome: &VersionOutcome| {
            let places =
                text::join(outcome.destinations.iter().map(|each| &each.destination), ", ");
            let reason = outcome.reason.as_ref().and_then(|reason| reason.lines().next());
            let folder = outcome.folder.as_deref().filter(|_| places.is_empty());
            vec![
                outcome.version.to_string(),
                format!("{:?}", outcome.state).to_lowercase(),
                text::join(&outcome.targets, ","),
                reason.or(folder).unwrap_or(&places).to_owned(),
            ]
        };
        f.write_str(&text::table(&self.versions.iter().map(row).collect::<Vec<_>>()))
    }
}
