//! Stand-ins for the Apple libraries that Go's standard library calls, so that cgo needs no SDK.
//!
//! A linker needs only a library's path and the names of its symbols. Go's source states both for
//! the certificate store and the resolver, since its own linker has no SDK either.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use crate::files;
use crate::text::join;

/// The packages that call libraries other than libSystem, which zig has.
const CALLERS: [&str; 2] = ["src/crypto/x509/internal/macos", "src/internal/syscall/unix"];

/// Writes a text stub for each library into `dir`, where `-F` and `-L` will find it.
pub fn write(goroot: &Path, dir: &Path) -> Result<()> {
    let mut libraries: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for package in CALLERS {
        for file in fs_err::read_dir(goroot.join(package))? {
            let path = file?.path();
            if path.extension().is_some_and(|extension| extension == "go") {
                for (symbol, library) in fs_err::read_to_string(path)?.lines().filter_map(import) {
                    libraries.entry(library.into()).or_default().insert(format!("_{symbol}"));
                }
            }
        }
    }
    for (library, symbols) in libraries {
        let name = library.rsplit('/').next().unwrap_or_default();
        let file = match name.split_once('.') {
            Some((stem, _)) => dir.join(format!("{stem}.tbd")),
            None => dir.join(format!("{name}.framework")).join(format!("{name}.tbd")),
        };
        let (targets, symbols) = ("targets: [ x86_64-macos, arm64-macos ]", join(symbols, ", "));
        let text = format!(
            "--- !tapi-tbd\ntbd-version: 4\n{targets}\ninstall-name: '{library}'\n\
             exports:\n  - {targets}\n    symbols: [ {symbols} ]\n...\n"
        );
        files::write(&file, text)?;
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
