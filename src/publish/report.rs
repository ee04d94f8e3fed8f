//! What was done at each destination, or with --dry-run would be.

use std::fmt;

use serde::Serialize;

use crate::destination::{Action, PublishOptions, Verb};
use crate::model::version::Version;
use crate::support::ui;

#[derive(Serialize)]
pub struct PublishReport {
    project: String,
    version: Version,
    channel: Option<String>,
    dry_run: bool,
    destinations: Vec<DestinationReport>,
}

#[derive(Serialize)]
pub struct DestinationReport {
    pub destination: String,
    pub actions: Vec<Action>,
    /// The commands by which users install from there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub instructions: Vec<String>,
}

impl PublishReport {
    pub(super) fn new(options: &PublishOptions, version: &Version) -> Self {
        Self {
            project: options.config.project.value.clone(),
            version: version.clone(),
            channel: options.channel.map(str::to_owned),
            dry_run: options.dry_run,
            destinations: Vec::new(),
        }
    }

    pub fn add(&mut self, destination: String, actions: Vec<Action>) -> &mut DestinationReport {
        let at = self.destinations.len();
        self.destinations.push(DestinationReport::new(destination, actions));
        &mut self.destinations[at]
    }

    pub fn add_all(&mut self, visits: impl IntoIterator<Item = (String, Vec<Action>)>) {
        for (destination, actions) in visits {
            self.add(destination, actions);
        }
    }

    pub fn has(&self, destination: &str, action: &Action) -> bool {
        let mut visits = self.destinations.iter().filter(|it| it.destination == destination);
        visits.any(|visit| visit.actions.contains(action))
    }

    pub fn extend(&mut self, destination: String, actions: Vec<Action>) {
        DestinationReport::extend(&mut self.destinations, destination, actions);
    }
}

impl DestinationReport {
    /// Warns of each thing that the destination can't do.
    pub fn new(destination: String, actions: Vec<Action>) -> Self {
        for action in actions.iter().filter(|each| each.action == Verb::Cannot) {
            ui::warn(format_args!("at {destination}, crossdock cannot {}", action.name));
        }
        Self { destination, actions, instructions: Vec::new() }
    }

    /// Adds actions to the destination's report among `all`.
    pub fn extend(all: &mut Vec<Self>, destination: String, actions: Vec<Action>) {
        let new = Self::new(destination, actions);
        match all.iter_mut().find(|it| it.destination == new.destination) {
            Some(known) => known.actions.extend(new.actions),
            None => all.push(new),
        }
    }
}

impl fmt::Display for PublishReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mode = if self.dry_run { " (dry run)" } else { "" };
        for DestinationReport { destination, actions, instructions } in &self.destinations {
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
                    files => line(*verb, &crate::support::text::count(files, "file"))?,
                }
            }
            for each in actions.iter().filter(|each| !counted.contains(&each.action)) {
                line(each.action, &each.name)?;
            }
            if actions.is_empty() {
                writeln!(f, "  nothing to do")?;
            }
            if !instructions.is_empty() {
                writeln!(f, "  users install it with:")?;
            }
            instructions.iter().try_for_each(|line| writeln!(f, "    {line}"))?;
        }
        Ok(())
    }
}
