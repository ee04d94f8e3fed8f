//! The release through which users find a version on a forge.

use anyhow::{Context, Result, bail, ensure};

use crate::destination::files::{DropClaim, Listing, check_build};
use crate::destination::notes;
use crate::model::config::{Config, ExistingNotes};
use crate::model::current::{PointerScope, Standing};
use crate::model::manifest::Manifest;
use crate::model::template::render;
use crate::model::version::Version;
use crate::remote::Folder;
use crate::remote::forge::{self, Announcement, Brand, Forge, ForgeRelease};
use crate::support::ui;
use crate::support::yaml::At;

pub struct ReleaseListing<'a> {
    forge: &'a dyn Forge,
    release: Option<ForgeRelease>,
    folder: Option<Folder>,
    announcement: Announcement,
    moves_latest: bool,
    title: Option<&'a At<String>>,
    leaves_draft: bool,
    /// What another tool's release is to say, if that changes.
    new_body: Option<String>,
    /// It is to be the latest release, as far as the others showed.
    is_highest: bool,
    /// This run made the draft.
    began: bool,
}

fn is_highest(releases: &[ForgeRelease], version: &Version) -> bool {
    let mut holdings = forge::holdings(releases);
    holdings.set(version, Standing::Stands);
    holdings.current(&PointerScope::Stable) == Some(version)
}

impl<'a> ReleaseListing<'a> {
    /// `tag` is for a new release, in place of the one that the repository's prefix gives.
    pub fn find(
        forge: &'a dyn Forge,
        version: &Version,
        tag: Option<String>,
        in_channel: bool,
        moves_latest: bool,
    ) -> Result<Self> {
        let releases = forge.releases()?;
        releases.iter().try_for_each(|release| check_build(version, &release.version))?;
        let release = releases.iter().find(|release| release.version == *version);
        let tag =
            release.map(|it| it.tag.clone()).or(tag).unwrap_or_else(|| forge.repo().tag(version));
        let prerelease = in_channel || !version.pre.is_empty();
        Ok(Self {
            forge,
            folder: release.map(|release| forge.folder(release)).or_else(|| forge.staging(version)),
            announcement: Announcement {
                version: version.clone(),
                title: tag.clone(),
                tag,
                commit: None,
                body: String::new(),
                prerelease,
            },
            moves_latest,
            title: None,
            leaves_draft: false,
            new_body: None,
            is_highest: !prerelease
                && !release.is_some_and(ForgeRelease::yanked)
                && is_highest(&releases, version),
            release: release.cloned(),
            began: false,
        })
    }

    pub fn styled(self, title: Option<&'a At<String>>, leaves_draft: bool) -> Self {
        Self { title, leaves_draft, ..self }
    }

    /// A rerun finds our notes there, and leaves them.
    fn body_beside(&self, theirs: &str, mode: ExistingNotes) -> Option<String> {
        let (theirs, ours) = (theirs.trim().replace("\r\n", "\n"), self.announcement.body.trim());
        match mode {
            _ if theirs.contains(&format!("{ours:.2000}")) => None,
            _ if theirs.is_empty() => Some(ours.to_owned()),
            ExistingNotes::Keep => None,
            ExistingNotes::Append => Some(format!("{theirs}\n\n{ours}")),
            ExistingNotes::Prepend => Some(format!("{ours}\n\n{theirs}")),
            ExistingNotes::Replace => Some(ours.to_owned()),
        }
    }

    fn is_hidden(&self) -> bool {
        self.release.as_ref().is_none_or(|release| release.draft)
    }

    /// Whether the tag is to be made on the commit `ours`. Fails if it is on another.
    fn needs_commit(&self, ours: &str) -> Result<bool> {
        let (tag, place) = (&self.announcement.tag, self.forge.place());
        match (self.forge.tagged(tag)?, self.forge.has_commit(ours)?) {
            (Some(tagged), true) => ensure!(
                tagged == ours,
                "its tag {tag} is at {tagged:.12}, but dist/ was built from {ours:.12}; release \
                 the tagged commit, or a new version"
            ),
            (None, true) if self.leaves_draft && self.forge.repo().brand == Brand::Gitea => bail!(
                "it lacks the tag {tag}, and Gitea would publish the draft as soon as that is pushed; push \
                 the tag first"
            ),
            // Named only where it is needed: to name a commit whose workflows differ from the
            // default branch's takes a right that a token of GitHub Actions can't have.
            (None, true) => return Ok(true),
            (None, false) => ui::warn(format_args!(
                "{place} lacks the commit {ours:.12}, so {tag} goes on its default branch"
            )),
            // A repository that is only for releases has none of the source's commits.
            (Some(tagged), false) if tagged != ours => ui::warn(format_args!(
                "{place} lacks the commit {ours:.12}, and its tag {tag} is at {tagged:.12}"
            )),
            (Some(_), false) => {}
        }
        Ok(false)
    }
}

impl Listing for ReleaseListing<'_> {
    fn folder(&self) -> Option<&Folder> {
        self.folder.as_ref()
    }

    fn is_yanked(&self) -> bool {
        self.release.as_ref().is_some_and(ForgeRelease::yanked)
    }

    fn arrive_yanked(&mut self) {
        self.announcement.mark_as_yanked();
        self.is_highest = false;
    }

    fn is_held(&self) -> bool {
        self.leaves_draft && self.is_hidden()
    }

    fn writable(&self) -> Option<Folder> {
        self.forge.writable(self.release.as_ref(), &self.announcement.version)
    }

    /// The list of releases is not read again, since it may lag behind a new draft.
    fn look_again(&mut self, _: &Manifest) -> Result<()> {
        self.folder = self.writable().or(self.folder.take());
        Ok(())
    }

    fn prepare(&mut self, config: &Config, manifest: &Manifest) -> Result<Option<String>> {
        if let Some(ours) = &manifest.commit
            && self.is_hidden()
            && self.needs_commit(ours)?
        {
            self.announcement.commit = Some(ours.clone());
        }
        let Announcement { tag, version, .. } = &self.announcement;
        let url = |name: &str| Some(self.forge.repo().download_url(tag, version, name));
        self.announcement.body = notes::render(config, manifest, &url)?;
        if let Some(title) = self.title {
            let title = render(title, &notes::vars(config, manifest)?)?;
            self.announcement.title = crate::support::text::join(title.split_whitespace(), " ");
        }
        // Once it has a manifest, its notes are its editors'.
        let foreign = self
            .release
            .as_ref()
            .filter(|it| !it.ours && !it.projects().contains(&manifest.project));
        self.new_body = foreign.and_then(|it| self.body_beside(&it.body, config.notes.existing));
        Ok((self.is_hidden() && !self.leaves_draft)
            .then(|| format!("release {}", self.announcement.tag)))
    }

    fn check_files(&self, files: &[(&str, u64)], first_new: Option<&String>) -> Result<()> {
        self.forge.check_files(files)?;
        if let (Some(ForgeRelease { draft: false, frozen, tag, .. }), Some(name)) =
            (&self.release, first_new)
        {
            ensure!(
                !frozen,
                "the release {tag} is immutable, and lacks {name}; release a new version, and leave \
                 it to crossdock to make the release"
            );
            ui::warn_once(format_args!("users can see the release {tag} while it is filled"));
        }
        Ok(())
    }

    fn begin(&mut self) -> Result<()> {
        if self.release.is_none() {
            let draft = self.forge.begin(&self.announcement)?;
            self.folder = Some(self.forge.folder(&draft));
            self.began = draft.ours && draft.draft && draft.files.is_empty();
            self.release = Some(draft);
        }
        Ok(())
    }

    fn discard(&self) -> Result<()> {
        match &self.release {
            Some(draft) if self.began => self.forge.discard(draft),
            _ => Ok(()),
        }
    }

    fn show(&self, Manifest { version, .. }: &Manifest, drop_claim: DropClaim) -> Result<()> {
        let release = self.release.as_ref().context("the destination was not claimed")?;
        self.new_body.iter().try_for_each(|body| self.forge.describe(release, body))?;
        // A higher version may have come out during the upload.
        let latest =
            self.is_highest && self.moves_latest && is_highest(&self.forge.releases()?, version);
        if self.is_held() {
            return drop_claim()
                .and_then(|()| self.forge.hold(release, &self.announcement, latest));
        }
        let show = || self.forge.show(release, &self.announcement, latest);
        match self.forge.staging(version) {
            // A draft's files are shown and frozen with it, so the claim must go first.
            None => drop_claim().and_then(|()| show()),
            Some(_) => show().and_then(|()| drop_claim()),
        }
    }

    fn pointer_of_showing(&self) -> Option<&'static str> {
        let moves = self.moves_latest && self.is_highest && self.is_hidden() && !self.is_held();
        moves.then_some(forge::LATEST)
    }
}
