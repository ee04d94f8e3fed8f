//! Finds the programs of a Cargo workspace, and what its manifests say about the project.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use cargo_metadata::{Metadata, Package};

use super::doc::Map;
use super::{Found, Note};
use crate::error::usage;
use crate::process::Invocation;

/// The name of the package whose Cargo.toml is in `dir`.
pub fn package_name(dir: &Path) -> Option<String> {
    let manifest: toml::Table =
        std::fs::read_to_string(dir.join("Cargo.toml")).ok()?.parse().ok()?;
    Some(manifest.get("package")?.get("name")?.as_str()?.to_owned())
}

pub fn find(dir: &Path) -> Result<Found> {
    let mut found = Found::default();
    if !dir.join("Cargo.toml").is_file() {
        return Ok(found);
    }
    let ask = ["cargo", "metadata", "--no-deps", "--format-version", "1"];
    let answer = Invocation::new(dir, ask).read().map_err(|error| usage(format!("{error:#}")))?;
    let metadata: Metadata = serde_json::from_str(&answer)?;
    let folder = |package: &Package| {
        let folder = package.manifest_path.parent()?.as_std_path();
        Some(crate::files::slashed(dunce::canonicalize(folder).ok()?.strip_prefix(dir).ok()?))
    };
    let is_chore = |package: &&Package| {
        let chores = ["xtask", "examples", "fuzz", "benches", "tests"];
        let folder = folder(package).unwrap_or_default();
        *package.name == "xtask" || folder.split('/').any(|part| chores.contains(&part))
    };
    let has_bin = |package: &&Package| package.targets.iter().any(|target| target.is_bin());
    let own = metadata.workspace_packages().into_iter().filter(|p| folder(p).is_some());
    let (chores, mut wanted): (Vec<_>, Vec<_>) = own.filter(has_bin).partition(is_chore);
    found.notes.extend(chores.iter().map(|package| {
        Note::about(package.name.to_string(), "left out: it looks like a tool or an example")
    }));

    // The package at the top speaks for the project, or else the one with the shortest name.
    wanted.sort_by_key(|package| (folder(package) != Some(String::new()), package.name.len()));
    let Some(main) = wanted.first() else { return Ok(found) };
    let mut entries: BTreeMap<(bool, Vec<String>), Vec<String>> = BTreeMap::new();
    for package in &wanted {
        for bin in package.targets.iter().filter(|target| target.is_bin()) {
            let key = (package.version != main.version, bin.required_features.clone());
            entries.entry(key).or_default().push(bin.name.clone());
            found.programs.push(bin.name.clone());
        }
    }
    for ((own_version, features), mut bins) in entries {
        bins.sort();
        let entry = Map::default().with("cargo", bins).with("features", features);
        found.entries.push(entry.maybe("own_version", own_version.then_some(true)));
    }
    found.name = package_name(dir).or_else(|| {
        let is_stem = found.programs.iter().all(|bin| bin.starts_with(&found.programs[0]));
        is_stem.then(|| found.programs[0].clone())
    });
    let first_line = |text: &String| crate::text::join(text.split_whitespace(), " ");
    found.about = [
        ("description", main.description.as_ref().map(first_line)),
        ("homepage", main.homepage.clone()),
        ("repository", main.repository.clone()),
        ("license", main.license.clone()),
    ]
    .into();
    Ok(found)
}
