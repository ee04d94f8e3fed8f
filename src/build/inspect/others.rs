//! The formats that few programs come in: AIX's, Plan 9's and WebAssembly.

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectKind, ObjectSection, ReadRef};

use super::{CUT_SHORT, NoProgram, ReadBinary, machine};
use crate::model::manifest::Inspection;

fn reading(format: &str, os: &str, arch: &str) -> ReadBinary {
    let found = Inspection {
        format: format.into(),
        os: os.into(),
        arch: arch.into(),
        ..Inspection::default()
    };
    ReadBinary { found, ..ReadBinary::default() }
}

pub fn xcoff<'d>(data: impl ReadRef<'d>) -> Result<ReadBinary> {
    let (file, size) = (object::File::parse(data)?, data.len().unwrap_or(0));
    ensure!(file.kind() == ObjectKind::Executable, NoProgram);
    let mut ranges = file.sections().filter_map(|section| section.file_range());
    ensure!(ranges.all(|(at, length)| at.saturating_add(length) <= size), CUT_SHORT);
    Ok(reading("xcoff", "aix", &machine(file.architecture(), file.is_little_endian())))
}

/// None if it is in neither format.
pub fn plan9_or_wasm<'d>(data: impl ReadRef<'d>) -> Option<Result<ReadBinary>> {
    let word = |index: u64| {
        let bytes = data.read_bytes_at(4 * index, 4).ok()?;
        Some(u32::from_be_bytes(bytes.try_into().ok()?))
    };
    // The header holds this number, then the sizes of the code and the data.
    let arch = match word(0)? {
        0x0061_736d => return Some(wasm(data)),
        0x01eb => "386",
        0x0647 => "arm",
        0x8a97 => "amd64",
        _ => return None,
    };
    let is_whole = 32 + u64::from(word(1)?) + u64::from(word(2)?) <= data.len().ok()?;
    Some(is_whole.then(|| reading("plan9", "plan9", arch)).context(CUT_SHORT))
}

/// After eight bytes come sections: a byte for the kind, then a length of seven bits a byte.
fn wasm<'d>(data: impl ReadRef<'d>) -> Result<ReadBinary> {
    const IMPORTS: u8 = 2;
    const CODE: u8 = 10;
    const MOST_SECTIONS: usize = 1000;
    let (size, mut at) = (data.len().unwrap_or(0), 8);
    let (mut os, mut has_code) = ("js", false);
    for _ in 0..MOST_SECTIONS {
        if at >= size {
            break;
        }
        let head = data.read_bytes_at(at, (size - at).min(6)).ok().context(CUT_SHORT)?;
        let width = head[1..].iter().position(|byte| byte & 0x80 == 0).context(CUT_SHORT)? + 1;
        let length =
            head[1..=width].iter().rev().fold(0, |sum, byte| sum << 7 | u64::from(byte & 0x7f));
        at += 1 + width as u64;
        if head[0] == IMPORTS {
            let names = data.read_bytes_at(at, length.min(1 << 20)).ok().context(CUT_SHORT)?;
            if memchr::memmem::find(names, b"wasi_snapshot_preview1").is_some() {
                os = "wasip1";
            }
        }
        has_code |= head[0] == CODE;
        at += length;
    }
    ensure!(at == size && has_code, CUT_SHORT);
    Ok(reading("wasm", os, "wasm"))
}
