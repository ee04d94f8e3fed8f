//! Deciding which of Apple's libraries has a symbol. A wrong answer links, and then aborts on a Mac,
//! so there is an answer only where both the name and its library are vouched for.

use std::collections::BTreeSet;

use super::declarations::Declaration;
use crate::model::target::apple::Library;

/// `named` are the libraries that the program links.
pub fn place(
    symbol: &str,
    declarations: &[Declaration],
    named: &[&'static Library],
) -> Option<&'static Library> {
    let is_reached = |library: &&Library| named.iter().any(|own| own.reaches(library));
    if let Some(library) = Library::having(symbol) {
        return Some(library).filter(is_reached);
    }
    // A name that only the project itself declares may be misspelt, or its own C's.
    let published = Vec::from_iter(declarations.iter().filter(|it| it.is_published));
    if published.is_empty() {
        return None;
    }
    // A crate for SQLite or curl declares all that the library has anywhere, and Apple's has less.
    let is_apples = |library: &&Library| !library.is_portable;
    let generated = published.iter().filter_map(|it| it.generated_from);
    if let Some(library) = widest(generated.collect()).or_else(|| Library::by_prefix(symbol)) {
        return Some(library).filter(is_reached).filter(is_apples);
    }
    // Blocks are often labelled with a neighbour of the right library: Foundation for AppKit. The
    // loader searches all that a library reexports, so the widest one that is linked is the safest.
    let label = widest(published.iter().flat_map(|it| it.linked.iter().copied()).collect())?;
    let label = Some(label).filter(is_apples)?;
    let around = named.iter().copied().filter(|own| own.reaches(label));
    widest(around.collect()).or(Some(label).filter(is_reached))
}

/// The one of `libraries` through which all of them are reached.
fn widest(libraries: BTreeSet<&'static Library>) -> Option<&'static Library> {
    libraries.iter().copied().find(|one| libraries.iter().all(|other| one.reaches(other)))
}

/// Where a symbol that could not be placed most likely is, for the user to confirm.
pub fn guess(symbol: &str, declarations: &[Declaration]) -> Option<&'static Library> {
    let labelled =
        declarations.iter().find_map(|it| it.generated_from.or(it.linked.first().copied()));
    Library::having(symbol).or_else(|| Library::by_prefix(symbol)).or(labelled)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `declared` is `local`, `published` or `generated`, and then the libraries that it says.
    #[track_caller]
    fn check(symbol: &str, declared: &[&str], named: &str, expected: Option<&str>) {
        let libraries = |text: &str| Vec::from_iter(text.split(' ').filter_map(Library::named));
        let declaration = |text: &&str| Declaration {
            package: String::new(),
            is_published: !text.starts_with("local"),
            generated_from: text.strip_prefix("generated ").and_then(Library::named),
            linked: libraries(text),
        };
        let declarations = Vec::from_iter(declared.iter().map(declaration));
        let placed = place(symbol, &declarations, &libraries(named));
        assert_eq!(placed.map(|library| library.name), expected);
    }

    #[test]
    fn a_symbol_is_placed_only_on_evidence() {
        check("CFRelease", &[], "Cocoa", Some("CoreFoundation"));
        check("CFRelease", &["published IOKit"], "IOKit", None);
        check("CFRelaese", &["local CoreFoundation"], "CoreFoundation", None);
        check("CFBagCreate", &["published IOKit"], "IOKit Foundation", Some("CoreFoundation"));
        check("SecretOfMine", &["published"], "Security", None);
        check("NSDevice", &["generated AppKit", "published Foundation"], "Cocoa", Some("AppKit"));
        check("NSDevice", &["published Foundation"], "Foundation AppKit", Some("AppKit"));
        check("hv_vm_create", &["published Hypervisor"], "Hypervisor Metal", Some("Hypervisor"));
        check("sqlite3_step", &["published"], "libsqlite3", Some("libsqlite3"));
        check("sqlite3_load_extension", &["published"], "libsqlite3", None);
        check("clCreatePipe", &["published OpenCL"], "OpenCL", None);
        check("either", &["published Hypervisor Metal"], "Hypervisor Metal", None);
    }
}
