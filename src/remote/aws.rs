//! AWS's settings and keys, from its variables and files. No metadata address is asked.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail};
use rusty_s3::Credentials;
use serde::Deserialize;

use super::login::{file, text};
use crate::support::error::usage;
use crate::support::process::Invocation;
use crate::support::variables::variable;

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
