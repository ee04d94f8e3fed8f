//! `crossdock verify`.

use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::{Common, places};
use crate::check::verify::surroundings::Surroundings;
use crate::check::verify::{self, Problem};
use crate::destination::open_from;
use crate::model::manifest::{self, Manifest};
use crate::model::version::{self, Version};
use crate::remote::layout;
use crate::sign;
use crate::support::error::usage;
use crate::support::{text, ui};

#[derive(clap::Args)]
pub struct Args {
    /// Also build the release again in another folder, and compare
    #[arg(long)]
    rebuild: bool,
    /// Check a published version instead: a folder, or an https, s3, github, gitea, gitlab or docker URL
    #[arg(long, value_name = "DIR_OR_URL", conflicts_with = "rebuild")]
    from: Option<String>,
    /// The published version [default: the latest]
    #[arg(long, value_name = "V", value_parser = version::parse, requires = "from")]
    version: Option<Version>,
    /// The published project [default: release.yaml's, else the only one there]
    #[arg(long, value_name = "NAME", requires = "from")]
    project: Option<String>,
}

pub fn run(common: &Common, args: &Args) -> Result<()> {
    let out = match &args.from {
        None => common.out_dir()?,
        Some(from) if from.starts_with("docker://") => return pushed(common, args, from),
        Some(from) if Path::new(from).join(manifest::FILE_NAME).is_file() => from.into(),
        Some(from) => return published(common, args, from),
    };
    let manifest = Manifest::load(&out)?;
    let Manifest { project, version, .. } = &manifest;
    ensure!(
        args.version.iter().all(|asked| asked == version)
            && args.project.iter().all(|asked| asked == project),
        usage(format!("that folder holds {project} {version}; leave out --version and --project"))
    );
    let mut problems = verify::folder(&out, &manifest)?;
    if args.rebuild && problems.is_empty() {
        problems = verify::rebuild::run(&common.config_path()?, &out, &manifest, common.jobs())?;
    }
    report(common, &manifest, &problems, args.rebuild)
}

fn pushed(common: &Common, args: &Args, from: &str) -> Result<()> {
    let reference = from.parse().map_err(|error| usage(format!("--from: {error:#}")))?;
    let built = common.out_dir().and_then(|out| Manifest::load(&out)).ok();
    let verify::pushed::Checked { name, version, blobs, problems } = common
        .transfers()?
        .install(|| verify::pushed::check(reference, args.version.as_ref(), built.as_ref()))?;
    conclude(common, (&name, &version), &problems, &format!("{blobs} blobs match their digests"))
}

fn published(common: &Common, args: &Args, from: &str) -> Result<()> {
    let store = open_from(from)?;
    let config = places::optional_config(common)?.map(|(config, _)| config);
    let config =
        config.filter(|config| args.project.as_ref().is_none_or(|name| *name == *config.project));
    let project = match config.as_ref().map(|config| &*config.project).or(args.project.as_ref()) {
        Some(name) => name.clone(),
        None => match &Vec::from_iter(store.projects()?)[..] {
            [only] => only.clone(),
            [] => bail!(usage("there is no release.yaml here; name the project with --project")),
            all => bail!(usage(format!("choose one of {} with --project", all.join(", ")))),
        },
    };
    let signers = config.as_ref().map_or(Ok(Vec::new()), sign::checkers)?;
    let mut found = verify::published::find(&*store, &project, args.version.as_ref())?;
    let mut problems =
        common.transfers()?.install(|| verify::published::check(&*store, &found, &signers));
    // A damaged index is among the problems already.
    let holdings = store.holdings(&project).unwrap_or_default();
    if let Some(standing) = holdings.standing(&found.manifest.version) {
        let versions = [(&found.manifest, standing)];
        let others = Surroundings::new(config.as_ref()).inspect(&*store, Some(from), &versions)?;
        problems
            .extend(others.into_iter().map(|it| Problem { name: it.place, problem: it.problem }));
    }
    // Images are not among the published files, so they are not counted.
    found.manifest.artifacts = layout::files(&found.manifest).cloned().collect();
    report(common, &found.manifest, &problems, false)
}

fn report(common: &Common, manifest: &Manifest, problems: &[Problem], rebuilt: bool) -> Result<()> {
    let how = if rebuilt { ", and were built again alike" } else { "" };
    let success = format!("{} files match the manifest{how}", manifest.artifacts.len());
    conclude(common, (&manifest.project, &manifest.version), problems, &success)
}

fn conclude(
    common: &Common,
    (project, version): (&str, &Version),
    problems: &[Problem],
    success: &str,
) -> Result<()> {
    if common.json {
        let ok = problems.is_empty();
        ui::print_json(
            &serde_json::json!({ "project": project, "version": version, "ok": ok, "problems": problems }),
        )?;
    } else if problems.is_empty() {
        ui::print(format_args!("{project} {version}: {success}\n"))?;
    }
    if !problems.is_empty() {
        let lines = problems.iter().map(|Problem { name, problem }| format!("  {name}: {problem}"));
        bail!("{project} {version} does not verify:\n{}", text::join(lines, "\n"));
    }
    Ok(())
}
