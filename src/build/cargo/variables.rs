//! The variables that build scripts and macros name, and that therefore reach the build.
//!
//! Reading a variable is no system call, so it can't be watched. But the shell's other variables
//! are withheld, so one that is missed here is unset in a rerun just as in a fresh release.

use std::collections::BTreeSet;
use std::path::Path;

use crate::build::environment::{is_for_access, words};

/// Stands among the names of code that goes through all the variables.
pub const ALL: &str = "*";

/// Cargo sets these itself.
const SET_ANYWAY: [&str; 8] =
    ["OUT_DIR", "TARGET", "HOST", "PROFILE", "DEBUG", "OPT_LEVEL", "NUM_JOBS", "RUSTDOC"];
const CARGOS_STARTS: [&str; 5] =
    ["CARGO_CFG_", "CARGO_FEATURE_", "CARGO_PKG_", "CARGO_MANIFEST_", "DEP_"];

/// The strings in a file of Rust that could be names. In the project's own code, that is any word,
/// and what follows a `$`. In a dependency, it is the words in capitals.
pub fn in_source(path: &Path, is_own: bool) -> BTreeSet<String> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let is_word = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let is_upper = |name: &str| !name.contains(|c: char| c.is_ascii_lowercase());
    let mut names = Vec::new();
    for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
        // Every other piece is a string, but an escaped quote would shift which.
        let strings = line.split('"').filter(|piece| piece.len() < line.len() && is_word(piece));
        names.extend(strings.filter(|name| is_own || (is_upper(name) && !is_for_access(name))));
        names.extend(
            line.split("rerun-if-env-changed=")
                .skip(1)
                .filter_map(|it| it.split('"').next())
                .filter(|it| is_word(it) && *it != "PATH"),
        );
        if is_own {
            let for_shell = line.split('$').skip(1).filter_map(|rest| words(rest).next());
            names.extend(for_shell.filter(|name| is_upper(name)));
        }
    }
    let mut names =
        BTreeSet::from_iter(names.into_iter().filter(|it| counts(it)).map(String::from));
    if is_own && ["vars()", "vars_os()"].iter().any(|call| text.contains(call)) {
        names.insert(ALL.into());
    }
    names
}

/// The variables that a file hands to a macro such as `dotenv!`, which rustc does not hear of.
pub fn in_macro_calls(path: &Path) -> BTreeSet<String> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let name_at = |at: usize| {
        let called = text[..at].rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
        let name = text[at..].split('"').nth(1)?;
        let is_others = called.contains("env") && !["env", "option_env"].contains(&called);
        (is_others && words(name).next() == Some(name) && counts(name)).then(|| name.to_owned())
    };
    text.match_indices("!(\"").filter_map(|(at, _)| name_at(at)).collect()
}

/// Those of `names` that are a word of the file, outside its comments.
pub fn among_words(path: &Path, names: &BTreeSet<String>) -> BTreeSet<String> {
    let text = std::fs::read_to_string(path).unwrap_or_default();
    let lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    lines.flat_map(words).filter(|word| names.contains(*word)).map(String::from).collect()
}

/// The values that build scripts' lines in `text` give an instruction, such as `rerun-if-changed`.
pub fn instructions<'t>(text: &'t str, wanted: &'t str) -> impl Iterator<Item = &'t str> {
    text.lines().filter_map(move |line| {
        let instruction = line.trim().strip_prefix("cargo:")?.trim_start_matches(':');
        instruction.strip_prefix(wanted)?.strip_prefix('=')
    })
}

/// Those that the scripts whose lines are in `text` declare.
pub fn declared_in(text: &str) -> impl Iterator<Item = String> {
    let names = instructions(text, "rerun-if-env-changed");
    names.filter(|name| !name.is_empty() && !is_cargos(name) && *name != "PATH").map(String::from)
}

fn counts(name: &str) -> bool {
    name.len() > 1 && name.starts_with(|c: char| c.is_ascii_alphabetic()) && !is_cargos(name)
}

fn is_cargos(name: &str) -> bool {
    SET_ANYWAY.contains(&name) || CARGOS_STARTS.iter().any(|start| name.starts_with(start))
}
