//! The other compilers that users' projects may have, and the tests that run with each.

use std::path::PathBuf;

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::peers;

/// docs/targets.md states these two.
const OLDEST_RUST: &str = "1.71.0";
const OLDEST_GO: &str = "1.22.12";

/// The tests that build and cache Rust. The short ones are among them.
const BUILDING_RUST: &str = "cargo:: truth::caches truth::commit truth::model::with_cargo \
    truth::other_caches truth::variables truth::watched \
    native::flags native::linux native::symbols toolchains::rust";
const SHORT_RUST: &str = "toolchains::rust";
const SHORT_GO: &str = "toolchains::go";

/// The variables that make the tests use another compiler, and the filters that choose the tests.
pub struct OtherCompiler {
    pub name: String,
    pub variables: Vec<(&'static str, String)>,
    pub tests: &'static str,
}

/// The variables that choose a Rust, which is installed or updated first. It has a rustup home of
/// its own, since the machine's `stable` is not ours to update.
pub fn rust(sh: &Shell, channel: &str) -> Result<Vec<(&'static str, String)>> {
    let home = peers::home(sh).join("rustup").display().to_string();
    let clippy: &[&str] = if channel == "stable" { &["--component=clippy"] } else { &[] };
    cmd!(
        sh,
        "rustup --quiet toolchain install {channel} --profile=minimal --no-self-update {clippy...}"
    )
    .env("RUSTUP_HOME", &home)
    .ignore_stdout()
    .run()?;
    Ok(vec![
        ("RUSTUP_HOME", home),
        ("RUSTUP_TOOLCHAIN", channel.to_owned()),
        // crossdock ignores a toolchain that nobody chose.
        ("RUSTUP_TOOLCHAIN_SOURCE", "env".to_owned()),
    ])
}

/// Installs them, and leaves out those that are the machine's own.
pub fn others(sh: &Shell) -> Result<Vec<OtherCompiler>> {
    let mut others = Vec::new();
    let own_rust = cmd!(sh, "rustc --version").read()?;
    for (channel, tests) in
        [("stable", BUILDING_RUST), ("nightly", SHORT_RUST), (OLDEST_RUST, SHORT_RUST)]
    {
        let variables = rust(sh, channel)?;
        let name = cmd!(sh, "rustc --version").envs(variables.clone()).read()?;
        if name != own_rust {
            others.push(OtherCompiler { name, variables, tests });
        }
    }
    let mut versions = vec![OLDEST_GO.to_owned()];
    versions.extend(newest_gos(sh)?);
    versions.dedup();
    for version in versions {
        let name = format!("go{version}");
        let root = PathBuf::from(
            cmd!(sh, "go env GOROOT").env("GOTOOLCHAIN", &name).env_remove("GOROOT").read()?,
        );
        let variables = vec![
            ("GOROOT", root.display().to_string()),
            ("PATH", peers::path_from(sh, &root.join("bin"))?),
        ];
        others.push(OtherCompiler { name, variables, tests: SHORT_GO });
    }
    Ok(others)
}

/// The newest release of Go, and the newest version of any kind, which may be the next one's candidate.
fn newest_gos(sh: &Shell) -> Result<[String; 2]> {
    let listed = cmd!(sh, "go list -m -versions go").env("GOTOOLCHAIN", "auto").read()?;
    let versions = Vec::from_iter(listed.split_whitespace().skip(1));
    let is_release = |version: &&&str| version.chars().all(|c| c.is_ascii_digit() || c == '.');
    let release = versions.iter().rfind(is_release).context("Go lists no release")?;
    Ok([release, versions.last().unwrap_or(release)].map(|version| (*version).to_owned()))
}
