//! tar, and tar.gz spliced from streams that were compressed earlier.

use std::io::Write;

use anyhow::Result;
use tar::{EntryType, Header};

use super::piece::piece;
use super::{Member, Packer, deflate};

const BLOCK: usize = 512;
/// Deflate, no name, no time, unknown system.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];

/// GNU headers hold long paths and sizes over 8 GiB without pax records, which some clients refuse.
fn header(member: &Member, time: i64) -> Result<Vec<u8>> {
    let mut header = Header::new_gnu();
    header.set_entry_type(if member.blob.is_some() {
        EntryType::Regular
    } else {
        EntryType::Directory
    });
    header.set_size(member.blob.as_ref().map_or(0, |blob| blob.size));
    header.set_mode(member.mode);
    header.set_mtime(time.max(0) as u64);
    header.set_uid(member.owner.0);
    header.set_gid(member.owner.1);
    let mut builder = tar::Builder::new(Vec::new());
    builder.append_data(&mut header, &member.path, std::io::empty())?;
    Ok(std::mem::take(builder.get_mut()))
}

fn padding(size: u64) -> Vec<u8> {
    vec![0; (size.next_multiple_of(BLOCK as u64) - size) as usize]
}

pub fn write_tar(members: &[Member], time: i64, out: &mut dyn Write) -> Result<()> {
    for member in members {
        out.write_all(&header(member, time)?)?;
        if let Some(blob) = &member.blob {
            blob.copy_to(out)?;
            out.write_all(&padding(blob.size))?;
        }
    }
    Ok(out.write_all(&[0; 2 * BLOCK])?)
}

/// One gzip member that holds what `write_tar` writes.
pub fn write_tar_gz(packer: &Packer, members: &[Member], out: &mut dyn Write) -> Result<()> {
    out.write_all(&GZIP_HEADER)?;
    let mut gzip = Splice { out, crc: crc32fast::Hasher::new(), size: 0, pending: Vec::new() };
    for member in members {
        gzip.pending.extend(header(member, packer.time)?);
        let Some(blob) = &member.blob else { continue };
        if blob.size < SMALL {
            packer.cache.unpack(blob)?;
            blob.copy_to(&mut gzip.pending)?;
        } else {
            gzip.flush_pending()?;
            let mut stream = deflate::stream(packer, blob)?;
            std::io::copy(&mut stream.reader, gzip.out)?;
            gzip.crc.combine(&crc32fast::Hasher::new_with_initial_len(stream.crc, blob.size));
            gzip.size += blob.size;
        }
        gzip.pending.extend(padding(blob.size));
        if gzip.pending.len() > 1 << 20 {
            gzip.flush_pending()?;
        }
    }
    gzip.pending.extend([0; 2 * BLOCK]);
    gzip.flush_pending()?;
    let trailer =
        [&deflate::END[..], &gzip.crc.finalize().to_le_bytes(), &(gzip.size as u32).to_le_bytes()];
    Ok(gzip.out.write_all(&trailer.concat())?)
}

/// Files smaller than this are compressed with their neighbours, which suits many small texts.
const SMALL: u64 = 32 << 10;

struct Splice<'a> {
    out: &'a mut dyn Write,
    crc: crc32fast::Hasher,
    size: u64,
    /// Headers, padding and small files since the last stream.
    pending: Vec<u8>,
}

impl Splice<'_> {
    fn flush_pending(&mut self) -> Result<()> {
        let bytes = std::mem::take(&mut self.pending);
        self.crc.update(&bytes);
        self.size += bytes.len() as u64;
        Ok(self.out.write_all(&piece(&bytes)?)?)
    }
}
