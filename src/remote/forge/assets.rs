//! The files of one release as a folder. Its list is remembered, to spare the forge's rate limit.

use std::sync::Mutex;

use anyhow::{Result, ensure};

use crate::remote::{Backend, FileInfo, Life, When, layout};
use crate::support::http::{Cause, Content, Download, Fault, HttpRequest, Reply};
use crate::support::process::locked;

#[derive(Clone)]
pub struct Asset {
    pub entry: FileInfo,
    /// The forge's handle for it; 0 for a mere link, which can't be replaced.
    pub id: u64,
    /// Where its bytes are.
    pub url: String,
    /// False for the partial file that a failed upload leaves on GitHub.
    pub whole: bool,
}

pub trait Assets: Send + Sync {
    /// Whether an upload hides an older file of its name. Not every token may delete there, so a
    /// broken upload may stay.
    const NEWEST_WINS: bool = false;

    fn place(&self) -> String;
    /// Oldest first.
    fn list(&self) -> Result<Vec<Asset>>;
    fn download(&self, asset: &Asset) -> HttpRequest;
    /// One attempt. `None` if the forge has a file of that name.
    fn upload(&self, name: &str, content: &Content) -> Result<Option<Asset>>;
    fn delete(&self, asset: &Asset) -> Result<()>;
    /// Whether two files can't have one name, even for a moment.
    fn has_unique_names(&self) -> bool {
        false
    }
    /// Only where names are unique.
    fn rename(&self, asset: &Asset, _name: &str) -> Result<Asset> {
        Ok(asset.clone())
    }
}

pub struct Attached<A> {
    api: A,
    known: Mutex<Option<Vec<Asset>>>,
}

impl<A: Assets> Attached<A> {
    pub fn new(api: A) -> Self {
        Self { api, known: Mutex::new(None) }
    }

    fn select(&self, wanted: impl Fn(&Asset) -> bool) -> Result<Vec<Asset>> {
        let mut known = locked(&self.known);
        if known.is_none() {
            *known = Some(self.api.list()?);
        }
        Ok(known.iter().flatten().filter(|asset| wanted(asset)).cloned().collect())
    }

    fn find(&self, name: &str) -> Result<Option<Asset>> {
        Ok(self.select(|asset| asset.whole && asset.entry.name == name)?.pop())
    }

    fn delete(&self, unwanted: impl Fn(&Asset) -> bool) -> Result<()> {
        for asset in self.select(unwanted)? {
            self.api.delete(&asset)?;
            locked(&self.known).iter_mut().for_each(|known| known.retain(|it| it.id != asset.id));
        }
        Ok(())
    }

    fn note(&self, asset: &Asset) {
        for known in locked(&self.known).iter_mut() {
            known.retain(|other| other.id != asset.id);
            known.push(asset.clone());
        }
    }

    /// The new file is there before the old one goes.
    fn replace(&self, name: &str, content: &Content) -> Result<bool> {
        self.sweep(name)?;
        let old = self.find(name)?;
        let waits = old.is_some() && self.api.has_unique_names();
        let first = if waits { layout::spare(name) } else { name.to_owned() };
        if let Some(link) = old.filter(|old| old.id == 0) {
            self.api.delete(&link)?;
        }
        let Some(asset) = self.api.upload(&first, content)? else { return Ok(false) };
        ensure!(asset.entry.name == first, "the forge renamed {first} to {}", asset.entry.name);
        self.note(&asset);
        if waits {
            self.remove(name)?;
            self.note(&self.api.rename(&asset, name)?);
        }
        self.sweep(name).map(|()| true)
    }
}

impl<A: Assets> Backend for Attached<A> {
    fn place(&self) -> String {
        self.api.place()
    }

    fn keeps_partial_files(&self) -> bool {
        A::NEWEST_WINS
    }

    fn stat(&self, name: &str) -> Result<Option<FileInfo>> {
        Ok(self.find(name)?.map(|asset| asset.entry))
    }

    fn open(&self, name: &str) -> Result<Option<Download>> {
        let Some(asset) = self.find(name)? else { return Ok(None) };
        let file = self.api.download(&asset).send()?.found()?.map(Reply::download);
        Ok(file.map(|file| Download { revision: None, ..file }))
    }

    fn list(&self, prefix: &str) -> Result<Vec<FileInfo>> {
        *locked(&self.known) = None;
        let assets = self.select(|asset| asset.whole && asset.entry.name.starts_with(prefix))?;
        Ok(assets.into_iter().map(|asset| asset.entry).collect())
    }

    fn put(&self, name: &str, content: &Content, when: &When, _: Life) -> Result<bool> {
        if *when == When::Absent && self.find(name)?.is_some() {
            return Ok(false);
        }
        let written = self.replace(name, content);
        if !matches!(written, Ok(true)) {
            // The forge may have stored some or all of it, so the next attempt looks first.
            *locked(&self.known) = None;
        }
        written
    }

    fn remove(&self, name: &str) -> Result<()> {
        self.delete(|asset| asset.entry.name == name)
    }

    /// Leaves only the newest whole file of that name.
    fn sweep(&self, name: &str) -> Result<()> {
        let (newest, spare) = (self.find(name)?.map(|asset| asset.id), layout::spare(name));
        let is_left =
            |it: &Asset| it.entry.name == spare || (it.entry.name == name && Some(it.id) != newest);
        match self.delete(is_left) {
            Err(error) if Fault::is(&error, Cause::Refused) && A::NEWEST_WINS => Ok(()),
            deleted => deleted,
        }
    }
}
