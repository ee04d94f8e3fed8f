//! GitHub, and Gitea and Forgejo, whose release API is modelled on it.
//!
//! They differ most in `latest`. GitHub is told which release it is. Gitea takes the newest that
//! is no prerelease, so there a hotfix has to carry that mark until it is the highest.

use std::io::Read;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::assets::{Asset, Assets, Attached};
use super::{Announcement, Brand, Forge, Release, Repo, highest};
use crate::http::{Content, Request, encode, encode_path, media_type, retry};
use crate::store::login::{tool_settings, variable};
use crate::store::{Entry, MOST_RACES, Shelf};

/// Ends the body of each release that crossdock makes, unseen.
const MARK: &str = "<!-- published by crossdock -->";

pub struct Hub(pub Repo);

pub fn token(brand: Brand, server: &Url) -> Option<String> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    if brand == Brand::Gitea {
        return variable(&["GITEA_TOKEN", "FORGEJO_TOKEN"]).or_else(|| {
            let settings = tool_settings("", "tea", "config.yml");
            let here = |login: &&Value| {
                let url = login["url"].as_str().and_then(|url| Url::parse(url).ok());
                url.is_some_and(|url| url.origin() == server.origin())
            };
            text(&settings["logins"].as_array()?.iter().find(here)?["token"])
        });
    }
    let host = server.authority().trim_start_matches("api.");
    let enterprise = variable(&["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]);
    (enterprise.filter(|_| host != "github.com"))
        .or_else(|| variable(&["GH_TOKEN", "GITHUB_TOKEN"]))
        .or_else(|| text(&tool_settings("GH_CONFIG_DIR", "gh", "hosts.yml")[host]["oauth_token"]))
}

#[derive(Deserialize)]
struct ReleaseJson {
    id: u64,
    tag_name: String,
    name: Option<String>,
    body: Option<String>,
    draft: bool,
    prerelease: bool,
    #[serde(default)]
    immutable: bool,
    #[serde(default)]
    upload_url: String,
    assets: Option<Vec<AssetJson>>,
}

#[derive(Deserialize)]
struct AssetJson {
    id: u64,
    name: String,
    size: u64,
    state: Option<String>,
    digest: Option<String>,
    uuid: Option<String>,
}

impl Hub {
    fn release(&self, json: ReleaseJson) -> Option<Release> {
        Some(Release {
            id: json.id,
            title: json.name.filter(|name| !name.is_empty()).unwrap_or(json.tag_name.clone()),
            draft: json.draft,
            prerelease: json.prerelease,
            frozen: json.immutable,
            ours: json.body.is_some_and(|body| body.contains(MARK)),
            upload_url: json.upload_url.split('{').next().unwrap_or_default().to_owned(),
            files: json.assets.into_iter().flatten().map(|asset| asset.name).collect(),
            ..Release::new(self.0.version(&json.tag_name)?, json.tag_name)
        })
    }

    fn edit(&self, release: &Release, mut change: Value) -> Result<()> {
        // GitHub forgets a draft's tag in an edit that leaves it out.
        change["tag_name"] = release.tag.as_str().into();
        let path = format!("/releases/{}", release.id);
        retry(|| self.0.request("PATCH", &path).send_json(&change)?.ok().map(drop))
    }

    fn is_github(&self) -> bool {
        self.0.brand == Brand::GitHub
    }
}

impl Forge for Hub {
    fn repo(&self) -> &Repo {
        &self.0
    }

    fn check(&self) -> Result<()> {
        let repo: Value =
            self.0.get("")?.context("there is no such repository, or the token can't see it")?;
        ensure!(repo["archived"] != true, "the repository is archived");
        ensure!(repo["empty"] != true, "the repository has no commit to tag; push one");
        // GitHub's answer is not to be trusted for an app's token, as in Actions.
        ensure!(
            self.is_github() || repo["permissions"]["push"] != false,
            "the token may not write to the repository"
        );
        Ok(())
    }

    fn releases(&self) -> Result<Vec<Release>> {
        let all = self.0.all("/releases")?.into_iter();
        let mut releases: Vec<Release> = all.filter_map(|json| self.release(json)).collect();
        // GitHub allows several drafts of a tag. All publishers must choose the same one.
        releases
            .sort_by(|a, b| b.version.cmp(&a.version).then((a.draft, a.id).cmp(&(b.draft, b.id))));
        Ok(releases)
    }

    fn shelf(&self, release: &Release) -> Shelf {
        Shelf::new(Attached::new(Files { repo: self.0.clone(), release: release.clone() }))
    }

    fn commit(&self, reference: &str) -> Result<Option<String>> {
        let route = if self.is_github() { "/commits" } else { "/git/commits" };
        let reference = if self.is_github() { encode_path(reference) } else { encode(reference) };
        retry(|| {
            let reply = self.0.request("GET", &format!("{route}/{reference}")).send()?;
            if matches!(reply.status(), 404 | 409 | 422) {
                return Ok(None);
            }
            Ok(reply.ok()?.json::<Value>()?["sha"].as_str().map(str::to_owned))
        })
    }

    fn begin(&self, announcement: &Announcement) -> Result<Release> {
        let Announcement { version, tag, commit, body, .. } = announcement;
        let body = format!("{}\n\n{MARK}", body.trim_end());
        let mut draft = json!({"tag_name": tag, "name": tag, "body": body.trim(), "draft": true});
        if let Some(commit) = commit {
            draft["target_commitish"] = commit.as_str().into();
        } else if !self.is_github() {
            // Gitea fills this in itself, except for a tag whose earlier draft was deleted.
            let repo: Value = self.0.get("")?.unwrap_or_default();
            draft["target_commitish"] = repo["default_branch"].clone();
        }
        let find = || Ok(self.releases()?.into_iter().find(|r| r.version == *version));
        let mut first = true;
        let made = retry(|| {
            // The attempt that failed may have made it.
            if !std::mem::take(&mut first)
                && let Some(release) = find()?
            {
                return Ok(Some(release));
            }
            let reply = self.0.request("POST", "/releases").send_json(&draft)?;
            if reply.status() == 409 { find() } else { Ok(self.release(reply.ok()?.json()?)) }
        })?;
        let made = made.with_context(|| format!("the forge did not make the release {tag}"))?;
        // Another publisher may have made a draft of the same tag meanwhile; the older one stays.
        if self.is_github()
            && let Some(older) = find()?.filter(|other| other.id < made.id)
        {
            self.discard(&made)?;
            return Ok(older);
        }
        Ok(made)
    }

    fn show(&self, release: &Release, announcement: &Announcement, latest: bool) -> Result<()> {
        if !release.draft {
            return Ok(());
        }
        let unstable = announcement.prerelease;
        let change = if self.is_github() {
            json!({"draft": false, "prerelease": unstable, "make_latest": "false"})
        } else {
            json!({"draft": false, "prerelease": unstable || !latest})
        };
        self.edit(release, change)
    }

    fn point(&self) -> Result<bool> {
        // Each change is followed by another look, since a rival may have published meanwhile.
        for round in 0..MOST_RACES {
            let latest = self.0.get::<ReleaseJson>("/releases/latest")?;
            let latest_id = latest.as_ref().map(|latest| latest.id);
            let releases = self.releases()?;
            let Some(best) = highest(&releases).filter(|best| Some(best.id) != latest_id) else {
                return Ok(round > 0);
            };
            if self.is_github() {
                self.edit(best, json!({"prerelease": false, "make_latest": "true"}))?;
                let now = self.releases()?;
                if highest(&now).is_some_and(|now| now.id == best.id) {
                    return Ok(true);
                }
            } else if best.prerelease {
                self.edit(best, json!({"prerelease": false}))?;
            } else if let Some(lower) = latest.and_then(|json| self.release(json)) {
                self.edit(&lower, json!({"prerelease": true}))?;
            } else {
                // The latest release is another project's.
                return Ok(round > 0);
            }
        }
        anyhow::bail!("the latest release keeps changing; rerun")
    }

    fn set_yanked(&self, release: &Release, yanked: bool, in_channel: bool) -> Result<()> {
        let prerelease = yanked || in_channel || !release.version.pre.is_empty();
        let mut change = json!({"name": release.title_when(yanked), "prerelease": prerelease});
        if self.is_github() {
            change["make_latest"] = "false".into();
        } else if release.ours {
            // Lest it be the latest for a moment; `point` takes the mark off the highest.
            change["prerelease"] = true.into();
        }
        self.edit(release, change)
    }

    fn discard(&self, release: &Release) -> Result<()> {
        self.0.delete(&format!("/releases/{}", release.id))
    }
}

struct Files {
    repo: Repo,
    release: Release,
}

impl Files {
    fn route(&self) -> String {
        format!("/releases/{}/assets", self.release.id)
    }

    fn asset(&self, json: AssetJson) -> Asset {
        let url = match json.uuid {
            Some(uuid) => {
                format!(
                    "{}/attachments/{}",
                    self.repo.api.trim_end_matches("/api/v1"),
                    encode(&uuid)
                )
            }
            None => self.repo.url(&format!("/releases/assets/{}", json.id)),
        };
        let sha256 = json.digest.and_then(|digest| digest.parse().ok());
        Asset {
            entry: Entry { name: json.name, size: Some(json.size), sha256 },
            id: json.id,
            url,
            whole: json.state.is_none_or(|state| state == "uploaded"),
        }
    }
}

impl Assets for Files {
    fn place(&self) -> String {
        format!("{} {}", self.repo.place(), self.release.tag)
    }

    fn list(&self) -> Result<Vec<Asset>> {
        let mut assets: Vec<AssetJson> = self.repo.all(&self.route())?;
        assets.sort_by_key(|asset| asset.id);
        Ok(assets.into_iter().map(|json| self.asset(json)).collect())
    }

    fn download(&self, asset: &Asset) -> Request {
        let request = Request::new("GET", &asset.url).headers(&self.repo.login);
        request.header("accept", "application/octet-stream")
    }

    fn upload(&self, name: &str, content: &Content) -> Result<Option<Asset>> {
        let query = format!("?name={}", encode(name));
        let reply = if self.repo.brand == Brand::GitHub {
            Request::new("POST", format!("{}{query}", self.release.upload_url))
                .headers(&self.repo.login)
                .header("content-type", media_type(name))
                .send_content(content)?
        } else {
            // No file holds its own digest, which makes that a safe boundary.
            let boundary = content.sha256;
            let head = format!(
                "--{boundary}\r\nContent-Disposition: form-data; name=\"attachment\"; \
                 filename=\"file\"\r\nContent-Type: application/octet-stream\r\n\r\n"
            );
            let tail = format!("\r\n--{boundary}--\r\n");
            let form = || Ok(head.as_bytes().chain(content.send()?).chain(tail.as_bytes()));
            (self.repo.request("POST", &format!("{}{query}", self.route())))
                .header("content-type", format!("multipart/form-data; boundary={boundary}"))
                .send_stream(content.size + (head.len() + tail.len()) as u64, form)?
        };
        match reply.ok() {
            Err(error) if error.to_string().contains("already_exists") => Ok(None),
            reply => Ok(Some(self.asset(reply?.json()?))),
        }
    }

    fn delete(&self, asset: &Asset) -> Result<()> {
        let route =
            if self.repo.brand == Brand::GitHub { "/releases/assets".into() } else { self.route() };
        self.repo.delete(&format!("{route}/{}", asset.id))
    }
}
