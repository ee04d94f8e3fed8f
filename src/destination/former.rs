//! What a version's own release.yaml reaches and today's does not, as when main has dropped Windows and a
//! branch for hotfixes still has Scoop. A yank goes there too, and an audit looks whether it did.

use std::collections::BTreeSet;

use anyhow::Result;

use super::kinds::kind_of;
use super::options::{Chosen, PublishOptions};
use super::{repository, tap};
use crate::model::config::{Config, PublishEntry};
use crate::model::manifest::Manifest;
use crate::support::yaml::At;

pub struct FormerDestinations {
    config: Config,
    /// The registries and indexes that today's release.yaml lacks, or would search for other names.
    entries: Vec<At<PublishEntry>>,
    /// The entries that must not be opened under today's release.yaml, as a message names them.
    pub out_of_reach: Vec<String>,
}

impl FormerDestinations {
    /// None where the version's release.yaml is not known.
    pub fn of(today: &Config, manifest: &Manifest) -> Result<Option<Self>> {
        let Some(config) = today.at_tag(manifest.tag.as_deref())? else { return Ok(None) };
        let mut entries = entries_with_other_names(today, &config)?;
        let mut out_of_reach = Vec::new();
        let new_entries = entries_beyond(today, &config);
        for entry in entries_beyond(&config, today) {
            if may_open(entry, &new_entries)? {
                entries.push(entry.clone());
            } else {
                let (kind, address) = kind_of(entry)?;
                out_of_reach.push(format!("`{}` on its line {}", kind.key(), address.place.line));
            }
        }
        Ok(Some(Self { config, entries, out_of_reach }))
    }

    /// Each of them, without its `after` command. Any may be gone for good.
    pub fn open<'a>(&'a self, today: &PublishOptions<'a>) -> Vec<Result<Chosen<'a>>> {
        let options = PublishOptions { config: &self.config, ..*today };
        let open = |entry| options.open(entry).map(|chosen| Chosen::plain(chosen.destination));
        let taps = tap::all(&self.config, false)
            .filter(|own| !tap::all(today.config, false).any(|it| it.is_like(own)));
        self.entries
            .iter()
            .map(open)
            .chain(taps.map(|tap| Ok(Chosen::plain(Box::new(tap)))))
            .collect()
    }
}

/// What one release.yaml names otherwise than the other, so that each has its own users, as 1.x has with
/// the apt suite `v1`. None if they are of one series.
pub fn series_difference(one: &Config, other: &Config) -> Option<&'static str> {
    let [ones, others] = [one, other].map(|config| {
        BTreeSet::from_iter(config.publish.iter().filter_map(|it| repository::apt_section(it)))
    });
    if !ones.is_empty() && !others.is_empty() && ones.is_disjoint(&others) {
        return Some("apt suite");
    }
    let [ones, others] = [one, other]
        .map(|config| Vec::from_iter(tap::all(config, false).filter(tap::Tap::is_wingets)));
    let is_shared = ones.iter().any(|own| others.iter().any(|it| it.is_like(own)));
    (!ones.is_empty() && !others.is_empty() && !is_shared).then_some("winget package")
}

/// Today's entries for the registries and indexes that may have the version under other names than
/// today's settings look for. Each has the `only` that the version went out with.
fn entries_with_other_names(today: &Config, former: &Config) -> Result<Vec<At<PublishEntry>>> {
    let package_names = |config: &Config| {
        serde_json::to_value(Vec::from_iter(config.packages.iter().map(|entry| &entry.name)))
    };
    let has_other_packages = package_names(today)? != package_names(former)?;
    let mut entries = Vec::new();
    for entry in &today.publish {
        let Some(old) = former.entry_like(entry) else { continue };
        let has_other_only = serde_json::to_value(&old.only)? != serde_json::to_value(&entry.only)?;
        let has_other_names = has_other_only || (has_other_packages && entry.registry.is_none());
        if has_other_names && !kind_of(entry)?.0.takes_files() {
            let value = PublishEntry { only: old.only.clone(), ..entry.value.clone() };
            entries.push(At { value, ..entry.clone() });
        }
    }
    Ok(entries)
}

/// The entries of `config` whose place `other` does not name.
fn entries_beyond<'c>(config: &'c Config, other: &Config) -> Vec<&'c At<PublishEntry>> {
    config.publish.iter().filter(|entry| other.entry_like(entry).is_none()).collect()
}

/// Whether a run under today's release.yaml may go to a former entry's place.
///
/// A place for files may be one of today's under another address, which the former settings would give
/// an old `url` or key. And where a new entry takes its token from the same variable, today's token is
/// not meant for the former server.
fn may_open(entry: &At<PublishEntry>, new_entries: &[&At<PublishEntry>]) -> Result<bool> {
    if kind_of(entry)?.0.takes_files() {
        return Ok(false);
    }
    let Some(variable) = token_variable(entry) else { return Ok(true) };
    Ok(new_entries.iter().all(|new| token_variable(new) != Some(variable)))
}

/// None for a registry, whose logins are kept by host.
fn token_variable(entry: &At<PublishEntry>) -> Option<&str> {
    if entry.registry.is_some() {
        return None;
    }
    let (kind, address) = kind_of(entry).ok()?;
    let own = entry.token_env.as_ref().map(|name| name.as_str());
    own.or(kind.secrets(address).first().copied())
}
