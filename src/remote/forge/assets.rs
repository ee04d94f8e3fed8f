//! The files of one release as a folder. A forge is asked for its list once, to spare its rate limit.

use std::sync::Mutex;

use anyhow::{Result, ensure};

use crate::remote::{Backend, FileInfo, Life, When};
use crate::support::http::{Cause, Content, Download, Fault, HttpRequest, Reply};
use crate::support::process::locked;

#[derive(Clone)]
pub struct Asset {
    pub entry: FileInfo,
    /// The forge's handle for it.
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

    fn list(&self, prefix: &str) -> Result<Option<Vec<FileInfo>>> {
        let assets = self.select(|asset| asset.whole && asset.entry.name.starts_with(prefix))?;
        Ok(Some(assets.into_iter().map(|asset| asset.entry).collect()))
    }

    fn put(&self, name: &str, content: &Content, when: &When, _: Life) -> Result<bool> {
        if *when == When::Absent && self.find(name)?.is_some() {
            return Ok(false);
        }
        match self.remove(name) {
            // On GitLab only a maintainer may delete, but of two files the newer is served.
            Err(error) if Fault::is(&error, Cause::Refused) && A::NEWEST_WINS => {}
            removed => removed?,
        }
        let uploaded = self.api.upload(name, content);
        let mut known = locked(&self.known);
        let Ok(Some(asset)) = uploaded else {
            // The forge may have stored some or all of it, so the next attempt looks first.
            *known = None;
            return uploaded.map(|_| false);
        };
        ensure!(asset.entry.name == name, "the forge renamed {name} to {}", asset.entry.name);
        if let Some(known) = known.as_mut() {
            known.retain(|other| other.entry.name != name);
            known.push(asset);
        }
        Ok(true)
    }

    fn remove(&self, name: &str) -> Result<()> {
        for asset in self.select(|asset| asset.entry.name == name)? {
            self.api.delete(&asset)?;
        }
        locked(&self.known).iter_mut().for_each(|known| known.retain(|a| a.entry.name != name));
        Ok(())
    }
}
