//! The crates linked into a Rust program: as Cargo resolved them for its build, or as
//! `cargo auditable` recorded them inside it.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result};
use object::{Object, ObjectSection};
use serde::Deserialize;

use super::linked::{Component, Linked, purl};
use crate::plan::CargoBuild;
use crate::support::digest::Digest;
use crate::support::http::encode;
use crate::support::process::Invocation;

/// `cargo auditable`'s own limit.
const LARGEST_RECORD: u64 = 8 << 20;

/// `cargo tree` with those of the build's arguments that decide which crates it has.
/// `cargo metadata` won't do: it turns on the features of tests and of every other member too.
pub fn tree_call(build: &CargoBuild) -> Result<Invocation> {
    const SWITCHES: [&str; 5] =
        ["--locked", "--frozen", "--offline", "--all-features", "--no-default-features"];
    const WITH_VALUE: [&str; 6] = ["--package", "-p", "--features", "-F", "--config", "-Z"];
    let mut call = build.call.clone();
    call.argv =
        ["cargo", "tree", "--edges=normal,no-proc-macro", "--prefix=depth", "--color=never"]
            .map(String::from)
            .into();
    call.argv.extend(["--format=\t{p}\t{l}\t".into(), format!("--target={}", build.triple)]);
    let mut args = build.call.argv.iter();
    while let Some(arg) = args.next() {
        if SWITCHES.contains(&&**arg) || WITH_VALUE.iter().any(|flag| arg.starts_with(flag)) {
            call.argv.push(arg.clone());
            call.argv.extend(WITH_VALUE.contains(&&**arg).then(|| args.next().cloned()).flatten());
        }
    }
    if !build.rustflags.is_empty() {
        // A `--cfg` can switch a dependency on.
        let flags = serde_json::to_string(&build.rustflags)?;
        call.argv.push(format!("--config=target.{}.rustflags={flags}", build.triple));
    }
    Ok(call)
}

#[derive(Deserialize)]
struct Locked {
    name: String,
    version: String,
    source: Option<String>,
    checksum: Option<Digest>,
}

impl Locked {
    /// A crate from anywhere but crates.io says so, or scanners would take it for its namesake.
    fn purl(&self) -> String {
        let plain = purl("cargo", &self.name, Some(&self.version));
        let Some((kind, url)) = self.source.as_ref().and_then(|source| source.split_once('+'))
        else {
            return plain;
        };
        let Ok(mut url) = url::Url::parse(url) else { return plain };
        let commit = url.fragment().unwrap_or_default().to_owned();
        let _ = (
            url.set_username(""),
            url.set_password(None),
            url.set_query(None),
            url.set_fragment(None),
        );
        match kind {
            _ if url.scheme() == "file" || url.path() == "/rust-lang/crates.io-index" => plain,
            "git" => format!("{plain}?vcs_url={}", encode(&format!("git+{url}@{commit}"))),
            _ => format!("{plain}?repository_url={}", encode(url.as_str())),
        }
    }
}

/// What `package` links, from the output of [`tree_call`] and the workspace's lock file.
pub fn from_tree(tree: &str, workspace: &Path, package: &str) -> Result<Linked> {
    #[derive(Deserialize)]
    struct LockFile {
        package: Vec<Locked>,
    }
    let lock: LockFile = toml::from_str(&fs_err::read_to_string(workspace.join("Cargo.lock"))?)?;
    let (mut all, mut root) = (BTreeMap::<String, Component>::new(), None);
    let mut ancestors: Vec<String> = Vec::new();
    for line in tree.lines().filter(|line| !line.is_empty()) {
        let read = || {
            let &[depth, id, license, ..] = &*line.split('\t').collect::<Vec<_>>() else {
                return None;
            };
            let (name, rest) = id.split_once(" v")?;
            let (version, origin) = rest.split_once(" (").unwrap_or((rest, ""));
            let is_folder = Path::new(origin).is_absolute();
            let namesakes = lock.package.iter().filter(|p| p.name == name && p.version == version);
            let locked = namesakes.max_by_key(|p| match &p.source {
                Some(source) => !is_folder && source.starts_with("git+") == origin.contains('#'),
                None => is_folder,
            })?;
            Some((depth.parse::<usize>().ok()?, locked, license))
        };
        let (depth, locked, license) =
            read().with_context(|| format!("cannot read `cargo tree`'s line {line:?}"))?;
        let url = locked.purl();
        ancestors.truncate(depth);
        match ancestors.last().and_then(|parent| all.get_mut(parent)) {
            Some(parent) => drop(parent.needs.insert(url.clone())),
            None if locked.name == package => root = Some(url.clone()),
            None => {}
        }
        all.entry(url.clone()).or_insert_with(|| Component {
            name: locked.name.clone(),
            version: Some(locked.version.clone()),
            license: (!license.is_empty()).then(|| crate::facts::cargo::spdx(license)),
            sha256: locked.checksum,
            ..Component::default()
        });
        ancestors.push(url);
    }
    Ok(reachable(all, root.with_context(|| format!("`cargo tree` does not list {package}"))?))
}

fn reachable(mut all: BTreeMap<String, Component>, root: String) -> Linked {
    let mut linked = Linked { roots: [root.clone()].into(), ..Linked::default() };
    let mut pending = vec![root];
    while let Some(url) = pending.pop() {
        if let Some(package) = all.remove(&url) {
            pending.extend(package.needs.iter().cloned());
            linked.packages.insert(url, package);
        }
    }
    linked
}

/// None unless `cargo auditable` built it.
pub fn recorded(program: &[u8]) -> Option<Linked> {
    #[derive(Deserialize)]
    struct Record {
        packages: Vec<Crate>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Crate {
        name: String,
        version: String,
        kind: String,
        root: bool,
        dependencies: Vec<usize>,
    }
    let packed = object::File::parse(program).ok()?.section_by_name(".dep-v0")?.data().ok()?;
    let json = flate2::read::ZlibDecoder::new(packed).take(LARGEST_RECORD);
    let Record { packages } = serde_json::from_reader(std::io::BufReader::new(json)).ok()?;
    let url = |one: &Crate| purl("cargo", &one.name, Some(&one.version));
    let describe = |one: &Crate| {
        let needs = one.dependencies.iter().filter_map(|index| packages.get(*index));
        let needs = needs.filter(|other| other.kind != "build").map(url).collect();
        let (name, version) = (one.name.clone(), Some(one.version.clone()));
        (url(one), Component { name, version, needs, ..Component::default() })
    };
    Some(reachable(
        packages.iter().map(describe).collect(),
        url(packages.iter().find(|one| one.root)?),
    ))
}
