//! Where releases are kept: folders, web servers, buckets and forges, for reading and writing.
//!
//! A [`Store`] holds the versions of projects, and gives a [`Shelf`] with the files of one.
//! A missing file is `None`; a refused login or a server that is down is an error with a [`Fault`].

mod aws;
mod folder;
pub mod forge;
mod index;
pub mod layout;
pub mod login;
mod s3;
mod shelf;
mod web;

use anyhow::{Context, Result, ensure};

pub use folder::Folder;
pub use index::Index;
pub use s3::{S3, S3Options};
pub use shelf::{Entry, Headers, Life, MOST_RACES, Shelf, When};
pub use web::{Web, parse_url};

use crate::error::usage;
use crate::http::{Cause, Fault};
use crate::manifest::{Artifact, Manifest};
use crate::version::{self, Version};
use forge::Forge;
use layout::Record;

pub enum Store {
    /// A folder, web server or bucket, with all versions side by side.
    Flat(Shelf),
    /// A repository, with a release for each version.
    Forge(Box<dyn Forge>),
}

/// One shown version, and where its files are.
pub struct Published {
    pub manifest: Manifest,
    pub shelf: Shelf,
    flat: bool,
}

impl Published {
    /// The name that an artifact has on the shelf.
    pub fn name(&self, artifact: &Artifact) -> String {
        if self.flat { layout::versioned(&self.manifest, artifact) } else { artifact.name.clone() }
    }
}

impl Store {
    /// Opens a `--from`: a folder, `http(s)://…`, `s3://BUCKET/PREFIX`, or `github://`, `gitea://`
    /// or `gitlab://` and `HOST/OWNER/REPO`. It sends that service's usual credentials, so for an
    /// address that the user did not give, use [`Web::anonymous`].
    pub fn open(from: &str) -> Result<Self> {
        let bad = |error| usage(format!("--from: {error:#}"));
        let folder = |path: std::path::PathBuf| {
            ensure!(path.is_dir(), "{} is not a folder", path.display());
            Ok(Shelf::new(Folder(std::path::absolute(path)?)))
        };
        let shelf = match from.split_once("://").map(|(scheme, rest)| (scheme.to_lowercase(), rest))
        {
            None => folder(from.into()),
            Some((scheme, rest)) => match scheme.as_str() {
                "file" => {
                    let path = url::Url::parse(from).ok().and_then(|url| url.to_file_path().ok());
                    path.context("not the URL of a folder").and_then(folder)
                }
                "http" | "https" => Web::new(from, None, Headers::default()).map(Shelf::new),
                "s3" => S3::new(rest, S3Options::default()).map(Shelf::new),
                _ => return forge::open_url(&scheme, rest).map(Self::Forge).map_err(bad),
            },
        };
        shelf.map(Self::Flat).map_err(bad)
    }

    pub fn place(&self) -> String {
        match self {
            Self::Flat(shelf) => shelf.place(),
            Self::Forge(forge) => forge.place(),
        }
    }

    /// The name that an artifact has here.
    pub fn name(&self, manifest: &Manifest, artifact: &Artifact) -> String {
        match self {
            Self::Flat(_) => layout::versioned(manifest, artifact),
            Self::Forge(_) => artifact.name.clone(),
        }
    }

    /// The projects that have an index or a manifest here; none where the server can't list.
    pub fn projects(&self) -> Result<Vec<String>> {
        let mut projects: Vec<String> = match self {
            Self::Flat(shelf) => {
                let files = shelf.list("")?.unwrap_or_default();
                files.iter().filter_map(|f| Some(layout::project_of(&f.name)?.into())).collect()
            }
            Self::Forge(forge) => forge.releases()?.iter().flat_map(|r| r.projects()).collect(),
        };
        projects.sort();
        projects.dedup();
        Ok(projects)
    }

    /// The version that a user who names none gets.
    pub fn latest(&self, project: &str) -> Result<Option<Version>> {
        match self {
            Self::Flat(shelf) => {
                let name = layout::latest(project);
                match shelf.read(&name) {
                    Ok(Some(bytes)) => return read_pointer(&bytes, &name, shelf).map(Some),
                    Err(error) if !Fault::is(&error, Cause::Refused) => return Err(error),
                    // The destination may have renamed the pointer.
                    _ => {}
                }
                Ok(Index::current(shelf, project)?.highest(false).cloned())
            }
            Self::Forge(forge) => Ok(forge::highest(&forge.releases()?).map(|r| r.version.clone())),
        }
    }

    /// The files of a shown version, also one that another tool published. A flat store always
    /// has a shelf, though the version may not be on it.
    pub fn shelf(&self, version: &Version) -> Result<Option<Shelf>> {
        match self {
            Self::Flat(shelf) => Ok(Some(shelf.clone())),
            Self::Forge(forge) => {
                let releases = forge.releases()?;
                let release = releases.iter().find(|r| r.version == *version && !r.draft);
                Ok(release.map(|release| forge.shelf(release)))
            }
        }
    }

    /// A version that has a manifest. One with a `+build` part is also found without it.
    pub fn published(&self, project: &str, version: &Version) -> Result<Option<Published>> {
        if let Some(shelf) = self.shelf(version)?
            && let Some(manifest) = read_manifest(&shelf, project, version)?
        {
            if manifest.version != *version {
                return self.published(project, &manifest.version);
            }
            return Ok(Some(Published { manifest, shelf, flat: matches!(self, Self::Flat(_)) }));
        }
        let mut versions = self.versions(project)?.into_iter();
        match versions.find(|full| full != version && layout::without_build(full) == *version) {
            Some(full) => self.published(project, &full),
            None => Ok(None),
        }
    }

    /// Every shown version, yanked ones too, highest first.
    pub fn versions(&self, project: &str) -> Result<Vec<Version>> {
        Ok(match self {
            Self::Flat(shelf) => {
                Index::current(shelf, project)?.versions.into_iter().map(|e| e.version).collect()
            }
            Self::Forge(forge) => {
                forge.releases()?.into_iter().filter(|r| !r.draft).map(|r| r.version).collect()
            }
        })
    }
}

/// For a version without its `+build` part, the manifest's second copy.
pub fn read_manifest(shelf: &Shelf, project: &str, version: &Version) -> Result<Option<Manifest>> {
    let name = Record::Manifest.name(project, version);
    let Some(bytes) = shelf.read(&name)? else { return Ok(None) };
    let place = || format!("{name} at {}", shelf.place());
    let manifest = Manifest::parse(&bytes).with_context(|| format!("cannot read {}", place()))?;
    let bare = layout::without_build(&manifest.version);
    ensure!(
        manifest.project == project && [&manifest.version, &bare].contains(&version),
        "{} describes {:?} {}",
        place(),
        manifest.project,
        manifest.version
    );
    Ok(Some(manifest))
}

/// The version in a `latest-version` file, however another tool may have saved it.
pub fn read_pointer(bytes: &[u8], name: &str, shelf: &Shelf) -> Result<Version> {
    let version = version::parse(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}'));
    let place = shelf.place();
    version
        .ok()
        .with_context(|| format!("{name} at {place} holds no version; correct or remove it"))
}
