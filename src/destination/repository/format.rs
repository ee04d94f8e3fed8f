//! What apt and dnf each say for themselves, and what they are given to say it with.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, bail, ensure};

use super::keys::RepositoryKeys;
use super::spool::ListFolder;
use crate::destination::files::transfer::PublishedFile;
use crate::model::manifest::{Artifact, PackageType};
use crate::remote::{Folder, Life};
use crate::support::digest::Digest;
use crate::support::http::Content;

pub trait IndexFormat: Send + Sync {
    fn manager(&self) -> &'static str;
    fn package_type(&self) -> PackageType;
    /// The signed file that names all the lists.
    fn entry_point(&self) -> String;
    /// What tells its list from the others that the entry point names.
    fn list_name(&self) -> String {
        self.entry_point()
    }
    /// Its text. None if it is missing or cut short. Fails if it can't be trusted.
    fn read_entry(&self, reading: &mut ListReading) -> Result<Option<String>>;
    /// The lists that an entry point's text names. An empty text is a new repository's.
    fn read_lists(
        &self,
        reading: &mut ListReading,
        entry: &str,
    ) -> Result<Box<dyn PackageList + '_>>;
    /// The name of the file that sets a client up, if the repository serves one.
    fn client_file(&self, _name: &str) -> Option<String> {
        None
    }
    /// That file's text, with what else its `old` one held. `checks_packages` says whether clients are to refuse an unsigned package.
    fn client_text(
        &self,
        _address: &RepositoryAddress,
        _checks_packages: bool,
        _old: &str,
    ) -> String {
        String::new()
    }
    /// Whether such a text has clients refuse an unsigned package.
    fn checks_packages(&self, _name: &str, _client_text: &str) -> bool {
        false
    }
    /// The lines that such a text lacks, and that a client needs to find and trust the repository.
    fn lost_client_settings(&self, _address: &RepositoryAddress, _text: &str) -> Vec<String> {
        Vec::new()
    }
    fn instructions(&self, address: &RepositoryAddress, packages: &str) -> Vec<String>;
}

/// The packages of a repository, each as it was written, whoever wrote it.
pub trait PackageList {
    fn listed(&self) -> Vec<&OnOffer>;
    fn add(&mut self, offer: &Offer, file: &Path) -> Result<()>;
    fn remove(&mut self, hrefs: &BTreeSet<String>);
    fn files(&mut self, writing: &ListWriting) -> Result<NewLists>;
}

/// A package that a list has.
pub struct OnOffer {
    pub identity: String,
    pub href: String,
    pub sha256: Option<Digest>,
}

/// A package of a published version, as a list is to have it.
pub struct Offer {
    pub identity: String,
    pub href: String,
    pub file: Artifact,
    /// The version's files that would do in its place.
    pub others: Vec<Digest>,
}

/// What a list has at most one package for.
pub fn identity(name: &str, version: &str, architecture: &str) -> String {
    format!("{name} {} for {architecture}", version.strip_prefix("0:").unwrap_or(version))
}

/// Those of an [`identity`].
pub fn name_and_epoch(identity: &str) -> (&str, u64) {
    let (name, rest) = identity.split_once(' ').unwrap_or((identity, ""));
    (name, rest.split_once(':').and_then(|(epoch, _)| epoch.parse().ok()).unwrap_or(0))
}

/// How one project's users know the repository.
pub struct RepositoryAddress {
    /// What their machines call it.
    pub name: String,
    /// Without a final `/`.
    pub url: String,
}

pub fn key_file(name: &str) -> String {
    format!("{name}-key.asc")
}

/// One look at a repository's lists, and what it has found wrong so far.
pub struct ListReading<'a> {
    pub folder: &'a Folder,
    pub keys: &'a RepositoryKeys,
    pub trusts_unsigned: bool,
    /// The entry points that the ledger vouches for.
    pub vouched: &'a [Digest],
    pub scratch: &'a ListFolder,
    /// What clients may miss. Writing the lists again mends it.
    pub damage: Vec<String>,
    /// Some lists are lost for good, and the user has agreed to go on without them.
    pub has_given_up: bool,
}

impl ListReading<'_> {
    /// For a list that none of the keys has signed.
    pub fn require_trust(&self, name: &str) -> Result<()> {
        ensure!(self.keys.can_sign(), "{name} is not signed with a key that users get");
        ensure!(
            self.trusts_unsigned,
            "{name} at {} is not signed with this key, so anyone who can write there may have added \
             packages; if an earlier key of yours signed it, add that to `former_keys`, and if \
             another tool wrote it, check its packages and run again with --trust-unsigned",
            self.folder.place()
        );
        Ok(())
    }

    /// For a list of which no copy is left.
    pub fn give_up(&mut self, name: &str) -> Result<()> {
        let problem = format!("{name} is missing, or not the one that was signed");
        if !self.trusts_unsigned {
            bail!(
                "{problem}; put it back, or check the packages at {} and publish with \
                 --trust-unsigned, which lists this project's versions anew and no others",
                self.folder.place()
            );
        }
        self.damage.push(problem);
        self.has_given_up = true;
        Ok(())
    }

    /// Notes a file that clients read, unless it is there, and at this size where one is known.
    pub fn require_file(&mut self, name: &str, size: Option<u64>) -> Result<()> {
        let is_whole = |found: Option<u64>| size.zip(found).is_none_or(|(a, b)| a == b);
        if !self.folder.stat(name)?.is_some_and(|file| is_whole(file.size)) {
            self.note_damage(name);
        }
        Ok(())
    }

    pub fn note_damage(&mut self, name: &str) {
        let problem = format!("{name} is missing or damaged; publish again to mend it");
        if !self.damage.contains(&problem) {
            self.damage.push(problem);
        }
    }
}

pub struct ListWriting<'a> {
    pub address: &'a RepositoryAddress,
    pub keys: &'a RepositoryKeys,
    pub scratch: &'a ListFolder,
    /// The date that the lists get.
    pub now: i64,
}

pub struct NewLists {
    /// In the order to write them. The fixed ones are named after their content.
    pub files: Vec<PublishedFile>,
    /// The entry point's text.
    pub entry: String,
    /// The fixed files that it names and an earlier change wrote.
    pub kept: BTreeSet<String>,
}

pub fn fixed(name: String, content: Content) -> PublishedFile {
    PublishedFile { name, content, life: Life::Fixed }
}

pub fn changing(name: &str, text: impl Into<Vec<u8>>) -> PublishedFile {
    PublishedFile::changing(name, Content::bytes(text))
}
