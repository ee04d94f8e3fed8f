//! The command line: a file per command, and the flags that they share.

mod common;
mod completions;
mod notes;
mod publish;
mod schema;
mod targets;
mod yank;

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};

pub use common::Common;

use crate::error::Usage;
use crate::{process, ui};

/// Builds, checks and publishes a suite of programs for every platform.
#[derive(Parser)]
#[command(name = "crossdock", bin_name = "crossdock", version = VERSION)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

const VERSION: &str = match option_env!("CROSSDOCK_VERSION") {
    Some(version) => version,
    None => env!("CARGO_PKG_VERSION"),
};

#[derive(Subcommand)]
enum Command {
    /// Upload dist/ to every destination, and only then show the version
    Publish(publish::Args),
    /// Withdraw a published version from `latest`, keeping its files
    Yank(yank::Args),
    /// Print the release notes of dist/, as Markdown
    Notes(notes::Args),
    /// List the known targets
    Targets,
    /// Print the JSON Schema of release.yaml
    Schema,
    /// Print completions for a shell
    Completions(completions::Args),
}

fn dispatch(Cli { command, common }: Cli) -> Result<()> {
    common.enter()?;
    process::stop_children_on_interrupt()?;
    match command {
        Command::Publish(args) => publish::run(&common, &args),
        Command::Yank(args) => yank::run(&common, &args),
        Command::Notes(args) => notes::run(&common, &args),
        Command::Targets => targets::run(&common),
        Command::Schema => schema::run(),
        Command::Completions(args) => completions::run(&args),
    }
}

pub fn main() -> ExitCode {
    let Err(error) = dispatch(Cli::parse()) else { return ExitCode::SUCCESS };
    // The interrupt handler ends the process, once the children are gone.
    while process::interrupted() {
        std::thread::park();
    }
    ui::error(&error);
    ExitCode::from(if error.chain().any(|cause| cause.is::<Usage>()) { 2 } else { 1 })
}
