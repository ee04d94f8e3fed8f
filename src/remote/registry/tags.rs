//! A release's tags, and those that move: `1.4`, `1` and `latest`, or a channel's name.
//!
//! A repository's tags are all the state there is, so versions that other tools pushed count too.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::{Document, OciPlatform, Repository};
use crate::model::current::{Holdings, PointerScope, Standing};
use crate::model::manifest::ImageTag;
use crate::model::target::{TABLE, Target};
use crate::model::version::{self, Version};
use crate::remote::layout::without_build;
use crate::support::text::join;

/// Ends the copy of an index that a tag is moved to, so that deleting it deletes nothing else.
const PADDING: &[u8] = b"\n\t \n";

/// The releases in a repository, or one channel's snapshots, whose tags start with its name.
pub struct Tags<'a> {
    pub repository: &'a Repository,
    pub channel: Option<&'a str>,
    /// The word that sets this image's tags apart from another's in the same repository.
    pub variant: Option<&'a str>,
    /// The user's own, for the version that is asked about. A channel has none.
    pub own: &'a [ImageTag],
}

impl<'a> Tags<'a> {
    pub fn new(repository: &'a Repository, channel: Option<&'a str>) -> Self {
        Self { repository, channel, variant: None, own: &[] }
    }

    /// What stands before and after a version in its tag. Another variant's would pass for a
    /// prerelease of the plain image, which only a channel follows.
    fn affixes(&self) -> (String, String) {
        match (self.channel, self.variant) {
            (Some(channel), Some(variant)) => (format!("{channel}_{variant}-"), String::new()),
            (Some(channel), None) => (format!("{channel}-"), String::new()),
            (None, variant) => {
                (String::new(), variant.map(|it| format!("-{it}")).unwrap_or_default())
            }
        }
    }

    /// The user's tags that stay with a version, or those that move.
    pub fn own(&self, moving: bool) -> impl Iterator<Item = &'a ImageTag> + use<'a> {
        let all = if self.channel.is_some() { &[] } else { self.own };
        all.iter().filter(move |tag| tag.follows.is_some() == moving)
    }

    /// Whether a channel of this name stays clear of the tags of releases.
    pub fn can_be_channel(name: &str) -> bool {
        let name = name.strip_prefix('v').unwrap_or(name);
        !name.starts_with(|c: char| c.is_ascii_digit()) && !name.starts_with("yanked")
    }

    /// The tag of a version.
    pub fn name(&self, version: &Version) -> String {
        let (before, after) = self.affixes();
        before + &version::image_tag(version) + &after
    }

    /// The tag of one platform of a version.
    pub fn of_platform(&self, version: &Version, target: &Target) -> String {
        format!("{}-{}", self.name(version), target.arch())
    }

    /// None for the tag of one platform, and for any that is no version's.
    pub fn version_of(&self, tag: &str) -> Option<Version> {
        let (before, after) = self.affixes();
        let tag = tag.strip_prefix(&before)?.strip_suffix(&after)?;
        let is_arch =
            |word: &str| TABLE.iter().any(|row| row.name.strip_prefix("linux/") == Some(word));
        if tag.rsplit_once('-').is_some_and(|(_, last)| is_arch(last)) {
            return None;
        }
        version::parse(&tag.replace('_', "+")).ok()
    }

    fn yank_mark(&self, version: &Version) -> String {
        format!("yanked-{}", self.name(&without_build(version)))
    }

    /// The tag under which the repository has a version, with or without `v` and `+build`.
    pub fn find<'t>(&self, tags: &'t BTreeSet<String>, version: &Version) -> Option<&'t String> {
        let is_it = |other: Version| other.cmp_precedence(version).is_eq();
        tags.iter().find(|tag| self.version_of(tag).is_some_and(is_it))
    }

    /// The tags that may follow a version, narrowest first, each with the versions that it chooses from.
    pub fn pointers(&self, version: &Version) -> Vec<(String, PointerScope)> {
        let &Version { major, minor, .. } = version;
        let ranges = match self.channel {
            Some(channel) => vec![(channel.to_owned(), PointerScope::Channel)],
            None if !version.pre.is_empty() => Vec::new(),
            None => vec![
                (format!("{major}.{minor}"), PointerScope::Minor(major, minor)),
                (major.to_string(), PointerScope::Major(major)),
                ("latest".to_owned(), PointerScope::Stable),
            ],
        };
        let name = |range: String| match self.variant {
            Some(variant) if range == "latest" => variant.to_owned(),
            variant => join([&*range].into_iter().chain(variant), "-"),
        };
        ranges.into_iter().map(|(range, scope)| (name(range), scope)).collect()
    }

    /// All tags. Those of `fresh` are asked for by name, since a listing may lag behind the tags.
    pub fn list(&self, fresh: &[Version]) -> Result<BTreeSet<String>> {
        let mut tags = self.repository.tags()?;
        for tag in fresh.iter().flat_map(|version| [self.name(version), self.yank_mark(version)]) {
            if !tags.contains(&tag) && self.repository.resolve(&tag)?.is_some() {
                tags.insert(tag);
            }
        }
        Ok(tags)
    }

    pub fn holdings(&self, tags: &BTreeSet<String>) -> Result<Holdings> {
        let mut holdings = Holdings::default();
        for version in tags.iter().filter_map(|tag| self.version_of(tag)) {
            let mark = self.yank_mark(&version);
            let mark = if tags.contains(&mark) { self.repository.document(&mark)? } else { None };
            // A padded mark was taken back, in a registry that deletes nothing.
            let is_yanked = mark.is_some_and(|mark| !mark.bytes.ends_with(PADDING));
            holdings.set(&version, Standing::of(is_yanked));
        }
        Ok(holdings)
    }

    /// The image under a tag, or one platform of it if it has that.
    pub fn followed(&self, leader: &str, target: &Option<Target>) -> Result<Option<Document>> {
        let index = self.existing(leader)?;
        let Some(target) = target else { return Ok(Some(index)) };
        let variant = target.arm_version().map(|version| format!("v{version}"));
        let goarch = target.row().map_or(target.arch(), |row| row.goarch);
        let fits = |it: &OciPlatform| {
            it.architecture == goarch && (variant.is_none() || it.variant == variant)
        };
        let entry = index.manifests.iter().find(|entry| entry.platform.as_ref().is_some_and(fits));
        entry.map(|entry| self.existing(&format!("sha256:{}", entry.digest))).transpose()
    }

    fn existing(&self, tag: &str) -> Result<Document> {
        let document = self.repository.document(tag)?;
        document.with_context(|| format!("{}:{tag} has vanished", self.repository.name()))
    }

    /// Points `tag` at `document` unless it does already. True if it moved.
    pub fn set(&self, tag: &str, document: &Document) -> Result<bool> {
        let moves = self.repository.resolve(tag)? != Some(document.digest);
        if moves {
            self.repository.put_document(Some(tag), document)?;
        }
        Ok(moves)
    }

    /// Removes one tag. Most registries delete only by digest, with all its tags, so the tag
    /// first moves to a copy of its own. False if it has to stay on that copy.
    pub fn remove(&self, tag: &str) -> Result<bool> {
        let Some(document) = self.repository.document(tag)? else { return Ok(true) };
        let copy = Document::parse([document.bytes.trim_ascii_end(), PADDING].concat())?;
        self.set(tag, &copy)?;
        self.repository.delete_document(&copy)
    }

    /// Removes a version's tags, its own last. False if the registry deletes none.
    pub fn delete(&self, tags: &BTreeSet<String>, version: &Version) -> Result<bool> {
        let own = self.name(version);
        let start = format!("{own}-");
        let longer = tags.range(start.clone()..).take_while(|tag| tag.starts_with(&start));
        let platforms = longer.filter(|tag| self.version_of(tag).is_none());
        for tag in platforms.chain([&self.yank_mark(version), &own]) {
            if !self.remove(tag)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Marks the version under `tag`, which may be a digest, as one that no pointer may follow, or
    /// takes that back.
    pub fn set_yanked(&self, version: &Version, tag: &str, yanked: bool) -> Result<()> {
        let mark = self.yank_mark(version);
        if yanked { self.set(&mark, &self.existing(tag)?) } else { self.remove(&mark) }.map(drop)
    }
}
