//! A package, as `go list` describes it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct ListedPackage {
    pub import_path: String,
    #[serde(default)]
    pub dir: PathBuf,
    #[serde(default)]
    pub standard: bool,
    pub module: Option<Module>,
    /// All the other fields.
    #[serde(flatten)]
    lists: BTreeMap<String, Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Module {
    pub go_mod: Option<PathBuf>,
    /// It is the project's own.
    #[serde(default)]
    pub main: bool,
}

impl ListedPackage {
    /// With a profile, Go lists a package as `path [program]`.
    pub fn plain_path(&self) -> &str {
        self.import_path.split(' ').next().unwrap_or_default()
    }

    pub fn list(&self, field: &str) -> impl Iterator<Item = &String> {
        self.lists.get(field).into_iter().flatten()
    }

    pub fn count(&self, field: &str) -> usize {
        self.list(field).count()
    }

    /// The files in the fields whose names pass.
    pub fn files(&self, is_wanted: impl Fn(&str) -> bool) -> impl Iterator<Item = PathBuf> {
        let lists = self
            .lists
            .iter()
            .filter(move |(field, _)| field.ends_with("Files") && is_wanted(field));
        lists.flat_map(|(_, names)| names).map(|name| self.dir.join(name))
    }

    /// The text of all its Go files.
    pub fn source(&self) -> String {
        let files = self.files(|field| ["GoFiles", "CgoFiles"].contains(&field));
        files.filter_map(|path| Some(std::fs::read_to_string(path).ok()? + "\n")).collect()
    }
}
