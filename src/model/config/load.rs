//! Finding release.yaml, and reading it over the files that it extends.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Config;
use crate::support::error::usage;
use crate::support::files::{normalize, shown};
use crate::support::git::CommitFiles;
use crate::support::secrets;
use crate::support::yaml::{Node, Value, plain_key};

const MOST_EXTENDS: usize = 8;

/// The nearest release.yaml in `dir` or above it, within the repository.
pub fn find(dir: &Path) -> Result<PathBuf> {
    for folder in dir.ancestors() {
        let mut names = ["release.yaml", "release.yml"].into_iter().map(|name| folder.join(name));
        if let Some(file) = names.find(|file| file.is_file()) {
            return Ok(file);
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    Err(usage(format!(
        "no release.yaml in {}; write one with `crossdock init`, or name one with --config",
        dir.display()
    )))
}

impl Config {
    /// Reads the file at the absolute `path`.
    pub fn load(path: &Path) -> Result<Self> {
        let mut files = Vec::new();
        let config = load_tree(path, &mut files, None)?.read()?;
        Ok(Self { read_from: files, lock_path: path.with_extension("lock"), ..config }.settled())
    }

    /// The same, as if the files below the folder `from` lay below `to`.
    pub fn load_moved(path: &Path, from: &Path, to: &Path) -> Result<Self> {
        let mut tree = load_tree(path, &mut Vec::new(), None)?;
        tree.relocate(from, to);
        Ok(Self { lock_path: path.with_extension("lock"), ..tree.read()? }.settled())
    }

    /// The same, as a commit has it. A file that the commit lacks is read from the checkout.
    pub fn load_committed(path: &Path, commit: CommitFiles) -> Result<Self> {
        let mut read_from = Vec::new();
        let config = load_tree(path, &mut read_from, Some(&commit))?.read()?;
        let lock_path = path.with_extension("lock");
        Ok(Self { read_from, committed: Some(commit), lock_path, ..config }.settled())
    }

    fn settled(mut self) -> Self {
        // A Windows target that is listed for both compilers is two.
        let msvc = self.targets.iter().filter(|it| it.is_msvc()).map(|it| it.target.target.clone());
        let msvc = Vec::from_iter(msvc);
        for entry in self.targets.value.iter_mut().filter(|it| !it.is_msvc()) {
            let target = &mut entry.value.0.target.target;
            if msvc.contains(target) {
                *target = target.with_flavour(Some("mingw"));
            }
        }
        // These addresses are published, and one that was copied from git may hold a token.
        for text in [&mut self.repository, &mut self.homepage].into_iter().flatten() {
            *text = secrets::strip_logins(text);
        }
        self
    }
}

/// Adds the files that it reads to `files`.
fn load_tree(path: &Path, files: &mut Vec<PathBuf>, commit: Option<&CommitFiles>) -> Result<Node> {
    let committed = |path: &Path| commit?.text(path);
    files.push(path.to_owned());
    let mut tree = match committed(path) {
        Some(text) => Node::parse(&text, path)?,
        None => Node::load(path)?,
    };
    let Value::Map(pairs) = &mut tree.value else { return Ok(tree) };
    let name = |key: &Node| plain_key(key.text().unwrap_or_default());
    let Some((_, parent)) = pairs.iter().find(|(key, _)| name(key) == "extends") else {
        return Ok(tree);
    };
    let Some(file) = parent.read::<Option<String>>()? else { return Ok(tree) };
    let file = parent.place.dir().join(file);
    let file = match dunce::canonicalize(&file) {
        Ok(real) => real,
        Err(_) if committed(&file).is_some() => normalize(&file),
        Err(_) => return Err(parent.place.error(format_args!("{} does not exist", shown(&file)))),
    };
    if files.len() > MOST_EXTENDS {
        return Err(parent.place.error(format_args!(
            "`extends` goes in a circle, or through more than {MOST_EXTENDS} other files"
        )));
    }
    let Value::Map(inherited) = load_tree(&file, files, commit)?.value else {
        return Err(parent.place.error(format_args!("{} has no `key: value` lines", shown(&file))));
    };
    let own: std::collections::HashSet<String> = pairs.iter().map(|(key, _)| name(key)).collect();
    pairs.extend(inherited.into_iter().filter(|(key, _)| !own.contains(&name(key))));
    Ok(tree)
}
