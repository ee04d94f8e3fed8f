//! A release's tags, and those that move: `1.4`, `1` and `latest`, or a channel's name.
//!
//! A repository's tags are all the state there is, so versions that other tools pushed count too.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};

use super::{Document, Repository};
use crate::model::target::TABLE;
use crate::model::version::{self, Version};
use crate::remote::MOST_RACES;
use crate::remote::layout::without_build;
use crate::support::digest::Digest;
use crate::support::ui;

/// Ends the copy of an index that a tag is moved to, so that deleting it deletes nothing else.
const PADDING: &[u8] = b"\n\t \n";

/// The releases in a repository, or one channel's snapshots, whose tags start with its name.
pub struct Tags<'a> {
    pub repository: &'a Repository,
    pub channel: Option<&'a str>,
}

/// A pointer, and the tag that it should follow if any is left.
type PointerTag = (String, Option<String>);

impl Tags<'_> {
    /// Whether a channel of this name stays clear of the tags of releases.
    pub fn can_be_channel(name: &str) -> bool {
        let name = name.strip_prefix('v').unwrap_or(name);
        !name.starts_with(|c: char| c.is_ascii_digit()) && !name.starts_with("yanked")
    }

    /// The tag of a version.
    pub fn name(&self, version: &Version) -> String {
        let prefix = self.channel.map(|channel| format!("{channel}-")).unwrap_or_default();
        prefix + &version::image_tag(version)
    }

    /// None for the tag of one platform, and for any that is no version's.
    pub fn version_of(&self, tag: &str) -> Option<Version> {
        let tag = match self.channel {
            Some(channel) => tag.strip_prefix(channel)?.strip_prefix('-')?,
            None => tag,
        };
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

    /// The tags that may follow a version, narrowest first.
    fn pointers(&self, version: &Version) -> Vec<String> {
        let Version { major, minor, .. } = version;
        match self.channel {
            Some(channel) => vec![channel.to_owned()],
            None if !version.pre.is_empty() => Vec::new(),
            None => vec![format!("{major}.{minor}"), major.to_string(), "latest".to_owned()],
        }
    }

    /// The versions that a pointer may follow, highest first, each with its tag.
    pub fn standing(&self, tags: &BTreeSet<String>) -> Result<Vec<(Version, String)>> {
        let mut standing = Vec::new();
        for (version, tag) in tags.iter().filter_map(|tag| Some((self.version_of(tag)?, tag))) {
            let mark = self.yank_mark(&version);
            let mark = if tags.contains(&mark) { self.repository.document(&mark)? } else { None };
            // A padded mark was taken back, in a registry that deletes nothing.
            let yanked = mark.is_some_and(|mark| !mark.bytes.ends_with(PADDING));
            if !yanked && !self.pointers(&version).is_empty() {
                standing.push((version, tag.clone()));
            }
        }
        if self.channel.is_some() {
            return Ok(version::newest_first(standing, |(version, _)| version));
        }
        standing.sort_by(|(a, _), (b, _)| b.cmp_precedence(a));
        Ok(standing)
    }

    /// What each pointer of `version`'s ranges should follow.
    pub fn leaders(&self, tags: &BTreeSet<String>, version: &Version) -> Result<Vec<PointerTag>> {
        let standing = self.standing(tags)?;
        let with_leader = |pointer: String| {
            let leader = standing.iter().find(|(other, _)| self.pointers(other).contains(&pointer));
            (pointer, leader.map(|(_, tag)| tag.clone()))
        };
        Ok(self.pointers(version).into_iter().map(with_leader).collect())
    }

    fn existing(&self, tag: &str) -> Result<Document> {
        let document = self.repository.document(tag)?;
        document.with_context(|| format!("{}:{tag} has vanished", self.repository.name()))
    }

    /// Points `tag` at `document` unless it does already. True if it moved.
    fn set(&self, tag: &str, document: &Document) -> Result<bool> {
        let moves = self.repository.resolve(tag)? != Some(document.digest);
        if moves {
            self.repository.put_document(Some(tag), document)?;
        }
        Ok(moves)
    }

    /// Removes one tag. Most registries delete only by digest, with all its tags, so the tag
    /// first moves to a copy of its own. False if it has to stay on that copy.
    fn remove(&self, tag: &str) -> Result<bool> {
        let Some(document) = self.repository.document(tag)? else { return Ok(true) };
        let copy = Document::parse([document.bytes.trim_ascii_end(), PADDING].concat())?;
        self.set(tag, &copy)?;
        self.repository.delete_document(&copy)
    }

    /// The pointers that would move once `version` is pushed as `digest`.
    pub fn would_move(&self, version: &Version, digest: Digest) -> Result<Vec<String>> {
        let (mut tags, mut moving) = (self.repository.tags()?, Vec::new());
        tags.insert(self.name(version));
        for (pointer, leader) in self.leaders(&tags, version)? {
            let Some(leader) = leader else { continue };
            let wanted = self.repository.resolve(&leader)?.unwrap_or(digest);
            if self.repository.resolve(&pointer)? != Some(wanted) {
                moving.push(pointer);
            }
        }
        Ok(moving)
    }

    /// Makes each pointer of `version`'s ranges follow the highest version in its range, and
    /// returns those that moved.
    pub fn follow(&self, version: &Version) -> Result<Vec<String>> {
        let (name, own) = (self.repository.name(), self.name(version));
        let (mut done, mut moved) = (Vec::new(), Vec::new());
        // Registries have no conditional writes. Whoever writes last looks again, and so mends a
        // pointer that it moved back over another publisher's.
        for _ in 0..MOST_RACES {
            let mut tags = self.repository.tags()?;
            // A listing may lag behind the tags themselves.
            for tag in [own.clone(), self.yank_mark(version)] {
                if !tags.contains(&tag) && self.repository.resolve(&tag)?.is_some() {
                    tags.insert(tag);
                }
            }
            let leaders = self.leaders(&tags, version)?;
            if leaders == done {
                return Ok(moved);
            }
            for (pointer, leader) in &leaders {
                match leader {
                    Some(leader) if self.set(pointer, &self.existing(leader)?)? => {
                        moved.extend((!moved.contains(pointer)).then(|| pointer.clone()));
                    }
                    Some(_) => {}
                    None if self.remove(pointer)? => {}
                    None => ui::warn(format_args!(
                        "{name}:{pointer} has no other version to follow, and the registry \
                         deletes no tags; it gives the yanked image until you release another"
                    )),
                }
            }
            done = leaders;
        }
        bail!("the tags of {name} keep changing; rerun")
    }

    /// Removes a version's tags, its own last. False if the registry deletes none.
    pub fn delete(&self, version: &Version) -> Result<bool> {
        let own = self.name(version);
        let is_platforms =
            |tag: &String| tag.starts_with(&format!("{own}-")) && self.version_of(tag).is_none();
        let platforms = self.repository.tags()?.into_iter().filter(is_platforms);
        for tag in Vec::from_iter(platforms).iter().chain([&self.yank_mark(version), &own]) {
            if !self.remove(tag)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Marks the version under `tag` as one that no pointer may follow, or takes that back.
    pub fn set_yanked(&self, version: &Version, tag: &str, yanked: bool) -> Result<()> {
        let mark = self.yank_mark(version);
        if yanked { self.set(&mark, &self.existing(tag)?) } else { self.remove(&mark) }.map(drop)
    }
}
