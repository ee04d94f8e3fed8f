//! Where releases go. Publish, yank, abandon and backfill know only [`Destination`].
//!
//! Each key of `publish:` is a file in `kinds/`. Those that take files share `files/`.

mod address;
mod change;
pub mod files;
mod kinds;
pub mod notes;
mod options;
mod settings;
mod tap;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

pub use address::{DownloadAddress, renamed};
pub use change::{Action, Change, Verb};
pub use kinds::{Releases, kind_of, open_from};
pub use options::{Chosen, PublishOptions};
pub use settings::Settings;

use crate::model::config::Config;
use crate::model::manifest::{Artifact, Manifest};
use crate::model::target::Target;
use crate::model::version::Version;
use crate::sign::Signer;
use files::FileDestination;

/// Each method checks the login and looks for conflicts, and writes nothing. It gives none where
/// the destination has no part in the matter.
pub trait Destination: Send + Sync {
    fn tier(&self) -> Tier {
        Tier::Files
    }
    fn prepare<'a>(&'a self, release: &'a Release) -> Result<Option<Box<dyn Upload + 'a>>>;
    /// A change without actions means that the version is not there.
    fn yank(&self, release: &EarlierRelease, undo: bool) -> Result<Option<Change<'_>>>;
    /// Fails if users have seen the version.
    fn abandon(&self, _release: &EarlierRelease) -> Result<Option<Change<'_>>> {
        Ok(None)
    }
    /// Those of `targets` that it lacks, though a manifest can't show that.
    fn lacking(&self, _release: &EarlierRelease, _targets: &[Target]) -> Result<BTreeSet<Target>> {
        Ok(BTreeSet::new())
    }
    /// Adds what a backfill has built to a shown version: its images, and of its files `files`.
    fn extend(&self, _built: &Release, _files: &[Artifact]) -> Result<Option<Change<'_>>> {
        Ok(None)
    }
    fn files(&self) -> Option<&FileDestination> {
        None
    }
}

/// A tier is shown once those before it are live everywhere.
#[derive(Clone, Copy, PartialEq)]
pub enum Tier {
    Files,
    /// What only names the addresses of those.
    Taps,
}

impl Tier {
    pub const ALL: [Self; 2] = [Self::Files, Self::Taps];
}

/// What is left to do for one release at one destination. Every phase is safe to repeat.
pub trait Upload: Send {
    fn place(&self) -> String;
    /// What the phases below upload, keep and show.
    fn actions(&self) -> Vec<Action>;
    /// Whether the version was published here before, and yanked.
    fn is_yanked(&self) -> bool {
        false
    }
    /// The first write, a small one, which proves that the login may write.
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
    fn show(&mut self) -> Result<()>;
    /// Moves the pointers to the highest version, and names those that moved.
    fn point(&self, _dry_run: bool) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

/// A release on its way out.
#[derive(Clone, Copy)]
pub struct Release<'a> {
    pub config: &'a Config,
    /// The folder of its files.
    pub dist: &'a Path,
    pub manifest: &'a Manifest,
    pub signers: &'a [Signer],
    /// A signature may go into a public log, so a dry run makes none.
    pub dry_run: bool,
}

/// A version that went out before, or began to.
#[derive(Clone, Copy)]
pub struct EarlierRelease<'a> {
    pub project: &'a str,
    pub version: &'a Version,
    /// The destinations that may have its manifest.
    pub holders: &'a [&'a FileDestination],
    /// Its manifest, for the case that none of those has.
    pub local: Option<&'a Manifest>,
}

impl EarlierRelease<'_> {
    pub fn manifest(&self) -> Option<Manifest> {
        let read =
            |holder: &&FileDestination| holder.store.published(self.project, self.version).ok()?;
        self.holders.iter().find_map(read).map(|found| found.manifest).or(self.local.cloned())
    }
}

/// The refusal to abandon a version.
fn already_seen(version: &Version) -> anyhow::Error {
    anyhow::anyhow!(
        "users have seen {version}; finish it with `crossdock publish`, then `crossdock yank` it"
    )
}
