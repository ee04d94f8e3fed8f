//! The caches of compilers that users' commands and build scripts run. A watch sees nothing of the source behind what
//! a compiler takes from its cache, and these two can take something that is out of date.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::build::toolchain::{cargo_config, user_cache};
use crate::engine::cache::Checkout;
use crate::facts::Facts;
use crate::plan::Identity;
use crate::support::digest::Digest;
use crate::support::files::{self, normalize};
use crate::support::process::Invocation;
use crate::support::watch::{FileAccess, FileUse, WatchedJob};

const MARKED: &str = "CGO_CPPFLAGS";
/// The folders of Cargo's home that hold the dependencies' sources.
const CARGOS_DOWNLOADS: [&str; 2] = ["registry", "git"];
const C_ENDINGS: &str = "c cc cpp cxx m s S h hh hpp hxx ipp tcc inc inl def a";

/// Go's cache misses a change to C outside a package's own folder, but not one to cgo's flags. So in
/// a checkout with Go, those get a digest of the commit and the version, which stand for whatever is
/// committed or generated. With uncommitted changes, the C among `files` counts too.
pub fn mark_c_for_go(
    call: &mut Invocation,
    facts: &Facts,
    files: &[PathBuf],
    digest_of: impl Fn(&Path) -> Option<Digest>,
) -> Result<()> {
    if !files.iter().any(|file| file.ends_with("go.mod")) {
        return Ok(());
    }
    let has_changes = facts.git.as_ref().is_some_and(|git| git.change.is_some());
    let c_digests = has_changes.then(|| {
        Vec::from_iter(files.iter().filter(|file| is_c(file)).map(|file| digest_of(file)))
    });
    let release = Identity::VARIABLES.map(|name| call.env.get(name));
    let mark = Digest::of_value(&(release, c_digests))?.to_string();
    let flags = format!("{} -DCROSSDOCK_{mark:.32}", variable(call, MARKED).unwrap_or_default());
    call.env.insert(MARKED.into(), flags.trim().into());
    Ok(())
}

/// The mark does not stand for an ignored C file that was there before the release. What Go compiles
/// from one stays in its cache under that mark, also once the file is gone, so that is noted.
pub fn note_spoiled_go_cache(
    call: &Invocation,
    job: &WatchedJob,
    checkout: &Checkout,
) -> Result<()> {
    let Some(note) = note_of_spoiling(call) else { return Ok(()) };
    let is_foreign_c = |file: &FileUse| {
        file.access == FileAccess::Open
            && file.found.is_some_and(|found| found.written_at < checkout.began)
            && file.real.starts_with(&checkout.cache.places.top)
            && is_c(&file.real)
            && checkout.is_ignored(&file.real)
    };
    if job.uses.iter().any(|file| file.program == "go") && job.uses.iter().any(is_foreign_c) {
        files::write(&note, "")?;
    }
    Ok(())
}

/// The same call, in which Go compiles everything again if such a note was made for its mark.
pub fn without_spoiled_go_cache(call: &Invocation) -> Invocation {
    let mut call = call.clone();
    if note_of_spoiling(&call).is_some_and(|note| note.exists()) {
        let mut ask = Invocation::new(&call.dir, ["go", "env", "GOFLAGS"]);
        ask.env.clone_from(&call.env);
        let flags = ask.read().unwrap_or_default();
        call.env.insert("GOFLAGS".into(), format!("{} -a", flags.trim()));
    }
    call
}

/// It lies in the user's cache, since Go's cache serves every checkout.
fn note_of_spoiling(call: &Invocation) -> Option<PathBuf> {
    let mark = Digest::of(call.env.get(MARKED)?).to_string();
    Some(user_cache().ok()?.join("spoiled-go-caches").join(mark))
}

fn is_c(file: &Path) -> bool {
    file.extension().is_some_and(|ending| C_ENDINGS.split(' ').any(|known| ending == known))
}

/// Cargo's folders outside the checkout, in which the job used what was there before the release.
/// Anything may have gone into those, as into an earlier `target/`.
pub fn old_cargo_folders(
    call: &Invocation,
    job: &WatchedJob,
    checkout: &Checkout,
) -> BTreeSet<PathBuf> {
    let has_used_old_file = |folder: &Path| {
        job.uses.iter().any(|file| {
            file.access == FileAccess::Open
                && (file.path.starts_with(folder) || file.real.starts_with(folder))
                && file.found.is_some_and(|found| found.written_at < checkout.began)
        })
    };
    let mut folders = BTreeSet::new();
    // Cargo itself reports a configuration that can't be read.
    if let Ok(config) = cargo_config(call) {
        let configured = [config.build.target_dir, config.build.build_dir].into_iter().flatten();
        folders.extend(configured.map(|it| normalize(&it)).filter(|it| has_used_old_file(it)));
    }
    // A script may name the folder itself. Cargo writes there in every build, if only a lock.
    let home =
        variable(call, "CARGO_HOME").and_then(|home| call.dir.join(home).canonicalize().ok());
    for workplace in job.workplaces.get("cargo").into_iter().flatten() {
        let tagged = workplace.ancestors().find(|dir| dir.join("CACHEDIR.TAG").exists());
        let Some(tagged) = tagged else { continue };
        let is_for_downloads = Some(workplace) == home.as_ref()
            || CARGOS_DOWNLOADS.iter().any(|name| tagged.ends_with(name));
        if !is_for_downloads && has_used_old_file(workplace) {
            folders.insert(tagged.to_owned());
        }
    }
    folders.retain(|folder| !folder.starts_with(&checkout.cache.places.top));
    folders
}

/// Build scripts get a cache for Go that is empty, in a checkout with Go. No mark can serve them: it
/// would reach the program's bytes, and a script's record outlasts the commit.
pub fn empty_go_cache(call: &mut Invocation, checkout: &Checkout, scratch: &Path) {
    let is_go = |file: &PathBuf| file.extension().is_some_and(|ending| ending == "go");
    if checkout.listed().map_or(true, |files| files.iter().any(is_go)) {
        call.env.insert("GOCACHE".into(), scratch.join("go-cache").display().to_string());
        call.env.insert("GOCACHEPROG".into(), String::new());
    }
}

fn variable(call: &Invocation, name: &str) -> Option<String> {
    call.env.get(name).cloned().or_else(|| std::env::var(name).ok())
}
