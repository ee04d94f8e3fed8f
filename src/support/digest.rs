//! SHA-256 digests of bytes, files and streams.

use std::fmt;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// A SHA-256, written as 64 lowercase hex digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Digest([u8; 32]);

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// The digest of a value's JSON, for cache keys.
    pub fn of_value(value: &impl Serialize) -> anyhow::Result<Self> {
        Ok(Self::of(serde_json::to_vec(value)?))
    }

    /// The digest and length of all that `reader` holds.
    pub fn of_reader(reader: impl Read) -> io::Result<(Self, u64)> {
        Self::of_copy(reader, &mut io::sink())
    }

    /// The same, while it is copied to `out`.
    pub fn of_copy(reader: impl Read, out: &mut dyn Write) -> io::Result<(Self, u64)> {
        let mut reader = BufReader::with_capacity(1 << 18, reader);
        Self::of_written(out, |out| io::copy(&mut reader, out).map(drop))
    }

    /// The digest and length of what `fill` writes to `out`.
    pub fn of_written<E>(
        out: &mut dyn Write,
        fill: impl FnOnce(&mut dyn Write) -> Result<(), E>,
    ) -> Result<(Self, u64), E> {
        let mut out = Hashing::new(out);
        fill(&mut out)?;
        Ok(out.finish())
    }

    pub fn of_file(path: &Path) -> io::Result<(Self, u64)> {
        Self::of_reader(fs_err::File::open(path)?)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = anyhow::Error;

    /// Also reads the `sha256:` form of OCI.
    fn from_str(text: &str) -> anyhow::Result<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text.strip_prefix("sha256:").unwrap_or(text), &mut bytes)
            .map_err(|_| anyhow::anyhow!("`{text}` is not a SHA-256; write its 64 hex digits"))?;
        Ok(Self(bytes))
    }
}

crate::support::text::as_string!(Digest);

/// A writer that hashes and counts what passes through it.
pub struct Hashing<W> {
    inner: W,
    hasher: Sha256,
    size: u64,
}

impl<W> Hashing<W> {
    pub fn new(inner: W) -> Self {
        Self { inner, hasher: Sha256::new(), size: 0 }
    }

    pub fn finish(self) -> (Digest, u64) {
        (Digest(self.hasher.finalize().into()), self.size)
    }
}

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.inner.write(bytes)?;
        self.hasher.update(&bytes[..written]);
        self.size += written as u64;
        Ok(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
