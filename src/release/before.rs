//! Runs the `before` hooks, and knows which files they wrote.

use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::Planned;
use crate::engine::cache::{now, written_at, written_since};
use crate::facts::Facts;
use crate::support::ui;

/// File times come from a clock that is up to this far behind.
const TICK: Duration = Duration::from_millis(12);

pub struct BeforeHooks {
    /// No file that the release writes has an earlier time.
    pub began: Duration,
    /// Each hook's command, and when it ran.
    ran: Vec<(String, Range<Duration>)>,
}

impl BeforeHooks {
    pub fn run(planned: &Planned) -> Result<Self> {
        let began = now().saturating_sub(TICK);
        let mut ran = Vec::new();
        for hook in &planned.plan.before {
            ui::say("Running", hook.words());
            let began = now();
            std::thread::sleep(TICK);
            hook.run().context("a `before` hook failed")?;
            ran.push((hook.words(), began..now()));
        }
        Ok(Self { began, ran })
    }

    pub fn any(&self) -> bool {
        !self.ran.is_empty()
    }

    /// The hook during which the file was last written.
    pub fn writer(&self, path: &Path) -> Option<&str> {
        let at = written_at(path)?;
        let wrote = |time: &Range<Duration>| written_since(path, time.start) && at <= time.end;
        self.ran.iter().find(|(_, time)| wrote(time)).map(|(hook, _)| hook.as_str())
    }

    /// Says that the file `name` differs from the commit, and which hook made it so.
    pub fn blame(&self, facts: &Facts, name: &str) -> String {
        match self.writer(&facts.top.join(name)) {
            Some(hook) => format!(
                "the `before` hook `{hook}` wrote {name}, which is neither committed as it is nor ignored"
            ),
            None => format!("{name} is not committed"),
        }
    }
}
