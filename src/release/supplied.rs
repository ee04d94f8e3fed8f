//! The files that the commit lacks and that release.yaml asks for, so that `publish` takes them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::GlobMatcher;

use super::Planned;
use crate::engine::cache::Places;
use crate::support::files::normalize;
use crate::support::pattern::glob;

/// What is known of how a file that the commit lacks came to be as it is.
#[derive(Clone, Copy, PartialEq)]
pub enum FileOrigin {
    Unknown,
    /// A `before` hook wrote it for another release.
    LeftByHook,
    /// One has written it in this release, without making all of it.
    ChangedByHook,
}

pub struct Supplied<'a> {
    places: &'a Places,
    /// The files that a key names outright.
    named: BTreeSet<PathBuf>,
    /// Those that a command's argument or variable does, which may as well be what it writes.
    arguments: BTreeSet<PathBuf>,
    /// Those of `supplied`, for names as `Places` gives them.
    patterns: Vec<GlobMatcher>,
}

impl<'a> Supplied<'a> {
    pub fn new(Planned { facts, plan, .. }: &Planned, places: &'a Places) -> Result<Self> {
        let found = facts.files.values().flat_map(|found| &found.files);
        let mut named = BTreeSet::from_iter(facts.templates.keys().cloned());
        named.extend(found.filter(|file| file.below.is_empty()).map(|file| file.path.clone()));
        let mut arguments = BTreeSet::new();
        let commands = plan.steps.iter().flat_map(|step| step.work.user_commands());
        for call in commands.map(|command| &command.call).chain(&plan.before) {
            let words = call.argv.iter().chain(call.env.values());
            // The value of `--key=FILE` counts too.
            let values = words.map(|word| word.split_once('=').map_or(&**word, |it| it.1));
            let paths = values.map(|value| normalize(&call.dir.join(value)));
            arguments.extend(paths.filter(|path| !path.is_dir()));
        }
        let paths = plan.supplied.iter().map(|query| normalize(&query.dir.join(&query.pattern)));
        let patterns = paths.map(|path| glob(&places.name(&path))).collect::<Result<_>>()?;
        Ok(Self { places, named, arguments, patterns })
    }

    /// What the manifest calls the supplied file or folder that `path` is or lies in.
    pub fn name_of(&self, path: &Path, origin: FileOrigin) -> Option<String> {
        let is_listed = |path: &&Path| {
            self.patterns.iter().any(|pattern| pattern.is_match(self.places.name(path)))
        };
        let outermost =
            path.ancestors().filter(|dir| **dir != self.places.top).filter(is_listed).last();
        let is_named = match origin {
            FileOrigin::Unknown => self.named.contains(path) || self.arguments.contains(path),
            FileOrigin::ChangedByHook => self.named.contains(path),
            FileOrigin::LeftByHook => false,
        };
        let supplied = outermost.or(is_named.then_some(path))?;
        if supplied.starts_with(&self.places.top) {
            return Some(self.places.name(supplied));
        }
        // The manifest is public, and holds no path of this machine.
        Some(supplied.file_name()?.to_string_lossy().into())
    }
}
