//! Checksum files, as `sha256sum -c`, `sha512sum -c` and `b3sum -c` read them.

use anyhow::{Context, Result};

use crate::model::manifest::{Artifact, Checksums};

/// The text of a checksum file over the archives and symbols among `artifacts`, sorted by name.
pub fn text<'a>(
    checksums: &Checksums,
    artifacts: impl IntoIterator<Item = &'a Artifact>,
) -> Result<String> {
    let is_covered = |artifact: &&Artifact| {
        artifact.summed && checksums.of.as_ref().is_none_or(|of| *of == artifact.name)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_a_line_gives_a_digest_and_a_name_without_folders() {
        let digest = "0aF9".repeat(16);
        let seed =
            format!("\u{feff}{digest} *./a b.zip\r\nSHA256 (d/c (1).tgz) = {digest}\n{digest}\n");
        assert_eq!(lines(seed.as_bytes()).len(), 3);
        crate::support::fuzz::text(&[&seed], |text| {
            for (name, digest) in lines(text.as_bytes()) {
                assert!(!name.contains('/') && text.to_lowercase().contains(&digest));
            }
        });
    }
}
