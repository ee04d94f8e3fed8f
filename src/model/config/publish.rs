//! An entry of `publish:`.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Argv;
use crate::support::yaml::{At, Place, Short};

/// One destination. Its texts are templates over `project` and `env`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PublishEntry {
    /// A folder on this machine.
    pub dir: Option<At<String>>,
    /// An S3-compatible bucket, as BUCKET or BUCKET/PREFIX.
    pub s3: Option<At<String>>,
    /// The URL of a folder that takes PUT, as WebDAV servers and Artifactory do.
    pub http: Option<At<String>>,
    /// A GitHub repository, as OWNER/NAME.
    pub github: Option<At<String>>,
    /// A Gitea or Forgejo repository, as OWNER/NAME. It needs `endpoint`.
    pub gitea: Option<At<String>>,
    /// A GitLab project, as GROUP/NAME.
    pub gitlab: Option<At<String>>,
    /// An OCI registry, as HOST/NAMESPACE; each image goes below it, or where `{{ name }}` is.
    pub registry: Option<At<String>>,
    /// A Python package index: `pypi`, `testpypi`, or the URL that takes uploads.
    pub pypi: Option<At<String>>,
    /// An npm registry: `npmjs`, or its URL.
    pub npm: Option<At<String>>,
    /// What `--to` calls it. Default: its kind, such as `s3`.
    pub name: Option<String>,
    /// The URL of the S3 server or the forge.
    pub endpoint: Option<At<String>>,
    /// The bucket's region. Default: AWS_REGION, the AWS profile's, or us-east-1.
    pub region: Option<At<String>>,
    /// The AWS profile to take keys from, in place of those in the environment.
    pub profile: Option<At<String>>,
    /// The environment variable that holds the token, in place of the usual ones.
    pub token_env: Option<At<String>>,
    /// Only the archives, or for a registry the images, with these names or globs.
    pub only: Vec<At<String>>,
    /// Where users download from. A version is shown only once it is there without a login.
    pub url: Option<At<String>>,
    /// Headers for every upload, such as `x-amz-acl: public-read`.
    pub headers: Option<At<BTreeMap<String, At<String>>>>,
    /// The Cache-Control to store with files.
    pub cache_control: Option<At<CacheControl>>,
    /// Other names for pointers: `{acme-latest-version: latest-version}`.
    pub rename: Option<At<BTreeMap<String, At<String>>>>,
    /// What precedes `v1.4.0` in the tag of the forge's release. Default: as in the git tag.
    pub tag_prefix: Option<At<String>>,
    /// The title of the forge's release; a template, as the notes' `header` is. Default: its tag.
    pub title: Option<At<String>>,
    /// Leave the forge's release as a draft, for a person to publish.
    pub draft: Option<At<bool>>,
    /// Whether to move `latest` and the other pointers. Default: true.
    pub latest: Option<bool>,
    /// Makes the folder an apt repository of the debs: `true`, or a suite's name. Default suite: stable.
    pub apt: Option<At<Short<AptEntry>>>,
    /// Makes the folder a dnf repository of the rpms.
    pub dnf: Option<At<bool>>,
    /// The OpenPGP secret key that signs those: its file or its text. Default: the packages' `key`.
    pub key: Option<At<String>>,
    /// The keys that signed those before `key` did: public keys, or secret ones, which sign too.
    pub former_keys: Option<At<Vec<At<String>>>>,
    /// Who may install an npm package with a scope. Default: it stays as it is, and a new one is restricted.
    pub access: Option<At<NpmAccess>>,
    /// Whether a package index gets prereleases. Default: apt and dnf only in a channel, and pypi
    /// and npm only outside one.
    pub prereleases: Option<At<bool>>,
    /// A command to run once the version is live or yanked, such as a CDN's purge.
    pub after: Option<At<Argv>>,
}

impl PublishEntry {
    /// Whether both are written with the same address.
    pub fn has_place_of(&self, other: &Self) -> bool {
        self.written_place() == other.written_place()
    }

    fn written_place(&self) -> [Option<&str>; 10] {
        let Self { dir, s3, http, github, gitea, gitlab, registry, pypi, npm, endpoint, .. } = self;
        [dir, s3, http, github, gitea, gitlab, registry, pypi, npm, endpoint]
            .map(|text| text.as_ref().map(|text| text.as_str()))
    }
}

/// Who may install an npm package.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum NpmAccess {
    /// Everyone.
    Public,
    /// Those whom its owner lets.
    Restricted,
}

/// Where in an apt repository the packages are listed.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AptEntry {
    /// Default: stable.
    #[serde(default)]
    pub suite: Option<String>,
    /// Default: main.
    #[serde(default)]
    pub component: Option<String>,
}

/// Values of the Cache-Control header.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct CacheControl {
    /// For archives and other files that never change. Default: none.
    pub archives: Option<At<String>>,
    /// For pointers, the index, checksums, manifests and signatures. Default: no-cache.
    pub pointers: Option<At<String>>,
}

impl PublishEntry {
    /// Those that are set of the keys that only some kinds take.
    pub fn optional_keys(&self) -> impl Iterator<Item = (&'static str, &Place)> {
        macro_rules! places {
            ($($key:ident)*) => { [$(self.$key.as_ref().map(|at| (stringify!($key), &at.place))),*] };
        }
        places!(endpoint region profile token_env url headers cache_control rename tag_prefix title draft apt dnf key former_keys access prereleases)
            .into_iter()
            .flatten()
    }
}
