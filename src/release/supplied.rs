//! The files that the commit lacks and that release.yaml asks for, so that `publish` takes them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::GlobMatcher;

use super::Planned;
use super::before::BeforeHooks;
use super::leftovers::HookRun;
use crate::engine::cache::Places;
use crate::support::files::normalize;
use crate::support::pattern::glob;
use crate::support::process::Invocation;
use crate::support::watch::{FileAccess, FileUse};

/// The programs whose arguments are files to make.
const MAKERS: [&str; 3] = ["make", "gmake", "ninja"];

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
    pub fn new(
        Planned { facts, plan, .. }: &Planned,
        hooks: &BeforeHooks,
        places: &'a Places,
    ) -> Result<Self> {
        let found = facts.files.values().flat_map(|found| &found.files);
        let mut named = BTreeSet::from_iter(facts.templates.keys().cloned());
        named.extend(found.filter(|file| file.below.is_empty()).map(|file| file.path.clone()));
        let mut arguments = BTreeSet::new();
        let commands = plan.steps.iter().flat_map(|step| step.work.user_commands());
        arguments.extend(commands.flat_map(|command| files_named_by(&command.call)));
        for run in hooks.runs() {
            let named = files_named_by(&run.call);
            arguments.extend(named.into_iter().filter(|path| is_input_of(run, path)));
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

/// The paths among a command's arguments and variables, folders aside.
fn files_named_by(call: &Invocation) -> Vec<PathBuf> {
    let words = call.argv.iter().chain(call.env.values());
    // The value of `--key=FILE` counts too.
    let values = words.map(|word| word.split_once('=').map_or(&**word, |it| it.1));
    let paths = values.map(|value| normalize(&call.dir.join(value)));
    paths.filter(|path| !path.is_dir()).collect()
}

/// Whether a hook reads a file that it names. One that it only looks at is its output, which it found
/// up to date, as in `make gen.txt`. Anything may have gone into that.
fn is_input_of(HookRun { call, job }: &HookRun, path: &Path) -> bool {
    let Some(job) = job else {
        let program = call.argv.first().and_then(|first| Path::new(first).file_stem());
        return !program.is_some_and(|name| MAKERS.iter().any(|maker| name == *maker));
    };
    let real = dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let reads = |file: &FileUse| {
        matches!(file.access, FileAccess::Open | FileAccess::Run)
            && (file.real == real || normalize(&file.path) == path)
    };
    job.unseen.is_some() || job.uses.iter().any(reads)
}
