//! A repository on a forge: its addresses, its login, and requests to its API.

use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;

use super::{Brand, login};
use crate::model::version::{self, Version};
use crate::remote::layout::VERSION_HOLE;
use crate::remote::parse_url;
use crate::support::http::{self, HttpRequest, encode, encode_path, retry};
use crate::support::limit::Pages;

/// A repository, and which of its releases are meant.
#[derive(Clone)]
pub struct Repo {
    pub brand: Brand,
    /// The API's root, without a final `/`.
    pub(super) api: String,
    /// `OWNER/NAME`.
    pub(super) path: String,
    pub tag_prefix: String,
    /// The generic package that holds the files, on GitLab.
    pub package: String,
    pub(super) login: Option<(String, String)>,
}

impl Repo {
    /// `server` is the forge's web address or its API's. Without a `token`, the usual ones apply.
    pub fn new(brand: Brand, server: &str, path: &str, token: Option<String>) -> Result<Self> {
        let url = parse_url(server)?;
        let path = path.trim_matches('/').trim_end_matches(".git");
        let parts = path.split('/').count();
        ensure!(
            crate::support::files::is_inside(path) && (parts == 2 || brand == Brand::GitLab),
            "expected a repository as OWNER/NAME; a server's URL goes under `endpoint`"
        );
        let root = http::shown(url.as_str()).trim_end_matches('/').to_owned();
        let host = url.host_str().unwrap_or_default();
        let api = match brand {
            Brand::GitHub if host == "github.com" => "https://api.github.com".to_owned(),
            Brand::GitHub if host.starts_with("api.") => root,
            Brand::GitHub => format!("{}/api/v3", root.trim_end_matches("/api/v3")),
            Brand::Gitea => format!("{}/api/v1", root.trim_end_matches("/api/v1")),
            Brand::GitLab => format!("{}/api/v4", root.trim_end_matches("/api/v4")),
        };
        let login = token.as_deref().map(login::bearer).or_else(|| login::usual(brand, &url));
        let (tag_prefix, package) = Default::default();
        Ok(Self { brand, api, path: path.to_owned(), tag_prefix, package, login })
    }

    /// The tag of a version's release, where no git tag is to be followed.
    pub fn tag(&self, version: &Version) -> String {
        let prefix = &self.tag_prefix;
        let has_v = prefix.strip_suffix('v').is_some_and(|p| !p.ends_with(char::is_alphanumeric));
        format!("{prefix}{}{version}", if has_v { "" } else { "v" })
    }

    /// The same, for an address that the user did not give.
    pub fn anonymous(self) -> Self {
        Self { login: None, ..self }
    }

    pub fn has_login(&self) -> bool {
        self.login.is_some()
    }

    pub(super) fn place(&self) -> String {
        let server = self.api.split('/').nth(2).unwrap_or_default();
        format!("{}://{server}/{}", self.brand.key(), self.path)
    }

    /// Where users download a file of a shown release.
    pub fn download_url(&self, tag: &str, version: &Version, name: &str) -> String {
        let site = match self.api.rsplit_once("/api/v") {
            Some((site, _)) => site.to_owned(),
            None => self.api.replacen("://api.", "://", 1),
        };
        let [path, tag, file] = [&self.path, tag, name].map(encode_path);
        match self.brand {
            Brand::GitLab => self.url(&file_route(&self.package, &version.to_string(), name)),
            _ => format!("{site}/{path}/releases/download/{tag}/{file}"),
        }
    }

    /// The folder of each release's files, with a hole for the version. `tag` has one too, and stands
    /// in place of [`Self::tag`].
    pub fn releases_url(&self, tag: Option<&str>) -> String {
        // No character of this version is escaped in a URL, so it can be found there again.
        let stand_in = Version::new(u64::MAX, 0, 0);
        let tag = match tag {
            Some(tag) => tag.replace(VERSION_HOLE, &stand_in.to_string()),
            None => self.tag(&stand_in),
        };
        self.download_url(&tag, &stand_in, "").replace(&stand_in.to_string(), VERSION_HOLE)
    }

    pub(super) fn version(&self, tag: &str) -> Option<Version> {
        version::from_tag(tag, &self.tag_prefix)
    }

    /// The URL of `rest` below the repository in the API.
    pub(super) fn url(&self, rest: &str) -> String {
        match self.brand {
            Brand::GitLab => {
                format!("{}/projects/{}{rest}", self.api, encode(&self.path))
            }
            _ => format!("{}/repos/{}{rest}", self.api, encode_path(&self.path)),
        }
    }

    pub(super) fn request(&self, method: &'static str, rest: &str) -> HttpRequest {
        let request = HttpRequest::new(method, self.url(rest)).headers(&self.login);
        match self.brand {
            Brand::GitHub => request
                .header("accept", "application/vnd.github+json")
                .header("x-github-api-version", "2022-11-28"),
            _ => request,
        }
    }

    pub(super) fn get<T: DeserializeOwned>(&self, rest: &str) -> Result<Option<T>> {
        retry(|| self.request("GET", rest).send()?.found()?.map(|reply| reply.json()).transpose())
    }

    pub(super) fn delete(&self, rest: &str) -> Result<()> {
        retry(|| self.request("DELETE", rest).send()?.found().map(drop))
    }

    /// The tags of all the releases that it lists, whoever's they are.
    pub fn release_tags(&self) -> Result<Vec<String>> {
        #[derive(serde::Deserialize)]
        struct TaggedJson {
            tag_name: String,
        }
        let (releases, _) = self.pages::<TaggedJson>("/releases", 100)?;
        Ok(releases.into_iter().map(|release| release.tag_name).collect())
    }

    /// Every page of a list.
    pub(super) fn all<T: DeserializeOwned>(&self, rest: &str) -> Result<Vec<T>> {
        let (items, whole) = self.pages(rest, 100)?;
        ensure!(whole, "{} lists only the first {}", self.url(rest), items.len());
        Ok(items)
    }

    /// As much of a list as the forge gives, and whether that is all of it. Pages are counted
    /// here: a `Link` may name a host behind a proxy.
    pub(super) fn pages<T: DeserializeOwned>(
        &self,
        rest: &str,
        size: u32,
    ) -> Result<(Vec<T>, bool)> {
        let key = if self.brand == Brand::Gitea { "limit" } else { "per_page" };
        let joint = if rest.contains('?') { '&' } else { '?' };
        let (mut items, mut pages, mut page) = (Vec::new(), Pages::default(), 0);
        loop {
            page += 1;
            let read = retry(|| {
                let request =
                    self.request("GET", &format!("{rest}{joint}{key}={size}&page={page}"));
                let reply = request.send()?;
                // GitHub's "Only the first 1000 results are available".
                if reply.status() == 422 && page > 1 {
                    return Ok(None);
                }
                let more = reply.next_page().is_some();
                // Go writes an empty list as `null`.
                Ok(Some((
                    more,
                    reply.ok()?.page::<Option<Vec<T>>>(&mut pages)?.unwrap_or_default(),
                )))
            })?;
            let Some((more, new)) = read else { return Ok((items, false)) };
            let ended = !more || new.is_empty();
            items.extend(new);
            if ended {
                return Ok((items, true));
            }
        }
    }
}

/// Where GitLab has a file of a generic package.
pub(super) fn file_route(package: &str, version: &str, name: &str) -> String {
    format!("/packages/generic/{}", [package, version, name].map(encode).join("/"))
}
