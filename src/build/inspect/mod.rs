//! Reads a binary before it is packaged, and refuses one that would not run where it is sent.
//!
//! Only headers are read into memory, however large the file is.

mod elf;
#[cfg(test)]
mod fuzz;
pub mod go;
mod locked;
mod macho;
mod others;
mod printed;
mod rules;
mod version;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use object::{Architecture, FileKind, Object, ObjectKind, ObjectSegment, ReadCache, ReadRef};

use crate::build::Built;
use crate::debian::Sysroot;
use crate::engine::cache::{Blob, Places, Record};
use crate::engine::run::Context;
use crate::model::manifest::{Binary, Inspection};
use crate::model::version::{OsVersion, Version, base};
use crate::plan::Expect;
use crate::support::digest::Digest;
use crate::support::files::shown;

pub use version::count_stamps;

const CUT_SHORT: &str = "it is cut short; build or download it again";

/// A binary that passed.
#[derive(Clone)]
pub struct Inspected {
    pub blob: Blob,
    pub binary: Binary,
}

/// What was found, and the details that only a refusal needs.
#[derive(Default)]
pub struct ReadBinary {
    pub found: Inspection,
    /// A symbol that needs `found.glibc`.
    newest_symbol: String,
    /// It is linked dynamically, and has no section headers to say against what.
    hides_needs: bool,
    /// The first library that is loaded twice.
    repeated: Option<String>,
    /// The oldest macOS that its code runs on, for Intel and for Apple silicon.
    macos: [Option<OsVersion>; 2],
    /// Why macOS would reject its signature.
    bad_signature: Option<&'static str>,
    /// The oldest macOS that the Go which built it runs on.
    go_macos: Option<OsVersion>,
    /// Go's settings, such as `GOAMD64=v3`.
    pub go_settings: Vec<String>,
    /// Like `go1.26.8`; empty unless Go built it.
    go_version: String,
    module_version: Option<Version>,
}

/// The refusal of machine code that is whole, and no program.
#[derive(Debug, thiserror::Error)]
#[error("it is a library or an object file, not a program")]
pub struct NoProgram;

pub fn run(
    context: &Context,
    built: &Built,
    (expect, sysroot): (&Expect, Option<&Sysroot>),
) -> Result<Inspected> {
    let (cache, id) = (context.cache, format!("{}: numerals", context.id));
    let known =
        || cache.read::<(Digest, Option<String>)>(&id).filter(|it| it.0 == built.blob.digest);
    // A new version is nothing new to a program that can't hold it.
    let key = |numerals: Option<&str>| {
        let lacks_it =
            numerals.is_some_and(|all| !all.contains(&base(&expect.version).to_string()));
        let version = if lacks_it { Version::new(0, 0, 0) } else { expect.version.clone() };
        let key = cache.key().with("the binary", built)?;
        let key = key.with("Debian's libraries", &sysroot.map(|it| it.digest))?;
        key.with("the version or the target", &Expect { version, ..expect.clone() })
    };
    let is_stored = cache.is_stored(&built.blob);
    let numerals =
        (is_stored && !expect.must_hold_version).then(known).flatten().and_then(|(_, all)| all);
    let binary = context.cached(key(numerals.as_deref())?, |_| {
        let _slot = context.budget.slot()?;
        cache.unpack(&built.blob)?;
        let refused = || match is_stored {
            true => format!("{} is refused", expect.name),
            false => format!("{} is refused", shown(&built.blob.path)),
        };
        let binary = check(built, (expect, sysroot), &cache.places).with_context(refused)?;
        let prints_version = printed::check(context, built, expect).with_context(refused)?;
        // Its numerals may lack that version, which the compiler can split into instructions.
        if prints_version {
            return Record::new(key(None)?, &binary);
        }
        let is_worth_it = is_stored
            && expect.stamps.is_empty()
            && !expect.must_hold_version
            && numerals.is_none();
        let new = is_worth_it.then(|| version::numerals(&built.blob.path)).transpose()?;
        new.iter().try_for_each(|all| cache.write(&id, &(built.blob.digest, all)))?;
        Record::new(key(new.flatten().or(numerals.clone()).as_deref())?, &binary)
    })?;
    Ok(Inspected { blob: built.blob.clone(), binary })
}

/// The manifest's entry for a binary, but for its path.
pub fn check(
    built: &Built,
    (expect, sysroot): (&Expect, Option<&Sysroot>),
    places: &Places,
) -> Result<Binary> {
    let path = &built.blob.path;
    let mut reading = read(path)?;
    rules::check(&reading, expect, sysroot)?;
    let debian = sysroot.map_or(Ok(None), |it| locked::needs(path, &mut reading.found, it))?;
    let levels = rules::go_levels(&reading, expect)?.into_iter().chain(built.cpu.clone());
    reading.found.cpu = Vec::from_iter(BTreeSet::from_iter(levels));
    let version_confirmed = version::check(built, &reading, expect, places)?;
    Ok(Binary {
        name: expect.name.clone(),
        path: String::new(),
        unknown: Default::default(),
        size: built.blob.size,
        sha256: built.blob.digest,
        sha256_before_hooks: built.before_hooks,
        toolchain: built.toolchain.clone(),
        cargo_version: expect.cargo_version.clone(),
        module_version: reading.module_version,
        version_confirmed,
        debian,
        found: reading.found,
    })
}

pub fn read(path: &Path) -> Result<ReadBinary> {
    let cache = ReadCache::new(fs_err::File::open(path)?);
    match FileKind::parse(&cache) {
        Ok(FileKind::MachOFat32) => macho::read_universal(path, &cache),
        Ok(FileKind::MachO64) => macho::read(path, &cache, 0),
        Ok(FileKind::Elf32) => elf::read::<object::elf::FileHeader32<_>, _>(&cache),
        Ok(FileKind::Elf64) => elf::read::<object::elf::FileHeader64<_>, _>(&cache),
        Ok(FileKind::Pe32 | FileKind::Pe64) => {
            let file = object::File::parse(&cache)?;
            ensure!(file.kind() == ObjectKind::Executable, NoProgram);
            common(&file, &cache, "pe", "windows")
        }
        Ok(FileKind::Xcoff32 | FileKind::Xcoff64) => others::xcoff(&cache),
        _ => others::plan9_or_wasm(&cache).context(
            "it is not an ELF, Mach-O or PE program; a script belongs under an archive's `files`",
        )?,
    }
}

/// What every format has: a processor, libraries, and segments that must all be there.
fn common<'d>(
    file: &impl Object<'d>,
    data: impl ReadRef<'d>,
    format: &str,
    os: &str,
) -> Result<ReadBinary> {
    let size = data.len().unwrap_or(0);
    let is_whole = file
        .segments()
        .map(|segment| segment.file_range())
        .all(|(at, length)| at.saturating_add(length) <= size || length == 0);
    ensure!(is_whole, CUT_SHORT);
    let mut libraries = Vec::new();
    for library in file.import_libraries()? {
        libraries.push(String::from_utf8_lossy(library?.name()).into_owned());
    }
    libraries.sort();
    let repeated = libraries.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0].clone());
    libraries.dedup();
    let arch = machine(file.architecture(), file.is_little_endian());
    let (go, lines) = go::build_info_in(file, data).unwrap_or_default();
    let settings = lines.lines().filter_map(|line| line.strip_prefix("build\t"));
    Ok(ReadBinary {
        go_macos: crate::model::target::go::oldest_macos(go),
        module_version: go::module_version(lines),
        go_version: go.to_owned(),
        go_settings: settings.map(Into::into).collect(),
        found: Inspection {
            format: format.into(),
            os: os.into(),
            arch,
            libraries,
            ..Inspection::default()
        },
        repeated,
        ..ReadBinary::default()
    })
}

/// A processor as Go names it.
fn machine(architecture: Architecture, little_endian: bool) -> String {
    let le = if little_endian { "le" } else { "" };
    match architecture {
        Architecture::X86_64 => "amd64".into(),
        Architecture::I386 => "386".into(),
        Architecture::Aarch64 if little_endian => "arm64".into(),
        Architecture::LoongArch64 => "loong64".into(),
        Architecture::PowerPc => "ppc".into(),
        Architecture::PowerPc64 => format!("ppc64{le}"),
        Architecture::Mips => format!("mips{le}"),
        Architecture::Mips64 => format!("mips64{le}"),
        other => format!("{other:?}").to_lowercase(),
    }
}
