//! Finds a registry's login where Docker, Podman and CI services keep it.

use std::collections::BTreeMap;
use std::io::{Seek, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::Deserialize;

use super::reference::{DOCKER_HUB, Reference, usual_host};
use crate::support::files::shown;
use crate::support::process::Invocation;
use crate::support::secrets;
use crate::support::variables::variable;

/// Has no `Debug`, so that it can't be printed by mistake.
pub struct Login {
    pub secret: Secret,
    /// Where it was found, for messages.
    pub source: String,
}

pub enum Secret {
    Password {
        user: String,
        password: String,
    },
    /// An OAuth refresh token.
    Identity(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AuthFile {
    auths: BTreeMap<String, Stored>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    auth: String,
    username: String,
    password: String,
    identitytoken: String,
}

/// The first login for this repository; none means anonymous.
pub fn find(reference: &Reference) -> Result<Option<Login>> {
    if let Some(json) = variable(&["DOCKER_AUTH_CONFIG"])
        && let Some(login) = in_file(&json, "DOCKER_AUTH_CONFIG", reference)?
    {
        return Ok(Some(login));
    }
    for path in auth_files().into_iter().filter(|path| path.is_file()) {
        if let Some(login) = in_file(&fs_err::read_to_string(&path)?, &shown(&path), reference)? {
            return Ok(Some(login));
        }
    }
    Ok(from_ci(&reference.host))
}

fn auth_files() -> Vec<PathBuf> {
    let path = |name: &str| variable(&[name]).map(PathBuf::from);
    let home = |below: &str| dirs::home_dir().map(|home| home.join(below));
    let docker = path("DOCKER_CONFIG").or_else(|| home(".docker"));
    let podman = [path("XDG_RUNTIME_DIR"), path("XDG_CONFIG_HOME").or_else(|| home(".config"))];
    (path("REGISTRY_AUTH_FILE").into_iter())
        .chain(docker.map(|dir| dir.join("config.json")))
        .chain(podman.into_iter().flatten().map(|dir| dir.join("containers/auth.json")))
        .collect()
}

/// A CI job's own token goes only to that service's registry.
fn from_ci(host: &str) -> Option<Login> {
    let (user, source) = if host == "ghcr.io" {
        (variable(&["GITHUB_ACTOR"]).unwrap_or_else(|| "token".into()), "GITHUB_TOKEN")
    } else if variable(&["CI_REGISTRY"]).is_some_and(|registry| usual_host(&registry) == host) {
        (variable(&["CI_REGISTRY_USER"])?, "CI_REGISTRY_PASSWORD")
    } else {
        return None;
    };
    Some(Login {
        secret: Secret::Password { user, password: variable(&[source])? },
        source: source.into(),
    })
}

/// The entry for a repository. Keys are hosts, URLs, or Podman's `host/namespace`.
fn entry<'a, T>(entries: &'a BTreeMap<String, T>, reference: &Reference) -> Option<&'a T> {
    let fit = |key: &str| {
        let after_scheme = key.split_once("://").map(|(_, rest)| rest);
        let name = after_scheme.unwrap_or(key);
        let (host, path) = name.split_once('/').unwrap_or((name, ""));
        let path = if after_scheme.is_some() { "" } else { path.trim_end_matches('/') };
        let inside = format!("/{}/", reference.path).starts_with(&format!("/{path}/"));
        (usual_host(host) == reference.host && (path.is_empty() || inside)).then_some(path.len())
    };
    let fitting = entries.iter().filter_map(|(key, value)| Some((fit(key)?, value)));
    fitting.max_by_key(|(length, _)| *length).map(|(_, value)| value)
}

fn in_file(json: &str, source: &str, reference: &Reference) -> Result<Option<Login>> {
    let json = json.trim_start_matches('\u{feff}').trim();
    // serde's own message may quote a secret.
    let file: AuthFile = serde_json::from_str(if json.is_empty() { "{}" } else { json })
        .map_err(|error| anyhow!("{source} is not a Docker config (line {})", error.line()))?;
    let helper = entry(&file.cred_helpers, reference).unwrap_or(&file.creds_store);
    if !helper.is_empty()
        && let Some(login) = from_helper(helper, &reference.host)
            .with_context(|| format!("cannot use the credential helper that {source} names"))?
    {
        return Ok(Some(login));
    }
    let Some(stored) = entry(&file.auths, reference) else { return Ok(None) };
    let secret = if !stored.identitytoken.is_empty() {
        Secret::Identity(stored.identitytoken.clone())
    } else if !stored.auth.is_empty() {
        let pair = BASE64_STANDARD.decode(stored.auth.trim()).unwrap_or_default();
        let pair = String::from_utf8_lossy(&pair);
        let (user, password) = pair.split_once(':').with_context(|| {
            format!("in {source}, `auth` for {} is not USER:PASSWORD in base64", reference.host)
        })?;
        Secret::Password { user: user.into(), password: password.trim_end_matches('\n').into() }
    } else if !stored.password.is_empty() {
        Secret::Password { user: stored.username.clone(), password: stored.password.clone() }
    } else {
        return Ok(None);
    };
    Ok(Some(Login { secret, source: source.into() }))
}

fn from_helper(helper: &str, host: &str) -> Result<Option<Login>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "PascalCase")]
    struct Answer {
        username: String,
        secret: String,
    }
    let source = format!("docker-credential-{helper}");
    let mut question = tempfile::tempfile()?;
    let server = if host == DOCKER_HUB { "https://index.docker.io/v1/" } else { host };
    question.write_all(server.as_bytes())?;
    question.rewind()?;
    // It stays in our process group, since it may ask for a passphrase on the terminal.
    let mut command = Invocation::new(&std::env::current_dir()?, [&*source, "get"]).command()?;
    let output = command.stdin(question).output()?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        if said.contains("credentials not found") {
            return Ok(None);
        }
        bail!("`{source} get` failed ({}): {:.300}", output.status, secrets::redact(said.trim()));
    }
    let Answer { username, secret } = serde_json::from_slice(&output.stdout)
        .map_err(|_| anyhow!("`{source} get` did not print a Username and Secret as JSON"))?;
    let secret = match username.as_str() {
        _ if secret.is_empty() => return Ok(None),
        "<token>" => Secret::Identity(secret),
        _ => Secret::Password { user: username, password: secret },
    };
    Ok(Some(Login { secret, source }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_closest_entry_of_the_same_host_is_taken() {
        let keys = ["https://index.docker.io/v1/", "a.io", "a.io/team", "a.io:5000"];
        let entries: BTreeMap<_, _> = keys.map(|key| (key.to_owned(), key)).into();
        for (name, key) in [
            ("alpine", Some(keys[0])),
            ("a.io/teamwork/x", Some(keys[1])),
            ("a.io/team/x", Some(keys[2])),
            ("a.io:5000/team/x", Some(keys[3])),
            ("a.io.example/team/x", None),
        ] {
            assert_eq!(entry(&entries, &name.parse().unwrap()).copied(), key, "{name}");
        }
    }
}
