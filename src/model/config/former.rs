//! The release.yaml that a version went out with.
//!
//! Today's may be another branch's, or have changed since. A command that is about an earlier version asks
//! this one where the version was sent, what was kept back, and how it is described.

use std::path::Path;

use anyhow::{Result, ensure};

use super::{Config, PublishEntry};
use crate::support::git::{self, CommitFiles};
use crate::support::limit::Limit;
use crate::support::yaml::At;

impl Config {
    /// This file as the tag has it. None if there is no tag, this clone lacks it, or the project had no
    /// such file then.
    ///
    /// Only this may say where to go. Whoever can write a manifest must not choose, through its commit,
    /// where logins are sent.
    pub fn at_tag(&self, tag: Option<&str>) -> Result<Option<Self>> {
        let files = tag.and_then(|tag| CommitFiles::of_tag(self.top()?, tag));
        files.map_or(Ok(None), |files| self.among(files))
    }

    /// The settings that describe the version which was built from `commit`, if they may differ from these.
    /// With that commit checked out they don't, since an edit is then meant for that version.
    pub fn describing(&self, commit: Option<&str>) -> Result<Option<Self>> {
        let Some(top) = self.top() else { return Ok(None) };
        let Some(commit) = commit else { return Ok(None) };
        if self.is_checked_out(commit) {
            return Ok(None);
        }
        let Some(files) = CommitFiles::of_commit(top, commit) else {
            anyhow::bail!("this clone lacks the commit {commit:.12}");
        };
        self.among(files)
    }

    /// Whether these settings were read from a checkout of the commit.
    pub fn is_checked_out(&self, commit: &str) -> bool {
        let head = || git::git(self.top()?, &["rev-parse", "HEAD"]).ok();
        self.committed.is_none() && head().is_some_and(|head| head.trim() == commit)
    }

    /// The text of a file that a setting names: its commit's, if the settings are one's and it has the file.
    pub fn read_named(&self, file: &At<String>, limit: Limit) -> Result<String> {
        let path = file.place.dir().join(&file.value);
        if let Some(text) = self.committed.as_ref().and_then(|files| files.text(&path)) {
            return Ok(text);
        }
        let is_inside = |path: &Path| self.top().is_some_and(|top| path.starts_with(top));
        let leads_out = is_inside(&crate::support::files::normalize(&path))
            && dunce::canonicalize(&path).is_ok_and(|real| !is_inside(&real));
        ensure!(
            !leads_out,
            file.error(format_args!(
                "{file} is a link out of the repository; name the file itself"
            ))
        );
        file.blame(limit.read_text(&path))
    }

    /// Its own entry for the place of another release.yaml's.
    pub fn entry_like(&self, other: &PublishEntry) -> Option<&At<PublishEntry>> {
        self.publish.iter().find(|own| own.has_place_of(other))
    }

    /// The top of the repository that release.yaml is in.
    pub fn top(&self) -> Option<&Path> {
        git::top(self.read_from.first()?)
    }

    fn among(&self, files: CommitFiles) -> Result<Option<Self>> {
        let Some(file) = self.read_from.first().filter(|file| files.text(file).is_some()) else {
            return Ok(None);
        };
        let former = Self::load_committed(file, files)?;
        Ok((former.project.value == self.project.value).then_some(former))
    }
}
