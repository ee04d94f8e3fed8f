//! Go's main packages, found by folder so that one pattern can span several modules.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use super::search::walk;
use crate::process::Invocation;
use crate::target::Target;

#[derive(Clone)]
pub struct Package {
    pub dir: PathBuf,
    /// The folder of its go.mod.
    pub module: PathBuf,
    pub import_path: String,
}

impl Package {
    /// What `go build` calls the program: the import path's last part that is not like `v2`.
    pub fn go_name(&self) -> &str {
        let mut parts = self.import_path.rsplit('/');
        let last = parts.next().unwrap_or_default();
        parts.next().filter(|_| is_major_version(last)).unwrap_or(last)
    }
}

pub fn is_major_version(part: &str) -> bool {
    part.strip_prefix('v')
        .is_some_and(|n| !n.starts_with('0') && n.parse::<u32>().is_ok_and(|n| n > 1))
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Listed {
    dir: Option<PathBuf>,
    import_path: String,
    name: Option<String>,
}

/// The main packages of each pattern: a folder, a glob of folders, or Go's `./...`.
pub fn main_packages(
    base: &Path,
    patterns: &[&str],
    tags: &[&str],
    matrix: &[Target],
) -> Result<Vec<Vec<Package>>> {
    let folders: Vec<_> =
        patterns.iter().map(|pattern| folders(base, pattern)).collect::<Result<_>>()?;
    let mut modules: BTreeMap<&Path, BTreeSet<&Path>> = BTreeMap::new();
    for dir in folders.iter().flatten() {
        if let Some(module) = dir.ancestors().find(|dir| dir.join("go.mod").is_file()) {
            modules.entry(module).or_default().insert(dir);
        }
    }
    let systems: BTreeSet<&str> = matrix.iter().map(Target::os).collect();
    let mut mains = BTreeMap::new();
    for (module, mut unknown) in modules {
        // A package whose files are all for another system has no name until that one is asked.
        for os in systems
            .iter()
            .filter(|os| ["darwin", "freebsd", "linux", "windows"].contains(os))
            .chain(&["linux"])
        {
            if unknown.is_empty() {
                break;
            }
            for Listed { dir, import_path, name } in list(module, &unknown, tags, os)? {
                let Some((dir, name)) = dir.zip(name) else { continue };
                unknown.remove(dir.as_path());
                if name == "main" {
                    mains.insert(dir.clone(), Package { dir, module: module.into(), import_path });
                }
            }
        }
    }
    let of =
        |dirs: &BTreeSet<PathBuf>| dirs.iter().filter_map(|dir| mains.get(dir).cloned()).collect();
    Ok(folders.iter().map(of).collect())
}

/// The folders that match and hold Go files. Like Go, a wildcard passes over vendored and test data.
fn folders(base: &Path, pattern: &str) -> Result<BTreeSet<PathBuf>> {
    let pattern = pattern.trim_end_matches('/');
    let pattern =
        pattern.strip_suffix("...").map_or(pattern.to_owned(), |start| format!("{start}**"));
    let files = if pattern.ends_with(".go") { pattern } else { format!("{pattern}/*.go") };
    let hidden = |name: &str| {
        name.starts_with(['.', '_']) || ["vendor", "testdata", "node_modules"].contains(&name)
    };
    let skip = |path: &Path| path.file_name().is_some_and(|name| hidden(&name.to_string_lossy()));
    let sources = walk(base, &files, &skip)?.1.into_iter();
    let sources = sources.filter(|path| !path.to_string_lossy().ends_with("_test.go"));
    Ok(sources.filter_map(|path| Some(path.parent()?.to_owned())).collect())
}

fn list(module: &Path, dirs: &BTreeSet<&Path>, tags: &[&str], os: &str) -> Result<Vec<Listed>> {
    let mut go = Invocation::new(
        module,
        ["go", "list", "-e", "-find", "-buildvcs=false", "-json=Dir,ImportPath,Name"],
    );
    let fixed: Vec<&str> = tags.iter().copied().filter(|tag| !tag.contains('{')).collect();
    go.argv.extend(
        (!fixed.is_empty()).then(|| format!("-tags={}", fixed.join(",").replace(' ', ","))),
    );
    go.argv.extend(dirs.iter().map(|dir| dir.display().to_string()));
    go.env.extend(
        [("GOOS", os), ("GOARCH", "amd64"), ("CGO_ENABLED", "1")]
            .map(|(k, v)| (k.into(), v.into())),
    );
    Ok(serde_json::Deserializer::from_str(&go.read()?).into_iter().collect::<Result<_, _>>()?)
}
