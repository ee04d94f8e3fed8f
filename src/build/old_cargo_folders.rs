//! Cargo's folders outside the checkout, for the commands, hooks and build scripts that run Cargo. A
//! watch sees nothing of the source behind what Cargo finds there.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::build::toolchain::cargo_config_around;
use crate::engine::cache::Checkout;
use crate::support::files::normalize;
use crate::support::process::Invocation;
use crate::support::variables::variable;
use crate::support::watch::{FileAccess, WatchedJob};

/// The folders of Cargo's home that hold the dependencies' sources.
const CARGOS_DOWNLOADS: [&str; 2] = ["registry", "git"];

/// The folders in which the job used what was there before the release.
/// Anything may have gone into those, as into an earlier `target/`.
pub fn used_by(call: &Invocation, job: &WatchedJob, checkout: &Checkout) -> BTreeSet<PathBuf> {
    let has_used_old_file = |folder: &Path| {
        job.uses.iter().any(|file| {
            file.access == FileAccess::Open
                && (file.path.starts_with(folder) || file.real.starts_with(folder))
                && file.found.is_some_and(|found| found.written_at < checkout.began)
        })
    };
    let mut folders = BTreeSet::new();
    // Cargo itself reports a configuration that can't be read.
    if let Ok(config) = cargo_config_around(call) {
        let configured = [config.build.target_dir, config.build.build_dir].into_iter().flatten();
        folders.extend(configured.map(|it| normalize(&it)).filter(|it| has_used_old_file(it)));
    }
    // A script may name the folder itself. Cargo writes there in every build, if only a lock.
    let home = call
        .env
        .get("CARGO_HOME")
        .cloned()
        .or(variable(&["CARGO_HOME"]))
        .and_then(|home| call.dir.join(home).canonicalize().ok());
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
