//! What a build knows of the versions that its program could print.
//!
//! A program's bytes hold others too: those of its dependencies, and those in a changelog that it
//! embeds. These hints help inspection to tell them apart.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::c_flags::has_ending;
use crate::engine::cache::{Input, Inputs, Places};
use crate::model::version::{self, Version};
use crate::support::secrets::is_in_json;

/// A larger file is data, and not where a version is kept.
const LARGEST: u64 = 1 << 20;
/// A text of this size holds a version and little else.
const LARGEST_NOTE: u64 = 256;
/// These list the versions of dependencies.
const MANIFESTS: [&str; 5] = ["Cargo.toml", "Cargo.lock", "go.mod", "go.sum", "modules.txt"];

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct VersionHints {
    /// The versions in the project's own files, flags and variables, each as its three numbers.
    /// None if the program could have got any.
    pub numbers: Option<BTreeSet<String>>,
    /// The names of the documents that it was made from.
    pub documents: BTreeSet<String>,
    /// The versions that it was given outright, by the setting that gave each.
    pub given: BTreeMap<String, Version>,
    /// The versions that rustc took from variables for the project's own code, with those variables.
    pub compiled_in: BTreeSet<(String, Version)>,
    /// The one in a line of its source such as `var version = "0.9.0"`.
    pub declared: Option<Version>,
    /// All of its own source is known, and none has the word. So it is not run with `--version`.
    pub never_names_a_version: bool,
}

impl VersionHints {
    pub fn of_files(inputs: &Inputs, places: &Places) -> Self {
        let could_be_any = inputs.contains(&Input::Commit) || inputs.contains(&Input::Everything);
        let numbers = if could_be_any { None } else { Some(BTreeSet::new()) };
        let never_names_a_version = !could_be_any;
        let mut hints = Self { numbers, never_names_a_version, ..Self::default() };
        for input in inputs {
            let Input::Path(name) = input else { continue };
            let path = places.path(name);
            let Ok(size) = path.metadata().map(|metadata| metadata.len()) else { continue };
            let is_plain = path.extension().is_none_or(|ending| ending == "txt");
            if MANIFESTS.iter().any(|manifest| path.ends_with(manifest)) || !path.is_file() {
                continue;
            }
            if has_ending(&path, &["md", "rst", "adoc", "html"])
                || (is_plain && size > LARGEST_NOTE)
            {
                hints.documents.insert(name.clone());
            } else if size <= LARGEST && !could_be_any {
                let text = std::fs::read_to_string(&path).unwrap_or_default();
                if name.to_lowercase().contains("version")
                    || text.to_lowercase().contains("version")
                {
                    hints.never_names_a_version = false;
                }
                if is_version_file(&path) {
                    hints.add_setting(
                        format!("the file {name}"),
                        text.trim_start_matches('\u{feff}'),
                    );
                }
                let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
                for line in code {
                    hints.add_text(line);
                    if hints.declared.is_none()
                        && has_ending(&path, &["go"])
                        && !name.contains("vendor/")
                    {
                        hints.declared = declared_in(line);
                    }
                }
            }
        }
        hints
    }

    pub fn add_text(&mut self, text: &str) {
        let Some(numbers) = &mut self.numbers else { return };
        if memchr::memchr_iter(b'.', text.as_bytes()).nth(1).is_none() {
            return;
        }
        let runs = text.split(|c: char| !c.is_ascii_digit() && c != '.');
        let runs = runs.map(|run| run.trim_matches('.'));
        numbers.extend(
            runs.filter(|it| it.len() < 64 && it.matches('.').count() == 2).map(String::from),
        );
    }

    /// `setting` names a variable, a flag or a file, for a message.
    pub fn add_setting(&mut self, setting: String, value: &str) {
        if is_in_json(&serde_json::Value::from(value).to_string()) && !is_plain_version(value) {
            return;
        }
        self.add_text(value);
        if let Ok(version) = version::parse(value.trim()) {
            self.given.insert(setting, version);
        }
    }

    /// Takes in the `-X` among the flags of Go's linker.
    pub fn add_linker_flags(&mut self, ldflags: &str) {
        self.add_text(ldflags);
        let words =
            Vec::from_iter(ldflags.split_whitespace().map(|it| it.trim_matches(['"', '\''])));
        for (at, word) in words.iter().enumerate() {
            let set = match word.trim_start_matches('-').strip_prefix('X') {
                Some("") => words.get(at + 1).copied(),
                Some(rest) => rest.strip_prefix('='),
                None => None,
            };
            if let Some((name, value)) = set.and_then(|set| set.split_once('=')) {
                self.add_setting(format!("-X {name}"), value.trim_matches(['"', '\'']));
            }
        }
    }
}

/// Such as VERSION and version.txt, but not go-version, which is a tool's.
fn is_version_file(path: &Path) -> bool {
    path.file_stem().is_some_and(|stem| stem.eq_ignore_ascii_case("version"))
}

fn declared_in(line: &str) -> Option<Version> {
    let (left, value) = line.split_once(" = \"")?;
    let name = left.split_whitespace().rfind(|word| *word != "string")?;
    let version = version::parse(value.split('"').next()?).ok()?;
    name.eq_ignore_ascii_case("version").then_some(version)
}

/// These hints are stored, so a value from the environment is kept only if it is no more than this.
fn is_plain_version(text: &str) -> bool {
    version::parse(text).is_ok_and(|version| {
        let stage = version::stage(&version).map(|(stage, _)| stage);
        version.build.is_empty() && stage != Some(version::Maturity::Other)
    })
}
