//! The headers and libraries that C and linkers read, which neither Cargo nor Go keeps track of.
//!
//! They are found by reading the text, so a header under a false `#if` counts too.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::engine::cache::{Checkout, Input, Inputs};
use crate::support::files::normalize;

const LIBRARY_ENDINGS: [&str; 8] = ["a", "so", "dylib", "tbd", "lib", "o", "ld", "x"];

/// The paths among a compiler's or linker's flags.
#[derive(Default)]
pub struct Flags {
    pub header_dirs: Vec<PathBuf>,
    library_dirs: Vec<PathBuf>,
    libraries: Vec<String>,
    pub files: Vec<PathBuf>,
}

impl Flags {
    /// Adds flags whose relative paths start at `dir`.
    pub fn add<'a>(&mut self, flags: impl IntoIterator<Item = &'a str>, dir: &Path) {
        const WITH_A_VALUE: [&str; 7] =
            ["-I", "-isystem", "-iquote", "-idirafter", "-L", "-l", "-T"];
        let mut words =
            flags.into_iter().flat_map(|flag| flag.split(',')).filter(|it| !it.is_empty());
        while let Some(word) = words.next() {
            let flag = WITH_A_VALUE.into_iter().find(|flag| word.starts_with(flag)).unwrap_or("");
            let value = Some(&word[flag.len()..]).filter(|value| !value.is_empty());
            // As in rustc's `-L native=DIR`, and in `--version-script=FILE`.
            let value = value.or_else(|| words.next()).and_then(|it| it.rsplit('=').next());
            let value = value.unwrap_or_default().trim_start_matches(['@', ':']);
            match flag {
                "-L" => self.library_dirs.push(dir.join(value)),
                "-l" => self.libraries.push(value.into()),
                "" | "-T" => self.files.extend(Some(dir.join(value)).filter(|it| it.is_file())),
                _ => self.header_dirs.push(dir.join(value)),
            }
        }
    }

    /// The files that they name, and the libraries that they may lead to.
    pub fn inputs(&self, checkout: &Checkout, is_pinned: impl Fn(&Path) -> bool) -> Inputs {
        let (mut inputs, mut files) = (Inputs::new(), self.files.clone());
        for dir in self.library_dirs.iter().filter(|dir| !is_pinned(dir)) {
            if let Some(Input::Path(name)) = checkout.source_or_machines(dir) {
                // Source code can name a library too, so in the project any of them counts.
                inputs.insert(Input::Names(name, format!("*.{{{}}}", LIBRARY_ENDINGS.join(","))));
                let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
                files.extend(
                    entries.map(|entry| entry.path()).filter(|it| has_ending(it, &LIBRARY_ENDINGS)),
                );
            } else {
                let names = self.libraries.iter().flat_map(|name| {
                    [
                        format!("lib{name}.a"),
                        format!("lib{name}.so"),
                        format!("{name}.lib"),
                        name.clone(),
                    ]
                });
                files.extend(names.map(|name| dir.join(name)).filter(|path| !path.is_dir()));
            }
        }
        let files = files.iter().filter(|path| !is_pinned(path));
        inputs.extend(files.filter_map(|path| checkout.source_or_machines(path)));
        inputs
    }
}

pub fn has_ending(path: &Path, endings: &[&str]) -> bool {
    path.extension().is_some_and(|ending| endings.iter().any(|it| ending.eq_ignore_ascii_case(it)))
}

/// Every path at which an `#include` in `sources`, or in what they include, may find its file.
pub fn includes(sources: impl IntoIterator<Item = PathBuf>, dirs: &[PathBuf]) -> BTreeSet<PathBuf> {
    let (mut pending, mut seen, mut found) =
        (Vec::from_iter(sources), BTreeSet::new(), BTreeSet::new());
    while let Some(file) = pending.pop() {
        let Ok(bytes) = std::fs::read(&file) else { continue };
        for (name, is_quoted) in String::from_utf8_lossy(&bytes).lines().filter_map(included) {
            let beside = file.parent().filter(|_| is_quoted);
            for path in
                beside.into_iter().chain(dirs.iter().map(|dir| &**dir)).map(|it| it.join(name))
            {
                if !path.is_dir() && seen.insert(normalize(&path)) {
                    pending.push(path.clone());
                    found.insert(path);
                }
            }
        }
    }
    found
}

/// The file that a line names, and whether in quotes. A macro may hold the name for a later line.
fn included(line: &str) -> Option<(&str, bool)> {
    // In Go, C stands in comments.
    let line = line.trim_start_matches([' ', '\t', '/', '*']);
    let directive = line.strip_prefix('#').or(line.strip_prefix('.'))?.trim_start();
    let known = ["include", "import", "embed", "incbin", "define"];
    known.iter().find(|word| directive.starts_with(**word))?;
    let at = directive.find(['"', '<'])?;
    let name = directive[at + 1..].split(['"', '>']).next()?;
    let is_path = name.len() < 256 && (!directive.starts_with("define") || is_file_name(name));
    (is_path && !name.is_empty()).then_some((name, directive[at..].starts_with('"')))
}

fn is_file_name(text: &str) -> bool {
    has_ending(Path::new(text), &["h", "hh", "hpp", "hxx", "inc", "def", "c"])
}
