//! manifest.json: all that later commands know about a release.
//!
//! This is stored data. A field, once released, keeps its name and meaning; a new one needs a
//! default, so that older manifests still open. A later version's fields and kinds are kept whole,
//! so what this one could not read, such as a new format, must come as a new kind.

mod format;
mod migrate;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

pub use format::{Algorithm, Format};

use crate::model::target::Target;
use crate::model::version::{OsVersion, Version};
use crate::support::digest::Digest;
use crate::support::files::{is_inside, shown};
use crate::support::limit;

pub const FILE_NAME: &str = "manifest.json";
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
    /// Every other file in dist/, sorted by name.
    pub artifacts: Vec<Artifact>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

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
    /// The CycloneDX document of an archive.
    pub const SBOM: Self = Self::new("sbom");
    /// What maps the addresses in one archive's programs to source lines.
    pub const SYMBOLS: Self = Self::new("symbols");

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
    /// Of the index over all platforms.
    pub digest: Digest,
    pub platforms: Vec<ImagePlatform>,
    #[serde(flatten)]
    pub unknown: Unknown,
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

/// A program inside an archive or image.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Binary {
    pub name: String,
    /// Its path inside the archive or image.
    pub path: String,
    pub size: u64,
    pub sha256: Digest,
    /// Set where a hook changed the file.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sha256_before_hooks: Option<Digest>,
    /// The compilers that made it, with their versions; or `command` or `prebuilt`.
    pub toolchain: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cargo_version: Option<Version>,
    /// The release's version was found inside.
    pub version_confirmed: bool,
    #[serde(flatten)]
    pub found: Found,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// What reading a binary showed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Found {
    /// `elf`, `mach-o`, `pe`, `xcoff`, `plan9` or `wasm`.
    pub format: String,
    pub os: String,
    /// The processor as Go names it; `amd64+arm64` for a universal binary.
    pub arch: String,
    /// The shared libraries that it loads.
    pub libraries: Vec<String>,
    /// The ELF program interpreter; a static program has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interpreter: Option<String>,
    /// The newest glibc that any of its symbols needs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub glibc: Option<OsVersion>,
    /// The oldest macOS that it runs on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub macos: Option<OsVersion>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
    /// The settings by which it needs more than its target's plainest processor.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cpu: Vec<String>,
}

/// A Mach-O code signature whose page hashes match the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Signature {
    AdHoc,
    /// Made with a certificate, which crossdock does not check.
    Certificate,
}

impl Checksums {
    pub fn new(algorithm: Algorithm, of: Option<String>) -> Self {
        Self { algorithm, of, unknown: Unknown::new() }
    }
}

impl Archive {
    pub fn new(name: &str, format: Format, binaries: Vec<Binary>) -> Self {
        Self { name: name.to_owned(), format, binaries, unknown: Unknown::new() }
    }

    /// A program's path in it; for a bare one, which is published under a longer name, its own.
    pub fn program_path(&self, binary: &Binary, target: &Target) -> String {
        match self.format {
            Format::Binary => format!("{}{}", binary.name, target.exe()),
            _ => binary.path.clone(),
        }
    }
}

impl Found {
    pub fn suits_system_of(&self, target: &Target) -> bool {
        match (self.os.as_str(), target.os()) {
            ("solaris", "illumos") => true,
            // Systems that don't mark their ELF files look like Linux.
            ("linux", os) => {
                ["linux", "dragonfly"].contains(&os)
                    || target.row().is_none() && !["darwin", "windows", "freebsd"].contains(&os)
            }
            (own, os) => own == os,
        }
    }

    /// Of a target that the table lacks, nothing is known to compare with.
    pub fn is_for(&self, target: &Target) -> bool {
        let has = |target: &Target| {
            let goarch = target.row().map_or("", |row| row.goarch);
            goarch.is_empty() || self.arch.split('+').any(|arch| arch == goarch)
        };
        target.row().is_none()
            || (self.suits_system_of(target) && has(target) && target.slices().iter().all(has))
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
            size,
            sha256,
            sha512: None,
            blake3: None,
            sha256_before_hooks: None,
            archive: None,
            checksums: None,
            image: None,
            unknown: Unknown::new(),
        }
    }

    /// Whether it is a checksum file over all archives.
    pub fn covers_all(&self) -> bool {
        self.checksums.as_ref().is_some_and(|checksums| checksums.of.is_none())
    }

    /// The file name of the one archive that it is, or is about.
    pub fn archive_file(&self) -> Option<&str> {
        if self.archive.is_some() { Some(&self.name) } else { self.of.as_deref() }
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
        Ok(manifest)
    }

    /// All that a later command may join to a folder.
    fn names(&self) -> impl Iterator<Item = &String> {
        let in_archives = self.archives().flat_map(|(_, archive)| {
            let binaries = archive.binaries.iter().flat_map(|binary| [&binary.name, &binary.path]);
            binaries.chain([&archive.name])
        });
        let files = self.artifacts.iter().map(|artifact| &artifact.name);
        files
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

    /// The name of the archive that the installers install: `wanted`, else the project's, else the
    /// shortest.
    pub fn main_archive(&self, wanted: Option<&String>) -> Option<&str> {
        let wanted = wanted.unwrap_or(&self.project);
        let names = self.archives().map(|(_, archive)| &archive.name);
        names.min_by_key(|name| (*name != wanted, name.len())).map(String::as_str)
    }

    pub fn images(&self) -> impl Iterator<Item = &Image> {
        self.artifacts.iter().filter_map(|artifact| artifact.image.as_ref())
    }
}
