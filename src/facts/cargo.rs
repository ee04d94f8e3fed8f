//! A Cargo workspace's programs, from `cargo metadata`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cargo_metadata::MetadataCommand;

use crate::digest::Digest;
use crate::process::Invocation;
use crate::version::Version;

pub struct Workspace {
    pub root: PathBuf,
    pub bins: Vec<Bin>,
    /// By package name.
    pub packages: BTreeMap<String, Package>,
    /// What each profile of the root manifest says about symbols, where it says anything.
    pub profiles: BTreeMap<String, Symbols>,
    pub has_lock_file: bool,
    /// Changes with any member's manifest, and with the bins and build scripts found beside them.
    pub digest: Digest,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Symbols {
    WithDebugInfo,
    WithoutDebugInfo,
}

pub struct Package {
    pub version: Version,
    /// Each feature, and what it turns on.
    pub features: BTreeMap<String, Vec<String>>,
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
        "no Cargo.toml in {}; set `dir` to the workspace's folder",
        dir.display()
    );
    let json =
        Invocation::new(dir, ["cargo", "metadata", "--no-deps", "--format-version=1"]).read()?;
    let metadata = MetadataCommand::parse(&json)?;
    let root = metadata.workspace_root.as_std_path().to_owned();
    let (mut bins, mut packages) = (Vec::new(), BTreeMap::new());
    for package in metadata.packages {
        bins.extend(package.targets.iter().filter(|target| target.is_bin()).map(|target| Bin {
            name: target.name.clone(),
            package: package.name.to_string(),
            required_features: target.required_features.clone(),
        }));
        let facts = Package { version: package.version, features: package.features };
        packages.insert(package.name.to_string(), facts);
    }
    bins.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Workspace {
        profiles: profiles(&root)?,
        has_lock_file: root.join("Cargo.lock").is_file(),
        digest: Digest::of(json),
        root,
        bins,
        packages,
    })
}

fn profiles(root: &Path) -> Result<BTreeMap<String, Symbols>> {
    #[derive(serde::Deserialize)]
    struct Manifest {
        #[serde(default)]
        profile: BTreeMap<String, toml::Table>,
    }
    let Manifest { profile } = toml::from_str(&fs_err::read_to_string(root.join("Cargo.toml"))?)?;
    // Whether the profile, or one that it inherits, turns a setting on.
    let is_on = |name: &str, key: &str| {
        let inherited = |table: &&toml::Table| profile.get(table.get("inherits")?.as_str()?);
        let mut chain = std::iter::successors(profile.get(name), inherited).take(profile.len());
        let value = chain.find_map(|table| table.get(key))?;
        Some(
            value.as_bool() != Some(false)
                && value.as_integer() != Some(0)
                && value.as_str() != Some("none"),
        )
    };
    let symbols = |name: &String| match (is_on(name, "debug"), is_on(name, "strip")) {
        (None | Some(false), None) => None,
        (Some(true), None | Some(false)) => Some((name.clone(), Symbols::WithDebugInfo)),
        _ => Some((name.clone(), Symbols::WithoutDebugInfo)),
    };
    Ok(profile.keys().filter_map(symbols).collect())
}

impl Package {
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
