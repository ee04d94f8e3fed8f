//! Whether a binary holds the release's version.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use crate::build::Built;
use crate::model::manifest::Inspection;
use crate::plan::Expect;

/// How many bytes on each side of a match are looked at.
const MARGIN: usize = 16;
/// What precedes the versions of compilers and C libraries.
const OTHERS: [&str; 7] =
    ["GLIBC_", "GCC_", "clang version ", "rustc version ", "LLD ", "(GNU) ", "\0go"];

/// Returns whether the version was confirmed, or refuses the binary.
pub fn check(built: &Built, found: &Inspection, expect: &Expect) -> Result<bool> {
    let path = &built.blob.path;
    if !expect.stamps.is_empty() {
        check_stamps(path, found, expect)?;
        return Ok(true);
    }
    let (version, file) = (expect.version.to_string(), fs_err::File::open(path)?);
    // 1.2.0 is a piece of 1.2.0-rc.1, and of 11.2.0.
    let cargos = expect.cargo_version.as_ref().filter(|_| expect.must_hold_version);
    let text = cargos.map(ToString::to_string).unwrap_or_default();
    let is_cargos = |before: &[u8], after: &[u8]| {
        text.split_once(&version).is_some_and(|(head, tail)| {
            before.ends_with(head.as_bytes()) && tail.bytes().zip(after).all(|(a, b)| a == *b)
        })
    };
    let is_own =
        |before: &[u8], after: &[u8]| stands_alone(before, after) && !is_cargos(before, after);
    let numbers = crate::model::version::base(&expect.version).to_string();
    let could = built.versions.as_ref().is_none_or(|own| own.contains(&numbers));
    let confirmed = could && count(file, &version, 1, is_own)? > 0;
    if let Some(own) = cargos.filter(|_| !confirmed) {
        bail!(
            "its Cargo version is {own}, the release is {version}, and the program doesn't hold that; \
             update Cargo.toml, read option_env!(\"CROSSDOCK_VERSION\"), or set `own_version: true` if this is meant"
        );
    }
    Ok(confirmed)
}

/// The runs of digits and dots in a program that could hold a version. With these, a release of
/// another version needn't read the program to see that it doesn't hold that. None if they are many.
pub fn numerals(path: &Path) -> Result<Option<String>> {
    const MOST: usize = 4096;
    let (mut file, mut window, mut found) =
        (fs_err::File::open(path)?, Vec::new(), BTreeSet::new());
    let is_part = |byte: &u8| byte.is_ascii_digit() || *byte == b'.';
    loop {
        let is_last = file.by_ref().take(1 << 20).read_to_end(&mut window)? == 0;
        // A run that reaches the end may go on.
        let whole =
            window.iter().rposition(|byte| is_last || !is_part(byte)).map_or(0, |at| at + 1);
        let (bytes, mut end) = (&window[..whole], 0);
        for dot in memchr::memchr_iter(b'.', bytes) {
            if dot >= end && dot > 0 && bytes[dot - 1].is_ascii_digit() {
                let start = bytes[..dot].iter().rposition(|it| !is_part(it)).map_or(0, |at| at + 1);
                end = bytes[dot..].iter().position(|it| !is_part(it)).map_or(whole, |at| dot + at);
                found.extend(
                    bytes[dot + 1..end].contains(&b'.').then(|| bytes[start..end].to_vec()),
                );
            }
        }
        if found.len() > MOST || window.len() - whole > MOST {
            return Ok(None);
        }
        if is_last {
            return Ok(Some(String::from_utf8(Vec::from_iter(found).join(&b' '))?));
        }
        window.drain(..whole);
    }
}

fn check_stamps(path: &Path, found: &Inspection, expect: &Expect) -> Result<()> {
    let (version, file) = (expect.version.to_string(), fs_err::File::open(path)?);
    // Go's linker gives each variable that it sets a copy of the text with a NUL after it.
    // Strings in Go source and in the module list have none.
    let is_stamp = |before: &[u8], after: &[u8]| {
        after.starts_with(b"\0") && !before.ends_with(b"go") && !is_others(before)
    };
    let wanted = expect.stamps.len() * found.arch.split('+').count();
    ensure!(
        count(file, &version, wanted, is_stamp)? >= wanted,
        "its stamp did not take, so it would report the wrong version; check that {} is a string variable \
         that this program uses, with its package's full import path (or `main`)",
        expect.stamps.join(" and ")
    );
    Ok(())
}

fn is_others(before: &[u8]) -> bool {
    OTHERS.iter().any(|start| before.ends_with(start.as_bytes()))
}

/// Not a piece of a longer number, of a dependency's path or of Go's module list.
fn stands_alone(before: &[u8], after: &[u8]) -> bool {
    let longer =
        matches!(before, [.., b'0'..=b'9', b'.']) || matches!(after, [b'.', b'0'..=b'9', ..]);
    let crate_path = before.ends_with(b"-")
        && matches!(after.iter().find(|byte| !byte.is_ascii_digit()), Some(b'/' | b'\\' | b'+'));
    !(longer
        || crate_path
        || before.ends_with(b"@v")
        || before.ends_with(b"\tv")
        || is_others(before))
}

/// Counts, up to `enough`, the places where `text` stands and `accept` likes its surroundings.
fn count(
    mut file: impl Read,
    text: &str,
    enough: usize,
    accept: impl Fn(&[u8], &[u8]) -> bool,
) -> Result<usize> {
    let finder = memchr::memmem::Finder::new(text);
    let (mut window, mut total) = (vec![0; MARGIN], 0);
    loop {
        let is_last = file.by_ref().take(1 << 20).read_to_end(&mut window)? == 0;
        if is_last {
            window.extend(std::iter::repeat_n(0, text.len() + MARGIN));
        }
        // A match that starts later is judged next time, when what follows it is there.
        let judged = window.len().saturating_sub(text.len() + MARGIN).max(MARGIN);
        let places = finder.find_iter(&window).filter(|at| (MARGIN..judged).contains(at));
        total += places
            .filter(|at| accept(&window[at - MARGIN..*at], &window[at + text.len()..][..MARGIN]))
            .count();
        if is_last || total >= enough {
            return Ok(total);
        }
        window.drain(..judged - MARGIN);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_match_is_counted_once_wherever_it_lies() {
        for at in [0, 3].into_iter().chain((1 << 20) - 40..(1 << 20) + 8) {
            for tail in [0, 100] {
                let bytes = [vec![b'x'; at], b"1.2.0".to_vec(), vec![b'x'; tail]].concat();
                assert_eq!(count(&bytes[..], "1.2.0", 9, |_, _| true).unwrap(), 1, "{at} {tail}");
            }
        }
    }

    #[test]
    fn numerals_hold_every_version_wherever_it_lies() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for at in [0].into_iter().chain((1 << 20) - 8..(1 << 20) + 2) {
            std::fs::write(&file, [vec![b'x'; at], b"11.2.0 3.4 v5.6.7".to_vec()].concat())
                .unwrap();
            assert_eq!(numerals(file.path()).unwrap().unwrap(), "11.2.0 5.6.7", "{at}");
        }
    }

    #[test]
    fn other_things_versions_do_not_count() {
        let holds = |text: &str| count(text.as_bytes(), "1.2.0", 1, stands_alone).unwrap() == 1;
        assert!(holds("acme 1.2.0\n") && holds("Usage1.2.0help") && holds("v1.2.0"));
        for text in
            ["src/serde-1.2.0/lib.rs", "x-1.2.05/a", "10.1.2.0", "dep\tx\tv1.2.0\t", "LLD 1.2.0"]
        {
            assert!(!holds(text), "{text}");
        }
    }
}
