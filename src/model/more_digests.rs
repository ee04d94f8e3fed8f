//! The digests beyond SHA-256 that checksum files may ask for.

use std::io::Write;

use anyhow::Result;
use sha2::{Digest as _, Sha512};

use crate::model::manifest::Algorithm;

/// A file's SHA-512 and BLAKE3, as far as they are among `algorithms`.
pub fn more_digests(
    path: &std::path::Path,
    algorithms: &[Algorithm],
) -> Result<(Option<String>, Option<String>)> {
    let mut digests = MoreDigests::new(std::io::sink(), algorithms);
    std::io::copy(&mut fs_err::File::open(path)?, &mut digests)?;
    Ok(digests.finish())
}

/// A writer that also computes the digests, beyond SHA-256, that checksum files will need.
pub struct MoreDigests<W> {
    inner: W,
    sha512: Option<Sha512>,
    blake3: Option<blake3::Hasher>,
}

impl<W> MoreDigests<W> {
    pub fn new(inner: W, algorithms: &[Algorithm]) -> Self {
        let sha512 = algorithms.contains(&Algorithm::Sha512).then(Sha512::new);
        Self {
            inner,
            sha512,
            blake3: algorithms.contains(&Algorithm::Blake3).then(blake3::Hasher::new),
        }
    }

    /// The SHA-512 and the BLAKE3, in hex.
    pub fn finish(self) -> (Option<String>, Option<String>) {
        (
            self.sha512.map(|hasher| hex::encode(hasher.finalize())),
            self.blake3.map(|hasher| hasher.finalize().to_string()),
        )
    }
}

impl<W: Write> Write for MoreDigests<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let written = self.inner.write(bytes)?;
        if let Some(hasher) = &mut self.sha512 {
            hasher.update(&bytes[..written]);
        }
        if let Some(hasher) = &mut self.blake3 {
            hasher.update(&bytes[..written]);
        }
        Ok(written)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.inner.flush()
    }
}
