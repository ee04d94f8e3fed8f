//! `crossdock pin`.

use anyhow::{Result, ensure};
use serde_json::json;

use super::Common;
use crate::model::version::{self, Version};
use crate::setup::pin::{self, Pin, WHAT_TO_SET};
use crate::support::error::usage;
use crate::support::files::shown;
use crate::support::ui;

#[derive(clap::Args)]
pub struct Args {
    /// The version of crossdock [default: this one]
    #[arg(long, value_name = "V", value_parser = version::parse)]
    version: Option<Version>,
    /// Where crossdock's releases are; `{version}` stands for the version [default: where this one came from]
    #[arg(long, value_name = "URL")]
    from: Option<String>,
    /// The repository to build it from, where there is no download
    #[arg(long, value_name = "URL", requires = "rev")]
    git: Option<String>,
    /// The commit in that repository
    #[arg(long, value_name = "COMMIT", requires = "git")]
    rev: Option<String>,
}

pub fn run(common: &Common, Args { version, from, git, rev }: Args) -> Result<()> {
    let project = common.config_path().ok().and_then(|file| Some(file.parent()?.to_owned()));
    let path = pin::path(&project.map_or_else(std::env::current_dir, Ok)?);
    let pin = Pin::make(version, from, git.zip(rev), Pin::load(&path).ok().flatten())?;
    ensure!(pin.has_origin(), usage(WHAT_TO_SET));
    pin.write(&path)?;
    if common.json {
        ui::print_json(&json!({ "file": shown(&path), "version": pin.version }))?;
    }
    Ok(())
}
