//! Noticing that a file or folder has changed, mostly without reading it.

use std::fs::Metadata;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::digest::Digest;

/// What the file system says of a file. Any write changes it, even one that restores the mtime,
/// because nobody can set the ctime.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Stamp {
    size: u64,
    modified: Duration,
    changed: Duration,
    inode: u64,
}

pub fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

impl Stamp {
    fn of(metadata: &Metadata) -> Self {
        let since_1970 = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).ok();
        let modified = metadata.modified().ok().and_then(since_1970).unwrap_or_default();
        #[cfg(unix)]
        let (changed, inode) = {
            use std::os::unix::fs::MetadataExt;
            (
                Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32),
                metadata.ino(),
            )
        };
        #[cfg(not(unix))]
        let (changed, inode) = (modified, 0);
        Self { size: metadata.len(), modified, changed, inode }
    }

    /// File times tick coarsely, so a write just after a recent one may leave the stamp as it is.
    fn is_settled(&self) -> bool {
        let tick = if self.changed.subsec_nanos() == 0 { 2000 } else { 20 };
        self.changed + Duration::from_millis(tick) < now()
    }
}

/// A finished file, by its place and content.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blob {
    pub path: PathBuf,
    pub digest: Digest,
    pub size: u64,
}

/// A path as it was once seen.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seen {
    pub path: PathBuf,
    stamp: Option<Stamp>,
    /// Of a file's bytes, or of the names in a folder; none if there was nothing.
    content: Option<(Digest, u64)>,
}

pub enum Since {
    Untouched,
    /// Its stamp has changed, and its content has not.
    Touched(Seen),
    /// With its mtime, if it exists.
    Changed(Option<Duration>),
}

impl Seen {
    pub fn now(path: &Path) -> Result<Self> {
        let Ok(metadata) = std::fs::metadata(path) else {
            return Ok(Self { path: path.to_owned(), stamp: None, content: None });
        };
        let stamp = Some(Stamp::of(&metadata)).filter(Stamp::is_settled);
        let content = if metadata.is_dir() {
            let names =
                fs_err::read_dir(path)?.map(|entry| Ok(entry?.file_name().into_encoded_bytes()));
            let mut names = names.collect::<Result<Vec<_>>>()?;
            names.sort();
            (Digest::of(names.join(&b'/')), u64::MAX)
        } else {
            Digest::of_file(path)?
        };
        Ok(Self { path: path.to_owned(), stamp, content: Some(content) })
    }

    /// A file that crossdock has just finished, and so need not read.
    pub fn written(blob: &Blob) -> Result<Self> {
        let stamp = Stamp::of(&fs_err::metadata(&blob.path)?);
        Ok(Self {
            path: blob.path.clone(),
            stamp: Some(stamp),
            content: Some((blob.digest, blob.size)),
        })
    }

    pub fn blob(&self) -> Result<Blob> {
        let (digest, size) =
            self.content.with_context(|| format!("{} does not exist", self.path.display()))?;
        Ok(Blob { path: self.path.clone(), digest, size })
    }

    pub fn since(&self) -> Result<Since> {
        let stamp = std::fs::metadata(&self.path).ok().map(|metadata| Stamp::of(&metadata));
        if stamp == self.stamp && stamp.is_some() == self.content.is_some() {
            return Ok(Since::Untouched);
        }
        let again = Self::now(&self.path)?;
        Ok(if again.content == self.content {
            Since::Touched(again)
        } else {
            Since::Changed(stamp.map(|stamp| stamp.modified))
        })
    }
}

/// Whether the path was written at or after `time`.
pub fn changed_since(path: &Path, time: Duration) -> bool {
    std::fs::metadata(path).is_ok_and(|metadata| Stamp::of(&metadata).changed >= time)
}

impl Blob {
    /// Writes a file whole or not at all, hashing it on the way.
    pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Self> {
        let (digest, size) = crate::files::write_with(path, |out| Digest::of_written(out, fill))?;
        Ok(Self { path: path.to_owned(), digest, size })
    }

    /// Copies the bytes to `out`, and fails if they are no longer the ones that were checked.
    pub fn copy_to(&self, out: &mut dyn Write) -> Result<()> {
        self.check(Digest::of_copy(fs_err::File::open(&self.path)?, out)?.0)
    }

    pub fn check(&self, read: Digest) -> Result<()> {
        anyhow::ensure!(
            read == self.digest,
            "{} changed during the release; run it again",
            self.path.display()
        );
        Ok(())
    }
}
