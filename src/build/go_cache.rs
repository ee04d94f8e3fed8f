//! Go's cache, for the users' commands, hooks and build scripts that run Go.
//!
//! That cache does not know of the headers and libraries that a package takes from outside its own
//! folder. So it can give back what was compiled from an earlier or an ignored one, and a watch then
//! sees no read of it. Where a checkout has cgo or assembly, commands therefore get a cache in the work
//! folder, which holds nothing that was made from such a file:
//!
//! - *Sealed:* no command is using it, and each that did was watched and read no such file.
//! - *In use:* the seal is off, so after a kill the cache is thrown away.
//! - *Spoiled:* a command read such a file, or was not watched. Those that start now get an empty
//!   cache, and the last one to finish removes this one.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

use super::c_flags::has_ending;
use crate::engine::cache::{Checkout, Places};
use crate::support::files;
use crate::support::process::{Invocation, locked};
use crate::support::watch::{FileAccess, FileUse, WatchedJob};

const SEAL: &str = "crossdock-sealed";
/// The words in the names of the programs that Go runs for C and assembly.
const C_TOOLS: &str = "as asm cc cc1 cc1obj cc1plus clang g++ gcc gold ld lld mold zig";

/// The state of each work folder's cache, by the cache's path.
static KEPT_CACHES: Mutex<BTreeMap<PathBuf, KeptCache>> = Mutex::new(BTreeMap::new());

struct KeptCache {
    /// The checkout has cgo or assembly.
    is_needed: bool,
    users: usize,
    is_spoiled: bool,
}

/// One command's use of a cache. It spoils the kept one, unless `vouch` finds the command harmless.
#[derive(Default)]
pub struct GoCacheUse {
    kept: Option<PathBuf>,
    _empty: Option<tempfile::TempDir>,
    is_harmless: bool,
}

impl GoCacheUse {
    /// Gives `call` the cache. `files` are the checkout's.
    pub fn begin(call: &mut Invocation, places: &Places, files: &[PathBuf]) -> Result<Self> {
        let folder = places.work.join("go");
        let mut caches = locked(&KEPT_CACHES);
        let cache = caches.entry(folder.clone()).or_insert_with(|| KeptCache {
            is_needed: has_cgo_or_assembly(files, &places.top),
            users: 0,
            is_spoiled: false,
        });
        let mut usage = Self::default();
        if !cache.is_needed {
            return Ok(usage);
        }
        if cache.users == 0 {
            cache.is_spoiled = false;
            if std::fs::remove_file(folder.join(SEAL)).is_err() {
                files::reset_dir(&folder)?;
            }
        }
        if cache.is_spoiled {
            let empty = tempfile::tempdir_in(places.work.join("scratch"))?;
            give(call, empty.path());
            usage._empty = Some(empty);
        } else {
            cache.users += 1;
            give(call, &folder);
            usage.kept = Some(folder);
        }
        Ok(usage)
    }

    /// `job` is all that the command did, if it was watched.
    pub fn vouch(mut self, job: Option<&WatchedJob>, places: &Places) {
        self.is_harmless = job.is_some_and(|job| !may_spoil(job, &places.top));
    }
}

impl Drop for GoCacheUse {
    fn drop(&mut self) {
        let Some(folder) = &self.kept else { return };
        let mut caches = locked(&KEPT_CACHES);
        let Some(cache) = caches.get_mut(folder) else { return };
        cache.users -= 1;
        cache.is_spoiled |= !self.is_harmless;
        // Either failure leaves the cache without its seal, which costs only a rebuild.
        if cache.users == 0 && cache.is_spoiled {
            let _ = std::fs::remove_dir_all(folder);
        } else if cache.users == 0 {
            let _ = std::fs::write(folder.join(SEAL), "");
        }
    }
}

/// Build scripts get an empty cache in a checkout with Go. Cargo runs them too seldom for one to be kept.
pub fn give_empty(call: &mut Invocation, checkout: &Checkout, scratch: &Path) {
    let has_go = |files: &[PathBuf]| files.iter().any(|file| has_ending(file, &["go"]));
    if checkout.listed().map_or(true, |files| has_go(&files)) {
        give(call, &scratch.join("go-cache"));
    }
}

fn give(call: &mut Invocation, folder: &Path) {
    call.env.insert("GOCACHE".into(), folder.display().to_string());
    call.env.insert("GOCACHEPROG".into(), String::new());
}

/// Vendored modules are trusted, as downloaded ones are. A header may be for one of their packages.
fn has_cgo_or_assembly(files: &[PathBuf], top: &Path) -> bool {
    let is_own = |file: &&PathBuf| {
        !file.strip_prefix(top).unwrap_or(file).iter().any(|part| part == "vendor")
    };
    let imports_c = |file: &PathBuf| {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        text.lines().any(|line| line.trim().trim_start_matches("import ").starts_with("\"C\""))
    };
    let mut go_files = files.iter().filter(is_own).filter(|it| has_ending(it, &["go"])).peekable();
    go_files.peek().is_some()
        && (files.iter().filter(is_own).any(|file| has_ending(file, &["h", "s"]))
            || go_files.any(imports_c))
}

/// Whether Go may have compiled something from a file of the checkout that it did not read itself.
fn may_spoil(job: &WatchedJob, top: &Path) -> bool {
    let by_go = job.uses.iter().filter(|file| file.program == "go");
    let known = by_go.clone().filter(|file| file.access == FileAccess::Open);
    let known = BTreeSet::from_iter(known.map(|file| &file.real));
    let is_c_tool = |program: &str| {
        program.split(['-', '.']).any(|word| C_TOOLS.split(' ').any(|tool| tool == word))
    };
    let is_unknown = |file: &FileUse| match file.found {
        Some(found) => {
            file.access == FileAccess::Open && !found.is_folder && !known.contains(&file.real)
        }
        // A header may appear there. Go would notice that only in the package's own folder.
        None => {
            file.path.components().any(|part| part == Component::ParentDir)
                || file.real.parent().is_some_and(|dir| dir.is_dir() && !has_go_file(dir, &known))
        }
    };
    let mut by_tools =
        job.uses.iter().filter(|it| it.real.starts_with(top) && is_c_tool(&it.program));
    job.unseen.is_some() || (by_go.count() > 0 && by_tools.any(is_unknown))
}

fn has_go_file(folder: &Path, known: &BTreeSet<&PathBuf>) -> bool {
    known.iter().any(|file| file.parent() == Some(folder) && has_ending(file, &["go"]))
}
