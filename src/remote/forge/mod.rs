//! Forges: repositories that keep each version as a release with files attached.

mod assets;
mod gitlab;
mod hub;
mod hub_assets;
mod login;
mod pull_request;
mod repo;

use anyhow::Result;

pub use pull_request::PullRequest;
pub use repo::Repo;

use super::Folder;
use super::layout::StateFile;
use crate::model::current::{Holdings, PointerScope, Standing};
use crate::model::version::Version;
use crate::support::variables::variable;

/// What reports call a forge's one pointer.
pub const LATEST: &str = "latest release";
/// Ends the title of a yanked release. A frozen release takes no new file, but a new title.
const YANKED: &str = " (yanked)";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Brand {
    GitHub,
    Gitea,
    GitLab,
}

impl Brand {
    pub fn key(self) -> &'static str {
        match self {
            Self::GitHub => "github",
            Self::Gitea => "gitea",
            Self::GitLab => "gitlab",
        }
    }

    pub fn public_server(self) -> Option<&'static str> {
        match self {
            Self::GitHub => Some("https://github.com"),
            Self::Gitea => None,
            Self::GitLab => Some("https://gitlab.com"),
        }
    }

    /// The server of a destination that names none: the CI job's own, else the public one.
    pub fn usual_server(self) -> Option<String> {
        let own = match self {
            // Gitea's and Forgejo's runners put their own API in GitHub's variable.
            Self::GitHub => variable(&["GITHUB_API_URL"]).filter(|url| !url.contains("/api/v1")),
            Self::Gitea => None,
            Self::GitLab => variable(&["CI_API_V4_URL"]),
        };
        own.or(self.public_server().map(String::from))
    }
}

pub fn open(repo: Repo) -> Box<dyn Forge> {
    match repo.brand {
        Brand::GitLab => Box::new(gitlab::GitLab(repo)),
        Brand::GitHub | Brand::Gitea => Box::new(hub::Hub::new(repo)),
    }
}

/// A release whose tag is the repository's prefix and a version.
#[derive(Clone, Debug)]
pub struct ForgeRelease {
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
    pub body: String,
    prerelease: bool,
    upload_url: String,
    released_at: Option<jiff::Timestamp>,
}

impl ForgeRelease {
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
            body: String::new(),
            prerelease: false,
            upload_url: String::new(),
            released_at: None,
        }
    }

    pub fn yanked(&self) -> bool {
        self.title.ends_with(YANKED)
    }

    /// Whether pointers may choose it, unless it is yanked. Another tool's may be marked as a
    /// prerelease though its version is none.
    fn is_candidate(&self) -> bool {
        let is_demoted = self.prerelease && self.version.pre.is_empty() && !self.ours;
        !self.draft && (!is_demoted || self.yanked())
    }

    fn title_when(&self, yanked: bool) -> String {
        format!("{}{}", self.title.trim_end_matches(YANKED), if yanked { YANKED } else { "" })
    }

    /// The projects that have a manifest in it.
    pub fn projects(&self) -> Vec<String> {
        let ending = StateFile::Manifest.name("", &self.version);
        self.files.iter().filter_map(|name| Some(name.strip_suffix(&ending)?.into())).collect()
    }
}

pub fn holdings(releases: &[ForgeRelease]) -> Holdings {
    let candidates = releases.iter().filter(|release| release.is_candidate());
    candidates.map(|release| (release.version.clone(), Standing::of(release.yanked()))).collect()
}

/// The release that `latest` should be, provided that it is still of `version`.
fn still_latest<'r>(releases: &'r [ForgeRelease], version: &Version) -> Option<&'r ForgeRelease> {
    let is_current = holdings(releases).current(&PointerScope::Stable) == Some(version);
    releases.iter().find(|release| is_current && !release.draft && release.version == *version)
}

/// What a new release says.
pub struct Announcement {
    pub version: Version,
    pub tag: String,
    /// Where to make the tag if the repository lacks it; else on the default branch.
    pub commit: Option<String>,
    pub title: String,
    pub body: String,
    pub prerelease: bool,
}

impl Announcement {
    pub fn mark_as_yanked(&mut self) {
        self.title += YANKED;
        self.prerelease = true;
    }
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
    fn releases(&self) -> Result<Vec<ForgeRelease>>;
    fn folder(&self, release: &ForgeRelease) -> Folder;
    /// Where a version's files wait while it has no release, on a forge without drafts.
    fn staging(&self, _version: &Version) -> Option<Folder> {
        None
    }
    /// The folder that takes the files of a version, whose release this is if it has one.
    fn writable(&self, release: Option<&ForgeRelease>, version: &Version) -> Option<Folder> {
        match release {
            Some(release) => (!release.frozen).then(|| self.folder(release)),
            None => self.staging(version),
        }
    }
    /// Fails if the forge would refuse a release of these files, each with its size.
    fn check_files(&self, _files: &[(&str, u64)]) -> Result<()> {
        Ok(())
    }
    fn has_commit(&self, id: &str) -> Result<bool>;
    /// The commit of a tag, if there is such a tag. A branch of that name is none.
    fn tagged(&self, tag: &str) -> Result<Option<String>>;
    /// Makes a draft to upload to.
    fn begin(&self, announcement: &Announcement) -> Result<ForgeRelease>;
    /// Makes a draft visible, as the latest release or not.
    fn show(&self, release: &ForgeRelease, announcement: &Announcement, latest: bool)
    -> Result<()>;
    /// Gives a release other notes.
    fn describe(&self, release: &ForgeRelease, body: &str) -> Result<()>;
    /// Readies a draft for whoever will publish it, as the latest release or not.
    fn hold(
        &self,
        _draft: &ForgeRelease,
        _announcement: &Announcement,
        _latest: bool,
    ) -> Result<()> {
        Ok(())
    }
    /// The version of the repository's latest release, unless that is another project's.
    fn latest(&self) -> Result<Option<Version>>;
    /// Makes that the version's, for as long as it is the current one. False if nothing changed.
    fn make_latest(&self, version: &Version) -> Result<bool>;
    fn set_yanked(&self, release: &ForgeRelease, yanked: bool, in_channel: bool) -> Result<()>;
    /// Whether a release that the list still calls a draft is none by now.
    fn was_just_shown(&self, _release: &ForgeRelease) -> Result<bool> {
        Ok(false)
    }
    /// Deletes a shown release, its files and its tag.
    fn delete(&self, release: &ForgeRelease) -> Result<()>;
    /// Deletes a draft and its files.
    fn discard(&self, release: &ForgeRelease) -> Result<()>;
}
