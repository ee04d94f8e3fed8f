//! The release.yaml that a version was published with. It may name registries, indexes and taps that
//! today's lacks, as when main has dropped Windows and a branch for hotfixes still has Scoop.

use anyhow::Result;

use crate::destination::Occasion;
use crate::model::config::Config;
use crate::model::version::Version;
use crate::support::files::slashed;
use crate::support::git::{self, git};

/// None if this clone lacks the version's tag, or the tag has no such file.
pub fn config_of(today: &Config, occasion: &Occasion, version: &Version) -> Result<Option<Config>> {
    let Some(file) = today.read_from.first() else { return Ok(None) };
    let Some(top) = git::top(file) else { return Ok(None) };
    // Not the manifest's commit: whoever can write a manifest must not choose where logins are sent.
    let Some(tag) = occasion.release(version).manifest()?.and_then(|it| it.tag) else {
        return Ok(None);
    };
    let Ok(id) = git(top, &["show-ref", "--verify", "--hash", &format!("refs/tags/{tag}")]) else {
        return Ok(None);
    };
    let name = format!("{}:{}", id.trim(), slashed(file.strip_prefix(top)?));
    let Ok(text) = git(top, &["cat-file", "blob", &name]) else { return Ok(None) };
    let config = Config::parse(&text, file)?;
    Ok((config.project.value == today.project.value).then_some(config))
}
