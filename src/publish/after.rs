//! A destination's `after` command, which follows every change that users can see.

use anyhow::{Context, Result};

use crate::destination::{Action, Chosen, PublishOptions, Verb};
use crate::model::version::Version;
use crate::support::process::Invocation;
use crate::support::ui;

/// Fails if it could not be started.
pub fn command(
    options: &PublishOptions,
    chosen: &Chosen,
    version: &Version,
) -> Result<Option<Invocation>> {
    let Some(after) = chosen.after else { return Ok(None) };
    let vars = options
        .vars()
        .with("version", version)
        .with("channel", options.channel.unwrap_or_default());
    let mut call = Invocation::new(after.place.dir(), after.render(&vars)?);
    call.env.insert("CROSSDOCK_VERSION".into(), version.to_string());
    after.blame(call.command())?;
    Ok(Some(call))
}

pub fn run(call: Option<Invocation>, dry_run: bool) -> Result<Option<Action>> {
    let Some(call) = call else { return Ok(None) };
    let line = call.words();
    if !dry_run {
        ui::say("Running", &line);
        call.run().context("the destination is up to date, but its `after` command failed")?;
    }
    Ok(Some(Verb::Run.on(line)))
}

/// If anything was done, runs the command and adds that. The turn must have ended.
pub fn follow(
    options: &PublishOptions,
    chosen: &Chosen,
    version: &Version,
    actions: &mut Vec<Action>,
) -> Result<()> {
    if actions.iter().any(|each| each.action != Verb::Cannot) {
        actions.extend(run(command(options, chosen, version)?, options.dry_run)?);
    }
    Ok(())
}
