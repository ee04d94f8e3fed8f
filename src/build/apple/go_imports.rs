//! What Go's standard library calls in Apple's libraries. Its source says so, since Go's own linker
//! has no SDK either.

use std::path::Path;

use anyhow::Result;

use super::Imports;

/// The certificate store and the resolver. The rest is in libSystem, which zig has.
const CALLERS: [&str; 2] = ["src/crypto/x509/internal/macos", "src/internal/syscall/unix"];

pub fn add(goroot: &Path, imports: &mut Imports) -> Result<()> {
    for package in CALLERS {
        // Where a later Go has moved a package, the table still has the symbols that are known now.
        for file in std::fs::read_dir(goroot.join(package)).into_iter().flatten() {
            let path = file?.path();
            if path.extension().is_some_and(|extension| extension == "go") {
                for (symbol, library) in fs_err::read_to_string(path)?.lines().filter_map(import) {
                    imports.entry(library.into()).or_default().insert(symbol.into());
                }
            }
        }
    }
    Ok(())
}

/// The symbol and library of `//go:cgo_import_dynamic LOCAL SYMBOL "LIBRARY"`.
fn import(line: &str) -> Option<(&str, &str)> {
    let mut words = line.strip_prefix("//go:cgo_import_dynamic ")?.split_whitespace().skip(1);
    let (symbol, library) = (words.next()?, words.next()?.trim_matches('"'));
    (library.starts_with("/System/") || library.starts_with("/usr/lib/libresolv"))
        .then_some((symbol, library))
}
