//! Mutated archives and layers.

use std::io::{Cursor, Write};
use std::path::{Component, Path};

use super::{Tally, each_file, each_in_layer, inside};
use crate::model::manifest::Format;
use crate::support::fuzz;

const CONTENT: &[u8] = b"the same few words, the same few words, the same few words";

fn tar() -> Vec<u8> {
    let (mut tar, mut header) = (tar::Builder::new(Vec::new()), tar::Header::new_gnu());
    header.set_mode(0o644);
    header.set_size(CONTENT.len() as u64);
    tar.append_pax_extensions([("path", &b"./from/pax"[..])]).unwrap();
    for path in ["a/b".to_owned(), "long/".repeat(30) + "name"] {
        tar.append_data(&mut header, path, CONTENT).unwrap();
    }
    header.set_size(0);
    header.set_entry_type(tar::EntryType::Symlink);
    tar.append_link(&mut header, "link", "a/b").unwrap();
    tar.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(bytes).unwrap();
    gzip.finish().unwrap()
}

/// The files of an archive that reads to its end.
fn files(file: &Path, bytes: &[u8], format: Format) -> Option<Vec<Vec<u8>>> {
    std::fs::write(file, bytes).unwrap();
    let mut files = Vec::new();
    let read = each_file(file, format, |name, _, bytes| {
        assert!(Path::new(name).components().all(|part| matches!(part, Component::Normal(_))));
        files.push(crate::support::limit::Limit(1 << 20).read(bytes)?);
        Ok(())
    });
    read.ok().map(|()| files)
}

#[test]
fn damage_never_passes_for_a_files_content() {
    let mut xz =
        lzma_rust2::XzWriter::new(Vec::new(), lzma_rust2::XzOptions::with_preset(0)).unwrap();
    xz.write_all(&tar()).unwrap();
    let mut zstd = zstd::Encoder::new(Vec::new(), 1).unwrap();
    zstd.include_checksum(true).unwrap();
    zstd.write_all(&tar()).unwrap();
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, is_large) in [("a/b", false), ("c", true)] {
        zip.start_file(path, zip::write::SimpleFileOptions::default().large_file(is_large))
            .unwrap();
        zip.write_all(CONTENT).unwrap();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    for (format, seed) in [
        (Format::TarGz, gzip(&tar())),
        (Format::TarXz, xz.finish().unwrap()),
        (Format::TarZst, zstd.finish().unwrap()),
        (Format::Zip, zip.finish().unwrap().into_inner()),
    ] {
        assert_eq!(files(file.path(), &seed, format).unwrap().len(), 2);
        fuzz::binary(&[seed], |bytes| {
            let files = files(file.path(), bytes, format).unwrap_or_default();
            // An empty zip entry's checksum is zero, so zeros in its header make a sound one.
            assert!(files.iter().all(|file| file == CONTENT || file.is_empty()), "{format}");
        });
    }
}

#[test]
fn any_tar_header_is_read_or_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fuzz::binary(&[tar()], |bytes| {
        // With their checksums mended, changed headers get past the first check.
        let mut bytes = bytes.to_vec();
        for block in bytes
            .as_chunks_mut::<512>()
            .0
            .iter_mut()
            .filter(|block| block[257..].starts_with(b"ustar"))
        {
            let mut header = tar::Header::from_byte_slice(block).clone();
            header.set_cksum();
            block.copy_from_slice(header.as_bytes());
        }
        let is_archive = files(file.path(), &gzip(&bytes), Format::TarGz).is_some();
        let layer = each_in_layer(file.path(), &mut Tally::default(), |_| Ok(()));
        assert!(layer.is_ok() || !is_archive);
    });
}

#[test]
fn no_path_climbs_on_any_system() {
    fuzz::text(&["./a/b.c", r"a\b\c", "C:/a", "a/.. /b"], |name| {
        let Ok(path) = inside(name) else { return };
        assert!(!path.starts_with(['/', '\\']) && path.split(['/', '\\']).all(|part| part != ".."));
    });
}
