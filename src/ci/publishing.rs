//! What the publish job needs, and where the nightly job finds the latest release.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::Serialize;

use crate::config::{Config, PublishEntry, Service as Kind, SignTool};
use crate::template::Vars;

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
            let (kind, address) = entry.service()?;
            let login = login(entry, kind, address);
            own.secrets.extend(login.iter().cloned());
            own.read_variables(serde_json::to_value(entry)?);
            if kind == Kind::GitHub {
                own.permissions.insert("contents", "write");
            }
            if kind == Kind::Registry && address.starts_with("ghcr.io") {
                own.permissions.insert("packages", "write");
            }
            let login = if entry.url.is_some() { Vec::new() } else { login };
            let rank = (!entry.only.is_empty(), entry.url.is_none(), kind == Kind::Dir);
            sources.extend(source(config, entry, kind, address).map(|at| (rank, at, login)));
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

fn login(entry: &PublishEntry, kind: Kind, address: &str) -> Vec<String> {
    let names: &[&str] = match (&entry.token_env, kind) {
        (Some(name), _) => &[name.as_str()],
        (None, Kind::S3) => &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
        (None, Kind::GitHub) => &["GITHUB_TOKEN"],
        (None, Kind::Gitea) => &["GITEA_TOKEN"],
        (None, Kind::GitLab) => &["GITLAB_TOKEN"],
        (None, Kind::Registry) if address.starts_with("ghcr.io") => &["GITHUB_TOKEN"],
        (None, Kind::Registry) => &["DOCKER_AUTH_CONFIG"],
        (None, _) => &[],
    };
    names.iter().filter(|name| is_secret_name(name)).map(|name| (*name).to_owned()).collect()
}

/// None where the address depends on a secret, or no `--from` can name it.
fn source(config: &Config, entry: &PublishEntry, kind: Kind, address: &str) -> Option<String> {
    // The services set these in every job, so the job's shell can fill them in.
    let names = ["GITHUB_REPOSITORY", "CI_PROJECT_PATH"];
    let env = BTreeMap::from(names.map(|name| (name.to_owned(), format!("${{{name}}}"))));
    let vars = Vars::default().with("project", &config.project).with_value("env", env.clone());
    let render = |text: &str| vars.render(text).ok();
    let forge = |usual: &str| {
        let server =
            url::Url::parse(&entry.endpoint.as_ref().map_or(Some(usual.into()), |e| render(e))?)
                .ok()?;
        let transport = if server.scheme() == "http" { "+http" } else { "" };
        let prefix =
            entry.tag_prefix.as_ref().map_or(Some(config.tag_prefix.clone()), |p| render(p))?;
        let query = if prefix.is_empty() { prefix } else { format!("?tag_prefix={prefix}") };
        let host = server.authority().trim_start_matches("api.");
        Some(format!("{}{transport}://{host}/{}{query}", kind.key(), render(address)?))
    };
    let source = match (&entry.url, kind) {
        (_, Kind::Registry) => return None,
        (Some(url), _) => render(url)?,
        (None, Kind::Http) => render(address)?,
        (None, Kind::Dir) => render(address).filter(|path| path.starts_with('/'))?,
        (None, Kind::S3) if entry.endpoint.is_none() => {
            format!("s3://{}", render(address)?.trim_start_matches("s3://"))
        }
        (None, Kind::GitHub | Kind::Gitea) => forge("https://github.com")?,
        (None, Kind::GitLab) => forge("https://gitlab.com")?,
        (None, _) => return None,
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
