//! The work folder: what each step did last time, so that it need not do it again.
//!
//! It may come from any commit, folder or machine, whole or in part. So a result is trusted only if
//! its record is whole, its key is the same, and all that it read and wrote has the same content.

mod blob;
mod checkout;
mod git_walks;
mod inputs;
mod observer;
mod places;
mod record;
mod repositories;
mod stamps;
mod store;
mod trim;
mod watched;

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use blob::Blob;
pub use checkout::{Checkout, Source};
pub use inputs::{Input, Inputs, Readings};
pub use observer::Observer;
pub use places::Places;
pub use record::{Key, Miss, Record};
pub use stamps::{Stamp, made_since, now, written_at, written_since};
pub use store::DEFLATE_END;
pub use watched::{JobReads, Outside};

use crate::support::digest::Digest;
use crate::support::error::usage;
use crate::support::files::{self, shown};
use stamps::Stamps;

const DEFAULT_LIMIT_MB: u64 = 4096;
const LOCK: &str = "crossdock.lock";
const STAMPS: &str = "stamps";

pub struct Cache {
    pub dir: PathBuf,
    pub places: Arc<Places>,
    /// Covers crossdock itself, as each build of it may compile, pack or check differently.
    key: Key,
    limit: u64,
    stamps: Stamps,
    /// What each step of this run needs of the work folder, by the step's id.
    needs: Mutex<BTreeMap<String, BTreeSet<String>>>,
    /// The names in the store that this run has asked for.
    used: Mutex<HashSet<String>>,
    turns: Mutex<BTreeMap<String, Arc<Mutex<()>>>>,
    _lock: std::fs::File,
}

impl Cache {
    /// False if something has removed the work folder since it was opened.
    pub fn is_still_there(&self) -> bool {
        self.dir.join(LOCK).exists()
    }

    /// Opens the work folder for this process alone.
    pub fn open(places: Places) -> Result<Self> {
        let (dir, places) = (places.work.clone(), Arc::new(places));
        fs_err::create_dir_all(&dir)
            .context("cannot make the work folder; set CROSSDOCK_WORK_DIR to another")?;
        let ignore = dir.join(".gitignore");
        let lock = dir.join(LOCK);
        // A cache that was restored in part may lack the lock.
        let names = ["records", "store"].into_iter().flat_map(|it| trim::names_in(&dir.join(it)));
        let mut digests =
            names.filter(|name| name.trim_end_matches(store::PACKED).parse::<Digest>().is_ok());
        let is_ours = lock.exists() || dir.ends_with(".crossdock") || digests.next().is_some();
        if !is_ours && fs_err::read_dir(&dir)?.next().is_some() {
            return Err(usage(format!(
                "{} holds other files; set CROSSDOCK_WORK_DIR to an empty folder",
                shown(&dir)
            )));
        }
        let lock = files::lock(&lock, "this checkout")
            .context("cannot write in the work folder; set CROSSDOCK_WORK_DIR to another")?;
        if !std::fs::read(&ignore).is_ok_and(|text| text == b"*\n") {
            files::write(&ignore, "*\n")?;
        }
        let limit_mb = match std::env::var("CROSSDOCK_CACHE_LIMIT_MB") {
            Ok(text) => text
                .parse()
                .map_err(|_| usage("CROSSDOCK_CACHE_LIMIT_MB must be a whole number"))?,
            Err(_) => DEFAULT_LIMIT_MB,
        };
        let mut cache = Self {
            dir,
            key: Key::new(places.clone()),
            places,
            limit: limit_mb.saturating_mul(1 << 20),
            stamps: Stamps::default(),
            needs: Mutex::default(),
            used: Mutex::default(),
            turns: Mutex::default(),
            _lock: lock,
        };
        cache.clear_scratch();
        cache.stamps = cache.read(STAMPS).unwrap_or_default();
        cache.key = cache.key().with("crossdock", &cache.blob(&std::env::current_exe()?)?)?;
        Ok(cache)
    }

    fn record_path(&self, id: &str) -> PathBuf {
        self.dir.join("records").join(Digest::of(id).to_string())
    }

    /// Any stored value. None if it is missing or damaged.
    pub fn read<T: DeserializeOwned>(&self, id: &str) -> Option<T> {
        read_checked(&self.record_path(id))
    }

    pub fn write(&self, id: &str, value: &impl Serialize) -> Result<()> {
        write_checked(&self.record_path(id), value)
    }

    /// A key that already covers crossdock itself.
    pub fn key(&self) -> Key {
        self.key.clone()
    }

    /// The record `id`, if it still holds.
    pub fn lookup(
        &self,
        id: &str,
        key: &Key,
        observer: &mut Observer,
    ) -> Result<Result<Record, Miss>> {
        let miss = |reason: String| Ok(Err(Miss { reason, earlier: None }));
        let Some(record) = self.read::<Record>(id) else {
            return miss("it has no earlier result".into());
        };
        self.need(id, record.stored.iter().map(|blob| blob.digest));
        if let Some(part) = key.difference(&record.key) {
            return miss(format!("{part} changed"));
        }
        if let Some(reason) = record.rerun.clone().or(observer.change(&record.inputs)?) {
            return Ok(Err(Miss { reason, earlier: Some(record.value) }));
        }
        for (name, digest) in &record.outputs {
            let path = self.places.out.join(name);
            if !self.holds(&path, *digest) {
                let how = if path.exists() { "changed" } else { "is gone" };
                return miss(format!("{} {how}", shown(&path)));
            }
        }
        if !record.stored.iter().all(|blob| self.has(blob)) {
            return miss("its earlier result is gone or damaged".into());
        }
        observer.vouch_for(&record.inputs);
        Ok(Ok(record))
    }

    pub fn save(&self, id: &str, record: &Record) -> Result<()> {
        record.written.iter().try_for_each(|blob| self.stamps.wrote(blob))?;
        self.need(id, record.stored.iter().map(|blob| blob.digest));
        self.write(id, record)
    }

    /// A file's digest, read again only if the file was touched.
    pub fn blob(&self, path: &Path) -> Result<Blob> {
        self.stamps.blob(path)
    }

    pub fn holds(&self, path: &Path, digest: Digest) -> bool {
        self.blob(path).is_ok_and(|there| there.digest == digest)
    }

    /// Notes a file whose content is known, so that it need not be read.
    pub fn wrote(&self, blob: &Blob) -> Result<()> {
        self.stamps.wrote(blob)
    }

    /// Ends a run. `whole` is the start of the ids of a project whose every step has just run.
    pub fn close(&self, whole: Option<&str>) -> Result<()> {
        self.trim(whole)?;
        if self.stamps.need_saving() {
            self.write(STAMPS, &self.stamps)?;
        }
        Ok(())
    }
}

/// The value in a file from `write_checked`. None if it is missing or damaged.
pub fn read_checked<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let text = std::fs::read_to_string(path).ok()?;
    let (digest, json) = text.split_once('\n')?;
    (Digest::of(json).to_string() == digest).then(|| serde_json::from_str(json).ok())?
}

/// Writes a value as JSON, after a line with its digest.
pub fn write_checked(path: &Path, value: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string(value)?;
    files::write(path, format!("{}\n{json}", Digest::of(&json)))
}
