//! `crossdock summary`.

use std::path::PathBuf;

use anyhow::{Result, bail};

use super::Common;
use crate::check::summary::{JobReport, Summary};
use crate::support::ui;

#[derive(clap::Args)]
pub struct Args {
    /// The folder with the files that `release --report` and `smoke --report` wrote
    #[arg(value_name = "DIR")]
    reports: PathBuf,
}

pub fn run(common: &Common, args: &Args) -> Result<()> {
    let config = common.load_config()?;
    // There is no folder if every job has died early.
    let entries = std::fs::read_dir(&args.reports).into_iter().flatten().flatten();
    let mut files = Vec::from_iter(entries.map(|entry| entry.path()));
    files.retain(|file| file.extension().is_some_and(|ending| ending == "json"));
    files.sort();
    let reports = files.iter().map(|file| JobReport::read(file)).collect::<Result<Vec<_>>>()?;
    let summary = Summary { project: &config.project, targets: config.matrix(), reports: &reports };
    if common.json { ui::print_json(&reports) } else { ui::print(summary.markdown()) }?;
    summary
        .verdict()
        .map_or(Ok(()), |verdict| bail!("{verdict}; see the summary and the jobs' logs"))
}
