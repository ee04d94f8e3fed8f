//! `crossdock ci`.

use std::path::Path;

use anyhow::{Result, ensure};
use serde_json::json;

use super::Common;
use crate::model::config::Config;
use crate::setup::ci::{self, GITLAB_ENTRY, MARK, Service, Workflow};
use crate::setup::pin;
use crate::support::error::usage;
use crate::support::files::{self, shown, slashed};
use crate::support::{text, ui};

#[derive(clap::Args)]
pub struct Args {
    /// [default: those that have workflows already; else gitlab beside a .gitlab-ci.yml; else github]
    #[arg(ignore_case = true, value_name = "SERVICE")]
    services: Vec<Service>,
    /// Write nothing, and fail if a workflow is missing or out of date
    #[arg(long)]
    check: bool,
}

pub fn run(common: &Common, args: &Args) -> Result<()> {
    let file = common.config_path()?;
    let config = Config::load(&file)?;
    let Some(top) = crate::support::git::top(&file) else {
        return Err(usage(format!("{} is in no git repository; run `git init`", shown(&file))));
    };
    let (mut workflows, mut lacks, pin) = (Vec::new(), Vec::new(), ci::pin(&config, top)?);
    if let Some(pin) = pin.as_ref().filter(|_| !pin::path(top).exists()) {
        workflows.push(Workflow { path: pin::path(top), text: Some(pin.to_string()) });
    }
    for service in services(args, top, &config.project) {
        let (own, lacking) = ci::workflows(service, &config, (&file, top), pin.as_ref())?;
        lacks.extend(lacking);
        let entry = (service == Service::Gitlab).then(|| gitlab_entry(top, &own[0].path)).flatten();
        workflows.extend(own.into_iter().chain(entry));
    }
    let mut stale = Vec::new();
    for workflow in &workflows {
        let present = read(&workflow.path);
        match (present, &workflow.text) {
            (present, wanted) if present == *wanted => {}
            (Some(present), None) if !present.starts_with(MARK) => {}
            (Some(present), _) if !present.starts_with(MARK) => {
                let path = shown(&workflow.path);
                return Err(usage(format!(
                    "{path} was not written by crossdock; rename or delete it"
                )));
            }
            _ => stale.push(workflow),
        }
    }
    for Workflow { path, text } in stale.iter().filter(|_| !args.check) {
        match text {
            Some(text) => files::write(path, text)?,
            None => fs_err::remove_file(path)?,
        }
        ui::say(if text.is_some() { "Wrote" } else { "Removed" }, shown(path));
    }
    if !args.check {
        lacks.iter().for_each(ui::warn_once);
    }
    let stale: Vec<String> = stale.iter().map(|workflow| shown(&workflow.path)).collect();
    if common.json {
        ui::print_json(&json!({ "out_of_date": stale }))?;
    }
    if stale.is_empty() {
        ui::say("Fresh", "the workflows agree with release.yaml");
    }
    ensure!(
        !args.check || stale.is_empty(),
        "out of date: {}; run this again without --check, and commit the result",
        text::join(&stale, ", ")
    );
    Ok(())
}

/// A file's text, whatever an editor or git did to its line endings.
fn read(path: &Path) -> Option<String> {
    let bytes = std::fs::read(path).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

fn services(args: &Args, top: &Path, project: &str) -> Vec<Service> {
    let all = [Service::Github, Service::Gitlab].into_iter();
    let is_written = |service: &Service| {
        read(&service.files(top, project)[0]).is_some_and(|text| text.starts_with(MARK))
    };
    let chosen: Vec<Service> = match args.services.as_slice() {
        [] => all.filter(is_written).collect(),
        named => all.filter(|service| named.contains(service)).collect(),
    };
    let usual = if top.join(GITLAB_ENTRY).exists() { Service::Gitlab } else { Service::Github };
    if chosen.is_empty() { vec![usual] } else { chosen }
}

/// The entry file to write, where there is none. One that is there is never edited.
fn gitlab_entry(top: &Path, ours: &Path) -> Option<Workflow> {
    let (path, ours) = (top.join(GITLAB_ENTRY), slashed(ours.strip_prefix(top).ok()?));
    let include = format!("include:\n  - local: {ours}\n");
    let Some(present) = read(&path) else { return Some(Workflow { path, text: Some(include) }) };
    if !present.contains(&ours) && !present.contains(".gitlab/*") {
        let lines = match present.lines().position(|line| line.starts_with("include:")) {
            Some(at) => format!(
                "this in the list under its `include:`, at line {}\n  - local: {ours}",
                at + 1
            ),
            None => format!("this\n{include}"),
        };
        ui::warn(format_args!("GitLab won't run {ours} until {GITLAB_ENTRY} has {lines}"));
    }
    None
}
