//! The `ci:` section.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::target::PerTarget;
use crate::support::yaml::At;

/// Settings of the workflows that `crossdock ci` writes.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CiEntry {
    /// A script that puts `crossdock` on PATH, by the machine's system. Default: use `cargo xtask`.
    pub install: Option<At<PerTarget<String>>>,
    /// A script that every job runs first, by the machine's system.
    pub setup: Option<At<PerTarget<String>>>,
    /// The runner's label or tag, by the target that it builds. Default: Linux on amd64.
    pub build_on: Option<At<PerTarget<String>>>,
    /// The runner's label or tag, by the target that it runs. Default: a native or emulating one.
    pub smoke_on: Option<At<PerTarget<String>>>,
    /// GitHub: more secrets for the build and publish jobs, as variables of the same names.
    pub secrets: Vec<At<String>>,
    /// When the nightly workflow runs, as a cron line in UTC, or `false` for never.
    pub nightly: Option<At<String>>,
    /// GitLab: the Debian-based image of Linux jobs. Default: `rust` or `golang`.
    pub image: Option<At<String>>,
}
