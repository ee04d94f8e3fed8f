//! Writes CI workflows from the matrix, out of the templates in templates/ci.

mod machines;
mod publishing;
mod tools;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::Serialize;

use crate::model::config::{CiEntry, Config};
use crate::support::error::usage;
use crate::support::files::{shown, slashed};
use machines::{Job, Machine};
use publishing::Publishing;
use tools::JobTools;

/// Starts every file that is ours to replace.
pub const MARK: &str = "# Written by `crossdock ci`";
/// Off the hour, when the services are least busy.
const NIGHTLY: &str = "23 3 * * *";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Service {
    Github,
    Gitlab,
}

/// A workflow's file, and its text; none where the file is not wanted.
pub struct Workflow {
    pub path: PathBuf,
    pub text: Option<String>,
}

/// What the templates see.
#[derive(Serialize)]
struct WorkflowVars<'a> {
    mark: &'static str,
    project: &'a str,
    /// The path of release.yaml from the top of the repository, and the flag that names it.
    file: String,
    config: String,
    tag_prefix: &'a str,
    cron: Option<String>,
    image: Option<&'a str>,
    secrets: Vec<&'a str>,
    usual: Machine,
    builds: Vec<Job>,
    smokes: Vec<Job>,
    tools: JobTools,
    publishing: Publishing,
}

impl Service {
    /// The release workflow's file, then the nightly one's where that is another.
    pub fn files(self, top: &Path, project: &str) -> Vec<PathBuf> {
        let names: &[&str] = match self {
            Self::Github => &[".github/workflows/*-release.yml", ".github/workflows/*-nightly.yml"],
            Self::Gitlab => &[".gitlab/*-release.yml"],
        };
        names.iter().map(|name| top.join(name.replace('*', project))).collect()
    }
}

/// The workflows for the project in `file`, in the repository at `top`.
pub fn workflows(
    service: Service,
    config: &Config,
    file: &Path,
    top: &Path,
) -> Result<Vec<Workflow>> {
    let ci = &config.ci;
    let file = slashed(file.strip_prefix(top)?);
    check_names(config, &file)?;
    let matrix = config.matrix();
    for by_target in [&ci.install, &ci.setup, &ci.build_on, &ci.smoke_on].into_iter().flatten() {
        by_target.blame(by_target.check(&matrix))?;
    }
    if matrix.is_empty() {
        return Err(config.targets.error("there is no target; list one, such as linux/amd64"));
    }
    let builds: Vec<Job> =
        config.targets.iter().map(|e| machines::build(service, config, e)).collect();
    let smokes: Vec<Job> = matrix.iter().flat_map(|t| machines::smoke(service, ci, t)).collect();
    let others = builds.iter().chain(&smokes).map(|job| job.machine.os.as_str());
    let systems: BTreeSet<&str> = others.chain(["linux"]).collect();
    let context = WorkflowVars {
        mark: MARK,
        project: &config.project,
        config: match &*file {
            "release.yaml" | "release.yml" => String::new(),
            // Single quotes mean the same to sh and PowerShell.
            file if file.contains(' ') => format!(" --config '{file}'"),
            file => format!(" --config {file}"),
        },
        file,
        tag_prefix: &config.tag_prefix,
        cron: cron(ci)?,
        image: ci.image.as_ref().map(|image| image.as_str()),
        secrets: ci.secrets.iter().map(|name| name.as_str()).collect(),
        usual: machines::usual(service),
        tools: JobTools::new(config, top, &systems)?,
        publishing: Publishing::new(config)?,
        builds,
        smokes,
    };
    let workflow = |(index, path): (usize, PathBuf)| {
        let nightly = index == 1;
        let wanted = !nightly || context.cron.is_some();
        Ok(Workflow { path, text: wanted.then(|| render(service, &context, nightly)).transpose()? })
    };
    service.files(top, &config.project).into_iter().enumerate().map(workflow).collect()
}

fn render(service: Service, context: &WorkflowVars, nightly: bool) -> Result<String> {
    let mut jinja = Environment::new();
    jinja.set_undefined_behavior(UndefinedBehavior::Strict);
    jinja.set_auto_escape_callback(|_| AutoEscape::None);
    jinja.add_filter("yaml", |text: &str| crate::support::yaml::quote(text));
    // GitHub's expressions look like Jinja's, so the template asks for them.
    jinja.add_function("gh", |expression: &str| format!("${{{{ {expression} }}}}"));
    jinja.add_global("nightly", nightly);
    let template = match service {
        Service::Github => include_str!("../../../templates/ci/github.yml"),
        Service::Gitlab => include_str!("../../../templates/ci/gitlab.yml"),
    };
    let context = minijinja::value::Serde(context);
    let text = jinja.render_str(&template.replace("\r\n", "\n"), context)?;
    // Macros leave empty lines behind, so the templates mark those that they want.
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    Ok(lines.map(|line| if line == "~" { "\n".into() } else { format!("{line}\n") }).collect())
}

/// These go into shell lines of three systems, file names and patterns, so they must be plain.
fn check_names(config: &Config, file: &str) -> Result<()> {
    let is_plain = |text: &str, more: &str| {
        !text.starts_with('-')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
    };
    config.project.blame(crate::plan::check_name(&config.project))?;
    if !is_plain(file, "._-+/ ") {
        let file = shown(Path::new(file));
        return Err(usage(format!(
            "a workflow can't name {file}; use letters, digits and . _ + -"
        )));
    }
    if !is_plain(&config.tag_prefix, "._-/@") {
        return Err(usage(
            "a workflow can't match this `tag_prefix`; use letters, digits and . _ - / @",
        ));
    }
    match config.ci.secrets.iter().find(|name| name.is_empty() || !is_plain(name, "_")) {
        Some(name) => Err(name.error("a secret's name has only letters, digits and _")),
        None => Ok(()),
    }
}

fn cron(ci: &CiEntry) -> Result<Option<String>> {
    let Some(written) = &ci.nightly else { return Ok(Some(NIGHTLY.into())) };
    let is_field =
        |field: &str| field.chars().all(|c| c.is_ascii_alphanumeric() || "*/,-".contains(c));
    let fields: Vec<&str> = written.split_whitespace().collect();
    match crate::support::yaml::boolean(written) {
        Some(is_wanted) => Ok(is_wanted.then(|| NIGHTLY.into())),
        _ if fields.len() == 5 && fields.iter().copied().all(is_field) => {
            Ok(Some(fields.join(" ")))
        }
        _ => Err(written.error(format_args!("write a cron line like \"{NIGHTLY}\", or false"))),
    }
}
