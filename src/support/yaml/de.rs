//! Reads typed values from the YAML tree.
//!
//! The type decides what a scalar is, so `1.10` can be text. Keys and choices match in any letter
//! case and with `-` for `_`, one value stands for a list of one, an empty value means "not set",
//! and `x-` keys are left for anchors. Unknown keys are always refused, with their near miss.

use std::fmt;

use serde::de::{self, Deserializer, IntoDeserializer, Visitor};

use super::wrappers::{self, AT, SHORT};
use super::{Node, Place, Value};
use crate::support::error::suggest;

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub place: Option<Place>,
    pub message: String,
}

impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self { place: None, message: message.to_string() }
    }

    fn missing_field(field: &'static str) -> Self {
        Self::custom(format_args!("`{field}` is missing; add it"))
    }

    fn duplicate_field(field: &'static str) -> Self {
        Self::custom(format_args!("`{field}` is set twice; keep one"))
    }
}

type Result<T> = std::result::Result<T, Error>;

/// The words that any YAML reader may take for true or false.
pub fn boolean(word: &str) -> Option<bool> {
    match word.to_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}

/// A key in its usual spelling.
pub fn plain_key(written: &str) -> String {
    written.trim().to_lowercase().replace('-', "_")
}

fn spelled_alike(written: &str, name: &str) -> bool {
    plain_key(written) == plain_key(name)
}

impl Node {
    fn refuse<T>(&self, message: impl fmt::Display) -> Result<T> {
        Err(Error { place: Some(self.place.clone()), message: message.to_string() })
    }

    /// Gives an error this node's place, unless a deeper node gave it one.
    fn locate<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| Error {
            place: error.place.or_else(|| Some(self.place.clone())),
            ..error
        })
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        let found = match &self.value {
            Value::Null => {
                "nothing; write \"\" for empty text, and put quotes around `null` and `~`"
                    .to_owned()
            }
            Value::Text(text) => format!("`{text:.60}`"),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) if self.place.text.contains("{{") => {
                "a map; put quotes around a value that starts with `{{`".to_owned()
            }
            Value::Map(_) => "a map".to_owned(),
        };
        self.refuse(format_args!("expected {what}, found {found}"))
    }

    fn scalar(&self, what: &str) -> Result<&str> {
        self.text().map_or_else(|| self.expected(what), Ok)
    }

    fn pairs(&self) -> Result<&[(Node, Node)]> {
        match &self.value {
            Value::Map(pairs) => Ok(pairs),
            Value::Null => Ok(&[]),
            _ => self.expected("a map of `key: value` lines"),
        }
    }

    fn choose(&self, what: &str, names: &'static [&'static str]) -> Result<&'static str> {
        let written = self.scalar(&format!("a {what}"))?;
        match names.iter().find(|name| spelled_alike(written, name)) {
            Some(name) => Ok(name),
            None if what == "key"
                && written.contains(' ')
                && self.place.text.trim_start().starts_with('-') =>
            {
                self.refuse(format_args!(
                    "`{written}` is read as a key; put quotes around a value that holds `: `"
                ))
            }
            None => {
                self.refuse(format_args!("unknown {what} `{written}`; {}", suggest(written, names)))
            }
        }
    }
}

/// Map and list access that places the errors of `try_from` types, which arise after the
/// deserializer has returned.
struct Located<'de, I> {
    items: I,
    value: Option<&'de Node>,
}

impl<'de, I: Iterator<Item = &'de Node>> de::SeqAccess<'de> for Located<'de, I> {
    type Error = Error;

    fn next_element_seed<S: de::DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>> {
        self.items.next().map(|node| node.locate(seed.deserialize(node))).transpose()
    }
}

impl<'de, I> de::MapAccess<'de> for Located<'de, I>
where
    I: Iterator<Item = (&'de str, &'de Node)>,
{
    type Error = Error;

    fn next_key_seed<S: de::DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some((key, value)) = self.items.next() else { return Ok(None) };
        self.value = Some(value);
        value.locate(seed.deserialize(key.into_deserializer())).map(Some)
    }

    fn next_value_seed<S: de::DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let node = self.value.take().ok_or_else(|| de::Error::custom("a value without a key"))?;
        node.locate(seed.deserialize(node))
    }
}

fn located<'de, I: IntoIterator>(items: I) -> Located<'de, I::IntoIter> {
    Located { items: items.into_iter(), value: None }
}

macro_rules! integers {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
            match self.scalar("a whole number")?.trim().parse() {
                Ok(number) => self.locate(visitor.visit_i64(number)),
                Err(_) => self.expected("a whole number"),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for &'de Node {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match &self.value {
            Value::Null => self.locate(visitor.visit_unit()),
            Value::Text(_) => self.deserialize_str(visitor),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Map(_) => self.deserialize_map(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.scalar("true or false")?.trim() {
            digit @ ("0" | "1") => visitor.visit_bool(digit == "1"),
            word => boolean(word)
                .map_or_else(|| self.expected("true or false"), |value| visitor.visit_bool(value)),
        }
    }

    integers!(deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_i32 deserialize_i64);

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let text = self.scalar("text")?;
        let first = self.place.text.chars().nth(self.place.column.saturating_sub(1));
        if matches!(first, Some('“' | '‘')) && text.ends_with(['”', '’']) {
            return self.refuse("curly quotes would be part of the value; use straight ones, or put those around them");
        }
        self.locate(visitor.visit_str(text))
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.value {
            Value::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &str,
        visitor: V,
    ) -> Result<V::Value> {
        self.locate(match (name, &self.value) {
            (AT, _) => wrappers::with_place(&self.place, || visitor.visit_newtype_struct(self)),
            (SHORT, Value::Text(_) | Value::List(_)) => {
                visitor.visit_newtype_struct(FirstField(self))
            }
            _ => visitor.visit_newtype_struct(self),
        })
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let items = match &self.value {
            Value::Null => &[],
            Value::List(items) => items.as_slice(),
            _ => std::slice::from_ref(self),
        };
        let mut read = self.locate(visitor.visit_seq(located(items)));
        if let (Err(error), Some(text)) = (&mut read, self.text())
            && text.contains(',')
            && error.message.starts_with(&format!("`{text}`"))
        {
            error.message = format!("`{text}` is read as one value; write a list as [{text}]");
        }
        read
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if matches!(self.pairs()?, [(Node { value: Value::Map(_), .. }, _)]) {
            return self.expected("text");
        }
        let entry = |(key, value): &'de (Node, Node)| Ok((key.scalar("a key")?, value));
        let entries: Vec<_> = self.pairs()?.iter().map(entry).collect::<Result<_>>()?;
        self.locate(visitor.visit_map(located(entries)))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        let mut entries = Vec::new();
        for (key, value) in self.pairs()? {
            if !key.scalar("a key")?.to_lowercase().starts_with("x-") {
                let field = key.choose("key", fields)?;
                entries.extend((!matches!(value.value, Value::Null)).then_some((field, value)));
            }
        }
        self.locate(visitor.visit_map(located(entries)))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        self.locate(visitor.visit_enum(self.choose("choice", variants)?.into_deserializer()))
    }

    serde::forward_to_deserialize_any! {
        i8 i16 f32 f64 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

/// A struct's short form: the node is the value of its first field.
struct FirstField<'de>(&'de Node);

impl<'de> Deserializer<'de> for FirstField<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.0.deserialize_any(visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        visitor.visit_map(located(fields.first().map(|field| (*field, self.0))))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit
        unit_struct newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
