//! What a step did last time: its key, what it read and wrote, and its result.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Blob, Places, Readings};
use crate::support::digest::Digest;
use crate::support::files::slashed;
use crate::support::secrets;

/// What is known before a step runs and can change its result, in named parts so that a rerun can
/// say which one changed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Key {
    parts: BTreeMap<String, Digest>,
    #[serde(skip)]
    places: Arc<Places>,
}

impl Key {
    pub(super) fn new(places: Arc<Places>) -> Self {
        Self { parts: BTreeMap::new(), places }
    }

    pub fn with(self, part: impl Into<String>, value: &impl Serialize) -> Result<Self> {
        self.with_private(part, value, false)
    }

    /// A private part matches only on the machine that made it.
    pub fn with_private(
        mut self,
        part: impl Into<String>,
        value: &impl Serialize,
        is_private: bool,
    ) -> Result<Self> {
        let digest = self.places.digest(serde_json::to_string(value)?, is_private);
        self.parts.insert(part.into(), digest);
        Ok(self)
    }

    pub fn with_variables<'a>(
        self,
        variables: impl IntoIterator<Item = (&'a String, &'a String)>,
    ) -> Result<Self> {
        variables.into_iter().try_fold(self, |key, (name, value)| {
            key.with_private(format!("the variable {name}"), value, secrets::is_secret(name))
        })
    }

    pub fn digest(&self) -> Result<Digest> {
        Digest::of_value(self)
    }

    /// The name of a part that is not the same in both.
    pub fn difference<'a>(&'a self, other: &'a Key) -> Option<&'a String> {
        let mut names = self.parts.keys().chain(other.parts.keys());
        names.find(|part| self.parts.get(*part) != other.parts.get(*part))
    }
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub key: Key,
    pub inputs: Readings,
    /// Files in dist/, by name.
    pub(super) outputs: Vec<(String, Digest)>,
    /// Files in the store.
    pub(super) stored: Vec<Blob>,
    /// Why the result may never be reused, if so.
    pub rerun: Option<String>,
    pub value: serde_json::Value,
    #[serde(skip)]
    pub(super) written: Vec<Blob>,
}

impl Record {
    pub fn new(key: Key, value: &impl Serialize) -> Result<Self> {
        Ok(Self {
            key,
            inputs: Readings::new(),
            outputs: Vec::new(),
            stored: Vec::new(),
            rerun: None,
            value: serde_json::to_value(value)?,
            written: Vec::new(),
        })
    }

    /// Marks it as never to be reused, if there is a reason.
    pub fn unless(self, reason: Option<String>) -> Self {
        Self { rerun: self.rerun.or(reason), ..self }
    }

    /// Adds a file in dist/.
    pub fn wrote(mut self, blob: &Blob) -> Result<Self> {
        self.outputs.push((slashed(blob.path.strip_prefix(&self.key.places.out)?), blob.digest));
        self.written.push(blob.clone());
        Ok(self)
    }

    /// Adds files in the store.
    pub fn stored<'a>(mut self, blobs: impl IntoIterator<Item = &'a Blob>) -> Self {
        self.stored.extend(blobs.into_iter().cloned());
        self
    }
}

/// Why a step has to run.
pub struct Miss {
    pub reason: String,
    /// Its earlier result, if only files have changed since.
    pub earlier: Option<serde_json::Value>,
}
