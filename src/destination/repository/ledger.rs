//! What crossdock remembers of a repository, in a signed file beside its entry point.
//!
//! It is stored data. A second copy lies at the top of the folder, for the case that the first is
//! lost together with the lists.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::keys::RepositoryKeys;
use crate::destination::files::transfer::{self, PublishedFile};
use crate::remote::Folder;
use crate::support::digest::Digest;
use crate::support::http::Content;
use crate::support::ui;

/// How long a list stays once another has taken its place, for the clients that were reading it.
const GRACE_SECONDS: i64 = 3 * 24 * 60 * 60;
/// How far two publishers' clocks may differ before one of them is taken to be wrong.
const CLOCK_SKEW_SECONDS: i64 = 60;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// The ledger's own name, so that another's can't pass for it.
    name: String,
    /// The address that its lists were written for; none while they are being written.
    url: Option<String>,
    /// The last `url` that a project's release.yaml gave. It holds for the projects without one.
    pub address: Option<String>,
    /// The date of the lists.
    time: i64,
    /// The latest date that they ever had. A wrong clock makes it later than `time`.
    latest_time: i64,
    /// The lists that crossdock wrote, each with when it was replaced; 0 while it is in use.
    written: BTreeMap<String, i64>,
    /// The packages that the key vouches for and the lists lack: a yank took them out, or a backfill
    /// is adding them. They may be listed without a copy on this machine.
    pub withdrawn: BTreeSet<Digest>,
    /// The packages that a yank took out of each list, by the list's name.
    pub taken_out: BTreeMap<String, BTreeSet<String>>,
    /// The last few entry points, whose detached signatures may lag behind them.
    pub vouched: Vec<Digest>,
    /// The text of the entry point after the last finished change, from which a lost one is mended.
    pub entry: Option<String>,
    /// The fingerprints of the keys that signed it.
    signers: Vec<String>,
    /// The files from which each project's users get the keys.
    pub key_files: BTreeSet<String>,
    /// The ledgers of the folder's other repositories, so that a lost one can't pass for a new one.
    pub neighbours: BTreeSet<String>,
}

/// Where a ledger is kept.
pub struct LedgerHome<'a> {
    pub folder: &'a Folder,
    /// The names of its two copies. The second is written first, so one of them is always whole.
    pub names: [String; 2],
    pub keys: &'a RepositoryKeys,
}

fn clock() -> i64 {
    jiff::Timestamp::now().as_second()
}

impl Ledger {
    /// Also gives the names of the copies that are missing or not signed by the keys.
    pub fn load(home: &LedgerHome) -> Result<(Self, Vec<String>)> {
        let mut found = None;
        let mut lost = Vec::new();
        for name in &home.names {
            match Self::read_copy(home, name)?.filter(|copy| copy.name == home.names[0]) {
                Some(copy) => found = found.or(Some(copy)),
                None => lost.push(name.clone()),
            }
        }
        let mut ledger: Self = found.unwrap_or_default();
        // The first ledgers had neither `entry` nor `address`.
        if ledger.entry.is_none() && ledger.address.is_none() {
            ledger.address = ledger.url.clone().filter(|url| !url.starts_with("file:"));
        }
        Ok((ledger, lost))
    }

    /// The ledger in the file `name`. None if it is missing or not signed by the keys.
    pub fn read_copy(home: &LedgerHome, name: &str) -> Result<Option<Self>> {
        let text = home.folder.read(name)?.and_then(|file| home.keys.trusted.open(&file).ok());
        Ok(text.and_then(|text| serde_json::from_str(&text).ok()))
    }

    /// The fingerprint of the `key` that signed the lists last.
    pub fn signer(&self) -> Option<&String> {
        self.signers.first()
    }

    /// Whether crossdock has ever begun to write lists here.
    pub fn has_begun(&self) -> bool {
        self.time > 0
    }

    /// Whether it tells of lists that users have seen.
    pub fn has_shown_lists(&self) -> bool {
        self.url.is_some() || self.written.values().any(|since| *since != 0)
    }

    /// Whether the lists are dated after this machine's clock. apt refuses such a list.
    pub fn is_ahead(&self) -> bool {
        self.time > clock() + CLOCK_SKEW_SECONDS
    }

    /// Whether the last change was finished, for today's address and keys, and by a right clock.
    pub fn is_settled(&self, home: &LedgerHome, url: &str) -> bool {
        // A client that has the list with the later date passes over the present one.
        let is_passed_over = self.time < self.latest_time && self.latest_time < clock();
        self.url.as_deref() == Some(url)
            && self.signers == home.keys.signers()
            && !self.is_ahead()
            && !is_passed_over
    }

    /// Clients pass over a list that is no newer than the one they have.
    pub fn next_time(&self, home: &LedgerHome) -> Result<i64> {
        if self.is_ahead() {
            ui::warn(format_args!(
                "the lists at {} were dated {}, and get this machine's earlier time; if its clock \
                 is the wrong one, set it and run this again",
                home.folder.place(),
                jiff::Timestamp::from_second(self.time)?
            ));
            return Ok(clock());
        }
        if clock() == self.time {
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        Ok(clock().max(self.time + 1))
    }

    /// Notes the lists that are about to be written, and the entry point that they replace.
    pub fn begin<'n>(
        &mut self,
        home: &LedgerHome,
        lists: impl Iterator<Item = &'n String>,
        old_entry: &str,
        now: i64,
    ) -> Result<()> {
        self.written.extend(lists.map(|name| (name.clone(), 0)));
        self.entry = Some(old_entry.to_owned());
        self.url = None;
        self.latest_time = self.latest_time.max(self.time);
        self.time = now;
        self.store(home)
    }

    /// Deletes the lists that were replaced long ago. `in_use` are those that `entry` names.
    pub fn end(
        &mut self,
        home: &LedgerHome,
        entry: String,
        in_use: &BTreeSet<String>,
        url: &str,
    ) -> Result<()> {
        let now = self.time;
        for (name, since) in &mut self.written {
            if in_use.contains(name) {
                *since = 0;
            } else if *since == 0 || *since > now {
                *since = now;
            }
        }
        // A login that may not delete can still publish.
        self.written.retain(|name, since| {
            *since == 0 || *since + GRACE_SECONDS > now || home.folder.remove(name).is_err()
        });
        self.vouched.drain(..self.vouched.len().saturating_sub(2));
        self.entry = Some(entry);
        self.url = Some(url.to_owned());
        self.signers = home.keys.signers();
        self.store(home)
    }

    pub fn store(&mut self, home: &LedgerHome) -> Result<()> {
        self.name.clone_from(&home.names[0]);
        let text = home.keys.clear_sign(&serde_json::to_string_pretty(self)?, self.time)?;
        let content = Content::bytes(text);
        let mut copies =
            home.names.iter().map(|name| PublishedFile::changing(name, content.clone()));
        copies.try_rfold((), |(), copy| transfer::replace(home.folder, &copy))
    }
}
