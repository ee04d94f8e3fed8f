//! Where this run's folders are, and names for paths that mean the same in any other clone.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::support::digest::Digest;
use crate::support::files::{self, slashed};
use crate::support::secrets;

/// The variables that say where tools keep their own files. CI often puts those in the checkout.
const TOOL_HOMES: &str = "CARGO_HOME RUSTUP_HOME GOPATH GOCACHE GOMODCACHE GOROOT CROSSDOCK_CACHE_DIR \
    XDG_CACHE_HOME XDG_DATA_HOME SCCACHE_DIR CCACHE_DIR NPM_CONFIG_CACHE npm_config_cache \
    YARN_CACHE_FOLDER PIP_CACHE_DIR UV_CACHE_DIR GRADLE_USER_HOME";

#[derive(Default)]
pub struct Places {
    /// The top of the checkout.
    pub top: PathBuf,
    pub work: PathBuf,
    pub out: PathBuf,
    /// The folders in the checkout that are a tool's own, such as Cargo's home.
    pub tool_homes: Vec<PathBuf>,
}

impl Places {
    pub fn new(top: &Path, work: &Path, out: &Path) -> Self {
        let homes = TOOL_HOMES.split_whitespace().filter_map(std::env::var_os);
        let homes =
            homes.filter_map(|home| Some(files::normalize(&std::path::absolute(home).ok()?)));
        let tool_homes = homes.filter(|home| home.starts_with(top) && home != top).collect();
        Self { top: top.to_owned(), work: work.to_owned(), out: out.to_owned(), tool_homes }
    }

    /// Relative within the checkout, and absolute outside it.
    pub fn name(&self, path: &Path) -> String {
        path.strip_prefix(&self.top).map_or_else(|_| path.to_string_lossy().into(), slashed)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        if name.is_empty() { self.top.clone() } else { self.top.join(name) }
    }

    /// Whether a walk must pass over it: git's folder, crossdock's own, or another tool's cache.
    pub fn is_no_source(&self, path: &Path) -> bool {
        let names = [".git", ".crossdock", ".DS_Store", "__pycache__"];
        names.iter().any(|name| path.ends_with(name))
            || [&self.work, &self.out].contains(&&path.to_owned())
            || self.tool_homes.iter().any(|home| home == path)
            || path.join("CACHEDIR.TAG").exists()
    }

    /// The outermost such folder that a path of the checkout lies in.
    pub fn cache_around<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let below_top = path.ancestors().take_while(|dir| *dir != self.top);
        below_top.filter(|dir| self.is_no_source(dir)).last()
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
