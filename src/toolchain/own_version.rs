//! Sees before compiling that a Cargo program can't hold the release's version.
//!
//! Inspection has the last word, since a program may come by its version in many ways. This refuses
//! only where the source shows none of them.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::plan::{CargoBuild, OtherVersion};
use crate::variables::environment;

/// Signs that a build asks git for its tag, by itself or through a crate.
const ASKS_GIT: [&str; 9] = [
    "describe",
    "\"tag\"",
    "refs/tags",
    "vergen",
    "git_version",
    "git_testament",
    "shadow_rs",
    "built::",
    "bosion",
];

pub fn check(build: &CargoBuild, other: &OtherVersion) -> Result<()> {
    let release = other.release.to_string();
    let variables = environment().chain(build.call.env.clone());
    let mut signs: Vec<String> =
        variables.filter(|(_, value)| value.contains(&release)).map(|(name, _)| name).collect();
    signs.extend(ASKS_GIT.map(String::from));
    signs.push(release.clone());
    let may_give_it = |path: &Path| {
        let is_code = path.extension() == Some("rs".as_ref()) || path.ends_with("config.toml");
        // Such as a file named VERSION.
        let is_tiny = || path.metadata().is_ok_and(|metadata| metadata.len() < 64);
        let text = if is_code || is_tiny() { std::fs::read_to_string(path).ok() } else { None };
        text.is_some_and(|text| signs.iter().any(|sign| text.contains(sign)))
    };
    let is_source = |entry: &walkdir::DirEntry| {
        let skipped = [".git", ".crossdock", "target", "node_modules"];
        entry.depth() == 0 || !skipped.iter().any(|name| entry.file_name() == *name)
    };
    let mut files = walkdir::WalkDir::new(&other.top).into_iter().filter_entry(is_source).flatten();
    ensure!(
        build.call.argv.iter().any(|arg| arg.contains(&release))
            || files.any(|file| may_give_it(file.path())),
        "the Cargo version of {} is {}, the release is {release}, and nothing in the source would give it that; \
         update Cargo.toml, read option_env!(\"CROSSDOCK_VERSION\"), or set `own_version: true` if this is meant",
        other.package,
        other.own
    );
    Ok(())
}
