//! `github:`, `gitea:` and `gitlab:`, repositories with a release for each version.

mod listing;
mod releases;

use anyhow::{Context, Result, ensure};

pub use releases::Releases;

use super::DestinationKind;
use crate::destination::files::{FileDestination, Store};
use crate::destination::{Destination, Settings};
use crate::model::config::PublishEntry;
use crate::remote::forge::{self, Brand, Repo};
use crate::remote::parse_url;
use crate::support::yaml::At;

pub struct ForgeKind(pub Brand);

impl ForgeKind {
    fn repo(&self, settings: &Settings, token: Option<String>) -> Result<Repo> {
        let Settings { config, entry, address, channel, .. } = *settings;
        let location = settings.location()?;
        let server = settings.optional(&entry.endpoint)?.or_else(|| self.0.usual_server());
        let server = server.unwrap_or_default();
        entry.endpoint.as_ref().unwrap_or(address).blame(parse_url(&server))?;
        let mut repo = address.blame(Repo::new(self.0, &server, &location, token))?;
        repo.tag_prefix = tag_prefix(settings)?;
        repo.package = config.project.value.clone();
        if let Some(channel) = channel {
            repo.tag_prefix = format!("{channel}-{}", repo.tag_prefix);
            repo.package = format!("{}-{channel}", repo.package);
        }
        Ok(repo)
    }

    /// Opens `HOST/OWNER/REPO?tag_prefix=P`.
    fn open_url(&self, scheme: &str, transport: &str, rest: &str) -> Result<Box<dyn Store>> {
        let url = parse_url(&format!("{transport}://{rest}"))?;
        let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
        let mut repo = Repo::new(self.0, &url.origin().ascii_serialization(), &path, None)
            .ok()
            .with_context(|| format!("write it as {scheme}://HOST/OWNER/REPO"))?;
        for (key, value) in url.query_pairs() {
            ensure!(key == "tag_prefix", "unknown parameter `{key}`; there is only `tag_prefix`");
            repo.tag_prefix = value.into_owned();
        }
        Ok(Releases::at(repo))
    }
}

fn tag_prefix(settings: &Settings) -> Result<String> {
    let own = settings.entry.tag_prefix.as_ref();
    own.map_or_else(|| Ok(settings.config.tag_prefix.clone()), |prefix| settings.render(prefix))
}

impl DestinationKind for ForgeKind {
    fn key(&self) -> &'static str {
        self.0.key()
    }

    fn address<'a>(&self, entry: &'a PublishEntry) -> Option<&'a At<String>> {
        match self.0 {
            Brand::GitHub => entry.github.as_ref(),
            Brand::Gitea => entry.gitea.as_ref(),
            Brand::GitLab => entry.gitlab.as_ref(),
        }
    }

    fn optional_keys(&self) -> &'static [&'static str] {
        // GitLab has no drafts.
        let all = &["endpoint", "token_env", "tag_prefix", "title", "draft"];
        if self.0 == Brand::GitLab { &all[..4] } else { all }
    }

    fn lacks(&self, entry: &PublishEntry) -> Option<&'static str> {
        let has_server = entry.endpoint.is_some() || self.0.public_server().is_some();
        (!has_server).then_some("`endpoint`, the URL of the Gitea or Forgejo server")
    }

    fn open<'a>(&self, settings: Settings<'a>) -> Result<Box<dyn Destination + 'a>> {
        let repo = self.repo(&settings, settings.token()?)?;
        ensure!(
            repo.has_login() || settings.only_reads,
            "no token for {}; set {}",
            settings.location()?,
            self.secrets("")[0]
        );
        let in_channel = settings.channel.is_some();
        let releases = Releases {
            forge: forge::open(repo),
            in_channel,
            moves_latest: settings.moves_pointers() && !in_channel,
            takes_git_tags: settings.entry.tag_prefix.is_none() && !in_channel,
            title: settings.entry.title.clone().filter(|_| !in_channel),
            leaves_draft: settings.entry.draft.as_ref().is_some_and(|it| it.value) && !in_channel,
        };
        FileDestination::open(&settings, Box::new(releases))
    }

    /// `gitea+http://` goes without TLS.
    fn open_from(&self, scheme: &str, from: &str) -> Option<Result<Box<dyn Store>>> {
        let (brand, transport) = scheme.split_once('+').unwrap_or((scheme, "https"));
        let (_, rest) = from.split_once("://").unwrap_or_default();
        (brand.replace("forgejo", "gitea") == self.key())
            .then(|| self.open_url(scheme, transport, rest))
    }

    fn download_url(&self, settings: &Settings, tag: Option<&str>) -> Option<String> {
        let repo = self.repo(settings, Some(String::new())).ok()?;
        Some(repo.releases_url(if settings.entry.tag_prefix.is_none() { tag } else { None }))
    }

    fn secrets(&self, _: &str) -> &'static [&'static str] {
        match self.0 {
            Brand::GitHub => &["GITHUB_TOKEN"],
            Brand::Gitea => &["GITEA_TOKEN"],
            Brand::GitLab => &["GITLAB_TOKEN"],
        }
    }

    fn github_scope(&self, _: &str) -> Option<&'static str> {
        (self.0 == Brand::GitHub).then_some("contents")
    }
}
