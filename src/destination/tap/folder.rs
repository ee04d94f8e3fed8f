//! Where a package goes in its repository, so that all the others stay visible.
//!
//! Homebrew and Scoop read one folder only: the first of their usual ones that exists, else the top.

use std::path::Path;

use anyhow::{Result, ensure};
use walkdir::WalkDir;

use super::manager::Manager;
use crate::support::files::{parts, slashed};
use crate::support::limit::DOCUMENT;

/// The path of the package `file` in the checkout at `top`. `wanted` is the user's `folder`.
pub fn locate(manager: Manager, top: &Path, wanted: Option<&str>, file: &str) -> Result<String> {
    let usual = manager.folders();
    let is_package = |path: &Path| {
        path.extension() == Path::new(file).extension()
            && DOCUMENT.read_text(path).is_ok_and(|text| manager.is_package(&text))
    };
    let has_some_on_top = fs_err::read_dir(top)?.flatten().any(|entry| is_package(&entry.path()));
    let in_use = usual.iter().position(|folder| top.join(folder).is_dir());
    let in_use = in_use.or(has_some_on_top.then_some(usual.len()));
    let folder = usual.get(in_use.unwrap_or(0)).copied().unwrap_or(".");
    if let Some(wanted) = wanted {
        let rank = usual.iter().position(|folder| parts(wanted).next() == Some(folder));
        ensure!(
            rank.zip(in_use).is_none_or(|(rank, in_use)| rank >= in_use),
            "a new {wanted}/ would hide the packages in `{folder}` from {manager:?}; remove \
             `folder`, or move those first"
        );
        return Ok(crate::support::text::join(parts(wanted).chain([file]), "/"));
    }
    // A large repository sorts its packages into folders below that one.
    let below = WalkDir::new(top.join(folder)).max_depth(if folder == "." { 0 } else { 2 });
    let there = below.sort_by_file_name().into_iter().flatten().find(|it| it.file_name() == file);
    Ok(match there {
        Some(entry) => slashed(entry.path().strip_prefix(top)?),
        None => crate::support::text::join(parts(folder).chain([file]), "/"),
    })
}

/// The paths of the files in the manager's folders that have the same ending as `like`.
pub fn packages(manager: Manager, top: &Path, like: &str) -> Result<Vec<String>> {
    let usual = manager.folders().iter().map(|folder| WalkDir::new(top.join(folder)).max_depth(2));
    let mut paths = Vec::new();
    for walk in usual.chain([WalkDir::new(top).max_depth(1)]) {
        for entry in walk.sort_by_file_name().into_iter().flatten() {
            if entry.file_type().is_file()
                && entry.path().extension() == Path::new(like).extension()
            {
                paths.push(slashed(entry.path().strip_prefix(top)?));
            }
        }
    }
    Ok(paths)
}
