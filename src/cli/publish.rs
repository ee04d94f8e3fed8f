//! `crossdock publish`.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};

use super::Common;
use super::places::Destinations;
use crate::destination::PublishOptions;
use crate::history::succession;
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
    /// Succeed if the channel has this version already, though with other bytes
    #[arg(long, requires = "channel", conflicts_with = "abandon")]
    if_new: bool,
    /// Afterwards delete the channel's snapshots, but for the newest N
    #[arg(long, value_name = "N", requires = "channel", conflicts_with = "abandon")]
    keep: Option<NonZeroUsize>,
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
        let signers = sign::signers(publishing.config, takes_files)?;
        let publishing = &PublishOptions {
            trusts_unsigned: args.trust_unsigned,
            if_new: args.if_new,
            ..*publishing
        };
        let release = publishing.release(&dist, &manifest, &signers);
        let mut report = publish::run(publishing, &release, |chosen| match publishing.channel {
            Some(_) => Ok(()),
            None => succession::refuse_losses(publishing.config, chosen, &manifest),
        })?;
        if let Some(keep) = args.keep {
            publish::prune(publishing, &manifest, keep.get(), &mut report)?;
        }
        Ok(report)
    })
}
