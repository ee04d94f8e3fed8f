//! `crossdock release`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
use indicatif::DecimalBytes;

use super::{Common, Selection};
use crate::check::summary::JobReport;
use crate::model::manifest::Manifest;
use crate::release::{self, Options, Released};
use crate::support::files::shown;
use crate::support::{text, ui};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// After a failure, go on with what doesn't need it, and report every failure
    #[arg(short, long)]
    keep_going: bool,
    /// Never install a Rust target or zig; say how to instead
    #[arg(long, env = "CROSSDOCK_NO_INSTALL", value_parser = clap::builder::FalseyValueParser::new())]
    no_install: bool,
    /// Say why each step runs
    #[arg(long)]
    explain: bool,
    /// Write a trace of the steps, for Chrome or Perfetto
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write each target's result to FILE, for `crossdock summary`
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

pub fn run(common: &Common, args: Args) -> Result<()> {
    let (began, out) = (Instant::now(), common.out_dir()?);
    let Args { selection, keep_going, no_install, explain, trace, report } = args;
    let options =
        Options { keep_going, install: !no_install, explain, trace, ..Options::new(common.jobs()) };
    let released = common.config_path().and_then(|file| {
        release::run(common.load_config()?, &file, &out, &selection.request(), &options)
    });
    if let Some(file) = report {
        JobReport::of_build(released.as_ref().map(|it| &it.manifest), keep_going).write(&file)?;
    }
    let Released { manifest, steps, .. } = released?;
    if common.json {
        let mut json = serde_json::to_value(&manifest)?;
        json["steps"] = serde_json::to_value(&steps)?;
        ui::print_json(&json)?;
    } else {
        ui::print(table(&manifest))?;
    }
    say_what_libraries_need(&manifest);
    let ran = steps.iter().filter(|step| step.reason.is_some()).count();
    let part = if manifest.complete { "" } else { "part of " };
    let (Manifest { project, version, .. }, seconds) = (&manifest, began.elapsed().as_secs_f64());
    ui::say(
        "Released",
        format_args!(
            "{part}{project} {version} to {} in {seconds:.1}s; {ran} of {} steps ran",
            shown(&out),
            steps.len()
        ),
    );
    Ok(())
}

/// Archives, packages and images by target, with their sizes.
fn table(manifest: &Manifest) -> String {
    let mut rows: BTreeMap<(bool, String), Vec<u64>> = BTreeMap::new();
    for artifact in &manifest.artifacts {
        let image = artifact.name.strip_prefix("images/").and_then(|rest| rest.split('/').next());
        let row = match (artifact.bundle(), image) {
            (Some(bundle), _) => (false, bundle.group),
            (None, Some(image)) => (true, format!("image {image}")),
            (None, None) => continue,
        };
        if let Some(column) =
            manifest.targets.iter().position(|target| Some(target) == artifact.target.as_ref())
        {
            rows.entry(row).or_insert_with(|| vec![0; manifest.targets.len()])[column] +=
                artifact.size;
        }
    }
    let cell = |size: u64| if size == 0 { "-".to_owned() } else { DecimalBytes(size).to_string() };
    let head = [String::new()]
        .into_iter()
        .chain(manifest.targets.iter().map(ToString::to_string))
        .collect();
    let body = rows
        .into_iter()
        .map(|((_, name), sizes)| [name].into_iter().chain(sizes.into_iter().map(cell)).collect());
    text::table(&[head].into_iter().chain(body).collect::<Vec<_>>())
}

fn say_what_libraries_need(manifest: &Manifest) {
    let binaries = manifest.bundles().flat_map(|(_, bundle)| bundle.binaries);
    let lines = binaries.filter_map(|binary| {
        let (needs, glibc) = (binary.debian.as_ref()?, binary.found.glibc?);
        let packages = text::join(needs.packages.keys(), ", ");
        Some(format!(
            "{} loads {packages}, and with Debian's builds of those needs glibc {glibc}",
            binary.name
        ))
    });
    BTreeSet::from_iter(lines).iter().for_each(|line| ui::say("Linked", line));
}
