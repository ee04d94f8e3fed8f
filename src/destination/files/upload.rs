//! One release's way into a store.

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::FileDestination;
use super::claim::Claim;
use super::comparison::Comparison;
use super::contents::Contents;
use super::rewrite::{Replacement, VersionFolder};
use super::signatures::Signatures;
use super::store::{Listing, note_yank};
use super::transfer::{self, PublishedFile, StaysDamaged};
use crate::destination::{Action, Release, Upload, Verb};
use crate::model::manifest::Manifest;
use crate::remote::layout::StateFile;
use crate::remote::{Folder, Patience, Turn};
use crate::support::http::{Cause, Fault};
use crate::support::ui;

pub struct FileUpload<'a> {
    destination: &'a FileDestination,
    release: &'a Release<'a>,
    contents: Contents,
    listing: Box<dyn Listing + 'a>,
    /// What showing the version will write.
    shows: Option<String>,
    due: Due,
    /// None until the claim, and where there is nothing to write.
    turn: Option<Turn>,
    /// This run made the stored claim.
    began: bool,
}

/// What the destination lacks.
struct Due {
    compared: Comparison,
    signatures: Signatures,
    /// The files that this run adds.
    claim: Claim,
}

impl Due {
    fn find(release: &Release, contents: &Contents, listing: &dyn Listing) -> Result<Self> {
        let folder = listing.folder();
        let compared = Comparison::make(contents, folder)?;
        for (folder, file) in folder.into_iter().cycle().zip(&compared.foreign) {
            release.signing.require(folder, &file.name, &file.content.to_vec()?)?;
        }
        let manifests = || compared.manifests.iter().map(|(file, _)| file);
        let signed = Release { manifest: &compared.manifest, ..*release };
        let lists = compared
            .checksums
            .iter()
            .map(|it| (it, "checksums"))
            .chain(manifests().map(|it| (it, "manifest")));
        let lists = lists.chain(compared.own.iter().map(|(file, kind)| (file, kind.word())));
        let provenance = (release.config.provenance, compared.is_shown());
        let signatures = Signatures::make(&signed, provenance, lists, folder)?;

        let mut claim = Claim::default();
        compared.missing.iter().try_for_each(|file| claim.add(folder, file, true))?;
        let mut others = signatures.fresh.iter().chain(compared.missing_manifests());
        others.try_for_each(|file| claim.add(folder, file, false))?;
        drop(others);
        compared.claim.iter().try_for_each(|earlier| claim.agrees_with(earlier))?;

        let files = contents.files.iter().map(|(file, _)| file).chain(manifests());
        let mut sizes = Vec::from_iter(files.map(|file| (&*file.name, file.content.size)));
        // A dry run's signatures are empty.
        let made = signatures.fresh.iter().map(|file| &file.name).chain(&signatures.kept);
        sizes.extend(made.map(|name| (&**name, 1)));
        listing.check_files(&sizes, claim.files.keys().next())?;
        Ok(Self { compared, signatures, claim })
    }

    fn has_claim(&self) -> bool {
        !self.claim.files.is_empty() || self.compared.claim.is_some()
    }
}

impl<'a> FileUpload<'a> {
    pub fn prepare(destination: &'a FileDestination, release: &'a Release) -> Result<Self> {
        let (store, contents) = (&destination.store, Contents::choose(release, destination)?);
        let manifest @ Manifest { project, version, .. } = release.manifest;
        store.check()?;
        let mut listing = store.listing(manifest)?;
        if let Some(folder) = listing.writable().filter(|_| !release.dry_run)
            && destination.version_in(&folder, project, version).settle(Patience::Wait)?
        {
            listing = store.listing(manifest)?;
        }
        let due = Due::find(release, &contents, &*listing)?;
        let shows = listing.prepare(release.config, &due.compared.manifest)?;
        let arrives_yanked = release.is_yanked && shows.is_some() && !due.compared.is_shown();
        if arrives_yanked {
            listing.arrive_yanked();
        }
        if listing.is_yanked() || arrives_yanked {
            ui::warn(format_args!(
                "{version} stays yanked at {}; `crossdock yank --undo` restores it",
                store.place()
            ));
        }
        Ok(Self { destination, release, contents, listing, shows, due, turn: None, began: false })
    }

    fn folder(&self) -> Result<&Folder> {
        self.listing.folder().context("the destination was not claimed")
    }

    fn version_in<'f>(&'f self, folder: &'f Folder) -> VersionFolder<'f> {
        let Manifest { project, version, .. } = self.release.manifest;
        self.destination.version_in(folder, project, version)
    }

    fn pending(&self) -> String {
        StateFile::Pending.name(&self.release.manifest.project, &self.release.manifest.version)
    }

    fn shares_folder(&self) -> bool {
        self.destination.store.shared_folder().is_some()
    }

    /// There, nothing is written without a turn.
    fn is_only_reading(&self) -> bool {
        self.shares_folder() && self.turn.is_none()
    }

    fn drop_claim(&self) -> Result<()> {
        if !self.due.has_claim() {
            return Ok(());
        }
        match self.folder()?.remove(&self.pending()) {
            Err(error) if !Fault::is(&error, Cause::Down) => {
                ui::warn(format_args!("{} stays, which does no harm: {error:#}", self.pending()));
                Ok(())
            }
            removed => removed,
        }
    }

    fn add(&self, folder: &Folder, file: &PublishedFile) -> Result<()> {
        let added = transfer::add(folder, file);
        if added.as_ref().is_err_and(|error| error.is::<StaysDamaged>()) {
            // Else `--abandon` would take it for another tool's file.
            Claim::of_damaged(folder, &file.name)?.store(folder, &self.pending())?;
        }
        added
    }

    fn upload_signatures(&self, folder: &Folder) -> Result<()> {
        let fresh = &self.due.signatures.fresh;
        if fresh.is_empty() || !self.due.compared.is_shown() {
            return fresh.par_iter().try_for_each(|file| transfer::replace(folder, file));
        }
        // The old ones may be all that vouches for a file.
        let files = fresh.iter().map(|file| Replacement::new(file, None, false));
        self.version_in(folder).rewrite(files.collect::<Result<_>>()?)
    }
}

impl Upload for FileUpload<'_> {
    fn place(&self) -> String {
        self.destination.store.place()
    }

    fn actions(&self) -> Vec<Action> {
        let Due { compared, signatures, .. } = &self.due;
        let there =
            compared.manifests.iter().filter(|(_, there)| *there).map(|(file, _)| &file.name);
        let kept = compared.kept.iter().chain(&signatures.kept).chain(there);
        let mut actions = Vec::from_iter(kept.map(|name| Verb::Keep.on(name)));
        let uploads = compared.missing.iter().chain(&signatures.fresh);
        actions.extend(uploads.map(|file| Verb::Upload.on(&file.name)));
        let shown = compared.missing_manifests().map(|file| &file.name).chain(&self.shows);
        actions.extend(shown.map(|name| Verb::Show.on(name)));
        actions.extend(self.listing.pointer_of_showing().map(|name| Verb::Point.on(name)));
        actions
    }

    fn is_held(&self) -> bool {
        self.listing.is_held()
    }

    fn claim(&mut self) -> Result<()> {
        let manifest = self.release.manifest;
        if !self.due.has_claim() && self.shows.is_none() {
            return Ok(());
        }
        self.listing.begin()?;
        let Some(folder) = self.listing.writable() else { return Ok(()) };
        let turn = self.version_in(&folder).take_turn(Patience::Wait)?;
        self.listing.look_again(manifest)?;
        self.due = Due::find(self.release, &self.contents, &*self.listing)?;
        self.turn = Some(turn);
        self.listing.reserve(manifest)?;
        if !self.due.claim.files.is_empty() {
            self.due.claim.store(self.folder()?, &self.pending())?;
            self.began = self.due.compared.claim.is_none();
        }
        Ok(())
    }

    fn unclaim(&self) -> Result<()> {
        if self.began {
            self.folder()?.remove(&self.pending())?;
        }
        // Another run may have filled our draft before we had the turn.
        let Comparison { kept, claim, .. } = &self.due.compared;
        let is_empty = self.turn.is_some() && kept.is_empty() && claim.is_none();
        if is_empty { self.listing.discard() } else { Ok(()) }
    }

    fn upload(&self) -> Result<()> {
        let (folder, Due { compared, signatures, claim }) = (self.folder()?, &self.due);
        // One file to a task, so that a large one holds no others up.
        let missing = compared.missing.par_iter().with_max_len(1);
        missing.try_for_each(|file| self.add(folder, file))?;
        self.upload_signatures(folder)?;
        if let Some(earlier) = &compared.claim {
            earlier.files.par_iter().try_for_each(|(name, _)| folder.sweep(name))?;
        }
        let Some(public) = &self.destination.public else { return Ok(()) };
        let names = claim.files.keys().chain(&compared.kept).chain(&signatures.kept);
        let names = names.filter(|name| compared.manifests.iter().all(|(it, _)| it.name != **name));
        Vec::from_iter(names).par_iter().try_for_each(|name| {
            transfer::check_public(public, name, folder.stat(name)?.and_then(|entry| entry.size))
        })
    }

    fn show(&mut self) -> Result<()> {
        if self.is_only_reading() {
            return Ok(());
        }
        // Its marks would be shown, and perhaps frozen, with a forge's release. From the manifest
        // on, nothing can abandon that.
        let turn = if self.shares_folder() { None } else { self.turn.take() };
        let (folder, compared) = (self.folder()?, &self.due.compared);
        if !compared.is_shown() {
            let Manifest { project, version, .. } = self.release.manifest;
            // A run that broke off here may have left the note.
            let has_note = folder.stat(&StateFile::Yanked.name(project, version))?.is_some();
            if has_note != self.release.is_yanked {
                note_yank(folder, project, version, self.release.is_yanked)?;
            }
        }
        compared.missing_manifests().try_for_each(|file| self.add(folder, file))?;
        self.listing.show(&compared.manifest, Box::new(|| self.drop_claim().map(|()| drop(turn))))
    }
}
