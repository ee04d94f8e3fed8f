//! Splits a program that Cargo linked with its debug information.

use std::path::{Path, PathBuf};

use anyhow::Result;
use object::read::macho::MachOFile64;
use object::{Endianness, macho};

use super::set_id;
use crate::build::toolchain::{DSYMUTIL, Rust};
use crate::engine::cache::Blob;
use crate::engine::run::Context;
use crate::plan::CargoBuild;
use crate::support::digest::Digest;
use crate::support::process::Invocation;

/// Such as `dsymutil 14.0.6`, for each of the machine's own tools that `split` runs.
pub fn versions(build: &CargoBuild, rust: &Rust) -> Result<Vec<String>> {
    let version = |tool: &str| {
        let argv = vec![tool.into(), "--version".into()];
        let said = Invocation { argv, ..build.call.clone() }.read()?;
        let number = said.split_whitespace().skip_while(|word| *word != "version").nth(1);
        Ok(format!("{tool} {}", number.unwrap_or_default()))
    };
    rust.llvm_tools(build).into_iter().map(version).collect()
}

/// Stores the stripped program and its symbols. `file` is the name that it ships under.
pub fn split(
    context: &Context,
    build: &CargoBuild,
    rust: &Rust,
    linked: &Path,
    file: &str,
) -> Result<(Blob, Blob)> {
    let scratch = tempfile::tempdir_in(context.scratch())?;
    let run = |program: &str, args: &[&str]| {
        let argv = [program].into_iter().chain(args.iter().copied());
        let mut env = build.call.env.clone();
        env.extend(rust.tools_env().filter(|_| program != DSYMUTIL));
        Invocation { env, ..Invocation::new(scratch.path(), argv) }.run().map(drop)
    };
    let (objcopy, from) = (rust.objcopy(), linked.display().to_string());
    // With `./`, a name that starts with `-` is no flag.
    let (stripped, debug) = (format!("./{file}"), format!("./{file}.debug"));
    let (program, symbols) = if build.platform.is_msvc() {
        fs_err::copy(linked, scratch.path().join(&stripped))?;
        (scratch.path().join(stripped), linked.with_file_name(pdb_name(linked)))
    } else if build.platform.target.is_apples() {
        run(DSYMUTIL, &["--flat", "-o", &debug, &from])?;
        run(&objcopy, &["--strip-all", &from, &stripped])?;
        let files = [&stripped, &debug].map(|name| scratch.path().join(name));
        give_uuid_of_code(&files)?;
        // This signs it again.
        run(&objcopy, &[&stripped])?;
        files.into()
    } else {
        if build.platform.target.os() == "windows" {
            // `--only-keep-debug` would drop its id and its tables for unwinding.
            fs_err::copy(linked, scratch.path().join(&debug))?;
        } else {
            run(&objcopy, &["--only-keep-debug", &from, &debug])?;
        }
        // `--strip-all` would also drop sections such as cargo-auditable's.
        let link = format!("--add-gnu-debuglink={debug}");
        run(&objcopy, &["--strip-all-gnu", &link, &from, &stripped])?;
        (scratch.path().join(stripped), scratch.path().join(debug))
    };
    Ok((context.cache.take(&program)?, context.cache.take(&symbols)?))
}

fn pdb_name(program: &Path) -> String {
    crate::plan::pdb_name(&program.file_stem().unwrap_or_default().to_string_lossy())
}

/// The linker's UUID covers the paths and times of the object files. This gives the stripped
/// program, which comes first, and its symbols one that only the code decides.
fn give_uuid_of_code(files: &[PathBuf; 2]) -> Result<()> {
    let mut program = fs_err::read(&files[0])?;
    set_id(&mut program, &[0; 16])?;
    let file = MachOFile64::<Endianness>::parse(&*program)?;
    let (mut commands, mut signed) = (file.macho_load_commands()?, program.len());
    while let Some(command) = commands.next()? {
        if command.cmd() == macho::LC_CODE_SIGNATURE {
            let place = command.data::<macho::LinkeditDataCommand<Endianness>>()?;
            signed = signed.min(place.dataoff.get(file.endian()) as usize);
        }
    }
    let mut uuid = Digest::of(&program[..signed]).bytes()[..16].to_vec();
    // The marks of a UUID that is made from a digest.
    (uuid[6], uuid[8]) = (uuid[6] & 0x0f | 0x30, uuid[8] & 0x3f | 0x80);
    for path in files {
        let mut bytes = fs_err::read(path)?;
        set_id(&mut bytes, &uuid)?;
        fs_err::write(path, bytes)?;
    }
    Ok(())
}
