//! PROJECT-index.json: every shown version and its targets.
//!
//! This is stored data. Fields that this build doesn't know are kept when it rewrites the file.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::layout::{self, StateFile};
use super::{FileInfo, Folder};
use crate::model::current::{Holdings, Standing};
use crate::model::manifest::{Manifest, Unknown};
use crate::model::target::Target;
use crate::model::version::Version;

const SCHEMA: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Index {
    pub schema: u32,
    pub project: String,
    /// Highest first.
    pub versions: Vec<Indexed>,
    /// What `latest` named when it was taken over from another tool, for a yank to go back to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub earlier_latest: Option<Version>,
    /// The names that pointers have had beside `rename`, each with its usual name. A release.yaml that
    /// lacks the `rename`, as on an older branch, moves those files all the same.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub renamed: BTreeMap<String, String>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Indexed {
    pub version: Version,
    pub targets: Vec<Target>,
    #[serde(default)]
    pub yanked: bool,
    #[serde(flatten)]
    unknown: Unknown,
}

impl Index {
    /// The stored index, if there is one.
    pub fn load(folder: &Folder, project: &str) -> Result<Option<Self>> {
        let bytes = folder.read(&layout::index(project))?;
        bytes.map_or(Ok(None), |bytes| Self::parse(&bytes, folder, project))
    }

    /// The stored index, or else the one that the manifests there make.
    pub fn current(folder: &Folder, project: &str) -> Result<Self> {
        Self::load(folder, project)?.map_or_else(|| Self::rebuild(folder, project), Ok)
    }

    /// None for the start of one, which an upload that broke off has left.
    fn parse(bytes: &[u8], folder: &Folder, project: &str) -> Result<Option<Self>> {
        let place = || format!("{} at {}", layout::index(project), folder.place());
        let damaged = || format!("{} is damaged; remove it, and `publish` rebuilds it", place());
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        crate::support::limit::check_json(bytes).with_context(place)?;
        let json: Value = match serde_json::from_slice(bytes) {
            Err(error) if error.is_eof() && folder.keeps_partial_files() => return Ok(None),
            parsed => parsed.with_context(damaged)?,
        };
        let schema = json["schema"].as_u64().unwrap_or_default();
        ensure!(schema <= SCHEMA.into(), "{} has schema {schema}; upgrade crossdock", place());
        let index: Self = serde_json::from_value(json).with_context(damaged)?;
        ensure!(index.project == project, "{} is of the project {:?}", place(), index.project);
        Ok(Some(index))
    }

    /// From the manifests.
    pub fn rebuild(folder: &Folder, project: &str) -> Result<Self> {
        let mut index = Self {
            schema: SCHEMA,
            project: project.to_owned(),
            versions: Vec::new(),
            earlier_latest: None,
            renamed: BTreeMap::new(),
            unknown: Unknown::new(),
        };
        let files = folder.list(&format!("{project}-"))?;
        let listed = |record: StateFile| {
            let version = |file: &FileInfo| record.version(project, &file.name);
            files.as_ref().map(|files| BTreeSet::from_iter(files.iter().filter_map(version)))
        };
        let (versions, yanked) = match listed(StateFile::Manifest) {
            Some(versions) => (versions, listed(StateFile::Yanked)),
            None => (noted(folder.read(&layout::versions(project))?.as_deref()), None),
        };
        for version in versions {
            let Some(manifest) = super::read_manifest(folder, project, &version)? else { continue };
            let is_yanked = match &yanked {
                Some(yanked) => yanked.contains(&version),
                None => folder.stat(&StateFile::Yanked.name(project, &version))?.is_some(),
            };
            index.add(&manifest);
            is_yanked.then(|| index.set_yanked(&version, true));
        }
        Ok(index)
    }

    /// Changes the stored index without losing another writer's change.
    pub fn update(folder: &Folder, project: &str, change: impl Fn(&mut Self)) -> Result<()> {
        folder.update(&layout::index(project), |bytes| {
            let stored = bytes.map_or(Ok(None), |bytes| Self::parse(bytes, folder, project))?;
            let mut index = stored.clone().map_or_else(|| Self::rebuild(folder, project), Ok)?;
            change(&mut index);
            if Some(&index) == stored.as_ref() {
                return Ok(None);
            }
            if !folder.can_list() {
                Self::note_versions(folder, project, index.versions.iter().map(|it| &it.version))?;
            }
            Ok(Some((serde_json::to_string_pretty(&index)? + "\n").into_bytes()))
        })
    }

    /// Takes versions out before their files go. `begun_versions` finds them until those have.
    pub fn remove(
        folder: &Folder,
        project: &str,
        versions: &BTreeSet<&Version>,
        remove_files: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let unlist = |index: &mut Self| index.versions.retain(|it| !versions.contains(&it.version));
        Self::update(folder, project, unlist)?;
        remove_files()?;
        // A late publish of one of them may have listed it again.
        Self::update(folder, project, unlist)?;
        folder.update(&layout::versions(project), |bytes| {
            let others = noted(bytes).into_iter().filter(|other| !versions.contains(other));
            Ok(bytes.map(|_| note_of(others)))
        })
    }

    /// Every version that has a manifest or a claim in the folder, as far as that can be told.
    pub fn begun_versions(folder: &Folder, project: &str) -> Result<BTreeSet<Version>> {
        let Some(files) = folder.list(&format!("{project}-"))? else {
            return Ok(noted(folder.read(&layout::versions(project))?.as_deref()));
        };
        let records = [StateFile::Manifest, StateFile::Pending];
        let version =
            |file: &FileInfo| records.iter().find_map(|it| it.version(project, &file.name));
        Ok(files.iter().filter_map(version).collect())
    }

    /// For a server that can't list. Call it before the index is written, so that one of the two
    /// files is always whole.
    pub fn note_versions<'v>(
        folder: &Folder,
        project: &str,
        versions: impl IntoIterator<Item = &'v Version> + Clone,
    ) -> Result<()> {
        folder.update(&layout::versions(project), |bytes| {
            let mut all = noted(bytes);
            all.extend(versions.clone().into_iter().cloned());
            Ok(Some(note_of(all)))
        })
    }

    pub fn get(&self, version: &Version) -> Option<&Indexed> {
        self.versions.iter().find(|entry| entry.version == *version)
    }

    /// Adds a version, or the targets that it has gained.
    pub fn add(&mut self, manifest: &Manifest) {
        let Manifest { version, targets, .. } = manifest.clone();
        if let Some(entry) = self.versions.iter_mut().find(|entry| entry.version == version) {
            let new: Vec<_> = targets.into_iter().filter(|t| !entry.targets.contains(t)).collect();
            return entry.targets.extend(new);
        }
        let at = self.versions.partition_point(|entry| entry.version > version);
        self.versions
            .insert(at, Indexed { version, targets, yanked: false, unknown: Unknown::new() });
    }

    pub fn set_yanked(&mut self, version: &Version, yanked: bool) {
        let entries = self.versions.iter_mut().filter(|entry| entry.version == *version);
        entries.for_each(|entry| entry.yanked = yanked);
    }

    pub fn holdings(&self) -> Holdings {
        self.versions.iter().map(|it| (it.version.clone(), Standing::of(it.yanked))).collect()
    }
}

fn note_of(versions: impl IntoIterator<Item = Version>) -> Vec<u8> {
    String::from_iter(versions.into_iter().map(|it| format!("{it}\n"))).into_bytes()
}

fn noted(bytes: Option<&[u8]>) -> BTreeSet<Version> {
    String::from_utf8_lossy(bytes.unwrap_or_default()).lines().flat_map(str::parse).collect()
}
