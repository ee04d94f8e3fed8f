//! What Go's linker records in a program, as `go version -m` reads it.

use object::{Object, ObjectSection, ReadRef};

use crate::model::version::{self, Version};

pub const MAGIC: &[u8] = b"\xff Go buildinf:";
const HEADER: usize = 32;
/// Set since Go 1.18: the strings follow the header, instead of being pointed to.
pub const INLINE: u8 = 2;
/// The length of the marks around the module list.
pub const MARK: usize = 16;

/// A string after its length as a varint, and the rest.
fn counted(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let width = bytes.iter().take(4).position(|byte| byte & 0x80 == 0)? + 1;
    let length =
        bytes[..width].iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f));
    bytes[width..].split_at_checked(length)
}

fn after_header(header: &[u8]) -> Option<(&str, &str)> {
    header.get(MAGIC.len() + 1).filter(|flags| **flags & INLINE != 0)?;
    let (version, rest) = counted(header.get(HEADER..)?)?;
    let (modules, _) = counted(rest)?;
    let modules = modules.get(MARK..modules.len().saturating_sub(MARK)).unwrap_or_default();
    let version = str::from_utf8(version).ok().filter(|version| version.contains("go1"))?;
    Some((version, str::from_utf8(modules).ok()?))
}

/// Go's version, and the lines that list modules and settings. None unless Go built it.
pub fn build_info(program: &[u8]) -> Option<(&str, &str)> {
    // A program that reads build information holds the magic bytes as data too.
    let mut starts = memchr::memmem::find_iter(program, MAGIC).filter(|start| start % 16 == 0);
    starts.find_map(|start| after_header(&program[start..]))
}

/// The same, reading only the start of the section that has it.
pub fn build_info_in<'d>(
    file: &impl Object<'d>,
    data: impl ReadRef<'d>,
) -> Option<(&'d str, &'d str)> {
    let names = [".go.buildinfo", "__go_buildinfo", ".data"];
    let (at, length) = names.iter().find_map(|name| file.section_by_name(name))?.file_range()?;
    build_info(data.read_bytes_at(at, length.min(1 << 20)).ok()?)
}

/// The main module's, from those lines. Without git it is `(devel)`.
pub fn module_version(lines: &str) -> Option<Version> {
    let line = lines.lines().find_map(|line| line.strip_prefix("mod\t"))?;
    version::parse(line.split('\t').nth(1)?).ok()
}
