//! Compresses a file once, in parallel, into a stream that any gzip or zip can take as it is.
//!
//! The file is cut into fixed chunks, so the bytes don't depend on the number of threads. Each
//! becomes a `piece`, and pieces and streams can follow one another; `END` closes the last.

use std::io::{BufReader, Read, Write};

use anyhow::Result;
use rayon::prelude::*;

use super::Packer;
use super::piece::piece;
use crate::engine::cache::Blob;
pub use crate::engine::cache::DEFLATE_END as END;
use crate::support::digest::Hashing;

/// A chunk can't refer to the one before it; at this size that costs about 0.3%.
const CHUNK: usize = 1 << 20;
/// How many chunks are in memory at once.
const BATCH: usize = 8;
/// Below this, compressing again is quicker than keeping the result.
const WORTH_KEEPING: u64 = 8 << 10;

/// A file's compressed bytes.
pub struct Stream {
    pub reader: Box<dyn Read>,
    pub size: u64,
    /// Of the bytes before compression.
    pub crc: u32,
}

pub fn stream(packer: &Packer, blob: &Blob) -> Result<Stream> {
    if blob.size < WORTH_KEEPING {
        let mut bytes = Vec::new();
        blob.copy_to(&mut bytes)?;
        let packed = piece(&bytes)?;
        return Ok(Stream {
            size: packed.len() as u64,
            crc: crc32fast::hash(&bytes),
            reader: Box::new(std::io::Cursor::new(packed)),
        });
    }
    let (packed, crc) = packer.cache.packed(blob, |out| compress(packer, blob, out))?;
    let reader = Box::new(BufReader::with_capacity(1 << 18, fs_err::File::open(&packed.path)?));
    Ok(Stream { reader, size: packed.size, crc })
}

fn compress(packer: &Packer, blob: &Blob, out: &mut dyn Write) -> Result<u32> {
    let mut file = fs_err::File::open(&blob.path)?;
    let (mut crc, mut sha) = (crc32fast::Hasher::new(), Hashing::new(std::io::sink()));
    let mut batch = Vec::with_capacity((BATCH * CHUNK).min(blob.size as usize));
    while (&mut file).take((BATCH * CHUNK) as u64).read_to_end(&mut batch)? > 0 {
        crate::support::process::check_interrupted()?;
        let in_a_slot = |chunk| packer.budget.slot().and_then(|_slot| piece(chunk));
        let (summed, pieces) = packer.budget.threads.join(
            || {
                crc.update(&batch);
                sha.write_all(&batch)
            },
            || batch.par_chunks(CHUNK).map(in_a_slot).collect::<Result<Vec<_>>>(),
        );
        summed?;
        pieces?.iter().try_for_each(|piece| out.write_all(piece))?;
        batch.clear();
    }
    blob.check(sha.finish().0)?;
    Ok(crc.finalize())
}
