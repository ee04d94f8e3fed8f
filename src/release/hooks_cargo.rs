//! Keeps a `before` hook that runs Cargo from using what an earlier build left of the project's crates.
//!
//! Cargo misses what a macro reads, such as a new file under `include_dir!`, and nothing saw what
//! went into those crates. Cargo compiles a crate again if its source is newer than its results, and
//! does not look at the times of a registry's crates. So every file in its folders gets one early time.

use std::collections::BTreeSet;
use std::path::PathBuf;

use filetime::FileTime;
use walkdir::WalkDir;

use crate::build::toolchain::cargo_config;
use crate::support::process::Invocation;

/// In 1980, the earliest year that every file system has.
const LONG_AGO: FileTime = FileTime::from_unix_time(315_619_200, 0);

/// `files` are the checkout's.
pub fn backdate_folders(hooks: &[Invocation], files: &[PathBuf]) {
    for folder in folders(hooks, files) {
        for found in WalkDir::new(folder).into_iter().flatten() {
            let time = found.metadata().map(|it| FileTime::from_last_modification_time(&it));
            if found.file_type().is_file() && time.is_ok_and(|time| time != LONG_AGO) {
                // A program that is running, as an xtask on Windows, may not be touched.
                #[allow(deprecated, reason = "its successor in std is newer than our oldest Rust")]
                let _ = filetime::set_file_mtime(found.path(), LONG_AGO);
            }
        }
    }
}

/// The folders that Cargo has made for the checkout's workspaces.
fn folders(hooks: &[Invocation], files: &[PathBuf]) -> BTreeSet<PathBuf> {
    let manifests = files.iter().filter(|file| file.ends_with("Cargo.toml"));
    let mut all = BTreeSet::from_iter(manifests.map(|file| file.with_file_name("target")));
    if !all.is_empty() {
        // Cargo itself reports a configuration that can't be read.
        for config in hooks.iter().flat_map(cargo_config) {
            all.extend(config.build.target_dir);
            all.extend(config.build.build_dir);
        }
    }
    all.retain(|folder| folder.join("CACHEDIR.TAG").exists());
    all
}
