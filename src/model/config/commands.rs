//! Commands that release.yaml asks for: hooks, and time limits.

use std::time::Duration;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Argv, Env, Selectors};
use crate::support::yaml::{At, Short};

/// A time limit, such as `90s`, `10m` or `1h 30m`. A bare number is seconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Timeout(pub Duration);

impl TryFrom<String> for Timeout {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        let unit = if text.parse::<f64>().is_ok() { "s" } else { "" };
        let parsed = format!("{text}{unit}").to_lowercase().parse::<jiff::SignedDuration>().ok();
        let limit = parsed.filter(|limit| limit.is_positive()).map(|limit| limit.unsigned_abs());
        limit.map(Self).with_context(|| format!("`{text}` is not a time limit like 90s or 10m"))
    }
}

/// Commands to run around the build.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Hooks {
    /// Run once, in order, before anything is built.
    pub before: Vec<At<Short<Hook>>>,
    /// Run on a copy of each binary, at `{{ path }}`, which they may change.
    pub binary: Vec<At<Short<Hook>>>,
    /// Run on each archive, at `{{ path }}`, which they may change.
    pub archive: Vec<At<Short<Hook>>>,
}

/// A command, and when to run it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Hook {
    /// The program and its arguments.
    pub command: At<Argv>,
    /// The folder to run in. Default: this file's.
    #[serde(default)]
    pub dir: Option<At<String>>,
    /// Environment variables.
    #[serde(default)]
    pub env: Env,
    /// Only for these targets.
    #[serde(default)]
    pub targets: Selectors,
    /// Only for binaries or archives with these names or globs.
    #[serde(default)]
    pub only: Vec<At<String>>,
    /// Whether it runs for snapshots too. Default: true.
    #[serde(default)]
    pub snapshots: Option<bool>,
    /// The other files that it reads, even `[]`. With this its result is cached.
    #[serde(default)]
    pub inputs: Option<Vec<At<String>>>,
    /// Commands with the same lock never run at once.
    #[serde(default)]
    pub lock: Option<String>,
    /// How long it may run. Default: 2h.
    #[serde(default)]
    pub timeout: Option<Timeout>,
}
