//! Which release this is: its version, commit and time.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Request, names};
use crate::facts::Facts;
use crate::model::config::Config;
use crate::model::template::Vars;
use crate::model::version::{self, Version};
use crate::support::error::usage;

/// 1980, the earliest time that a zip file can hold.
const NO_COMMIT_TIME: i64 = 315_532_800;

#[derive(Clone)]
pub struct Identity {
    pub project: String,
    pub version: Version,
    pub snapshot: bool,
    pub tag: Option<String>,
    pub commit: Option<String>,
    pub dirty: bool,
    pub timestamp: i64,
}

impl Identity {
    pub(super) fn new(config: &Config, facts: &Facts, request: &Request) -> Result<Self> {
        config.project.blame(names::check(&config.project))?;
        let git = facts.git.as_ref();
        let versions = |tags: Option<&Vec<String>>| -> Vec<(Version, String)> {
            let read =
                |tag: &String| Some((version::from_tag(tag, &config.tag_prefix)?, tag.clone()));
            tags.into_iter().flatten().filter_map(read).collect()
        };
        let on_head = versions(git.map(|git| &git.tags_on_head));
        let tagged =
            on_head.iter().map(|(version, _)| version).filter(|v| !version::is_zero(v)).max();
        let given = request.version.as_ref().or(tagged.filter(|_| !request.snapshot));
        let version = match given {
            Some(version) if version::is_zero(version) => {
                return Err(usage(format!(
                    "--version {version} says nothing; leave it out for a snapshot"
                )));
            }
            Some(version) => version.clone(),
            None => {
                let tags =
                    git.iter().flat_map(|git| &git.tags_on_head).filter(|_| !request.snapshot);
                tags.clone().try_for_each(|tag| {
                    version::check_tag(tag, &config.tag_prefix).map_err(usage)
                })?;
                let earlier = versions(git.map(|git| &git.tags_in_history));
                let earlier = Vec::from_iter(earlier.into_iter().map(|(version, _)| version));
                version::snapshot(&earlier, cargo_version(config, facts), git.map(|git| &git.head))?
            }
        };
        let timestamp = match facts.env.get("SOURCE_DATE_EPOCH").filter(|text| !text.is_empty()) {
            Some(text) => text.parse::<u32>().map(i64::from).map_err(|_| {
                usage(format!(
                    "SOURCE_DATE_EPOCH is `{text}`; set it to seconds since 1970, or unset it"
                ))
            })?,
            None => git.map_or(NO_COMMIT_TIME, |git| git.head.time),
        };
        let snapshot = given.is_none() || request.snapshot;
        let tags = on_head.into_iter().filter(|(tagged, _)| *tagged == version && !snapshot);
        let own = (tags.map(|(_, tag)| tag).max(), timestamp);
        let (tag, timestamp) = request.tag_and_time.clone().unwrap_or(own);
        Ok(Self {
            project: config.project.value.clone(),
            tag,
            commit: git.map(|git| git.head.id.clone()),
            dirty: git.is_none_or(|git| git.change.is_some()),
            version,
            snapshot,
            timestamp,
        })
    }

    /// The release's time in RFC 3339.
    pub fn date(&self) -> Result<String> {
        Ok(jiff::Timestamp::from_second(self.timestamp)?.to_string())
    }

    /// The variables of every template.
    pub fn vars(&self, env: &BTreeMap<String, String>) -> Result<Vars> {
        let (version, commit) = (&self.version, self.commit.as_deref().unwrap_or(""));
        Ok(Vars::default()
            .with("project", &self.project)
            .with_version(version)
            .with("tag", self.tag.clone().unwrap_or_else(|| format!("v{version}")))
            .with("commit", commit)
            .with("short_commit", format_args!("{commit:.7}"))
            .with("date", self.date()?)
            .with_value("timestamp", self.timestamp)
            .with_value("snapshot", self.snapshot)
            .with_variables(env.clone()))
    }

    /// Texts by which a value shows that it is made from this release's version, commit or time.
    pub fn marks(&self) -> Result<Vec<String>> {
        let commit = self.commit.iter().map(|commit| format!("{commit:.7}"));
        let time = [format!("{:.10}", self.date()?), self.timestamp.to_string()];
        Ok(commit.chain(time).chain([self.version.to_string()]).collect())
    }

    /// What every build and hook finds in its environment.
    pub fn env(&self) -> BTreeMap<String, String> {
        let values = [
            self.version.to_string(),
            self.commit.clone().unwrap_or_default(),
            self.timestamp.to_string(),
        ];
        Self::VARIABLES.map(String::from).into_iter().zip(values).collect()
    }

    pub const VARIABLES: [&str; 3] = ["CROSSDOCK_VERSION", "CROSSDOCK_COMMIT", "SOURCE_DATE_EPOCH"];
}

/// The Cargo version of the program named after the project, else of the first that is released.
fn cargo_version<'a>(config: &Config, facts: &'a Facts) -> Option<&'a Version> {
    let patterns = config.binaries.iter().flatten().flat_map(|entry| &entry.cargo);
    let patterns: Vec<_> =
        patterns.filter_map(|pattern| crate::support::pattern::glob(pattern).ok()).collect();
    let rank = |name: &str| match patterns.iter().position(|pattern| pattern.is_match(name)) {
        _ if name == config.project.value => 0,
        Some(index) => 1 + index,
        None => usize::MAX - usize::from(name != "xtask"),
    };
    let bins = facts
        .programs
        .workspaces()
        .flat_map(|workspace| workspace.bins.iter().map(move |bin| (workspace, bin)));
    let (workspace, bin) = bins.min_by_key(|(_, bin)| rank(&bin.name))?;
    Some(&workspace.packages.get(&bin.package)?.version)
}
