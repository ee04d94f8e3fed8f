//! What one call of Cargo did, from its messages, its calls of rustc and the watch on it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cargo_metadata::{Artifact, BuildScript, Message, PackageId};

use super::call::Call;
use crate::build::shim::Compilation;
use crate::support::watch::{Sight, WatchedJob};

#[derive(Default)]
pub struct Reported {
    /// All that the build needed, whether it was made now or found fresh.
    pub artifacts: Vec<Artifact>,
    /// The same for the runs of build scripts.
    pub runs: Vec<BuildScript>,
    pub compilations: Vec<Compilation>,
    /// None if Cargo was not watched.
    pub jobs: Option<Vec<WatchedJob>>,
    /// Cargo was killed because it was watched.
    pub is_hindered: bool,
}

/// Others come from a registry or git, and can't change without the lock file.
pub fn is_own(package: &PackageId) -> bool {
    package.repr.contains("path+file:")
}

impl Reported {
    pub fn read(call: &Call) -> Result<Self> {
        let mut reported = Self::default();
        for message in Message::parse_stream(BufReader::new(fs_err::File::open(&call.messages)?)) {
            match message? {
                Message::CompilerArtifact(artifact) => reported.artifacts.push(artifact),
                Message::BuildScriptExecuted(run) => reported.runs.push(run),
                _ => {}
            }
        }
        for entry in fs_err::read_dir(&call.log)? {
            let compilation = serde_json::from_slice::<Compilation>(&fs_err::read(entry?.path())?);
            // A script may run a Cargo of its own.
            let is_scripts =
                |dir: &Path| reported.runs.iter().any(|it| dir.starts_with(&it.out_dir));
            let is_ours = |dir: &Path| dir.starts_with(&call.target_dir) && !is_scripts(dir);
            let compilation = compilation.ok().filter(|it| it.out_dir().is_some_and(is_ours));
            reported.compilations.extend(compilation);
        }
        match call.watch.as_ref().map(|watch| watch.sight()).transpose()? {
            Some(Sight::Jobs(jobs)) => reported.jobs = Some(jobs),
            Some(Sight::Hindered) => reported.is_hindered = true,
            Some(Sight::Nothing) | None => {}
        }
        Ok(reported)
    }

    /// The files of the programs, by their names.
    pub fn executables(&self) -> BTreeMap<&String, &Path> {
        let bins = self.artifacts.iter().filter(|artifact| artifact.target.is_bin());
        bins.filter_map(|it| Some((&it.target.name, it.executable.as_ref()?.as_std_path())))
            .collect()
    }

    /// The OUT_DIR of each of the project's own build scripts.
    pub fn own_out_dirs(&self) -> impl Iterator<Item = &Path> {
        self.runs.iter().filter(|run| is_own(&run.package_id)).map(|run| run.out_dir.as_std_path())
    }

    pub fn folder_of(&self, package: &PackageId) -> Option<&Path> {
        self.artifacts.iter().find(|it| it.package_id == *package).and_then(package_folder)
    }

    /// The folders of the packages that are not the project's own.
    pub fn foreign_folders(&self) -> BTreeSet<PathBuf> {
        let foreign = self.artifacts.iter().filter(|it| !is_own(&it.package_id));
        foreign.filter_map(package_folder).map(Path::to_owned).collect()
    }

    /// The jobs that ran a build script, by its OUT_DIR.
    pub fn script_jobs(&self) -> BTreeMap<&Path, &WatchedJob> {
        let jobs = self.jobs.iter().flatten();
        let scripts = jobs.filter(|job| !job.variables.contains_key("CARGO_CRATE_NAME"));
        scripts.filter_map(|job| Some((Path::new(job.variables.get("OUT_DIR")?), job))).collect()
    }

    /// The jobs that may have been this call of rustc. Process ids are used again.
    pub fn jobs_of(&self, compilation: &Compilation) -> Vec<&WatchedJob> {
        self.jobs.iter().flatten().filter(|job| job.pid == compilation.pid).collect()
    }
}

pub fn package_folder(artifact: &Artifact) -> Option<&Path> {
    artifact.manifest_path.as_std_path().parent()
}
