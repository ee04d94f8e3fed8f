//! The caches of compilers that users' commands run. A watch sees nothing of the source behind what
//! a compiler takes from its cache, and these two can take something that is out of date.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::engine::cache::{Checkout, Input};
use crate::facts::Facts;
use crate::plan::Identity;
use crate::support::digest::Digest;
use crate::support::files::normalize;
use crate::support::process::Invocation;
use crate::support::watch::{FileAccess, WatchedJob};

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
    const NAME: &str = "CGO_CPPFLAGS";
    if !files.iter().any(|file| file.ends_with("go.mod")) {
        return Ok(());
    }
    let is_c = |file: &&PathBuf| {
        file.extension().is_some_and(|ending| C_ENDINGS.split(' ').any(|known| ending == known))
    };
    let has_changes = facts.git.as_ref().is_some_and(|git| git.change.is_some());
    let c_digests =
        has_changes.then(|| Vec::from_iter(files.iter().filter(is_c).map(|file| digest_of(file))));
    let release = Identity::VARIABLES.map(|name| call.env.get(name));
    let mark = Digest::of_value(&(release, c_digests))?.to_string();
    let flags = format!("{} -DCROSSDOCK_{mark:.32}", variable(call, NAME).unwrap_or_default());
    call.env.insert(NAME.into(), flags.trim().into());
    Ok(())
}

/// Cargo's folder, if it lies outside the checkout and the job used what was there before the release.
/// Anything may have gone into that, as into an earlier `target/`.
pub fn old_cargo_folder(call: &Invocation, job: &WatchedJob, checkout: &Checkout) -> Option<Input> {
    let places = &checkout.cache.places;
    let folder = normalize(&call.dir.join(variable(call, "CARGO_TARGET_DIR")?));
    let used_old_file = job.uses.iter().any(|file| {
        file.access == FileAccess::Open
            && file.path.starts_with(&folder)
            && file.found.is_some_and(|found| found.written_at < checkout.began)
    });
    let is_outside = !folder.starts_with(&places.top);
    (is_outside && used_old_file).then(|| Input::Consumed(places.name(&folder)))
}

fn variable(call: &Invocation, name: &str) -> Option<String> {
    call.env.get(name).cloned().or_else(|| std::env::var(name).ok())
}
