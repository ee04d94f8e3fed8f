//! Mends the Mach-O objects on which zig's linker crashes.
//!
//! It expects a symbol wherever an unwinding record starts. Hand-written assembly, such as AWS-LC's,
//! also has records for helpers whose labels never become symbols. Such an object goes without its
//! records, so a backtrace ends inside it.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use object::read::macho::MachOFile64;
use object::{Architecture, LittleEndian, Object, ObjectSection, ObjectSymbol, macho, pod};

use crate::support::files;

const RECORDS: [&str; 2] = ["__compact_unwind", "__eh_frame"];
/// The size of an entry in the first of those, which starts with its function's address.
const COMPACT_ENTRY: usize = 32;

pub fn mend(path: &Path) -> Result<()> {
    // The compiler may have been asked for something else, or to write nothing.
    let Ok(mut bytes) = std::fs::read(path) else { return Ok(()) };
    let Ok(file) = MachOFile64::<LittleEndian>::parse(&*bytes) else { return Ok(()) };
    let symbols: BTreeSet<u64> =
        file.symbols().filter(|symbol| !symbol.is_undefined()).map(|it| it.address()).collect();
    if starts(&file)?.iter().all(|start| symbols.contains(start)) {
        return Ok(());
    }
    let sections = RECORDS.iter().filter_map(|name| file.section_by_name(name));
    let headers = sections.map(|section| {
        // The linker passes over debug information that it doesn't know.
        let mut header = *section.macho_section();
        let at = std::ptr::from_ref(section.macho_section()).addr() - bytes.as_ptr().addr();
        header.sectname[..2].copy_from_slice(b"no");
        header.flags.set(LittleEndian, macho::S_ATTR_DEBUG);
        (at, header)
    });
    for (at, header) in Vec::from_iter(headers) {
        bytes[at..][..size_of_val(&header)].copy_from_slice(pod::bytes_of(&header));
    }
    files::write(path, bytes)
}

/// The addresses at which records start. For arm64 each has a compact entry; for amd64 only some.
fn starts(file: &MachOFile64<LittleEndian>) -> Result<Vec<u64>> {
    let number = |bytes: &[u8]| bytes.first_chunk().map(|word| u64::from_le_bytes(*word));
    let [compact, frames] = RECORDS.map(|name| file.section_by_name(name));
    let compact = compact.map(|section| section.data()).transpose()?.unwrap_or_default();
    let mut starts = Vec::from_iter(compact.chunks(COMPACT_ENTRY).filter_map(number));
    let Some(frames) = frames.filter(|_| file.architecture() == Architecture::X86_64) else {
        return Ok(starts);
    };
    // A record is its length, then 0 unless it is a function's, then the distance to that function.
    let (data, mut at) = (frames.data()?, 0);
    while let Some(head) = data.get(at..).and_then(number) {
        if head >> 32 != 0 {
            let field = frames.address() + at as u64 + 8;
            starts.extend(number(&data[at + 8..]).map(|distance| field.wrapping_add(distance)));
        }
        at += 4 + head as u32 as usize;
    }
    Ok(starts)
}
