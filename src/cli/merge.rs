//! `crossdock merge`.

use std::path::PathBuf;

use anyhow::Result;

use super::Common;
use crate::release::merge;
use crate::support::files::shown;
use crate::support::{text, ui};

#[derive(clap::Args)]
pub struct Args {
    /// The folders that `release --target` or `release --only` wrote
    #[arg(value_name = "DIR", required = true)]
    parts: Vec<PathBuf>,
}

pub fn run(common: &Common, args: &Args) -> Result<()> {
    let out = common.out_dir()?;
    let manifest = merge::run(&common.config_path()?, &out, &args.parts)?;
    let (project, version, targets) =
        (&manifest.project, &manifest.version, text::count(manifest.targets.len(), "target"));
    ui::say("Merged", format_args!("{project} {version} for {targets} into {}", shown(&out)));
    if common.json { ui::print_json(&manifest) } else { Ok(()) }
}
