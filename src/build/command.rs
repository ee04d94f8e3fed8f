//! Runs users' commands: `command` builds and hooks.

use std::path::Path;

use anyhow::{Context as _, Result, ensure};

use super::{Built, Programs};
use crate::cache::{Blob, Key, Record, Seen};
use crate::files::{self, shown};
use crate::plan::{CommandBuild, Hooked, UserCommand};
use crate::run::Context;

/// Adds the commands and the content of their declared inputs to `key`. Files below `out` are no inputs.
pub fn add_to_key(
    mut key: Key,
    context: &Context,
    commands: &[UserCommand],
    out: &Path,
) -> Result<Key> {
    for (index, UserCommand { call, inputs }) in commands.iter().enumerate() {
        let which =
            if index == 0 { "the command".to_owned() } else { format!("command {}", index + 1) };
        key = key.with(&which, &(&call.argv, &call.dir))?;
        for (name, value) in &call.env {
            key = key.with(format!("the variable {name} of {which}"), value)?;
        }
        for query in inputs.iter().flatten() {
            for file in query.run(&[out, &context.cache.dir])? {
                key = key.with(
                    shown(&file.path),
                    &(context.cache.blob(&file.path)?.digest, file.executable),
                )?;
            }
        }
    }
    Ok(key)
}

/// Marks the record as never to be reused, if any command has not declared its inputs.
pub fn mark_undeclared(record: Record, commands: &[UserCommand]) -> Record {
    let undeclared = commands.iter().any(|command| command.inputs.is_none());
    Record { rerun: undeclared.then(|| "it declares no `inputs`".into()), ..record }
}

/// Runs commands that must leave a file at `path`.
pub fn run_on(context: &Context, commands: &[UserCommand], path: &Path) -> Result<Blob> {
    let _slot = context.budget.slot()?;
    for UserCommand { call, .. } in commands {
        let said = call.run()?;
        ensure!(
            path.is_file(),
            "`{}` left no file at {}; have it write to that path, which it gets as {{{{ output }}}} or {{{{ path }}}}\n{said}",
            call.argv[0],
            shown(path)
        );
    }
    Seen::now(path)?.blob()
}

/// Empties the folder that `path` is alone in.
pub fn clear_for(path: &Path) -> Result<()> {
    files::reset_dir(path.parent().context("a scratch path has no folder")?)
}

pub fn build(context: &Context, build: &CommandBuild, out: &Path) -> Result<Programs> {
    let commands = std::slice::from_ref(&build.command);
    context.cached(add_to_key(context.cache.key(), context, commands, out)?, |key, _| {
        clear_for(&build.output)?;
        let blob = run_on(context, commands, &build.output)?;
        let programs = Programs::from([(build.name.clone(), Built::new(blob.clone(), "command"))]);
        Ok(mark_undeclared(Record::new(key, &programs)?.wrote([&blob])?, commands))
    })
}

/// Runs hooks on a copy of `built`, so that the compiler's own file stays as it was.
pub fn hook(context: &Context, hooks: &Hooked, built: &Built, out: &Path) -> Result<Built> {
    let key = context.cache.key().with("the binary", built)?;
    context.cached(add_to_key(key, context, &hooks.commands, out)?, |key, _| {
        clear_for(&hooks.path)?;
        files::write_with(&hooks.path, |out| built.blob.copy_to(out))?;
        files::set_mode(&hooks.path, 0o755)?;
        let blob = run_on(context, &hooks.commands, &hooks.path)?;
        let before_hooks = Some(built.blob.digest).filter(|before| *before != blob.digest);
        let hooked = Built { blob, before_hooks, ..built.clone() };
        Ok(mark_undeclared(Record::new(key, &hooked)?.wrote([&hooked.blob])?, &hooks.commands))
    })
}
