//! A user who reads everything after each step, and remembers what was shown.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::site::{Shown, Site};
use super::suite::Line;
use crate::support::loopback::sha256;
use crate::support::registry::Registry;

/// What must stay of one version.
#[derive(Default)]
pub struct Remembered {
    /// The digests of its archives and installers.
    pub files: BTreeMap<String, String>,
    pub targets: BTreeSet<String>,
    /// Of its checksums, whoever wrote them.
    pub lines: BTreeSet<String>,
}

#[derive(Default)]
pub struct User {
    /// By site, line and version.
    pub versions: BTreeMap<(usize, Line, String), Remembered>,
    pub shown: BTreeMap<(usize, Line), Shown>,
    /// The other tool's files, each with the version that it lies beside.
    pub others: Vec<(Line, String, String)>,
    /// The images that each tag of a version holds.
    pub tags: BTreeMap<String, BTreeSet<String>>,
}

pub const OTHER_BYTES: &[u8] = b"made by another tool\n";

impl User {
    pub fn read_sites(&mut self, sites: &[Site]) {
        for (at, site) in sites.iter().enumerate() {
            for (line, shown) in Line::all().into_iter().zip(site.shown(&Line::all())) {
                for version in shown.versions.keys() {
                    let key = (at, line, version.clone());
                    read_version(site, line, version, self.versions.entry(key).or_default());
                }
                let before = self.versions.keys().filter(|key| (key.0, key.1) == (at, line));
                for (_, _, version) in before {
                    assert!(shown.versions.contains_key(version), "{line:?} {version} is gone");
                }
                if let Some(latest) = &shown.latest {
                    assert!(shown.versions.contains_key(latest), "{line:?}: `latest` is {latest}");
                }
                if let Some(old) = self.shown.get(&(at, line)) {
                    for (version, _) in old.versions.iter().filter(|(_, it)| it.is_some()) {
                        assert!(shown.versions[version].is_some(), "{version} has left the index");
                    }
                }
                self.shown.insert((at, line), shown);
            }
        }
        for (line, version, name) in &self.others {
            // A draft's can't be downloaded.
            let is_there = match sites[0].get(*line, version, name) {
                Some(bytes) => bytes == OTHER_BYTES,
                None => sites[0].is_forge() && sites[0].names(*line, version).contains(name),
            };
            assert!(is_there, "the other tool's {name} is gone or changed");
        }
    }

    pub fn read_registry(&mut self, registry: &Registry, repository: &str) {
        let mut whole = BTreeSet::new();
        for tag in BTreeSet::from_iter(
            registry.tags(repository).into_iter().chain(self.tags.keys().cloned()),
        ) {
            let is_fixed = tag.matches('.').count() >= 2 && !tag.starts_with("yanked");
            let Some(bytes) = registry.get(repository, &format!("manifests/{tag}")) else {
                assert!(!is_fixed, "the tag {tag} is gone");
                continue;
            };
            let digest = format!("sha256:{}", sha256(&bytes));
            assert!(
                !whole.insert(digest.clone()) || registry.is_whole(repository, &digest),
                "{tag}"
            );
            if is_fixed {
                let index: Value = serde_json::from_slice(&bytes).unwrap();
                let images = match index["manifests"].as_array() {
                    Some(all) => all.iter().map(|image| image["digest"].to_string()).collect(),
                    None => BTreeSet::from([digest]),
                };
                let old = self.tags.insert(tag.clone(), images.clone()).unwrap_or_default();
                assert!(old.is_subset(&images), "{tag} has lost an image");
            }
        }
    }
}

fn read_version(site: &Site, line: Line, version: &str, old: &mut Remembered) {
    let start = format!("{}-{version}", line.project);
    let read = |name: &str| {
        site.get(line, version, name).unwrap_or_else(|| panic!("{line:?}: {name} is missing"))
    };
    let manifest: Value = serde_json::from_slice(&read(&format!("{start}-manifest.json")))
        .unwrap_or_else(|error| panic!("{line:?}: the manifest of {version}: {error}"));
    let sums = String::from_utf8(read(&format!("{start}-checksums.txt"))).unwrap();
    let (mut files, lines) = (BTreeMap::new(), BTreeSet::from_iter(sums.lines().map(String::from)));
    for file in manifest["artifacts"].as_array().unwrap() {
        let (name, digest) = (file["name"].as_str().unwrap(), file["sha256"].as_str().unwrap());
        let name = match file["kind"].as_str().unwrap() {
            "archive" => {
                assert!(lines.contains(&format!("{digest}  {name}")), "{name} is not summed");
                name.to_owned()
            }
            "installer" if site.is_forge() => name.to_owned(),
            "installer" => name.replacen(line.project, &start, 1),
            _ => continue,
        };
        assert_eq!(sha256(&read(&name)), digest, "{line:?}: {name}");
        files.insert(name, digest.to_owned());
    }
    assert!(old.files.iter().all(|(name, it)| files.get(name) == Some(it)), "{start} has changed");
    assert!(old.lines.is_subset(&lines), "the checksums of {start} have lost a line");
    let targets = manifest["targets"].as_array().unwrap().iter();
    let targets = targets.map(|target| target.as_str().unwrap().to_owned()).collect();
    *old = Remembered { files, targets, lines };
}
