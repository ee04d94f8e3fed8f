//! Drops the variables that crossdock inherits and that are not meant for it or its children.

use crate::support::variables::environment;

/// git sets these for its hooks and `rebase --exec`. They would turn a command in a temporary
/// clone on the user's own repository.
const GITS: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
];

/// Call it before any thread starts.
pub fn tidy() {
    let is_cargo_run = std::env::var_os("CARGO_MANIFEST_DIR").is_some();
    let source = std::env::var("RUSTUP_TOOLCHAIN_SOURCE");
    let is_implied = source.is_ok_and(|source| !["cli", "env"].contains(&source.as_str()));
    for (name, value) in environment() {
        // `cargo xtask` leaves variables that describe the xtask. With them, builds would differ
        // from those of an installed crossdock, and ignore their own toolchain file.
        let is_cargos = name == "CARGO"
            || name.starts_with("CARGO_PKG_")
            || name.starts_with("CARGO_MANIFEST_")
            || (is_implied && name.starts_with("RUSTUP_TOOLCHAIN"));
        // CI systems pass a setting that nobody set as an empty one.
        let is_blank = name.starts_with("CROSSDOCK_") && value.is_empty();
        if (is_cargo_run && is_cargos) || is_blank || GITS.contains(&name.as_str()) {
            // SAFETY: no other thread exists yet.
            unsafe { std::env::remove_var(name) };
        }
    }
}
