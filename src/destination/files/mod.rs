//! The destinations that take a release's files, written once over a [`Store`].

mod abandon;
mod addition;
mod claim;
mod comparison;
mod contents;
mod flat;
mod pointers;
mod signatures;
mod store;
mod transfer;
mod upload;

use anyhow::{Context, Result};

pub use comparison::check_build;
pub use flat::Flat;
pub use store::{Listing, Published, ShownVersion, Store, Unfinished};

use super::{Change, Destination, EarlierRelease, Release, Settings, Upload};
use crate::model::manifest::Artifact;
use crate::remote::{Folder, Web};
use crate::support::yaml::At;

pub struct FileDestination {
    pub store: Box<dyn Store>,
    /// The same files, as a user without a login reaches them.
    pub public: Option<Folder>,
    /// Globs of the archives that it takes; none for all.
    pub only: Vec<At<String>>,
}

impl FileDestination {
    /// A place that the command line named, with no settings.
    pub fn at(store: Box<dyn Store>) -> Self {
        Self { store, public: None, only: Vec::new() }
    }

    pub(super) fn open(settings: &Settings, store: Box<dyn Store>) -> Result<Box<dyn Destination>> {
        let public = |url: &At<String>| {
            url.blame(Web::anonymous(&settings.web_folder(url)?)).map(Folder::new)
        };
        let public = settings.entry.url.as_ref().map(public).transpose()?;
        Ok(Box::new(Self { store, public, only: settings.entry.only.clone() }))
    }

    /// One in whose `folder` all versions lie side by side.
    pub(super) fn flat(settings: &Settings, folder: Folder) -> Result<Box<dyn Destination>> {
        Self::open(settings, Box::new(Flat::new(settings, folder)?))
    }
}

impl Destination for FileDestination {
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

    fn extend(&self, built: &Release, files: &[Artifact]) -> Result<Option<Change<'_>>> {
        if files.is_empty() { Ok(None) } else { self.add(built, files).map(Some) }
    }

    fn files(&self) -> Option<&FileDestination> {
        Some(self)
    }
}
