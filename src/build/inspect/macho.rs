//! Mach-O: the oldest macOS that it runs on, and whether its code signature still holds.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use object::read::macho::{CodeSignature, FatArch, MachOFatFile32, MachOFile64};
use object::{BigEndian, Endianness, Object, ObjectKind, ReadCache, ReadRef, macho};

use super::{CUT_SHORT, NoProgram, ReadBinary, common};
use crate::model::manifest::Signature;
use crate::model::version::OsVersion;
use crate::support::digest::Digest;

const MOST_SLICES: usize = 16;

pub fn read_universal(path: &Path, cache: &ReadCache<fs_err::File>) -> Result<ReadBinary> {
    let slice = |arch: &macho::FatArch32| {
        let (offset, size) = arch.file_range();
        ensure!(offset + size <= cache.len().unwrap_or(0), CUT_SHORT);
        read(path, cache.range(offset, size), offset)
    };
    let arches = MachOFatFile32::parse(cache)?.arches();
    // Each is hashed, and all of them may be the same bytes.
    ensure!(arches.len() <= MOST_SLICES, "it is over the limit of {MOST_SLICES} processors");
    let mut slices: Vec<ReadBinary> = arches.iter().map(slice).collect::<Result<_>>()?;
    slices.sort_by(|a, b| a.found.arch.cmp(&b.found.arch));
    let join = |mut all: ReadBinary, next: ReadBinary| {
        all.found.arch = format!("{}+{}", all.found.arch, next.found.arch);
        all.found.libraries.extend(next.found.libraries);
        all.found.libraries.sort();
        all.found.libraries.dedup();
        all.found.macos = all.found.macos.max(next.found.macos);
        all.found.signature = next.found.signature.or(all.found.signature);
        if next.found.os != "darwin" {
            all.found.os = next.found.os;
        }
        ReadBinary {
            go_settings: [all.go_settings, next.go_settings].concat(),
            repeated: all.repeated.or(next.repeated),
            macos: [0, 1].map(|half| all.macos[half].max(next.macos[half])),
            bad_signature: all.bad_signature.or(next.bad_signature),
            ..all
        }
    };
    slices.into_iter().reduce(join).context("it is a universal binary with nothing in it")
}

/// `start` is where `data` lies in the file at `path`.
pub fn read<'d, R: ReadRef<'d>>(path: &Path, data: R, start: u64) -> Result<ReadBinary> {
    let file = MachOFile64::<Endianness, R>::parse(data)?;
    ensure!(file.kind() == ObjectKind::Executable, NoProgram);
    let (endian, mut reading) = (file.endian(), common(&file, data, "mach-o", "darwin")?);
    // No Mac with Apple silicon runs an unsigned program. Intel ones do.
    reading.bad_signature = (reading.found.arch == "arm64").then_some("it has no code signature");
    let (mut commands, mut is_signed) = (file.macho_load_commands()?, false);
    while let Some(command) = commands.next()? {
        let oldest = match command.cmd() {
            macho::LC_BUILD_VERSION => {
                let build = command.data::<macho::BuildVersionCommand<Endianness>>()?;
                if build.platform.get(endian) != macho::PLATFORM_MACOS {
                    reading.found.os = "ios".into();
                }
                build.minos.get(endian)
            }
            macho::LC_VERSION_MIN_MACOSX => {
                command.data::<macho::VersionMinCommand<Endianness>>()?.version.get(endian)
            }
            macho::LC_CODE_SIGNATURE => {
                ensure!(!std::mem::replace(&mut is_signed, true), "it has two code signatures");
                let place = command.data::<macho::LinkeditDataCommand<Endianness>>()?;
                let mut code = fs_err::File::open(path)?;
                code.seek(SeekFrom::Start(start))?;
                let code = BufReader::with_capacity(1 << 18, code);
                let signed_bytes = place.dataoff.get(endian).into();
                let signature = place.code_signature(endian, data).ok();
                reading.found.signature =
                    signature.and_then(|signature| verify(&signature, code, signed_bytes));
                reading.bad_signature = reading
                    .found
                    .signature
                    .is_none()
                    .then_some("its code signature is stale: the file changed after signing");
                continue;
            }
            _ => continue,
        };
        reading.found.macos =
            Some(OsVersion(oldest.major().into(), oldest.minor().into(), oldest.update().into()));
    }
    // Go's linker has not always written its true minimum, and a C linker doesn't know it.
    reading.found.macos = reading.found.macos.max(reading.go_macos);
    reading.macos[usize::from(reading.found.arch == "arm64")] = reading.found.macos;
    Ok(reading)
}

/// Compares each page with its hash in the SHA-256 code directory, as the kernel does.
fn verify(signature: &CodeSignature, code: impl Read, signed_bytes: u64) -> Option<Signature> {
    let mut directories =
        signature.blobs().flatten().filter_map(|blob| blob.code_directory().ok()?);
    let directory =
        directories.find(|directory| directory.header().hash_type == macho::CS_HASHTYPE_SHA256)?;
    let header = directory.header();
    let page_size = 1u64 << Some(header.page_size).filter(|bits| (12..=16).contains(bits))?;
    let pages = header.n_code_slots.get(BigEndian);
    if directory.code_limit() != signed_bytes
        || u64::from(pages) != signed_bytes.div_ceil(page_size)
    {
        return None;
    }
    let (mut code, mut page) = (code.take(signed_bytes), Vec::new());
    for index in 0..pages {
        page.clear();
        code.by_ref().take(page_size).read_to_end(&mut page).ok()?;
        if directory.code_hash(index).ok()? != Digest::of(&page).bytes() {
            return None;
        }
    }
    Some(if header.flags.get(BigEndian).contains(macho::CS_ADHOC) {
        Signature::AdHoc
    } else {
        Signature::Certificate
    })
}
