//! `crossdock verify`.

use anyhow::{Result, bail};

use super::Common;
use crate::manifest::Manifest;
use crate::verify::{self, Problem};
use crate::{text, ui};

#[derive(clap::Args)]
pub struct Args {
    /// Also build the release again in another folder, and compare
    #[arg(long)]
    rebuild: bool,
}

pub fn run(common: &Common, args: &Args) -> Result<()> {
    let out = common.out_dir()?;
    let manifest = Manifest::load(&out)?;
    let mut problems = verify::folder(&out, &manifest)?;
    if args.rebuild && problems.is_empty() {
        problems = verify::rebuild::run(&common.config_path()?, &out, &manifest, common.jobs())?;
    }
    report(common, &manifest, &problems, args.rebuild)
}

fn report(common: &Common, manifest: &Manifest, problems: &[Problem], rebuilt: bool) -> Result<()> {
    let Manifest { project, version, artifacts, .. } = manifest;
    if common.json {
        let ok = problems.is_empty();
        ui::print_json(
            &serde_json::json!({ "project": project, "version": version, "ok": ok, "problems": problems }),
        )?;
    } else if problems.is_empty() {
        let how = if rebuilt { ", and were built again alike" } else { "" };
        ui::print(format_args!(
            "{project} {version}: {} files match the manifest{how}\n",
            artifacts.len()
        ))?;
    }
    if !problems.is_empty() {
        let lines = problems.iter().map(|Problem { name, problem }| format!("  {name}: {problem}"));
        bail!("{project} {version} does not verify:\n{}", text::join(lines, "\n"));
    }
    Ok(())
}
