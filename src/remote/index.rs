//! PROJECT-index.json: every shown version and its targets.
//!
//! This is stored data. Fields that this build doesn't know are kept when it rewrites the file.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Folder;
use super::layout::{self, StateFile};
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
        bytes.map(|bytes| Self::parse(&bytes, folder, project)).transpose()
    }

    /// The stored index, or else the one that the manifests there make.
    pub fn current(folder: &Folder, project: &str) -> Result<Self> {
        Self::load(folder, project)?.map_or_else(|| Self::rebuild(folder, project), Ok)
    }

    fn parse(bytes: &[u8], folder: &Folder, project: &str) -> Result<Self> {
        let place = || format!("{} at {}", layout::index(project), folder.place());
        let damaged = || format!("{} is damaged; remove it, and `publish` rebuilds it", place());
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        crate::support::limit::check_json(bytes).with_context(place)?;
        let json: Value = serde_json::from_slice(bytes).with_context(damaged)?;
        let schema = json["schema"].as_u64().unwrap_or_default();
        ensure!(schema <= SCHEMA.into(), "{} has schema {schema}; upgrade crossdock", place());
        let index: Self = serde_json::from_value(json).with_context(damaged)?;
        ensure!(index.project == project, "{} is of the project {:?}", place(), index.project);
        Ok(index)
    }

    /// From the manifests; empty where the server can't list.
    pub fn rebuild(folder: &Folder, project: &str) -> Result<Self> {
        let (versions, unknown) = Default::default();
        let mut index = Self { schema: SCHEMA, project: project.to_owned(), versions, unknown };
        let files = folder.list(&format!("{project}-"))?.unwrap_or_default();
        let versions = |record: StateFile| {
            files.iter().filter_map(move |file| record.version(project, &file.name))
        };
        for version in versions(StateFile::Manifest) {
            if let Some(manifest) = super::read_manifest(folder, project, &version)? {
                index.add(&manifest);
            }
        }
        versions(StateFile::Yanked).for_each(|version| index.set_yanked(&version, true));
        Ok(index)
    }

    /// Changes the stored index without losing another writer's change.
    pub fn update(folder: &Folder, project: &str, change: impl Fn(&mut Self)) -> Result<()> {
        folder.update(&layout::index(project), |bytes| {
            let stored = bytes.map(|bytes| Self::parse(bytes, folder, project)).transpose()?;
            let mut index = stored.clone().map_or_else(|| Self::rebuild(folder, project), Ok)?;
            change(&mut index);
            let json = serde_json::to_string_pretty(&index)? + "\n";
            Ok((Some(index) != stored).then(|| json.into_bytes()))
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
        self.versions.push(Indexed { version, targets, yanked: false, unknown: Unknown::new() });
        self.versions.sort_by(|a, b| b.version.cmp(&a.version));
    }

    pub fn set_yanked(&mut self, version: &Version, yanked: bool) {
        let entries = self.versions.iter_mut().filter(|entry| entry.version == *version);
        entries.for_each(|entry| entry.yanked = yanked);
    }

    /// The version that pointers follow: the highest that is not yanked, and outside a channel,
    /// stable.
    pub fn highest(&self, prereleases: bool) -> Option<&Version> {
        let live = self.versions.iter().filter(|entry| !entry.yanked).map(|entry| &entry.version);
        live.filter(|version| prereleases || version.pre.is_empty()).max()
    }
}
