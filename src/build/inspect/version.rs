//! Whether a binary holds the release's version, or another in its place.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, ensure};

use super::ReadBinary;
use crate::build::Built;
use crate::engine::cache::Places;
use crate::model::version::{Version, base};
use crate::plan::Expect;
use crate::support::ui;

pub const IF_MEANT: &str = "set `own_version: true` if this is meant";
/// How many bytes on each side of a match are looked at.
const MARGIN: usize = 16;
/// What precedes the versions of compilers and C libraries.
const OTHERS: [&str; 7] =
    ["GLIBC_", "GCC_", "clang version ", "rustc version ", "LLD ", "(GNU) ", "\0go"];

/// Returns whether the version was confirmed, or refuses the binary.
pub fn check(built: &Built, read: &ReadBinary, expect: &Expect, places: &Places) -> Result<bool> {
    let version = &expect.version;
    let mut hints = built.versions.clone();
    for flags in read.go_settings.iter().filter_map(|it| it.strip_prefix("-ldflags=")) {
        hints.add_linker_flags(flags);
    }
    let is_stamped = !expect.stamps.is_empty();
    check_stamps(&built.blob.path, read, expect)?;
    let is_held = is_stamped || holds_own(built, expect, places)?;
    let could_be_own =
        hints.numbers.as_ref().is_none_or(|own| own.contains(&base(version).to_string()));
    let is_confirmed = is_stamped || (is_held && could_be_own);
    let is_own = |other: &Version| other.cmp_precedence(version).is_eq();
    // A compiler may split a short text into instructions, but rustc lists the variables that it read.
    let is_compiled_in = hints.compiled_in.iter().any(|(_, other)| is_own(other));
    if let Some(cargos) = &expect.cargo_version
        && expect.must_hold_version
        && !is_compiled_in
    {
        check_cargo_version(built, cargos, expect, is_held)?;
        if !is_confirmed {
            ui::warn(format_args!(
                "{} has the Cargo version {cargos}, and the {version} that it holds may be a dependency's; \
                 `crossdock smoke` shows which it prints",
                expect.name
            ));
        }
    }
    if expect.may_hold_another_version {
        return Ok(is_confirmed);
    }
    let is_known = is_confirmed || read.module_version.as_ref().is_some_and(is_own);
    for (setting, other) in &hints.given {
        // Beside its own version, a program may be given that of a protocol or a tool.
        let counts =
            !(is_known || is_compiled_in) || setting.eq_ignore_ascii_case("-X main.version");
        // A stamp such as `{{ version }}-{{ short_commit }}` reads as another version.
        let is_stamp = expect.stamps.values().any(|text| text.contains(&other.to_string()));
        if counts && !is_stamp && !is_own(other) && *other != base(version) {
            let file = fs_err::File::open(&built.blob.path)?;
            ensure!(
                count(file, &other.to_string(), 1, stands_alone)? == 0,
                "{setting} gives it the version {other}, and the release is {version}; \
                 give it {{{{ version }}}}, or {IF_MEANT}"
            );
        }
    }
    if !is_known && !is_compiled_in {
        check_libraries_versions(built, expect)?;
    }
    if !is_held && !is_compiled_in {
        check_described_version(built, expect)?;
        warn_of_declared_version(built, expect)?;
    }
    if !is_held
        && let Some((flag, _)) =
            hints.given.iter().find(|(flag, given)| flag.starts_with("-X ") && is_own(given))
    {
        ui::warn_once(format_args!(
            "{} has no variable that `{flag}` sets, so it does not hold {version}; name the right one under `stamp`",
            expect.name
        ));
    }
    if !read.module_version.as_ref().is_some_and(is_own) {
        check_other_module_version(read, expect, is_confirmed)?;
    }
    Ok(is_confirmed)
}

/// For a program that lacks the release's version: one of the project's libraries may print its own.
fn check_libraries_versions(built: &Built, expect: &Expect) -> Result<()> {
    for (variable, other) in &built.versions.compiled_in {
        let file = fs_err::File::open(&built.blob.path)?;
        ensure!(
            variable != "CARGO_PKG_VERSION"
                || count(file, &other.to_string(), 1, stands_alone)? == 0,
            "it holds the Cargo version {other} of one of the project's crates, and not the release's {}; \
             give that crate the same version, read option_env!(\"CROSSDOCK_VERSION\"), or {IF_MEANT}",
            expect.version
        );
    }
    Ok(())
}

/// For a program that lacks the release's version, and may have asked git for one.
fn check_described_version(built: &Built, expect: &Expect) -> Result<()> {
    // As in v0.9.0-12-g6bbcec8.
    let is_described = |before: &[u8], after: &[u8]| {
        let distance = before.iter().rev().take_while(|byte| byte.is_ascii_digit()).count();
        let tag = &before[..before.len() - distance];
        distance > 0
            && matches!(tag, [.., b'0'..=b'9', b'-'])
            && after[..7].iter().all(u8::is_ascii_hexdigit)
    };
    if built.versions.numbers.is_some() {
        return Ok(());
    }
    let holds = |text: &str, accept: &dyn Fn(&[u8], &[u8]) -> bool| {
        anyhow::Ok(count(fs_err::File::open(&built.blob.path)?, text, 1, accept)? > 0)
    };
    let is_candidate =
        |before: &[u8], after: &[u8]| stands_alone(before, after) && goes_on_as_prerelease(after);
    let mut is_earlier =
        holds("-g", &is_described)? || holds(&expect.version.to_string(), &is_candidate)?;
    // With `--abbrev=0`, git gives the tag alone.
    for (variable, other) in &built.versions.compiled_in {
        if !variable.starts_with("CARGO_") && *other < expect.version {
            is_earlier |= holds(&format!("v{other}"), &stands_alone)?;
        }
    }
    ensure!(
        !is_earlier,
        "it holds an earlier tag's version, and not the release's {}; if it asks `git describe`, \
         annotate this version's tag or pass `--tags`; otherwise give it {{{{ version }}}}, or {IF_MEANT}",
        expect.version
    );
    Ok(())
}

/// Only its source says that the text is the program's version, so this refuses nothing.
fn warn_of_declared_version(built: &Built, expect: &Expect) -> Result<()> {
    let Some(other) = &built.versions.declared else { return Ok(()) };
    if count(fs_err::File::open(&built.blob.path)?, &other.to_string(), 1, |_, _| true)? > 0 {
        ui::warn_once(format_args!(
            "{} declares the version {other} in its source, and does not hold the release's {}; set it \
             with `stamp`, or {IF_MEANT}",
            expect.name, expect.version
        ));
    }
    Ok(())
}

/// For a program with another version in Cargo.toml, that took the release's from no variable.
fn check_cargo_version(
    built: &Built,
    cargos: &Version,
    expect: &Expect,
    holds_own: bool,
) -> Result<()> {
    let hints = &built.versions;
    // One that may have asked git can keep Cargo's to fall back on.
    let uses_cargos = hints.numbers.is_some()
        && hints.compiled_in.contains(&("CARGO_PKG_VERSION".into(), cargos.clone()))
        && count(fs_err::File::open(&built.blob.path)?, &cargos.to_string(), 1, stands_alone)? > 0;
    let how = if holds_own { "uses Cargo's" } else { "doesn't hold that" };
    ensure!(
        holds_own && !uses_cargos,
        "its Cargo version is {cargos}, the release is {}, and the program {how}; \
         update Cargo.toml, read option_env!(\"CROSSDOCK_VERSION\"), or {IF_MEANT}",
        expect.version
    );
    Ok(())
}

/// For a program in which Go has not recorded the release's version.
fn check_other_module_version(
    read: &ReadBinary,
    expect: &Expect,
    is_confirmed: bool,
) -> Result<()> {
    // Between tags, Go makes up a version that ends in a time and a commit.
    let is_tag = |version: &Version| {
        let commit = version.pre.rsplit_once('-').map_or("", |(_, commit)| commit);
        commit.len() != 12
    };
    let minor = read.go_version.split_once("go1.").and_then(|(_, rest)| {
        rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u32>().ok()
    });
    let is_wrong = match &read.module_version {
        Some(other) if is_tag(other) => expect.asks_git || !is_confirmed,
        // Go has recorded a version from git only since 1.24.
        _ => expect.asks_git && !is_confirmed && minor.is_some_and(|minor| minor >= 24),
    };
    let recorded = read.module_version.as_ref().map_or("(devel)".into(), |it| format!("v{it}"));
    ensure!(
        !is_wrong,
        "Go has recorded its version as {recorded}, and the release is {}; Go takes that from the commit's \
         tag, in a clone and not in a git worktree, so release from there, use `stamp`, or {IF_MEANT}",
        expect.version
    );
    Ok(())
}

/// Whether the release's version stands in the program, and not as a part of something else.
fn holds_own(built: &Built, expect: &Expect, places: &Places) -> Result<bool> {
    let version = expect.version.to_string();
    // What stands on each side of it where it is no more than a part of Cargo's version, as 1.2.0 is
    // of 1.2.0-rc.1, or of a document that the program embeds.
    let mut surroundings = Vec::new();
    let mut add = |text: &[u8], at: usize| {
        let before = &text[..at];
        let after = &text[at + version.len()..];
        let before = before[before.len().saturating_sub(MARGIN)..].to_vec();
        surroundings.push((before, after[..after.len().min(MARGIN)].to_vec()));
    };
    if expect.must_hold_version
        && let Some(cargos) = &expect.cargo_version
    {
        let text = cargos.to_string();
        text.find(&version).into_iter().for_each(|at| add(text.as_bytes(), at));
    }
    for name in &built.versions.documents {
        let text = std::fs::read(places.path(name)).unwrap_or_default();
        if text.trim_ascii().len() > version.len() + 1 {
            memchr::memmem::find_iter(&text, &version).for_each(|at| add(&text, at));
        }
    }
    let is_own = |before: &[u8], after: &[u8]| {
        let is_there =
            |(head, tail): &(Vec<u8>, Vec<u8>)| before.ends_with(head) && after.starts_with(tail);
        stands_alone(before, after)
            && !goes_on_as_prerelease(after)
            && !surroundings.iter().any(is_there)
    };
    Ok(count(fs_err::File::open(&built.blob.path)?, &version, 1, is_own)? > 0)
}

/// Whether `text` has this version, with or without its build part, and not as the start of another.
pub fn holds_whole(text: &str, version: &Version) -> bool {
    let version = Version { build: Default::default(), ..version.clone() };
    let is_whole = |before: &[u8], after: &[u8]| {
        let is_longer = before[MARGIN - 1].is_ascii_digit() || after[0].is_ascii_digit();
        !is_longer && !goes_on_as_prerelease(after)
    };
    count(text.as_bytes(), &version.to_string(), 1, is_whole).is_ok_and(|found| found > 0)
}

/// As 1.2.0 does in 1.2.0-rc.1.
fn goes_on_as_prerelease(after: &[u8]) -> bool {
    let words = ["-alpha", "-beta", "-dev", "-nightly", "-pre", "-rc", "-snapshot"];
    words.iter().any(|word| after[..word.len()].eq_ignore_ascii_case(word.as_bytes()))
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

/// The build has checked them, but a hook may have changed the program since.
fn check_stamps(path: &Path, read: &ReadBinary, expect: &Expect) -> Result<()> {
    for (variable, text) in &expect.stamps {
        let copies = expect.stamps.values().filter(|other| *other == text).count();
        let wanted = copies * read.found.arch.split('+').count();
        ensure!(
            count_stamps(path, text, wanted)? >= wanted,
            "the stamp {variable} is not in it, so it would report the wrong version; check what its hooks do to it"
        );
    }
    Ok(())
}

/// Counts, up to `enough`, the copies of a text that Go's linker has put into variables. Each has a
/// NUL after it, which strings in Go source and in the module list lack.
pub fn count_stamps(path: &Path, text: &str, enough: usize) -> Result<usize> {
    let is_stamp = |before: &[u8], after: &[u8]| {
        after.starts_with(b"\0") && !before.ends_with(b"go") && !is_others(before)
    };
    count(fs_err::File::open(path)?, text, enough, is_stamp)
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
