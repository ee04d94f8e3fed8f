//! The work folder: what each step did last time, so that it need not do it again.
//!
//! A record holds a step's key, the files that it read and wrote, and its result. The result is
//! trusted only if the record is whole, the key is the same and none of those files has changed.

mod seen;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use seen::{Blob, Seen, Since, changed_since, now};

use crate::digest::Digest;
use crate::error::usage;
use crate::files::{self, shown};
use crate::process::locked;

const DEFAULT_LIMIT_MB: u64 = 4096;

/// Everything besides files that can change a step's result, in named parts so that a rerun can
/// say which one changed. Only digests are kept, so no secret is stored.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Key(BTreeMap<String, Digest>);

impl Key {
    pub fn with(mut self, part: impl Into<String>, value: &impl Serialize) -> Result<Self> {
        self.0.insert(part.into(), Digest::of_value(value)?);
        Ok(self)
    }

    /// The names of the parts that are not the same in both.
    pub fn differences<'a>(&'a self, other: &'a Key) -> impl Iterator<Item = &'a String> {
        let gone = other.0.keys().filter(|part| !self.0.contains_key(*part));
        self.0
            .iter()
            .filter(|(part, digest)| other.0.get(*part) != Some(digest))
            .map(|(part, _)| part)
            .chain(gone)
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Record {
    pub key: Key,
    pub inputs: Vec<Seen>,
    pub outputs: Vec<Seen>,
    /// Why the result may never be reused, if so.
    pub rerun: Option<String>,
    pub time: Duration,
    pub value: serde_json::Value,
}

impl Record {
    pub fn new(key: Key, value: &impl Serialize) -> Result<Self> {
        Ok(Self { key, value: serde_json::to_value(value)?, time: now(), ..Self::default() })
    }

    pub fn wrote<'a>(mut self, blobs: impl IntoIterator<Item = &'a Blob>) -> Result<Self> {
        self.outputs = blobs.into_iter().map(Seen::written).collect::<Result<_>>()?;
        Ok(self)
    }
}

/// Why a step has to run.
#[derive(Default)]
pub struct Miss {
    pub reason: String,
    /// A tool that goes by mtimes would not notice: an input changed and kept an old time, or an
    /// output was damaged.
    pub hidden: bool,
    pub previous: Option<Record>,
}

pub struct Cache {
    pub dir: PathBuf,
    /// Tells builds of crossdock apart, as each may pack or check differently.
    program: String,
    limit: u64,
    used: Mutex<HashSet<PathBuf>>,
    turns: Mutex<BTreeMap<String, Arc<Mutex<()>>>>,
    _lock: std::fs::File,
}

impl Cache {
    /// Opens the folder for this process alone.
    pub fn open(dir: &Path) -> Result<Self> {
        fs_err::create_dir_all(dir)
            .context("cannot make the work folder; set CROSSDOCK_WORK_DIR to another")?;
        let (ignore, lock) = (dir.join(".gitignore"), dir.join("crossdock.lock"));
        if !lock.exists() && fs_err::read_dir(dir)?.next().is_some() && !dir.ends_with(".crossdock")
        {
            return Err(usage(format!(
                "{} holds other files; set CROSSDOCK_WORK_DIR to an empty folder",
                shown(dir)
            )));
        }
        let lock = files::lock(&lock, "this checkout")
            .context("cannot write in the work folder; set CROSSDOCK_WORK_DIR to another")?;
        if !ignore.exists() {
            files::write(&ignore, "*\n")?;
        }
        let limit_mb = match std::env::var("CROSSDOCK_CACHE_LIMIT_MB") {
            Ok(text) => text
                .parse()
                .map_err(|_| usage("CROSSDOCK_CACHE_LIMIT_MB must be a whole number"))?,
            Err(_) => DEFAULT_LIMIT_MB,
        };
        let program = format!(
            "{} {}",
            env!("CARGO_PKG_VERSION"),
            fs_err::metadata(std::env::current_exe()?)?.len()
        );
        let limit = limit_mb.saturating_mul(1 << 20);
        Ok(Self {
            dir: dir.to_owned(),
            program,
            limit,
            used: Mutex::default(),
            turns: Mutex::default(),
            _lock: lock,
        })
    }

    fn record_path(&self, id: &str) -> PathBuf {
        self.dir.join("records").join(Digest::of(id).to_string())
    }

    /// Any stored value. None if it is missing or damaged.
    pub fn read<T: DeserializeOwned>(&self, id: &str) -> Option<T> {
        let text = std::fs::read_to_string(self.record_path(id)).ok()?;
        let (digest, json) = text.split_once('\n')?;
        (Digest::of(json).to_string() == digest).then(|| serde_json::from_str(json).ok())?
    }

    pub fn write(&self, id: &str, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(value)?;
        files::write(&self.record_path(id), format!("{}\n{json}", Digest::of(&json)))
    }

    /// A key that already covers crossdock itself.
    pub fn key(&self) -> Key {
        Key([("crossdock".to_owned(), Digest::of(&self.program))].into())
    }

    pub fn lookup<T: DeserializeOwned>(&self, id: &str, key: &Key) -> Result<Result<T, Miss>> {
        let Some(mut record) = self.read::<Record>(id) else {
            return Ok(Err(Miss { reason: "it has no earlier result".into(), ..Miss::default() }));
        };
        let (mut reason, mut hidden, mut touched) = (None, false, false);
        let inputs = record.inputs.iter_mut().map(|seen| (seen, true));
        for (seen, is_input) in inputs.chain(record.outputs.iter_mut().map(|seen| (seen, false))) {
            match seen.since()? {
                Since::Untouched => {}
                Since::Touched(again) => (*seen, touched) = (again, true),
                Since::Changed(modified) => {
                    hidden |= modified.is_some_and(|modified| !is_input || modified < record.time);
                    let how = if modified.is_some() { "changed" } else { "is gone" };
                    reason.get_or_insert_with(|| format!("{} {how}", shown(&seen.path)));
                }
            }
        }
        let changed = key.differences(&record.key).next().map(|part| format!("{part} changed"));
        let Some(reason) = reason.or(record.rerun.clone()).or(changed) else {
            if touched {
                self.write(id, &record)?;
            }
            let unreadable =
                |_| Miss { reason: "its earlier result is unreadable".into(), ..Miss::default() };
            return Ok(serde_json::from_value(record.value).map_err(unreadable));
        };
        Ok(Err(Miss { reason, hidden, previous: Some(record) }))
    }

    /// A file's digest, read again only if the file was touched.
    pub fn blob(&self, path: &Path) -> Result<Blob> {
        const QUICKER_TO_READ: u64 = 32 << 10;
        if fs_err::metadata(path)?.len() < QUICKER_TO_READ {
            return Seen::now(path)?.blob();
        }
        let id = format!("file {}", path.display());
        let seen = match self
            .read::<Seen>(&id)
            .map(|seen| Ok::<_, anyhow::Error>((seen.since()?, seen)))
            .transpose()?
        {
            Some((Since::Untouched, seen)) => return seen.blob(),
            Some((Since::Touched(seen), _)) => seen,
            _ => Seen::now(path)?,
        };
        self.write(&id, &seen)?;
        seen.blob()
    }

    /// A file that is named after what it is made from, made by `make` unless it is there and
    /// whole. These files are what the size limit bounds.
    pub fn stored<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        make: impl FnOnce(&Path) -> Result<(Blob, T)>,
    ) -> Result<(Blob, T)> {
        self.stored_under(name, self.key(), make)
    }

    /// The same for a file whose digest is known, and so serves every version of crossdock.
    pub fn by_digest(
        &self,
        digest: Digest,
        fetch: impl FnOnce(&Path) -> Result<Blob>,
    ) -> Result<Blob> {
        let make = |path: &Path| Ok((fetch(path)?, ()));
        Ok(self.stored_under(&format!("blob-{digest}"), Key::default(), make)?.0)
    }

    fn stored_under<T: Serialize + DeserializeOwned>(
        &self,
        name: &str,
        key: Key,
        make: impl FnOnce(&Path) -> Result<(Blob, T)>,
    ) -> Result<(Blob, T)> {
        let path = self.dir.join("store").join(name);
        // The first to ask makes it, and the rest wait.
        let turn = locked(&self.turns).entry(name.to_owned()).or_default().clone();
        let _turn = locked(&turn);
        let first_use = locked(&self.used).insert(path.clone());
        if let Ok(found) = self.lookup(name, &key)? {
            if first_use {
                let record = std::fs::File::options().write(true).open(self.record_path(name))?;
                record.set_modified(std::time::SystemTime::now())?;
            }
            return Ok(found);
        }
        let made = make(&path)?;
        self.write(name, &Record::new(key, &made)?.wrote([&made.0])?)?;
        Ok(made)
    }

    /// Removes what killed runs left, and the stored files used longest ago, down to the limit.
    pub fn trim(&self) -> Result<()> {
        if !self.dir.join("store").exists() {
            return Ok(());
        }
        let (mut stored, used) = (Vec::new(), locked(&self.used));
        for entry in fs_err::read_dir(self.dir.join("store"))? {
            let entry = entry?;
            let record = self.record_path(&entry.file_name().to_string_lossy());
            let last_used =
                std::fs::metadata(&record).and_then(|metadata| metadata.modified()).ok();
            stored.push((last_used, entry.metadata()?.len(), entry.path(), record));
        }
        stored.sort();
        let mut total: u64 = stored.iter().map(|(_, size, ..)| size).sum();
        for (last_used, size, path, record) in stored {
            if last_used.is_none() || (total > self.limit && !used.contains(&path)) {
                fs_err::remove_file(path)?;
                let _ = std::fs::remove_file(record);
                total -= size;
            }
        }
        Ok(())
    }
}
