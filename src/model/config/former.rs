//! The release.yaml that a version went out with.
//!
//! Today's may be another branch's, or have changed since. A command that is about an earlier version asks
//! this one where the version was sent, under which names, and what was kept back.

use std::path::Path;

use anyhow::Result;

use super::{Config, PublishEntry};
use crate::support::files::slashed;
use crate::support::git::{self, git};
use crate::support::yaml::At;

impl Config {
    /// This file as the tag has it. None if there is no tag, this clone lacks it, or the project had no
    /// such file then.
    ///
    /// A manifest's commit would not do: whoever can write a manifest must not choose where logins are sent.
    pub fn at_tag(&self, tag: Option<&str>) -> Result<Option<Self>> {
        let (Some(tag), Some(file)) = (tag, self.read_from.first()) else { return Ok(None) };
        let Some(top) = git::top(file) else { return Ok(None) };
        let Ok(id) = git(top, &["show-ref", "--verify", "--hash", &format!("refs/tags/{tag}")])
        else {
            return Ok(None);
        };
        let text_then = |path: &Path| {
            let name = format!("{}:{}", id.trim(), slashed(path.strip_prefix(top).ok()?));
            git(top, &["cat-file", "blob", &name]).ok()
        };
        if text_then(file).is_none() {
            return Ok(None);
        }
        let former = Self::load_texts(file, &text_then)?;
        Ok((former.project.value == self.project.value).then_some(former))
    }

    /// Its own entry for the place of another release.yaml's.
    pub fn entry_like(&self, other: &PublishEntry) -> Option<&At<PublishEntry>> {
        self.publish.iter().find(|own| own.has_place_of(other))
    }
}
