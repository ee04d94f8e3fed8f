//! Release notes in Markdown: what changed, and what to download for each platform.

mod changelog;
mod commits;
pub mod markdown;

use std::collections::BTreeSet;

use anyhow::Result;

use crate::model::config::Config;
use crate::model::manifest::{Artifact, Manifest};
use crate::model::template::Vars;
use crate::support::git::CommitFiles;
use crate::support::limit::DOCUMENT;
use crate::support::text::join;
use crate::support::yaml::At;

/// The most bytes of changes, and of downloads: together they stay below GitHub's limit.
const LONGEST_PART: usize = 60_000;

/// What a release's title, header and footer know.
pub fn vars(config: &Config, manifest: &Manifest) -> Result<Vars> {
    let commit = manifest.commit.as_deref().unwrap_or_default();
    let earlier = commits::earlier_tags(config, manifest).unwrap_or_default();
    Ok(Vars::default()
        .with("project", &manifest.project)
        .with_version(&manifest.version)
        .with("tag", manifest.tag.as_deref().unwrap_or_default())
        .with("previous_tag", earlier.first().map_or("", String::as_str))
        .with("commit", commit)
        .with("short_commit", format_args!("{commit:.7}"))
        .with("date", jiff::Timestamp::from_second(manifest.timestamp)?)
        .with_value("timestamp", manifest.timestamp)
        .with_value("snapshot", manifest.snapshot)
        .with_env()
        .published_in("a release's notes"))
}

/// The notes of a release. `url` gives a file's address, if it has one.
pub fn render(
    config: &Config,
    manifest: &Manifest,
    url: &dyn Fn(&str) -> Option<String>,
) -> Result<String> {
    // A clone that lacks the commit can still give the notes of a changelog.
    let own = config.describing(manifest.commit.as_deref()).ok().flatten();
    let today = config;
    let config = own.as_ref().unwrap_or(today);
    let vars = vars(config, manifest)?;
    let template = |text: &Option<At<String>>| match text {
        Some(text) => text.blame(vars.render(text)),
        None => Ok(String::new()),
    };
    let changes = match &config.notes.changelog {
        Some(file) => from_changelog(file, today, manifest)?,
        None => commits::changes(config, manifest)?,
    };
    let parts = [
        template(&config.notes.header)?,
        shortened(changes),
        shortened(downloads(manifest, url)),
        template(&config.notes.footer)?,
    ];
    Ok(join(parts.iter().map(|part| part.trim()).filter(|part| !part.is_empty()), "\n\n") + "\n")
}

/// The commit's own section, where it has one. One that was forgotten may be added afterwards.
fn from_changelog(file: &At<String>, today: &Config, manifest: &Manifest) -> Result<String> {
    let version = &manifest.version;
    if !manifest.has_changes()
        && let Some((top, commit)) = today.top().zip(manifest.commit.as_ref())
        && let Some(files) = CommitFiles::of_commit(top, commit)
        && let Some(text) = files.text(&file.place.dir().join(&file.value))
        && let Some(section) = changelog::section(&text, version)
    {
        return Ok(section);
    }
    let text = today.read_named(file, DOCUMENT)?;
    match changelog::section(&text, version) {
        Some(section) => Ok(section),
        None if manifest.snapshot => Ok(String::new()),
        None => Err(file.error(format!("{file} has no section for {version}; add `## {version}`"))),
    }
}

fn shortened(text: String) -> String {
    match text.as_bytes().get(..LONGEST_PART) {
        Some(kept) => format!("{}\n\n…", &text[..memchr::memrchr(b'\n', kept).unwrap_or(0)]),
        None => text,
    }
}

/// A row per platform; with several archives, a table for each.
fn downloads(manifest: &Manifest, url: &dyn Fn(&str) -> Option<String>) -> String {
    let file = |artifact: &Artifact| {
        let name = markdown::escape(&artifact.name);
        url(&artifact.name).map_or_else(|| name.clone(), |url| markdown::link(&name, &url))
    };
    let names: BTreeSet<&str> = manifest.archives().map(|(_, archive)| &*archive.name).collect();
    if names.is_empty() {
        return String::new();
    }
    let mut text = "## Downloads\n".to_owned();
    for name in &names {
        if names.len() > 1 {
            text += &format!("\n### {}\n", markdown::escape(name));
        }
        text += "\n| Platform | File | Size |\n|---|---|--:|\n";
        for (artifact, _) in manifest.archives().filter(|(_, archive)| archive.name == *name) {
            let platform = artifact.target.as_ref().map_or("any".to_owned(), ToString::to_string);
            let size = indicatif::DecimalBytes(artifact.size);
            text += &format!("| {platform} | {} | {size} |\n", file(artifact));
        }
    }
    let checksums =
        join(manifest.artifacts.iter().filter(|list| list.covers_all()).map(file), ", ");
    if !checksums.is_empty() {
        text += &format!("\nChecksums: {checksums}\n");
    }
    text
}
