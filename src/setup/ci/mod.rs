//! Writes CI workflows from the matrix, out of the templates in templates/ci.

mod advice;
mod gitlab;
mod jobs;
mod machines;
mod publishing;
mod service;
mod tools;
mod variables;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use minijinja::{AutoEscape, Environment, UndefinedBehavior};
use serde::Serialize;

pub use gitlab::ENTRY as GITLAB_ENTRY;
pub use service::Service;

use super::pin::{self, Pin, WHAT_TO_SET};
use crate::model::config::{CiEntry, Config, PackageEntry};
use crate::model::version;
use crate::support::error::usage;
use crate::support::files::{shown, slashed};
use crate::support::git::git;
use gitlab::UsersPipeline;
use jobs::Job;
use machines::Machine;
use publishing::Publishing;
use tools::JobTools;
use variables::needed_by;

/// Starts every file that is ours to replace.
pub const MARK: &str = "# Written by `crossdock ci`";
/// Off the hour, when the services are least busy.
const NIGHTLY: &str = "23 3 * * *";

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
    /// `ci.secrets`, and the variables of the build's and the smoke tests' templates.
    secrets: Vec<&'a str>,
    build_variables: BTreeSet<String>,
    smoke_variables: BTreeSet<String>,
    /// The smoke tests may run the repository's own scripts.
    has_scripts: bool,
    pipeline: UsersPipeline,
    usual: Machine,
    builds: Vec<Job>,
    smokes: Vec<Job>,
    tools: JobTools,
    publishing: Publishing,
}

/// The crossdock that the jobs install, unless they have another way to get one.
pub fn pin(config: &Config, top: &Path) -> Result<Option<Pin>> {
    if config.ci.install.is_some() || (tools::has_xtask(top) && !pin::path(top).exists()) {
        return Ok(None);
    }
    let pin = Pin::load_or_make(&pin::path(top))?;
    ensure!(
        pin.has_origin(),
        usage(format!(
            "{WHAT_TO_SET}; or add to release.yaml\nci:\n  install: A COMMAND THAT PUTS crossdock ON PATH"
        ))
    );
    Ok(Some(pin))
}

/// Whether the highest stable tag had our workflows, so that they must have published it.
pub fn has_released(config: &Config) -> bool {
    let Some(top) = config.top() else { return true };
    let tags = git(top, &["tag", "--list"]).unwrap_or_default();
    let versions =
        tags.lines().filter_map(|tag| Some((version::from_tag(tag, &config.tag_prefix)?, tag)));
    let Some((_, tag)) = versions.filter(|(version, _)| version.pre.is_empty()).max() else {
        return false;
    };
    [Service::Github, Service::Gitlab].into_iter().any(|service| {
        let file = slashed(&service.files(Path::new(""), &config.project)[0]);
        git(top, &["cat-file", "blob", &format!("refs/tags/{tag}:{file}")])
            .is_ok_and(|it| it.contains(MARK))
    })
}

/// The workflows for the project in `file`, in the repository at `top`, and what they still lack.
pub fn workflows(
    service: Service,
    config: &Config,
    (file, top): (&Path, &Path),
    pin: Option<&Pin>,
) -> Result<(Vec<Workflow>, Vec<String>)> {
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
    let builds = config.targets.iter().map(|entry| machines::build(service, config, entry));
    let smokes = config.targets.iter().flat_map(|entry| machines::smoke(service, config, entry));
    let (builds, smokes) =
        (jobs::group(builds.collect(), ci.split), jobs::group(smokes.collect(), ci.split));
    let cron = cron(ci)?;
    // The summary waits for each build, and for two tests on each machine.
    let needs = builds.len() + smokes.len() * if cron.is_some() { 2 } else { 0 };
    ensure!(
        service == Service::Github || needs.max(smokes.len() + 1) <= gitlab::MOST_NEEDS,
        usage(format!(
            "a job on GitLab can wait for only {} others; remove `ci.split`",
            gitlab::MOST_NEEDS
        ))
    );
    let others = builds.iter().chain(&smokes).map(|job| job.machine.os.as_str());
    let systems: BTreeSet<&str> = others.chain(["linux"]).collect();
    let runners = Vec::from_iter(config.targets.iter().filter_map(|entry| entry.runner.as_ref()));
    let is_signed =
        |it: &PackageEntry| it.key.is_some() || it.overrides.values().any(|it| it.key.is_some());
    let passphrase = config.packages.iter().any(|it| is_signed(it)).then_some("GPG_PASSPHRASE");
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
        cron,
        image: ci.image.as_ref().map(|image| image.as_str()),
        secrets: ci.secrets.iter().map(|name| name.as_str()).collect(),
        build_variables: needed_by(config)
            .into_iter()
            .chain(passphrase.map(String::from))
            .collect(),
        smoke_variables: needed_by(&(&config.smoke, &runners, &config.debian)),
        has_scripts: !config.smoke.scripts.is_empty() || !runners.is_empty(),
        pipeline: UsersPipeline::read(top),
        usual: machines::usual(service, ci),
        tools: JobTools::new(config, top, &systems, (service, pin))?,
        publishing: Publishing::new(config)?,
        builds,
        smokes,
    };
    let mut workflows = Vec::new();
    for (path, nightly) in service.files(top, &config.project).into_iter().zip([false, true]) {
        let wanted = !nightly || context.cron.is_some();
        workflows.push(Workflow {
            path,
            text: wanted.then(|| render(service, &context, nightly)).transpose()?,
        });
    }
    // It stays if it is not wanted, since another project of the repository may use it.
    let script = include_str!("../../../templates/ci/get-crossdock.sh").replace("\r\n", "\n");
    workflows
        .extend(pin.map(|_| Workflow { path: top.join(service.installer()), text: Some(script) }));
    let WorkflowVars { publishing, secrets, build_variables, smoke_variables, .. } = &context;
    let others = build_variables
        .iter()
        .chain(smoke_variables)
        .map(String::as_str)
        .chain(secrets.iter().copied());
    let variables = advice::variables(service, config, publishing, others);
    Ok((workflows, [publishing.lacks.clone(), advice::rivals(service, top), variables].concat()))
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
