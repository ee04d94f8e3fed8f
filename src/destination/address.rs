//! Where users download a project's files from.

use std::collections::BTreeMap;

use anyhow::Result;

use super::files::takes;
use super::kinds::kind_of;
use super::settings::Settings;
use crate::model::config::{Config, PublishEntry};
use crate::model::manifest::Manifest;
use crate::model::template::Vars;
use crate::model::version::Version;
use crate::remote::layout::{self, VERSION_HOLE};
use crate::remote::parse_url;
use crate::support::variables::variable;
use crate::support::yaml::At;

pub struct DownloadAddress {
    /// Without a final `/`.
    pub base_url: Option<String>,
    /// The name there of the file that holds the latest version.
    pub latest_file: String,
}

impl DownloadAddress {
    /// `installers.base_url`, else the first destination that has every archive and a public URL.
    pub fn new(config: &Config, version: &Version, tag: Option<&str>) -> Result<Self> {
        Self::among(config, version, tag, |entry| entry.only.is_empty())
    }

    /// The same for one archive. A destination that has more than that may be meant for fewer people.
    pub fn of_archive(config: &Config, manifest: &Manifest, archive: &str) -> Result<Self> {
        let has_it = |entry: &PublishEntry| takes(&entry.only).is_ok_and(|takes| takes(archive));
        Self::among(config, &manifest.version, manifest.tag.as_deref(), has_it)
    }

    fn among(
        config: &Config,
        version: &Version,
        tag: Option<&str>,
        has_enough: impl Fn(&PublishEntry) -> bool,
    ) -> Result<Self> {
        let vars = public_vars(config);
        let takes_all = |entry: &&At<PublishEntry>| {
            has_enough(entry) && kind_of(entry).is_ok_and(|(kind, _)| kind.takes_files())
        };
        let mut whole = Vec::from_iter(config.publish.iter().filter(takes_all));
        // In a folder without pointers, an installer would find no latest version.
        whole.sort_by_key(|entry| entry.url.is_some() && entry.latest == Some(false));
        let tag = tag.map(|tag| tag.replace(&version.to_string(), VERSION_HOLE));
        let public = |entry: &At<PublishEntry>| {
            // A setting that needs more of `env` gives none, since a release's bytes must not depend on that.
            let (kind, address) = kind_of(entry).ok()?;
            let url = match &entry.url {
                Some(url) => vars.render(url).ok(),
                None => kind.download_url(
                    &Settings::new(config, entry, address, vars.clone()),
                    tag.as_deref(),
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
        let entry = whole.iter().copied().find(|entry| public(entry) == base_url);
        let entry = entry.or_else(|| whole.iter().copied().find(|entry| public(entry).is_none()));
        let latest = layout::latest(&config.project);
        Ok(Self {
            base_url,
            latest_file: entry
                .and_then(|entry| renamed(entry, &config.project, &latest))
                .unwrap_or(latest),
        })
    }
}

/// Whether a forge's installers would otherwise download from a place that its users may not reach, or
/// that lacks their version: another forge, the releases of a channel's forge, or a place that has more
/// than this one's `only`. A folder's `url` is proved to be public, and so serves any other forge.
/// A folder with `only` has its own too, so that no copy there tells of the other address.
pub fn has_own_installers(settings: &Settings) -> bool {
    let Settings { config, entry, .. } = *settings;
    if config.installers.base_url.is_some() {
        return false;
    }
    if !entry.only.is_empty() {
        return true;
    }
    if entry.url.is_some() {
        return false;
    }
    let Some(written) = &settings.base_url else { return false };
    let own = kind_of(entry).ok().and_then(|(kind, _)| kind.download_url(settings, None));
    let is_own = own.is_some_and(|own| own.trim_end_matches('/') == written);
    settings.channel.is_some() || (written.contains(VERSION_HOLE) && !is_own)
}

/// The `url` of a folder whose installers would otherwise download from another destination. That one
/// may be private, lack channels, or hold the version as a draft.
pub fn own_installer_url(
    config: &Config,
    entry: &PublishEntry,
    base_url: Option<&str>,
) -> Option<String> {
    if config.installers.base_url.is_some() {
        return None;
    }
    let url = plain(&public_vars(config).render(entry.url.as_ref()?).ok()?).ok()?;
    (base_url != Some(&url)).then_some(url)
}

/// What an address may be made of if it is to be published.
fn public_vars(config: &Config) -> Vars {
    // CI names its own repository, which is no secret and the same in every job.
    let own = ["GITHUB_REPOSITORY", "CI_PROJECT_PATH"].map(|name| Some((name, variable(&[name])?)));
    let vars = Vars::default().with("project", &config.project);
    vars.with_value("env", BTreeMap::from_iter(own.into_iter().flatten()))
}

/// The destination that users download from: it has every archive, and at best a `url`.
pub fn users_entry(config: &Config) -> Option<&At<PublishEntry>> {
    let ranked = config.publish.iter().filter_map(|entry| {
        let (kind, address) = kind_of(entry).ok().filter(|(kind, _)| kind.takes_files())?;
        Some(((!entry.only.is_empty(), entry.url.is_none(), kind.is_in_checkout(address)), entry))
    });
    ranked.min_by_key(|(rank, _)| *rank).map(|(_, entry)| entry)
}

/// Whether every destination that takes files has `only`, so that no published manifest is whole.
pub fn has_only_parts(config: &Config) -> bool {
    users_entry(config).is_some_and(|entry| !entry.only.is_empty())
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
