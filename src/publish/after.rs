//! A destination's `after` command, which follows every change that users can see.

use anyhow::{Context, Result};

use crate::destination::{Action, Change, Chosen, PublishOptions, Verb};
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
    let line = crate::support::secrets::redact(&call.argv.join(" "));
    if !dry_run {
        ui::say("Running", &line);
        call.run().context("the destination is up to date, but its `after` command failed")?;
    }
    Ok(Some(Verb::Run.on(line)))
}

/// Makes a change, and if there was any, runs the command.
pub fn apply(
    options: &PublishOptions,
    chosen: &Chosen,
    version: &Version,
    change: Change,
) -> Result<Vec<Action>> {
    let call = command(options, chosen, version)?;
    let mut actions = change.make(options.dry_run)?;
    if !actions.is_empty() {
        actions.extend(run(call, options.dry_run)?);
    }
    Ok(actions)
}
