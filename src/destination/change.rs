//! What a command will do at one destination, known before anything is written.

use anyhow::Result;
use serde::Serialize;

#[derive(Clone, Serialize)]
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
}

impl Verb {
    pub fn of_yank(undo: bool) -> Self {
        if undo { Self::Restore } else { Self::Yank }
    }

    pub fn on(self, name: impl ToString) -> Action {
        Action { action: self, name: name.to_string() }
    }
}

type Later<'a, In, Out> = Box<dyn FnOnce(In) -> Result<Out> + Send + 'a>;

pub struct Change<'a> {
    pub place: String,
    pub actions: Vec<Action>,
    /// Gives those of the actions that it took.
    apply: Later<'a, Vec<Action>, Vec<Action>>,
    point: Later<'a, bool, Vec<String>>,
}

impl<'a> Change<'a> {
    pub fn new(
        place: String,
        actions: Vec<Action>,
        apply: impl FnOnce() -> Result<()> + Send + 'a,
    ) -> Self {
        Self::perhaps(place, actions, || apply().map(|()| true))
    }

    /// `apply` gives false if it was not needed after all.
    pub fn perhaps(
        place: String,
        actions: Vec<Action>,
        apply: impl FnOnce() -> Result<bool> + Send + 'a,
    ) -> Self {
        let apply = Box::new(|actions| Ok(if apply()? { actions } else { Vec::new() }));
        Self { place, actions, apply, point: Box::new(|_| Ok(Vec::new())) }
    }

    pub fn nothing(place: String) -> Self {
        Self::new(place, Vec::new(), || Ok(()))
    }

    /// `point` then moves the pointers and names them; given true, it only names them.
    pub fn then_point(self, point: impl FnOnce(bool) -> Result<Vec<String>> + Send + 'a) -> Self {
        Self { point: Box::new(point), ..self }
    }

    /// Returns what was done, or would be.
    pub fn make(self, dry_run: bool) -> Result<Vec<Action>> {
        let mut actions = if dry_run { self.actions } else { (self.apply)(self.actions)? };
        actions.extend((self.point)(dry_run)?.into_iter().map(|name| Verb::Point.on(name)));
        Ok(actions)
    }
}
