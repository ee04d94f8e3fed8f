//! A folder on this machine. Files appear by rename, and every writer holds its lock.

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Backend, FileInfo, Life, When};
use crate::support::digest::Digest;
use crate::support::files::{self, TEMP_PREFIX, shown};
use crate::support::http::{Content, Download};

const LOCK: &str = ".crossdock-lock";

pub struct Dir(pub PathBuf);

fn found<T>(result: io::Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => Ok(Some(other?)),
    }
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
    fn stage(&self, content: &Content) -> Result<tempfile::NamedTempFile> {
        let temp = files::temp_in(&self.0)?;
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
        let Some(file) = found(fs_err::File::open(self.0.join(name)))? else { return Ok(None) };
        let size = Some(file.metadata()?.len());
        Ok(Some(Download { size, revision: None, body: Box::new(file) }))
    }

    fn list(&self, prefix: &str) -> Result<Vec<FileInfo>> {
        let names = self.names(prefix)?.into_iter().filter(|name| !name.starts_with('.'));
        names.filter_map(|name| self.stat(&name).transpose()).collect()
    }

    fn put(&self, name: &str, content: &Content, when: &When, _: Life) -> Result<bool> {
        let path = self.0.join(name);
        let failed = || format!("cannot write {}", shown(&path));
        let temp = self.stage(content).with_context(failed)?;
        path.parent().iter().try_for_each(fs_err::create_dir_all)?;
        if *when == When::Absent {
            return match temp.persist_noclobber(&path) {
                Err(error) if error.error.kind() == ErrorKind::AlreadyExists => Ok(false),
                other => other.map(|_| true).with_context(failed),
            };
        }
        // Whoever could read the old file must not be shut out by this run's umask.
        #[cfg(unix)]
        if let Ok(old) = path.metadata() {
            use std::os::unix::fs::MetadataExt;
            let mode = (old.mode() | temp.as_file().metadata()?.mode()) & 0o777;
            files::set_mode(temp.path(), mode)?;
        }
        files::persist(temp, &path).map(|()| true)
    }

    fn remove(&self, name: &str) -> Result<()> {
        found(fs_err::remove_file(self.0.join(name)))?;
        // Only a folder that this left empty goes with it.
        let mut folders = name.rmatch_indices('/').map(|(at, _)| self.0.join(&name[..at]));
        let _ = folders.try_for_each(std::fs::remove_dir);
        Ok(())
    }

    fn lock_file(&self) -> Result<Option<PathBuf>> {
        fs_err::create_dir_all(&self.0)?;
        Ok(Some(self.0.join(LOCK)))
    }

    fn leftovers(&self) -> Result<Vec<String>> {
        self.names(TEMP_PREFIX)
    }
}
