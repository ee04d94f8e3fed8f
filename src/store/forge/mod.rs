//! Forges: repositories that keep each version as a release with files attached.

mod assets;
mod gitlab;
mod hub;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;

use super::layout::Record;
use super::{Shelf, parse_url};
use crate::http::{Request, retry};
use crate::version::{self, Version};

/// Ends the title of a yanked release. A frozen release takes no new file, but a new title.
const YANKED: &str = " (yanked)";
const MOST_PAGES: u32 = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Brand {
    GitHub,
    Gitea,
    GitLab,
}

/// A release whose tag is the repository's prefix and a version.
#[derive(Clone, Debug)]
pub struct Release {
    pub version: Version,
    pub tag: String,
    /// Users can't see it yet.
    pub draft: bool,
    /// No file can be added or changed.
    pub frozen: bool,
    /// crossdock made it, and so may discard it as a draft.
    pub ours: bool,
    /// The names of its files, when it was listed.
    pub files: Vec<String>,
    id: u64,
    title: String,
    prerelease: bool,
    upload_url: String,
    released_at: Option<jiff::Timestamp>,
}

impl Release {
    fn new(version: Version, tag: String) -> Self {
        Self {
            version,
            title: tag.clone(),
            tag,
            draft: true,
            frozen: false,
            ours: false,
            files: Vec::new(),
            id: 0,
            prerelease: false,
            upload_url: String::new(),
            released_at: None,
        }
    }

    pub fn yanked(&self) -> bool {
        self.title.ends_with(YANKED)
    }

    fn title_when(&self, yanked: bool) -> String {
        format!("{}{}", self.title.trim_end_matches(YANKED), if yanked { YANKED } else { "" })
    }

    /// The projects that have a manifest in it.
    pub fn projects(&self) -> Vec<String> {
        let ending = Record::Manifest.name("", &self.version);
        self.files.iter().filter_map(|name| Some(name.strip_suffix(&ending)?.into())).collect()
    }
}

/// The release that `latest` should be. One that another tool marked as a prerelease is none.
pub fn highest(releases: &[Release]) -> Option<&Release> {
    let stable = |r: &&Release| r.version.pre.is_empty() && (r.ours || !r.prerelease);
    releases.iter().filter(|r| !r.draft && !r.yanked()).filter(stable).max_by_key(|r| &r.version)
}

/// What a new release says.
pub struct Announcement {
    pub version: Version,
    pub tag: String,
    /// Where to make the tag if the repository lacks it; else on the default branch.
    pub commit: Option<String>,
    pub body: String,
    pub prerelease: bool,
}

/// Every operation retries, and is safe to repeat.
pub trait Forge: Send + Sync {
    fn repo(&self) -> &Repo;

    fn place(&self) -> String {
        self.repo().place()
    }

    /// Fails unless the repository exists and, as far as the forge tells, the token may write.
    fn check(&self) -> Result<()>;
    /// Highest first, with drafts if the token may see them.
    fn releases(&self) -> Result<Vec<Release>>;
    fn shelf(&self, release: &Release) -> Shelf;
    /// Where a version's files wait while it has no release, on a forge without drafts.
    fn staging(&self, _version: &Version) -> Option<Shelf> {
        None
    }
    /// The commit that a tag or a commit's id names, if the repository has it.
    fn commit(&self, reference: &str) -> Result<Option<String>>;
    /// Makes a draft to upload to.
    fn begin(&self, announcement: &Announcement) -> Result<Release>;
    /// Makes a draft visible, as the latest release or not.
    fn show(&self, release: &Release, announcement: &Announcement, latest: bool) -> Result<()>;
    /// Makes the highest stable release the forge's latest. False if it was.
    fn point(&self) -> Result<bool>;
    fn set_yanked(&self, release: &Release, yanked: bool, in_channel: bool) -> Result<()>;
    /// Deletes a draft and its files.
    fn discard(&self, release: &Release) -> Result<()>;
}

/// A repository, and which of its releases are meant.
#[derive(Clone)]
pub struct Repo {
    pub brand: Brand,
    /// The API's root, without a final `/`.
    api: String,
    /// `OWNER/NAME`.
    path: String,
    pub tag_prefix: String,
    /// The generic package that holds the files, on GitLab.
    pub package: String,
    login: Option<(String, String)>,
}

impl Repo {
    /// `server` is the forge's web address or its API's. Without a `token`, the usual ones apply.
    pub fn new(brand: Brand, server: &str, path: &str, token: Option<String>) -> Result<Self> {
        let url = parse_url(server)?;
        let path = path.trim_matches('/').trim_end_matches(".git");
        let parts = path.split('/').count();
        ensure!(
            crate::files::is_inside(path) && (parts == 2 || brand == Brand::GitLab),
            "expected a repository as OWNER/NAME; a server's URL goes under `endpoint`"
        );
        let root = crate::http::shown(url.as_str()).trim_end_matches('/').to_owned();
        let host = url.host_str().unwrap_or_default();
        let api = match brand {
            Brand::GitHub if host == "github.com" => "https://api.github.com".to_owned(),
            Brand::GitHub if host.starts_with("api.") => root,
            Brand::GitHub => format!("{}/api/v3", root.trim_end_matches("/api/v3")),
            Brand::Gitea => format!("{}/api/v1", root.trim_end_matches("/api/v1")),
            Brand::GitLab => format!("{}/api/v4", root.trim_end_matches("/api/v4")),
        };
        let login = match token {
            Some(token) => Some(bearer(&token)),
            None if brand == Brand::GitLab => gitlab::login(&url),
            None => hub::token(brand, &url).as_deref().map(bearer),
        };
        let (tag_prefix, package) = Default::default();
        Ok(Self { brand, api, path: path.to_owned(), tag_prefix, package, login })
    }

    pub fn open(self) -> Box<dyn Forge> {
        match self.brand {
            Brand::GitLab => Box::new(gitlab::GitLab(self)),
            Brand::GitHub | Brand::Gitea => Box::new(hub::Hub(self)),
        }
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

    fn place(&self) -> String {
        let server = self.api.split('/').nth(2).unwrap_or_default();
        format!("{}://{server}/{}", format!("{:?}", self.brand).to_lowercase(), self.path)
    }

    /// Where users download a file of a shown release.
    pub fn download_url(&self, tag: &str, version: &Version, name: &str) -> String {
        let site = match self.api.rsplit_once("/api/v") {
            Some((site, _)) => site.to_owned(),
            None => self.api.replacen("://api.", "://", 1),
        };
        let [path, tag, file] = [&self.path, tag, name].map(crate::http::encode_path);
        match self.brand {
            Brand::GitLab => {
                self.url(&gitlab::file_route(&self.package, &version.to_string(), name))
            }
            _ => format!("{site}/{path}/releases/download/{tag}/{file}"),
        }
    }

    fn version(&self, tag: &str) -> Option<Version> {
        version::from_tag(tag, &self.tag_prefix)
    }

    /// The URL of `rest` below the repository in the API.
    fn url(&self, rest: &str) -> String {
        match self.brand {
            Brand::GitLab => {
                format!("{}/projects/{}{rest}", self.api, crate::http::encode(&self.path))
            }
            _ => format!("{}/repos/{}{rest}", self.api, crate::http::encode_path(&self.path)),
        }
    }

    fn request(&self, method: &'static str, rest: &str) -> Request {
        let request = Request::new(method, self.url(rest)).headers(&self.login);
        match self.brand {
            Brand::GitHub => request
                .header("accept", "application/vnd.github+json")
                .header("x-github-api-version", "2022-11-28"),
            _ => request,
        }
    }

    fn get<T: DeserializeOwned>(&self, rest: &str) -> Result<Option<T>> {
        retry(|| self.request("GET", rest).send()?.found()?.map(|reply| reply.json()).transpose())
    }

    fn delete(&self, rest: &str) -> Result<()> {
        retry(|| self.request("DELETE", rest).send()?.found().map(drop))
    }

    /// Every page of a list. Pages are counted here: a `Link` may name a host behind a proxy.
    fn all<T: DeserializeOwned>(&self, rest: &str) -> Result<Vec<T>> {
        let size = if self.brand == Brand::Gitea { "limit=50" } else { "per_page=100" };
        let joint = if rest.contains('?') { '&' } else { '?' };
        let mut items = Vec::new();
        for page in 1..=MOST_PAGES {
            let (more, new): (bool, Vec<T>) = retry(|| {
                let request = self.request("GET", &format!("{rest}{joint}{size}&page={page}"));
                let reply = request.send()?.ok()?;
                let more = reply.next_page().is_some();
                Ok((more, reply.json()?))
            })?;
            items.extend(new);
            if !more {
                return Ok(items);
            }
        }
        bail!("{} has more than {MOST_PAGES} pages", self.url(rest))
    }
}

fn bearer(token: &str) -> (String, String) {
    ("authorization".to_owned(), format!("Bearer {token}"))
}

/// Opens `github://HOST/OWNER/REPO?tag_prefix=P` and its like; `gitea+http://` goes without TLS.
pub(super) fn open_url(scheme: &str, rest: &str) -> Result<Box<dyn Forge>> {
    let (brand, transport) = scheme.split_once('+').unwrap_or((scheme, "https"));
    let brand = match brand {
        "github" => Brand::GitHub,
        "gitea" | "forgejo" => Brand::Gitea,
        "gitlab" => Brand::GitLab,
        _ => bail!(
            "unknown scheme `{scheme}`; give a folder, or a URL with https, http, s3, github, \
             gitea or gitlab"
        ),
    };
    let url = parse_url(&format!("{transport}://{rest}"))?;
    let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
    let mut repo = Repo::new(brand, &url.origin().ascii_serialization(), &path, None)
        .ok()
        .with_context(|| format!("write it as {scheme}://HOST/OWNER/REPO"))?;
    for (key, value) in url.query_pairs() {
        ensure!(key == "tag_prefix", "unknown parameter `{key}`; there is only `tag_prefix`");
        repo.tag_prefix = value.into_owned();
    }
    Ok(repo.open())
}
