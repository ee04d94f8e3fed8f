//! `crossdock smoke`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{Common, places};
use crate::check::smoke::{self, NoRelease, SmokeReport, Status, TestedRelease, gate};
use crate::check::summary::{JobReport, Stage};
use crate::model::config::Config;
use crate::model::target::{Target, suggest_known};
use crate::model::version::{self, Version};
use crate::setup::ci;
use crate::support::error::usage;
use crate::support::{files, ui};

#[derive(clap::Args)]
pub struct Args {
    /// A dist folder, or a published folder or URL [default: dist]
    #[arg(long, value_name = "DIR_OR_URL")]
    from: Option<String>,
    /// Test what users download, at the destination that release.yaml has for them
    #[arg(long, conflicts_with = "from")]
    published: bool,
    /// The published version to test [default: the latest]
    #[arg(long, value_name = "V", value_parser = version::parse)]
    version: Option<Version>,
    /// Test only this target, or `host`; repeatable
    #[arg(long, value_name = "T", value_delimiter = ',')]
    target: Vec<String>,
    /// Fail unless this target's programs really ran; repeatable
    #[arg(long, value_name = "T", value_delimiter = ',')]
    require: Vec<String>,
    /// Also write the results to FILE, as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Also write the results to FILE, for `crossdock summary`
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

fn read_targets(written: &[String]) -> Result<Vec<Target>> {
    let read = |text: &String| {
        if text.eq_ignore_ascii_case("host") {
            Ok(Target::host())
        } else {
            text.parse().map_err(usage)
        }
    };
    written.iter().map(read).collect()
}

pub fn run(common: &Common, args: &Args) -> Result<()> {
    let (tested, stage) =
        (test(common, args), if args.published { Stage::Published } else { Stage::Smoke });
    if let Some(file) = &args.report {
        match &tested {
            Ok(Some((source, report))) => JobReport::of_smoke(stage, &source.manifest, report),
            Ok(None) => JobReport::new(stage, None),
            Err(error) => JobReport::of_error(stage, error),
        }
        .write(file)?;
    }
    tested?.map_or(Ok(()), |(_, report)| show(common, args, &report))
}

/// None before the first release.
fn open(
    common: &Common,
    args: &Args,
    config: Option<&Config>,
    needed: &[Target],
) -> Result<Option<TestedRelease>> {
    let version = args.version.as_ref();
    if !args.published {
        return Ok(Some(match &args.from {
            Some(from) => TestedRelease::open(from, config, version, needed)?,
            None => TestedRelease::dist(&common.out_dir()?, version)?,
        }));
    }
    let config =
        config.ok_or_else(|| usage("--published needs a release.yaml; name it with --config"))?;
    match TestedRelease::published(config, version, needed) {
        Err(error) if version.is_none() && error.is::<NoRelease>() && !ci::has_released(config) => {
            ui::warn(format_args!("there is no release to test yet: {error:#}"));
            Ok(None)
        }
        found => found.map(Some),
    }
}

fn test(common: &Common, args: &Args) -> Result<Option<(TestedRelease, SmokeReport)>> {
    let (mut targets, mut required) = (read_targets(&args.target)?, read_targets(&args.require)?);
    // Without a release.yaml, the default checks apply.
    let config = places::optional_config(common)?.map(|(config, _)| config);
    let needed = if targets.is_empty() { Vec::new() } else { [&targets[..], &required].concat() };
    let Some(source) = open(common, args, config.as_ref(), &needed)? else { return Ok(None) };
    let manifest = &source.manifest;
    if let Some(config) = config.as_ref().filter(|config| config.project.value != manifest.project)
    {
        return Err(config.project.error(format_args!(
            "the release is of {}; name that project's file with --config",
            manifest.project
        )));
    }
    for (target, written) in
        targets.iter_mut().zip(&args.target).chain(required.iter_mut().zip(&args.require))
    {
        if written.eq_ignore_ascii_case("host") {
            *target = target.best_among(&manifest.targets).unwrap_or(target).clone();
        } else if target.row().is_none()
            && !manifest.targets.contains(target)
            && !source.is_configured
        {
            return Err(usage(format!("unknown target `{written}`; {}", suggest_known(written))));
        }
    }
    if let Some(config) = &config {
        config.note_secrets(&manifest.version, &manifest.targets)?;
    }
    let report = smoke::run(&source, config.as_ref(), &targets, &required)?;
    let is_gated = config.is_some_and(|config| config.smoke.is_gate());
    if let Some(dist) = source.dist.as_ref().filter(|_| is_gated) {
        gate::record(dist, &report)?;
    }
    Ok(Some((source, report)))
}

fn show(common: &Common, args: &Args, report: &SmokeReport) -> Result<()> {
    if let Some(file) = &args.junit {
        files::write(&std::path::absolute(file)?, report.junit()?)?;
    }
    if common.json { ui::print_json(report) } else { ui::print(report.table()) }?;
    let failures = report.failures();
    ensure!(failures.is_empty(), "{}", failures.join("\nerror: "));
    if !report.targets.is_empty()
        && report.targets.iter().all(|target| target.status != Status::Ran)
    {
        ui::warn("nothing ran; --require makes that a failure");
    }
    Ok(())
}
