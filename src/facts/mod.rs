//! What the planner needs to know about the world, gathered beforehand so that it does no I/O.

pub mod cargo;
pub mod git;
pub mod go;
mod profiles;
mod programs;
pub mod search;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use programs::{Programs, entry_dir};

use crate::config::Config;
use crate::files::normalize;
use crate::target::Target;
use crate::variables::environment;

pub struct Facts {
    /// The top of the repository, or without one the folder of release.yaml.
    pub top: PathBuf,
    /// Where build state is kept: `.crossdock` at the top, unless `CROSSDOCK_WORK_DIR` is set.
    pub work: PathBuf,
    pub out: PathBuf,
    pub git: Option<git::Git>,
    pub env: BTreeMap<String, String>,
    pub host: Target,
    pub programs: Programs,
    pub files: BTreeMap<search::Query, Vec<search::Match>>,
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
        let top = git::top(&root);
        let work = work_dir(top.unwrap_or(&root))?;
        // Each of these starts a program or two; side by side they take as long as the slowest.
        let (git, programs) = std::thread::scope(|scope| {
            let git = scope.spawn(|| top.map(|top| git::read(top, &[out, &work])).transpose());
            let programs = Programs::find(config, &root);
            (git.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), programs)
        });
        Ok(Self {
            top: top.unwrap_or(&root).to_owned(),
            git: git?.flatten(),
            work,
            out: out.to_owned(),
            env: environment().collect(),
            host: Target::host(),
            programs: programs?,
            files: BTreeMap::new(),
        })
    }

    /// Answers the planner's questions about files. One that starts inside dist/ finds what hooks
    /// left there, and nothing that `is_released`.
    pub fn search(
        &mut self,
        queries: impl IntoIterator<Item = search::Query>,
        is_released: impl Fn(&Path) -> bool,
    ) -> Result<()> {
        for query in queries {
            let mut matches = query.run(&[&self.out, &self.work])?;
            matches.retain(|found| !is_released(&found.path));
            self.files.insert(query, matches);
        }
        Ok(())
    }
}
