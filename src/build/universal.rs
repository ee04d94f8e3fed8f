//! Joins Mach-O programs into one universal file, as `lipo -create` does.
//!
//! The format is a big-endian table followed by the programs, unchanged, so their signatures hold.

use std::io::Read;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};

use super::{Built, Programs};
use crate::engine::cache::Blob;
use crate::engine::run::Context;
use crate::plan::Universal;

const FAT_MAGIC: u32 = 0xcafe_babe;
const THIN_MAGIC: u32 = 0xfeed_facf;
/// Slices start on Apple silicon's 16 KiB pages.
const ALIGN_BITS: u32 = 14;

pub fn run(context: &Context, universal: &Universal, slices: &[&Built]) -> Result<Programs> {
    let cache = context.cache;
    let merged = |parts: Vec<&Blob>| {
        parts.iter().try_for_each(|blob| cache.unpack(blob))?;
        cache.take(&merge(&universal.output, &universal.name, parts)?.path)
    };
    let built: Built = context.cached(cache.key().with("a slice", &slices)?, |key| {
        let blob = merged(slices.iter().map(|slice| &slice.blob).collect())?;
        let symbols: Vec<&Blob> = slices.iter().flat_map(|slice| &slice.symbols).collect();
        let built = Built {
            cpu: slices.iter().flat_map(|slice| slice.cpu.clone()).collect(),
            versions: slices.first().map(|slice| slice.versions.clone()).unwrap_or_default(),
            symbols: (!symbols.is_empty()).then(|| merged(symbols)).transpose()?,
            ..Built::new(blob, slices.first().map_or("", |slice| &slice.toolchain))
        };
        built.record(key, context)
    })?;
    Ok([(universal.name.clone(), built.located(context))].into())
}

fn merge(path: &Path, name: &str, slices: Vec<&Blob>) -> Result<Blob> {
    let mut table = vec![FAT_MAGIC, slices.len() as u32];
    let (mut offsets, mut end) = (Vec::new(), 1u64);
    for blob in &slices {
        let mut header = [0; 12];
        let read = fs_err::File::open(&blob.path)?.read_exact(&mut header);
        let [magic, cpu, subtype] =
            [0, 4, 8].map(|at| u32::from_le_bytes([0, 1, 2, 3].map(|byte| header[at + byte])));
        ensure!(
            read.is_ok() && magic == THIN_MAGIC,
            "a half of {name} is not a Mach-O program for one processor"
        );
        let offset = end.next_multiple_of(1 << ALIGN_BITS);
        end = offset + blob.size;
        u32::try_from(end)
            .ok()
            .context("a universal binary can't be over 4 GiB; release the processors apart")?;
        table.extend([cpu, subtype, offset as u32, blob.size as u32, ALIGN_BITS]);
        offsets.push(offset);
    }
    Blob::write(path, |out| {
        table.iter().try_for_each(|word| out.write_all(&word.to_be_bytes()))?;
        let mut at = 4 * table.len() as u64;
        for (slice, offset) in slices.iter().zip(offsets) {
            std::io::copy(&mut std::io::repeat(0).take(offset - at), out)?;
            slice.copy_to(out)?;
            at = offset + slice.size;
        }
        Ok(())
    })
}
