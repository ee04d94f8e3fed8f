//! The lock at which the runs on one machine queue, before they ask a server for a turn.
//!
//! Its file holds the token of the marks that the last one left. Whoever has the lock knows that
//! this run is dead, and takes them over without waiting.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

use super::watch::random_word;
use crate::support::digest::Digest;
use crate::support::files;
use crate::support::process::locked;

/// Two destinations may be one place.
static HELD: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// What to do if another run has the turn.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    Wait,
    Refuse,
}

impl Patience {
    pub(super) fn allow(self, place: &str) -> Result<()> {
        ensure!(self == Self::Wait, "another crossdock is at work at {place}; let it end first");
        Ok(())
    }
}

pub struct LocalLock {
    path: PathBuf,
    /// None where the machine has no place for it. The server's marks then decide alone.
    file: Option<File>,
}

impl LocalLock {
    /// None if this run has it already.
    pub fn at(path: &Path, place: &str, patience: Patience) -> Result<Option<Self>> {
        let file = fs_err::OpenOptions::new().create(true).append(true).read(true).open(path)?;
        Self::take(dunce::canonicalize(path)?, Some(file.into_parts().0), place, patience)
    }

    pub fn of(place: &str, stem: &str, patience: Patience) -> Result<Option<Self>> {
        let name = format!("{:.32}", Digest::of(format!("{place} {stem}")).to_string());
        let open = |dir: PathBuf| {
            File::options()
                .create(true)
                .truncate(false)
                .write(true)
                .read(true)
                .open(dir.join(&name))
                .ok()
        };
        Self::take(name.clone().into(), own_folder().and_then(open), place, patience)
    }

    fn take(
        path: PathBuf,
        file: Option<File>,
        place: &str,
        patience: Patience,
    ) -> Result<Option<Self>> {
        if !locked(&HELD).insert(path.clone()) {
            return Ok(None);
        }
        let mut lock = Self { path, file: None };
        if let Some(file) = file {
            lock.file = Some(match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    patience.allow(place)?;
                    files::take_turn(file, place)?
                }
                taken => taken.map(|()| file).with_context(|| format!("cannot lock {place}"))?,
            });
        }
        Ok(Some(lock))
    }

    pub fn token(&mut self) -> Result<String> {
        let (new, mut kept) = (random_word(), String::new());
        let Some(file) = &mut self.file else { return Ok(new) };
        file.rewind()?;
        file.take(new.len() as u64).read_to_string(&mut kept)?;
        if kept.len() == new.len() {
            return Ok(kept);
        }
        file.write_all(new.as_bytes())?;
        Ok(new)
    }

    /// A copy of this machine must not pass for it.
    pub fn forget_token(&mut self) {
        self.file.iter().for_each(|file| drop(file.set_len(0)));
    }
}

impl Drop for LocalLock {
    fn drop(&mut self) {
        self.file = None;
        locked(&HELD).remove(&self.path);
    }
}

/// A temporary folder that no other user can enter.
#[cfg(unix)]
fn own_folder() -> Option<PathBuf> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    // SAFETY: geteuid takes nothing and cannot fail.
    let user = unsafe { libc::geteuid() };
    let dir = std::env::temp_dir().join(format!("crossdock-turns-{user}"));
    let _ = std::fs::DirBuilder::new().mode(0o700).create(&dir);
    let found = dir.symlink_metadata().ok()?;
    (found.is_dir() && found.uid() == user && found.mode() & 0o077 == 0).then_some(dir)
}

#[cfg(not(unix))]
fn own_folder() -> Option<PathBuf> {
    let dir = std::env::temp_dir().join("crossdock-turns");
    std::fs::create_dir_all(&dir).ok().map(|()| dir)
}
