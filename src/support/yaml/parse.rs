//! From a file's bytes to the tree, within limits, or to an error that names the cause.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use serde::de::{MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_saphyr::Spanned;

use super::place::passes_for_ascii;
use super::{Node, Place, Value};
use crate::support::error::usage;
use crate::support::files::shown;

const MOST_BYTES: u64 = 4 << 20;
const MOST_DEPTH: usize = 32;
/// Counted after aliases are expanded.
const MOST_NODES: usize = 200_000;

impl Node {
    pub fn load(path: &Path) -> Result<Self> {
        let mut bytes = Vec::new();
        let file = fs_err::File::open(path).map_err(usage)?;
        file.take(MOST_BYTES + 1).read_to_end(&mut bytes).map_err(usage)?;
        if bytes.len() as u64 > MOST_BYTES {
            return Err(usage(format!("{} is over the limit of 4 MiB; shorten it", shown(path))));
        }
        // This follows a byte order mark: Windows PowerShell's `>` writes UTF-16.
        let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
        if let Some((before, _)) = text.split_once('\u{fffd}').filter(|_| is_malformed) {
            let (file, line) = (shown(path), before.split('\n').count());
            return Err(usage(format!(
                "{file}:{line}: this line is not UTF-8; save the file as UTF-8"
            )));
        }
        Self::parse(&text, path)
    }

    pub fn parse(text: &str, path: &Path) -> Result<Self> {
        let source = YamlText::new(text.trim_start_matches('\u{feff}'), path);
        let options = serde_saphyr::options! {
            strict_booleans: true,
            reject_unsupported_tags: true,
            non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
            budget: serde_saphyr::budget! {
                max_depth: MOST_DEPTH,
                max_nodes: MOST_NODES,
                max_total_scalar_bytes: 4 * MOST_BYTES as usize,
                enforce_alias_anchor_ratio: false,
            },
        };
        let documents = serde_saphyr::from_multiple_with_options(source.text, options);
        let documents = documents.map_err(|error| source.syntax_error(&error))?;
        let mut documents = documents.into_iter().map(|raw| source.node(raw));
        match (documents.next(), documents.next()) {
            (Some(tree), None) => Ok(tree),
            (None, _) => Ok(Self {
                place: source.place(serde_saphyr::Location::UNKNOWN),
                value: Value::Null,
            }),
            (_, Some(second)) => {
                Err(second.place.error("a second document starts here; remove the `---` above it"))
            }
        }
    }
}

struct YamlText<'a> {
    file: Arc<PathBuf>,
    text: &'a str,
    lines: Vec<Arc<str>>,
}

impl<'a> YamlText<'a> {
    fn new(text: &'a str, path: &Path) -> Self {
        let shorten = |line: &str| line.chars().take(160).collect::<String>().into();
        let lines = text.lines().flat_map(|line| line.split('\r')).map(shorten).collect();
        Self { file: Arc::new(path.to_owned()), text, lines }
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
            Raw::Typed(parsed) => {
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
            return usage(format!("{}: {said}", shown(&self.file)));
        };
        let place = self.place(location);
        let hint = if error.budget_breach().is_some() || said.contains("recursion limit") {
            format!(
                "; the limits are {MOST_DEPTH} levels, {MOST_NODES} values and 16 MiB of text, aliases expanded"
            )
        } else {
            self.hint(&place, said).map(|hint| format!("; {hint}")).unwrap_or_default()
        };
        place.error(format_args!("not valid YAML: {said}{hint}"))
    }

    /// The likely cause. The parser often stumbles a line away from it.
    fn hint(&self, place: &Place, said: &str) -> Option<String> {
        let is_content = |line: &str| !line.trim().is_empty() && !line.trim().starts_with('#');
        let above = (1..place.line)
            .rev()
            .find(|line| self.lines.get(line - 1).is_some_and(|text| is_content(text)));
        let in_line = |line: usize| {
            let text = self.lines.get(line - 1)?;
            let words = text.trim_start_matches([' ', '\t']);
            let lacks_space = |(key, rest): (&str, &str)| {
                key.chars().all(|c| c.is_ascii_alphabetic() || c == '_')
                    && rest.starts_with(|c| !matches!(c, ' ' | '\t' | '/'))
            };
            Some(match words.split_once(':') {
                _ if words.starts_with("```") => {
                    format!("remove the Markdown fence in line {line}")
                }
                _ if words.starts_with("<<<<<<<") => {
                    format!("resolve the merge conflict in line {line}")
                }
                _ if text[..text.len() - words.len()].contains('\t') && is_content(text) => {
                    format!("indent line {line} with spaces, not tabs")
                }
                Some((_, rest)) if rest.starts_with(passes_for_ascii) && line != place.line => {
                    format!("in line {line}, what follows `:` only looks like ASCII; type it again")
                }
                Some(pair) if lacks_space(pair) => format!("put a space after `:` in line {line}"),
                _ => return None,
            })
        };
        let nearby = [Some(place.line), above, Some(place.line + 1)];
        nearby.into_iter().flatten().find_map(in_line).or_else(|| {
            let what = match &*place.text {
                _ if said.contains("tag") => "starts with `!`",
                text if text.contains("{{") => "holds `{{ … }}`",
                text if text.contains('*') => "starts with `*`",
                text if text.matches(": ").count() > 1 && !text.contains('{') => "holds `: `",
                _ => return None,
            };
            Some(format!("put quotes around a value that {what}"))
        })
    }
}

enum Raw {
    Null,
    Text(String),
    /// A number or boolean, whose spelling is to be looked up in the source.
    Typed(String),
    List(Vec<Spanned<Raw>>),
    Map(Vec<(Spanned<Raw>, Spanned<Raw>)>),
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(RawVisitor)
    }
}

struct RawVisitor;

macro_rules! typed {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method<E>(self, value: $kind) -> Result<Raw, E> {
            Ok(Raw::Typed(value.to_string()))
        }
    )*};
}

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

    typed!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64);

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
