//! Apple's public libraries, as `templates/apple/libraries.txt` describes them.

use std::collections::BTreeSet;
use std::sync::LazyLock;

#[derive(Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Library {
    /// As a linker is asked for it: `Security`, or `libz` for `-lz`.
    pub name: &'static str,
    /// Where it is on a Mac.
    pub path: String,
    /// In C's spelling, without the linker's underscore.
    pub symbols: BTreeSet<String>,
    /// Other systems have it too, often with more in it.
    pub is_portable: bool,
    reexports: Vec<&'static str>,
    prefixes: Vec<&'static str>,
    unsure: Vec<&'static str>,
}

static ALL: LazyLock<Vec<Library>> =
    LazyLock::new(|| read(include_str!("../../../templates/apple/libraries.txt")));

fn read(table: &'static str) -> Vec<Library> {
    let mut all: Vec<Library> = Vec::new();
    for line in table.lines().filter(|line| !line.starts_with('#')) {
        let mut words = line.split_whitespace();
        let (true, Some(library)) = (line.starts_with(' '), all.last_mut()) else {
            all.extend(words.map(Library::new));
            continue;
        };
        match words.next() {
            Some("version") => {
                let version = format!("/Versions/{}/", words.collect::<String>());
                library.path = library.path.replace("/Versions/A/", &version);
            }
            Some("reexports") => library.reexports.extend(words),
            Some("prefixes") => library.prefixes.extend(words),
            Some("portable") => library.is_portable = true,
            Some("unsure") => library.unsure.extend(words),
            Some("has") => {
                let mut words = words.peekable();
                let start = words.next_if(|word| word.ends_with(':')).unwrap_or_default();
                let start = start.trim_end_matches(':');
                library.symbols.extend(words.map(|end| format!("{start}{end}")));
            }
            _ => unreachable!("libraries.txt has the line {line:?}"),
        }
    }
    all
}

impl Library {
    fn new(written: &'static str) -> Self {
        let (name, path) = match written.split_once('.') {
            Some((stem, _)) => (stem, format!("/usr/lib/{written}")),
            None => {
                let folder = format!("/System/Library/Frameworks/{written}.framework");
                (written, format!("{folder}/Versions/A/{written}"))
            }
        };
        Self { name, path, ..Self::default() }
    }

    /// In any letter case, as on a Mac's usual file system.
    pub fn named(name: &str) -> Option<&'static Self> {
        ALL.iter().find(|library| library.name.eq_ignore_ascii_case(name))
    }

    /// The library that is known to have `symbol`.
    pub fn having(symbol: &str) -> Option<&'static Self> {
        ALL.iter().find(|library| library.symbols.contains(symbol))
    }

    /// The library whose names start as `symbol` does.
    pub fn by_prefix(symbol: &str) -> Option<&'static Self> {
        let fits = |prefix: &str| {
            let Some(rest) = symbol.strip_prefix(prefix) else { return false };
            // `Sec` starts SecItemAdd and not Second, and `CGL` starts CGLFlushDrawable and not CGLayer.
            prefix.ends_with('_') || !rest.starts_with(char::is_lowercase) || prefix.len() > 6
        };
        let prefixes = ALL
            .iter()
            .flat_map(|library| library.prefixes.iter().map(move |prefix| (prefix, library)));
        let (_, library) =
            prefixes.filter(|(prefix, _)| fits(prefix)).max_by_key(|(prefix, _)| prefix.len())?;
        (!library.unsure.iter().any(|start| symbol.starts_with(start))).then_some(library)
    }

    /// Whether the loader, sent to this library, finds the symbols of `other`.
    pub fn reaches(&self, other: &Self) -> bool {
        let mut next = self.reexports.iter().filter_map(|name| Self::named(name));
        self.name == other.name || next.any(|library| library.reaches(other))
    }
}

/// Where a Mac has the library that release.yaml names: `Security`, `libz`, `z`, or a whole path.
pub fn library_path(written: &str) -> Option<String> {
    let known = Library::named(written).or_else(|| Library::named(&format!("lib{written}")));
    let own = written.starts_with('/').then(|| written.to_owned());
    known.map(|library| library.path.clone()).or(own)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_agrees_with_itself() {
        for library in ALL.iter() {
            assert!(std::ptr::eq(Library::named(library.name).unwrap(), library));
            assert!(library.reexports.iter().all(|name| Library::named(name).is_some()));
            for symbol in &library.symbols {
                assert_eq!(Library::having(symbol).unwrap().name, library.name, "{symbol}");
                let by_prefix = Library::by_prefix(symbol).unwrap_or(library);
                assert_eq!(by_prefix.name, library.name, "{symbol}");
            }
        }
    }

    #[test]
    fn a_prefix_is_a_whole_word_and_the_longest_decides() {
        for (symbol, library) in [
            ("CFHTTPMessageCreateRequest", Some("CFNetwork")),
            ("CGLayerRelease", Some("CoreGraphics")),
            ("CGLTexImageIOSurface2D", Some("OpenGL")),
            ("CGImageSourceGetCount", Some("ImageIO")),
            ("kCFStreamPropertySSLSettings", None),
            ("Seconds", None),
            ("NSBeep", None),
        ] {
            assert_eq!(Library::by_prefix(symbol).map(|library| library.name), library);
        }
    }
}
