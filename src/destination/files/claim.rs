//! PROJECT-VERSION-pending.json: the files that a publish under way is adding.
//!
//! It is written before them and removed once the version is shown. So a partial file among these files
//! may be replaced, and `--abandon` deletes no other name.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::transfer::PublishedFile;
use crate::remote::Folder;
use crate::support::digest::Digest;

const SCHEMA: u32 = 1;
/// The bytes by which a partial file of ours is told from another tool's.
const START: u64 = 256;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    schema: u32,
    /// Each file's digest; none for those that may differ in a rerun, as signatures do.
    pub files: BTreeMap<String, Option<Digest>>,
    /// All that any run has meant to upload under each name.
    #[serde(default)]
    sent: BTreeMap<String, BTreeSet<Sent>>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Sent {
    sha256: Digest,
    size: u64,
    /// In hex, where the server may keep a part.
    start: String,
}

fn start_of(bytes: impl Read) -> Result<String> {
    let mut start = Vec::new();
    bytes.take(START).read_to_end(&mut start)?;
    Ok(hex::encode(start))
}

/// A file's digest and size.
fn stored(folder: &Folder, name: &str) -> Result<Option<(Digest, u64)>> {
    match folder.stat(name)?.map(|entry| entry.sha256.zip(entry.size)) {
        Some(None) => folder.digest(name),
        known => Ok(known.flatten()),
    }
}

impl Claim {
    /// `is_fixed` says that a rerun must have the same bytes.
    pub fn add(
        &mut self,
        folder: Option<&Folder>,
        file: &PublishedFile,
        is_fixed: bool,
    ) -> Result<()> {
        let PublishedFile { name, content, .. } = file;
        let start = match folder.is_some_and(Folder::keeps_partial_files) {
            true => start_of(content.slice(0, content.size)?)?,
            false => String::new(),
        };
        self.files.insert(name.clone(), is_fixed.then_some(content.sha256));
        let sent = Sent { sha256: content.sha256, size: content.size, start };
        self.sent.entry(name.clone()).or_default().insert(sent);
        Ok(())
    }

    /// A claim on the bytes that an upload of ours has turned into.
    pub fn of_damaged(folder: &Folder, name: &str) -> Result<Self> {
        let there = stored(folder, name)?;
        let sent = there.map(|(sha256, size)| Sent { sha256, size, start: String::new() });
        Ok(Self { sent: [(name.to_owned(), BTreeSet::from_iter(sent))].into(), ..Self::default() })
    }

    /// Whether somebody else has published under a claimed name since.
    pub fn is_overtaken(&self, folder: &Folder, name: &str) -> Result<bool> {
        let Some((digest, size)) = stored(folder, name)? else { return Ok(false) };
        let Some(sent) = self.sent.get(name) else {
            return Ok(self.files.get(name).copied().flatten().is_some_and(|own| own != digest));
        };
        if sent.iter().any(|sent| sent.sha256 == digest) {
            return Ok(false);
        }
        let start = folder.stream(name, |file| start_of(file.body))?.unwrap_or_default();
        Ok(!sent.iter().any(|sent| size < sent.size && sent.start.starts_with(&start)))
    }

    pub fn load(folder: &Folder, name: &str) -> Result<Option<Self>> {
        folder.read(name)?.map(|bytes| Self::parse(&bytes, name)).transpose()
    }

    fn parse(bytes: &[u8], name: &str) -> Result<Self> {
        let claim: Self = match serde_json::from_slice(bytes) {
            // A server kept the start of it, so no upload followed.
            Err(error) if error.is_eof() => Self::default(),
            other => other.with_context(|| format!("{name} is damaged; remove it"))?,
        };
        ensure!(claim.schema <= SCHEMA, "{name} has schema {}; upgrade crossdock", claim.schema);
        Ok(claim)
    }

    /// Fails if another run claimed one of these names for other bytes.
    pub fn agrees_with(&self, other: &Self) -> Result<()> {
        for (name, digest) in &self.files {
            ensure!(
                other.files.get(name).and_then(|it| it.zip(*digest)).is_none_or(|(a, b)| a == b),
                "an unfinished publish of this version has other bytes for {name}; finish it from \
                 its own dist/, or clear it with `crossdock publish --abandon`"
            );
        }
        Ok(())
    }

    /// Adds these files to the stored claim.
    pub fn store(&self, folder: &Folder, name: &str) -> Result<()> {
        let merge = |bytes: Option<&[u8]>| {
            let mut all = bytes.map_or(Ok(Self::default()), |bytes| Self::parse(bytes, name))?;
            self.agrees_with(&all)?;
            all.schema = SCHEMA;
            all.files.extend(self.files.clone());
            for (name, sent) in self.sent.clone() {
                all.sent.entry(name).or_default().extend(sent);
            }
            Ok(Some(serde_json::to_vec_pretty(&all)?))
        };
        folder.update(name, merge)
    }
}
