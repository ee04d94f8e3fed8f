//! Image manifests and indexes, read in either family of media types and kept byte for byte.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::support::digest::Digest;
use crate::support::files::shown;
use crate::support::limit::DOCUMENT;

pub const OCI_INDEX: &str = "application/vnd.oci.image.index.v1+json";
pub const OCI_MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

#[derive(Clone)]
pub struct Document {
    pub media_type: String,
    pub digest: Digest,
    pub bytes: Vec<u8>,
    /// An index's manifests.
    pub manifests: Vec<Descriptor>,
    /// A manifest's configuration; an index has none.
    pub config: Option<Descriptor>,
    pub layers: Vec<Descriptor>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Descriptor {
    pub media_type: String,
    #[serde(serialize_with = "prefixed")]
    pub digest: Digest,
    pub size: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<OciPlatform>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OciPlatform {
    pub architecture: String,
    pub os: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
}

fn prefixed<S: serde::Serializer>(digest: &Digest, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&format_args!("sha256:{digest}"))
}

/// Where an OCI layout keeps its blobs.
pub const BLOBS: &str = "blobs/sha256";

pub fn blob_path(layout: &Path, digest: Digest) -> PathBuf {
    layout.join(BLOBS).join(digest.to_string())
}

impl Document {
    pub fn parse(bytes: Vec<u8>) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Fields {
            schema_version: u32,
            media_type: Option<String>,
            manifests: Option<Vec<Descriptor>>,
            config: Option<Descriptor>,
            layers: Option<Vec<Descriptor>>,
        }
        crate::support::limit::check_json(&bytes)?;
        let Fields { schema_version, media_type, manifests, config, layers } =
            serde_json::from_slice(&bytes).context("it is not an image manifest or index")?;
        ensure!(schema_version == 2, "it has Docker's schema {schema_version}; only 2 is read");
        // Only OCI's documents may leave their type out.
        let implied = if config.is_some() { OCI_MANIFEST } else { OCI_INDEX };
        Ok(Self {
            media_type: media_type.unwrap_or_else(|| implied.into()),
            digest: Digest::of(&bytes),
            manifests: manifests.unwrap_or_default(),
            layers: layers.unwrap_or_default(),
            config,
            bytes,
        })
    }

    pub fn load(path: &Path) -> Result<Self> {
        let document = DOCUMENT.read(fs_err::File::open(path)?).and_then(Self::parse);
        document.with_context(|| format!("cannot read {}", shown(path)))
    }

    /// Reads it from an OCI layout, and checks it.
    pub fn in_layout(layout: &Path, digest: Digest) -> Result<Self> {
        let path = blob_path(layout, digest);
        let document = Self::load(&path)?;
        ensure!(document.digest == digest, "{} is damaged", shown(&path));
        Ok(document)
    }

    pub fn selector(&self) -> String {
        format!("sha256:{}", self.digest)
    }

    /// A manifest's layers and configuration.
    pub fn blobs(&self) -> impl Iterator<Item = &Descriptor> {
        self.layers.iter().chain(&self.config)
    }

    /// This index with those of `other`'s platforms that it lacks. All that it says stays.
    pub fn joined(&self, other: &Self) -> Result<Self> {
        ensure!(self.config.is_none(), "it is an image for one platform, not an index");
        ensure!(
            self.media_type == other.media_type,
            "it is of the type {}, and the new image is not; set the image's `media_types`",
            self.media_type
        );
        let is_new =
            |new: &&Descriptor| self.manifests.iter().all(|old| old.platform != new.platform);
        let all = other.manifests.iter().filter(is_new).map(serde_json::to_value);
        let new = all.collect::<Result<Vec<_>, _>>()?;
        if new.is_empty() {
            return Ok(self.clone());
        }
        let mut index: serde_json::Value = serde_json::from_slice(&self.bytes)?;
        index["manifests"].as_array_mut().context("it lists no platforms")?.extend(new);
        Self::parse(serde_json::to_vec(&index)?)
    }

    /// Whether it is `other`, or `other` with more platforms.
    pub fn includes(&self, other: &Self) -> bool {
        let has =
            |wanted: &Descriptor| self.manifests.iter().any(|own| own.digest == wanted.digest);
        self.digest == other.digest || (other.config.is_none() && other.manifests.iter().all(has))
    }
}

impl fmt::Display for OciPlatform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.os, self.architecture)?;
        self.variant.iter().try_for_each(|variant| write!(f, "/{variant}"))
    }
}
