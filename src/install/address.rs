//! Where users download a project's files from.

use anyhow::Result;

use crate::config::{Config, PublishEntry, Service};
use crate::store::forge::{Brand, Repo};
use crate::store::{layout, parse_url};
use crate::template::Vars;
use crate::version::Version;
use crate::yaml::At;

/// Stands for the version in a base URL, where each version has a folder of its own.
pub const VERSION_HOLE: &str = "{version}";

pub struct Address {
    /// Without a final `/`.
    pub base_url: Option<String>,
    /// The name there of the file that holds the latest version.
    pub latest_file: String,
}

impl Address {
    /// `installers.base_url`, else the first destination that has every archive and a public URL.
    pub fn new(config: &Config, version: &Version, tag: Option<&str>) -> Result<Self> {
        let vars = Vars::default().with("project", &config.project);
        let mut whole = Vec::from_iter(config.publish.iter().filter(|entry| entry.only.is_empty()));
        // In a folder without pointers, an installer would find no latest version.
        whole.sort_by_key(|entry| entry.url.is_some() && entry.latest == Some(false));
        let public = |entry: &At<PublishEntry>| {
            // A setting that needs `env` gives none, since a release's bytes must not depend on that.
            let url = match &entry.url {
                Some(url) => vars.render(url).ok(),
                None => forge_url(
                    config,
                    entry,
                    &vars,
                    tag.map(|tag| tag.replace(&version.to_string(), VERSION_HOLE)),
                ),
            };
            plain(&url?).ok()
        };
        let base_url = match &config.installers.base_url {
            Some(url) => Some(url.blame(
                vars.with("version", VERSION_HOLE).render(url).and_then(|url| plain(&url)),
            )?),
            None => whole.iter().copied().find_map(public),
        };
        // A `base_url` that no destination has stands for a folder that names no address itself.
        let is_nameless =
            |entry: &&At<PublishEntry>| entry.registry.is_none() && public(entry).is_none();
        let entry = whole.iter().copied().find(|entry| public(entry) == base_url);
        let entry = entry.or_else(|| whole.iter().copied().find(is_nameless));
        let latest = layout::latest(&config.project);
        Ok(Self {
            base_url,
            latest_file: entry
                .and_then(|entry| renamed(entry, &config.project, &latest))
                .unwrap_or(latest),
        })
    }
}

/// The other name that a destination gives a pointer.
pub fn renamed(entry: &PublishEntry, project: &str, pointer: &str) -> Option<String> {
    let vars = Vars::default().with("project", project);
    let (_, new) = entry
        .rename
        .as_ref()?
        .iter()
        .find(|(old, _)| vars.render(old).is_ok_and(|old| old == pointer))?;
    vars.render(new).ok()
}

fn plain(url: &str) -> Result<String> {
    let parsed = parse_url(url)?;
    let is_plain =
        parsed.username().is_empty() && parsed.password().is_none() && parsed.query().is_none();
    anyhow::ensure!(
        is_plain,
        "this URL is published in the installers, so it can't hold a login or a query"
    );
    Ok(url.trim().trim_end_matches('/').to_owned())
}

fn forge_url(
    config: &Config,
    entry: &At<PublishEntry>,
    vars: &Vars,
    git_tag: Option<String>,
) -> Option<String> {
    let (service, path) = entry.service().ok()?;
    let brand = match service {
        Service::GitHub => Brand::GitHub,
        Service::GitLab => Brand::GitLab,
        Service::Gitea => Brand::Gitea,
        _ => return None,
    };
    // Publishing may find a company's own server, and its users must not be sent elsewhere.
    let usual = brand.usual_server();
    let server = entry.endpoint.as_ref().map_or(usual, |endpoint| vars.render(endpoint).ok())?;
    let mut repo = Repo::new(brand, &server, &vars.render(path).ok()?, Some(String::new())).ok()?;
    repo.tag_prefix =
        vars.render(entry.tag_prefix.as_deref().unwrap_or(&config.tag_prefix)).ok()?;
    repo.package = config.project.value.clone();
    // No character of this version is escaped in a URL, so it can be found there again.
    let stand_in = Version::new(u64::MAX, 0, 0);
    let tag = git_tag
        .filter(|_| entry.tag_prefix.is_none())
        .map(|tag| tag.replace(VERSION_HOLE, &stand_in.to_string()));
    let url = repo.download_url(&tag.unwrap_or_else(|| repo.tag(&stand_in)), &stand_in, "");
    Some(url.replace(&stand_in.to_string(), VERSION_HOLE))
}
