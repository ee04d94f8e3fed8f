//! Deflate data that more can follow: it ends on a byte boundary, and no block is marked final.
//!
//! libdeflate is about twice as fast as zlib at the same size, but writes only finished streams. So
//! zlib reads each one back, which finds its last block and also proves that it unpacks.

use anyhow::{Result, ensure};
use libdeflater::{CompressionLvl, Compressor};
use libz_rs_sys as zlib;

pub fn piece(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut compressor = Compressor::new(CompressionLvl::default());
    let mut packed = vec![0; compressor.deflate_compress_bound(bytes.len())];
    let length = compressor.deflate_compress(bytes, &mut packed)?;
    packed.truncate(length);

    let mut unpacked = vec![0; bytes.len() + 1];
    let bounds = block_bounds(&packed, &mut unpacked)?;
    ensure!(unpacked[..bytes.len()] == *bytes, "compressed bytes did not read back");
    let [.., last_block, end] = bounds[..] else { anyhow::bail!("deflate wrote no block") };
    // RFC 1951, 3.2.3: a block's first bit marks it final. An empty stored block is three zero
    // bits, zeros up to a byte boundary, and a length of 0 with its complement.
    packed[last_block / 8] &= !(1 << (last_block % 8));
    packed.resize((end + 3).div_ceil(8), 0);
    packed.extend([0, 0, 0xff, 0xff]);
    packed.shrink_to_fit();
    Ok(packed)
}

/// Unpacks a finished stream, and gives the bit at which each block starts and the last one ends.
fn block_bounds(packed: &[u8], unpacked: &mut [u8]) -> Result<Vec<usize>> {
    // What `inflate` puts in `data_type` when it stops between blocks.
    const UNREAD_BITS: i32 = 63;
    const FINAL: i32 = 64;
    const BETWEEN_BLOCKS: i32 = 128;
    const NO_HEADER: i32 = -15;

    let (mut bounds, mut is_whole) = (vec![0], false);
    let mut stream = zlib::z_stream {
        next_in: packed.as_ptr(),
        avail_in: packed.len().try_into()?,
        next_out: unpacked.as_mut_ptr(),
        avail_out: unpacked.len().try_into()?,
        ..Default::default()
    };
    // SAFETY: the stream points into two slices that outlive it, with their true lengths. It is
    // used only after it was set up, and not after `inflateEnd`.
    unsafe {
        let (version, size) = (zlib::zlibVersion(), size_of::<zlib::z_stream>() as i32);
        let ready = zlib::inflateInit2_(&mut stream, NO_HEADER, version, size) == zlib::Z_OK;
        ensure!(ready, "there is no memory to check compressed bytes");
        while !is_whole
            && zlib::inflate(&mut stream, zlib::Z_BLOCK) == zlib::Z_OK
            && stream.data_type & BETWEEN_BLOCKS != 0
        {
            bounds.push(stream.total_in as usize * 8 - (stream.data_type & UNREAD_BITS) as usize);
            is_whole = stream.data_type & FINAL != 0;
        }
        zlib::inflateEnd(&mut stream);
    }
    ensure!(is_whole && stream.avail_out == 1, "compressed bytes did not read back");
    Ok(bounds)
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::engine::archive::deflate::END;

    /// Few symbols give Huffman blocks, many give stored ones, and a change of them a new block.
    #[test]
    fn pieces_of_any_length_and_kind_join_into_one_stream() {
        let mut random = fastrand::Rng::with_seed(4);
        let (mut plain, mut packed) = (Vec::new(), Vec::new());
        for round in 0..300 {
            let mut bytes = Vec::new();
            for _ in 0..round % 4 {
                let (length, top) = (random.usize(..1 << (round % 17)), 255 >> random.u8(..8));
                bytes.extend((0..length).map(|_| random.u8(..=top)));
            }
            packed.extend(piece(&bytes).unwrap());
            plain.extend(bytes);
        }
        packed.extend(END);
        let mut read = Vec::new();
        flate2::read::DeflateDecoder::new(&packed[..]).read_to_end(&mut read).unwrap();
        assert!(read == plain);
    }
}
