//! Mends zig's cache of C runtimes. zig goes by its index alone, so a file that a crash emptied or
//! a cleaner removed would fail every later link.

use std::path::Path;

use anyhow::Result;

use crate::support::process::Invocation;
use crate::support::ui;

/// Runs `build`; and if it fails on a damaged runtime, has zig forget them all and runs it again.
pub fn mending<T>(call: &Invocation, mut build: impl FnMut() -> Result<T>) -> Result<T> {
    let built = build();
    let (Err(error), Some(cache)) = (&built, call.env.get("ZIG_GLOBAL_CACHE_DIR")) else {
        return built;
    };
    if !is_damaged(Path::new(cache), &error.to_string()) {
        return built;
    }
    ui::warn("zig's cache is damaged; building its runtimes again");
    // The folder stays, as another zig may have it open.
    for entry in fs_err::read_dir(Path::new(cache).join("h"))? {
        let _ = std::fs::remove_file(entry?.path());
    }
    build()
}

fn is_damaged(cache: &Path, said: &str) -> bool {
    // By its end, since zig spells the path in its own way.
    let outputs = Path::new(cache.file_name().unwrap_or_default()).join("o");
    let is_blamed =
        |line: &str| line.contains("error: ") && line.contains(&*outputs.to_string_lossy());
    // A linker takes an empty file for an empty library, and misses only its symbols.
    let is_empty_library = |entry: walkdir::DirEntry| {
        entry.path().extension().is_some_and(|ending| ending == "a" || ending == "lib")
            && entry.metadata().is_ok_and(|metadata| metadata.len() == 0)
    };
    said.lines().any(is_blamed)
        || (said.contains("undefined symbol")
            && walkdir::WalkDir::new(cache.join("o")).into_iter().flatten().any(is_empty_library))
}
