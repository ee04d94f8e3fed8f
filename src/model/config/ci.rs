//! The `ci:` section.

use std::num::NonZeroUsize;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::model::target::PerTarget;
use crate::support::yaml::At;

/// Settings of the workflows that `crossdock ci` writes.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CiEntry {
    /// A script that puts `crossdock` on PATH, by the machine's system. Default: the one in crossdock.pin.
    pub install: Option<At<PerTarget<String>>>,
    /// A script that every job runs first, by the machine's system.
    pub setup: Option<At<PerTarget<String>>>,
    /// The label or tag of the usual runner, which has Debian or Ubuntu on amd64.
    pub runner: Option<At<String>>,
    /// A job for each target, in place of one for each machine. Default: false.
    pub split: bool,
    /// The runner's label or tag, by the target that it builds. Default: the usual runner.
    pub build_on: Option<At<PerTarget<String>>>,
    /// The runner's label or tag, `hosted` for the service's own machine, or `none` for the usual
    /// runner, by the target that it runs. Default: `hosted` on GitHub, and `none` on GitLab.
    pub smoke_on: Option<At<PerTarget<String>>>,
    /// GitHub: more secrets for the build and publish jobs, as variables of the same names.
    pub secrets: Vec<At<String>>,
    /// When the nightly workflow runs, as a cron line in UTC, or `false` for never.
    pub nightly: Option<At<String>>,
    /// Whether a night that passes is published to the channel `nightly`. Default: true.
    pub publish_nightly: Option<bool>,
    /// How many snapshots that channel keeps. Default: all.
    pub keep_nightlies: Option<NonZeroUsize>,
    /// GitLab: the Debian-based image of Linux jobs. Default: `rust` or `golang`.
    pub image: Option<At<String>>,
}
