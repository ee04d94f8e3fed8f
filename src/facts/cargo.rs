//! A Cargo workspace's programs, from `cargo metadata`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cargo_metadata::MetadataCommand;

use super::profiles::Profiles;
use crate::model::version::Version;
use crate::support::digest::Digest;
use crate::support::process::Invocation;

pub struct Workspace {
    pub root: PathBuf,
    pub bins: Vec<Bin>,
    /// By package name.
    pub packages: BTreeMap<String, CargoPackage>,
    pub profiles: Profiles,
    pub has_lock_file: bool,
    /// A member has a build script, or the lock file does not rule out the cc crate.
    pub may_compile_c: bool,
    /// Changes with any member's manifest, and with the bins and build scripts found beside them.
    pub digest: Digest,
}

pub struct CargoPackage {
    pub version: Version,
    pub rust_version: Option<Version>,
    /// The folder of its Cargo.toml.
    pub dir: PathBuf,
    /// Whether a plain `cargo build` builds it, in the folder that was asked about.
    pub is_default: bool,
    /// It has `publish = false`.
    pub is_private: bool,
    /// Each feature, and what it turns on.
    pub features: BTreeMap<String, Vec<String>>,
    pub description: Option<String>,
    pub homepage: Option<String>,
    pub repository: Option<String>,
    pub license: Option<String>,
    /// The crate with which it adds Windows resources, if it does so only when built on Windows.
    pub resources_only_on_windows: Option<String>,
}

pub struct Bin {
    pub name: String,
    pub package: String,
    pub required_features: Vec<String>,
}

pub fn read(dir: &Path) -> Result<Workspace> {
    let is_workspace = dir.ancestors().any(|dir| dir.join("Cargo.toml").is_file());
    ensure!(
        is_workspace,
        "no Cargo.toml in {}; set `dir` to the workspace's folder, or for Go list packages, as in \
         `binaries: [{{go: ./cmd/*}}]`",
        dir.display()
    );
    let json =
        Invocation::new(dir, ["cargo", "metadata", "--no-deps", "--format-version=1"]).read()?;
    let metadata = MetadataCommand::parse(&json)?;
    let root = metadata.workspace_root.as_std_path().to_owned();
    // Cargo names them since 1.71.
    let defaults = &metadata.workspace_default_members;
    let lock = std::fs::read_to_string(root.join("Cargo.lock")).ok();
    let mut targets = metadata.packages.iter().flat_map(|package| &package.targets);
    let may_compile_c = targets.any(|target| target.is_custom_build())
        || lock.as_ref().is_none_or(|lock| lock.contains("name = \"cc\""));
    let digest = digest(&metadata)?;
    let (mut bins, mut packages) = (Vec::new(), BTreeMap::new());
    for package in metadata.packages {
        bins.extend(package.targets.iter().filter(|target| target.is_bin()).map(|target| Bin {
            name: target.name.clone(),
            package: package.name.to_string(),
            required_features: target.required_features.clone(),
        }));
        let facts = CargoPackage {
            resources_only_on_windows: resources_only_on_windows(&package),
            version: package.version,
            rust_version: package.rust_version,
            dir: package.manifest_path.parent().map_or(root.clone(), Into::into),
            is_default: defaults.is_missing() || defaults.contains(&package.id),
            is_private: package.publish.is_some_and(|registries| registries.is_empty()),
            features: package.features,
            description: package.description,
            homepage: package.homepage,
            repository: package.repository,
            license: package.license,
        };
        packages.insert(package.name.to_string(), facts);
    }
    bins.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Workspace {
        profiles: Profiles::read(dir, &root)?,
        has_lock_file: lock.is_some(),
        may_compile_c,
        digest,
        root,
        bins,
        packages,
    })
}

/// The same in any clone.
fn digest(metadata: &cargo_metadata::Metadata) -> Result<Digest> {
    let is_member =
        |dir: &&_| metadata.packages.iter().any(|it| it.manifest_path.parent() == Some(*dir));
    let describe = |package: &'_ cargo_metadata::Package| {
        let dirs = package.dependencies.iter().filter_map(|it| it.path.as_deref());
        let others = dirs.filter(|dir| !is_member(dir));
        let others =
            Vec::from_iter(others.map(|it| std::fs::read_to_string(it.join("Cargo.toml")).ok()));
        let about = (&package.name, &package.version, &package.license);
        serde_json::to_string(&(
            about,
            &package.dependencies,
            &package.features,
            &package.targets,
            others,
        ))
    };
    let all: String = metadata.packages.iter().map(describe).collect::<Result<_, _>>()?;
    let root = serde_json::to_string(&metadata.workspace_root)?;
    Ok(Digest::of(all.replace(root.trim_matches('"'), "")))
}

fn resources_only_on_windows(package: &cargo_metadata::Package) -> Option<String> {
    const HELPERS: [&str; 5] =
        ["winres", "winresource", "tauri-winres", "embed-resource", "embed-manifest"];
    let helper = package.dependencies.iter().find(|it| HELPERS.contains(&it.name.as_str()))?;
    let script = package.targets.iter().find(|target| target.is_custom_build())?;
    let code = std::fs::read_to_string(&script.src_path).ok()?.replace([' ', '!'], "");
    let asks_host =
        ["cfg(windows)", "cfg(target_os=\"windows\")"].iter().any(|test| code.contains(test));
    let is_hidden =
        helper.target.as_ref().is_some_and(|target| target.to_string().contains("windows"))
            || (asks_host && !code.contains("CARGO_CFG_"));
    is_hidden.then(|| helper.name.clone())
}

impl Workspace {
    /// The features that `bin` requires, and that its package's default ones don't turn on.
    pub fn missing_features<'a>(&self, bin: &'a Bin) -> Vec<&'a String> {
        let enabled = self.packages[&bin.package].enabled(["default"]);
        bin.required_features.iter().filter(|name| !enabled.contains(name.as_str())).collect()
    }
}

/// A `license` as SPDX writes it; old crates have `MIT/Apache-2.0`.
pub fn spdx(license: &str) -> String {
    crate::support::text::join(license.split('/').map(str::trim), " OR ")
}

impl CargoPackage {
    /// All the features that are on when `asked` are.
    pub fn enabled<'a>(&'a self, asked: impl IntoIterator<Item = &'a str>) -> BTreeSet<&'a str> {
        let (mut enabled, mut pending) = (BTreeSet::new(), Vec::from_iter(asked));
        while let Some(feature) = pending.pop() {
            if enabled.insert(feature) {
                pending
                    .extend(self.features.get(feature).into_iter().flatten().map(String::as_str));
                pending.extend(feature.split_once('/').map(|(dependency, _)| dependency));
            }
        }
        enabled
    }
}
