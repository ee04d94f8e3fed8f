//! `crossdock plan`.

use std::collections::HashMap;

use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::{Common, Selection};
use crate::manifest::{self, Kind};
use crate::plan::{Plan, Request, Work};
use crate::release::{self, Planned};
use crate::target::Target;
use crate::toolchain::Toolchains;
use crate::{image, smoke, text, ui};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Accept targets that only another kind of machine can build
    #[arg(long)]
    any_host: bool,
}

#[derive(Serialize)]
struct File<'a> {
    name: String,
    kind: Kind,
    target: Option<&'a Target>,
    /// The paths inside an archive; an image's platforms.
    contents: Vec<String>,
}

pub fn run(common: &Common, args: &Args) -> Result<()> {
    let request = Request { any_host: args.any_host, ..args.selection.request() };
    let planned = Planned::load(&common.config_path()?, &common.out_dir()?, &request)?;
    let installers = release::installers(&planned)?.into_iter().map(|(name, _)| name);
    let Planned { plan, config, .. } = planned;
    smoke::validate(&config, &release::describe(&plan, Vec::new()))?;
    // This asks the compilers about targets that are not in the table.
    Toolchains::probe(&plan)?;
    plan.warnings.iter().for_each(ui::warn);
    let (identity, files) = (&plan.identity, files(&plan, installers));
    if common.json {
        return ui::print_json(&json!({
            "project": identity.project,
            "version": identity.version,
            "snapshot": identity.snapshot,
            "tag": identity.tag,
            "commit": identity.commit,
            "dirty": identity.dirty,
            "config_digest": plan.config_digest,
            "targets": plan.targets,
            "complete": plan.complete,
            "artifacts": files,
            "steps": plan.steps.iter().map(|step| json!({ "name": step.label })).collect::<Vec<_>>(),
        }));
    }
    let kind = if identity.snapshot { " (a snapshot)" } else { "" };
    let targets = text::count(plan.targets.len(), "target");
    ui::say(
        "Planned",
        format_args!("{} {}{kind} for {targets}", identity.project, identity.version),
    );
    let inside =
        |file: &File| file.contents.iter().map(|path| format!("    {path}\n")).collect::<String>();
    let lines: String =
        files.iter().map(|file| format!("{}\n{}", file.name, inside(file))).collect();
    ui::print(format_args!("{lines}{}\n", manifest::FILE_NAME))
}

fn files(plan: &Plan, installers: impl Iterator<Item = String>) -> Vec<File<'_>> {
    let archives = plan.archives().map(|archive| File {
        name: archive.file.clone(),
        kind: Kind::ARCHIVE,
        target: Some(&archive.target),
        contents: archive.entries.iter().map(|entry| entry.path.clone()).collect(),
    });
    let platform = |need: &usize| match &plan.steps[*need].work {
        Work::Layer(layer) => Some(layer.platform.target.to_string()),
        _ => None,
    };
    let images = plan.images().map(|(step, image)| File {
        name: format!("{}/index.json", image::folder(&image.name)),
        kind: Kind::IMAGE,
        target: None,
        contents: step.needs.iter().filter_map(platform).collect(),
    });
    let targets: HashMap<_, _> = plan.archives().map(|each| (&each.file, &each.target)).collect();
    let checksums = plan.checksums.iter().map(|file| File {
        name: file.file.clone(),
        kind: Kind::CHECKSUMS,
        target: file.of.as_ref().and_then(|name| targets.get(name).copied()),
        contents: Vec::new(),
    });
    let companions = plan.companions().map(|(step, name, kind)| File {
        name: name.clone(),
        kind,
        target: step.target.as_ref(),
        contents: match &step.work {
            Work::Symbols(symbols) => symbols.entries.keys().cloned().collect(),
            _ => Vec::new(),
        },
    });
    let installers = installers.map(|name| File {
        name,
        kind: Kind::INSTALLER,
        target: None,
        contents: Vec::new(),
    });
    archives.chain(checksums).chain(images).chain(companions).chain(installers).collect()
}
