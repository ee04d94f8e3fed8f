//! What the code of build scripts and macros shows that they may read.
//!
//! Cargo believes what a script declares, and knows nothing of a macro. Both often read more, so
//! their text is searched, and a doubt counts as a yes.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::build::environment::is_for_access;

/// Cargo sets these itself.
const SET_ANYWAY: [&str; 8] =
    ["OUT_DIR", "TARGET", "HOST", "PROFILE", "DEBUG", "OPT_LEVEL", "NUM_JOBS", "RUSTDOC"];

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Hints {
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub variables: BTreeSet<String>,
    /// The strings in the project's own code that could be paths or programs.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub paths: BTreeSet<String>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub signs: BTreeSet<Sign>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Sign {
    ReadsFiles,
    ReadsDotenv,
    AsksGit,
    /// The rest are noted only of the project's own code.
    RunsPrograms,
    LeavesItsFolder,
    ListsVariables,
}

const SIGNS: [(Sign, &[&str]); 6] = [
    (Sign::ReadsDotenv, &["\".env\""]),
    (Sign::ReadsFiles, &["read_dir", "read_to_string(", "File::open", "fs::read", "WalkDir"]),
    (Sign::AsksGit, &["new(\"git\")", "\"rev-parse\"", "\".git\"", "git2::", "gix::"]),
    (Sign::RunsPrograms, &["Command::new", "cmd!("]),
    (
        Sign::LeavesItsFolder,
        &[".parent()", ".ancestors()", ".pop()", "workspace_root", "\"../{", "}/.."],
    ),
    (Sign::ListsVariables, &["vars()", "vars_os()"]),
];

impl Hints {
    /// Adds those of a file of Rust.
    pub fn read(&mut self, path: &Path, is_own: bool) {
        let Ok(bytes) = std::fs::read(path) else { return };
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        let code = crate::support::text::join(lines, "\n");
        for (sign, marks) in SIGNS.iter().filter(|(sign, _)| is_own || *sign < Sign::RunsPrograms) {
            if marks
                .iter()
                .any(|mark| memchr::memmem::find(code.as_bytes(), mark.as_bytes()).is_some())
            {
                self.signs.insert(*sign);
            }
        }
        // Every other piece is a string, but an escaped quote would shift which.
        for piece in code.split('"') {
            self.add_string(piece, is_own);
        }
    }

    fn add_string(&mut self, text: &str, is_own: bool) {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let is_upper = |name: &str| !name.contains(|c: char| c.is_ascii_lowercase());
        if text.chars().all(is_word) && (is_own || is_upper(text)) {
            self.add_variable(text, is_own);
        }
        if !is_own {
            return;
        }
        // As a shell would read them.
        for rest in text.split('$').skip(1) {
            let name = rest.trim_start_matches(['{', '(']).split(|c| !is_word(c)).next();
            name.filter(|name| is_upper(name))
                .into_iter()
                .for_each(|name| self.add_variable(name, true));
        }
        // What follows a placeholder, as in "{dir}/../x" or "$CARGO_MANIFEST_DIR/x".
        let path =
            text.rsplit("}/").next().and_then(|it| it.rsplit("_DIR/").next()).unwrap_or(text);
        if (1..200).contains(&path.len()) && path.chars().all(|c| is_word(c) || "./-+".contains(c))
        {
            self.paths.insert(path.trim_start_matches('/').into());
        }
    }

    /// One for access counts only where it `is_meant`: libraries name many that they seldom read.
    pub fn add_variable(&mut self, name: &str, is_meant: bool) {
        let is_cargos = ["CARGO_CFG_", "CARGO_FEATURE_", "CARGO_PKG_", "CARGO_MANIFEST_", "DEP_"];
        if name.len() > 1
            && name.starts_with(|c: char| c.is_ascii_alphabetic())
            && !SET_ANYWAY.contains(&name)
            && !is_cargos.iter().any(|start| name.starts_with(start))
            && (is_meant || !is_for_access(name))
        {
            self.variables.insert(name.into());
        }
    }

    pub fn of_all<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut sum = Self::default();
        for Self { variables, paths, signs } in all {
            sum.variables.extend(variables.iter().cloned());
            sum.paths.extend(paths.iter().cloned());
            sum.signs.extend(signs);
        }
        sum
    }

    pub fn has(&self, sign: Sign) -> bool {
        self.signs.contains(&sign)
    }
}
