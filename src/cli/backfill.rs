//! `crossdock backfill`.

use anyhow::{Result, bail, ensure};

use super::{Common, places};
use crate::destination::{Chosen, PublishOptions, Tier, kind_of, open_from};
use crate::history::audit::{AuditedProject, Versions};
use crate::history::backfill::{self, Backfill};
use crate::model::config::Config;
use crate::release::Options;
use crate::sign;
use crate::support::error::usage;

#[derive(clap::Args)]
pub struct Args {
    /// Only this target of release.yaml; may be repeated [default: all]
    #[arg(long = "target", value_name = "T", value_delimiter = ',')]
    targets: Vec<String>,
    #[arg(long = "version", value_name = "V", help = places::VERSION_HELP)]
    versions: Vec<Versions>,
    /// Add what was built to the published versions
    #[arg(long)]
    publish: bool,
    /// Where the versions are [default: the destinations of release.yaml]
    #[arg(long, value_name = "DIR_OR_URL")]
    from: Option<String>,
    /// Only the destination with this `name`, which defaults to its kind (repeatable). With --from,
    /// a version that it lacks is copied there
    #[arg(long, value_name = "NAME")]
    to: Vec<String>,
    /// Add the platforms to the versions' image tags too, which changes their digests
    #[arg(long)]
    images: bool,
    /// Build programs as today's release.yaml says, even where the tag has its own
    #[arg(long)]
    current_config: bool,
    /// Build with today's Rust, whichever the tag pins
    #[arg(long)]
    current_toolchain: bool,
    /// List what would be built, and stop
    #[arg(long)]
    dry_run: bool,
    /// Sign published files that no signature covers, which you have checked yourself
    #[arg(long)]
    trust_unsigned: bool,
    /// Never install a Rust target or zig; say how to instead
    #[arg(long, env = "CROSSDOCK_NO_INSTALL", value_parser = clap::builder::FalseyValueParser::new())]
    no_install: bool,
}

pub fn run(common: &Common, args: &Args) -> Result<()> {
    let file = common.config_path()?;
    let config = Config::load(&file)?;
    let matrix = config.matrix();
    let targets = places::targets(&args.targets, &matrix)?;
    if let Some(target) = targets.iter().find(|target| !matrix.contains(target)) {
        bail!(
            config.targets.error(format_args!("{target} is not among the targets; add it first"))
        );
    }
    let publishing = PublishOptions {
        trusts_unsigned: args.trust_unsigned,
        ..PublishOptions::new(&config, &args.to, args.dry_run)
    };
    let from = args.from.as_deref().map(open_from).transpose()?;
    let has_own =
        config.publish.iter().any(|entry| kind_of(entry).is_ok_and(|(kind, _)| kind.takes_files()));
    let mut destinations = match args.from.as_deref() {
        Some(_) if !args.publish => Vec::new(),
        from => {
            places::file_destinations(&publishing, from.filter(|_| !has_own && args.to.is_empty()))?
        }
    };
    let is_registry = |it: &Chosen| it.destination.tier() == Tier::Files;
    if args.publish && has_own {
        destinations.extend(publishing.repositories()?);
        destinations
            .extend(publishing.open_those(false)?.into_iter().filter(|it| !is_registry(it)));
        destinations.extend(publishing.taps());
    }
    if args.images {
        let mut registries = publishing.open_those(false)?;
        registries.retain(is_registry);
        ensure!(
            !registries.is_empty(),
            usage(
                "--images needs a `registry:` destination in release.yaml, and any --to must name it"
            )
        );
        destinations.extend(registries);
    }
    let out = common.out.as_ref().map(|_| common.out_dir()).transpose()?;
    let report = backfill::run(&Backfill {
        publishing: &publishing,
        file: &file,
        subject: &AuditedProject::of(&config, &file)?,
        from: from.as_deref(),
        destinations: &destinations,
        targets: if targets.is_empty() { &matrix } else { &targets },
        versions: &args.versions,
        out: out.as_deref(),
        publish: args.publish,
        images: args.images,
        current_config: args.current_config,
        current_toolchain: args.current_toolchain,
        signers: &if args.publish { sign::signers(&config, true)? } else { Vec::new() },
        options: &Options {
            install: !args.no_install,
            wants_clean_tree: false,
            ..Options::new(common.jobs())
        },
        transfers: &common.transfers()?,
    })?;
    common.print(&report)?;
    report.check()
}
