//! Writing archives that depend only on their content, and reading any archive safely.

mod deflate;
mod gzip;
mod piece;
pub mod read;
mod tar;
mod zip;

use std::io::{BufRead, BufReader, Write};

use anyhow::{Context as _, Result};

pub use gzip::{GzipWriter, gzipped};
pub use tar::write_tar;
pub use zip::{dos_time, write_plain_zip};

use crate::engine::cache::{Blob, Cache, Key};
use crate::engine::run::Budget;
use crate::model::manifest::Format;

/// A file to put in an archive; without `blob`, a folder.
#[derive(Clone)]
pub struct Member {
    pub path: String,
    pub mode: u32,
    /// The user and group: 0, except for a folder that a base image gives to another.
    pub owner: (u64, u64),
    pub blob: Option<Blob>,
}

/// What packing draws on.
#[derive(Clone, Copy)]
pub struct Packer<'a> {
    pub cache: &'a Cache,
    pub budget: &'a Budget,
    /// The time of every member, in Unix seconds.
    pub time: i64,
}

impl Packer<'_> {
    pub fn write(&self, format: Format, members: &[Member], out: &mut dyn Write) -> Result<()> {
        if ![Format::TarGz, Format::Zip].contains(&format) {
            self.unpack(members)?;
        }
        match format {
            Format::TarGz => tar::write_tar_gz(self, members, out),
            Format::Zip => zip::write_zip(self, members, out),
            Format::TarXz | Format::TarZst => {
                self.compress(format, out, |out| write_tar(members, self.time, out))
            }
            Format::Binary => members
                .first()
                .and_then(|member| member.blob.as_ref())
                .context("nothing to pack")?
                .copy_to(out),
        }
    }

    /// Compresses the tar stream that `fill` writes.
    pub fn compress(
        &self,
        format: Format,
        out: &mut dyn Write,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        let _slot = self.budget.slot()?;
        match format {
            Format::TarXz => {
                let mut xz = lzma_rust2::XzWriter::new(out, lzma_rust2::XzOptions::with_preset(6))?;
                fill(&mut xz)?;
                Ok(xz.finish().map(drop)?)
            }
            Format::TarZst => {
                let mut zstd = zstd::Encoder::new(out, 9)?;
                zstd.include_checksum(true)?;
                fill(&mut zstd)?;
                Ok(zstd.finish().map(drop)?)
            }
            _ => {
                let mut gzip = GzipWriter::new(out)?;
                fill(&mut gzip)?;
                gzip.finish().map(drop)
            }
        }
    }

    /// A member of these bytes.
    pub fn member(&self, path: &str, mode: u32, bytes: &[u8]) -> Result<Member> {
        let blob = self.cache.of_bytes(bytes)?;
        Ok(Member { path: path.to_owned(), mode, owner: (0, 0), blob: Some(blob) })
    }

    /// Hands a file's bytes to `take`, piece by piece, for a digest of another kind.
    pub fn read(&self, blob: &Blob, mut take: impl FnMut(&[u8])) -> Result<()> {
        self.cache.unpack(blob)?;
        let mut file = BufReader::with_capacity(1 << 18, fs_err::File::open(&blob.path)?);
        while let bytes @ [_, ..] = file.fill_buf()? {
            take(bytes);
            let count = bytes.len();
            file.consume(count);
        }
        Ok(())
    }

    /// Makes sure that the members' own files are there, and not only their compressed bytes.
    pub fn unpack(&self, members: &[Member]) -> Result<()> {
        members.iter().flat_map(|member| &member.blob).try_for_each(|blob| self.cache.unpack(blob))
    }
}

/// Adds each member's path, mode and content to a step's key.
pub fn add_to_key(key: Key, members: &[Member]) -> Result<Key> {
    members.iter().try_fold(key, |key, member| {
        key.with(
            format!("its file {}", member.path),
            &(member.mode, member.owner, member.blob.as_ref().map(|blob| blob.digest)),
        )
    })
}
