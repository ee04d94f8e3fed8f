//! A folder on this machine. Files appear by rename, and changes are made under a lock.

use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

use super::{Backend, FileInfo, Life, When};
use crate::support::digest::Digest;
use crate::support::files::{self, TEMP_PREFIX, shown};
use crate::support::http::{Content, Download};
use crate::support::process::locked;

const LOCK: &str = ".crossdock-lock";
/// A file that is larger is never changed in place, so it needs no revision.
const LARGEST_REVISED: u64 = 64 << 20;

/// Our own threads queue here, so that only another crossdock is waited for at the lock.
static OWN_TURN: Mutex<()> = Mutex::new(());

pub struct Dir(pub PathBuf);

fn found<T>(result: io::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => Ok(Some(other?)),
    }
}

/// Starts the names of one file's unfinished copies.
fn temp_prefix(name: &str) -> String {
    format!("{TEMP_PREFIX}{:.16}-", Digest::of(name).to_string())
}

impl Dir {
    fn names(&self, prefix: &str) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for entry in found(fs_err::read_dir(&self.0))?.into_iter().flatten() {
            names.extend(entry?.file_name().into_string().ok().filter(|n| n.starts_with(prefix)));
        }
        names.sort();
        Ok(names)
    }

    /// The content, on disk under a temporary name.
    fn stage(&self, name: &str, content: &Content) -> Result<tempfile::NamedTempFile> {
        fs_err::create_dir_all(&self.0)?;
        let temp = tempfile::Builder::new()
            .prefix(&temp_prefix(name))
            .make_in(&self.0, |path| std::fs::File::create_new(path))?;
        let (digest, _) =
            files::fill_file(&temp, |out| Ok(Digest::of_copy(content.send()?, out)?))?;
        ensure!(digest == content.sha256, "its source changed while it was being copied");
        // After a power cut, the index must not have outlived the files that it names.
        temp.as_file().sync_all()?;
        Ok(temp)
    }
}

impl Backend for Dir {
    fn place(&self) -> String {
        shown(&self.0)
    }

    fn check(&self) -> Result<()> {
        let nearest = self.0.ancestors().find(|path| path.exists()).unwrap_or(&self.0);
        ensure!(!nearest.is_file(), "{} is a file, not a folder", shown(nearest));
        Ok(())
    }

    fn stat(&self, name: &str) -> Result<Option<FileInfo>> {
        let file = found(fs_err::metadata(self.0.join(name)))?.filter(|file| file.is_file());
        Ok(file.map(|file| FileInfo {
            name: name.to_owned(),
            size: Some(file.len()),
            sha256: None,
        }))
    }

    fn open(&self, name: &str) -> Result<Option<Download>> {
        let Some(mut file) = found(fs_err::File::open(self.0.join(name)))? else { return Ok(None) };
        let size = file.metadata()?.len();
        if size > LARGEST_REVISED || crate::model::manifest::Format::of_name(name).is_some() {
            return Ok(Some(Download { size: Some(size), revision: None, body: Box::new(file) }));
        }
        let bytes = crate::support::limit::DOCUMENT.read(&mut file)?;
        let revision = Some(Digest::of(&bytes).to_string());
        Ok(Some(Download { size: Some(size), revision, body: Box::new(io::Cursor::new(bytes)) }))
    }

    fn list(&self, prefix: &str) -> Result<Option<Vec<FileInfo>>> {
        let names = self.names(prefix)?.into_iter().filter(|name| !name.starts_with('.'));
        names.filter_map(|name| self.stat(&name).transpose()).collect::<Result<_>>().map(Some)
    }

    fn put(&self, name: &str, content: &Content, when: &When, _: Life) -> Result<bool> {
        let path = self.0.join(name);
        let failed = || format!("cannot write {}", shown(&path));
        let temp = self.stage(name, content).with_context(failed)?;
        if *when == When::Absent {
            return match temp.persist_noclobber(&path) {
                Err(error) if error.error.kind() == ErrorKind::AlreadyExists => Ok(false),
                other => other.map(|_| true).with_context(failed),
            };
        }
        let _turn = locked(&OWN_TURN);
        let _lock = files::lock(&self.0.join(LOCK), &self.place())?;
        if let When::Unchanged(revision) = when
            && self.open(name)?.and_then(|file| file.revision).as_ref() != Some(revision)
        {
            return Ok(false);
        }
        files::persist(temp, &path).map(|()| true)
    }

    fn remove(&self, name: &str) -> Result<()> {
        found(fs_err::remove_file(self.0.join(name))).map(drop)
    }

    fn sweep(&self, name: &str) -> Result<()> {
        self.names(&temp_prefix(name))?.iter().try_for_each(|temp| self.remove(temp))
    }
}
