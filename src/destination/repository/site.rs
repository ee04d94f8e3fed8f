//! Reading one repository, from lists that are known to be ours, and writing it in a safe order.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, ensure};

use super::format::{
    IndexFormat, ListReading, ListWriting, NewLists, OnOffer, PackageList, RepositoryAddress,
    changing, key_file,
};
use super::keys::RepositoryKeys;
use super::ledger::{Ledger, LedgerHome};
use super::spool::ListFolder;
use crate::destination::files::transfer::{self, PublishedFile, There};
use crate::remote::{Folder, Life, Patience, Turn};
use crate::sign::openpgp::Keyring;
use crate::support::digest::Digest;

/// Every project and format in a folder takes this one turn.
const TURN: &str = "repositories";
/// Where a server can't list, this file has the name of each repository's ledger.
const LEDGERS: &str = "crossdock-ledgers.txt";

/// A repository, as one project reaches it.
pub struct Site<'a> {
    pub format: &'a dyn IndexFormat,
    pub folder: &'a Folder,
    /// What users' machines call it.
    pub name: &'a str,
    /// The `url` of release.yaml, without a final `/`.
    pub url: Option<String>,
    /// This release.yaml may be an old branch's, so its `url` does not replace a later one.
    pub keeps_address: bool,
    pub keys: RepositoryKeys,
    pub trusts_unsigned: bool,
    /// The ledgers of the other repositories that the folder is likely to have.
    pub siblings: &'a [String],
}

/// A repository at one moment.
pub struct SiteState<'a> {
    pub ledger: Ledger,
    pub list: Box<dyn PackageList + 'a>,
    /// As in [`ListReading`].
    pub damage: Vec<String>,
    pub has_given_up: bool,
    has_both_ledgers: bool,
    entry: String,
    scratch: ListFolder,
}

/// The names of the two copies of a repository's ledger.
pub fn ledger_names(format: &dyn IndexFormat) -> [String; 2] {
    let entry_point = format.entry_point();
    let beside = entry_point.rsplit_once('/').map_or("", |(folder, _)| folder);
    [
        format!("{beside}/crossdock-ledger.asc"),
        format!("crossdock-ledger-{}.asc", beside.replace('/', "-")),
    ]
}

impl SiteState<'_> {
    pub fn by_identity(&self) -> HashMap<&str, &OnOffer> {
        self.list.listed().into_iter().map(|it| (&*it.identity, it)).collect()
    }
}

impl<'a> Site<'a> {
    pub fn ledger_home(&self) -> LedgerHome<'_> {
        LedgerHome { folder: self.folder, names: ledger_names(self.format), keys: &self.keys }
    }

    pub fn take_turn(&self) -> Result<Turn> {
        Turn::take(self.folder, TURN, Patience::Wait)?.widen(self.folder, TURN)
    }

    pub fn ledger(&self) -> Result<Ledger> {
        Ok(Ledger::load(&self.ledger_home())?.0)
    }

    pub fn store(&self, ledger: &mut Ledger) -> Result<()> {
        ledger.store(&self.ledger_home())
    }

    /// Several projects share it, so only one that has a `url` changes it.
    fn asked_address(&self, ledger: &Ledger) -> Option<String> {
        match (&self.url, &ledger.address) {
            (Some(own), Some(_)) if !self.keeps_address => Some(own.clone()),
            (own, stored) => stored.clone().or(own.clone()),
        }
    }

    pub fn address(&self, ledger: &Ledger) -> Result<RepositoryAddress> {
        let url = self.asked_address(ledger).or_else(|| self.folder.url(""));
        let url = url.context("a repository in a bucket needs the `url` that users reach it at")?;
        Ok(RepositoryAddress {
            name: self.name.to_owned(),
            url: url.trim_end_matches('/').to_owned(),
        })
    }

    /// Outside a turn, another run may be halfway through a change, so a failure gets a second try.
    pub fn read(&self) -> Result<SiteState<'a>> {
        self.read_once().or_else(|_| self.read_once())
    }

    fn read_once(&self) -> Result<SiteState<'a>> {
        let (ledger, lost_copies) = Ledger::load(&self.ledger_home())?;
        // A former key signs the lists too, so an old release.yaml could take the new one away again.
        if let Some(signer) = ledger.signer()
            && self.keys.can_sign()
            && !self.trusts_unsigned
        {
            ensure!(
                self.keys.trusted.fingerprints().contains(signer),
                "its key has changed to {signer}, which this release.yaml lacks; take `key` and \
                 `former_keys` from the one that changed it"
            );
        }
        let scratch = ListFolder::new()?;
        let mut reading = ListReading {
            folder: self.folder,
            keys: &self.keys,
            trusts_unsigned: self.trusts_unsigned,
            vouched: &ledger.vouched,
            scratch: &scratch,
            damage: Vec::new(),
            has_given_up: false,
        };
        let entry_point = self.format.entry_point();
        let entry = match (self.format.read_entry(&mut reading)?, &ledger.entry) {
            (Some(entry), _) => entry,
            (None, Some(last)) => {
                reading.note_damage(&entry_point);
                last.clone()
            }
            (None, None) => {
                if ledger.has_shown_lists() || self.has_unreadable_files(&lost_copies)? {
                    reading.give_up(&entry_point)?;
                }
                String::new()
            }
        };
        let list = self.format.read_lists(&mut reading, &entry)?;
        let ListReading { damage, has_given_up, .. } = reading;
        let has_both_ledgers = lost_copies.is_empty();
        Ok(SiteState { ledger, list, damage, has_given_up, has_both_ledgers, entry, scratch })
    }

    /// Whether there was a repository here, though neither its entry point nor a ledger can be read.
    fn has_unreadable_files(&self, lost_ledgers: &[String]) -> Result<bool> {
        let mut names = vec![self.format.entry_point()];
        // The second copy may be cut short by the very first write.
        if let [first, _] = lost_ledgers {
            names.push(first.clone());
            names.extend(self.format.client_file(self.name));
            let others = self.other_ledgers()?;
            if others.is_empty() {
                names.push(key_file(self.name));
            }
            for other in &others {
                let ledger = Ledger::read_copy(&self.ledger_home(), other)?.unwrap_or_default();
                if ledger.neighbours.contains(first) {
                    return Ok(true);
                }
            }
        }
        for name in names {
            if self.folder.stat(&name)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The folder's ledgers of the other format or of another suite, as far as can be told.
    pub fn other_ledgers(&self) -> Result<BTreeSet<String>> {
        let own = ledger_names(self.format);
        let mut names = BTreeSet::from_iter(self.siblings.iter().cloned());
        names.extend(
            self.folder.list("crossdock-ledger-")?.into_iter().flatten().map(|file| file.name),
        );
        names.extend(self.noted_ledgers()?);
        let mut found = BTreeSet::new();
        for name in names {
            if !own.contains(&name) && self.folder.stat(&name)?.is_some() {
                found.insert(name);
            }
        }
        Ok(found)
    }

    /// Those in `LEDGERS`.
    fn noted_ledgers(&self) -> Result<BTreeSet<String>> {
        if self.folder.can_list() {
            return Ok(BTreeSet::new());
        }
        let text =
            String::from_utf8_lossy(&self.folder.read(LEDGERS)?.unwrap_or_default()).into_owned();
        let is_ledger = |name: &&str| name.starts_with("crossdock-ledger-") && !name.contains('/');
        Ok(text.lines().filter(is_ledger).map(String::from).collect())
    }

    fn note_ledger(&self) -> Result<()> {
        let [_, own] = ledger_names(self.format);
        let mut names = self.noted_ledgers()?;
        if self.folder.can_list() || !names.insert(own) {
            return Ok(());
        }
        let text = String::from_iter(names.into_iter().map(|name| name + "\n"));
        transfer::replace(self.folder, &changing(LEDGERS, text))
    }

    /// Whether the lists must be written again, though they are to name the same packages.
    pub fn is_stale(&self, state: &SiteState) -> Result<bool> {
        let url = self.address(&state.ledger)?.url;
        Ok(!state.damage.is_empty()
            || !state.has_both_ledgers
            || !state.ledger.is_settled(&self.ledger_home(), &url))
    }

    /// Whether users' machines are set up to refuse an unsigned package. None if they have no such setting yet.
    pub fn checks_packages(&self) -> Result<Option<bool>> {
        let Some(name) = self.format.client_file(self.name) else { return Ok(None) };
        let text = self.folder.read(&name)?;
        Ok(text.map(|text| self.format.checks_packages(self.name, &String::from_utf8_lossy(&text))))
    }

    /// Of the files that clients are set up from, those that are not as they should be.
    pub fn stale_settings(
        &self,
        ledger: &Ledger,
        checks_packages: bool,
    ) -> Result<Vec<PublishedFile>> {
        let own = key_file(self.name);
        let keys = self.keys.trusted.public_text()?;
        let mut files = vec![changing(&own, keys.clone())];
        if let Some(name) = self.format.client_file(self.name) {
            let old =
                String::from_utf8_lossy(&self.folder.read(&name)?.unwrap_or_default()).into_owned();
            let text = self.format.client_text(&self.address(ledger)?, checks_packages, &old);
            files.push(changing(&name, text));
        }
        // The other projects' users read the same lists, and so need a new key too.
        for name in ledger.key_files.iter().filter(|name| **name != own) {
            let Some(theirs) = self.folder.read(name)? else { continue };
            let known = Keyring::read(&theirs).unwrap_or_default().fingerprints();
            if !self.keys.signers().iter().all(|signer| known.contains(signer)) {
                files.push(changing(name, [keys.as_bytes(), &theirs].concat()));
            }
        }
        self.unlike(files)
    }

    fn unlike(&self, files: Vec<PublishedFile>) -> Result<Vec<PublishedFile>> {
        let mut unlike = Vec::new();
        for file in files {
            if transfer::what_is_there(self.folder, &file.name, &file.content)? != There::Same {
                unlike.push(file);
            }
        }
        Ok(unlike)
    }

    /// Writes `settings`, and then the lists as `state` has them. Call it within the turn.
    pub fn write(&self, state: SiteState, settings: Vec<PublishedFile>) -> Result<()> {
        let SiteState { mut ledger, mut list, entry: old_entry, scratch, .. } = state;
        let home = self.ledger_home();
        let address = self.address(&ledger)?;
        let now = ledger.next_time(&home)?;
        let writing = ListWriting { address: &address, keys: &self.keys, scratch: &scratch, now };
        let NewLists { files, entry, kept: mut in_use } = list.files(&writing)?;
        let lists = files.iter().filter(|file| file.life == Life::Fixed).map(|file| &file.name);
        in_use.extend(lists.clone().cloned());
        ledger.vouched.push(Digest::of(&entry));
        ledger.key_files.insert(key_file(self.name));
        ledger.neighbours.extend(self.other_ledgers()?);
        ledger.address = self.asked_address(&ledger);
        self.note_ledger()?;
        ledger.begin(&home, lists, &old_entry, now)?;
        for file in settings.iter().chain(&self.unlike(files)?) {
            transfer::replace(self.folder, file)?;
        }
        // Only now do the lists vouch for these themselves.
        let listed = BTreeSet::from_iter(list.listed().into_iter().filter_map(|it| it.sha256));
        ledger.withdrawn.retain(|digest| !listed.contains(digest));
        ledger.end(&home, entry, &in_use, &address.url)
    }
}
