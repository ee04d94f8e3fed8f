//! What an audit found, as data, as text and as a page.

use std::collections::BTreeSet;
use std::fmt;

use anyhow::Result;
use minijinja::{AutoEscape, Environment};
use serde::Serialize;

use crate::destination::DestinationProblem;
use crate::model::current::Standing;
use crate::model::manifest::Manifest;
use crate::model::target::Target;
use crate::model::version::Version;
use crate::support::http::{Cause, Fault};
use crate::support::text;

/// In a table of thousands of gaps, nobody reads a line for each; the JSON has them all.
const MOST_DETAILS: usize = 100;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DownloadState {
    /// The version was never meant to have the target.
    NotExpected,
    Present,
    /// No server that may be asked has anything to say.
    Unchecked,
    Unreachable,
    Refused,
    Missing,
    Wrong,
}

impl DownloadState {
    /// What a failure to read a file says about it.
    pub fn of(error: &anyhow::Error) -> Self {
        match Fault::of(error).map(|fault| fault.cause) {
            Some(Cause::Refused) => Self::Refused,
            Some(Cause::Missing) => Self::Missing,
            Some(Cause::Down | Cause::Rejected) => Self::Unreachable,
            None if error.chain().any(|cause| cause.is::<std::io::Error>()) => Self::Unreachable,
            None => Self::Wrong,
        }
    }

    pub fn is_fine(self) -> bool {
        self <= Self::Present
    }
}

impl fmt::Display for DownloadState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotExpected => f.write_str("-"),
            other => f.write_str(&format!("{other:?}").to_lowercase()),
        }
    }
}

#[derive(Serialize)]
pub struct AuditReport {
    pub ok: bool,
    pub projects: Vec<Table>,
    /// What is wrong with pointers, lists of packages, indexes, registries and taps.
    pub problems: Vec<DestinationProblem>,
}

/// One project at one place.
#[derive(Serialize)]
pub struct Table {
    pub project: String,
    pub place: String,
    /// The names of the archives that any version has.
    pub archives: BTreeSet<String>,
    pub targets: Vec<Target>,
    /// Highest first.
    pub versions: Vec<VersionRow>,
    #[serde(skip)]
    pub manifests: Vec<(Manifest, Standing)>,
}

#[derive(Serialize)]
pub struct VersionRow {
    pub version: Version,
    pub yanked: bool,
    /// False for a version that another tool published.
    pub manifest: bool,
    /// What is wrong beyond the archives.
    pub problems: Vec<String>,
    pub targets: Vec<Cell>,
}

#[derive(Serialize)]
pub struct Cell {
    pub target: Target,
    /// The worst of its files'.
    pub state: DownloadState,
    pub files: Vec<Finding>,
}

#[derive(Serialize)]
pub struct Finding {
    pub archive: String,
    /// None for a missing file whose name can't be told.
    pub name: Option<String>,
    pub state: DownloadState,
    pub reason: Option<String>,
    pub url: Option<String>,
}

impl VersionRow {
    /// Nobody is led to a yanked version any more, so its gaps fail no audit.
    fn is_fine(&self) -> bool {
        self.yanked || (self.problems.is_empty() && self.targets.iter().all(|c| c.state.is_fine()))
    }
}

impl AuditReport {
    pub fn new(projects: Vec<Table>, problems: Vec<DestinationProblem>) -> Self {
        let are_rows_fine =
            projects.iter().flat_map(|table| &table.versions).all(VersionRow::is_fine);
        Self { ok: are_rows_fine && problems.is_empty(), projects, problems }
    }

    /// How many versions fail, of how many.
    pub fn tally(&self) -> (usize, usize) {
        let rows = self.projects.iter().flat_map(|table| &table.versions);
        (rows.clone().filter(|row| !row.is_fine()).count(), rows.count())
    }

    /// A page that needs no other file.
    pub fn html(&self) -> Result<String> {
        let mut jinja = Environment::new();
        jinja.set_auto_escape_callback(|_| AutoEscape::Html);
        let (failing, all) = self.tally();
        let context = serde_json::json!({ "report": self, "failing": failing, "all": all });
        let context = crate::support::secrets::redact_json(&context.to_string());
        let context: serde_json::Value = serde_json::from_str(&context)?;
        let page = include_str!("../../../templates/audit.html");
        Ok(jinja.render_str(page, minijinja::value::Serde(context))? + "\n")
    }
}

impl fmt::Display for AuditReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&text::join(&self.projects, "\n"))?;
        if !self.problems.is_empty() {
            writeln!(f)?;
        }
        self.problems.iter().try_for_each(|it| writeln!(f, "{}: {}", it.place, it.problem))
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |first: String, rest: Vec<String>| [vec![first], rest].concat();
        let mut lines =
            vec![line("version".into(), self.targets.iter().map(Target::to_string).collect())];
        let (mut details, mut gaps) = (Vec::new(), Vec::new());
        for row in &self.versions {
            let VersionRow { version, targets, .. } = row;
            let mark = if row.yanked { " (yanked)" } else { "" };
            let states = targets.iter().map(|cell| cell.state.to_string()).collect();
            lines.push(line(format!("{version}{mark}"), states));
            details.extend(row.problems.iter().map(|problem| format!("{version}: {problem}")));
            for Cell { target, files, state } in targets.iter().filter(|_| !row.yanked) {
                for file in files.iter().filter(|file| !file.state.is_fine()) {
                    let name = file.name.as_ref().unwrap_or(&file.archive);
                    let reason = text::join(file.reason.iter().map(|why| format!(": {why}")), "");
                    details.push(format!("{version} {target}: {name} is {}{reason}", file.state));
                }
                if *state == DownloadState::Missing && !gaps.contains(&target) {
                    gaps.push(target);
                }
            }
        }
        write!(f, "{} at {}\n{}", self.project, self.place, text::table(&lines))?;
        if !details.is_empty() {
            writeln!(f, "\n{}", text::join(details.iter().take(MOST_DETAILS), "\n"))?;
        }
        if details.len() > MOST_DETAILS {
            writeln!(f, "and {} more; --json lists all", details.len() - MOST_DETAILS)?;
        }
        if !gaps.is_empty() {
            let targets = text::join(gaps, ",");
            writeln!(f, "to fill the gaps: crossdock backfill --target {targets} --publish")?;
        }
        Ok(())
    }
}
