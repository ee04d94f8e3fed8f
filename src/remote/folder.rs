//! A flat set of named files: a folder, a bucket's prefix, a web folder or one forge release.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::lease;
use crate::support::digest::Digest;
use crate::support::files;
use crate::support::http::{Content, Download, encode_path, is_url, jitter, retry};
use crate::support::limit::{DOCUMENT, DOWNLOAD};

/// How often an update starts over because another writer came first.
pub const MOST_RACES: u32 = 50;

/// What a server says of a file without sending it.
#[derive(Clone, Debug)]
pub struct FileInfo {
    pub name: String,
    pub size: Option<u64>,
    pub sha256: Option<Digest>,
}

/// A small file, and the condition under which writing over it loses nobody's change.
pub struct Seen {
    pub bytes: Option<Vec<u8>>,
    pub when: When,
}

/// The condition of a write. A server without conditional writes ignores it.
#[derive(Clone, Debug, PartialEq)]
pub enum When {
    Absent,
    Unchanged(String),
    Always,
}

/// Whether a file can change later, which decides how long it may be cached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    Fixed,
    Changing,
}

/// Headers to store with uploads, on servers that keep them.
#[derive(Clone, Debug, Default)]
pub struct Headers {
    pub fixed: Vec<(String, String)>,
    pub changing: Vec<(String, String)>,
}

impl Headers {
    pub fn of(&self, life: Life) -> &[(String, String)] {
        if life == Life::Fixed { &self.fixed } else { &self.changing }
    }
}

/// One attempt at each operation. A missing file is `None`; any other trouble is an error.
pub trait Backend: Send + Sync {
    /// Where it is, for messages.
    fn place(&self) -> String;
    fn stat(&self, name: &str) -> Result<Option<FileInfo>>;
    fn open(&self, name: &str) -> Result<Option<Download>>;
    fn can_list(&self) -> bool {
        true
    }
    /// The files that are there now, if it `can_list`.
    fn list(&self, prefix: &str) -> Result<Vec<FileInfo>>;
    /// False if the condition did not hold.
    fn put(&self, name: &str, content: &Content, when: &When, life: Life) -> Result<bool>;
    fn remove(&self, name: &str) -> Result<()>;
    /// Fails if the place doesn't exist or the login is wrong, where one request can tell.
    fn check(&self) -> Result<()> {
        Ok(())
    }
    /// Whether an upload that breaks off can leave the start of a file under its name.
    fn keeps_partial_files(&self) -> bool {
        false
    }
    /// Clears what a killed upload of this file left out of sight.
    fn sweep(&self, _name: &str) -> Result<()> {
        Ok(())
    }
    /// Says that the server ignores conditions, and that no other run writes the project's files now.
    fn note_sole_writer(&self) -> Result<()> {
        Ok(())
    }
    /// The file that every writer locks, where the system has real locks.
    fn lock_file(&self) -> Result<Option<PathBuf>> {
        Ok(None)
    }
    /// The unfinished files of whoever has, or last had, that lock.
    fn leftovers(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

/// A [`Backend`] with retries. A failure holds a [`crate::support::http::Fault`] where a server caused it.
#[derive(Clone)]
pub struct Folder {
    backend: Arc<dyn Backend>,
    /// It writes only while the run still has its turns.
    is_guarded: bool,
}

impl Folder {
    pub fn new(backend: impl Backend + 'static) -> Self {
        Self { backend: Arc::new(backend), is_guarded: true }
    }

    /// For the marks of a turn.
    pub(super) fn unguarded(&self) -> Self {
        Self { is_guarded: false, ..self.clone() }
    }

    pub(super) fn lock_file(&self) -> Result<Option<PathBuf>> {
        self.backend.lock_file()
    }

    pub(super) fn note_sole_writer(&self) -> Result<()> {
        retry(|| self.backend.note_sole_writer())
    }

    pub(super) fn has_leftovers(&self) -> Result<bool> {
        Ok(!self.backend.leftovers()?.is_empty())
    }

    pub(super) fn sweep_all(&self) -> Result<()> {
        self.backend.leftovers()?.iter().try_for_each(|name| self.remove(name))
    }

    pub fn can_list(&self) -> bool {
        self.backend.can_list()
    }

    /// Whether the server refuses a write whose condition doesn't hold. Many say nothing and write,
    /// so it is tried on a file that is there and may get this content.
    pub(super) fn honours_conditions(&self, name: &str, content: &Content) -> Result<bool> {
        let is_refused = |when| self.put(name, content, &when, Life::Changing).map(|put| !put);
        Ok(matches!(self.see(name)?.when, When::Unchanged(_))
            && is_refused(When::Absent)?
            && is_refused(When::Unchanged(format!("\"{:032}\"", 0)))?)
    }

    pub fn place(&self) -> String {
        self.backend.place()
    }

    /// Where a user downloads a file. A bucket has no such address.
    pub fn url(&self, name: &str) -> Option<String> {
        let place = self.place();
        if is_url(&place) {
            return Some(format!("{place}/{}", encode_path(name)));
        }
        let path = std::path::absolute(&place).ok().filter(|_| !place.contains("://"))?;
        url::Url::from_file_path(path.join(name)).ok().map(String::from)
    }

    pub fn check(&self) -> Result<()> {
        retry(|| self.backend.check())
    }

    pub fn keeps_partial_files(&self) -> bool {
        self.backend.keeps_partial_files()
    }

    /// Names can come from a server's own files, so each is checked before it is used.
    fn with<T>(&self, name: &str, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        ensure!(files::is_inside(name), "the name {name:?} leads out of {}", self.place());
        retry(&mut attempt)
    }

    fn write<T>(&self, name: &str, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        self.with(name, || {
            self.is_guarded.then(lease::check).transpose()?;
            attempt()
        })
    }

    pub fn stat(&self, name: &str) -> Result<Option<FileInfo>> {
        self.with(name, || self.backend.stat(name))
    }

    /// The files whose names start with `prefix`, or `None` where the server can't list.
    pub fn list(&self, prefix: &str) -> Result<Option<Vec<FileInfo>>> {
        self.can_list().then(|| retry(|| self.backend.list(prefix))).transpose()
    }

    /// Hands a file to `take`, again from its start if the download breaks off.
    pub fn stream<T>(
        &self,
        name: &str,
        mut take: impl FnMut(Download) -> Result<T>,
    ) -> Result<Option<T>> {
        let mut guarded = |file: Download| {
            DOWNLOAD
                .check(file.size.unwrap_or(0))
                .with_context(|| format!("cannot read {name}"))?;
            take(Download { body: Box::new(DOWNLOAD.guard(file.body)), ..file })
        };
        self.with(name, || self.backend.open(name)?.map(&mut guarded).transpose())
    }

    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.see(name)?.bytes)
    }

    /// Reads a small file in order to change it.
    pub fn see(&self, name: &str) -> Result<Seen> {
        let seen = self.stream(name, |mut file| {
            let bytes =
                DOCUMENT.read(&mut file.body).with_context(|| format!("cannot read {name}"))?;
            let when = file.revision.map_or(When::Always, When::Unchanged);
            Ok(Seen { bytes: Some(bytes), when })
        })?;
        Ok(seen.unwrap_or(Seen { bytes: None, when: When::Absent }))
    }

    /// Downloads a file to hash it.
    pub fn digest(&self, name: &str) -> Result<Option<(Digest, u64)>> {
        self.stream(name, |file| Ok(Digest::of_reader(file.body)?))
    }

    /// Downloads a file to `path`; false if it is missing. It gives up well past `size`, before a
    /// wrong file fills the disk.
    pub fn save(&self, name: &str, size: u64, path: &Path) -> Result<bool> {
        let most = size.saturating_add(1 << 20);
        let save = |file: Download| {
            files::write_with(path, |out| {
                let copied = std::io::copy(&mut std::io::Read::take(file.body, most), out)?;
                ensure!(copied < most, "{name} is far longer than the manifest's {size} bytes");
                Ok(())
            })
        };
        Ok(self.stream(name, save)?.is_some())
    }

    /// False if the condition did not hold, perhaps through an earlier attempt of this very write.
    pub fn put(&self, name: &str, content: &Content, when: &When, life: Life) -> Result<bool> {
        self.write(name, || self.backend.put(name, content, when, life))
    }

    /// A missing file is no error.
    pub fn remove(&self, name: &str) -> Result<()> {
        self.write(name, || self.backend.remove(name))
    }

    pub fn sweep(&self, name: &str) -> Result<()> {
        self.write(name, || self.backend.sweep(name))
    }

    /// Changes a small file without losing another writer's change. `change` gets its bytes and
    /// returns new ones, or `None` to leave it; it runs again if another writer came first.
    pub fn update(
        &self,
        name: &str,
        mut change: impl FnMut(Option<&[u8]>) -> Result<Option<Vec<u8>>>,
    ) -> Result<()> {
        for race in 0..MOST_RACES {
            let seen = self.see(name)?;
            let new = change(seen.bytes.as_deref())?;
            let Some(new) = new.filter(|new| Some(new) != seen.bytes.as_ref()) else {
                return Ok(());
            };
            if self.put(name, &Content::bytes(new), &seen.when, Life::Changing)? {
                return Ok(());
            }
            std::thread::sleep(jitter(Duration::from_millis(20) * race));
        }
        bail!("{name} at {} keeps changing, or is served from a stale cache; rerun", self.place())
    }
}
