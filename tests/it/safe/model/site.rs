//! A place that two projects and another tool share, as a user and that tool reach it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use rusty_s3::actions::ListObjectsV2;
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use serde_json::Value;

use super::suite::{Line, VERSIONS};
use crate::support::gitea::Gitea;
use crate::support::loopback::{call, get};
use crate::support::seaweed::Seaweed;
use crate::support::webdav::WebDav;

#[derive(Clone, Copy)]
pub enum Server<'a> {
    None,
    S3(&'a Seaweed),
    WebDav(&'a WebDav),
    Gitea(&'a Gitea),
}

pub struct Site<'a> {
    pub server: Server<'a>,
    /// Its folder, prefix or repository.
    pub name: String,
}

/// What leads a user to a line's versions.
#[derive(Default)]
pub struct Shown {
    /// Each with whether it is yanked; none if only its manifest shows it.
    pub versions: BTreeMap<String, Option<bool>>,
    pub latest: Option<String>,
}

fn json(bytes: Option<Vec<u8>>) -> Value {
    bytes.map_or(Value::Null, |bytes| serde_json::from_slice(&bytes).expect("damaged JSON"))
}

impl Server<'_> {
    pub fn url(&self) -> Option<&str> {
        match self {
            Self::None => None,
            Self::S3(server) => Some(&server.url),
            Self::WebDav(server) => Some(&server.url),
            Self::Gitea(server) => Some(&server.url),
        }
    }
}

impl Site<'_> {
    pub fn is_forge(&self) -> bool {
        matches!(self.server, Server::Gitea(_))
    }

    /// The inside of its entry in release.yaml. `PLACE` is the server's URL.
    pub fn entry(&self) -> String {
        let (name, url) = (&self.name, "{{ env.PLACE }}");
        match self.server {
            Server::None => format!("dir: '{name}'"),
            Server::S3(_) => format!("s3: public/{name}, endpoint: '{url}'"),
            Server::WebDav(_) => format!("http: '{url}/{name}'"),
            Server::Gitea(_) => format!("gitea: acme/{name}, endpoint: '{url}'"),
        }
    }

    /// Its `--from`, through the server's address `url`.
    pub fn source(&self, url: &str, line: Line) -> String {
        match self.server {
            Server::None => self.name.clone(),
            Server::S3(_) => format!("s3://public/{}", self.name),
            Server::WebDav(_) => format!("{url}/{}", self.name),
            Server::Gitea(_) => {
                format!("gitea+{url}/acme/{}?tag_prefix={}", self.name, line.tag_prefix())
            }
        }
    }

    fn folder(&self, line: Line) -> String {
        format!("{}{}", self.name, if line.in_channel { "/channels/nightly" } else { "" })
    }

    pub fn get(&self, line: Line, version: &str, name: &str) -> Option<Vec<u8>> {
        let (folder, tag) = (self.folder(line), format!("{}v{version}", line.tag_prefix()));
        match self.server {
            Server::None => std::fs::read(format!("{folder}/{name}")).ok(),
            Server::S3(server) => get(&format!("{}/public/{folder}/{name}", server.url)),
            Server::WebDav(server) => get(&format!("{}/{folder}/{name}", server.url)),
            Server::Gitea(server) => {
                get(&format!("{}/acme/{}/releases/download/{tag}/{name}", server.url, self.name))
            }
        }
    }

    fn bucket(server: &Seaweed) -> (Bucket, Credentials) {
        let bucket =
            Bucket::new(server.url.parse().unwrap(), UrlStyle::Path, "public", "us-east-1");
        (bucket.unwrap(), Credentials::new(Seaweed::KEY, Seaweed::SECRET))
    }

    /// With drafts.
    fn releases(&self, server: &Gitea) -> Vec<Value> {
        let page = |page| {
            let path = format!("/repos/acme/{}/releases?page={page}", self.name);
            server.api("GET", &path, &Value::Null).as_array().cloned().filter(|it| !it.is_empty())
        };
        (1..).map_while(page).flatten().collect()
    }

    fn release(&self, server: &Gitea, line: Line, version: &str) -> Option<Value> {
        let tag = format!("{}v{version}", line.tag_prefix());
        self.releases(server).into_iter().find(|release| release["tag_name"] == tag)
    }

    /// As the other tool. False where the version has no release to attach it to.
    pub fn put(&self, line: Line, version: &str, name: &str, bytes: &[u8]) -> bool {
        let path = format!("{}/{name}", self.folder(line));
        let status = match self.server {
            Server::None => return std::fs::write(path, bytes).is_ok(),
            Server::S3(server) => {
                let (bucket, keys) = Self::bucket(server);
                let url = bucket.put_object(Some(&keys), &path).sign(Duration::from_secs(600));
                call("PUT", url.as_str(), &[], bytes).0
            }
            Server::WebDav(server) => call("PUT", &format!("{}/{path}", server.url), &[], bytes).0,
            Server::Gitea(server) => {
                let Some(release) = self.release(server, line, version) else { return false };
                let route = format!("/repos/acme/{}/releases/{}/assets", self.name, release["id"]);
                for old in
                    release["assets"].as_array().unwrap().iter().filter(|it| it["name"] == name)
                {
                    server.api("DELETE", &format!("{route}/{}", old["id"]), &Value::Null);
                }
                let url = format!("{}/api/v1{route}?name={}", server.url, name.replace('+', "%2B"));
                let login = format!("token {}", server.token);
                let headers =
                    [("authorization", &*login), ("content-type", "application/octet-stream")];
                call("POST", &url, &headers, bytes).0
            }
        };
        (200..300).contains(&status)
    }

    /// The files that lie beside a version's, shown or not.
    pub fn names(&self, line: Line, version: &str) -> Vec<String> {
        let in_folder = |dir: PathBuf| {
            let entries = std::fs::read_dir(dir).into_iter().flatten().flatten();
            entries.map(|entry| entry.file_name().into_string().unwrap()).collect()
        };
        match self.server {
            Server::None => in_folder(self.folder(line).into()),
            Server::WebDav(server) => in_folder(server.root.join(self.folder(line))),
            Server::S3(server) => {
                let ((bucket, keys), prefix) = (Self::bucket(server), self.folder(line) + "/");
                let mut list = bucket.list_objects_v2(Some(&keys));
                list.with_prefix(&*prefix);
                list.with_delimiter("/");
                let xml = call("GET", list.sign(Duration::from_secs(600)).as_str(), &[], &[]).1;
                let page =
                    ListObjectsV2::parse_response(std::str::from_utf8(&xml).unwrap()).unwrap();
                page.contents.iter().map(|object| object.key[prefix.len()..].to_owned()).collect()
            }
            Server::Gitea(server) => {
                let release = self.release(server, line, version).unwrap_or_default();
                let assets = release["assets"].as_array().into_iter().flatten();
                assets.map(|asset| asset["name"].as_str().unwrap().to_owned()).collect()
            }
        }
    }

    pub fn shown(&self, lines: &[Line]) -> Vec<Shown> {
        let Server::Gitea(server) = self.server else {
            return lines.iter().map(|line| self.shown_in_folder(*line)).collect();
        };
        let latest =
            json(get(&format!("{}/api/v1/repos/acme/{}/releases/latest", server.url, self.name)));
        let releases = self.releases(server);
        let shown = |line: &Line| {
            let version = |release: &Value| {
                let tag = release["tag_name"].as_str()?;
                Some(tag.strip_prefix(&format!("{}v", line.tag_prefix()))?.to_owned())
            };
            let describe = |release: &Value| {
                Some((version(release)?, Some(release["name"].as_str()?.ends_with("(yanked)"))))
            };
            let visible = releases.iter().filter(|release| release["draft"] == false);
            Shown { versions: visible.filter_map(describe).collect(), latest: version(&latest) }
        };
        lines.iter().map(shown).collect()
    }

    fn shown_in_folder(&self, line: Line) -> Shown {
        let read = |name: &str| self.get(line, "", &format!("{}-{name}", line.project));
        let latest = read("latest-version").map(|bytes| String::from_utf8(bytes).unwrap());
        let mut versions = BTreeMap::new();
        for entry in json(read("index.json"))["versions"].as_array().into_iter().flatten() {
            versions
                .insert(entry["version"].as_str().unwrap().to_owned(), entry["yanked"].as_bool());
        }
        for version in VERSIONS {
            if !versions.contains_key(version)
                && read(&format!("{version}-manifest.json")).is_some()
            {
                versions.insert(version.to_owned(), None);
            }
        }
        Shown { versions, latest }
    }
}
