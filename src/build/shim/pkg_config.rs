//! pkg-config that finds the libraries of release.lock, or else none.
//!
//! Crates don't know the machine's own target to be a cross build. They would take this machine's
//! zlib or libgit2, which users may lack and whose headers zig can't see. Finding none, most build
//! their own copy, as they do for every other target.

use std::process::Command;

use anyhow::{Context, Result};

use super::{ShimSettings, exit_as};
use crate::support::variables::variable;

pub const NAME: &str = "crossdock-pkg-config";

pub fn run(args: Vec<String>) -> Result<()> {
    let real = which::which("pkg-config").or_else(|_| which::which("pkgconf"));
    let mut command = Command::new(real.context("pkg-config is not installed")?);
    // What build scripts and macros link runs here. Go has no scripts, and ships all that it links.
    let is_script = variable(&["OUT_DIR"]).is_some();
    let flags = variable(&["CARGO_ENCODED_RUSTFLAGS"]).unwrap_or_default();
    let is_shipped = !is_script || super::cargo::are_the_targets(&flags);
    let libraries = ShimSettings::given()?.and_then(|settings| settings.libraries);
    if let Some(folders) = libraries.filter(|_| is_shipped) {
        command.envs(folders.pkg_config_env(is_script)?);
    } else if is_shipped && variable(&["PKG_CONFIG_LIBDIR"]).is_none() {
        command.env("PKG_CONFIG_LIBDIR", "");
    }
    exit_as(command.args(args).status()?)
}
