//! What a registry says of one package: its versions, which lines they are in, and its tags.
//!
//! A line is the project's releases, or one of its channels. npm has one copy of a version for them
//! all. So a version that is uploaded to a channel says so in a field of its own, and one that joins
//! another line later gets a tag as a mark.

use serde_json::Value;

use crate::model::current::{Holdings, Standing};
use crate::model::version::{Version, snapshot_position};
use crate::remote::layout::without_build;

/// The field of a version that names the channel which it was uploaded to.
pub const CHANNEL_FIELD: &str = "crossdockChannel";
/// The deprecation that stands for a yank.
pub const YANKED: &str = "This version was yanked by its makers.";

/// Null if there is no such package.
pub struct Packument(pub Value);

/// The tag that says that a version is in the releases, or in this channel.
pub fn mark(channel: Option<&str>, version: &Version) -> String {
    let line = channel.map_or("released".to_owned(), |channel| format!("in-{channel}"));
    format!("{line}-{}", without_build(version))
}

impl Packument {
    pub fn exists(&self) -> bool {
        self.0["versions"].is_object()
    }

    pub fn fields(&self, version: &Version) -> Option<&Value> {
        self.0["versions"].get(without_build(version).to_string())
    }

    pub fn tag(&self, name: &str) -> Option<Version> {
        self.0["dist-tags"][name].as_str()?.parse().ok()
    }

    /// Why the version is deprecated, if it is.
    pub fn deprecation(&self, version: &Version) -> Option<&str> {
        self.fields(version)?["deprecated"].as_str().filter(|message| !message.is_empty())
    }

    pub fn is_in(&self, channel: Option<&str>, version: &Version) -> bool {
        let Some(fields) = self.fields(version) else { return false };
        let is_named = |tag: &str| self.tag(tag) == Some(without_build(version));
        match (fields[CHANNEL_FIELD].as_str(), channel) {
            _ if is_named(&mark(channel, version)) => true,
            (Some(own), _) => channel == Some(own),
            // Another tool may have put it in the channel.
            (None, Some(channel)) => is_named(channel),
            (None, None) => snapshot_position(version).is_none(),
        }
    }

    fn versions(&self) -> impl Iterator<Item = Version> {
        self.0["versions"].as_object().into_iter().flatten().flat_map(|(text, _)| text.parse())
    }

    /// The channels that a version was uploaded to or has joined.
    pub fn channels_of(&self, version: &Version) -> Vec<String> {
        let ending = format!("-{}", without_build(version));
        let tags = self.0["dist-tags"].as_object().into_iter().flatten();
        let joined = tags.filter_map(|(tag, _)| tag.strip_prefix("in-")?.strip_suffix(&ending));
        let own = self.fields(version).and_then(|fields| fields[CHANNEL_FIELD].as_str());
        joined.chain(own).map(String::from).collect()
    }

    /// A deprecation in its owner's own words may be a yank or a mere note. Here it is taken for a
    /// yank unless a moving tag names the version.
    pub fn holdings(&self, channel: Option<&str>) -> Holdings {
        let with_standing = |version: Version| {
            let is_named = || {
                let tag = channel.unwrap_or("latest");
                self.tag(tag).as_ref() == Some(&version)
            };
            let is_yanked =
                self.deprecation(&version).is_some_and(|it| it == YANKED || !is_named());
            let standing = Standing::of(is_yanked);
            (version, standing)
        };
        self.versions().filter(|version| self.is_in(channel, version)).map(with_standing).collect()
    }
}
