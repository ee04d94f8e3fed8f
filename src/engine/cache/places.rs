//! Where this run's folders are, and names for paths that mean the same in any other clone.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::support::digest::Digest;
use crate::support::files::{self, slashed};
use crate::support::secrets;

#[derive(Default)]
pub struct Places {
    /// The top of the checkout.
    pub top: PathBuf,
    pub work: PathBuf,
    pub out: PathBuf,
}

impl Places {
    /// Relative within the checkout, and absolute outside it.
    pub fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.top).map_or_else(|_| path.to_string_lossy().into(), slashed)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        if name.is_empty() { self.top.clone() } else { self.top.join(name) }
    }

    /// Whether a walk must pass over it: git's folder, crossdock's own, or another tool's cache.
    pub fn is_no_source(&self, path: &Path) -> bool {
        let names = [".git", ".crossdock", ".DS_Store"];
        names.iter().any(|name| path.ends_with(name))
            || [&self.work, &self.out].contains(&&path.to_owned())
            || path.join("CACHEDIR.TAG").exists()
    }

    /// Whether the text names this checkout or its work folder.
    pub fn are_in_text(&self, text: &str) -> bool {
        [&self.top, &self.work].iter().any(|dir| text.contains(&*dir.to_string_lossy()))
    }

    /// The same for a file.
    pub fn are_in(&self, file: &Path) -> Result<bool> {
        let work = Some(&self.work).filter(|work| !work.starts_with(&self.top));
        for dir in work.into_iter().chain([&self.top]) {
            if files::holds(file, dir.as_os_str().as_encoded_bytes())? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The digest of a value's JSON, whatever these folders are called.
    pub(super) fn digest(&self, mut json: String, is_secret: bool) -> Digest {
        for (dir, name) in [(&self.work, "<work>"), (&self.top, "<top>")] {
            let quoted = serde_json::Value::from(dir.to_string_lossy()).to_string();
            json = json.replace(&quoted[1..quoted.len() - 1], name);
        }
        if is_secret || secrets::is_in_json(&json) {
            secrets::sealed(&json)
        } else {
            Digest::of(json)
        }
    }
}
