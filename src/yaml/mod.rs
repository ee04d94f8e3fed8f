//! YAML as a tree that remembers where each value stood and how it was spelled.
//!
//! serde-saphyr parses, and resolves anchors and merges. The tree exists so that `1.10` stays
//! `1.10`, so that files can extend one another, and so that any later error can show its line.

mod de;
mod quote;
mod wrappers;

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

pub use quote::quote;
pub use wrappers::{At, Short};

use crate::error::usage;
use crate::files::shown;

const MOST_BYTES: u64 = 4 << 20;
const MOST_DEPTH: usize = 32;
/// Counted after aliases are expanded.
const MOST_NODES: usize = 200_000;

/// A position in a file, with enough of its line to show.
#[derive(Clone, Debug, Default)]
pub struct Place {
    file: Arc<PathBuf>,
    pub line: usize,
    column: usize,
    text: Arc<str>,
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
        let passes_for_ascii = |c: &char| {
            (c.is_whitespace() && !c.is_ascii())
                || matches!(c, '\u{200b}' | '‘' | '’' | '“' | '”' | '–' | '\u{ff01}'..='\u{ff5e}')
        };
        if let Some(c) = text.chars().find(passes_for_ascii) {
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

#[derive(Clone, Debug)]
pub struct Node {
    pub place: Place,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    /// Any scalar, as it was written.
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    pub fn load(path: &Path) -> Result<Self> {
        let mut text = String::new();
        let file = fs_err::File::open(path).map_err(usage)?;
        file.take(MOST_BYTES + 1).read_to_string(&mut text).map_err(|error| {
            usage(format!("cannot read {}: {error}; it must be a UTF-8 text file", shown(path)))
        })?;
        if text.len() as u64 > MOST_BYTES {
            return Err(usage(format!("{} is over the limit of 4 MiB; shorten it", shown(path))));
        }
        Self::parse(&text, path)
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let source = Source::new(text.trim_start_matches('\u{feff}'), path);
        let options = serde_saphyr::options! {
            strict_booleans: true,
            non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
            budget: serde_saphyr::budget! {
                max_depth: MOST_DEPTH,
                max_nodes: MOST_NODES,
                max_total_scalar_bytes: 4 * MOST_BYTES as usize,
                enforce_alias_anchor_ratio: false,
            },
        };
        match serde_saphyr::from_str_with_options(source.text, options) {
            Ok(raw) => Ok(source.node(raw)),
            Err(error) => Err(source.syntax_error(&error)),
        }
    }

    /// Makes the paths written in files below `from` relative to their counterparts below `to`.
    pub fn relocate(&mut self, from: &Path, to: &Path) {
        if let Ok(rest) = self.place.file.strip_prefix(from) {
            self.place.file = Arc::new(to.join(rest));
        }
        match &mut self.value {
            Value::List(items) => items.iter_mut().for_each(|item| item.relocate(from, to)),
            Value::Map(pairs) => pairs.iter_mut().for_each(|(_, item)| item.relocate(from, to)),
            Value::Null | Value::Text(_) => {}
        }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Reads the tree as `T`, forgiving what people mean unambiguously: see `de`.
    pub fn read<'de, T: Deserialize<'de>>(&'de self) -> Result<T> {
        T::deserialize(self).map_err(|error| match error.place {
            Some(place) => place.error(error.message),
            None => self.place.error(error.message),
        })
    }
}

struct Source<'a> {
    file: Arc<PathBuf>,
    text: &'a str,
    lines: Vec<Arc<str>>,
}

impl<'a> Source<'a> {
    fn new(text: &'a str, path: &Path) -> Self {
        let shorten = |line: &str| line.chars().take(160).collect::<String>().into();
        Self { file: Arc::new(path.to_owned()), text, lines: text.lines().map(shorten).collect() }
    }

    fn place(&self, location: serde_saphyr::Location) -> Place {
        let line = (location.line() as usize).max(1);
        let text = self.lines.get(line - 1).cloned().unwrap_or_default();
        Place { file: self.file.clone(), line, column: (location.column() as usize).max(1), text }
    }

    fn node(&self, raw: Spanned<Raw>) -> Node {
        let value = match raw.value {
            Raw::Null => Value::Null,
            Raw::Text(text) => Value::Text(text),
            Raw::Number(parsed) => {
                let span = raw.defined.span();
                let range = span.byte_offset().zip(span.byte_len());
                let written =
                    range.and_then(|(at, len)| self.text.get(at as usize..(at + len) as usize));
                Value::Text(written.map_or(parsed, str::to_owned))
            }
            Raw::List(items) => Value::List(items.into_iter().map(|raw| self.node(raw)).collect()),
            Raw::Map(pairs) => {
                Value::Map(pairs.into_iter().map(|(k, v)| (self.node(k), self.node(v))).collect())
            }
        };
        Node { place: self.place(raw.defined), value }
    }

    fn syntax_error(&self, error: &serde_saphyr::Error) -> anyhow::Error {
        let said =
            error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
        let said = said.split(" at line ").next().unwrap_or(&said);
        let Some(location) = error.location() else {
            return usage(anyhow!("{}: {said}", shown(&self.file)));
        };
        let place = self.place(location);
        let hint = if error.budget_breach().is_some() || said.contains("recursion limit") {
            format!(
                "; the limits are {MOST_DEPTH} levels, {MOST_NODES} values and 16 MiB of text, aliases expanded"
            )
        } else if place.text.contains("{{") {
            "; put quotes around a value that holds `{{ … }}`".to_owned()
        } else if place.text.contains('\t') {
            "; indent with spaces, not tabs".to_owned()
        } else if place.text.contains('*') {
            "; put quotes around a value that starts with `*`".to_owned()
        } else {
            String::new()
        };
        place.error(format_args!("not valid YAML: {said}{hint}"))
    }
}

enum Raw {
    Null,
    Text(String),
    Number(String),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<Raw>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

impl<'de> Visitor<'de> for RawVisitor {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any YAML value")
    }

    fn visit_unit<E>(self) -> Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_none<E>(self) -> Result<Raw, E> {
        Ok(Raw::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Raw, E> {
        Ok(Raw::Text(value.to_string()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Raw, E> {
        Ok(Raw::Number(value.to_string()))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Raw, E> {
        Ok(Raw::Number(value.to_string()))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Raw, E> {
        Ok(Raw::Number(value.to_string()))
    }

    fn visit_str<E>(self, text: &str) -> Result<Raw, E> {
        Ok(Raw::Text(text.to_owned()))
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut seq: S) -> Result<Raw, S::Error> {
        std::iter::from_fn(|| seq.next_element().transpose())
            .collect::<Result<_, _>>()
            .map(Raw::List)
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Raw, M::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Raw::Map)
    }
}
