//! Clients for folders, web servers, buckets and forges, and the files that crossdock keeps there.

mod aws;
mod folder;
pub mod forge;
mod index;
pub mod layout;
pub mod login;
pub mod registry;
mod s3;
mod shelf;
mod web;

use anyhow::{Context, Result, ensure};

pub use folder::Folder;
pub use index::Index;
pub use s3::{S3, S3Options};
pub use shelf::{Entry, Headers, Life, MOST_RACES, Shelf, When};
pub use web::{Web, parse_url};

use crate::model::manifest::Manifest;
use crate::model::version::{self, Version};
use layout::Record;

/// For a version without its `+build` part, the manifest's second copy.
pub fn read_manifest(shelf: &Shelf, project: &str, version: &Version) -> Result<Option<Manifest>> {
    let name = Record::Manifest.name(project, version);
    let Some(bytes) = shelf.read(&name)? else { return Ok(None) };
    let place = || format!("{name} at {}", shelf.place());
    let manifest = Manifest::parse(&bytes).with_context(|| format!("cannot read {}", place()))?;
    let bare = layout::without_build(&manifest.version);
    ensure!(
        manifest.project == project && [&manifest.version, &bare].contains(&version),
        "{} describes {:?} {}",
        place(),
        manifest.project,
        manifest.version
    );
    Ok(Some(manifest))
}

/// The version in a `latest-version` file, however another tool may have saved it.
pub fn read_pointer(bytes: &[u8], name: &str, shelf: &Shelf) -> Result<Version> {
    let version = version::parse(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}'));
    let place = shelf.place();
    version
        .ok()
        .with_context(|| format!("{name} at {place} holds no version; correct or remove it"))
}
