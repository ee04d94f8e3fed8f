//! Globs, the same on every host.

use globset::{GlobBuilder, GlobMatcher};

use crate::support::limit::LONGEST_PATH;

/// A glob in which `*` stops at `/`.
pub fn glob(pattern: &str) -> anyhow::Result<GlobMatcher> {
    // globset panics where the expression that it makes of one grows too large.
    anyhow::ensure!(
        pattern.len() <= LONGEST_PATH,
        "the path or glob is over the limit of {LONGEST_PATH} bytes"
    );
    let glob = GlobBuilder::new(pattern).literal_separator(true).backslash_escape(true).build()?;
    Ok(glob.compile_matcher())
}

pub fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?', '[', '{'])
}
