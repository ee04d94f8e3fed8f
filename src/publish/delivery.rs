//! One release's way into a folder, bucket, web server or forge.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::claim::Claim;
use super::made::{self, Made, Voucher};
use super::parcel::{Parcel, Upload};
use super::site::Site;
use super::survey::{Survey, check_build};
use super::{Action, Destination, Job, Verb, pointers, transfer};
use crate::config::Service;
use crate::store::forge::{self, Announcement, Forge, Release};
use crate::store::layout::{self, Record};
use crate::store::{Index, Shelf, Store};
use crate::ui;

pub struct Delivery {
    site: Site,
    /// None until `claim`, where a forge has no release yet.
    shelf: Option<Shelf>,
    listing: Listing,
    survey: Survey,
    made: Made,
    /// The files that this run adds.
    claim: Claim,
    /// This run made the stored claim, or the draft.
    began: bool,
}

/// How users find the version.
enum Listing {
    Index {
        /// Whether the index lacks it.
        stale: bool,
        yanked: bool,
    },
    Release {
        release: Option<Box<Release>>,
        announcement: Announcement,
        highest: bool,
    },
}

impl Delivery {
    pub fn check(job: &Job, site: Site) -> Result<Self> {
        let parcel = Parcel::pack(job, &site)?;
        let (shelf, listing, survey) = match &site.store {
            Store::Flat(shelf) => check_flat(job, &site, shelf, &parcel)?,
            Store::Forge(forge) => check_forge(job, &site, &**forge, &parcel)?,
        };
        let Job { scope, signers, .. } = job;
        let voucher = Voucher { scope, signers, provenance: scope.config.provenance };
        let lists = survey.checksums.iter().chain(survey.manifests.iter().map(|(file, _)| file));
        let made = made::files(voucher, &survey.manifest, lists, shelf.as_ref())?;
        if let Store::Forge(forge) = &site.store {
            let manifests = survey.manifests.iter().map(|(file, _)| file);
            let files = parcel.files.iter().map(|(file, _)| file).chain(manifests);
            let sizes = files.map(|file| (&*file.name, file.content.size));
            // A dry run's signatures are empty.
            let made = made.fresh.iter().map(|file| &file.name).chain(&made.kept);
            forge.check_files(&Vec::from_iter(sizes.chain(made.map(|name| (&**name, 1)))))?;
        }
        let mut claim = Claim::default();
        let fixed =
            survey.missing.iter().map(|file| (file.name.clone(), Some(file.content.sha256)));
        let others = made.fresh.iter().chain(missing_manifests(&survey));
        claim.files.extend(fixed.chain(others.map(|file| (file.name.clone(), None))));
        survey.claim.iter().try_for_each(|earlier| claim.agrees_with(earlier))?;
        if let Listing::Release { release: Some(release), .. } = &listing
            && let Some(name) = claim.files.keys().next().filter(|_| !release.draft)
        {
            ensure!(
                !release.frozen,
                "the release {} is immutable, and lacks {name}; release a new version, and leave \
                 it to crossdock to make the release",
                release.tag
            );
            ui::warn(format_args!("users can see the release {} while it is filled", release.tag));
        }
        Ok(Self { site, shelf, listing, survey, made, claim, began: false })
    }

    fn shelf(&self) -> Result<&Shelf> {
        self.shelf.as_ref().context("the destination was not claimed")
    }

    fn pending(&self) -> String {
        Record::Pending.name(&self.site.project, &self.survey.manifest.version)
    }

    /// A draft of crossdock's own is a claim in itself.
    fn stores_claim(&self) -> bool {
        let ours =
            matches!(&self.listing, Listing::Release { release: Some(r), .. } if r.ours && r.draft);
        !ours && !self.claim.files.is_empty()
    }
}

fn missing_manifests(survey: &Survey) -> impl Iterator<Item = &Upload> {
    survey.manifests.iter().filter(|(_, there)| !there).map(|(upload, _)| upload)
}

type Checked = (Option<Shelf>, Listing, Survey);

fn check_flat(job: &Job, site: &Site, shelf: &Shelf, parcel: &Parcel) -> Result<Checked> {
    if let (Service::Dir, address) = site.entry.service()?
        && std::path::absolute(shelf.place())?.starts_with(job.dist)
    {
        return Err(address.error("this folder is inside dist/, which `release` clears"));
    }
    shelf.check()?;
    let stored = Index::load(shelf, &site.project)?;
    let mut index = stored.clone().map_or_else(|| Index::rebuild(shelf, &site.project), Ok)?;
    let version = &job.manifest.version;
    index.versions.iter().try_for_each(|entry| check_build(version, &entry.version))?;
    let yanked = index.get(version).is_some_and(|entry| entry.yanked);
    if yanked {
        warn_yanked(job, site);
    }
    let survey = Survey::take(parcel, Some(shelf), false)?;
    if site.moves_pointers() {
        pointers::held(site, shelf)?;
    }
    index.add(&survey.manifest);
    Ok((Some(shelf.clone()), Listing::Index { stale: Some(index) != stored, yanked }, survey))
}

fn check_forge(job: &Job, site: &Site, forge: &dyn Forge, parcel: &Parcel) -> Result<Checked> {
    forge.check()?;
    let (releases, version) = (forge.releases()?, &job.manifest.version);
    releases.iter().try_for_each(|release| check_build(version, &release.version))?;
    let release = releases.iter().find(|release| release.version == *version);
    let yanked = release.is_some_and(Release::yanked);
    if yanked {
        warn_yanked(job, site);
    }
    let shelf = release.map(|release| forge.shelf(release)).or_else(|| forge.staging(version));
    let survey = Survey::take(parcel, shelf.as_ref(), release.is_some_and(|r| r.ours && r.draft))?;

    let tag = release.map_or_else(|| site.tag(forge.repo(), job.manifest), |r| r.tag.clone());
    let mut commit = None;
    if let Some(ours) = job.manifest.commit.as_ref().filter(|_| release.is_none_or(|r| r.draft)) {
        match (forge.tagged(&tag)?, forge.has_commit(ours)?) {
            (Some(tagged), true) => ensure!(
                tagged == *ours,
                "its tag {tag} is at {tagged:.12}, but dist/ was built from {ours:.12}; release \
                 the tagged commit, or a new version"
            ),
            // Named only where it is needed: to name a commit whose workflows differ from the
            // default branch's takes a right that a token of GitHub Actions can't have.
            (None, true) => commit = Some(ours.clone()),
            (None, false) => ui::warn(format_args!(
                "{} lacks the commit {ours:.12}, so {tag} goes on its default branch",
                forge.place()
            )),
            // A repository that is only for releases has none of the source's commits.
            (Some(tagged), false) if tagged != *ours => ui::warn(format_args!(
                "{} lacks the commit {ours:.12}, and its tag {tag} is at {tagged:.12}",
                forge.place()
            )),
            (Some(_), false) => {}
        }
    }
    let body = made::body(job, &survey, &|name| forge.repo().download_url(&tag, version, name))?;
    let prerelease = site.in_channel || !version.pre.is_empty();
    let highest = !prerelease && !yanked && is_highest(&releases, version);
    let announcement = Announcement { version: version.clone(), tag, commit, body, prerelease };
    let release = release.cloned().map(Box::new);
    Ok((shelf, Listing::Release { release, announcement, highest }, survey))
}

fn is_highest(releases: &[Release], version: &crate::version::Version) -> bool {
    forge::highest(releases).is_none_or(|other| other.version <= *version)
}

fn warn_yanked(job: &Job, site: &Site) {
    let (version, place) = (&job.manifest.version, site.store.place());
    ui::warn(format_args!(
        "{version} stays yanked at {place}; `crossdock yank --undo` restores it"
    ));
}

impl Destination for Delivery {
    fn place(&self) -> String {
        self.site.store.place()
    }

    fn plan(&self) -> Vec<Action> {
        let (survey, made) = (&self.survey, &self.made);
        let there = survey.manifests.iter().filter(|(_, there)| *there).map(|(file, _)| &file.name);
        let kept = survey.kept.iter().chain(&made.kept).chain(there);
        let mut actions: Vec<Action> = kept.map(|name| Action::new(Verb::Keep, name)).collect();
        let uploads = survey.missing.iter().chain(&made.fresh);
        actions.extend(uploads.map(|file| Action::new(Verb::Upload, &file.name)));
        actions.extend(missing_manifests(survey).map(|file| Action::new(Verb::Show, &file.name)));
        let listing = match &self.listing {
            Listing::Index { stale, .. } => stale.then(|| layout::index(&self.site.project)),
            Listing::Release { release, announcement, .. } => {
                let hidden = release.as_ref().is_none_or(|release| release.draft);
                hidden.then(|| format!("release {}", announcement.tag))
            }
        };
        actions.extend(listing.map(|name| Action::new(Verb::Show, name)));
        actions
    }

    fn has_yanked(&self) -> bool {
        match &self.listing {
            Listing::Index { yanked, .. } => *yanked,
            Listing::Release { release, .. } => release.as_ref().is_some_and(|r| r.yanked()),
        }
    }

    fn claim(&mut self) -> Result<()> {
        if let (
            Store::Forge(forge),
            Listing::Release { release: release @ None, announcement, .. },
        ) = (&self.site.store, &mut self.listing)
        {
            let draft = forge.begin(announcement)?;
            self.shelf = Some(forge.shelf(&draft));
            self.began = draft.ours && draft.draft && draft.files.is_empty();
            *release = Some(draft.into());
        }
        if self.stores_claim() {
            self.claim.store(self.shelf()?, &self.pending())?;
            self.began = self.survey.claim.is_none();
        }
        Ok(())
    }

    fn unclaim(&self) -> Result<()> {
        match (&self.site.store, &self.listing) {
            _ if !self.began => Ok(()),
            _ if self.stores_claim() => self.shelf()?.remove(&self.pending()),
            (Store::Forge(forge), Listing::Release { release: Some(draft), .. }) => {
                forge.discard(draft)
            }
            _ => Ok(()),
        }
    }

    fn upload(&self) -> Result<()> {
        let (shelf, survey) = (self.shelf()?, &self.survey);
        // One file to a task, so that a large one holds no others up.
        survey
            .missing
            .par_iter()
            .with_max_len(1)
            .try_for_each(|file| transfer::add(shelf, file))?;
        self.made.fresh.par_iter().try_for_each(|file| transfer::replace(shelf, file))?;
        if let Some(earlier) = &survey.claim {
            earlier.files.par_iter().try_for_each(|(name, _)| shelf.sweep(name))?;
        }
        let Some(public) = &self.site.public else { return Ok(()) };
        let names = self.claim.files.keys().chain(&survey.kept).chain(&self.made.kept);
        let names: Vec<_> =
            names.filter(|n| survey.manifests.iter().all(|(m, _)| m.name != **n)).collect();
        names.par_iter().try_for_each(|name| {
            transfer::check_public(public, name, shelf.stat(name)?.and_then(|entry| entry.size))
        })
    }

    fn show(&self) -> Result<()> {
        let (shelf, manifest) = (self.shelf()?, &self.survey.manifest);
        missing_manifests(&self.survey).try_for_each(|file| transfer::add(shelf, file))?;
        let claimed = self.stores_claim() || self.survey.claim.is_some();
        let release_claim = || match claimed.then(|| shelf.remove(&self.pending())) {
            Some(Err(error)) if !crate::http::Fault::is(&error, crate::http::Cause::Down) => {
                ui::warn(format_args!("{} stays, which does no harm: {error:#}", self.pending()));
                Ok(())
            }
            removed => removed.unwrap_or(Ok(())),
        };
        match (&self.site.store, &self.listing) {
            (Store::Forge(forge), Listing::Release { release, announcement, highest }) => {
                let release = release.as_ref().context("the destination was not claimed")?;
                // A higher version may have come out during the upload.
                let latest = *highest
                    && self.site.moves_pointers()
                    && is_highest(&forge.releases()?, &manifest.version);
                // Where a draft's files are shown and frozen with it, the claim must go first.
                if forge.staging(&manifest.version).is_none() {
                    release_claim()?;
                    return forge.show(release, announcement, latest);
                }
                forge.show(release, announcement, latest)?;
            }
            _ => drop(Index::update(shelf, &self.site.project, |index| index.add(manifest))?),
        }
        release_claim()
    }

    fn point(&self, dry_run: bool) -> Result<Vec<String>> {
        let moved = match (&self.site.store, &self.listing) {
            _ if !self.site.moves_pointers() => false,
            (Store::Flat(shelf), _) if dry_run => {
                return pointers::would_move(&self.site, shelf, &self.survey.manifest, None);
            }
            (Store::Flat(shelf), _) => return pointers::follow(&self.site, shelf, None),
            (Store::Forge(forge), Listing::Release { release, highest, .. }) => {
                let new = *highest && release.as_ref().is_none_or(|release| release.draft);
                (!dry_run && forge.point()?) || new
            }
            _ => false,
        };
        Ok(moved.then(|| forge::LATEST.to_owned()).into_iter().collect())
    }
}
