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
    fn of(path: &Path, metadata: &Metadata) -> Self {
        let since_1970 = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).ok();
        let modified = metadata.modified().ok().and_then(since_1970).unwrap_or_default();
        let (changed, inode) = identity(path, metadata).unwrap_or_else(|| (now(), 0));
        Self { size: metadata.len(), modified, changed, inode }
    }

    /// File times tick coarsely, so a write just after a recent one may leave the stamp as it is.
    fn is_settled(&self) -> bool {
        let tick = if self.changed.subsec_nanos() == 0 { 2000 } else { 20 };
        self.changed + Duration::from_millis(tick) < now()
    }
}

/// The ctime and the inode.
#[cfg(unix)]
fn identity(_: &Path, metadata: &Metadata) -> Option<(Duration, u64)> {
    use std::os::unix::fs::MetadataExt;
    let changed = Duration::new(metadata.ctime().max(0) as u64, metadata.ctime_nsec() as u32);
    Some((changed, metadata.ino()))
}

/// The change time, which the standard library doesn't give, and for an inode the creation time.
#[cfg(windows)]
fn identity(path: &Path, _: &Metadata) -> Option<(Duration, u64)> {
    use std::os::windows::{fs::OpenOptionsExt, io::AsRawHandle};
    use windows_sys::Win32::Storage::FileSystem as win;
    /// Windows counts tenths of microseconds from 1601.
    const TICKS_TO_1970: i64 = 116_444_736_000_000_000;
    let mut options = std::fs::File::options();
    options.access_mode(win::FILE_READ_ATTRIBUTES).custom_flags(win::FILE_FLAG_BACKUP_SEMANTICS);
    let (file, mut info) = (options.open(path).ok()?, win::FILE_BASIC_INFO::default());
    let (out, size) = ((&raw mut info).cast(), size_of::<win::FILE_BASIC_INFO>() as u32);
    // SAFETY: the handle is open, and `out` has the type and size that this class asks for.
    let done = unsafe {
        win::GetFileInformationByHandleEx(file.as_raw_handle(), win::FileBasicInfo, out, size)
    };
    // FAT keeps no change time.
    let ticks = if info.ChangeTime == 0 { info.LastWriteTime } else { info.ChangeTime };
    let nanos = u64::try_from(ticks - TICKS_TO_1970).ok()?.checked_mul(100)?;
    (done != 0).then_some((Duration::from_nanos(nanos), info.CreationTime as u64))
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
        let stamp = Some(Stamp::of(path, &metadata)).filter(Stamp::is_settled);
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
        let stamp = Stamp::of(&blob.path, &fs_err::metadata(&blob.path)?);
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
        let stamp =
            std::fs::metadata(&self.path).ok().map(|metadata| Stamp::of(&self.path, &metadata));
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
    std::fs::metadata(path).is_ok_and(|metadata| Stamp::of(path, &metadata).changed >= time)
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
