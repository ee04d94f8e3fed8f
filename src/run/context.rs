//! What a running task has at hand: the cache, the job budget and its line of progress.

use std::path::PathBuf;
use std::sync::OnceLock;

use anyhow::Result;
use serde::de::DeserializeOwned;

use super::{Budget, Progress, Shown};
use crate::cache::{Cache, Key, Miss, Record};
use crate::digest::Digest;

pub struct Context<'a> {
    pub cache: &'a Cache,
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
    /// The task's earlier result, or why it can't be used; then the task shows as running.
    fn lookup<T: DeserializeOwned>(&self, key: &Key) -> Result<Result<T, Miss>> {
        let found = self.cache.lookup(&self.id, key)?;
        if let Err(miss) = &found {
            self.running.get_or_init(|| {
                (miss.reason.clone(), self.progress.start(self.label, &miss.reason, self.slow))
            });
        }
        Ok(found)
    }

    /// The task's earlier result, or else that of `make`, which gives the record to keep.
    pub fn cached<T: DeserializeOwned>(
        &self,
        key: Key,
        make: impl FnOnce(Key, Miss) -> Result<Record>,
    ) -> Result<T> {
        let miss = match self.lookup(&key)? {
            Ok(found) => return Ok(found),
            Err(miss) => miss,
        };
        let record = make(key, miss)?;
        self.cache.write(&self.id, &record)?;
        Ok(serde_json::from_value(record.value)?)
    }

    /// A folder that is this step's alone, below `parent` in the work folder.
    pub fn own_dir(&self, parent: &str) -> PathBuf {
        self.cache.dir.join(parent).join(format!("{:.16}", Digest::of(&self.id).to_string()))
    }

    /// Call before a compiler rewrites its outputs, so that if it is stopped they don't look damaged.
    pub fn forget_outputs(&self, miss: Miss) -> Result<()> {
        let Some(previous) = miss.previous else { return Ok(()) };
        let rerun = Some("the last build did not finish".to_owned());
        self.cache.write(&self.id, &Record { outputs: Vec::new(), rerun, ..previous })
    }

    pub fn detail(&self, text: &str) {
        if let Some((_, shown)) = self.running.get() {
            shown.detail(text);
        }
    }
}
