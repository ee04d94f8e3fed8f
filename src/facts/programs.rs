//! What the compilers say of each entry of `binaries`.
//!
//! A failure is a fact too: whether it is an error is for the planner to say, since a `before`
//! hook may yet make what is missing.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Answer, cargo, go};
use crate::model::config::{Builder, Config};

#[derive(Default)]
pub struct FoundPrograms {
    /// By the folder that an entry names.
    pub cargo: BTreeMap<PathBuf, Answer<cargo::Workspace>>,
    /// By an entry's index, the main packages of each of its `go` patterns.
    pub go: BTreeMap<usize, Vec<Answer<Vec<go::GoPackage>>>>,
    /// The folders that entries name, and that are not there.
    pub missing: BTreeSet<PathBuf>,
}

impl FoundPrograms {
    pub(super) fn find(config: &Config, root: &Path) -> Result<Self> {
        let mut found = Self::default();
        if config.binaries.is_none() {
            found.read_workspace(root);
        }
        for (index, entry) in config.binaries.iter().flatten().enumerate() {
            let (builder, dir) = (entry.builder()?, entry.folder());
            match builder {
                _ if !dir.is_dir() => drop(found.missing.insert(dir)),
                Builder::Cargo => found.read_workspace(&dir),
                Builder::Go => drop(found.go.insert(index, go::main_packages(config, entry))),
                Builder::Command | Builder::Prebuilt => {}
            }
        }
        crate::support::process::check_interrupted()?;
        Ok(found)
    }

    fn read_workspace(&mut self, dir: &Path) {
        let read = || cargo::read(dir).map_err(|error| format!("{error:#}"));
        self.cargo.entry(dir.to_owned()).or_insert_with(read);
    }

    pub fn workspaces(&self) -> impl Iterator<Item = &cargo::Workspace> {
        self.cargo.values().flatten()
    }
}
