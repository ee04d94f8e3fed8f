//! A finished file, by its place and content.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::support::digest::Digest;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blob {
    /// In no key or record, since the next run may be somewhere else.
    #[serde(skip)]
    pub path: PathBuf,
    pub digest: Digest,
    pub size: u64,
}

impl Blob {
    pub fn read(path: &Path) -> Result<Self> {
        let (digest, size) = Digest::of_file(path)?;
        Ok(Self { path: path.to_owned(), digest, size })
    }

    /// Writes a file whole or not at all, hashing it on the way.
    pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Self> {
        let (digest, size) =
            crate::support::files::write_with(path, |out| Digest::of_written(out, fill))?;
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
