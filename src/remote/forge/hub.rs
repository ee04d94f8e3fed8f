//! GitHub, and Gitea and Forgejo, whose release API is modelled on it.
//!
//! They differ most in `latest`. GitHub is told which release it is. Gitea takes the newest that
//! is no prerelease, so there a hotfix has to carry that mark until it is the highest.

use std::collections::BTreeMap;
use std::sync::{Mutex, Once};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::{Value, json};

use super::assets::Attached;
use super::hub_assets::{AssetJson, HubAssets};
use super::{Announcement, Brand, Forge, ForgeRelease, Repo, YANKED, still_latest};
use crate::model::version::Version;
use crate::remote::{Folder, MOST_RACES, lease};
use crate::support::http::{encode_path, retry};
use crate::support::process::locked;
use crate::support::ui;

/// Ends the body of each release that crossdock makes, unseen.
const MARK: &str = "<!-- published by crossdock -->";

/// A listed release names all of its files, and GitHub times out over a page of many large ones.
const RELEASES_PER_PAGE: u32 = 40;
// GitHub's limits for one release.
const MOST_FILES: usize = 1000;
/// The claim and the marks of a turn.
const PASSING_FILES: usize = 3;
const TOO_LARGE: u64 = 2 << 30;
const LONGEST_BODY: usize = 125_000;

pub struct Hub {
    repo: Repo,
    /// Releases as our own edits left them, since GitHub's list may lag behind any change.
    edited: Mutex<BTreeMap<u64, ForgeRelease>>,
    warned: Once,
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

impl Hub {
    pub fn new(repo: Repo) -> Self {
        Self { repo, edited: Mutex::default(), warned: Once::new() }
    }

    fn release(&self, json: ReleaseJson) -> Option<ForgeRelease> {
        Some(ForgeRelease {
            id: json.id,
            title: json.name.filter(|name| !name.is_empty()).unwrap_or(json.tag_name.clone()),
            draft: json.draft,
            prerelease: json.prerelease,
            frozen: json.immutable,
            ours: json.body.as_ref().is_some_and(|body| body.contains(MARK)),
            body: json.body.unwrap_or_default(),
            upload_url: json.upload_url.split('{').next().unwrap_or_default().to_owned(),
            files: json.assets.into_iter().flatten().map(|asset| asset.name).collect(),
            ..ForgeRelease::new(self.repo.version(&json.tag_name)?, json.tag_name)
        })
    }

    fn edit(&self, release: &ForgeRelease, mut change: Value) -> Result<()> {
        // GitHub forgets a draft's tag in an edit that leaves it out.
        if release.draft {
            change["tag_name"] = release.tag.as_str().into();
        }
        let path = format!("/releases/{}", release.id);
        let json = retry(|| self.repo.request("PATCH", &path).send_json(&change)?.ok()?.json())?;
        if self.is_github() {
            locked(&self.edited).extend(self.release(json).map(|edited| (edited.id, edited)));
        }
        Ok(())
    }

    /// The notes, cut to what the forge takes, and then our mark.
    fn body(&self, notes: &str) -> String {
        let (notes, room) = (notes.trim_end(), LONGEST_BODY - MARK.len() - 10);
        let kept = match notes.char_indices().nth(room).filter(|_| self.is_github()) {
            Some((end, _)) => {
                ui::warn(format_args!("the notes are cut to GitHub's {LONGEST_BODY} characters"));
                notes[..end].rsplit_once('\n').map_or(&notes[..end], |(lines, _)| lines)
            }
            None => notes,
        };
        format!("{kept}\n\n{MARK}").trim().to_owned()
    }

    /// Null where git has no such thing, or nothing at all.
    fn look_up(&self, route: &str, name: &str) -> Result<Value> {
        retry(|| {
            let reply =
                self.repo.request("GET", &format!("{route}/{}", encode_path(name))).send()?;
            match reply.status() {
                404 | 409 | 422 => Ok(Value::Null),
                _ => reply.ok()?.json(),
            }
        })
    }

    fn is_github(&self) -> bool {
        self.repo.brand == Brand::GitHub
    }
}

impl Forge for Hub {
    fn repo(&self) -> &Repo {
        &self.repo
    }

    fn check(&self) -> Result<()> {
        let repo: Value =
            self.repo.get("")?.context("there is no such repository, or the token can't see it")?;
        ensure!(repo["archived"] != true, "the repository is archived");
        ensure!(repo["empty"] != true, "the repository has no commit to tag; push one");
        // GitHub leaves this out, or says false, for an app's token, as in Actions.
        ensure!(
            self.is_github() || repo["permissions"]["push"] != false,
            "the token may not write to the repository"
        );
        Ok(())
    }

    fn releases(&self) -> Result<Vec<ForgeRelease>> {
        let (mut all, whole) = self.repo.pages("/releases", RELEASES_PER_PAGE)?;
        if !whole {
            let (place, count) = (self.place(), all.len());
            self.warned.call_once(|| {
                ui::warn(format_args!("{place} lists only its newest {count} releases"));
            });
            // Were it buried under snapshots, a hotfix would pass for the highest version.
            all.extend(self.repo.get("/releases/latest")?);
        }
        // A release that is made meanwhile pushes another onto two pages.
        let listed = all.into_iter().filter_map(|json| self.release(json));
        let mut by_id: BTreeMap<_, _> = listed.map(|release| (release.id, release)).collect();
        by_id.extend(locked(&self.edited).clone());
        let mut releases: Vec<ForgeRelease> = by_id.into_values().collect();
        // GitHub allows several drafts of a tag. All publishers must choose the same one.
        releases
            .sort_by(|a, b| b.version.cmp(&a.version).then((a.draft, a.id).cmp(&(b.draft, b.id))));
        Ok(releases)
    }

    fn folder(&self, release: &ForgeRelease) -> Folder {
        Folder::new(Attached::new(HubAssets { repo: self.repo.clone(), release: release.clone() }))
    }

    fn check_files(&self, files: &[(&str, u64)]) -> Result<()> {
        if !self.is_github() {
            return Ok(());
        }
        let advice = "leave some archives to another destination with `only`";
        let count = files.len();
        ensure!(
            count + PASSING_FILES <= MOST_FILES,
            "GitHub takes {MOST_FILES} files in a release, and this one has {count}, with \
             {PASSING_FILES} more while it is published; {advice}"
        );
        match files.iter().find(|(_, size)| *size == 0 || *size >= TOO_LARGE) {
            Some((name, 0)) => bail!("GitHub takes no empty file, and {name} is one"),
            Some((name, _)) => bail!("GitHub takes files under 2 GiB, not {name}; {advice}"),
            None => Ok(()),
        }
    }

    fn has_commit(&self, id: &str) -> Result<bool> {
        let route = if self.is_github() { "/commits" } else { "/git/commits" };
        Ok(self.look_up(route, id)?["sha"].is_string())
    }

    fn tagged(&self, tag: &str) -> Result<Option<String>> {
        let commit = match self.is_github() {
            true => self.look_up("/commits/tags", tag)?,
            false => self.look_up("/tags", tag)?["commit"].clone(),
        };
        Ok(commit["sha"].as_str().map(str::to_owned))
    }

    fn begin(&self, announcement: &Announcement) -> Result<ForgeRelease> {
        let Announcement { version, tag, commit, title, body, .. } = announcement;
        let mut draft =
            json!({"tag_name": tag, "name": title, "body": self.body(body), "draft": true});
        if let Some(commit) = commit {
            draft["target_commitish"] = commit.as_str().into();
        } else if !self.is_github() {
            // Gitea fills this in itself, except for a tag whose earlier draft was deleted.
            let repo: Value = self.repo.get("")?.unwrap_or_default();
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
            let reply = self.repo.request("POST", "/releases").send_json(&draft)?;
            match reply.status() {
                409 => find(),
                403 | 404 if self.is_github() => Err(reply.error().context(match commit {
                    Some(_) => "give the token `contents: write`, or push the tag first",
                    None => "give the token `contents: write`",
                })),
                _ => Ok(self.release(reply.ok()?.json()?)),
            }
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

    fn show(
        &self,
        release: &ForgeRelease,
        announcement: &Announcement,
        latest: bool,
    ) -> Result<()> {
        if !release.draft {
            // Its maker may have marked it as a prerelease, to keep users away until it has its files.
            let is_held_back = release.prerelease && !release.ours && !release.yanked();
            if is_held_back && !announcement.prerelease && (latest || self.is_github()) {
                self.edit(release, json!({"prerelease": false, "make_latest": "false"}))?;
            }
            return Ok(());
        }
        let unstable = announcement.prerelease;
        let mut change = if self.is_github() {
            json!({"draft": false, "prerelease": unstable, "make_latest": "false"})
        } else {
            json!({"draft": false, "prerelease": unstable || !latest})
        };
        if announcement.title.ends_with(YANKED) {
            change["name"] = release.title_when(true).into();
        }
        // Someone else's draft may name a branch, which has moved on.
        if let Some(commit) = announcement.commit.as_deref().filter(|_| !release.ours) {
            change["target_commitish"] = commit.into();
        }
        self.edit(release, change)?;
        // An attempt whose answer was lost may have made a draft that the list did not show yet.
        let is_stray = |other: &&ForgeRelease| {
            other.version == release.version && other.draft && other.ours && other.files.is_empty()
        };
        if self.is_github() {
            self.releases()?.iter().filter(is_stray).try_for_each(|stray| self.discard(stray))?;
        }
        Ok(())
    }

    fn describe(&self, release: &ForgeRelease, body: &str) -> Result<()> {
        self.edit(release, json!({"body": self.body(body).trim_end_matches(MARK).trim_end()}))
    }

    fn hold(&self, draft: &ForgeRelease, announcement: &Announcement, latest: bool) -> Result<()> {
        // Gitea's latest is the newest release without that mark.
        let prerelease = announcement.prerelease || !(latest || self.is_github());
        if draft.prerelease || !prerelease {
            Ok(())
        } else {
            self.edit(draft, json!({"prerelease": true}))
        }
    }

    fn latest(&self) -> Result<Option<Version>> {
        let latest = self.repo.get::<ReleaseJson>("/releases/latest")?;
        Ok(latest.and_then(|json| self.repo.version(&json.tag_name)))
    }

    fn make_latest(&self, version: &Version) -> Result<bool> {
        // Each change is followed by another look, since a rival may have published meanwhile.
        for round in 0..MOST_RACES {
            let latest = self.repo.get::<ReleaseJson>("/releases/latest")?;
            let latest_id = latest.as_ref().map(|latest| latest.id);
            let releases = self.releases()?;
            let best = still_latest(&releases, version);
            let Some(best) = best.filter(|best| Some(best.id) != latest_id) else {
                return Ok(round > 0);
            };
            if self.is_github() {
                self.edit(best, json!({"prerelease": false, "make_latest": "true"}))?;
                return Ok(true);
            } else if best.prerelease {
                self.edit(best, json!({"prerelease": false}))?;
            } else if let Some(lower) = latest.and_then(|json| self.release(json)) {
                self.edit(&lower, json!({"prerelease": true}))?;
            } else {
                // The latest release is another project's.
                return Ok(round > 0);
            }
        }
        bail!("the latest release keeps changing; rerun")
    }

    fn set_yanked(&self, release: &ForgeRelease, yanked: bool, in_channel: bool) -> Result<()> {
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

    fn was_just_shown(&self, release: &ForgeRelease) -> Result<bool> {
        let now = self.repo.get::<ReleaseJson>(&format!("/releases/{}", release.id))?;
        Ok(now.is_some_and(|now| !now.draft))
    }

    fn delete(&self, release: &ForgeRelease) -> Result<()> {
        self.repo.delete(&format!("/releases/{}", release.id))?;
        locked(&self.edited).remove(&release.id);
        let route = if self.is_github() { "/git/refs/tags" } else { "/tags" };
        // GitHub takes a tag that is gone for a bad request.
        let remove = |_| self.repo.delete(&format!("{route}/{}", encode_path(&release.tag)));
        self.tagged(&release.tag)?.map_or(Ok(()), remove)
    }

    fn discard(&self, release: &ForgeRelease) -> Result<()> {
        ensure!(
            !self.was_just_shown(release)?,
            "users have seen {}; take it back with `crossdock yank`",
            release.tag
        );
        lease::check()?;
        self.repo.delete(&format!("/releases/{}", release.id))
    }
}
