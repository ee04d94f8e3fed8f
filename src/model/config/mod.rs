//! release.yaml as types. Their doc comments become the JSON Schema's descriptions.
//!
//! A new key is serialized only where it is set, or it would change every `config_digest`.

mod archives;
mod argv;
mod binaries;
mod ci;
mod commands;
mod debian;
mod digest;
mod files;
mod former;
#[cfg(test)]
mod fuzz;
mod images;
mod install;
mod load;
mod packages;
mod publish;
mod schema;
mod secrets;
mod smoke;
mod supply;
mod taps;
mod targets;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use archives::{ArchiveEntry, ChecksumsEntry, FileEntry, Mode};
pub use argv::Argv;
pub use binaries::{BinaryEntry, Builder, StampEntry};
pub use ci::CiEntry;
pub use commands::{Hook, Hooks};
pub use debian::DebianEntry;
pub use files::{GenerateEntry, ReleaseFile, SourceEntry};
pub use images::{BIN_DIR, ImageEntry, MediaTypes};
pub use install::InstallersEntry;
pub use load::find;
pub use packages::{PackageEntry, ScriptMoment};
pub use publish::{NpmAccess, PublishEntry};
pub use schema::schema;
pub use smoke::{BinaryCheck, Script, SmokeEntry};
pub use supply::{ExistingNotes, NotesEntry, SignEntry, SignTool};
pub use taps::{PullRequestEntry, TapEntry};
pub use targets::{TargetEntry, Toolchain};

use crate::model::target::{Selector, Target};
use crate::model::template::Vars;
use crate::model::version::{OsVersion, Version};
use crate::support::yaml::{At, Short};

/// Environment variables; the values are templates.
pub type Env = BTreeMap<String, At<String>>;

/// A crossdock project: what to build, for which targets, and how to package it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Config {
    /// release.yaml, and the files that it extends.
    #[serde(skip)]
    pub read_from: Vec<std::path::PathBuf>,
    /// The commit that those were read from, if not from the checkout.
    #[serde(skip)]
    pub committed: Option<crate::support::git::CommitFiles>,
    /// release.lock, which lies beside the first of those.
    #[serde(skip)]
    pub lock_path: std::path::PathBuf,
    /// The files and folders that a backfill lends an old tag. They are not compared with its commit.
    #[serde(skip)]
    pub lent: Vec<std::path::PathBuf>,
    /// The project's name, which starts the names of its files.
    pub project: At<String>,
    /// The platforms to release for, as `os/arch`, or as maps with settings.
    pub targets: At<Vec<At<Short<TargetEntry>>>>,
    /// Another release.yaml, whose top-level keys apply unless this file sets them.
    #[serde(default)]
    pub extends: Option<String>,
    /// What precedes the version in this project's tags: `aws/` for `aws/v3.26.1`.
    #[serde(default)]
    pub tag_prefix: String,
    /// One line about the project.
    #[serde(default)]
    pub description: Option<String>,
    /// The project's web page.
    #[serde(default)]
    pub homepage: Option<String>,
    /// The URL of the project's source.
    #[serde(default)]
    pub repository: Option<String>,
    /// The project's licence, as an SPDX expression.
    #[serde(default)]
    pub license: Option<String>,
    /// The oldest glibc that Linux binaries must run on. Default: 2.17.
    #[serde(default)]
    pub glibc: Option<At<OsVersion>>,
    /// The oldest macOS that darwin binaries must run on. Default: the compiler's.
    #[serde(default)]
    pub macos: Option<OsVersion>,
    /// Symbols that darwin programs import and that crossdock can't place, by Apple's library.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub apple_symbols: BTreeMap<String, At<Vec<String>>>,
    /// Environment variables for every build and hook.
    #[serde(default)]
    pub env: Env,
    /// Debian's packages, as libraries for Linux builds and for images.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub debian: Option<At<DebianEntry>>,
    /// The programs to release. Default: every bin of the Cargo workspace.
    #[serde(default)]
    pub binaries: Option<Vec<At<BinaryEntry>>>,
    /// Commands to run before the build, on each binary and on each archive.
    #[serde(default)]
    pub hooks: Hooks,
    /// Files and folders that git ignores and that builds may read, such as `node_modules`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub supplied: Vec<At<String>>,
    /// The archives to make. Default: one of every binary, named after the project.
    #[serde(default)]
    pub archives: Option<Vec<At<ArchiveEntry>>>,
    /// Packages for apt, dnf, apk, pip and npm.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<At<PackageEntry>>,
    /// More files of the release, which are summed and published.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<At<Short<ReleaseFile>>>,
    /// An archive of the commit: `true`, or its settings. Default: none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<At<Short<SourceEntry>>>,
    /// More checksum files, or another name for the SHA-256 one.
    #[serde(default)]
    pub checksums: Vec<At<Short<ChecksumsEntry>>>,
    /// Container images over the Linux targets.
    #[serde(default)]
    pub images: Vec<At<ImageEntry>>,
    /// Settings of install.sh and install.ps1.
    #[serde(default)]
    pub installers: InstallersEntry,
    /// What `smoke` checks.
    #[serde(default, skip_serializing)]
    pub smoke: SmokeEntry,
    /// Homebrew formulas for `publish` to commit.
    #[serde(default, skip_serializing)]
    pub homebrew: Vec<At<TapEntry>>,
    /// Scoop manifests for `publish` to commit.
    #[serde(default, skip_serializing)]
    pub scoop: Vec<At<TapEntry>>,
    /// Homebrew casks for `publish` to commit.
    #[serde(default, skip_serializing)]
    pub casks: Vec<At<TapEntry>>,
    /// winget manifests for `publish` to commit.
    #[serde(default, skip_serializing)]
    pub winget: Vec<At<TapEntry>>,
    /// Whether each archive gets a CycloneDX SBOM. Default: false.
    #[serde(default)]
    pub sbom: bool,
    /// Whether each archive gets another, with its programs' debug symbols. Default: false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub symbols: bool,
    /// Where `publish` uploads to.
    // Not in the configuration's digest: a new destination changes no byte of a release.
    #[serde(default, skip_serializing)]
    pub publish: Vec<At<PublishEntry>>,
    /// The targets and names that the last version had, and that this one may lack.
    #[serde(default, skip_serializing)]
    pub retired: Vec<At<String>>,
    /// What `publish` signs, and how.
    #[serde(default, skip_serializing)]
    pub sign: Vec<At<Short<SignEntry>>>,
    /// Whether `publish` adds a SLSA provenance statement. Default: false.
    #[serde(default, skip_serializing)]
    pub provenance: bool,
    /// What the notes of a forge's release are made from. Default: the commits.
    #[serde(default, skip_serializing)]
    pub notes: NotesEntry,
    /// Settings of the workflows that `crossdock ci` writes.
    #[serde(default, skip_serializing)]
    pub ci: CiEntry,
}

impl Config {
    pub fn builds_rust(&self) -> bool {
        self.binaries.as_ref().is_none_or(|all| all.iter().any(|entry| !entry.cargo.is_empty()))
    }

    /// What the templates of installers and taps know of the project. What is left out is empty.
    pub fn vars(&self, version: &Version) -> Vars {
        let text =
            |setting: &Option<String>| setting.as_deref().unwrap_or_default().trim().to_owned();
        Vars::default()
            .with("project", &self.project)
            .with("version", version)
            .with("description", text(&self.description))
            .with("homepage", text(&self.homepage))
            .with("license", text(&self.license))
    }

    pub fn taps(&self) -> impl Iterator<Item = &At<TapEntry>> {
        [&self.homebrew, &self.casks, &self.scoop, &self.winget].into_iter().flatten()
    }

    /// The targets, in the order written.
    pub fn matrix(&self) -> Vec<Target> {
        self.targets.iter().map(|entry| entry.target.target.clone()).collect()
    }

    pub fn retired(&self) -> Vec<String> {
        self.retired.iter().map(|line| line.trim().to_owned()).collect()
    }
}

/// A list of selectors, as under `targets:` and `absent:`.
pub type Selectors = Vec<At<Selector>>;

pub fn any_matches(selectors: &Selectors, target: &Target) -> bool {
    selectors.iter().any(|selector| selector.matches(target))
}

/// Whether a `targets:` list takes in `target`. An empty one takes all.
pub fn covers(selectors: &Selectors, target: &Target) -> bool {
    selectors.is_empty() || any_matches(selectors, target)
}
