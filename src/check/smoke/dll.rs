//! The smallest DLL that Wine will load.

/// An x86-64 DLL without code, whose one export is another DLL's function.
#[rustfmt::skip]
pub fn forwarding_dll(name: &str, export: &str, forward: &str) -> Vec<u8> {
    const PAGE: u32 = 0x1000;
    const BLOCK: u32 = 0x200;
    let mut dll = vec![0; 2 * BLOCK as usize];
    let mut put = |at: u32, bytes: &[u8]| dll[at as usize..][..bytes.len()].copy_from_slice(bytes);
    let words =
        |values: &[u32]| values.iter().flat_map(|value| value.to_le_bytes()).collect::<Vec<u8>>();
    put(0, b"MZ");
    put(0x3c, &words(&[0x40]));
    // The signature; AMD64 and one section; the optional header's size, and "a DLL".
    put(0x40, &words(&[0x4550, 0x0001_8664, 0, 0, 0, 0x2022_00f0]));
    // PE32+ with no entry point: base, alignments, versions, sizes, subsystem and flags.
    put(0x58, &words(&[
        0x20b, 0, BLOCK, 0, 0, 0, 0x8000_0000, 1, PAGE, BLOCK, 6, 0, 6, 0, 2 * PAGE, BLOCK, 0, 0x0160_0003,
    ]));
    // Sixteen data directories, of which the first, the exports, is the whole section.
    put(0xc4, &words(&[16, PAGE, BLOCK]));
    put(0x148, b".edata");
    put(0x150, &words(&[BLOCK, PAGE, BLOCK, BLOCK, 0, 0, 0, 0x4000_0040]));
    // The export directory, then its tables of addresses, names and ordinals. An address inside
    // the directory is a forward.
    put(BLOCK, &words(&[
        0, 0, 0, PAGE + 0x40, 1, 1, 1, PAGE + 40, PAGE + 44, PAGE + 48, PAGE + 0xc0, PAGE + 0x80,
    ]));
    for (at, text) in [(0x40, name), (0x80, export), (0xc0, forward)] {
        put(BLOCK + at, text.as_bytes());
    }
    dll
}
