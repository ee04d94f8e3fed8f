//! The destinations that take a release's files, written once over a [`Store`].

mod abandon;
mod addition;
mod claim;
mod comparison;
mod contents;
mod deletion;
mod flat;
mod owners;
mod pointers;
mod public;
mod rewrite;
mod signatures;
mod store;
pub(super) mod transfer;
mod trust;
mod turns;
mod upload;

use std::collections::BTreeSet;

use anyhow::{Context, Result};

pub use comparison::check_build;
pub use contents::{dropped_from_only, left_out, takes};
pub use flat::Flat;
pub use store::{
    Deletion, DropClaim, Listing, Published, ShownVersion, Store, Unfinished, note_yank,
};
pub use trust::Signing;

use super::{
    Action, Change, Destination, EarlierRelease, Occasion, Release, Settings, TurnFor, Upload,
};
use crate::model::config::SignEntry;
use crate::model::current::{Holdings, Standing};
use crate::model::manifest::{Artifact, Manifest};
use crate::model::version::Version;
use crate::remote::{Folder, Turn, Web};
use crate::support::yaml::At;
use rewrite::VersionFolder;

pub struct FileDestination {
    pub store: Box<dyn Store>,
    /// The same files, as a user without a login reaches them.
    pub public: Option<Folder>,
    /// `installers.base_url`, if this is the destination whose releases it is to serve.
    installers_url: Option<String>,
    /// Its copies of each version's installers download from itself.
    has_own_installers: bool,
    /// Globs of the archives that it takes; none for all.
    pub only: Vec<At<String>>,
    /// They name the signatures that go with a version.
    signs: Vec<SignEntry>,
}

impl FileDestination {
    /// A place that the command line named, with no settings.
    pub fn at(store: Box<dyn Store>) -> Self {
        Self {
            store,
            public: None,
            installers_url: None,
            has_own_installers: false,
            only: Vec::new(),
            signs: Vec::new(),
        }
    }

    pub(super) fn open(settings: &Settings, store: Box<dyn Store>) -> Result<Box<dyn Destination>> {
        let public = |url: &At<String>| {
            url.blame(Web::anonymous(&settings.web_folder(url)?)).map(Folder::new)
        };
        let public = settings.entry.url.as_ref().map(public).transpose()?;
        let is_named = settings.config.installers.base_url.is_some();
        let serves_installers = settings.is_users && is_named && settings.channel.is_none();
        Ok(Box::new(Self {
            store,
            public,
            installers_url: if serves_installers { settings.base_url.clone() } else { None },
            has_own_installers: settings.has_own_installers,
            only: settings.entry.only.clone(),
            signs: settings.config.sign.iter().map(|it| SignEntry::clone(it)).collect(),
        }))
    }

    pub fn version_in<'a>(
        &'a self,
        folder: &'a Folder,
        project: &'a str,
        version: &'a Version,
    ) -> VersionFolder<'a> {
        VersionFolder { store: &*self.store, folder, project, version }
    }

    /// One in whose `folder` all versions lie side by side.
    pub(super) fn flat(settings: &Settings, folder: Folder) -> Result<Box<dyn Destination>> {
        Self::open(settings, Box::new(Flat::new(settings, folder)?))
    }
}

impl Destination for FileDestination {
    fn place(&self) -> String {
        self.store.place()
    }

    fn turn(&self, project: &str, version: &Version, purpose: TurnFor) -> Result<Option<Turn>> {
        // A forge yanks in one request, and none of the version's files changes.
        if purpose == TurnFor::Yank && self.store.shared_folder().is_none() {
            return Ok(None);
        }
        let Some(folder) = self.store.writable(version)? else { return Ok(None) };
        let version = self.version_in(&folder, project, version);
        let is_needed = purpose != TurnFor::Tidying || version.is_unsettled()?;
        is_needed.then(|| version.take_turn(purpose.patience())).transpose()
    }

    fn prepare<'a>(&'a self, release: &'a Release) -> Result<Option<Box<dyn Upload + 'a>>> {
        let upload = upload::FileUpload::prepare(self, release);
        Ok(Some(Box::new(
            upload.with_context(|| format!("cannot publish to {}", self.store.place()))?,
        )))
    }

    fn yank(&self, release: &EarlierRelease, undo: bool) -> Result<Option<Change<'_>>> {
        let change = self
            .store
            .check()
            .and_then(|()| self.store.yank(release.project, release.version, undo));
        change.map(Some).with_context(|| self.store.place())
    }

    fn abandon(&self, release: &EarlierRelease) -> Result<Option<Change<'_>>> {
        let change = abandon::plan(&*self.store, release.project, release.version);
        change.map(Some).with_context(|| self.store.place())
    }

    fn holdings(&self, release: &EarlierRelease) -> Result<Holdings> {
        self.store.holdings(release.project)
    }

    fn follow(&self, occasion: &Occasion) -> Result<Vec<Action>> {
        self.store.follow(occasion)
    }

    fn inspect(&self, versions: &[(&Manifest, Standing)]) -> Result<Vec<String>> {
        let Some((manifest, _)) = versions.first() else { return Ok(Vec::new()) };
        let unfinished = self.store.unfinished_yanks(&manifest.project)?;
        let advice = |version| format!("the yank of {version} broke off; run it again");
        let mut problems = Vec::from_iter(unfinished.iter().map(advice));
        if let Some(public) = &self.public {
            problems.extend(public::problems(&*self.store, public, versions)?);
        }
        if let Some(url) = &self.installers_url {
            problems.extend(public::installers_problem(url, versions)?);
        }
        Ok(problems)
    }

    fn remains(&self, release: &EarlierRelease) -> Result<BTreeSet<Version>> {
        self.store.remains(release.project)
    }

    fn delete(&self, release: &EarlierRelease, old: &[Version]) -> Result<Option<Change<'_>>> {
        deletion::plan(self, release.project, old).map(Some)
    }

    fn extend(&self, built: &Release, files: &[Artifact]) -> Result<Option<Change<'_>>> {
        if files.is_empty() { Ok(None) } else { self.add(built, files).map(Some) }
    }

    fn files(&self) -> Option<&FileDestination> {
        Some(self)
    }
}
