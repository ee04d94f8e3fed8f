//! What the planner needs to know about the world, gathered beforehand so that it does no I/O.

pub mod cargo;
pub mod commit;
pub mod export;
pub mod go;
mod profiles;
mod programs;
pub mod search;
pub mod tree;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use programs::FoundPrograms;

use crate::model::config::Config;
use crate::model::debian::Lock;
use crate::model::target::Target;
use crate::support::files::normalize;
use crate::support::git;
use crate::support::limit::TEMPLATE;
use crate::support::variables::environment;

pub struct Facts {
    /// The top of the repository, or without one the folder of release.yaml.
    pub top: PathBuf,
    /// Where build state is kept: `.crossdock` at the top, unless `CROSSDOCK_WORK_DIR` is set.
    pub work: PathBuf,
    pub out: PathBuf,
    pub git: Option<commit::Git>,
    pub env: BTreeMap<String, String>,
    pub host: Target,
    pub programs: FoundPrograms,
    pub files: BTreeMap<search::Query, search::Matches>,
    /// The installers' own templates, or why each can't be read.
    pub templates: BTreeMap<PathBuf, Result<String>>,
    /// None without `debian:`.
    pub lock: Option<Result<Lock>>,
    is_released: IsReleased,
}

/// What was found, or why nothing was.
pub type Answer<T> = Result<T, String>;

/// Tells the paths that an earlier run wrote in dist/.
pub type IsReleased = Box<dyn Fn(&Path) -> bool + Send + Sync>;

/// Where the checkout at `top` keeps its build state.
pub fn work_dir(top: &Path) -> Result<PathBuf> {
    Ok(match std::env::var_os("CROSSDOCK_WORK_DIR") {
        Some(dir) => normalize(&std::path::absolute(dir)?),
        None => top.join(".crossdock"),
    })
}

impl Facts {
    pub fn gather(
        config: &Config,
        file: &Path,
        out: &Path,
        is_released: IsReleased,
    ) -> Result<Self> {
        let root = file.parent().context("release.yaml has no folder")?.to_owned();
        let top = git::top(&root);
        let work = work_dir(top.unwrap_or(&root))?;
        // Each of these starts a program or two; side by side they take as long as the slowest.
        let (git, programs) = std::thread::scope(|scope| {
            let git = scope.spawn(|| {
                top.map(|top| commit::read(top, &[out, &work], &config.lent)).transpose()
            });
            let programs = FoundPrograms::find(config, &root);
            (git.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), programs)
        });
        let templates = config.installers.sh.iter().chain(&config.installers.ps1);
        let templates = templates.map(|file| normalize(&file.place.dir().join(&file.value)));
        Ok(Self {
            templates: templates.map(|path| (path.clone(), TEMPLATE.read_text(&path))).collect(),
            top: top.unwrap_or(&root).to_owned(),
            git: git?.flatten(),
            work,
            out: out.to_owned(),
            env: environment().collect(),
            host: Target::host(),
            programs: programs?,
            lock: config.debian.as_ref().map(|_| Lock::load(&config.lock_path)),
            files: BTreeMap::new(),
            is_released,
        })
    }

    /// Answers the planner's questions about files.
    pub fn search(&mut self, queries: impl IntoIterator<Item = search::Query>) -> Result<()> {
        for query in queries {
            let found = self.find(&query)?;
            self.files.insert(query, found);
        }
        Ok(())
    }

    /// The files that a query stands for now.
    pub fn look_up(&self, query: &search::Query) -> Result<Vec<search::Match>> {
        Ok(self.find(query)?.files)
    }

    /// One that starts inside dist/ finds what hooks left there, and nothing that was released.
    fn find(&self, query: &search::Query) -> Result<search::Matches> {
        let mut found = query.run(&[&self.out, &self.work])?;
        found.files.retain(|file| !(self.is_released)(&file.path));
        // A checkout on Windows has lost the modes.
        for file in found.files.iter_mut().filter(|_| cfg!(not(unix))) {
            let entry = self.git.as_ref().and_then(|git| git.tree.entry(&file.path));
            file.executable =
                entry.map_or(file.executable, |entry| entry.mode == tree::TreeMode::Executable);
        }
        Ok(found)
    }
}
