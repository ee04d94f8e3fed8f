//! Stand-ins for some of Apple's libraries, so that most programs link without its SDK.
//!
//! A linker needs only a library's path and the names of its symbols. Each function here writes
//! those into `dir`, as text stubs that `-F` and `-L` will find.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;

use crate::files;
use crate::text::join;

/// Go's packages that call libraries other than libSystem, which zig has.
const CALLERS: [&str; 2] = ["src/crypto/x509/internal/macos", "src/internal/syscall/unix"];

/// The objc2 crate asks for these, also where nothing calls it, as under ctrlc.
const NAMED_BY_OBJC2: [&str; 2] = [
    "/usr/lib/libobjc.A.dylib",
    "/System/Library/Frameworks/Foundation.framework/Versions/C/Foundation",
];

/// These have no symbols, so a program that does call one still fails to link.
pub fn for_rust(dir: &Path) -> Result<()> {
    NAMED_BY_OBJC2.iter().try_for_each(|library| write(dir, library, &BTreeSet::new()))
}

/// The certificate store and the resolver. Go's source states what it needs of them, since its own
/// linker has no SDK either.
pub fn for_go(goroot: &Path, dir: &Path) -> Result<()> {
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
    libraries.iter().try_for_each(|(library, symbols)| write(dir, library, symbols))
}

fn write(dir: &Path, library: &str, symbols: &BTreeSet<String>) -> Result<()> {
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
    files::write(&file, text)
}

/// The symbol and library of `//go:cgo_import_dynamic LOCAL SYMBOL "LIBRARY"`.
fn import(line: &str) -> Option<(&str, &str)> {
    let mut words = line.strip_prefix("//go:cgo_import_dynamic ")?.split_whitespace().skip(1);
    let (symbol, library) = (words.next()?, words.next()?.trim_matches('"'));
    (library.starts_with("/System/") || library.starts_with("/usr/lib/libresolv"))
        .then_some((symbol, library))
}
