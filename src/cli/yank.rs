//! `crossdock yank`.

use anyhow::Result;

use super::Common;
use super::places::Destinations;
use crate::destination::PublishOptions;
use crate::history::fallback;
use crate::model::version::{self, Version};
use crate::publish;

#[derive(clap::Args)]
pub struct Args {
    /// The version to withdraw
    #[arg(value_name = "VERSION", value_parser = version::parse, required_unless_present = "version")]
    named: Option<Version>,
    /// The same, as other commands take it
    #[arg(long, value_name = "V", value_parser = version::parse, conflicts_with = "named")]
    version: Option<Version>,
    /// Let the pointers follow it again
    #[arg(long)]
    undo: bool,
    /// Sign published files that no signature covers, which you have checked yourself
    #[arg(long)]
    trust_unsigned: bool,
    #[command(flatten)]
    destinations: Destinations,
}

pub fn run(common: &Common, args: &Args) -> Result<()> {
    let version = args.named.as_ref().or(args.version.as_ref());
    let version =
        version.ok_or_else(|| crate::support::error::usage("name the version to yank"))?;
    args.destinations.run(common, |publishing| {
        let publishing = PublishOptions { trusts_unsigned: args.trust_unsigned, ..*publishing };
        let mut report = publish::yank(&publishing, &common.out_dir()?, version, args.undo)?;
        if !args.undo && publishing.channel.is_none() {
            fallback::adopt_latest(&publishing, &common.config_path()?, &mut report)?;
        }
        Ok(report)
    })
}
