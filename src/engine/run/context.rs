//! What a running task has at hand: the cache, the job budget and its line of progress.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::{Budget, Progress, Shown};
use crate::engine::cache::{Cache, Checkout, Key, Observer, Record};
use crate::support::digest::Digest;

pub struct Context<'a> {
    pub cache: &'a Cache,
    pub checkout: &'a Checkout<'a>,
    pub budget: &'a Budget,
    pub progress: &'a Progress,
    /// Names the task's record.
    pub id: String,
    pub label: &'a str,
    pub slow: bool,
    /// Why it runs, and its line; empty while it has had nothing to do.
    pub running: OnceLock<(String, Shown)>,
}

impl Context<'_> {
    /// Shows the task as running.
    pub fn start(&self, reason: &str) {
        self.running
            .get_or_init(|| (reason.into(), self.progress.start(self.label, reason, self.slow)));
    }

    /// The task's earlier result, or else that of `make`, which gives the record to keep.
    pub fn cached<T: DeserializeOwned>(
        &self,
        key: Key,
        make: impl FnOnce(Key) -> Result<Record>,
    ) -> Result<T> {
        let variables = BTreeMap::new();
        let observer = &mut Observer::new(self.checkout, &variables);
        self.cached_with(key, observer, |key, _| make(key))
    }

    /// The same, for a task whose inputs include variables or programs on its PATH.
    pub fn cached_with<T: DeserializeOwned>(
        &self,
        key: Key,
        observer: &mut Observer,
        make: impl FnOnce(Key, &mut Observer) -> Result<Record>,
    ) -> Result<T> {
        let record = match self.cache.lookup(&self.id, &key, observer)? {
            Ok(record) => record,
            Err(miss) => {
                self.start(&miss.reason);
                let record = make(key, observer)?;
                self.cache.save(&self.id, &record)?;
                record
            }
        };
        Ok(serde_json::from_value(record.value)?)
    }

    /// A folder that is this step's alone, until the run ends.
    pub fn scratch(&self) -> PathBuf {
        self.cache.dir.join("scratch").join(format!("{:.16}", Digest::of(&self.id).to_string()))
    }

    pub fn detail(&self, text: &str) {
        if let Some((_, shown)) = self.running.get() {
            shown.detail(text);
        }
    }
}
