//! `crossdock publish`.

use anyhow::{Result, ensure};

use super::Common;
use crate::config::Config;
use crate::error::usage;
use crate::manifest::Manifest;
use crate::publish::{self, Job, Report, Scope};
use crate::version::{self, Version};
use crate::{sign, ui};

/// Transfers wait on the network, not on processors.
const TRANSFERS: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    destinations: Destinations,
    /// Delete what an unfinished publish uploaded, if no user has seen the version
    #[arg(long)]
    abandon: bool,
    /// The version that dist/ must hold, or the one to abandon [default: dist/'s]
    #[arg(long, value_name = "V", value_parser = version::parse)]
    version: Option<Version>,
}

/// Flags of the commands that write to destinations.
#[derive(clap::Args)]
pub struct Destinations {
    /// Only the destination with this `name`, or of this kind (repeatable)
    #[arg(long, value_name = "NAME")]
    to: Vec<String>,
    /// A channel, such as nightly, in place of the releases
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,
    /// Check everything and list what would be done, but change nothing
    #[arg(long)]
    dry_run: bool,
}

impl Destinations {
    /// Does `work` at the chosen destinations, and prints its report.
    pub fn run(
        &self,
        common: &Common,
        work: impl FnOnce(&Scope) -> Result<Report> + Send,
    ) -> Result<()> {
        let config: Config = common.load_config()?;
        let channel = self.channel.as_deref();
        let scope = Scope { config: &config, to: &self.to, channel, dry_run: self.dry_run };
        let report = transfers(common)?.install(|| work(&scope))?;
        if common.json { ui::print_json(&report) } else { ui::print(report) }
    }
}

/// The threads that bound how many requests are under way.
pub fn transfers(common: &Common) -> Result<rayon::ThreadPool> {
    let threads = common.jobs.map_or(TRANSFERS, |jobs| jobs.get().min(64));
    Ok(rayon::ThreadPoolBuilder::new().num_threads(threads).build()?)
}

pub fn run(common: &Common, args: &Args) -> Result<()> {
    args.destinations.run(common, |scope| {
        if let (true, Some(version)) = (args.abandon, &args.version) {
            return publish::abandon(scope, version);
        }
        let dist = common.out_dir()?;
        let manifest = Manifest::load(&dist)?;
        if let Some(version) = &args.version {
            let held = &manifest.version;
            ensure!(
                held == version,
                usage(format!("dist/ holds {held}, not {version} (--version)"))
            );
        }
        if args.abandon {
            return publish::abandon(scope, &manifest.version);
        }
        let signers =
            if scope.takes_files()? { sign::signers(&scope.config.sign)? } else { Vec::new() };
        publish::run(&Job { scope, dist: &dist, manifest: &manifest, signers: &signers })
    })
}
