//! Versions: reading them from tags and flags, naming snapshots, and OS version numbers.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, ensure};
use schemars::JsonSchema;
pub use semver::Version;
use semver::{BuildMetadata, Prerelease};
use serde::{Deserialize, Serialize};

/// Reads a semantic version, with or without a leading `v`.
pub fn parse(text: &str) -> Result<Version> {
    let version = Version::parse(text.trim().strip_prefix(['v', 'V']).unwrap_or(text.trim()))
        .map_err(|_| anyhow!("`{text}` is not a version; write one like 1.4.0 or 1.5.0-rc.1"))?;
    Ok(version)
}

/// The version that a tag names, if it is one of this project's tags.
pub fn from_tag(tag: &str, prefix: &str) -> Option<Version> {
    parse(tag.strip_prefix(prefix)?).ok()
}

/// Refuses a tag that is meant as one of this project's versions, and is none.
pub fn check_tag(tag: &str, prefix: &str) -> Result<()> {
    let Some(rest) = tag.strip_prefix(prefix) else { return Ok(()) };
    let number = rest.strip_prefix(['v', 'V']).unwrap_or(rest);
    let is_meant = number.starts_with(|c: char| c.is_ascii_digit())
        && (number != rest || number.contains('.'));
    match Version::parse(number) {
        Err(cause) if is_meant => Err(anyhow!(
            "HEAD's tag {tag} is not a semantic version ({cause}); tag it like {prefix}v1.4.0 or \
             {prefix}v1.5.0-rc.1, or pass --version or --snapshot"
        )),
        _ => Ok(()),
    }
}

/// Without prerelease and build.
pub fn base(version: &Version) -> Version {
    Version::new(version.major, version.minor, version.patch)
}

pub fn is_zero(version: &Version) -> bool {
    (version.major, version.minor, version.patch) == (0, 0, 0)
}

/// A version as an image tag, which can't hold `+`.
pub fn image_tag(version: &Version) -> String {
    version.to_string().replace('+', "_")
}

/// The kinds of prerelease that package managers with a fixed set of words know, in their order.
#[derive(Clone, Copy, PartialEq)]
pub enum Maturity {
    Alpha,
    Beta,
    Other,
    Candidate,
}

/// A prerelease's first word, and its numbers: `rc.1` and `rc1` are a candidate with 1.
pub fn stage(version: &Version) -> Option<(Maturity, Vec<u64>)> {
    let text = version.pre.to_lowercase();
    // A snapshot ends in its commit's id.
    let text = text
        .rsplit_once(".g")
        .filter(|_| snapshot_position(version).is_some())
        .map_or(&*text, |it| it.0);
    let stage = match text.split(|c: char| !c.is_ascii_alphabetic()).next() {
        Some("alpha" | "a") => Maturity::Alpha,
        Some("beta" | "b") => Maturity::Beta,
        Some("rc") => Maturity::Candidate,
        _ => Maturity::Other,
    };
    let numbers =
        text.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    (!text.is_empty()).then(|| (stage, numbers.collect()))
}

/// As Python spells it. It has no room for a `+build` part, nor for words of a prerelease's own.
pub fn pep440(version: &Version) -> String {
    let Some((stage, numbers)) = stage(version) else { return base(version).to_string() };
    let run = |numbers: &[u64]| {
        // So that 2027.1.31 stays below 2027.2.1.
        let digits = String::from_iter(numbers.iter().map(|number| format!("{number:02}")));
        format!("{:0>1}", digits.trim_start_matches('0'))
    };
    let word = match stage {
        Maturity::Alpha => "a",
        Maturity::Beta => "b",
        Maturity::Candidate => "rc",
        Maturity::Other => return format!("{}.dev{}", base(version), run(&numbers)),
    };
    let (first, rest) = numbers.split_first().unwrap_or((&0, &[]));
    let later = if rest.is_empty() { String::new() } else { format!(".post{}", run(rest)) };
    format!("{}{word}{first}{later}", base(version))
}

/// Where a commit stands in history.
#[derive(Clone, Debug)]
pub struct Position {
    /// Commits up to and including this one.
    pub count: u64,
    pub time: i64,
    pub id: String,
}

/// Names an untagged commit, above the `tags` in its history and the snapshots before it, and below
/// the stable release that follows.
///
/// The count orders commits. The time does so in shallow clones, where the count stands still.
pub fn snapshot(
    tags: &[Version],
    cargo: Option<&Version>,
    commit: Option<&Position>,
) -> Result<Version> {
    let mut version = match (tags.iter().max(), cargo.filter(|version| !is_zero(version))) {
        (Some(tag), _) if tag.pre.is_empty() || is_zero(tag) => {
            let patch =
                tag.patch.checked_add(1).with_context(|| format!("no version follows {tag}"));
            Version::new(tag.major, tag.minor, patch?)
        }
        (Some(base), _) | (None, Some(base)) => base.clone(),
        (None, None) => Version::new(0, 1, 0),
    };
    let own = Prerelease::new(&match commit {
        Some(Position { count, time, id }) => format!("dev.{count}.{time}.g{id:.7}"),
        None => "dev.0".to_owned(),
    })?;
    // Snapshots may have had this number before its first prerelease. Every package manager puts
    // 1.0.1-beta.1.dev.9 below such a 1.0.1-dev.2, so they keep their plain names until a tag is higher.
    let had_snapshots = version.patch > 0 || tags.iter().all(|tag| !tag.pre.is_empty());
    if version.pre.is_empty() || (had_snapshots && version.pre < own) {
        version.pre = own;
    } else {
        version.pre = Prerelease::new(&format!("{}.{own}", version.pre))?;
    }
    version.build = BuildMetadata::EMPTY;
    Ok(version)
}

/// A snapshot's place in history: its commit's time and count.
pub fn snapshot_position(version: &Version) -> Option<(u64, u64)> {
    let parts = Vec::from_iter(version.pre.split('.'));
    let [.., "dev", count, time, id] = parts[..] else { return None };
    time.parse().ok().zip(count.parse().ok()).filter(|_| id.starts_with('g'))
}

/// What a snapshot's name shares with the others that follow the same tag.
fn snapshot_series(version: &Version) -> (Version, String) {
    let tags_part = version.pre.rsplit_once("dev.").map_or("", |(start, _)| start);
    (base(version), tags_part.to_owned())
}

/// A channel's order: highest first, except that snapshots go by their commits where a tag has
/// lowered the name, as a first tag of 0.0.1 does after snapshots of 0.1.0.
pub fn newest_first<T>(mut all: Vec<T>, version: impl Fn(&T) -> &Version) -> Vec<T> {
    all.sort_by(|a, b| version(b).cmp(version(a)));
    let places = Vec::from_iter(all.iter().map(|it| snapshot_position(version(it)).is_some()));
    let (mut snapshots, others): (Vec<T>, Vec<T>) =
        all.into_iter().partition(|it| snapshot_position(version(it)).is_some());
    let mut newest = BTreeMap::new();
    for each in snapshots.iter().map(&version) {
        newest.entry(snapshot_series(each)).or_insert(snapshot_position(each));
    }
    snapshots.sort_by_key(|it| Reverse(newest[&snapshot_series(version(it))]));
    let (mut snapshots, mut others) = (snapshots.into_iter(), others.into_iter());
    places.into_iter().filter_map(|it| if it { snapshots.next() } else { others.next() }).collect()
}

/// A version of glibc or macOS, such as `2.17`.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String", into = "String")]
pub struct OsVersion(pub u32, pub u32, pub u32);

impl fmt::Display for OsVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self(major, minor, 0) => write!(f, "{major}.{minor}"),
            Self(major, minor, patch) => write!(f, "{major}.{minor}.{patch}"),
        }
    }
}

impl FromStr for OsVersion {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts: Vec<u32> =
            text.trim().split('.').map(str::parse).collect::<Result<_, _>>().unwrap_or_default();
        ensure!((1..=3).contains(&parts.len()), "`{text}` is not a version number like 2.17");
        let part = |index: usize| parts.get(index).copied().unwrap_or(0);
        Ok(Self(part(0), part(1), part(2)))
    }
}

crate::support::text::as_string!(OsVersion);

#[cfg(test)]
mod tests {
    use super::*;

    fn name(tags: &str, cargo: Option<&str>, count: u64) -> Version {
        let tags = Vec::from_iter(tags.split_whitespace().map(|tag| parse(tag).unwrap()));
        let cargo = cargo.map(|text| parse(text).unwrap());
        let commit = Position { count, time: 1_700_000_000, id: "0123456789abcdef".into() };
        snapshot(&tags, cargo.as_ref(), Some(&commit)).unwrap()
    }

    #[test]
    fn snapshots_sort_between_releases_and_by_commit() {
        let order = [
            parse("1.4.0").unwrap(),
            name("v1.4.0", None, 9),
            name("v1.4.0", None, 10),
            parse("1.5.0-rc.1").unwrap(),
            name("v1.4.0 v1.5.0-rc.1", None, 12),
            parse("1.5.0-rc.2").unwrap(),
        ];
        assert!(order.is_sorted_by(|a, b| a < b), "{order:?}");
        assert_eq!(order[1].to_string(), "1.4.1-dev.9.1700000000.g0123456");
    }

    #[test]
    fn a_prerelease_does_not_lower_the_snapshots_that_follow_it() {
        for history in [
            "1.0.0 1.0.1-alpha.1 1.0.1-beta.1 1.0.1-rc.1 1.0.1 1.1.0-beta.1 1.1.0-beta.2 1.1.0",
            "0.1.0-alpha.1 0.1.0-alpha.2 0.2.0-beta.1 0.2.0-rc.1 0.2.0",
        ] {
            let tags = Vec::from_iter(history.split(' '));
            let after = |count: usize| name(&tags[..count].join(" "), None, count as u64);
            let names = Vec::from_iter((0..=tags.len()).map(after));
            assert!(names.is_sorted_by(|a, b| a < b), "{names:?}");
            assert!(tags.iter().zip(&names[1..]).all(|(tag, next)| parse(tag).unwrap() < *next));
        }
        assert_eq!(name("1.0.0 1.1.0-beta.1", None, 3).pre.split(".dev.").next(), Some("beta.1"));
    }

    #[test]
    fn a_snapshot_is_never_zero() {
        assert!(name("", Some("2.3.0"), 1).to_string().starts_with("2.3.0-dev."));
        for (tag, cargo) in [("", None), ("", Some("0.0.0")), ("v0.0.0-x", None)] {
            assert!(!is_zero(&name(tag, cargo, 1)));
        }
    }

    #[test]
    fn fuzz_a_version_reads_back_and_a_snapshot_is_above_its_tag() {
        crate::support::fuzz::text(&["v1.4.0", "1.5.0-rc.1+b.7", "0.0.0-x", " 2.17"], |text| {
            if let Ok(version) = text.parse::<OsVersion>() {
                assert_eq!(version.to_string().parse().ok(), Some(version));
            }
            let Ok(tag) = parse(text) else { return };
            assert_eq!(parse(&tag.to_string()).unwrap(), tag);
            assert!(
                snapshot(std::slice::from_ref(&tag), None, None).ok().is_none_or(|next| next > tag)
            );
        });
    }
}
