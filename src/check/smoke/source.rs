//! The release under test, in dist/ or published, and checked downloads from it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use super::serve;
use crate::destination::files::{Published, Store};
use crate::destination::{PublishOptions, open_from, users_entry};
use crate::model::config::Config;
use crate::model::installer;
use crate::model::manifest::{self, Artifact, Manifest};
use crate::model::target::Target;
use crate::model::version::Version;
use crate::remote::{Dir, Folder, layout};
use crate::support::digest::Digest;
use crate::support::error::usage;
use crate::support::http::{Cause, Fault};
use crate::support::{files, http, text};

/// Marks an error that a place gives as long as crossdock has published nothing there.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NoRelease(String);

pub struct TestedRelease {
    pub manifest: Manifest,
    /// Where it is a dist/ folder.
    pub dist: Option<PathBuf>,
    /// What to give an installer as its base: a folder or a URL.
    pub base: String,
    /// The same as a URL, for the programs that download.
    pub url: String,
    /// No version was named, so the installer must find this one by itself.
    pub is_latest: bool,
    /// It was found through release.yaml, which may have gained targets since.
    pub is_configured: bool,
    folder: Folder,
    published: Option<Published>,
    _mirror: Option<TempDir>,
}

impl TestedRelease {
    pub fn dist(dir: &Path, version: Option<&Version>) -> Result<Self> {
        let (dir, manifest) = (std::path::absolute(dir)?, Manifest::load(dir)?);
        if let Some(version) = version.filter(|version| **version != manifest.version) {
            return Err(usage(format!(
                "{} holds {}, not {version}; leave out --version",
                files::shown(&dir),
                manifest.version
            )));
        }
        Ok(Self {
            manifest,
            base: dir.display().to_string(),
            url: serve::start(dir.clone())?,
            is_latest: false,
            is_configured: false,
            folder: Folder::new(Dir(dir.clone())),
            dist: Some(dir),
            published: None,
            _mirror: None,
        })
    }

    /// `targets` are those that will be asked for; none for all.
    pub fn open(
        from: &str,
        config: Option<&Config>,
        version: Option<&Version>,
        targets: &[Target],
    ) -> Result<Self> {
        if Path::new(from).join(manifest::FILE_NAME).is_file() {
            return Self::dist(Path::new(from), version);
        }
        Self::in_store(&*open_from(from)?, Some(from), config, version, targets)
    }

    /// At the destination that users download from.
    pub fn published(
        config: &Config,
        version: Option<&Version>,
        targets: &[Target],
    ) -> Result<Self> {
        let lacking =
            || usage("release.yaml has no destination for files; name a place with --from");
        let (entry, options) =
            (users_entry(config).ok_or_else(lacking)?, PublishOptions::new(config, &[], false));
        let release = match options.plain_address(entry)? {
            Some(from) if !http::is_url(&from) && !Path::new(&from).exists() => {
                return Err(NoRelease(format!("there is no folder {from}")).into());
            }
            // A public bucket says 403 for a file that it lacks.
            Some(from) => {
                Self::open(&from, Some(config), version, targets).map_err(
                    |error| match Fault::is(&error, Cause::Refused) {
                        true => error.context(NoRelease("users find no release".into())),
                        false => error,
                    },
                )?
            }
            None => {
                let chosen = options.open(entry)?;
                let store = &*chosen.destination.files().ok_or_else(lacking)?.store;
                Self::in_store(store, None, Some(config), version, targets)?
            }
        };
        Ok(Self { is_configured: true, ..release })
    }

    fn in_store(
        store: &dyn Store,
        from: Option<&str>,
        config: Option<&Config>,
        version: Option<&Version>,
        targets: &[Target],
    ) -> Result<Self> {
        let place = store.place();
        let project = match config {
            Some(config) => config.project.value.clone(),
            None => match Vec::from_iter(store.projects()?).as_slice() {
                [only] => only.clone(),
                [] => {
                    return Err(usage(format!(
                        "cannot tell which project to test at {place}; run this beside its release.yaml"
                    )));
                }
                all => {
                    return Err(usage(format!(
                        "{place} holds {}; choose one with its --config",
                        text::join(all, ", ")
                    )));
                }
            },
        };
        let found = match version {
            Some(version) => version.clone(),
            None => store.latest(&project)?.with_context(|| {
                NoRelease(format!(
                    "{place} has no latest version of {project}; name one with --version"
                ))
            })?,
        };
        let published = store.published(&project, &found)?.with_context(|| {
            NoRelease(match version {
                Some(_) => format!("{place} has no manifest of {project} {found}; check --version"),
                None => format!(
                    "{} at {place} names {found}, which has no manifest there",
                    layout::latest(&project)
                ),
            })
        })?;
        let (manifest, folder) = (published.manifest.clone(), published.folder.clone());
        let mut mirror = None;
        let (base, url) = if let Some(from) = from.filter(|from| http::is_url(from)) {
            (from.trim_end_matches('/').to_owned(), from.trim_end_matches('/').to_owned())
        } else {
            let dir = match from.filter(|from| !from.contains("://")) {
                None => mirror.insert(Self::mirror(&published, targets)?).path().to_owned(),
                Some(from) => std::path::absolute(from)?,
            };
            (dir.display().to_string(), serve::start(dir)?)
        };
        // A lost pointer must fail the test, unless this may be a destination that has none.
        let may_lack =
            config.is_some_and(|it| it.publish.iter().any(|to| to.latest == Some(false)));
        let lacks = may_lack && !matches!(folder.stat(&layout::latest(&project)), Ok(Some(_)));
        let is_latest = version.is_none() && mirror.is_none() && !lacks;
        Ok(Self {
            manifest,
            dist: None,
            base,
            url,
            is_latest,
            is_configured: false,
            folder,
            published: Some(published),
            _mirror: mirror,
        })
    }

    /// A bucket or a forge has no plain URL that an installer could read, so it reads a copy.
    fn mirror(published: &Published, targets: &[Target]) -> Result<TempDir> {
        let (dir, manifest) = (tempfile::tempdir()?, &published.manifest);
        let is_needed = |file: &&Artifact| {
            let serves =
                |own| targets.iter().any(|asked| asked.best_among([own]).is_some() || asked == own);
            targets.is_empty() || file.target.as_ref().is_none_or(serves)
        };
        for file in layout::files(manifest).filter(is_needed) {
            // A missing file fails the check that needs it.
            published.folder.save(
                &published.name(file),
                file.size,
                &dir.path().join(&file.name),
            )?;
        }
        files::write(
            &dir.path()
                .join(layout::StateFile::Manifest.name(&manifest.project, &manifest.version)),
            manifest.to_json()?,
        )?;
        Ok(dir)
    }

    /// Downloads a file, which must be there and be the one in the manifest.
    pub fn download(&self, file: &Artifact, to: &Path) -> Result<()> {
        let name = self
            .published
            .as_ref()
            .map_or_else(|| file.name.clone(), |published| published.name(file));
        let is_there = self.folder.save(&name, file.size, to)?;
        ensure!(is_there, "{name} is missing from {}", self.folder.place());
        check_digest(&name, Digest::of_file(to)?.0, file)
    }

    /// Checks the installer under its plain name, which may have this place's address and channel.
    pub fn check_pointer(&self, file: &Artifact) -> Result<()> {
        let name = &file.name;
        let bytes = self.folder.read(name)?;
        let bytes =
            bytes.with_context(|| format!("{name} is missing from {}", self.folder.place()))?;
        let scratch = tempfile::tempdir()?;
        let released = scratch.path().join(name);
        self.download(file, &released)?;
        if installer::are_alike(&bytes, &fs_err::read(released)?) {
            return Ok(());
        }
        check_digest(name, Digest::of(bytes), file)
    }
}

fn check_digest(name: &str, actual: Digest, file: &Artifact) -> Result<()> {
    ensure!(
        actual == file.sha256,
        "{name} is corrupt: its SHA-256 is {actual}, and should be {}",
        file.sha256
    );
    Ok(())
}
