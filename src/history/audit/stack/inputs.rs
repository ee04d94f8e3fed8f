//! Reads only the inputs that name a provider. The others are most of an export, and as a tree of
//! values would take many times its size.

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

const KEPT: [&str; 5] = ["version", "pluginDownloadURL", "__internal", "name", "parameterization"];

/// A value whose maps have only the keys in `KEPT`, and whose lists are empty.
#[derive(Default)]
pub struct Pruned(pub Value);

impl<'de> Deserialize<'de> for Pruned {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Pruner).map(Self)
    }
}

struct Pruner;

macro_rules! scalars {
    ($($method:ident $kind:ty),*) => {$(
        fn $method<E>(self, value: $kind) -> Result<Value, E> {
            Ok(value.into())
        }
    )*};
}

impl<'de> Visitor<'de> for Pruner {
    type Value = Value;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("any JSON value")
    }

    scalars!(visit_bool bool, visit_i64 i64, visit_u64 u64, visit_f64 f64, visit_str &str);

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_seq<S: SeqAccess<'de>>(self, items: S) -> Result<Value, S::Error> {
        IgnoredAny.visit_seq(items).map(|_| Value::Array(Vec::new()))
    }

    fn visit_map<M: MapAccess<'de>>(self, mut pairs: M) -> Result<Value, M::Error> {
        let mut kept = Map::new();
        while let Some(key) = pairs.next_key::<String>()? {
            if KEPT.contains(&&*key) {
                kept.insert(key, pairs.next_value::<Pruned>()?.0);
            } else {
                pairs.next_value::<IgnoredAny>()?;
            }
        }
        Ok(kept.into())
    }
}
