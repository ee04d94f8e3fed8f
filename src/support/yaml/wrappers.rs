//! Types that ask the YAML reader for more than a value: its place, or a short form.

use std::borrow::Cow;
use std::cell::RefCell;
use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize};

use super::Place;

pub(super) const AT: &str = "$At";
pub(super) const SHORT: &str = "$Short";

thread_local! {
    /// serde can hand a visitor only plain data, so the place travels beside it.
    static PLACE: RefCell<Place> = RefCell::default();
}

pub(super) fn with_place<T>(place: &Place, visit: impl FnOnce() -> T) -> T {
    PLACE.set(place.clone());
    visit()
}

/// A value, and where it was written.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[serde(transparent)]
#[schemars(inline)]
pub struct At<T> {
    pub value: T,
    #[serde(skip)]
    pub place: Place,
}

impl<T> At<T> {
    pub fn error(&self, message: impl fmt::Display) -> anyhow::Error {
        self.place.error(message)
    }

    /// Puts a failure at this value's place.
    pub fn blame<U>(&self, result: anyhow::Result<U>) -> anyhow::Result<U> {
        result.map_err(|error| self.error(error))
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: fmt::Display> fmt::Display for At<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// A struct that may also be written as just the value of its first field.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Short<T>(pub T);

impl<T> Deref for Short<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

struct Placed<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for Placed<T> {
    type Value = At<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<At<T>, D::Error> {
        let place = PLACE.take();
        Ok(At { value: T::deserialize(inner)?, place })
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(AT, Placed(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Short<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(deserializer.deserialize_newtype_struct(SHORT, Placed(PhantomData))?.value))
    }
}

impl<T: JsonSchema> JsonSchema for Short<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        format!("Short{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let words = generator.subschema_for::<Vec<String>>();
        json_schema!({ "anyOf": [words, generator.subschema_for::<T>()] })
    }
}
