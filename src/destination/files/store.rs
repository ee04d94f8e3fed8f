//! A place that holds the files of published versions.
//!
//! A missing file is `None`; a refused login or a server that is down is an error with a `Fault`.

use std::collections::BTreeSet;

use anyhow::Result;

use crate::destination::{Action, Change, Occasion};
use crate::model::config::Config;
use crate::model::current::{Holdings, PointerScope};
use crate::model::manifest::{Artifact, Manifest};
use crate::model::version::Version;
use crate::remote::layout::{self, StateFile};
use crate::remote::{Folder, read_manifest};

pub trait Store: Send + Sync {
    fn place(&self) -> String;
    /// Fails if the place doesn't exist or the login is wrong, as far as it tells.
    fn check(&self) -> Result<()>;
    /// The folder in which all versions lie side by side, unless each has its own.
    fn shared_folder(&self) -> Option<&Folder> {
        None
    }
    /// The projects that have an index or a manifest here; none where it can't list.
    fn projects(&self) -> Result<BTreeSet<String>>;
    /// Yanked ones too, highest first.
    fn versions(&self, project: &str) -> Result<Vec<ShownVersion>>;
    /// The same, for its pointers to choose from.
    fn holdings(&self, project: &str) -> Result<Holdings>;
    /// The versions that it has files of and does not show.
    fn remains(&self, project: &str) -> Result<BTreeSet<Version>>;
    /// The other projects whose files lie beside this one's.
    fn neighbours(&self, _project: &str) -> Result<BTreeSet<String>> {
        Ok(BTreeSet::new())
    }
    /// The channels that may have the version.
    fn channels(&self, project: &str, version: &Version) -> Result<BTreeSet<String>>;
    /// Adds to those, where they can't be found otherwise.
    fn note_channel(&self, _project: &str, _channel: &str) -> Result<()> {
        Ok(())
    }
    /// Stops showing versions, and removes their files.
    fn delete(&self, project: &str, deletions: Vec<Deletion>) -> Result<Change<'_>>;
    /// The version that a user who names none gets.
    fn latest(&self, project: &str) -> Result<Option<Version>> {
        Ok(self.holdings(project)?.current(&PointerScope::Stable).cloned())
    }
    /// The highest stable version of another tool's, where no pointer and no list names any.
    fn unpointed_foreign(&self, _project: &str) -> Result<Option<Version>> {
        Ok(None)
    }
    fn follow(&self, occasion: &Occasion) -> Result<Vec<Action>>;
    /// The names here of the files that may lead users to the release.
    fn pointer_names(&self, _manifest: &Manifest) -> Vec<String> {
        Vec::new()
    }
    /// Where a user downloads a file, if that follows from the place.
    fn url(&self, tag: Option<&str>, version: &Version, name: &str) -> Option<String>;
    /// A version's installer as one that downloads from here, if this place has an address.
    fn own_installer(&self, manifest: &Manifest, text: Vec<u8>) -> Vec<u8>;
    /// Fails unless a release's files can have these names here.
    fn check_names(&self, manifest: &Manifest, names: &[&str]) -> Result<()>;
    fn listing(&self, manifest: &Manifest) -> Result<Box<dyn Listing + '_>>;
    /// A new handle on the folder of a version, shown or not, unless it has none or that is frozen.
    fn writable(&self, _version: &Version) -> Result<Option<Folder>> {
        Ok(self.shared_folder().cloned())
    }
    /// Fails if a change would make it forget versions.
    fn check_index(&self, _project: &str) -> Result<()> {
        Ok(())
    }
    /// Lists a shown version and its targets, where the store keeps an index.
    fn index(&self, _manifest: &Manifest) -> Result<()> {
        Ok(())
    }
    /// Checks each file that leads users to the version.
    fn verify(&self, _manifest: &Manifest) -> Vec<(String, Result<()>)> {
        Vec::new()
    }
    fn yank(&self, project: &str, version: &Version, undo: bool) -> Result<Change<'_>>;
    /// The versions that installers take for yanked, and that it still shows as standing.
    fn unfinished_yanks(&self, _project: &str) -> Result<Vec<Version>> {
        Ok(Vec::new())
    }
    /// Fails if users have seen the version.
    fn unfinished(&self, project: &str, version: &Version) -> Result<Option<Unfinished<'_>>>;
}

pub struct Deletion {
    pub version: Version,
    /// Its files, in the order to remove them; none if it has no manifest.
    pub names: Vec<String>,
}

/// A version that users can find, also one that another tool published.
pub struct ShownVersion {
    pub version: Version,
    pub folder: Folder,
    pub yanked: bool,
    /// No file can be added.
    pub frozen: bool,
    /// Where it has a folder of its own: its tag, and the files there.
    pub tag: Option<String>,
    pub names: Vec<String>,
}

/// What leads users to one version: an entry in the index, or a forge's release.
pub trait Listing: Send + Sync {
    /// Where its files go. There may be none before `begin`.
    fn folder(&self) -> Option<&Folder>;
    fn is_yanked(&self) -> bool;
    /// Has it be shown as yanked. Call this after `prepare`.
    fn arrive_yanked(&mut self) {}
    /// Whether it stays a draft.
    fn is_held(&self) -> bool {
        false
    }
    /// A new handle on that folder, unless it is frozen.
    fn writable(&self) -> Option<Folder>;
    /// Forgets what another run may have changed while this one waited for its turn.
    fn look_again(&mut self, manifest: &Manifest) -> Result<()>;
    /// Gets ready to show `manifest`, and names what that will write.
    fn prepare(&mut self, config: &Config, manifest: &Manifest) -> Result<Option<String>>;
    /// Fails if it can't hold these files, each with its size, or can't take a new one.
    fn check_files(&self, _files: &[(&str, u64)], _first_new: Option<&String>) -> Result<()> {
        Ok(())
    }
    fn begin(&mut self) -> Result<()> {
        Ok(())
    }
    /// Takes names that are not the version's own.
    fn reserve(&self, _manifest: &Manifest) -> Result<()> {
        Ok(())
    }
    /// Takes back `begin`.
    fn discard(&self) -> Result<()> {
        Ok(())
    }
    fn show(&self, manifest: &Manifest, drop_claim: DropClaim) -> Result<()>;
    /// The pointer that showing it moves, where that is one and the same write.
    fn pointer_of_showing(&self) -> Option<&'static str> {
        None
    }
}

/// Where a publish that broke off has left its files.
pub struct Unfinished<'a> {
    pub folder: Folder,
    /// Deletes the folder with all that it holds, where it is a draft that crossdock made.
    pub draft: Option<Change<'a>>,
}

/// Removes the claim, and ends the turn where that would be shown with the version.
pub type DropClaim<'a> = Box<dyn FnOnce() -> Result<()> + 'a>;

/// Writes or removes the file that tells installers, and a rebuilt index, of a yank.
pub fn note_yank(folder: &Folder, project: &str, version: &Version, yanked: bool) -> Result<()> {
    let name = StateFile::Yanked.name(project, version);
    if !yanked {
        return folder.remove(&name);
    }
    let note = format!("{project} {version} was yanked.\n");
    folder.update(&name, |_| Ok(Some(note.clone().into_bytes())))
}

/// A shown version with a manifest.
pub struct Published {
    pub manifest: Manifest,
    pub folder: Folder,
    is_shared: bool,
}

impl Published {
    pub(super) fn new(store: &dyn Store, manifest: Manifest, folder: Folder) -> Self {
        Self { manifest, folder, is_shared: store.shared_folder().is_some() }
    }

    /// The name that an artifact has in the folder.
    pub fn name(&self, artifact: &Artifact) -> String {
        name(self.is_shared, &self.manifest, artifact)
    }
}

fn name(is_shared: bool, manifest: &Manifest, artifact: &Artifact) -> String {
    if is_shared { layout::versioned(manifest, artifact) } else { artifact.name.clone() }
}

impl dyn Store + '_ {
    /// The name that an artifact has here.
    pub fn name(&self, manifest: &Manifest, artifact: &Artifact) -> String {
        name(self.shared_folder().is_some(), manifest, artifact)
    }

    /// The files that `projects` have published for a version. Another project's may have the same
    /// name and bytes, and are then one file.
    pub fn names_of(
        &self,
        projects: &BTreeSet<String>,
        version: &Version,
    ) -> Result<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        let Some(folder) = self.shared_folder() else { return Ok(names) };
        for project in projects {
            if let Some(manifest) = read_manifest(folder, project, version)? {
                let own = layout::files(&manifest).map(|file| self.name(&manifest, file));
                names.extend(
                    own.flat_map(|name| layout::alias(&name, version).into_iter().chain([name])),
                );
            }
        }
        Ok(names)
    }

    /// The versions that have a folder of their own.
    pub fn releases(&self) -> Result<Vec<ShownVersion>> {
        if self.shared_folder().is_some() { Ok(Vec::new()) } else { self.versions("") }
    }

    /// One with a `+build` part is also found without it.
    pub fn published(&self, project: &str, version: &Version) -> Result<Option<Published>> {
        let own = self.releases()?.into_iter().find(|it| it.version == *version);
        if let Some(folder) = own.map(|it| it.folder).or(self.shared_folder().cloned())
            && let Some(manifest) = read_manifest(&folder, project, version)?
        {
            if manifest.version != *version {
                return self.published(project, &manifest.version);
            }
            return Ok(Some(Published::new(self, manifest, folder)));
        }
        let mut versions = self.versions(project)?.into_iter().map(|it| it.version);
        match versions.find(|full| full != version && layout::without_build(full) == *version) {
            Some(full) => self.published(project, &full),
            None => Ok(None),
        }
    }
}
