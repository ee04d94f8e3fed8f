//! The packages inside one program, whatever built it.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::digest::Digest;
use crate::support::http::{encode, encode_path};

#[derive(Default)]
pub struct Linked {
    /// By package URL.
    pub packages: BTreeMap<String, Component>,
    /// Those that the program itself needs.
    pub roots: BTreeSet<String>,
}

#[derive(Clone, Default)]
pub struct Component {
    pub name: String,
    pub version: Option<String>,
    /// An SPDX expression.
    pub license: Option<String>,
    /// Of the package as its registry serves it.
    pub sha256: Option<Digest>,
    pub needs: BTreeSet<String>,
}

impl Linked {
    pub fn add_root(&mut self, kind: &str, name: &str, version: Option<&str>) {
        let (url, version) = (purl(kind, name, version), version.map(str::to_owned));
        self.roots.insert(url.clone());
        self.packages
            .insert(url, Component { name: name.to_owned(), version, ..Component::default() });
    }
}

/// A package URL, which is what vulnerability scanners match.
pub fn purl(kind: &str, name: &str, version: Option<&str>) -> String {
    let name = encode_path(name);
    let version = version.map(|version| format!("@{}", encode(version)));
    format!("pkg:{kind}/{name}{}", version.unwrap_or_default())
}
