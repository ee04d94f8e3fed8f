//! Counts what an archive claims to hold, so that too much is refused before it is unpacked.

use anyhow::{Context, Result, ensure};

use crate::support::limit::{DOWNLOAD, LONGEST_PATH, Limit};

const MOST_ENTRIES: usize = 1_000_000;
/// Of all paths and links together, since callers keep them in memory.
const NAMES: Limit = Limit(256 << 20);

#[derive(Default)]
pub struct Tally {
    entries: usize,
    bytes: u64,
    names: u64,
}

impl Tally {
    /// Counts an entry of any kind.
    pub(super) fn add(&mut self, path: &[u8], size: u64) -> Result<()> {
        self.entries += 1;
        ensure!(self.entries <= MOST_ENTRIES, "it is over the limit of {MOST_ENTRIES} entries");
        self.bytes = self.bytes.saturating_add(size);
        DOWNLOAD.check(self.bytes).context("it unpacks to too much")?;
        self.add_name(path)
    }

    pub(super) fn add_name(&mut self, path: &[u8]) -> Result<()> {
        ensure!(
            path.len() <= LONGEST_PATH,
            "a path in it is over the limit of {LONGEST_PATH} bytes"
        );
        self.names += path.len() as u64;
        NAMES.check(self.names).context("its list of paths is too long")
    }
}
