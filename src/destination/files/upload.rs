//! One release's way into a store.

use anyhow::{Context, Result};
use rayon::prelude::*;

use super::FileDestination;
use super::claim::Claim;
use super::comparison::Comparison;
use super::contents::Contents;
use super::signatures::Signatures;
use super::store::Listing;
use super::transfer;
use crate::destination::{Action, Release, Upload, Verb};
use crate::remote::Folder;
use crate::remote::layout::StateFile;
use crate::support::http::{Cause, Fault};
use crate::support::ui;

pub struct FileUpload<'a> {
    destination: &'a FileDestination,
    listing: Box<dyn Listing + 'a>,
    /// What showing the version will write.
    shows: Option<String>,
    compared: Comparison,
    signatures: Signatures,
    /// The files that this run adds.
    claim: Claim,
    /// This run made the stored claim.
    began: bool,
}

impl<'a> FileUpload<'a> {
    pub fn prepare(destination: &'a FileDestination, release: &Release) -> Result<Self> {
        let (store, contents) = (&destination.store, Contents::choose(release, destination)?);
        store.check()?;
        let mut listing = store.listing(release.manifest)?;
        if listing.is_yanked() {
            let (version, place) = (&release.manifest.version, store.place());
            ui::warn(format_args!(
                "{version} stays yanked at {place}; `crossdock yank --undo` restores it"
            ));
        }
        let compared = Comparison::make(&contents, listing.folder(), listing.is_own_draft())?;
        let shows = listing.prepare(release.config, &compared.manifest)?;
        let manifests = || compared.manifests.iter().map(|(file, _)| file);
        let signed = Release { manifest: &compared.manifest, ..*release };
        let lists = compared.checksums.iter().chain(manifests());
        let signatures =
            Signatures::make(&signed, release.config.provenance, lists, listing.folder())?;

        let mut claim = Claim::default();
        let fixed =
            compared.missing.iter().map(|file| (file.name.clone(), Some(file.content.sha256)));
        let others = signatures.fresh.iter().chain(compared.missing_manifests());
        claim.files.extend(fixed.chain(others.map(|file| (file.name.clone(), None))));
        compared.claim.iter().try_for_each(|earlier| claim.agrees_with(earlier))?;

        let files = contents.files.iter().map(|(file, _)| file).chain(manifests());
        let mut sizes = Vec::from_iter(files.map(|file| (&*file.name, file.content.size)));
        // A dry run's signatures are empty.
        let made = signatures.fresh.iter().map(|file| &file.name).chain(&signatures.kept);
        sizes.extend(made.map(|name| (&**name, 1)));
        listing.check_files(&sizes, claim.files.keys().next())?;
        Ok(Self { destination, listing, shows, compared, signatures, claim, began: false })
    }

    fn folder(&self) -> Result<&Folder> {
        self.listing.folder().context("the destination was not claimed")
    }

    fn pending(&self) -> String {
        StateFile::Pending.name(&self.compared.manifest.project, &self.compared.manifest.version)
    }

    fn stores_claim(&self) -> bool {
        !self.listing.is_own_draft() && !self.claim.files.is_empty()
    }

    fn drop_claim(&self) -> Result<()> {
        if !self.stores_claim() && self.compared.claim.is_none() {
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
}

impl Upload for FileUpload<'_> {
    fn place(&self) -> String {
        self.destination.store.place()
    }

    fn actions(&self) -> Vec<Action> {
        let Self { compared, signatures, .. } = self;
        let there =
            compared.manifests.iter().filter(|(_, there)| *there).map(|(file, _)| &file.name);
        let kept = compared.kept.iter().chain(&signatures.kept).chain(there);
        let mut actions = Vec::from_iter(kept.map(|name| Verb::Keep.on(name)));
        actions.extend(
            compared
                .missing
                .iter()
                .chain(&signatures.fresh)
                .map(|file| Verb::Upload.on(&file.name)),
        );
        let shown = compared.missing_manifests().map(|file| &file.name).chain(&self.shows);
        actions.extend(shown.map(|name| Verb::Show.on(name)));
        actions
    }

    fn is_yanked(&self) -> bool {
        self.listing.is_yanked()
    }

    fn claim(&mut self) -> Result<()> {
        self.listing.begin()?;
        if self.stores_claim() {
            self.claim.store(self.folder()?, &self.pending())?;
            self.began = self.compared.claim.is_none();
        }
        Ok(())
    }

    fn unclaim(&self) -> Result<()> {
        if self.began { self.folder()?.remove(&self.pending()) } else { self.listing.discard() }
    }

    fn upload(&self) -> Result<()> {
        let (folder, compared) = (self.folder()?, &self.compared);
        // One file to a task, so that a large one holds no others up.
        compared
            .missing
            .par_iter()
            .with_max_len(1)
            .try_for_each(|file| transfer::add(folder, file))?;
        self.signatures.fresh.par_iter().try_for_each(|file| transfer::replace(folder, file))?;
        if let Some(earlier) = &compared.claim {
            earlier.files.par_iter().try_for_each(|(name, _)| folder.sweep(name))?;
        }
        let Some(public) = &self.destination.public else { return Ok(()) };
        let names = self.claim.files.keys().chain(&compared.kept).chain(&self.signatures.kept);
        let names = names.filter(|name| compared.manifests.iter().all(|(it, _)| it.name != **name));
        Vec::from_iter(names).par_iter().try_for_each(|name| {
            transfer::check_public(public, name, folder.stat(name)?.and_then(|entry| entry.size))
        })
    }

    fn show(&mut self) -> Result<()> {
        let folder = self.folder()?;
        self.compared.missing_manifests().try_for_each(|file| transfer::add(folder, file))?;
        self.listing.show(&self.compared.manifest, &|| self.drop_claim())
    }

    fn point(&self, dry_run: bool) -> Result<Vec<String>> {
        self.listing.point(&self.compared.manifest, dry_run)
    }
}
