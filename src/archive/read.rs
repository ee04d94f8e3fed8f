//! Reads the regular files of an archive, which may come from anywhere.

use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::files::{is_inside, shown};
use crate::manifest::Format;

/// The most that a download, or all that one archive unpacks to, may hold.
pub const MOST_BYTES: u64 = 32 << 30;
const MOST_ENTRIES: usize = 1_000_000;
const MOST_XZ_MEMORY_KB: u32 = 200 << 10;

/// Calls `visit` with each regular file's path, mode and bytes. Links and devices are passed over,
/// and a path that leads outside is an error. A bare binary is one file, with its own name.
pub fn each_file(
    archive: &Path,
    format: Format,
    mut visit: impl FnMut(&str, u32, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let (mut count, mut total) = (0, 0u64);
    let mut checked = |name: &str, mode: u32, size: u64, reader: &mut dyn Read| {
        (count, total) = (count + 1, total.saturating_add(size));
        ensure!(
            count <= MOST_ENTRIES && total <= MOST_BYTES,
            "it holds over {MOST_ENTRIES} files or {} GiB",
            MOST_BYTES >> 30
        );
        let name = name.trim_start_matches("./");
        ensure!(is_inside(name), "its path {name:?} leads outside the folder");
        visit(name, mode & 0o777, &mut reader.take(size))
    };
    let mut file = BufReader::with_capacity(1 << 16, fs_err::File::open(archive)?);
    match format {
        Format::TarGz => each_in_tar(flate2::bufread::MultiGzDecoder::new(file), &mut checked),
        Format::TarXz => each_in_tar(
            lzma_rust2::XzReader::new_mem_limit(file, true, MOST_XZ_MEMORY_KB),
            &mut checked,
        ),
        Format::TarZst => each_in_tar(zstd::Decoder::with_buffer(file)?, &mut checked),
        Format::Zip => each_in_zip(file, &mut checked),
        Format::Binary => {
            let size = file.get_ref().metadata()?.len();
            checked(
                &archive.file_name().unwrap_or_default().to_string_lossy(),
                0o755,
                size,
                &mut file,
            )
        }
    }
    .with_context(|| format!("in the archive {}", shown(archive)))
}

type Visit<'a> = dyn FnMut(&str, u32, u64, &mut dyn Read) -> Result<()> + 'a;

fn each_in_tar(reader: impl Read, visit: &mut Visit) -> Result<()> {
    let mut tar = tar::Archive::new(reader.take(2 * MOST_BYTES));
    for entry in tar.entries()? {
        let mut entry = entry?;
        if entry.header().entry_type().is_file() {
            let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            visit(&name, entry.header().mode()?, entry.size(), &mut entry)?;
        }
    }
    // The compression's own checksum comes last.
    std::io::copy(&mut tar.into_inner(), &mut std::io::sink())?;
    Ok(())
}

fn each_in_zip(file: BufReader<fs_err::File>, visit: &mut Visit) -> Result<()> {
    let mut zip = zip::ZipArchive::new(file)?;
    for index in 0..zip.len() {
        let mut entry = zip.by_index(index)?;
        if entry.is_file() {
            // Older Windows tools write backslashes.
            let name = entry.name()?.replace('\\', "/");
            visit(&name, entry.unix_mode().unwrap_or(0o644), entry.size(), &mut entry)?;
        }
    }
    Ok(())
}
