//! An entry of `targets:`.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use super::Env;
use crate::model::target::TargetName;
use crate::model::version::{self, OsVersion, Version};
use crate::support::yaml::At;

/// A target with its settings.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TargetEntry {
    /// `os/arch`, with an optional flavour, or a Rust triple.
    pub target: TargetName,
    /// The Rust triple, where it is not the usual one or the target is unknown.
    #[serde(default)]
    pub triple: Option<String>,
    /// Which C compiler and linker to use. Default: zig, and the host's for MSVC.
    #[serde(default)]
    pub toolchain: Option<Toolchain>,
    /// Go's `GOARCH`, for an unknown target.
    #[serde(default)]
    pub goarch: Option<String>,
    /// zig's name for an unknown target, for cgo.
    #[serde(default)]
    pub zig: Option<String>,
    /// The processor that inspection expects. Default: `goarch`, else the target's arch.
    #[serde(default)]
    pub machine: Option<String>,
    /// The oldest glibc for this target.
    #[serde(default)]
    pub glibc: Option<At<OsVersion>>,
    /// The oldest macOS for this target.
    #[serde(default)]
    pub macos: Option<OsVersion>,
    /// The folder of an Apple SDK, for C and Objective-C that need its headers.
    #[serde(default)]
    pub sdk: Option<At<String>>,
    /// Environment variables for this target's builds.
    #[serde(default)]
    pub env: Env,
    /// How `smoke` runs its programs: native, rosetta, emulation, qemu, wine, none, or a command to
    /// put before each. Default: the first that this machine has.
    #[serde(default, skip_serializing)]
    pub runner: Option<At<super::Argv>>,
    /// The first version that has this target. Older versions are released without it.
    #[serde(default, deserialize_with = "lenient_version")]
    #[schemars(with = "Option<String>")]
    pub since: Option<Version>,
}

impl TargetEntry {
    /// The triple that release.yaml gives, under either key.
    pub fn written_triple(&self) -> Option<String> {
        self.triple.as_ref().map(|triple| triple.to_lowercase()).or(self.target.triple.clone())
    }

    pub fn is_msvc(&self) -> bool {
        self.written_triple().is_some_and(|triple| triple.ends_with("-msvc"))
    }
}

/// Where the C compiler and linker come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Toolchain {
    /// zig, which crossdock installs.
    Zig,
    /// The machine's own: MSVC, Xcode, or whatever Cargo and Go are set up to use.
    Host,
}

/// Reads `v1.10` as 1.10.0.
fn lenient_version<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Version>, D::Error> {
    let text = String::deserialize(input)?;
    let version = version::parse(&format!("{text}.0")).ok().filter(|_| !text.contains(['-', '+']));
    version.map_or_else(|| version::parse(&text), Ok).map(Some).map_err(serde::de::Error::custom)
}

impl super::Config {
    /// The `since` of `target`, where it is still ahead of `version`. Snapshots have every target,
    /// and prereleases those of their release, so that a target is tried before it ships.
    pub fn still_ahead(
        &self,
        target: &crate::model::target::Target,
        version: &Version,
        snapshot: bool,
    ) -> Option<&Version> {
        let entry = self.targets.iter().find(|entry| entry.target.target == *target)?;
        entry.since.as_ref().filter(|since| !snapshot && version::base(version) < **since)
    }
}
