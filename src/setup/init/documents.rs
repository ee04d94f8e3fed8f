//! Finds the files that users expect beside a program: licences, manual pages and completions.

use std::collections::BTreeSet;
use std::path::Path;

use super::Note;
use crate::support::git::git;

const AT_THE_TOP: [&str; 7] =
    ["README", "LICENSE", "LICENCE", "UNLICENSE", "COPYING", "COPYRIGHT", "NOTICE"];
const COMPLETIONS: [&str; 5] =
    ["completions", "completion", "autocomplete", "shell-completions", "shell_completions"];
const MANUALS: [&str; 5] = ["man", "manpages", "manual", "doc", "docs"];
/// The folders that those may lie in, besides the top.
const PARENTS: [&str; 7] = ["contrib", "assets", "extra", "misc", "share", "doc", "docs"];
/// The endings of what a build has yet to turn into a page or a script.
const SOURCES: [&str; 9] = ["in", "md", "adoc", "ronn", "scd", "tmpl", "template", "rs", "go"];

/// The entries for `files`, and a note for each folder that holds only their sources.
pub fn find(dir: &Path) -> (Vec<String>, Vec<Note>) {
    let names = std::fs::read_dir(dir).into_iter().flatten().flatten();
    let mut top: Vec<String> = names.filter_map(|e| e.file_name().into_string().ok()).collect();
    top.retain(|name| AT_THE_TOP.iter().any(|start| name.to_uppercase().starts_with(start)));
    top.sort();

    // Only what is committed, since the rest is not there in a fresh clone.
    let committed = git(dir, &["ls-files", "-z"]).unwrap_or_default();
    let (mut folders, mut pages, mut unfinished) = (BTreeSet::new(), Vec::new(), BTreeSet::new());
    for path in committed.split('\0').filter(|path| !path.contains(['{', '*', '?', '['])) {
        let (stem, ending) = path.rsplit_once('.').unwrap_or((path, ""));
        let is_page =
            ending.len() == 1 && ("1"..="8").contains(&ending) && !stem.ends_with(char::is_numeric);
        let is_source = SOURCES.contains(&ending) && !path.to_uppercase().ends_with("README.MD");
        if let Some(folder) = folder_among(path, &COMPLETIONS) {
            if is_source { &mut unfinished } else { &mut folders }.insert(folder);
        } else if is_page && (folder_among(path, &MANUALS).is_some() || !path.contains('/')) {
            pages.push(path);
        } else if is_source {
            // Markdown in the others is a web site.
            let names = if ending == "in" { &MANUALS[..] } else { &MANUALS[..2] };
            unfinished.extend(folder_among(path, names));
        }
    }
    unfinished.retain(|folder| !pages.iter().any(|page| page.starts_with(folder)));
    let files = pages.into_iter().chain(folders.difference(&unfinished).copied());
    top.extend(files.map(str::to_owned));
    let advice =
        "left out: it holds sources; make the files in a `before` hook, and add them to `files`";
    (top, unfinished.iter().map(|folder| Note::about((*folder).to_owned(), advice)).collect())
}

/// The folder with one of `names` that `path` is in, at the top or in one of `PARENTS`.
fn folder_among<'a>(path: &'a str, names: &[&str]) -> Option<&'a str> {
    let mut folders = path.match_indices('/').take(2).map(|(at, _)| &path[..at]);
    folders.find(|folder| match folder.split_once('/') {
        Some((parent, own)) => PARENTS.contains(&parent) && names.contains(&own),
        None => names.contains(folder),
    })
}
