//! manifest.json: all that later commands know about a release.
//!
//! This is stored data. A field, once released, keeps its name and meaning; a new one needs a
//! default, so that older manifests still open. A later version's fields and kinds are kept whole,
//! so what this one could not read, such as a new format, must come as a new kind.

mod artifact;
mod binary;
mod format;
mod migrate;
mod package;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

pub use artifact::{
    Archive, Artifact, Checksums, Image, ImageBase, ImagePlatform, ImageTag, Kind, Package, Role,
};
pub use binary::{Binary, DebianNeeds, Inspection, Signature};
pub use format::{Algorithm, Format};
pub use package::{Bundle, Container, PackageType};

use crate::model::target::Target;
use crate::model::version::Version;
use crate::support::digest::Digest;
use crate::support::files::{is_inside, shown};
use crate::support::{limit, secrets};

pub const FILE_NAME: &str = "manifest.json";
/// Stands in its place while a release is under way, with a line for each file that is crossdock's.
pub const JOURNAL: &str = ".crossdock-unfinished";
pub const SCHEMA: u32 = 1;

/// The fields that this version doesn't know.
pub type Unknown = serde_json::Map<String, serde_json::Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    pub schema: u32,
    pub project: String,
    pub version: Version,
    /// The version was made up for an untagged commit.
    #[serde(default)]
    pub snapshot: bool,
    /// The tag on the commit that names this version.
    #[serde(default)]
    pub tag: Option<String>,
    pub commit: Option<String>,
    /// Some of it is not from that commit, nor made from it by the release.
    pub dirty: bool,
    /// The files that release.yaml names and the commit lacks, where only they make it dirty.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub supplied: BTreeSet<String>,
    /// The time given to everything in the release, in Unix seconds.
    #[serde(default)]
    pub timestamp: i64,
    pub config_digest: Digest,
    /// The targets that were built, in the matrix's order.
    pub targets: Vec<Target>,
    /// False when `--target` or `--only` left something out.
    pub complete: bool,
    /// release.yaml's `installers.archive`, for the installers of other versions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub installers_archive: Option<String>,
    /// Every other file in dist/, sorted by name.
    pub artifacts: Vec<Artifact>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Manifest {
    /// Whether it holds something uncommitted that release.yaml doesn't ask for by name.
    pub fn has_changes(&self) -> bool {
        self.dirty && self.supplied.is_empty()
    }

    /// Reads the manifest of a dist/ folder.
    pub fn load(dist: &Path) -> Result<Self> {
        let path = dist.join(FILE_NAME);
        ensure!(path.exists(), "{} has no {FILE_NAME}; run `crossdock release` first", shown(dist));
        let bytes = limit::DOCUMENT.read_file(&path)?;
        Self::parse(&bytes).with_context(|| format!("cannot read {}", shown(&path)))
    }

    /// Refuses a newer schema, and names that lead out of the release's folder.
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            schema: u32,
        }
        limit::check_json(bytes)?;
        let Head { schema } = serde_json::from_slice(bytes).context("not a crossdock manifest")?;
        ensure!(schema <= SCHEMA, "it has schema {schema}; upgrade crossdock to read it");
        let mut manifest: Self = serde_json::from_slice(bytes)?;
        migrate::add_roles(&mut manifest);
        if let Some(name) = manifest.names().find(|name| !is_inside(name)) {
            bail!("the name {name:?} leads out of the release's folder");
        }
        manifest.names().for_each(|name| secrets::disclose(name));
        Ok(manifest)
    }

    /// All that a later command may join to a folder.
    fn names(&self) -> impl Iterator<Item = &String> {
        let in_archives = self.archives().flat_map(|(_, archive)| {
            let binaries = archive.binaries.iter().flat_map(|binary| [&binary.name, &binary.path]);
            binaries.chain([&archive.name])
        });
        let packages = self.artifacts.iter().flat_map(|artifact| &artifact.package);
        let in_packages = packages.flat_map(|package| &package.binaries);
        let files = self.artifacts.iter().map(|artifact| &artifact.name);
        files
            .chain(in_packages.flat_map(|binary| [&binary.name, &binary.path]))
            .chain(in_archives)
            .chain(self.images().map(|image| &image.name))
            .chain([&self.project])
    }

    /// The `config_digest` of a version that another tool published. No configuration has it.
    pub fn no_config() -> Digest {
        Digest::of("")
    }

    pub fn is_adopted(&self) -> bool {
        self.config_digest == Self::no_config()
    }

    pub fn to_json(&self) -> Result<String> {
        Ok(serde_json::to_string_pretty(self)? + "\n")
    }

    pub fn archives(&self) -> impl Iterator<Item = (&Artifact, &Archive)> {
        self.artifacts.iter().filter_map(|artifact| Some((artifact, artifact.archive.as_ref()?)))
    }

    pub fn packages(&self, format: PackageType) -> impl Iterator<Item = (&Artifact, &Package)> {
        let own = self.artifacts.iter().filter(move |artifact| artifact.kind == format.kind());
        own.filter_map(|artifact| Some((artifact, artifact.package.as_ref()?)))
    }

    /// The archives and packages.
    pub fn bundles(&self) -> impl Iterator<Item = (&Artifact, Bundle<'_>)> {
        self.artifacts.iter().filter_map(|artifact| Some((artifact, artifact.bundle()?)))
    }

    /// The name of the archive that the installers install: `wanted`, else the one that the release
    /// named or the project's, else the shortest.
    pub fn main_archive(&self, wanted: Option<&String>) -> Option<&str> {
        let own = self.installers_archive.as_ref().unwrap_or(&self.project);
        let names = self.archives().map(|(_, archive)| &archive.name);
        names
            .min_by_key(|name| (Some(*name) != wanted, *name != own, name.len()))
            .map(String::as_str)
    }

    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.artifacts.iter().filter_map(|artifact| artifact.image.as_ref())
    }
}
