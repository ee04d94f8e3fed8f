//! An entry of `publish:`.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Argv;
use crate::yaml::At;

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
    /// Whether to move `latest` and the other pointers. Default: true.
    pub latest: Option<bool>,
    /// A command to run once the version is live or yanked, such as a CDN's purge.
    pub after: Option<At<Argv>>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    Dir,
    S3,
    Http,
    GitHub,
    Gitea,
    GitLab,
    Registry,
}

impl Service {
    /// Its key in release.yaml.
    pub fn key(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl At<PublishEntry> {
    /// The kind of destination, and its address. Refuses keys that this kind has no use for.
    pub fn service(&self) -> Result<(Service, &At<String>)> {
        use Service::*;
        let kinds = [
            (Dir, &self.dir),
            (S3, &self.s3),
            (Http, &self.http),
            (GitHub, &self.github),
            (Gitea, &self.gitea),
            (GitLab, &self.gitlab),
            (Registry, &self.registry),
        ];
        let mut set = kinds.iter().filter_map(|(kind, address)| Some((*kind, address.as_ref()?)));
        let keys = |kinds: &[Service]| crate::text::join(kinds.iter().map(|kind| kind.key()), ", ");
        let (Some((service, address)), None) = (set.next(), set.next()) else {
            let all = keys(&kinds.map(|(kind, _)| kind));
            return Err(self.error(format_args!("a destination has exactly one of {all}")));
        };
        macro_rules! only_for {
            ($($key:ident: $kinds:expr),* $(,)?) => {$(
                if let Some(value) = self.$key.as_ref().filter(|_| !$kinds.contains(&service)) {
                    let (key, kinds) = (stringify!($key), keys(&$kinds));
                    return Err(value.error(format_args!("`{key}` is only for {kinds}")));
                }
            )*};
        }
        only_for! {
            endpoint: [S3, GitHub, Gitea, GitLab],
            region: [S3],
            profile: [S3],
            token_env: [Http, GitHub, Gitea, GitLab],
            url: [Dir, S3, Http, Registry],
            headers: [S3, Http],
            cache_control: [S3, Http],
            rename: [Dir, S3, Http],
            tag_prefix: [GitHub, Gitea, GitLab],
        }
        if service == Gitea && self.endpoint.is_none() {
            return Err(address.error("add `endpoint`, the URL of the Gitea or Forgejo server"));
        }
        Ok((service, address))
    }
}
