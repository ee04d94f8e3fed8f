//! Small helpers for text: joining, tables, globs, and types that are stored as strings.

use std::fmt::Display;

use globset::{GlobBuilder, GlobMatcher};

/// Gives a `Display + FromStr` type the conversions that `#[serde(try_from, into)]` needs.
macro_rules! as_string {
    ($name:ty) => {
        impl TryFrom<String> for $name {
            type Error = anyhow::Error;

            fn try_from(text: String) -> anyhow::Result<Self> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> String {
                value.to_string()
            }
        }
    };
}
pub(crate) use as_string;

pub fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// Rows as aligned columns, a line each.
pub fn table(rows: &[Vec<String>]) -> String {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max()
    };
    let widths: Vec<usize> = (0..columns).filter_map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:width$}"));
        format!("{}\n", join(cells, "  ").trim_end())
    };
    rows.iter().map(line).collect()
}

/// A glob in which `*` stops at `/`, the same on every host.
pub fn glob(pattern: &str) -> anyhow::Result<GlobMatcher> {
    // globset panics where the expression that it makes of one grows too large.
    const LONGEST: usize = crate::limit::LONGEST_PATH;
    anyhow::ensure!(
        pattern.len() <= LONGEST,
        "the path or glob is over the limit of {LONGEST} bytes"
    );
    let glob = GlobBuilder::new(pattern).literal_separator(true).backslash_escape(true).build()?;
    Ok(glob.compile_matcher())
}

pub fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?', '[', '{'])
}
