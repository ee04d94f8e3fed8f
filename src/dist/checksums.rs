//! Checksum files, as `sha256sum -c`, `sha512sum -c` and `b3sum -c` read them.

use std::io::Write;

use anyhow::{Context, Result};
use sha2::{Digest as _, Sha512};

use crate::manifest::{Algorithm, Artifact, Checksums, Kind};

/// The text of a checksum file over the archives among `artifacts`, sorted by name.
pub fn text<'a>(
    checksums: &Checksums,
    artifacts: impl IntoIterator<Item = &'a Artifact>,
) -> Result<String> {
    let is_covered = |artifact: &&Artifact| {
        artifact.kind == Kind::Archive
            && checksums.of.as_ref().is_none_or(|of| *of == artifact.name)
    };
    let mut covered: Vec<&Artifact> = artifacts.into_iter().filter(is_covered).collect();
    covered.sort_by_key(|artifact| &artifact.name);
    let line = |artifact: &Artifact| {
        let (name, algorithm) = (&artifact.name, checksums.algorithm);
        let digest = artifact
            .digest(algorithm)
            .with_context(|| format!("{name} has no {}", algorithm.name()))?;
        Ok(format!("{digest}  {name}\n"))
    };
    covered.into_iter().map(line).collect()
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
