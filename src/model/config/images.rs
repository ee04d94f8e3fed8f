//! An entry of `images:`.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Env, FileEntry, Selectors};
use crate::model::manifest::ImageTag;
use crate::model::target::Target;
use crate::model::template::{Vars, render};
use crate::model::version::{Version, base, image_tag};
use crate::support::yaml::{At, Short};

/// Where an image has its programs, from its root.
pub const BIN_DIR: &str = "usr/local/bin";

/// One image with a platform for each Linux target.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageEntry {
    /// The image's name. Default: the project's.
    pub name: Option<At<String>>,
    /// Makes it a second image of that name, whose tags end in this word, as `1.4.0-alpine` does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<At<String>>,
    /// The binaries in /usr/local/bin, as names or globs; the first is the entry point. Default: all.
    pub binaries: Option<Vec<At<String>>>,
    /// Other paths for those, by name: `{acme: /acme}`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub paths: BTreeMap<String, At<String>>,
    /// Other files to include; `dst` is a path from the image's root.
    pub files: Vec<At<Short<FileEntry>>>,
    /// What to build on: an image's name, or `oci:FOLDER`; `@sha256:…` pins it. Default: scratch.
    pub base: Option<At<String>>,
    /// Debian packages to unpack, with what they need.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub packages: Vec<At<String>>,
    /// Whether to add certificate authorities. Default: on scratch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub certificates: Option<bool>,
    /// Whether to add time zones. Default: on scratch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zones: Option<bool>,
    /// Build Cargo and cgo programs so that they need no C library. Default: on scratch, unless
    /// they have Debian's `libraries`.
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
    /// Annotations of the index and of each platform, over the labels.
    #[serde(skip_serializing_if = "Env::is_empty")]
    pub annotations: Env,
    /// The ports that it listens on, like `8080` or `53/udp`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<At<String>>,
    /// The folders that hold its data.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volumes: Vec<At<String>>,
    /// The signal that stops it, like SIGINT.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_signal: Option<String>,
    /// More tags to push, like `v{{ version }}` or `stable`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<At<String>>,
    /// Default: oci.
    pub media_types: MediaTypes,
    /// Also write each platform as a tar file for `docker load`. Default: false.
    pub tarball: bool,
}

impl ImageEntry {
    /// Its `tags` for one version. What a template changes with says what its tag follows.
    pub fn own_tags(
        &self,
        vars: &Vars,
        version: &Version,
        targets: &[&Target],
    ) -> Result<Vec<ImageTag>> {
        let (vars, mut tags) = (vars.published_in("a tag"), Vec::<ImageTag>::new());
        let &Version { major, minor, patch, .. } = version;
        for template in &self.tags {
            let on = |vars: &Vars, target: &Target| {
                render(template, &vars.with_target(target, &BTreeMap::new()))
            };
            let has_it =
                |target: &Target| !on(&vars, target).is_ok_and(|tag| tag.trim().is_empty());
            let first =
                targets.iter().copied().find(|it| has_it(it)).cloned().unwrap_or_else(Target::host);
            let of = |major, minor, patch| {
                let pre = version.pre.clone();
                vars.with_version(&Version { pre, ..Version::new(major, minor, patch) })
            };
            let of_final = vars.with_version(&base(version));
            let usual = on(&of(major, minor, patch), &first)?;
            let differs = |vars: Vars| on(&vars, &first).is_ok_and(|tag| tag != usual);
            let build = ["commit", "short_commit", "date"]
                .iter()
                .fold(of(major, minor, patch), |it, name| it.with(name, "0"));
            let stage = if differs(of_final.clone()) { ImageTag::OF_PRERELEASES } else { "" };
            let follows = match () {
                _ if differs(of(major, minor, patch ^ 1)) => None,
                _ if differs(build.with_value("timestamp", 1)) => Some(image_tag(version)),
                _ if differs(of(major, minor ^ 1, patch)) => {
                    Some(format!("{major}.{minor}{stage}"))
                }
                _ if differs(of(major ^ 1, minor, patch)) => Some(format!("{major}{stage}")),
                _ => Some(format!("latest{stage}")),
            };
            let is_for_each = on(&vars, &first)? != on(&vars, &"none/none".parse()?)?;
            for target in if is_for_each { targets } else { &targets[..targets.len().min(1)] } {
                let name = on(&vars, target)?.trim().replace('+', "_");
                let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
                ensure!(
                    name.len() <= 128
                        && name.chars().all(is_plain)
                        && !name.starts_with(['.', '-']),
                    template.error(format_args!(
                        "`{name}` is not a tag; use up to 128 letters, digits and . _ -"
                    ))
                );
                // Such a tag never changes, and the final version will need it.
                let is_finals = follows.is_none()
                    && !version.pre.is_empty()
                    && name == on(&of_final, target)?.trim();
                if !name.is_empty() && !is_finals && tags.iter().all(|other| other.name != name) {
                    let (follows, target) =
                        (follows.clone(), is_for_each.then(|| (*target).clone()));
                    tags.push(ImageTag { name, follows, target, unknown: Default::default() });
                }
            }
        }
        Ok(tags)
    }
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
