//! What the jobs must have: crossdock itself, and the compilers.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::service::Service;
use crate::facts::go::module_of;
use crate::model::config::Config;
use crate::model::target::{PerTarget, Target};
use crate::setup::pin::Pin;
use crate::support::files::{normalize, slashed};
use crate::support::git::git;
use crate::support::yaml::At;

#[derive(Serialize)]
pub struct JobTools {
    /// How to start crossdock.
    command: &'static str,
    /// Every job compiles crossdock, as a dependency of the repository's xtask.
    xtask: bool,
    /// The script that installs the pinned crossdock, and whether it has to compile that.
    installer: Option<&'static str>,
    compiles: bool,
    submodules: bool,
    lfs: bool,
    /// Planning and building need Cargo.
    rust: bool,
    go: bool,
    /// The go.mod that names the version of Go, where there is just one.
    go_mod: Option<String>,
    /// The scripts of `ci.setup` and `ci.install`, by the machine's system.
    setup: BTreeMap<String, String>,
    install: BTreeMap<String, String>,
}

impl JobTools {
    /// `systems` are those of the machines that the workflows use.
    pub fn new(
        config: &Config,
        top: &Path,
        systems: &BTreeSet<&str>,
        (service, pin): (Service, Option<&Pin>),
    ) -> Result<Self> {
        let (ci, xtask) = (&config.ci, config.ci.install.is_none() && pin.is_none());
        let install = by_system(ci.install.as_ref(), systems)?;
        if let Some((written, os)) =
            ci.install.as_ref().zip(systems.iter().find(|os| !install.contains_key(**os)))
        {
            return Err(
                written.error(format_args!("jobs run on {os} too; add `{os}` or `default`"))
            );
        }
        let entries = config.binaries.as_deref().unwrap_or_default();
        let packages =
            entries.iter().flat_map(|entry| entry.go.iter().map(|go| entry.folder().join(&**go)));
        let modules: BTreeSet<Option<String>> =
            packages.map(|dir| go_mod(&normalize(&dir), top)).collect();
        Ok(Self {
            command: if xtask { "cargo xtask" } else { "crossdock" },
            xtask,
            installer: pin.map(|_| service.installer()),
            compiles: pin.is_some_and(|pin| !pin.is_prebuilt()),
            submodules: top.join(".gitmodules").is_file(),
            lfs: uses_lfs(top),
            rust: config.builds_rust(),
            go: !modules.is_empty(),
            go_mod: modules.first().filter(|_| modules.len() == 1).cloned().flatten(),
            setup: by_system(ci.setup.as_ref(), systems)?,
            install,
        })
    }
}

/// Also where that is not committed yet, but not for what a job has fetched into its caches.
fn uses_lfs(top: &Path) -> bool {
    let files = ["*.gitattributes", ":(exclude,glob)**/.crossdock/**"];
    git(top, &[&["grep", "-qE", "--untracked", "^[^#]*filter=lfs", "--"], &files[..]].concat())
        .is_ok()
}

fn by_system(
    scripts: Option<&At<PerTarget<String>>>,
    systems: &BTreeSet<&str>,
) -> Result<BTreeMap<String, String>> {
    let mut found = BTreeMap::new();
    let Some(scripts) = scripts else { return Ok(found) };
    let known = ["linux", "darwin", "windows", "default"];
    if let Some(key) = scripts.selectors().find(|key| !known.contains(&&*key.to_string())) {
        let known = known.join(", ");
        return Err(scripts.error(format_args!("`{key}` is no system; use one of {known}")));
    }
    for os in systems {
        let machine: Target = format!("{os}/any").parse()?;
        found.extend(
            scripts.get(&machine).map(|script| ((*os).to_owned(), script.trim().to_owned())),
        );
    }
    Ok(found)
}

fn go_mod(package: &Path, top: &Path) -> Option<String> {
    let file = module_of(package)?.join("go.mod");
    // GitHub would evaluate `${{ … }}` in it, and has no way to quote that.
    Some(slashed(file.strip_prefix(top).ok()?)).filter(|path| !path.contains("${{"))
}

/// Whether the repository has an `xtask` alias, and depends on crossdock: many have only the first.
pub fn has_xtask(top: &Path) -> bool {
    let read = |name: &str| std::fs::read_to_string(top.join(name)).unwrap_or_default();
    let has_alias = |name: &&str| {
        let settings = read(name).parse::<toml::Table>().unwrap_or_default();
        settings.get("alias").is_some_and(|aliases| aliases.get("xtask").is_some())
    };
    let depends = |name: &&str| {
        let is_named = |line: &str| line.trim().split([' ', '=', '.']).next() == Some("crossdock");
        read(name).lines().any(|line| is_named(line) || line.trim() == "name = \"crossdock\"")
    };
    [".cargo/config.toml", ".cargo/config"].iter().any(has_alias)
        && ["Cargo.lock", "Cargo.toml", "xtask/Cargo.toml"].iter().any(depends)
}
