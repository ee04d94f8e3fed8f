//! The flags that say where published versions are, and which are meant.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Common;
use crate::destination::files::FileDestination;
use crate::destination::{Chosen, PublishOptions, open_from};
use crate::model::config::Config;
use crate::model::target::{Target, suggest_known};
use crate::publish::PublishReport;
use crate::support::error::usage;

pub const VERSION_HELP: &str =
    "Only this version, or a range: 1.4, 1.2.0..1.4.0, '>=1.2, <2'; may be repeated";

/// Flags of the commands that write to destinations.
#[derive(clap::Args)]
pub struct Destinations {
    /// Only the destination with this `name`, which defaults to its kind (repeatable)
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
        work: impl FnOnce(&PublishOptions) -> Result<PublishReport> + Send,
    ) -> Result<()> {
        let config = common.load_config()?;
        let channel = self.channel.as_deref();
        let publishing =
            PublishOptions { channel, ..PublishOptions::new(&config, &self.to, self.dry_run) };
        let report = common.transfers()?.install(|| work(&publishing))?;
        common.print(&report)
    }
}

/// release.yaml and its path, unless there is none and none was named.
pub fn optional_config(common: &Common) -> Result<Option<(Config, PathBuf)>> {
    match common.config_path() {
        Ok(file) => Ok(Some((Config::load(&file)?, file))),
        Err(error) if common.config.is_some() => Err(error),
        Err(_) => Ok(None),
    }
}

/// Reads `--target`. One that is neither in the table nor in `matrix` is taken for a typo.
pub fn targets(written: &[String], matrix: &[Target]) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    for text in written {
        let target = match text.eq_ignore_ascii_case("host") {
            true => Target::host().best_among(matrix).cloned().unwrap_or_else(Target::host),
            false => text.parse().map_err(|error| usage(format!("--target: {error}")))?,
        };
        ensure!(
            target.row().is_some() || matrix.contains(&target),
            usage(format!("--target: unknown target `{text}`; {}", suggest_known(text)))
        );
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    Ok(targets)
}

/// The place that `--from` names, or else the destinations of release.yaml that take files.
pub fn file_destinations<'a>(
    options: &PublishOptions<'a>,
    from: Option<&str>,
) -> Result<Vec<Chosen<'a>>> {
    if let Some(from) = from {
        return Ok(vec![Chosen::plain(Box::new(FileDestination::at(open_from(from)?)))]);
    }
    let chosen = options.open_those(true)?;
    ensure!(
        !chosen.is_empty(),
        usage("release.yaml has no destination for files; say where the releases are with --from")
    );
    Ok(chosen)
}
