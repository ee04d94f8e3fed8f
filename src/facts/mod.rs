//! What the planner needs to know about the world, gathered beforehand so that it does no I/O.

pub mod cargo;
pub mod git;
pub mod go;
pub mod search;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::config::{BinaryEntry, Builder, Config};
use crate::files::normalize;
use crate::target::Target;
use crate::yaml::At;

pub struct Facts {
    /// The top of the repository, or without one the folder of release.yaml.
    pub top: PathBuf,
    /// Where build state is kept: `.crossdock` at the top, unless `CROSSDOCK_WORK_DIR` is set.
    pub work: PathBuf,
    pub out: PathBuf,
    pub git: Option<git::Git>,
    pub env: BTreeMap<String, String>,
    pub host: Target,
    /// By the folder that an entry names.
    pub cargo: BTreeMap<PathBuf, cargo::Workspace>,
    /// The main packages of each `go:` pattern, by folder and pattern.
    pub go: BTreeMap<(PathBuf, String), Vec<go::Package>>,
    pub files: BTreeMap<search::Query, Vec<search::Match>>,
}

/// The folder that an entry's `dir` names.
pub fn entry_dir(entry: &At<BinaryEntry>) -> PathBuf {
    normalize(&entry.place.dir().join(entry.dir.as_ref().map_or("", |dir| dir.as_str())))
}

/// Where the checkout at `top` keeps its build state.
pub fn work_dir(top: &Path) -> Result<PathBuf> {
    Ok(match std::env::var_os("CROSSDOCK_WORK_DIR") {
        Some(dir) => normalize(&std::path::absolute(dir)?),
        None => top.join(".crossdock"),
    })
}

impl Facts {
    pub fn gather(config: &Config, file: &Path, out: &Path) -> Result<Self> {
        let root = file.parent().context("release.yaml has no folder")?.to_owned();
        let top = root.ancestors().find(|dir| dir.join(".git").exists());
        let work = work_dir(top.unwrap_or(&root))?;
        // Each of these starts a program or two; side by side they take as long as the slowest.
        let (git, programs) = std::thread::scope(|scope| {
            let git = scope.spawn(|| top.map(|top| git::read(top, &[out, &work])).transpose());
            let programs = programs(config, &root);
            (git.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), programs)
        });
        let (cargo, go) = programs?;
        Ok(Self {
            top: top.unwrap_or(&root).to_owned(),
            git: git?.flatten(),
            work,
            out: out.to_owned(),
            env: crate::ui::environment().collect(),
            host: Target::host(),
            cargo,
            go,
            files: BTreeMap::new(),
        })
    }

    /// Answers the planner's questions about files.
    pub fn search(&mut self, queries: impl IntoIterator<Item = search::Query>) -> Result<()> {
        for query in queries {
            let matches = query.run(&[&self.out, &self.work])?;
            self.files.insert(query, matches);
        }
        Ok(())
    }
}

type Programs =
    (BTreeMap<PathBuf, cargo::Workspace>, BTreeMap<(PathBuf, String), Vec<go::Package>>);

fn programs(config: &Config, root: &Path) -> Result<Programs> {
    let (mut workspaces, mut packages) = (BTreeMap::new(), BTreeMap::new());
    let Some(entries) = &config.binaries else {
        let workspace = config.project.blame(
            cargo::read(root)
                .context("with no `binaries`, those of the Cargo workspace are released"),
        )?;
        return Ok(([(root.to_owned(), workspace)].into(), packages));
    };
    let matrix = config.matrix();
    for entry in entries {
        let (builder, dir) = (entry.builder()?, entry_dir(entry));
        if !dir.is_dir() {
            let place = entry.dir.as_ref().map_or(&entry.place, |dir| &dir.place);
            return Err(place.error(format_args!("{} is not a folder", dir.display())));
        }
        if builder == Builder::Cargo && !workspaces.contains_key(&dir) {
            workspaces.insert(dir.clone(), entry.blame(cargo::read(&dir))?);
        }
        let tags: Vec<&str> = entry.tags.iter().map(|tag| tag.as_str()).collect();
        let patterns: Vec<&str> = entry.go.iter().map(|pattern| pattern.as_str()).collect();
        let found = entry.blame(go::main_packages(&dir, &patterns, &tags, &matrix))?;
        packages
            .extend(patterns.iter().map(|pattern| (dir.clone(), (*pattern).to_owned())).zip(found));
    }
    Ok((workspaces, packages))
}
