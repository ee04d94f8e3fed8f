//! `crossdock plan`.

use std::collections::BTreeSet;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{Common, Selection};
use crate::build::toolchain::Toolchains;
use crate::check::smoke;
use crate::destination::{PublishOptions, holders_among};
use crate::history::succession;
use crate::model::config::Config;
use crate::model::manifest::{self, PackageType};
use crate::model::succession::{Deliverable, DeliverableForm};
use crate::model::version::base;
use crate::plan::{Output, Plan, Request, Work};
use crate::release::{Planned, Strays};
use crate::support::{http, text, ui};

/// How long a plan waits for the destinations, which it can do without.
const LONGEST_LOOK: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Say nothing of targets that only another kind of machine can build
    #[arg(long)]
    any_host: bool,
    /// Run the `before` hooks, if release.yaml names something that only they can make
    #[arg(long)]
    hooks: bool,
    /// Read no destination, and so say nothing of what the latest version has and this one lacks
    #[arg(long, env = "CROSSDOCK_OFFLINE", value_parser = clap::builder::FalseyValueParser::new())]
    offline: bool,
}

pub fn run(common: &Common, args: &Args) -> Result<()> {
    let mut request = Request { any_host: args.any_host, ..args.selection.request() };
    let (file, out) = (common.config_path()?, common.out_dir()?);
    let mut planned = match Planned::load(&file, &out, &request) {
        // The whole release may be planned anywhere, though parts of it are built elsewhere.
        Err(refusal) if !args.any_host && args.selection.targets.is_empty() => {
            request.any_host = true;
            Planned::load(&file, &out, &request)
                .inspect(|_| ui::warn(format_args!("{refusal:#}")))?
        }
        loaded => loaded?,
    };
    if args.hooks {
        planned = planned.after_hooks(&file, &out, &request)?;
    }
    Strays::find(&planned)?.check(&planned, false)?;
    let Planned { plan, config, .. } = planned;
    smoke::validate(&config, &plan.manifest(Vec::new()))?;
    // This asks the compilers about targets that are not in the table.
    Toolchains::probe(&plan)?;
    plan.warnings.iter().chain(&plan.unlocked).for_each(ui::warn);
    if !args.offline
        && plan.complete
        && let Some(losses) = losses(config, &plan)
    {
        ui::warn(format_args!("`publish` will refuse this release, since it {losses}"));
    }
    let (identity, files) = (&plan.identity, Vec::from_iter(plan.outputs()));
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
    let inside = |file: &Output| {
        file.contents.iter().map(|path| format!("    {path}\n")).collect::<String>()
    };
    let lines: String =
        files.iter().map(|file| format!("{}\n{}", file.name, inside(file))).collect();
    ui::print(format_args!("{lines}{}\n", manifest::FILE_NAME))
}

/// The archives, packages, images and other files that the plan makes.
fn deliverables(plan: &Plan) -> BTreeSet<Deliverable> {
    let mut all = Vec::new();
    for archive in plan.archives() {
        all.push(Deliverable::new(DeliverableForm::Archive, &archive.name, Some(&archive.target)));
    }
    for output in plan.outputs() {
        if let Some((format, package)) = PackageType::of(&output.kind).zip(output.package.as_ref())
        {
            let form = DeliverableForm::Package(format);
            all.push(Deliverable::new(form, &package.name, output.target.as_ref()));
        }
        let of = output.of.as_deref();
        all.extend(Deliverable::of_file(&output.kind, &output.name, of, output.target.as_ref()));
    }
    for step in &plan.steps {
        let Work::Image(image) = &step.work else { continue };
        let platforms = step.output.iter().flat_map(|output| &output.contents);
        for target in platforms.flat_map(|platform| platform.parse()) {
            all.push(Deliverable::new(DeliverableForm::Image, &image.name, Some(&target)));
        }
    }
    all.into_iter()
        .map(|it| it.without(&plan.identity.version, plan.identity.commit.as_deref()))
        .collect()
}

/// What the latest version has and the plan lacks, as far as the destinations can be read.
fn losses(config: Config, plan: &Plan) -> Option<String> {
    let after = deliverables(plan);
    // A snapshot stands for the next release.
    let version = (!plan.identity.snapshot).then(|| base(&plan.identity.version));
    let (sender, receiver) = mpsc::channel();
    http::stop_retrying();
    std::thread::spawn(move || {
        let options =
            PublishOptions { only_reads: true, ..PublishOptions::new(&config, &[], true) };
        let entries = options.entries().unwrap_or_default();
        let opened = Vec::from_iter(entries.into_iter().flat_map(|(entry, _)| options.open(entry)));
        let at = |holder| succession::at(holder, &config, version.as_ref(), after.clone()).ok()?;
        let successions = Vec::from_iter(holders_among(&opened).into_iter().filter_map(at));
        sender.send(succession::describe(&config, &successions))
    });
    receiver.recv_timeout(LONGEST_LOOK).ok()?
}
