//! An entry of `images:`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Env, FileEntry, Selectors};
use crate::support::yaml::{At, Short};

/// Where an image has its programs, from its root.
pub const BIN_DIR: &str = "usr/local/bin";

/// One image with a platform for each Linux target.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageEntry {
    /// The image's name. Default: the project's.
    pub name: Option<At<String>>,
    /// The binaries in /usr/local/bin, as names or globs; the first is the entry point. Default: all.
    pub binaries: Option<Vec<At<String>>>,
    /// Other files to include; `dst` is a path from the image's root.
    pub files: Vec<At<Short<FileEntry>>>,
    /// What to build on: an image's name, or `oci:FOLDER`; `@sha256:…` pins it. Default: scratch.
    pub base: Option<At<String>>,
    /// Build Cargo and cgo programs so that they need no C library. Default: only on scratch.
    pub r#static: Option<bool>,
    /// The Linux targets to make it for. Default: all.
    pub targets: Selectors,
    /// The program to run. Default: the first binary.
    pub entrypoint: Option<Vec<At<String>>>,
    /// Default arguments for the entry point.
    pub cmd: Vec<At<String>>,
    /// The user to run as; on scratch a number, like `65532:65532`.
    pub user: Option<At<String>>,
    /// The working directory.
    pub workdir: Option<At<String>>,
    /// Environment variables.
    pub env: Env,
    /// Labels, over the standard `org.opencontainers.image.*` ones.
    pub labels: Env,
    /// Default: oci.
    pub media_types: MediaTypes,
    /// Also write each platform as a tar file for `docker load`. Default: false.
    pub tarball: bool,
}

/// The family of media types that an image uses throughout.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum MediaTypes {
    /// An OCI image index.
    #[default]
    Oci,
    /// A Docker manifest list, schema 2.
    Docker,
}
