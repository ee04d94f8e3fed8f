//! What the publish job needs, and where the nightly job finds the latest release.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use crate::destination::{Settings, kind_of};
use crate::model::config::{Config, PublishEntry, SignTool};
use crate::model::template::Vars;
use crate::support::yaml::At;

#[derive(Serialize)]
pub struct Publishing {
    /// There is somewhere to publish to.
    wanted: bool,
    /// `publish` asks for the smoke jobs' results.
    gate: bool,
    /// The signing tools that the job must set up.
    gpg: bool,
    cosign: bool,
    /// GitHub: the scopes of the job's own token, and the secrets that become its variables.
    permissions: BTreeMap<&'static str, &'static str>,
    secrets: BTreeSet<String>,
    /// The `--from` of the published releases, as a shell word, and the secrets for reading it.
    pub source: Option<String>,
    read_secrets: Vec<String>,
}

impl Publishing {
    pub fn new(config: &Config) -> Result<Self> {
        let mut own = Self {
            wanted: !config.publish.is_empty(),
            gate: config.smoke.is_gate(),
            gpg: false,
            cosign: false,
            permissions: [("contents", "read")].into(),
            secrets: BTreeSet::new(),
            source: None,
            read_secrets: Vec::new(),
        };
        let mut sources = Vec::new();
        for entry in &config.publish {
            let (kind, address) = kind_of(entry)?;
            let names = entry
                .token_env
                .as_ref()
                .map_or(kind.secrets(address).to_vec(), |name| vec![name.as_str()]);
            let login = Vec::from_iter(
                names.into_iter().filter(|name| is_secret_name(name)).map(String::from),
            );
            own.secrets.extend(login.iter().cloned());
            own.read_variables(serde_json::to_value(entry)?);
            own.permissions.extend(kind.github_scope(address).map(|scope| (scope, "write")));
            if let Some(source) = source(config, entry) {
                let rank = (!entry.only.is_empty(), entry.url.is_none(), !source.contains("://"));
                sources.push((rank, source, if entry.url.is_some() { Vec::new() } else { login }));
            }
        }
        for entry in &config.sign {
            let secrets: &[&str] = match entry.with {
                SignTool::Minisign => &["MINISIGN_SECRET_KEY", "MINISIGN_PASSWORD"],
                SignTool::Gpg => &["GPG_PASSPHRASE"],
                SignTool::Cosign => &["COSIGN_PASSWORD"],
            };
            let key = entry.key.as_ref().and_then(|key| key.strip_prefix("env://"));
            let names = secrets.iter().copied().chain(key.filter(|name| is_secret_name(name)));
            own.secrets.extend(names.map(str::to_owned));
            own.read_variables(serde_json::to_value(&entry.key)?);
            own.gpg |= entry.with == SignTool::Gpg;
            own.cosign |= entry.with == SignTool::Cosign;
            if entry.with == SignTool::Cosign && entry.key.is_none() {
                own.permissions.insert("id-token", "write");
            }
        }
        for entry in config.homebrew.iter().chain(&config.scoop) {
            own.read_variables(entry.repository.as_str().into());
        }
        // The one that has every archive, as users reach it.
        if let Some((_, source, login)) = sources.into_iter().min_by_key(|(rank, ..)| *rank) {
            (own.source, own.read_secrets) = (Some(source), login);
        }
        Ok(own)
    }

    /// Takes each `env.NAME` in the templates of `settings` for a secret.
    fn read_variables(&mut self, settings: serde_json::Value) {
        let text = settings.to_string();
        let tags = text.split("{{").skip(1);
        let uses =
            tags.filter_map(|tag| tag.split("}}").next()).flat_map(|tag| tag.split("env.").skip(1));
        let names = uses
            .filter_map(|rest| rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next());
        self.secrets.extend(names.filter(|name| is_secret_name(name)).map(str::to_owned));
    }
}

/// The runner's own variables are none: a secret that does not exist would blank them.
fn is_secret_name(name: &str) -> bool {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let own = ["GITHUB_", "ACTIONS_ID_TOKEN_"].iter().any(|start| name.starts_with(start))
        || ["RUNNER_ARCH", "RUNNER_NAME", "RUNNER_OS", "RUNNER_TEMP", "RUNNER_TOOL_CACHE"]
            .contains(&name)
        || ["CI", "HOME", "PATH", "PWD", "TMPDIR", "USER"].contains(&name);
    plain && (!own || name == "GITHUB_TOKEN") && !name.is_empty()
}

/// None where the address depends on a secret, or no `--from` can name it.
fn source(config: &Config, entry: &At<PublishEntry>) -> Option<String> {
    // The services set these in every job, so the job's shell can fill them in.
    let names = ["GITHUB_REPOSITORY", "CI_PROJECT_PATH"];
    let env = BTreeMap::from(names.map(|name| (name.to_owned(), format!("${{{name}}}"))));
    let vars = Vars::default().with("project", &config.project).with_value("env", env.clone());
    let (kind, address) = kind_of(entry).ok().filter(|(kind, _)| kind.takes_files())?;
    let source = match &entry.url {
        Some(url) => vars.render(url).ok()?,
        None => kind.source(&Settings::new(config, entry, address, vars))?,
    };
    // Without `@`, so that no login is written into a workflow.
    let text = env.values().fold(source.clone(), |text, variable| text.replace(variable, " "));
    let has_only = |more: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c));
    match (has_only(":/._+-"), has_only(":/._+-?=%&~ ")) {
        (true, _) => Some(source),
        (_, true) if text != source => Some(format!("\"{source}\"")),
        (_, true) => Some(format!("'{source}'")),
        _ => None,
    }
}
