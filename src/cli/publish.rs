//! `crossdock publish`.

use anyhow::{Result, ensure};

use super::Common;
use super::places::Destinations;
use crate::destination::PublishOptions;
use crate::model::manifest::Manifest;
use crate::model::version::{self, Version};
use crate::publish;
use crate::sign;
use crate::support::error::usage;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    destinations: Destinations,
    /// Delete what an unfinished publish uploaded, if no user has seen the version
    #[arg(long)]
    abandon: bool,
    /// Sign published files that no signature covers, which you have checked yourself
    #[arg(long)]
    trust_unsigned: bool,
    /// The version that dist/ must hold, or the one to abandon [default: dist/'s]
    #[arg(long, value_name = "V", value_parser = version::parse)]
    version: Option<Version>,
}

pub fn run(common: &Common, args: &Args) -> Result<()> {
    args.destinations.run(common, |publishing| {
        let dist = common.out_dir()?;
        if let (true, Some(version)) = (args.abandon, &args.version) {
            return publish::abandon(publishing, &dist, version);
        }
        let manifest = Manifest::load(&dist)?;
        if let Some(version) = &args.version {
            let held = &manifest.version;
            ensure!(
                held == version,
                usage(format!("dist/ holds {held}, not {version} (--version)"))
            );
        }
        if args.abandon {
            return publish::abandon(publishing, &dist, &manifest.version);
        }
        let takes_files = publishing.entries()?.iter().any(|(_, takes_files)| *takes_files);
        let signers =
            if takes_files { sign::signers(&publishing.config.sign)? } else { Vec::new() };
        let publishing = &PublishOptions { trusts_unsigned: args.trust_unsigned, ..*publishing };
        publish::run(publishing, &publishing.release(&dist, &manifest, &signers))
    })
}
