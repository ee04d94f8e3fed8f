//! What a manifest says of one file.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Algorithm, Binary, Format, Unknown};
use crate::model::target::Target;
use crate::model::version::{self, Version};
use crate::support::digest::Digest;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Artifact {
    /// The path below dist/, with `/`.
    pub name: String,
    pub kind: Kind,
    pub target: Option<Target>,
    #[serde(default)]
    pub role: Role,
    /// Checksum files list it, so it has this name wherever it is published.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub summed: bool,
    /// The archive that it belongs to or describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub of: Option<String>,
    /// For an installer of one archive among several, that archive's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub installs: Option<String>,
    pub size: u64,
    pub sha256: Digest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha512: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blake3: Option<String>,
    /// Set where a hook changed the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256_before_hooks: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archive: Option<Archive>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub package: Option<Package>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checksums: Option<Checksums>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<Image>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// Any word. An artifact of a kind that this version doesn't know is a file with a digest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Kind(Cow<'static, str>);

impl Kind {
    /// An archive, or a bare binary.
    pub const ARCHIVE: Self = Self::new("archive");
    pub const CHECKSUMS: Self = Self::new("checksums");
    /// install.sh or install.ps1.
    pub const INSTALLER: Self = Self::new("installer");
    /// The `index.json` of an OCI layout.
    pub const IMAGE: Self = Self::new("image");
    /// Any other file of an OCI layout.
    pub const IMAGE_PART: Self = Self::new("image-part");
    /// One platform of an image, for `docker load`.
    pub const IMAGE_TARBALL: Self = Self::new("image-tarball");
    /// The CycloneDX document of an archive, or of one platform of an image.
    pub const SBOM: Self = Self::new("sbom");
    /// What maps the addresses in one archive's programs to source lines.
    pub const SYMBOLS: Self = Self::new("symbols");
    /// An archive of the commit.
    pub const SOURCE: Self = Self::new("source");
    /// One of release.yaml's `files`.
    pub const FILE: Self = Self::new("file");

    pub fn word(&self) -> &str {
        &self.0
    }

    /// The words of the kinds that are published as they are.
    pub const WORDS: [&str; 12] = [
        "archive",
        "deb",
        "rpm",
        "apk",
        "wheel",
        "npm",
        "source",
        "file",
        "symbols",
        "sbom",
        "installer",
        "image-tarball",
    ];

    pub const fn new(name: &'static str) -> Self {
        Self(Cow::Borrowed(name))
    }
}

/// What may become of a file once it is published.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// It never changes.
    Fixed,
    /// It covers all targets, so `merge` writes it anew and a backfill extends it.
    Aggregate,
    /// Its name follows the highest version, and each version keeps a copy.
    Pointer,
    /// A later version's, which counts as fixed; empty where the manifest gives none.
    #[serde(untagged)]
    Other(String),
}

impl Default for Role {
    fn default() -> Self {
        Self::Other(String::new())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Archive {
    /// The name that all targets' archives of this kind share.
    pub name: String,
    pub format: Format,
    pub binaries: Vec<Binary>,
    /// The paths of its completions and manual pages.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub docs: Vec<String>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Checksums {
    pub algorithm: Algorithm,
    /// The one archive that it covers; none where it covers all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub of: Option<String>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    pub name: String,
    pub tag: String,
    /// It shares the repository that its name gives without `-VARIANT`, and that ends its tags.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
    /// The user's own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<ImageTag>,
    /// Of the index over all platforms.
    pub digest: Digest,
    pub platforms: Vec<ImagePlatform>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageTag {
    pub name: String,
    /// The tag that it moves with, such as `1.4` or `latest`; none if it never moves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub follows: Option<String>,
    /// Set where it names one platform's image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<Target>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl ImageTag {
    /// Ends `follows` where the tag moves among the prereleases of that range, as `beta` does.
    pub const OF_PRERELEASES: &str = "-pre";

    /// Fails if a registry's reader would take it for another version's tag, or for one of crossdock's
    /// that follows other versions.
    pub fn check(&self, version: &Version, variant: Option<&str>) -> Result<()> {
        let name = &self.name;
        let bare = variant.and_then(|it| name.strip_suffix(it)?.strip_suffix('-')).unwrap_or(name);
        let numbers: Option<Vec<u64>> = bare.split('.').map(|part| part.parse().ok()).collect();
        let is_taken = match (version::parse(&bare.replace('_', "+")), numbers.as_deref()) {
            (Ok(other), _) => {
                self.follows.is_some() || version::base(&other) != version::base(version)
            }
            (_, Some([major, minor])) if *major <= version.major => {
                [*major, *minor] != [version.major, version.minor]
            }
            (_, Some([major])) => *major < version.major,
            _ => bare.starts_with("yanked-"),
        };
        ensure!(
            !is_taken,
            "the tag `{name}` could pass for another version's; put a word before it, as in `build-{name}`"
        );
        Ok(())
    }
}

impl Image {
    /// The name of its repository, below a registry's namespace.
    pub fn repository(&self) -> &str {
        let stem = |variant: &String| self.name.strip_suffix(variant)?.strip_suffix('-');
        self.variant.as_ref().and_then(stem).unwrap_or(&self.name)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImagePlatform {
    pub target: Target,
    /// Of this platform's image manifest.
    pub digest: Digest,
    pub binaries: Vec<Binary>,
    /// None on scratch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<ImageBase>,
    /// The version of each Debian package that was added to it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub packages: BTreeMap<String, String>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ImageBase {
    pub name: String,
    /// What the name led to; written after it as `@sha256:…`, this pins the base.
    pub digest: Digest,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Checksums {
    pub fn new(algorithm: Algorithm, of: Option<String>) -> Self {
        Self { algorithm, of, unknown: Unknown::new() }
    }
}

impl Archive {
    pub fn new(name: &str, format: Format, binaries: Vec<Binary>) -> Self {
        Self { name: name.to_owned(), format, binaries, docs: Vec::new(), unknown: Unknown::new() }
    }

    /// A program's path in it; for a bare one, which is published under a longer name, its own.
    pub fn program_path(&self, binary: &Binary, target: &Target) -> String {
        match self.format {
            Format::Binary => format!("{}{}", binary.name, target.exe()),
            _ => binary.path.clone(),
        }
    }
}

impl Artifact {
    pub fn new(name: impl Into<String>, kind: Kind, (sha256, size): (Digest, u64)) -> Self {
        Self {
            name: name.into(),
            kind,
            target: None,
            role: Role::Fixed,
            summed: false,
            of: None,
            installs: None,
            size,
            sha256,
            sha512: None,
            blake3: None,
            sha256_before_hooks: None,
            archive: None,
            package: None,
            checksums: None,
            image: None,
            unknown: Unknown::new(),
        }
    }

    /// Whether it is a checksum file over all archives.
    pub fn covers_all(&self) -> bool {
        self.checksums.as_ref().is_some_and(|checksums| checksums.of.is_none())
    }

    /// The file name of the one archive or package that it is, or is about.
    pub fn archive_file(&self) -> Option<&str> {
        if self.archive.is_some() || self.package.is_some() {
            Some(&self.name)
        } else {
            self.of.as_deref()
        }
    }

    /// In hex, if it was computed.
    pub fn digest(&self, algorithm: Algorithm) -> Option<String> {
        match algorithm {
            Algorithm::Sha256 => Some(self.sha256.to_string()),
            Algorithm::Sha512 => self.sha512.clone(),
            Algorithm::Blake3 => self.blake3.clone(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Package {
    /// The name that all targets' packages of this kind share.
    pub name: String,
    /// As the package manager spells it.
    pub version: String,
    /// The processor or platform, likewise.
    pub architecture: String,
    pub binaries: Vec<Binary>,
    /// The fingerprint of the key whose signature is inside.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signed_by: Option<String>,
    #[serde(flatten)]
    pub unknown: Unknown,
}
