//! Saves reading a file again that nothing has written since. Losing these costs only time.

use std::collections::HashMap;
use std::fs::Metadata;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Blob;
use crate::support::digest::Digest;
use crate::support::process::locked;

/// What the file system says of a file. Any write changes it, even one that restores the mtime,
/// and so does any copy, because nobody can set the ctime.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp(u64, u128, u128, u64);

/// Files' digests by their absolute paths.
#[derive(Default, Serialize, Deserialize)]
pub struct Stamps {
    known: Mutex<HashMap<String, (Stamp, Digest)>>,
    #[serde(skip)]
    has_news: AtomicBool,
}

pub fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// When the path was last written, renamed or made.
pub fn written_at(path: &Path) -> Option<Duration> {
    Some(identity(path, &std::fs::metadata(path).ok()?)?.0)
}

/// Whether the path may have been written at or after `time`.
pub fn written_since(path: &Path, time: Duration) -> bool {
    written_at(path).is_some_and(|at| at + coarse_tick(at) >= time)
}

/// The same, but not for a file that has only got another name or mode.
pub fn made_since(path: &Path, time: Duration) -> bool {
    let Ok(metadata) = std::fs::metadata(path) else { return false };
    let times = [metadata.modified(), metadata.created()].into_iter().flatten();
    let mut times = times.filter_map(|at| at.duration_since(SystemTime::UNIX_EPOCH).ok());
    written_since(path, time) && times.any(|at| at + coarse_tick(at) >= time)
}

/// Some file systems keep only whole seconds, or every other one.
fn coarse_tick(time: Duration) -> Duration {
    Duration::from_secs(if time.subsec_nanos() == 0 { 2 } else { 0 })
}

impl Stamp {
    pub fn of(path: &Path) -> Result<Self> {
        Ok(Self::with_age(path)?.0)
    }

    /// Also whether it is settled: the clock ticks coarsely, so a write just after a recent one may
    /// leave the stamp as it is.
    fn with_age(path: &Path) -> Result<(Self, bool)> {
        let metadata = fs_err::metadata(path)?;
        let modified = metadata.modified()?.duration_since(SystemTime::UNIX_EPOCH);
        let (changed, inode) = identity(path, &metadata).unwrap_or_else(|| (now(), 0));
        let stamp = Self(
            metadata.len(),
            modified.unwrap_or_default().as_nanos(),
            changed.as_nanos(),
            inode,
        );
        Ok((stamp, changed + coarse_tick(changed) + Duration::from_millis(20) < now()))
    }
}

impl Stamps {
    pub fn blob(&self, path: &Path) -> Result<Blob> {
        let (stamp, is_settled) = Stamp::with_age(path)?;
        let known = locked(&self.known).get(&*path.to_string_lossy()).copied();
        if let Some((_, digest)) = known.filter(|(old, _)| *old == stamp) {
            return Ok(Blob { path: path.to_owned(), digest, size: stamp.0 });
        }
        let blob = Blob::read(path)?;
        if is_settled {
            self.note(stamp, &blob);
        }
        Ok(blob)
    }

    /// Notes a file that crossdock has just finished, and so need not read.
    pub fn wrote(&self, blob: &Blob) -> Result<()> {
        self.note(Stamp::of(&blob.path)?, blob);
        Ok(())
    }

    fn note(&self, stamp: Stamp, blob: &Blob) {
        locked(&self.known).insert(blob.path.to_string_lossy().into(), (stamp, blob.digest));
        self.has_news.store(true, Ordering::Relaxed);
    }

    /// If anything was noted in this run, forgets the files that are gone or changed.
    pub(super) fn need_saving(&self) -> bool {
        let has_news = self.has_news.load(Ordering::Relaxed);
        if has_news {
            let holds = |path: &str, old: Stamp| Stamp::of(path.as_ref()).is_ok_and(|it| it == old);
            locked(&self.known).retain(|path, (stamp, _)| holds(path, *stamp));
        }
        has_news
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
