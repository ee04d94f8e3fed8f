//! The release.yaml that a version was published with. It may name destinations and taps that today's
//! lacks, as when main has dropped Windows and a branch for hotfixes still has Scoop.

use anyhow::Result;

use crate::destination::{Occasion, kind_of};
use crate::model::config::{Config, PublishEntry};
use crate::model::version::Version;
use crate::support::files::slashed;
use crate::support::git::{self, git};
use crate::support::yaml::At;

/// None if this clone lacks the version's tag, or the tag has no such file.
pub fn config_of(today: &Config, occasion: &Occasion, version: &Version) -> Result<Option<Config>> {
    // Not the manifest's commit: whoever can write a manifest must not choose where logins are sent.
    let Some(tag) = occasion.release(version).manifest()?.and_then(|it| it.tag) else {
        return Ok(None);
    };
    config_at(today, &tag)
}

/// The same, for a tag that is known.
pub fn config_at(today: &Config, tag: &str) -> Result<Option<Config>> {
    let Some(file) = today.read_from.first() else { return Ok(None) };
    let Some(top) = git::top(file) else { return Ok(None) };
    let Ok(id) = git(top, &["show-ref", "--verify", "--hash", &format!("refs/tags/{tag}")]) else {
        return Ok(None);
    };
    let name = format!("{}:{}", id.trim(), slashed(file.strip_prefix(top)?));
    let Ok(text) = git(top, &["cat-file", "blob", &name]) else { return Ok(None) };
    let config = Config::parse(&text, file)?;
    Ok((config.project.value == today.project.value).then_some(config))
}

fn place(entry: &At<PublishEntry>) -> Option<(&str, &str, Option<&str>)> {
    let (kind, address) = kind_of(entry).ok()?;
    Some((kind.key(), address, entry.endpoint.as_ref().map(|endpoint| endpoint.as_str())))
}

/// Today's entries for the registries and indexes that may have the version under other names than
/// today's settings look for. Each has the `only` that the version went out with.
pub fn entries_with_other_names(today: &Config, former: &Config) -> Result<Vec<At<PublishEntry>>> {
    let package_names = |config: &Config| {
        serde_json::to_value(Vec::from_iter(config.packages.iter().map(|entry| &entry.name)))
    };
    let has_other_packages = package_names(today)? != package_names(former)?;
    let mut entries = Vec::new();
    for entry in &today.publish {
        let Some(old) = former.publish.iter().find(|old| place(old) == place(entry)) else {
            continue;
        };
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
pub fn entries_beyond<'c>(config: &'c Config, other: &Config) -> Vec<&'c At<PublishEntry>> {
    let is_shared = |entry| other.publish.iter().any(|it| place(it) == place(entry));
    config.publish.iter().filter(|entry| !is_shared(entry)).collect()
}

/// Whether a run under today's release.yaml may write to a former entry's place.
///
/// A place for files may be one of today's under another address, which the former settings would give
/// an old `url` or key. And where a new entry takes its token from the same variable, today's token is
/// not meant for the former server.
pub fn may_write(entry: &At<PublishEntry>, new_entries: &[&At<PublishEntry>]) -> Result<bool> {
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
