//! Where releases go. Publish, yank, abandon and backfill know only [`Destination`].
//!
//! Each key of `publish:` is a file in `kinds/`. Those that take files share `files/`.

mod address;
mod change;
pub mod files;
mod follow;
mod former;
mod inspection;
mod kinds;
pub mod notes;
mod options;
mod repository;
mod settings;
mod tap;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use address::{DownloadAddress, has_only_parts, renamed, users_entry};
pub use change::{Action, Change, Verb};
pub use former::{FormerDestinations, series_difference};
pub use inspection::{DestinationProblem, inspect, inspect_former};
pub use kinds::{Releases, kind_of, open_from};
pub use options::{
    Chosen, OpenDestinations, PublishOptions, holders_among, is_channel_name, usual_repositories,
};
use settings::Settings;
pub use tap::formula;

use crate::model::config::Config;
use crate::model::current::{Holdings, Standing, is_same};
use crate::model::manifest::{Artifact, Manifest};
use crate::model::succession::{Deliverable, Succession};
use crate::model::target::Target;
use crate::model::version::Version;
use crate::remote::{Patience, Turn};
use crate::support::digest::Digest;
use files::{FileDestination, Signing};

/// Each method checks the login and looks for conflicts, and leaves the writing to what it returns.
/// It gives none where the destination has no part in the matter.
pub trait Destination: Send + Sync {
    /// Turns are taken in the order of these, so that no two runs wait for each other.
    fn place(&self) -> String;
    /// Keeps other runs from the version. A change is planned and made within it.
    fn turn(&self, _project: &str, _version: &Version, _for: TurnFor) -> Result<Option<Turn>> {
        Ok(None)
    }
    fn tier(&self) -> Tier {
        Tier::Files
    }
    fn prepare<'a>(&'a self, release: &'a Release) -> Result<Option<Box<dyn Upload + 'a>>>;
    /// The versions that it shows of the project that `release` is of. An index tells only of that one.
    fn holdings(&self, _release: &EarlierRelease) -> Result<Holdings> {
        Ok(Holdings::default())
    }
    /// Whether it has one copy of a version for the releases and all channels, so that one yank does.
    fn is_shared_by_channels(&self) -> bool {
        false
    }
    /// Marks the version as yanked, or takes that back. A change without actions means that the
    /// version is not there. A kind that only follows another destination's marks has none.
    fn yank(&self, _release: &EarlierRelease, _undo: bool) -> Result<Option<Change<'_>>> {
        Ok(None)
    }
    /// Brings its pointers in line, through [`follow::follow`]. Every change ends with this.
    fn follow(&self, _occasion: &Occasion) -> Result<Vec<Action>> {
        Ok(Vec::new())
    }
    /// What users would not find here of these versions, pointers aside. Each is as it stands at the
    /// destination that has its files.
    fn inspect(&self, _versions: &[(&Manifest, Standing)]) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
    /// What the version that is `latest` here has, and what `manifest` would have in its place. None
    /// if it would not become `latest`. A destination with manifests is not asked.
    fn succession(&self, _manifest: &Manifest) -> Result<Vec<Succession>> {
        Ok(Vec::new())
    }
    /// What it got of a published version, and would not get under today's `only`. A destination with
    /// manifests is not asked.
    fn no_longer_taken(&self, _published: &Manifest) -> Result<BTreeSet<Deliverable>> {
        Ok(BTreeSet::new())
    }
    /// Fails if users have seen the version.
    fn abandon(&self, _release: &EarlierRelease) -> Result<Option<Change<'_>>> {
        Ok(None)
    }
    /// The versions that it has files of and does not show: an upload or a deletion broke off.
    fn remains(&self, _release: &EarlierRelease) -> Result<BTreeSet<Version>> {
        Ok(BTreeSet::new())
    }
    /// Deletes old snapshots of the project for good. Until that is done, `remains` has them.
    fn delete(&self, _release: &EarlierRelease, _old: &[Version]) -> Result<Option<Change<'_>>> {
        Ok(None)
    }
    /// Those of `targets` that it lacks, though a manifest can't show that.
    fn lacking(&self, _release: &EarlierRelease, _targets: &[Target]) -> Result<BTreeSet<Target>> {
        Ok(BTreeSet::new())
    }
    /// Takes note of the files that a backfill is about to add elsewhere.
    fn expect(&self, _built: &Release) -> Result<()> {
        Ok(())
    }
    /// Adds what a backfill has built to a shown version: its images, and of its files `files`.
    fn extend(&self, _built: &Release, _files: &[Artifact]) -> Result<Option<Change<'_>>> {
        Ok(None)
    }
    fn files(&self) -> Option<&FileDestination> {
        None
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum TurnFor {
    Adding,
    Yank,
    Abandon,
    /// An abandon that has found nothing to delete: only if a run has left marks.
    Tidying,
}

impl TurnFor {
    /// To wait for a publish, and then delete what it has left, is not what anyone asked for.
    fn patience(self) -> Patience {
        if matches!(self, Self::Abandon | Self::Tidying) {
            Patience::Refuse
        } else {
            Patience::Wait
        }
    }
}

/// The version's turn at each of these.
pub fn turns<'a>(
    project: &str,
    version: &Version,
    at: impl IntoIterator<Item = (&'a dyn Destination, TurnFor)>,
) -> Result<Vec<Turn>> {
    let mut at = Vec::from_iter(at);
    at.sort_by_cached_key(|(destination, _)| destination.place());
    let take = |(destination, purpose): (&dyn Destination, TurnFor)| {
        destination.turn(project, version, purpose).with_context(|| destination.place()).transpose()
    };
    at.into_iter().filter_map(take).collect()
}

/// A tier is shown once those before it are live everywhere.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    Files,
    /// What lists those files, or takes a package and shows it at once.
    Indexes,
    /// What only names the addresses of those.
    Taps,
}

impl Tier {
    pub const ALL: [Self; 3] = [Self::Files, Self::Indexes, Self::Taps];
}

/// What is left to do for one release at one destination. Every phase is safe to repeat.
pub trait Upload: Send {
    fn place(&self) -> String;
    /// What the phases below upload, keep and show.
    fn actions(&self) -> Vec<Action>;
    /// Whether it stays a draft here, which nothing else may lead users to.
    fn is_held(&self) -> bool {
        false
    }
    /// Takes the version's turn until this is dropped. Its small writes prove that the login may write.
    fn claim(&mut self) -> Result<()> {
        Ok(())
    }
    /// Takes back `claim`, since another destination's failed.
    fn unclaim(&self) -> Result<()> {
        Ok(())
    }
    /// Uploads and confirms every file, while no user is led to them.
    fn upload(&self) -> Result<()> {
        Ok(())
    }
    fn show(&mut self) -> Result<()> {
        Ok(())
    }
    /// The commands by which users install from here.
    fn instructions(&self) -> Vec<String> {
        Vec::new()
    }
}

/// A release on its way out.
#[derive(Clone, Copy)]
pub struct Release<'a> {
    pub config: &'a Config,
    /// The folder of its files.
    pub dist: &'a Path,
    pub manifest: &'a Manifest,
    pub signing: Signing<'a>,
    /// A signature may go into a public log, so a dry run makes none.
    pub dry_run: bool,
    /// It was yanked at some destination, and so arrives yanked at those that lack it.
    pub is_yanked: bool,
    /// As in [`EarlierRelease`].
    pub holders: &'a [&'a FileDestination],
}

impl<'a> Release<'a> {
    /// Its publishing. `built` holds `dist`, for the kinds that read its files.
    pub fn occasion(&self, built: &'a [PathBuf]) -> Occasion<'a> {
        Occasion {
            event: Event::Publish(Standing::of(self.is_yanked)),
            project: &self.manifest.project,
            versions: std::slice::from_ref(&self.manifest.version),
            holders: self.holders,
            local: Some(self.manifest),
            built,
            signing: self.signing,
            dry_run: self.dry_run,
        }
    }
}

/// A version that went out before, or began to.
#[derive(Clone, Copy)]
pub struct EarlierRelease<'a> {
    pub project: &'a str,
    pub version: &'a Version,
    /// The destinations that may have its manifest; the one that users download from comes first.
    pub holders: &'a [&'a FileDestination],
    /// Its manifest, for the case that none of those has.
    pub local: Option<&'a Manifest>,
}

impl<'a> EarlierRelease<'a> {
    /// A version whose manifest is at hand.
    pub fn of(manifest: &'a Manifest) -> Self {
        let Manifest { project, version, .. } = manifest;
        Self { project, version, holders: &[], local: Some(manifest) }
    }

    /// Fails only if none is found, and a destination that might have it could not be read.
    pub fn manifest(&self) -> Result<Option<Manifest>> {
        let mut failure = None;
        for holder in self.holders {
            match holder.store.published(self.project, self.version) {
                Ok(Some(found)) => return Ok(Some(found.manifest)),
                Ok(None) => {}
                Err(error) => failure = failure.or(Some(error.context(holder.store.place()))),
            }
        }
        match (self.local, failure) {
            (None, Some(failure)) => Err(failure),
            (local, _) => Ok(local.cloned()),
        }
    }
}

/// What has just happened to some versions, and so which pointers are to be looked at.
#[derive(Clone, Copy)]
pub struct Occasion<'a> {
    pub event: Event,
    pub project: &'a str,
    pub versions: &'a [Version],
    /// As in [`EarlierRelease`].
    pub holders: &'a [&'a FileDestination],
    /// The manifest in dist/, if that is of one of the versions.
    pub local: Option<&'a Manifest>,
    /// The folders on this machine in which files of theirs were built.
    pub built: &'a [PathBuf],
    /// What must vouch for a published file before it goes anywhere else.
    pub signing: Signing<'a>,
    /// The event has not taken place, and nothing is to be written.
    pub dry_run: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Event {
    /// With the standing that the version arrives with.
    Publish(Standing),
    Yank,
    Undo,
    Backfill,
    /// Older snapshots than the version were deleted.
    Deletion,
    /// Nothing: `verify` or `audit` asks, in a dry run, whether any pointer is out of line.
    Inspection,
}

impl<'a> Occasion<'a> {
    /// Any version of the project.
    pub fn release(&self, version: &'a Version) -> EarlierRelease<'a> {
        let local = self.local.filter(|local| is_same(&local.version, version));
        EarlierRelease { project: self.project, version, holders: self.holders, local }
    }

    /// The manifest of what a backfill has just built for a version.
    pub fn backfilled(&self, version: &Version) -> Result<Option<Manifest>> {
        if self.event != Event::Backfill {
            return Ok(None);
        }
        for dir in self.built {
            let manifest = Manifest::load(dir)?;
            if manifest.version == *version {
                return Ok(Some(manifest));
            }
        }
        Ok(None)
    }

    pub fn is_about(&self, version: &Version) -> bool {
        self.versions.iter().any(|own| is_same(own, version))
    }

    /// In a dry run, makes a place's holdings what they would be after the event.
    pub fn foresee(&self, holdings: &mut Holdings) {
        if !self.dry_run {
            return;
        }
        for version in self.versions {
            match (self.event, holdings.standing(version)) {
                (Event::Publish(standing), None) => holdings.set(version, standing),
                (Event::Yank, Some(_)) => holdings.set(version, Standing::Yanked),
                (Event::Undo, Some(_)) => holdings.set(version, Standing::Stands),
                _ => {}
            }
        }
    }

    /// Fails unless what a destination says of a version may be passed on to another.
    pub fn require_manifest(&self, version: &Version) -> Result<()> {
        let is_own = self.local.is_some_and(|local| is_same(&local.version, version));
        if is_own || self.signing.signers.is_empty() {
            return Ok(());
        }
        for holder in self.holders {
            if let Ok(Some(found)) = holder.store.published(self.project, version) {
                return self.signing.require_manifest(&found.folder, &found.manifest);
            }
        }
        Ok(())
    }

    /// Where this machine has built the very file.
    pub fn built_file(&self, file: &Artifact) -> Option<PathBuf> {
        let is_it =
            |path: &PathBuf| Digest::of_file(path).is_ok_and(|(digest, _)| digest == file.sha256);
        self.built.iter().map(|dir| dir.join(&file.name)).find(is_it)
    }
}

/// The refusal to abandon a version.
#[derive(Debug, thiserror::Error)]
#[error("users have seen {0}; finish it with `crossdock publish`, then `crossdock yank` it")]
pub struct AlreadySeen(Version);

fn already_seen(version: &Version) -> anyhow::Error {
    AlreadySeen(version.clone()).into()
}
