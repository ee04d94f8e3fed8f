//! Audits, adoption and backfills.

mod backfill;
mod foreign;
mod peers;
mod stack;
mod story;
mod table;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Project, Run, tree};

const OLD: [&str; 2] = ["linux/amd64", "darwin/amd64"];
const ALL: [&str; 4] = ["linux/amd64", "darwin/amd64", "linux/arm64", "darwin/arm64"];
const SITE: &str = "publish: [{dir: ../site}]\n";

/// A release.yaml of prebuilt programs.
fn config(targets: &[&str], binaries: &[&str], more: &str) -> String {
    let entry =
        |name| format!("  - {{name: {name}, prebuilt: 'vendor/{{{{ target }}}}/{name}'}}\n");
    let entries: String = binaries.iter().map(entry).collect();
    format!("project: acme\ntargets: [{}]\nbinaries:\n{entries}{more}", targets.join(", "))
}

/// `acme`, with these versions published for amd64, and arm64 added to release.yaml since.
fn history(versions: &[&str], more: &str) -> Project {
    history_with(versions, more, &[])
}

fn history_with(versions: &[&str], more: &str, env: &[(&str, &str)]) -> Project {
    let project = Project::new(&config(&OLD, &["acme"], more));
    for version in versions {
        project.vendor(&ALL, &["acme"], version).tag(&format!("v{version}")).release(&[]);
        with_env(&project, &["publish"], env).ok();
    }
    project.write("release.yaml", config(&ALL, &["acme"], more)).commit("Add arm64");
    project
}

fn with_env(project: &Project, args: &[&str], env: &[(&str, &str)]) -> Run {
    crate::support::run(project.command(args).envs(env.iter().copied()))
}

fn site(project: &Project) -> BTreeMap<String, String> {
    tree(&project.path("../site"))
}

/// The files of `before` that have changed or gone.
fn changed(project: &Project, before: &BTreeMap<String, String>) -> Vec<String> {
    let now = site(project);
    before
        .iter()
        .filter(|(name, was)| now.get(*name) != Some(was))
        .map(|(n, _)| n.clone())
        .collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is no string"))
}

/// The first table of `audit --json`: `VERSION STATE STATE …` for each version.
fn rows(run: &Run) -> Vec<String> {
    let row = |row: &Value| {
        let cells = row["targets"].as_array().unwrap().iter().map(|cell| text(&cell["state"]));
        [text(&row["version"])].into_iter().chain(cells).collect::<Vec<_>>().join(" ")
    };
    run.json()["projects"][0]["versions"].as_array().unwrap().iter().map(row).collect()
}

/// `VERSION STATE` for each version of `backfill --json` or `adopt --json`.
fn outcomes(run: &Run) -> Vec<String> {
    let line = |each: &Value| format!("{} {}", text(&each["version"]), text(&each["state"]));
    run.json()["versions"].as_array().unwrap().iter().map(line).collect()
}
