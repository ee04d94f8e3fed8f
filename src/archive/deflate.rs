//! Compresses a file once, in parallel, into a stream that any gzip or zip can take as it is.
//!
//! The file is cut into fixed chunks, each with the 32 KiB before it as its dictionary, so the
//! bytes don't depend on the number of threads. Each chunk ends on a byte boundary and none is
//! marked final, so streams can follow one another; `END` closes the last.

use std::io::{BufReader, Read, Write};

use anyhow::{Result, ensure};
use flate2::{Compress, Compression, FlushCompress};
use rayon::prelude::*;

use super::Packer;
use crate::cache::Blob;
use crate::digest::Hashing;

/// An empty final block.
pub const END: [u8; 2] = [0x03, 0x00];

const LEVEL: u32 = 6;
const CHUNK: usize = 256 << 10;
const WINDOW: usize = 32 << 10;
/// How many chunks are in memory at once.
const BATCH: usize = 32;
/// Below this, compressing again is quicker than keeping the result.
const WORTH_KEEPING: u64 = 8 << 10;

/// A file's compressed bytes.
pub struct Stream {
    pub reader: Box<dyn Read>,
    pub size: u64,
    /// Of the bytes before compression.
    pub crc: u32,
}

/// Compresses a few bytes, such as a tar header, as a stream of their own.
pub fn piece(dictionary: &[u8], bytes: &[u8]) -> Result<Vec<u8>> {
    let mut compressor = Compress::new(Compression::new(LEVEL), false);
    if !dictionary.is_empty() {
        compressor.set_dictionary(dictionary)?;
    }
    let mut out = Vec::with_capacity(bytes.len() + bytes.len() / 8 + 128);
    compressor.compress_vec(bytes, &mut out, FlushCompress::Sync)?;
    ensure!(
        compressor.total_in() == bytes.len() as u64 && out.len() < out.capacity(),
        "deflate overran its bound"
    );
    Ok(out)
}

pub fn stream(packer: &Packer, blob: &Blob) -> Result<Stream> {
    if blob.size < WORTH_KEEPING {
        let mut bytes = Vec::new();
        blob.copy_to(&mut bytes)?;
        let packed = piece(&[], &bytes)?;
        return Ok(Stream {
            size: packed.len() as u64,
            crc: crc32fast::hash(&bytes),
            reader: Box::new(std::io::Cursor::new(packed)),
        });
    }
    let (packed, crc) = packer.cache.stored(&format!("{}.deflate", blob.digest), |path| {
        let mut crc = 0;
        let packed = Blob::write(path, |out| compress(packer, blob, out).map(|sum| crc = sum))?;
        Ok((packed, crc))
    })?;
    let reader = Box::new(BufReader::with_capacity(1 << 18, fs_err::File::open(&packed.path)?));
    Ok(Stream { reader, size: packed.size, crc })
}

fn compress(packer: &Packer, blob: &Blob, out: &mut dyn Write) -> Result<u32> {
    let mut file = fs_err::File::open(&blob.path)?;
    let (mut crc, mut sha) = (crc32fast::Hasher::new(), Hashing::new(std::io::sink()));
    // The window that the last batch left, then this batch.
    let mut buffer = Vec::with_capacity(WINDOW + (BATCH * CHUNK).min(blob.size as usize));
    loop {
        crate::process::check_interrupted()?;
        let start = buffer.len();
        if (&mut file).take((BATCH * CHUNK) as u64).read_to_end(&mut buffer)? == 0 {
            blob.check(sha.finish().0)?;
            return Ok(crc.finalize());
        }
        let chunk = |at: usize| {
            let _slot = packer.budget.slot()?;
            piece(&buffer[at.saturating_sub(WINDOW)..at], &buffer[at..buffer.len().min(at + CHUNK)])
        };
        let (summed, pieces) = packer.budget.threads.join(
            || {
                crc.update(&buffer[start..]);
                sha.write_all(&buffer[start..])
            },
            || {
                (start..buffer.len())
                    .into_par_iter()
                    .step_by(CHUNK)
                    .map(chunk)
                    .collect::<Result<Vec<_>>>()
            },
        );
        summed?;
        pieces?.iter().try_for_each(|piece| out.write_all(piece))?;
        buffer.drain(..buffer.len().saturating_sub(WINDOW));
    }
}
