//! The steps that make binaries: a file for each way of making one.

mod apple;
pub mod cargo;
pub mod command;
pub mod go;
pub mod prebuilt;
pub mod shim;
mod symbols;
pub mod universal;
mod zig_cache;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::cache::{Blob, Record, Seen, changed_since};
use crate::digest::Digest;
use crate::files::shown;

/// A binary that has been made, and not yet checked.
#[derive(Clone, Serialize, Deserialize)]
pub struct Built {
    pub blob: Blob,
    pub toolchain: String,
    /// Its digest before a hook changed it.
    pub before_hooks: Option<Digest>,
    /// The settings of the build that raise the processor that it needs.
    pub cpu: Vec<String>,
    /// What was split off it, for `symbols: true`.
    pub symbols: Option<Blob>,
}

/// What a build step made, by name.
pub type Programs = BTreeMap<String, Built>;

impl Built {
    pub fn new(blob: Blob, toolchain: &str) -> Self {
        let toolchain = toolchain.to_owned();
        Self { blob, toolchain, before_hooks: None, cpu: Vec::new(), symbols: None }
    }
}

fn blobs(programs: &Programs) -> impl Iterator<Item = &Blob> {
    programs.values().flat_map(|built| built.symbols.iter().chain([&built.blob]))
}

/// The paths that a compiler says it read.
#[derive(Default)]
struct Inputs {
    paths: BTreeSet<PathBuf>,
    /// Why they are not the whole story, so that the compiler must be asked every time.
    incomplete: Option<String>,
}

impl Inputs {
    /// Adds `dir` and the folders below it; with `files`, their files too, or `dir` if it is a file.
    fn add_tree(&mut self, dir: &Path, files: bool) {
        let entries = walkdir::WalkDir::new(dir).follow_links(true).into_iter();
        for entry in
            entries.filter_entry(|entry| entry.depth() == 0 || entry.file_name() != ".crossdock")
        {
            match entry {
                Ok(entry) => self
                    .paths
                    .extend((files || entry.file_type().is_dir()).then(|| entry.into_path())),
                Err(error) => self.incomplete = Some(error.to_string()),
            }
        }
    }

    /// Puts them in the record of a build that began at `began`. Generated files in `work` follow
    /// from the others.
    fn record(self, mut record: Record, began: Duration, work: &Path) -> Result<Record> {
        record.rerun = self.incomplete;
        for path in self.paths.iter().filter(|path| !path.starts_with(work)) {
            record.inputs.push(Seen::now(path)?);
            if changed_since(path, began) {
                record.rerun = Some(format!("{} changed during the last build", shown(path)));
            }
        }
        Ok(Record { time: began, ..record })
    }
}
