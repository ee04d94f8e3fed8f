//! Lists on their way through this machine. They may be larger than its memory, so they stay in files.

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;

use anyhow::Result;
use flate2::Compression;
use flate2::write::GzEncoder;
use tempfile::{NamedTempFile, TempDir};

use crate::engine::archive::read::decompressed;
use crate::remote::Folder;
use crate::support::digest::Digest;
use crate::support::http::Content;
use crate::support::limit::INDEX;

/// The text of each record of one list. Only what a record is looked up by is in memory.
pub struct Spool<K> {
    file: BufWriter<File>,
    size: u64,
    records: Vec<(K, Range<u64>)>,
}

impl<K> Spool<K> {
    pub fn new() -> Result<Self> {
        Ok(Self { file: BufWriter::new(tempfile::tempfile()?), size: 0, records: Vec::new() })
    }

    pub fn push(&mut self, key: K, text: &str) -> Result<()> {
        self.file.write_all(text.as_bytes())?;
        let start = self.size;
        self.size += text.len() as u64;
        self.records.push((key, start..self.size));
        Ok(())
    }

    pub fn keys(&self) -> impl ExactSizeIterator<Item = &K> {
        self.records.iter().map(|(key, _)| key)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&K) -> bool) {
        self.records.retain(|(key, _)| keep(key));
    }

    /// Hands on each record's text, in the order of their pushing.
    pub fn each(&mut self, mut take: impl FnMut(&str) -> Result<()>) -> Result<()> {
        self.file.rewind()?;
        let mut reader = BufReader::new(self.file.get_ref());
        let mut position = 0;
        let mut text = String::new();
        for (_, place) in &self.records {
            reader.seek_relative(i64::try_from(place.start - position)?)?;
            text.clear();
            (&mut reader).take(place.end - place.start).read_to_string(&mut text)?;
            position = place.end;
            take(&text)?;
        }
        self.file.seek(SeekFrom::End(0))?;
        Ok(())
    }
}

/// A folder for whole files, which go when this is dropped.
pub struct ListFolder(TempDir);

impl ListFolder {
    pub fn new() -> Result<Self> {
        Ok(Self(tempfile::tempdir()?))
    }

    pub fn write(&self, fill: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<Content> {
        let (file, path) = NamedTempFile::new_in(&self.0)?.keep()?;
        let mut out = BufWriter::new(file);
        let written = Digest::of_written(&mut out, fill)?;
        out.flush()?;
        Ok(Content::file(path, written))
    }

    pub fn gzip(&self, plain: &Content) -> Result<Content> {
        self.write(|out| {
            let mut gzip = GzEncoder::new(out, Compression::default());
            std::io::copy(&mut plain.slice(0, plain.size)?, &mut gzip)?;
            gzip.finish()?;
            Ok(())
        })
    }

    /// None if the folder lacks the file, or has other bytes.
    pub fn download(&self, folder: &Folder, name: &str, digest: &str) -> Result<Option<Content>> {
        let copy = folder.stream(name, |file| {
            self.write(|out| Ok(std::io::copy(&mut INDEX.guard(file.body), out).map(drop)?))
        })?;
        Ok(copy.filter(|copy| copy.sha256.to_string() == digest))
    }
}

/// Reads a list, however it is compressed.
pub fn unpacked(list: &Content) -> Result<impl BufRead + use<>> {
    let packed = BufReader::new(list.slice(0, list.size)?);
    Ok(BufReader::new(INDEX.guard(decompressed(packed)?)))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_spool_gives_back_what_is_left_in_order() {
        let mut spool = super::Spool::new().unwrap();
        let texts = |spool: &mut super::Spool<usize>| {
            let mut all = Vec::new();
            let note = |text: &str| {
                all.push(text.len());
                Ok(())
            };
            spool.each(note).unwrap();
            all
        };
        for size in [3, 0, 20_000, 7] {
            spool.push(size, &"x".repeat(size)).unwrap();
        }
        spool.retain(|size| *size != 20_000);
        assert_eq!(texts(&mut spool), [3, 0, 7]);
        spool.push(2, "é").unwrap();
        assert_eq!(texts(&mut spool), [3, 0, 7, 2]);
    }
}
