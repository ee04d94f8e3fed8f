//! Credentials, from each service's usual variables and files. No metadata address is asked.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use base64::Engine;
use percent_encoding::percent_decode_str;
use rusty_s3::Credentials;
use serde::Deserialize;
use serde_json::Value;
use url::Url;

use crate::error::usage;
use crate::process::Invocation;
use crate::yaml::Node;

/// The first of these variables that is set. CI systems leave an unknown secret empty.
pub fn variable(names: &[&str]) -> Option<String> {
    let values = names.iter().filter_map(|name| std::env::var(name).ok());
    values.map(|value| value.trim().to_owned()).find(|value| !value.is_empty())
}

/// The file that a variable names, else one below the home folder.
fn file(name: &str, in_home: &str) -> Option<PathBuf> {
    variable(&[name]).map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(in_home)))
}

fn text(path: Option<PathBuf>) -> String {
    let text = path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
    text.trim_start_matches('\u{feff}').to_owned()
}

/// The value of an `Authorization` header, from the URL's login or else from `.netrc`.
pub fn basic(url: &Url) -> Option<String> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pair = match url.username() {
        "" => netrc(&text(file("NETRC", ".netrc")), url.host_str()?)?,
        user => format!("{}:{}", decode(user), decode(url.password().unwrap_or_default())),
    };
    Some(format!("Basic {}", base64::engine::general_purpose::STANDARD.encode(pair)))
}

/// `user:password` for a host. A `default` entry is not used: it would go to any server.
fn netrc(text: &str, host: &str) -> Option<String> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words: Vec<&str> = lines.flat_map(str::split_whitespace).collect();
    let start = words.windows(2).position(|w| w[0] == "machine" && w[1].eq_ignore_ascii_case(host));
    let entry = words[start? + 2..].chunks_exact(2);
    let entry: Vec<_> = entry.take_while(|w| !matches!(w[0], "machine" | "default")).collect();
    let value = |key| entry.iter().find(|w| w[0] == key).map(|w| w[1].trim_matches('"'));
    Some(format!("{}:{}", value("login")?, value("password")?))
}

/// The YAML settings of a forge's own command-line tool, or null.
pub fn tool_settings(dir_variable: &str, tool: &str, name: &str) -> Value {
    // On macOS and Windows, some use the system's folder for settings and some use ~/.config.
    let usual = [file("XDG_CONFIG_HOME", ".config"), dirs::config_dir()];
    let dirs = match variable(&[dir_variable]) {
        Some(dir) => vec![PathBuf::from(dir)],
        None => usual.into_iter().flatten().map(|dir| dir.join(tool)).collect(),
    };
    let node = dirs.iter().find_map(|dir| Node::load(&dir.join(name)).ok());
    node.and_then(|node| node.read().ok()).unwrap_or_default()
}

/// One profile of `~/.aws/config` and `~/.aws/credentials`.
pub struct AwsProfile {
    name: String,
    /// Named in release.yaml, so it goes before the keys in the environment.
    chosen: bool,
    settings: BTreeMap<String, String>,
}

impl AwsProfile {
    pub fn load(chosen: Option<&str>) -> Self {
        let name = chosen.map(str::to_owned).or_else(|| variable(&["AWS_PROFILE"]));
        let name = name.unwrap_or_else(|| "default".to_owned());
        let config = text(file("AWS_CONFIG_FILE", ".aws/config"));
        let credentials = text(file("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials"));
        let (mut settings, mut inside) = (BTreeMap::new(), false);
        for line in config.lines().chain(credentials.lines()).map(str::trim) {
            if let Some((section, _)) = line.strip_prefix('[').and_then(|l| l.split_once(']')) {
                inside = section.strip_prefix("profile ").unwrap_or(section).trim() == name;
            } else if let Some((key, value)) = line.split_once('=').filter(|_| inside) {
                settings.insert(key.trim().to_lowercase(), value.trim().to_owned());
            }
        }
        Self { name, chosen: chosen.is_some(), settings }
    }

    /// From the first of `variables` that is set, else from the profile.
    pub fn setting(&self, variables: &[&str], key: &str) -> Option<String> {
        variable(variables).or_else(|| self.settings.get(key).cloned())
    }

    pub fn credentials(&self) -> Result<Option<Credentials>> {
        let keys = |key: Option<String>, secret: Option<String>, token: Option<String>| {
            Some(match token {
                Some(token) => Credentials::new_with_token(key?, secret?, token),
                None => Credentials::new(key?, secret?),
            })
        };
        let names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
        let [key, secret, token] = names.map(|name| variable(&[name]).filter(|_| !self.chosen));
        if key.is_some() != secret.is_some() {
            bail!(usage("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither"));
        }
        let stored = || {
            let [key, secret, token] = names.map(|n| self.settings.get(&n.to_lowercase()).cloned());
            keys(key, secret, token)
        };
        if let Some(credentials) = keys(key, secret, token).or_else(stored) {
            return Ok(Some(credentials));
        }
        let Some(line) = self.settings.get("credential_process") else { return Ok(None) };
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Printed {
            access_key_id: Option<String>,
            secret_access_key: Option<String>,
            session_token: Option<String>,
        }
        let failed = || format!("the credential_process of the AWS profile `{}` failed", self.name);
        // On Windows a backslash is part of a path, not an escape.
        let line = if cfg!(windows) { line.replace('\\', "\\\\") } else { line.clone() };
        let argv = shlex::split(&line).with_context(failed)?;
        let printed = Invocation::new(Path::new("."), argv).read().with_context(failed)?;
        // The parser's own error could quote a secret.
        let printed: Printed = serde_json::from_str(&printed).ok().with_context(failed)?;
        Ok(keys(printed.access_key_id, printed.secret_access_key, printed.session_token))
    }
}
