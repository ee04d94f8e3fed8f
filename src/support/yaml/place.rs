//! Where a value stood in its file, and messages that show that line.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::support::error::usage;
use crate::support::files::shown;

/// A position in a file, with enough of its line to show.
#[derive(Clone, Debug, Default)]
pub struct Place {
    pub(super) file: Arc<PathBuf>,
    pub line: usize,
    pub(super) column: usize,
    pub(super) text: Arc<str>,
}

impl Place {
    /// The folder that paths written here are relative to.
    pub fn dir(&self) -> &Path {
        self.file.parent().unwrap_or(Path::new(""))
    }

    /// A message about this place, with its line below.
    pub fn message(&self, message: impl fmt::Display) -> String {
        let Self { file, line, column, text } = self;
        if *line == 0 {
            return format!("{message:#}");
        }
        let mut shown = format!("{}:{line}:{column}: {message:#}\n{line:>5} | {text}", shown(file));
        if *column <= text.chars().count() {
            shown += &format!("\n      | {:>column$}", "^");
        }
        if let Some(c) = text.chars().find(|c| passes_for_ascii(*c)) {
            shown += &format!(
                "\nthis line holds U+{:04X}, which only looks like ASCII; type it again",
                u32::from(c)
            );
        }
        shown
    }

    /// A configuration error at this place.
    pub fn error(&self, message: impl fmt::Display) -> anyhow::Error {
        usage(self.message(message))
    }
}

pub(super) fn passes_for_ascii(c: char) -> bool {
    (c.is_whitespace() && !c.is_ascii())
        || matches!(c, '\u{200b}' | '‘' | '’' | '“' | '”' | '–' | '\u{ff01}'..='\u{ff5e}')
}
