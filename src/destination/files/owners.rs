//! Which project a renamed pointer is of. Its name no longer says, so a file beside it does.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use crate::model::current::PointerScope;
use crate::remote::{Folder, Index, Life, When, layout, read_manifest, read_pointer};
use crate::support::digest::Digest;
use crate::support::http::Content;
use crate::support::yaml::At;

/// Fails if another project has the name.
pub fn check(folder: &Folder, project: &str, name: &At<String>) -> Result<()> {
    let owner = match noted(folder, name)? {
        None => by_content(folder, project, name)?,
        noted => noted,
    };
    match owner.filter(|owner| owner != project) {
        Some(other) => bail!(name.error(format_args!(
            "`{name}` at {} is a pointer of the project {other:?}; give each project its own \
             `rename`, or if that project is gone, remove {name} and any {}",
            folder.place(),
            layout::owner(name)
        ))),
        None => Ok(()),
    }
}

pub fn reserve(folder: &Folder, project: &str, name: &At<String>) -> Result<()> {
    let file = layout::owner(name);
    let seen = folder.see(&file)?;
    if seen.bytes.is_none_or(|bytes| !bytes.ends_with(b"\n")) {
        let when = if folder.keeps_partial_files() { seen.when } else { When::Absent };
        folder.put(&file, &Content::bytes(format!("{project}\n")), &when, Life::Changing)?;
    }
    check(folder, project, name)
}

/// Whether the project has reserved the name.
pub fn is_of(folder: &Folder, project: &str, name: &str) -> Result<bool> {
    Ok(noted(folder, name)?.is_some_and(|owner| owner == project))
}

fn noted(folder: &Folder, name: &str) -> Result<Option<String>> {
    let bytes = folder.read(&layout::owner(name))?.filter(|bytes| bytes.ends_with(b"\n"));
    Ok(bytes.map(|bytes| String::from_utf8_lossy(&bytes).trim().to_owned()))
}

/// For a pointer without that file: the project whose highest version it fits, ours first.
fn by_content(folder: &Folder, project: &str, name: &str) -> Result<Option<String>> {
    let Some(bytes) = folder.read(name)? else { return Ok(None) };
    let files = folder.list("")?.unwrap_or_default();
    let others = BTreeSet::from_iter(files.iter().filter_map(|it| layout::project_of(&it.name)));
    let held = read_pointer(&bytes, name, folder).ok();
    for each in [project].into_iter().chain(others) {
        // Another project's damage is its own.
        let Ok(index) = Index::current(folder, each) else { continue };
        let holdings = index.holdings();
        let Some(highest) = holdings.current(&PointerScope::Stable) else { continue };
        let usual = layout::latest(each);
        let is_renamed = usual == name || files.iter().all(|file| file.name != usual);
        let manifest = read_manifest(folder, each, highest).ok().flatten();
        let mut installers = manifest.iter().flat_map(layout::pointers);
        if (is_renamed && held.as_ref() == Some(highest))
            || installers.any(|file| file.sha256 == Digest::of(&bytes))
        {
            return Ok(Some(each.to_owned()));
        }
    }
    Ok(None)
}
