//! Files that are named after their content, or after what they are made from.
//!
//! A program that has been compressed for an archive is kept only in that form, and unpacked when
//! a step needs its bytes.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Blob, Cache, Key};
use crate::support::digest::Digest;
use crate::support::files;
use crate::support::process::locked;

/// An empty final block, which a stored deflate stream lacks so that more can follow it.
pub const DEFLATE_END: [u8; 2] = [0x03, 0x00];
pub(super) const PACKED: &str = ".deflate";
/// Starts the name of a file that no later run needs.
pub(super) const PASSING: &str = "passing-";

impl Cache {
    pub(super) fn in_store(&self, name: impl ToString) -> PathBuf {
        self.dir.join("store").join(name.to_string())
    }

    /// Gives a blob from a record its place in the store.
    pub fn locate(&self, blob: &mut Blob) {
        blob.path = self.in_store(blob.digest);
    }

    pub fn is_stored(&self, blob: &Blob) -> bool {
        blob.path == self.in_store(blob.digest)
    }

    /// Moves a file that a step has made into the store.
    pub fn take(&self, path: &Path) -> Result<Blob> {
        let mut blob = Blob::read(path)?;
        self.locate(&mut blob);
        self.in_turn(&blob.digest.to_string(), || {
            if self.holds(&blob.path, blob.digest) {
                return Ok(fs_err::remove_file(path)?);
            }
            let made = Blob { path: path.to_owned(), ..blob.clone() };
            if is_only_name(path)? {
                fs_err::create_dir_all(self.in_store(""))?;
                fs_err::rename(path, &blob.path)?;
            } else {
                files::write_with(&blob.path, |out| made.copy_to(out))?;
                fs_err::remove_file(path)?;
            }
            self.wrote(&blob)
        })?;
        Ok(blob)
    }

    /// Whether the store can give the blob's bytes.
    pub fn has(&self, blob: &Blob) -> bool {
        self.packed_form(blob.digest).is_some()
            || self.holds(&self.in_store(blob.digest), blob.digest)
    }

    pub(super) fn packed_form(&self, digest: Digest) -> Option<Blob> {
        Some(self.find::<u32>(&format!("{digest}{PACKED}"), &self.key)?.0)
    }

    /// Call before reading a blob's file, which the store may hold only compressed.
    pub fn unpack(&self, blob: &Blob) -> Result<()> {
        if !self.is_stored(blob) {
            return Ok(());
        }
        self.in_turn(&blob.digest.to_string(), || {
            if !self.holds(&blob.path, blob.digest) {
                self.copy_out(blob, &blob.path)?;
            }
            Ok(())
        })
    }

    /// Writes a copy of a blob, from whichever form there is.
    pub fn copy_out(&self, blob: &Blob, to: &Path) -> Result<()> {
        let bytes: Box<dyn Read> = if self.holds(&blob.path, blob.digest) {
            Box::new(fs_err::File::open(&blob.path)?)
        } else {
            let lost =
                || format!("{} changed during the release; run it again", blob.path.display());
            let packed =
                fs_err::File::open(self.packed_form(blob.digest).with_context(lost)?.path)?;
            Box::new(flate2::read::DeflateDecoder::new(packed.chain(&DEFLATE_END[..])))
        };
        files::write_with(to, |out| blob.check(Digest::of_copy(bytes, out)?.0))?;
        self.wrote(&Blob { path: to.to_owned(), ..blob.clone() })
    }

    /// A blob's deflate stream and CRC, from `compress` unless they are there.
    pub fn packed(
        &self,
        blob: &Blob,
        compress: impl FnOnce(&mut dyn Write) -> Result<u32>,
    ) -> Result<(Blob, u32)> {
        self.stored(&format!("{}{PACKED}", blob.digest), |path| {
            let mut crc = 0;
            let packed = Blob::write(path, |out| compress(out).map(|sum| crc = sum))?;
            Ok((packed, crc))
        })
    }

    /// A file that is named after what it is made from, made by `make` unless it is there and whole.
    pub fn stored<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        make: impl FnOnce(&Path) -> Result<(Blob, T)>,
    ) -> Result<(Blob, T)> {
        self.stored_under(name, &self.key, make)
    }

    /// The same for a file whose digest is known, and so serves every version of crossdock.
    pub fn by_digest(
        &self,
        digest: Digest,
        fetch: impl FnOnce(&Path) -> Result<Blob>,
    ) -> Result<Blob> {
        let (make, key) = (|path: &Path| Ok((fetch(path)?, ())), Key::new(self.places.clone()));
        Ok(self.stored_under(&format!("blob-{digest}"), &key, make)?.0)
    }

    /// A file of these bytes, which lasts until the run ends.
    pub fn of_bytes(&self, bytes: &[u8]) -> Result<Blob> {
        let write = |path: &Path| Ok((Blob::write(path, |out| Ok(out.write_all(bytes)?))?, ()));
        Ok(self.stored(&format!("{PASSING}{}", Digest::of(bytes)), write)?.0)
    }

    fn stored_under<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        key: &Key,
        make: impl FnOnce(&Path) -> Result<(Blob, T)>,
    ) -> Result<(Blob, T)> {
        self.in_turn(name, || {
            let is_first_use = locked(&self.used).insert(name.to_owned());
            if let Some(found) = self.find(name, key) {
                if is_first_use && !name.ends_with(PACKED) {
                    // The record's time tells `trim` which downloads were used last.
                    self.write(name, &(key, &found))?;
                }
                return Ok(found);
            }
            let made = make(&self.in_store(name))?;
            self.wrote(&made.0)?;
            self.write(name, &(key, &made))?;
            Ok(made)
        })
    }

    fn find<T: DeserializeOwned>(&self, name: &str, key: &Key) -> Option<(Blob, T)> {
        let (old, (blob, value)): (Key, (Blob, T)) = self.read(name)?;
        let blob = Blob { path: self.in_store(name), ..blob };
        (key.difference(&old).is_none() && self.holds(&blob.path, blob.digest))
            .then_some((blob, value))
    }

    /// The first to ask for a name does its work, and the rest wait.
    fn in_turn<T>(&self, name: &str, work: impl FnOnce() -> T) -> T {
        let turn = locked(&self.turns).entry(name.to_owned()).or_default().clone();
        let _turn = locked(&turn);
        work()
    }
}

/// Whether the path is no link, through which something else could write to the file.
fn is_only_name(path: &Path) -> Result<bool> {
    let metadata = fs_err::symlink_metadata(path)?;
    #[cfg(unix)]
    return Ok(metadata.is_file() && std::os::unix::fs::MetadataExt::nlink(&metadata) == 1);
    #[cfg(not(unix))]
    Ok(metadata.is_file())
}
