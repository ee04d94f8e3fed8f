//! Walks a tar stream. The tar crate reads a long name or a pax record into memory whatever its
//! size, so between two entries the stream is rationed.

use std::cell::Cell;
use std::io::{self, Read};
use std::rc::Rc;

use anyhow::Result;

use super::Tally;
use crate::support::limit::Limit;

/// The headers of one entry, with its extended attributes.
const HEADERS: Limit = Limit(1 << 20);
/// The zeros that fill the last block.
pub const PADDING: Limit = Limit(64 << 20);

pub type TarEntry<'a> = tar::Entry<'a, Rationed>;

pub struct Rationed {
    inner: Box<dyn Read>,
    /// The bytes of headers read so far; none inside an entry.
    headers: Rc<Cell<Option<u64>>>,
}

impl Read for Rationed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(buffer)?;
        self.headers.set(self.headers.get().map(|read| read + count as u64));
        match HEADERS.check(self.headers.get().unwrap_or(0)) {
            Ok(()) => Ok(count),
            Err(limit) => Err(io::Error::other(format!("an entry's header is too long: {limit}"))),
        }
    }
}

/// Returns the rest of the stream.
pub fn each_entry(
    inner: Box<dyn Read>,
    tally: &mut Tally,
    mut visit: impl FnMut(&mut TarEntry) -> Result<()>,
) -> Result<Box<dyn Read>> {
    let headers = Rc::new(Cell::new(Some(0)));
    let mut tar = tar::Archive::new(Rationed { inner, headers: headers.clone() });
    for entry in tar.entries()? {
        let mut entry = entry?;
        let size = entry.size().saturating_add(headers.take().unwrap_or(0));
        // A pax record that stands alone, as `git archive` writes one, is no file.
        let kind = entry.header().entry_type();
        if kind.is_pax_global_extensions() || kind.is_pax_local_extensions() {
            tally.add(b"", size)?;
        } else {
            tally.add(&entry.path_bytes(), size)?;
            tally.add_name(&entry.link_name_bytes().unwrap_or_default())?;
            visit(&mut entry)?;
        }
        io::copy(&mut entry, &mut io::sink())?;
        headers.set(Some(0));
    }
    Ok(tar.into_inner().inner)
}
