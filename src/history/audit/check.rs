//! Whether one published file is there, and right.

use anyhow::{Result, ensure};

use super::published::{PublishedArchive, PublishedVersion};
use super::report::DownloadState;
use super::source::AuditedStore;
use super::unpack;
use crate::remote::Folder;
use crate::support::digest::Digest;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Sizes, and the digests that the server gives without a download.
    Quick,
    Checksums,
    /// Also the programs inside.
    Deep,
}

/// The file's state, and for any but present and missing, the reason.
pub fn file(
    source: &AuditedStore,
    published: &PublishedVersion,
    file: &PublishedArchive,
    depth: Depth,
) -> (DownloadState, Option<String>) {
    match look(source, published, file, depth) {
        Ok(None) => (DownloadState::Missing, None),
        Ok(Some(Ok(()))) => (DownloadState::Present, None),
        Ok(Some(Err(flaw))) => (DownloadState::Wrong, Some(format!("{flaw:#}"))),
        Err(error) => (DownloadState::of(&error), Some(format!("{error:#}"))),
    }
}

/// The outer error is the server's, and the inner one the file's.
fn look(
    source: &AuditedStore,
    published: &PublishedVersion,
    file: &PublishedArchive,
    depth: Depth,
) -> Result<Option<Result<()>>> {
    let (folder, name) = (&published.listed.folder, &file.name);
    if depth == Depth::Deep {
        let dir = tempfile::tempdir()?;
        let (path, inside) = (dir.path().join("archive").join(name), dir.path().join("members"));
        let save =
            |folder: &Folder, name: &str| Ok(folder.save(name, u64::MAX, &path)?.then_some(()));
        let Some(()) = source.ask(folder, name, save)? else { return Ok(None) };
        let (digest, size) = Digest::of_file(&path)?;
        let opened = || {
            let members = unpack::members(&path, file, &inside)
                .map_err(|error| anyhow::anyhow!("it does not unpack: {}", error.root_cause()))?;
            unpack::check(&members, file)
        };
        return Ok(Some(
            compare(published, file, Some(digest), Some(size)).and_then(|()| opened()),
        ));
    }
    let Some(entry) = source.ask(folder, name, Folder::stat)? else { return Ok(None) };
    let verdict = compare(published, file, entry.sha256, entry.size);
    let is_settled =
        verdict.is_err() || entry.sha256.is_some() || published.digests(file).count() == 0;
    if is_settled || depth == Depth::Quick {
        return Ok(Some(verdict));
    }
    let hashed = source.ask(folder, name, Folder::digest)?;
    Ok(hashed.map(|(digest, size)| compare(published, file, Some(digest), Some(size))))
}

/// Fails if the file's digest or size, where known, is not what the release says.
pub fn compare(
    published: &PublishedVersion,
    file: &PublishedArchive,
    digest: Option<Digest>,
    size: Option<u64>,
) -> Result<()> {
    ensure!(size != Some(0), "it is empty");
    if let Some((size, artifact)) = size.zip(file.artifact.as_ref()) {
        let listed = artifact.size;
        ensure!(size == listed, "it has {size} bytes, and the manifest says {listed}");
    }
    let Some(digest) = digest else { return Ok(()) };
    for (listed, by) in published.digests(file) {
        ensure!(digest == listed, "its SHA-256 is {digest}, and {by} says {listed}");
    }
    Ok(())
}
