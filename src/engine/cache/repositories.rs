//! What a job has learnt from the files of git's own folders.
//!
//! The checkout's repository tells of its commit and its branches. Any other, such as an ignored clone or a
//! project beside the checkout, holds source that the commit can't vouch for.

use std::path::{Path, PathBuf};

use super::{Checkout, Input};
use crate::support::watch::{FileAccess, FileUse};

/// The folders of a repository in which git looks a branch up by its name, before it tries `packed-refs`.
const BRANCHES: [&str; 2] = ["refs/heads", "refs/remotes"];
/// With `HEAD`, these decide what git answers, since its objects never change.
const REFERENCES: [&str; 3] = ["refs", "packed-refs", "reftable"];

/// The `.git` that a path is in, or is.
pub fn folder_around<'p>(path: &'p Path, checkout: &Checkout) -> Option<&'p Path> {
    let top = &checkout.cache.places.top;
    path.ancestors().take_while(|dir| !top.starts_with(dir)).find(|dir| dir.ends_with(".git"))
}

/// Whether a `.git` is that of a clone in the checkout that git ignores.
pub fn is_ignored_clones(folder: &Path, checkout: &Checkout) -> bool {
    let top = &checkout.cache.places.top;
    let clone = folder.parent().unwrap_or(folder);
    clone.starts_with(top) && clone != top && checkout.is_ignored(clone)
}

/// The branch that a job asked for, if `path` is where the checkout's repository may keep one.
pub fn branch_at(path: &Path, checkout: &Checkout) -> Option<Input> {
    let name = path.strip_prefix(checkout.git_folder()?).ok()?;
    let is_branch =
        BRANCHES.iter().any(|folder| name.parent().is_some_and(|it| it.starts_with(folder)));
    is_branch.then(|| Input::Branch(crate::support::files::slashed(name)))
}

/// The files that stand for a repository outside the checkout, if `file` shows that the job has opened it as
/// one. A clone that borrows another's objects never reads that one's `HEAD`.
pub fn state_of_other(file: &FileUse, folder: &Path, checkout: &Checkout) -> Vec<PathBuf> {
    let is_old = file.found.is_some_and(|found| found.written_at < checkout.began);
    let is_head = file.access == FileAccess::Open && file.real.ends_with("HEAD");
    let is_own = checkout.git_folder().is_some_and(|own| own.starts_with(folder));
    if !is_old || !is_head || is_own || folder.starts_with(&checkout.cache.places.top) {
        return Vec::new();
    }
    REFERENCES.iter().map(|name| folder.join(name)).chain([file.real.clone()]).collect()
}
