//! GitLab. It has no drafts: files go to a generic package, and a release then links to them all.
//!
//! Its latest release is the one with the newest `released_at`, so one that must not be the
//! latest is dated just before the one that must.

use std::sync::Mutex;

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

use super::assets::{Asset, Assets, Attached};
use super::repo::file_route;
use super::{Announcement, Forge, ForgeRelease, Repo, still_latest};
use crate::model::version::Version;
use crate::remote::layout::{self, StateFile};
use crate::remote::{FileInfo, Folder, MOST_RACES};
use crate::support::http::{Cause, Content, Fault, HttpRequest, encode, retry};
use crate::support::process::locked;
use crate::support::variables::variable;

const SECOND: SignedDuration = SignedDuration::from_secs(1);

pub struct GitLab(pub Repo);

#[derive(Deserialize)]
struct GitLabReleaseJson {
    tag_name: String,
    name: Option<String>,
    description: Option<String>,
    released_at: Option<String>,
    assets: LinksJson,
}

#[derive(Deserialize)]
struct LinksJson {
    links: Vec<LinkJson>,
}

#[derive(Deserialize)]
struct LinkJson {
    name: String,
    url: String,
}

#[derive(Deserialize)]
struct PackageJson {
    id: u64,
    name: String,
    version: String,
}

#[derive(Deserialize)]
struct FileJson {
    id: u64,
    file_name: String,
    size: u64,
    file_sha256: Option<String>,
}

fn route(tag: &str) -> String {
    format!("/releases/{}", encode(tag))
}

impl GitLab {
    fn package(&self, version: &Version, tag: Option<&str>) -> GenericPackage {
        let (version, tag) = (version.to_string(), tag.map(str::to_owned));
        GenericPackage { repo: self.0.clone(), version, tag, uploading: Mutex::new(()) }
    }

    /// Null where git has no such thing, or the token may not ask.
    fn look_up(&self, kind: &str, name: &str) -> Result<Value> {
        match self.0.get(&format!("/repository/{kind}/{}", encode(name))) {
            Err(error) if Fault::is(&error, Cause::Refused) => Ok(Value::Null),
            found => Ok(found?.unwrap_or_default()),
        }
    }

    fn edit(&self, release: &ForgeRelease, change: &Value) -> Result<()> {
        retry(|| self.0.request("PUT", &route(&release.tag)).send_json(change)?.ok().map(drop))
    }
}

impl Forge for GitLab {
    fn repo(&self) -> &Repo {
        &self.0
    }

    fn check(&self) -> Result<()> {
        // A job's token may not read the project itself.
        let packages =
            self.0.get::<Value>("/packages?per_page=1").map_err(|error| {
                match Fault::is(&error, Cause::Refused) {
                    true => error.context("check the token, and that the package registry is on"),
                    false => error,
                }
            })?;
        packages.map(drop).context("there is no such project, or the token can't see it")
    }

    fn releases(&self) -> Result<Vec<ForgeRelease>> {
        let release = |json: GitLabReleaseJson| {
            Some(ForgeRelease {
                draft: false,
                title: json.name.unwrap_or(json.tag_name.clone()),
                body: json.description.unwrap_or_default(),
                files: json.assets.links.into_iter().map(|link| link.name).collect(),
                released_at: json.released_at.and_then(|time| time.parse().ok()),
                ..ForgeRelease::new(self.0.version(&json.tag_name)?, json.tag_name)
            })
        };
        let mut releases: Vec<_> =
            self.0.all("/releases")?.into_iter().filter_map(release).collect();
        releases.sort_by(|a, b| b.version.cmp(&a.version));
        Ok(releases)
    }

    fn folder(&self, release: &ForgeRelease) -> Folder {
        let tag = (!release.draft).then_some(release.tag.as_str());
        Folder::new(Attached::new(self.package(&release.version, tag)))
    }

    fn staging(&self, version: &Version) -> Option<Folder> {
        Some(Folder::new(Attached::new(self.package(version, None))))
    }

    fn has_commit(&self, id: &str) -> Result<bool> {
        let is = |name, value: &str| variable(&[name]).is_some_and(|own| own == value);
        // Older servers show a job's token no commit, not even the job's own.
        let own = is("CI_COMMIT_SHA", id)
            && (is("CI_PROJECT_PATH", &self.0.path) || is("CI_PROJECT_ID", &self.0.path));
        Ok(own || self.look_up("commits", id)?["id"].is_string())
    }

    fn tagged(&self, tag: &str) -> Result<Option<String>> {
        Ok(self.look_up("tags", tag)?["commit"]["id"].as_str().map(str::to_owned))
    }

    fn begin(&self, announcement: &Announcement) -> Result<ForgeRelease> {
        Ok(ForgeRelease::new(announcement.version.clone(), announcement.tag.clone()))
    }

    fn show(
        &self,
        release: &ForgeRelease,
        announcement: &Announcement,
        latest: bool,
    ) -> Result<()> {
        let Announcement { version, tag, commit, title, body, .. } = announcement;
        let [pending, manifest] =
            [StateFile::Pending, StateFile::Manifest].map(|it| it.name("", version));
        let mut files = self.package(version, None).list()?;
        files.retain(|file| !file.entry.name.ends_with(&pending));
        files.retain(|file| !layout::is_turn(&file.entry.name));
        // The manifest says that the rest is there, so it is linked last.
        files.sort_by_key(|file| (file.entry.name.ends_with(&manifest), file.entry.name.clone()));
        files.dedup_by_key(|file| file.entry.name.clone());
        if release.draft {
            let links: Vec<Value> = files.iter().map(link).collect();
            let mut new = json!({
                "tag_name": tag, "name": title, "description": body, "assets": {"links": links},
                "ref": commit.as_deref().unwrap_or("HEAD"),
            });
            // The whole repository has one latest release, whichever project's it is.
            let newest =
                self.0.get::<Vec<GitLabReleaseJson>>("/releases?per_page=1")?.unwrap_or_default();
            let newest =
                newest.first().and_then(|r| r.released_at.as_ref()?.parse::<Timestamp>().ok());
            if let Some(newest) = newest.filter(|_| !latest) {
                new["released_at"] = newest.checked_sub(SECOND)?.to_string().into();
            }
            let made = retry(|| {
                let reply = self.0.request("POST", "/releases").send_json(&new)?;
                if reply.status() == 409 { Ok(false) } else { reply.ok().map(|_| true) }
            })?;
            if made {
                return Ok(());
            }
        }
        let package = self.package(version, Some(tag));
        let linked = package.links(tag)?;
        files.retain(|file| linked.iter().all(|link| link.name != file.entry.name));
        files.iter().try_for_each(|file| package.add_link(tag, file))
    }

    fn latest(&self) -> Result<Option<Version>> {
        let newest = self.0.get::<Vec<GitLabReleaseJson>>("/releases?per_page=1")?;
        Ok(newest.into_iter().flatten().find_map(|json| self.0.version(&json.tag_name)))
    }

    fn make_latest(&self, version: &Version) -> Result<bool> {
        for round in 0..MOST_RACES {
            let releases = self.releases()?;
            let Some((best, Some(time))) =
                still_latest(&releases, version).map(|best| (best, best.released_at))
            else {
                return Ok(round > 0);
            };
            let newer =
                releases.iter().filter(|r| r.tag != best.tag && r.released_at >= Some(time));
            let newer: Vec<&ForgeRelease> = newer.collect();
            if newer.is_empty() {
                return Ok(round > 0);
            }
            // Highest last, so that `latest` never rests on a lower one in between.
            let change = json!({"released_at": time.checked_sub(SECOND)?.to_string()});
            newer.iter().rev().try_for_each(|release| self.edit(release, &change))?;
        }
        bail!("the latest release keeps changing; rerun")
    }

    fn describe(&self, release: &ForgeRelease, body: &str) -> Result<()> {
        self.edit(release, &json!({"description": body}))
    }

    fn set_yanked(&self, release: &ForgeRelease, yanked: bool, _: bool) -> Result<()> {
        self.edit(release, &json!({"name": release.title_when(yanked)}))
    }

    /// The package is first: few tokens may delete it, and a refusal must leave the release whole.
    fn delete(&self, release: &ForgeRelease) -> Result<()> {
        let advice = "to delete snapshots, set GITLAB_TOKEN to a maintainer's token";
        let package =
            self.package(&release.version, None).id()?.map(|id| format!("/packages/{id}"));
        let others = [route(&release.tag), format!("/repository/tags/{}", encode(&release.tag))];
        package.iter().chain(&others).try_for_each(|route| self.0.delete(route)).context(advice)
    }

    fn discard(&self, _: &ForgeRelease) -> Result<()> {
        // A draft here is only a name for the package, whose files the claim lists.
        Ok(())
    }
}

fn link(file: &Asset) -> Value {
    let name = &file.entry.name;
    let mut link = json!({"name": name, "url": file.url, "link_type": "package"});
    // GitLab refuses a longer path here, and other characters, `+` among them.
    if name.len() < 128
        && name.ends_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
    {
        link["direct_asset_path"] = format!("/{name}").into();
    }
    link
}

/// One version of the project's generic package, and what its release links to besides.
struct GenericPackage {
    repo: Repo,
    version: String,
    /// Of its release, once there is one.
    tag: Option<String>,
    /// GitLab wants the files of a package one at a time.
    uploading: Mutex<()>,
}

impl GenericPackage {
    fn id(&self) -> Result<Option<u64>> {
        let (name, version) = (&self.repo.package, &self.version);
        let query = format!("package_name={}&package_version={}", encode(name), encode(version));
        let all =
            self.repo.all::<PackageJson>(&format!("/packages?package_type=generic&{query}"))?;
        // The search by name is fuzzy.
        Ok(all.iter().find(|found| found.name == *name && found.version == *version).map(|p| p.id))
    }

    fn route(&self, name: &str) -> String {
        file_route(&self.repo.package, &self.version, name)
    }

    fn asset(&self, json: FileJson) -> Asset {
        let sha256 = json.file_sha256.and_then(|digest| digest.parse().ok());
        let url = self.repo.url(&self.route(&json.file_name));
        let entry = FileInfo { name: json.file_name, size: Some(json.size), sha256 };
        Asset { entry, id: json.id, url, whole: true }
    }

    fn links(&self, tag: &str) -> Result<Vec<LinkJson>> {
        self.repo.all(&format!("{}/assets/links", route(tag)))
    }

    fn add_link(&self, tag: &str, file: &Asset) -> Result<()> {
        retry(|| {
            let request = self.repo.request("POST", &format!("{}/assets/links", route(tag)));
            match request.send_json(&link(file))?.ok() {
                Err(error) if error.to_string().contains("already been taken") => Ok(()),
                reply => reply.map(drop),
            }
        })
    }
}

impl Assets for GenericPackage {
    const NEWEST_WINS: bool = true;

    fn place(&self) -> String {
        format!("{} {}", self.repo.place(), self.tag.as_ref().unwrap_or(&self.version))
    }

    fn list(&self) -> Result<Vec<Asset>> {
        let mut assets = Vec::new();
        // A reader of `--from` names no package, and has only the links.
        if !self.repo.package.is_empty()
            && let Some(id) = self.id()?
        {
            let files = self.repo.all(&format!("/packages/{id}/package_files"))?;
            assets.extend(files.into_iter().map(|json| self.asset(json)));
            assets.sort_by_key(|asset| asset.id);
        }
        for LinkJson { name, url } in self.tag.as_ref().map_or(Ok(Vec::new()), |t| self.links(t))? {
            let lost = !self.repo.package.is_empty() && url == self.repo.url(&self.route(&name));
            if !lost && assets.iter().all(|asset| asset.entry.name != name) {
                let entry = FileInfo { name, size: None, sha256: None };
                assets.push(Asset { entry, id: 0, url, whole: true });
            }
        }
        Ok(assets)
    }

    fn download(&self, asset: &Asset) -> HttpRequest {
        // A link can lead anywhere, and the token is for this server alone.
        let ours = asset.url.starts_with(&format!("{}/", self.repo.api));
        HttpRequest::new("GET", &asset.url).headers(self.repo.login.iter().filter(|_| ours))
    }

    fn upload(&self, name: &str, content: &Content) -> Result<Option<Asset>> {
        let _turn = locked(&self.uploading);
        let request =
            self.repo.request("PUT", &format!("{}?select=package_file", self.route(name)));
        let reply = request.send_content(content)?;
        Ok(Some(self.asset(reply.ok()?.json()?)))
    }

    fn delete(&self, asset: &Asset) -> Result<()> {
        let Some(id) = self.id()?.filter(|_| asset.id != 0) else {
            bail!(
                "{} is a link that another tool made; remove it from the release",
                asset.entry.name
            )
        };
        self.repo.delete(&format!("/packages/{id}/package_files/{}", asset.id))
    }
}
