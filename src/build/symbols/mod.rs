//! For `symbols: true`: what maps a stripped program's addresses to source lines, and carries the
//! same id as that program.

pub mod cargo;
pub mod go;

use anyhow::{Context, Result};
use object::{File, Object};

/// What debuggers and symbol servers match a program by: a build id, a UUID or a GUID.
fn id(program: &File) -> Result<Option<Vec<u8>>> {
    let (elf, mach_o) = (program.build_id()?.map(Vec::from), program.mach_uuid()?.map(Vec::from));
    Ok(elf.or(mach_o).or(program.pdb_info()?.map(|info| info.guid().into())))
}

/// Gives the program in `bytes` another id of the same length, if it has one.
fn set_id(bytes: &mut [u8], new: &[u8]) -> Result<()> {
    let Some(old) = id(&File::parse(&*bytes)?)? else { return Ok(()) };
    let at = memchr::memmem::find(bytes, &old).filter(|_| old.len() == new.len());
    bytes[at.context("its id can't be replaced")?..][..new.len()].copy_from_slice(new);
    Ok(())
}
