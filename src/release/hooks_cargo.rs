//! Keeps a `before` hook that runs Cargo from using what an earlier build left of the project's crates.
//!
//! Cargo misses what a macro reads, such as a new file under `include_dir!`, and nothing saw what
//! went into those crates. Cargo compiles a crate again if its source is newer than its results, and
//! does not look at the times of a registry's crates. So every file in its folders gets one early time.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use filetime::FileTime;
use walkdir::WalkDir;

use crate::build::toolchain::cargo_config_around;
use crate::support::process::Invocation;
use crate::support::watch::{FileAccess, FileUse, WatchedJob};

/// In 1980, the earliest year that every file system has.
const LONG_AGO: FileTime = FileTime::from_unix_time(315_619_200, 0);

/// The words in the names of Cargo, and of the programs that compile and link for it.
const TOOLCHAIN: &str = "ar as build cargo cc cc1 cc1plus clang clippy cmake collect2 g++ gcc ld link lld \
    lto1 make mold ninja ranlib rust rustc rustdoc rustup sccache zig";

pub fn backdate(folders: &BTreeSet<PathBuf>) {
    for folder in folders {
        for found in WalkDir::new(folder).into_iter().flatten() {
            let time = found.path().metadata().and_then(|it| it.modified()).map(FileTime::from);
            if found.file_type().is_file() && time.is_ok_and(|time| time != LONG_AGO) {
                // A program that is running, as an xtask on Windows, may not be touched.
                #[allow(deprecated, reason = "its successor in std is newer than our oldest Rust")]
                let _ = filetime::set_file_mtime(found.path(), LONG_AGO);
            }
        }
    }
}

/// Whether a program that does not work for Cargo has opened a file there that is older than `began`.
/// Cargo never removes what an earlier version or build script left, and `cp` takes it all.
pub fn has_read_old_file(job: &WatchedJob, folder: &Path, began: Duration) -> bool {
    let is_toolchain = |program: &str| {
        program.split(['-', '_', '.']).any(|word| TOOLCHAIN.split_whitespace().any(|it| it == word))
    };
    // A build script may compare an old file with its new text. One that finds it in a list takes it in.
    let lists = job.uses.iter().filter(|it| it.access == FileAccess::List);
    let by_scripts = lists.filter(|it| it.program.starts_with("build"));
    let listed = BTreeSet::from_iter(by_scripts.map(|it| (&*it.program, &*it.real)));
    let is_listed = |file: &FileUse| {
        file.real.parent().is_some_and(|folder| listed.contains(&(&*file.program, folder)))
    };
    job.uses.iter().any(|file| {
        file.access == FileAccess::Open
            && file.found.is_some_and(|found| !found.is_folder && found.written_at < began)
            && file.real.starts_with(folder)
            && !file.real.ends_with("CACHEDIR.TAG")
            && (!is_toolchain(&file.program) || is_listed(file))
    })
}

/// The folders that Cargo has made for the workspaces among `files`, which are the checkout's.
pub fn folders(hooks: &[Invocation], files: &[PathBuf]) -> BTreeSet<PathBuf> {
    let manifests = files.iter().filter(|file| file.ends_with("Cargo.toml"));
    let mut all = BTreeSet::from_iter(manifests.map(|file| file.with_file_name("target")));
    if !all.is_empty() {
        // Cargo itself reports a configuration that can't be read.
        for hook in hooks {
            let Ok(config) = cargo_config_around(hook) else { continue };
            all.extend(config.build.target_dir);
            if let Some(configured) = config.build.build_dir {
                all.insert(build_folder(hook).unwrap_or(configured));
            }
        }
    }
    all.retain(|folder| folder.join("CACHEDIR.TAG").exists());
    all
}

/// Only Cargo can work out a `build-dir` that has `{workspace-path-hash}` in it.
fn build_folder(hook: &Invocation) -> Option<PathBuf> {
    let mut ask =
        Invocation::new(&hook.dir, ["cargo", "metadata", "--no-deps", "--format-version=1"]);
    ask.env.clone_from(&hook.env);
    let metadata: serde_json::Value = serde_json::from_str(&ask.read().ok()?).ok()?;
    metadata["build_directory"].as_str().map(PathBuf::from)
}
