//! The `smoke:` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Argv;
use super::commands::Timeout;
use super::{Env, Selectors};
use crate::support::yaml::{At, Short};

/// What `crossdock smoke` checks.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SmokeEntry {
    /// How long one command may run. Default: 1m.
    pub timeout: Option<Timeout>,
    /// Make `publish` refuse a release whose very bytes have not passed `crossdock smoke`.
    pub gate: bool,
    /// The targets that must have run, where for the rest inspection will do. It implies `gate`.
    pub gate_targets: Selectors,
    /// Other checks than `--version` for some programs. The first entry that matches applies.
    pub binaries: Vec<At<BinaryCheck>>,
    /// Commands that use the installed suite. Each script starts in an empty home folder.
    pub scripts: Vec<At<Script>>,
}

impl SmokeEntry {
    pub fn is_gate(&self) -> bool {
        self.gate || !self.gate_targets.is_empty()
    }
}

/// How to check that a program starts.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BinaryCheck {
    /// Binary names or globs. Default: all.
    pub only: Vec<At<String>>,
    /// Only for these targets.
    pub targets: Selectors,
    /// Default: `--version`.
    pub args: Option<Vec<At<String>>>,
    /// Text that it must print; `""` for any. Default: the version.
    pub expect: Option<At<String>>,
    /// The exit status that it must give. Default: 0.
    pub status: i32,
    /// Inspect it, but don't run it.
    pub skip: bool,
}

/// Commands that run in order, in one clean install.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Script {
    /// Names it in reports.
    pub name: At<String>,
    /// The commands. An installed program's name means that program.
    pub run: At<Vec<At<Short<ScriptStep>>>>,
    /// The archives to install first, as names or globs. Default: the installers' one.
    #[serde(default)]
    pub install: Vec<At<String>>,
    /// Environment variables.
    #[serde(default)]
    pub env: Env,
    /// Only for these targets.
    #[serde(default)]
    pub targets: Selectors,
    /// How long each command may run.
    #[serde(default)]
    pub timeout: Option<Timeout>,
}

/// A command, and what must come of it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ScriptStep {
    /// The program and its arguments.
    pub command: At<Argv>,
    /// Text that it must print.
    #[serde(default)]
    pub expect: Option<At<String>>,
    /// The exit status that it must give. Default: 0.
    #[serde(default)]
    pub status: i32,
}
