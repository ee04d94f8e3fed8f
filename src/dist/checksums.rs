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

/// The names and digests in a checksum file that any tool wrote, in GNU's form or BSD's.
pub fn lines(bytes: &[u8]) -> Vec<(String, String)> {
    let read = |line: &str| {
        let bsd = line.split_once(" (").and_then(|(_, rest)| rest.rsplit_once(") = "));
        let gnu = line.split_once(char::is_whitespace).map(|(digest, name)| (name, digest));
        let (name, digest) = bsd.or(gnu).unwrap_or(("", line));
        let name = name.trim().trim_start_matches('*').rsplit('/').next()?;
        let is_digest = digest.len() >= 64 && digest.chars().all(|c| c.is_ascii_hexdigit());
        is_digest.then(|| (name.to_owned(), digest.to_lowercase()))
    };
    encoding_rs::UTF_8.decode(bytes).0.lines().map(str::trim).filter_map(read).collect()
}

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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_a_line_gives_a_digest_and_a_name_without_folders() {
        let digest = "0aF9".repeat(16);
        let seed =
            format!("\u{feff}{digest} *./a b.zip\r\nSHA256 (d/c (1).tgz) = {digest}\n{digest}\n");
        assert_eq!(lines(seed.as_bytes()).len(), 3);
        crate::fuzz::text(&[&seed], |text| {
            for (name, digest) in lines(text.as_bytes()) {
                assert!(!name.contains('/') && text.to_lowercase().contains(&digest));
            }
        });
    }
}
