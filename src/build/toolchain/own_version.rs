//! Sees before compiling that a Cargo program can't hold the release's version.
//!
//! Inspection has the last word, since a program may come by its version in many ways. This refuses
//! where the source shows none of them, and warns where it shows only a chance.

use std::path::Path;

use anyhow::{Result, ensure};

use crate::plan::{CargoBuild, OtherVersion};
use crate::support::ui;
use crate::support::variables::environment;

/// Signs, in a build script or a manifest, that a build asks git for its tag.
const ASKS_GIT: [&str; 8] = [
    "\"git\"",
    "git describe",
    "vergen",
    "git-version",
    "git-testament",
    "shadow-rs",
    "built::",
    "bosion",
];
const LARGEST_FILE: u64 = 1 << 20;

pub fn check(build: &CargoBuild, other: &OtherVersion) -> Result<()> {
    let OtherVersion { package, own, release, top } = other;
    let release = release.to_string();
    let variables = environment().chain(build.call.env.clone());
    let holders = variables.filter(|(_, value)| value.contains(&release));
    let holders = Vec::from_iter(holders.map(|(name, _)| format!("\"{name}\"")));
    let mut has_chance = build.call.argv.iter().any(|arg| arg.contains(&release));
    for (name, text) in sources(top) {
        if name.ends_with(".rs") && holders.iter().any(|variable| text.contains(variable)) {
            return Ok(());
        }
        let runs_in_build = name == "build.rs" || name == "Cargo.toml";
        has_chance |= runs_in_build && ASKS_GIT.iter().any(|sign| text.contains(sign));
        has_chance |=
            !name.starts_with("Cargo.") && !name.ends_with(".md") && text.contains(&release);
    }
    let problem = format!("the Cargo version of {package} is {own}, the release is {release}");
    let advice = "update Cargo.toml, read option_env!(\"CROSSDOCK_VERSION\"), or set `own_version: true` if this is meant";
    ensure!(has_chance, "{problem}, and nothing in the source would give it that; {advice}");
    ui::warn(format_args!(
        "{problem}, and the program will be refused unless it holds that; {advice}"
    ));
    Ok(())
}

/// The name and text of each small text file below `top`, but for what builds leave there.
fn sources(top: &Path) -> impl Iterator<Item = (String, String)> {
    let is_source = |entry: &walkdir::DirEntry| {
        let skipped = [".git", ".crossdock", "dist", "target", "node_modules"];
        entry.depth() == 0 || !skipped.iter().any(|name| entry.file_name() == *name)
    };
    walkdir::WalkDir::new(top).into_iter().filter_entry(is_source).flatten().filter_map(|entry| {
        entry.metadata().ok().filter(|it| it.is_file() && it.len() <= LARGEST_FILE)?;
        let text = std::fs::read_to_string(entry.path()).ok()?;
        Some((entry.file_name().to_string_lossy().into_owned(), text))
    })
}
