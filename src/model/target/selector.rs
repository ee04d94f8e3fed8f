//! Choosing some targets of the matrix, and settings that differ by target.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use anyhow::{Result, bail};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::{TABLE, Target, canonical};
use crate::support::error::suggest;

/// Ordered from the loosest to the most exact.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub enum Selector {
    /// `default` or `*`.
    Any,
    /// An OS, processor or flavour: `windows`, `linux/*`, `*/arm64`, `musl`.
    Word(String),
    Exact(Target),
}

impl Selector {
    pub fn matches(&self, target: &Target) -> bool {
        match self {
            Self::Any => true,
            Self::Word(word) => words(target).any(|own| own == word),
            Self::Exact(exact) => exact == target,
        }
    }

    /// Refuses a selector that can mean no target, known or in `matrix`: it is a typing mistake.
    pub fn check(&self, matrix: &[Target]) -> Result<()> {
        let known = TABLE.iter().filter_map(|row| row.name.parse().ok());
        let targets: Vec<Target> = matrix.iter().cloned().chain(known).collect();
        if targets.iter().any(|target| self.matches(target)) {
            return Ok(());
        }
        let choices: std::collections::BTreeSet<String> = match self {
            Self::Word(_) => targets.iter().flat_map(words).map(str::to_owned).collect(),
            _ => targets.iter().map(Target::to_string).collect(),
        };
        bail!("`{self}` means no target; {}", suggest(&self.to_string(), choices))
    }
}

fn words(target: &Target) -> impl Iterator<Item = &str> {
    [target.os(), target.arch()].into_iter().chain(target.flavour())
}

impl FromStr for Selector {
    type Err = anyhow::Error;

    fn from_str(written: &str) -> Result<Self> {
        let text = written.trim().to_lowercase();
        Ok(match text.trim_start_matches("*/").trim_end_matches("/*") {
            "*" | "default" => Self::Any,
            word if !word.contains(['/', '-']) => Self::Word(canonical(word)),
            _ => Self::Exact(written.parse()?),
        })
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Any => f.write_str("default"),
            Self::Word(word) => f.write_str(word),
            Self::Exact(target) => target.fmt(f),
        }
    }
}

crate::support::text::as_string!(Selector);

/// One value for all targets, or a map from selectors to values.
#[derive(Clone, Debug, Serialize)]
pub struct PerTarget<T>(BTreeMap<Selector, T>);

impl<T> PerTarget<T> {
    pub fn all(value: T) -> Self {
        Self([(Selector::Any, value)].into())
    }

    /// The value of the most exact selector that matches: a target, its flavour, its processor,
    /// its OS, then `default`.
    pub fn get(&self, target: &Target) -> Option<&T> {
        let words: Vec<Selector> = words(target).map(|word| Selector::Word(word.into())).collect();
        let mut order =
            [Selector::Any].into_iter().chain(words).chain([Selector::Exact(target.clone())]);
        order.by_ref().rev().find_map(|selector| self.0.get(&selector))
    }

    pub fn selectors(&self) -> impl Iterator<Item = &Selector> {
        self.0.keys()
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.values_mut()
    }

    pub fn check(&self, matrix: &[Target]) -> Result<()> {
        self.selectors().try_for_each(|selector| selector.check(matrix))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for PerTarget<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);

        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = BTreeMap<Selector, T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("one value, or a map from targets to values")
            }

            fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<Self::Value, E> {
                Ok([(Selector::Any, T::deserialize(text.into_deserializer())?)].into())
            }

            fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Self::Value, M::Error> {
                let mut values = BTreeMap::new();
                while let Some((selector, value)) = map.next_entry::<Selector, T>()? {
                    if values.insert(selector.clone(), value).is_some() {
                        let twice = format!("two keys mean `{selector}`; keep one");
                        return Err(serde::de::Error::custom(twice));
                    }
                }
                Ok(values)
            }
        }

        deserializer.deserialize_any(Either(PhantomData)).map(Self)
    }
}

impl<T: JsonSchema> JsonSchema for PerTarget<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("PerTarget{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let value = generator.subschema_for::<T>();
        json_schema!({ "anyOf": [value, { "type": "object", "additionalProperties": value }] })
    }
}
