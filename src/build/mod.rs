//! The steps that make binaries: a file for each way of making one.

pub mod cargo;
pub mod command;
pub mod go;
pub mod prebuilt;
pub mod shim;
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
use crate::target::Target;

/// A binary that has been made, and not yet checked.
#[derive(Clone, Serialize, Deserialize)]
pub struct Built {
    pub blob: Blob,
    pub toolchain: String,
    /// Its digest before a hook changed it.
    pub before_hooks: Option<Digest>,
}

/// What a build step made, by name.
pub type Programs = BTreeMap<String, Built>;

impl Built {
    fn new(blob: Blob, toolchain: &str) -> Self {
        Self { blob, toolchain: toolchain.to_owned(), before_hooks: None }
    }
}

fn blobs(programs: &Programs) -> impl Iterator<Item = &Blob> {
    programs.values().map(|built| &built.blob)
}

/// The paths that a compiler says it read.
#[derive(Default)]
struct Inputs {
    paths: BTreeSet<PathBuf>,
    /// Why they are not the whole story, so that the compiler must be asked every time.
    incomplete: Option<String>,
}

impl Inputs {
    /// Adds a folder and the folders below it; with `files`, their files too.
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

/// The advice for a darwin build that failed for want of Apple's SDK, if this is one.
fn sdk_advice(output: &str, target: &Target) -> Option<String> {
    // zig has only the commoner of the system's headers.
    let headers = ["sys/", "mach/", "mach-o/", "CommonCrypto/", "IOKit/", "Security/", "libproc.h"];
    let is_header = |line: &str| {
        let name = line.split_once("fatal error: '").map_or("", |(_, name)| name);
        name.ends_with("' file not found") && headers.iter().any(|start| name.starts_with(start))
    };
    let missing = [
        "unable to find framework",
        "undefined symbol: _CF",
        "undefined symbol: _Sec",
        "undefined symbol: _res_9_",
        "unable to find dynamic system library 'objc'",
        "CoreFoundation/CoreFoundation.h",
    ];
    let is_sign = |line: &&str| is_header(line) || missing.iter().any(|sign| line.contains(sign));
    let line = output.lines().find(is_sign).filter(|_| target.os() == "darwin")?;
    Some(format!(
        "this program needs Apple's SDK: {:.200}\nset SDKROOT, or the target's `sdk`, to a MacOSX.sdk folder, \
         build it on a Mac with `toolchain: host`, or leave out what needs it with `overrides` for darwin",
        line.trim().trim_start_matches("= note: ").trim_start_matches("error: ")
    ))
}
