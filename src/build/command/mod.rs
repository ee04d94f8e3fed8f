//! The steps that run users' commands on a program: `command` builds and binary hooks.

mod cached;
mod key;
mod overlap;

use std::path::Path;

use anyhow::{Context as _, Result};

pub use cached::Commands;

use super::go::without_cgo;
use super::own_output;
use super::{Built, Programs};
use crate::engine::cache::Input;
use crate::engine::cache::Outside;
use crate::engine::run::Context;
use crate::model::manifest::JOURNAL;
use crate::plan::{CommandBuild, Hooked};
use crate::support::files;

/// Empties the folder that `path` is alone in.
pub fn clear_for(path: &Path) -> Result<()> {
    files::reset_dir(path.parent().context("a scratch path has no folder")?)
}

pub fn build(context: &Context, build: &CommandBuild) -> Result<Programs> {
    let commands = Commands::new(context, std::slice::from_ref(&build.command), Outside::Projects)?;
    let key = context.cache.key().with("`cgo`", &build.accepts_stubs)?;
    let built: Built = commands.cached(key, |key| {
        clear_for(&build.output)?;
        commands.run_on(&build.output)?;
        let places = &context.cache.places;
        let inputs = commands.inputs_so_far();
        // One that copies or searches the whole checkout reads this too, which makes the release dirty.
        if !inputs.contains(&Input::Path(places.name(&places.out.join(JOURNAL)))) {
            own_output::refuse(&build.name, &inputs, places)?;
        }
        if !build.accepts_stubs {
            without_cgo::check_program(&build.name, &build.output)?;
        }
        let mut built = Built::new(context.cache.take(&build.output)?, "command");
        // With -trimpath, Go leaves these out of the program's own record.
        built
            .versions
            .add_linker_flags(&build.command.call.argv.join(" ").replace("-ldflags=", " "));
        built.record(key, context)
    })?;
    Ok([(build.name.clone(), built.located(context))].into())
}

/// Runs hooks on a copy of `built`, so that the compiler's own file stays as it was.
pub fn hook(context: &Context, hooks: &Hooked, built: &Built) -> Result<Built> {
    let commands = Commands::new(context, &hooks.commands, Outside::Tools)?;
    let hooked: Built = commands.cached(context.cache.key().with("the binary", built)?, |key| {
        clear_for(&hooks.path)?;
        context.cache.copy_out(&built.blob, &hooks.path)?;
        files::set_mode(&hooks.path, 0o755)?;
        commands.run_on(&hooks.path)?;
        let blob = context.cache.take(&hooks.path)?;
        let before_hooks = Some(built.blob.digest).filter(|before| *before != blob.digest);
        let mut versions = built.versions.clone();
        if before_hooks.is_some() {
            // They may have written any version into it.
            versions.numbers = None;
        }
        Built { blob, before_hooks, versions, ..built.clone() }.record(key, context)
    })?;
    Ok(hooked.located(context))
}
