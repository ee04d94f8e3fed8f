//! What was done at each destination, or with --dry-run would be.

use std::fmt;

use serde::Serialize;

use super::Scope;
use crate::version::Version;

#[derive(Serialize)]
pub struct Report {
    project: String,
    version: Version,
    channel: Option<String>,
    dry_run: bool,
    destinations: Vec<Delivered>,
}

#[derive(Serialize)]
pub struct Delivered {
    pub destination: String,
    pub actions: Vec<Action>,
}

#[derive(Clone, Serialize)]
pub struct Action {
    action: Verb,
    name: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verb {
    Upload,
    /// It is there already.
    Keep,
    /// A write that lets users find the version.
    Show,
    Point,
    Run,
    /// Of a package manager's file.
    Commit,
    Remove,
    Yank,
    Restore,
}

impl Action {
    pub fn new(action: Verb, name: impl Into<String>) -> Self {
        Self { action, name: name.into() }
    }
}

impl Report {
    pub(super) fn new(scope: &Scope, version: &Version) -> Self {
        Self {
            project: scope.project().to_owned(),
            version: version.clone(),
            channel: scope.channel.map(str::to_owned),
            dry_run: scope.dry_run,
            destinations: Vec::new(),
        }
    }

    pub fn add(&mut self, destination: String, actions: Vec<Action>) {
        self.destinations.push(Delivered { destination, actions });
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = if self.dry_run { " (dry run)" } else { "" };
        for Delivered { destination, actions } in &self.destinations {
            writeln!(f, "{} {} at {destination}{mode}", self.project, self.version)?;
            let count = |verb| actions.iter().filter(|each| each.action == verb).count();
            // A real run has named each upload already.
            let counted: &[Verb] = if self.dry_run { &[] } else { &[Verb::Upload, Verb::Keep] };
            let mut line = |verb: Verb, text: &str| {
                writeln!(f, "  {:8}{text}", format!("{verb:?}").to_lowercase())
            };
            for verb in counted {
                match count(*verb) {
                    0 => {}
                    files => line(*verb, &crate::text::count(files, "file"))?,
                }
            }
            for each in actions.iter().filter(|each| !counted.contains(&each.action)) {
                line(each.action, &each.name)?;
            }
            if actions.is_empty() {
                writeln!(f, "  nothing to do")?;
            }
        }
        Ok(())
    }
}
