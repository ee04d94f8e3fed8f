//! The versions that a project's own code could print.
//!
//! A program's bytes hold others too: those of its dependencies, and those in a changelog that it
//! embeds. Finding the release's version there confirms nothing.

use std::collections::BTreeSet;
use std::path::Path;

use super::c_inputs::has_ending;

/// A larger file is data, and not where a version is kept.
const LARGEST: u64 = 1 << 20;
/// A text of this size holds a version and little else.
const LARGEST_NOTE: u64 = 256;

/// Each as its three numbers.
pub type VersionNumbers = BTreeSet<String>;

pub fn in_text(text: &str) -> impl Iterator<Item = String> {
    let runs =
        text.split(|c: char| !c.is_ascii_digit() && c != '.').map(|run| run.trim_matches('.'));
    runs.filter(|run| run.len() < 64 && run.matches('.').count() == 2).map(String::from)
}

/// Without those in comments and in prose.
pub fn in_file(path: &Path) -> VersionNumbers {
    let largest = match path.extension() {
        _ if has_ending(path, &["md", "rst", "adoc", "html"]) => 0,
        Some(ending) if ending != "txt" => LARGEST,
        _ => LARGEST_NOTE,
    };
    let is_small = path.metadata().is_ok_and(|metadata| metadata.len() <= largest);
    let text = is_small.then(|| std::fs::read_to_string(path).ok()).flatten().unwrap_or_default();
    text.lines().filter(|line| !line.trim_start().starts_with("//")).flat_map(in_text).collect()
}
