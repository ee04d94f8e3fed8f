//! A destination behind the proxy, and a user who reads it without crossdock or a login.

use std::collections::BTreeSet;

use serde_json::Value;

use super::publisher::Publisher;
use crate::support::gitea::Gitea;
use crate::support::loopback::{call, get, sha256};
use crate::support::proxy::Proxy;
use crate::support::seaweed::Seaweed;
use crate::support::{github, gitlab, web};

pub struct Place {
    pub proxy: Proxy,
    pub publisher: Publisher,
    pub reader: Reader,
    /// What `--from` calls it.
    pub from: String,
}

#[derive(Clone)]
pub enum Reader {
    /// The URL of the folder.
    Flat(String),
    /// GitHub or Gitea: the repository's page, and its place in the API.
    Hub {
        page: String,
        api: String,
    },
    GitLab {
        api: String,
    },
}

impl Place {
    pub fn s3(server: &Seaweed, prefix: &str) -> Self {
        let proxy = Proxy::before(&server.url);
        let url = &proxy.url;
        let entry =
            format!("{{s3: public/{prefix}, endpoint: '{url}', url: '{url}/public/{prefix}'}}");
        let mut publisher = Publisher::to(&[&entry]);
        publisher.set_env(&Seaweed::ENV);
        publisher.set_env(&[("AWS_ENDPOINT_URL", &server.url)]);
        let reader = Reader::Flat(format!("{}/public/{prefix}", server.url));
        Self { proxy, publisher, reader, from: format!("s3://public/{prefix}") }
    }

    pub fn web(url: &str) -> Self {
        let (proxy, from) = (Proxy::before(url), format!("{url}/files"));
        let mut publisher =
            Publisher::to(&[&format!("{{http: '{}/files', token_env: UP_TOKEN}}", proxy.url)]);
        publisher.set_env(&[("UP_TOKEN", web::TOKEN)]);
        Self { proxy, publisher, reader: Reader::Flat(from.clone()), from }
    }

    pub fn gitea(server: &Gitea, name: &str) -> Self {
        server.create(name);
        let (url, repo) = (&server.url, format!("acme/{name}"));
        let reader = Reader::Hub {
            page: format!("{url}/{repo}"),
            api: format!("{url}/api/v1/repos/{repo}"),
        };
        Self::forge("gitea", url, &repo, &server.token, reader)
    }

    pub fn github(url: &str) -> Self {
        let reader = Reader::Hub {
            page: format!("{url}/acme/app"),
            api: format!("{url}/api/v3/repos/acme/app"),
        };
        Self::forge("github", url, "acme/app", github::TOKEN, reader)
    }

    pub fn gitlab(url: &str) -> Self {
        let reader = Reader::GitLab { api: format!("{url}{}", gitlab::PROJECT) };
        Self::forge("gitlab", url, "acme/tools/app", gitlab::TOKEN, reader)
    }

    fn forge(kind: &str, url: &str, repo: &str, token: &str, reader: Reader) -> Self {
        let proxy = Proxy::before(url);
        let mut publisher =
            Publisher::to(&[&format!("{{{kind}: {repo}, endpoint: '{}'}}", proxy.url)]);
        publisher.set_env(&[(&format!("{}_TOKEN", kind.to_uppercase()), token)]);
        Self { proxy, publisher, reader, from: format!("{kind}+{url}/{repo}") }
    }
}

fn json(url: &str) -> Option<Value> {
    get(url).map(|bytes| serde_json::from_slice(&bytes).unwrap())
}

impl Reader {
    pub fn file(&self, version: &str, name: &str) -> Option<Vec<u8>> {
        get(&match self {
            Self::Flat(url) => format!("{url}/{name}"),
            Self::Hub { page, .. } => format!("{page}/releases/download/v{version}/{name}"),
            Self::GitLab { api } => format!("{api}/releases/v{version}/downloads/{name}"),
        })
    }

    pub fn latest(&self) -> Option<String> {
        let release = match self {
            Self::Flat(url) => {
                return String::from_utf8(get(&format!("{url}/acme-latest-version"))?).ok();
            }
            Self::Hub { api, .. } => json(&format!("{api}/releases/latest"))?,
            Self::GitLab { api } => json(&format!("{api}/releases/permalink/latest"))?,
        };
        Some(release["tag_name"].as_str()?.trim_start_matches('v').to_owned())
    }

    /// The versions in the index, or in the list of releases.
    pub fn versions(&self) -> BTreeSet<String> {
        let (items, key): (Vec<Value>, _) = match self {
            Self::Flat(url) => {
                let index = json(&format!("{url}/acme-index.json")).unwrap_or_default();
                (index["versions"].as_array().cloned().unwrap_or_default(), "version")
            }
            Self::Hub { api, .. } | Self::GitLab { api } => {
                let page = |n| json(&format!("{api}/releases?page={n}"))?.as_array().cloned();
                (
                    (1..).map_while(|n| page(n).filter(|p| !p.is_empty())).flatten().collect(),
                    "tag_name",
                )
            }
        };
        items
            .iter()
            .map(|item| item[key].as_str().unwrap().trim_start_matches('v').into())
            .collect()
    }

    /// Whether anything leads a user to this version.
    pub fn finds(&self, version: &str) -> bool {
        let listed = match self {
            Self::Flat(_) => {
                self.versions().contains(version)
                    || self.file(version, &format!("acme-{version}-manifest.json")).is_some()
            }
            Self::Hub { api, .. } => {
                call("GET", &format!("{api}/releases/tags/v{version}"), &[], &[]).0 == 200
            }
            Self::GitLab { api } => get(&format!("{api}/releases/v{version}")).is_some(),
        };
        listed || self.latest().as_deref() == Some(version)
    }

    /// Downloads the manifest and checksums of a version, and every archive in them.
    pub fn whole(&self, version: &str) -> Result<(), String> {
        let file = |name: &str| self.file(version, name).ok_or(format!("{name} is missing"));
        let manifest: Value =
            serde_json::from_slice(&file(&format!("acme-{version}-manifest.json"))?).unwrap();
        let checksums = String::from_utf8(file(&format!("acme-{version}-checksums.txt"))?).unwrap();
        let archives =
            manifest["artifacts"].as_array().unwrap().iter().filter(|a| a["kind"] == "archive");
        assert_eq!(archives.clone().count(), checksums.lines().count());
        for archive in archives {
            let name = archive["name"].as_str().unwrap();
            let digest = sha256(&file(name)?);
            if archive["sha256"] != digest || !checksums.contains(&format!("{digest}  {name}")) {
                return Err(format!("{name} is damaged"));
            }
        }
        Ok(())
    }
}
