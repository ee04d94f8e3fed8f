//! What a command will do at one destination, known before anything is written.

use std::fmt::Display;

use anyhow::Result;
use serde::Serialize;

#[derive(Clone, PartialEq, Serialize)]
pub struct Action {
    pub action: Verb,
    pub name: String,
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
    /// The destination has no way to do it. The name says what is left, and what a person can do.
    Cannot,
}

impl Verb {
    pub fn of_yank(undo: bool) -> Self {
        if undo { Self::Restore } else { Self::Yank }
    }

    pub fn on(self, name: impl ToString) -> Action {
        Action { action: self, name: name.to_string() }
    }
}

impl Action {
    /// The one way for a kind to say that it can't do something, such as "yank acme 1.4.0".
    pub fn cannot(what: impl Display, instead: impl Display) -> Self {
        Verb::Cannot.on(format_args!("{what}; {instead}"))
    }
}

pub struct Change<'a> {
    pub place: String,
    pub actions: Vec<Action>,
    /// Takes those actions, and gives the ones that it took.
    apply: Box<dyn FnOnce(Vec<Action>) -> Result<Vec<Action>> + Send + 'a>,
}

impl<'a> Change<'a> {
    pub fn new(
        place: String,
        actions: Vec<Action>,
        apply: impl FnOnce() -> Result<()> + Send + 'a,
    ) -> Self {
        Self::reporting(place, actions, |actions| apply().map(|()| actions))
    }

    /// For a change that may turn out otherwise. `apply` gets the actions, and gives those that it took.
    pub fn reporting(
        place: String,
        actions: Vec<Action>,
        apply: impl FnOnce(Vec<Action>) -> Result<Vec<Action>> + Send + 'a,
    ) -> Self {
        Self { place, actions, apply: Box::new(apply) }
    }

    pub fn nothing(place: String) -> Self {
        Self::new(place, Vec::new(), || Ok(()))
    }

    /// Returns what was done, or would be.
    pub fn make(self, dry_run: bool) -> Result<Vec<Action>> {
        if dry_run { Ok(self.actions) } else { (self.apply)(self.actions) }
    }
}
