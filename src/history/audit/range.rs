//! Which versions `--version` means.

use std::str::FromStr;

use anyhow::{Context, Result};
use semver::VersionReq;

use crate::model::version::{self, Version, base};
use crate::remote::layout::without_build;

#[derive(Clone, Debug)]
enum Range {
    One(Version),
    Many(VersionReq),
}

/// One version, or a range: `1.4`, `1.2.0..1.4.0` with both ends, or `>=1.2, <2`.
#[derive(Clone, Debug)]
pub struct Versions(Range);

impl FromStr for Versions {
    type Err = anyhow::Error;

    fn from_str(written: &str) -> Result<Self> {
        if let Ok(version) = version::parse(written) {
            return Ok(Self(Range::One(version)));
        }
        let bare = |text: &str| text.trim().trim_start_matches(['v', 'V']).to_owned();
        let text = match written.split_once("..") {
            Some((low, high)) => {
                let ends = [(">=", bare(low)), ("<=", bare(high.trim_start_matches('=')))];
                let ends = ends.into_iter().filter(|(_, end)| !end.is_empty());
                crate::support::text::join(ends.map(|(sign, end)| format!("{sign}{end}")), ",")
            }
            // To semver, a bare `1.4` would take in 1.5 too.
            None if bare(written).starts_with(|c: char| c.is_ascii_digit()) => {
                format!("={}", bare(written))
            }
            None => written.to_owned(),
        };
        let range = text.parse().ok().map(|range| Self(Range::Many(range)));
        range
            .context("write a version like 1.4.0, or a range like 1.4, 1.2.0..1.4.0 or '>=1.2, <2'")
    }
}

impl Versions {
    /// The version, unless this is a range.
    pub fn one(&self) -> Option<&Version> {
        match &self.0 {
            Range::One(version) => Some(version),
            Range::Many(_) => None,
        }
    }

    /// A prerelease is in a range that its release is in: people pin those too.
    pub fn holds(&self, version: &Version) -> bool {
        match &self.0 {
            Range::One(one) => one == version || *one == without_build(version),
            Range::Many(range) => range.matches(version) || range.matches(&base(version)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_hold_what_people_mean() {
        let all = ["1.1.0", "1.2.0-rc.1", "1.2.0+abc", "1.10.0", "2.0.0"];
        for (range, published) in [
            ("v1.2.0", "1.2.0+abc"),
            ("1.1", "1.1.0"),
            ("1.2.x", "1.2.0-rc.1 1.2.0+abc"),
            ("v1.2..v1.10", "1.2.0-rc.1 1.2.0+abc 1.10.0"),
            ("1.10.0..", "1.10.0 2.0.0"),
            (">1.2, <2", "1.10.0"),
        ] {
            let range: Versions = range.parse().unwrap();
            let found = all.iter().filter(|text| range.holds(&text.parse().unwrap()));
            assert_eq!(crate::support::text::join(found, " "), published, "{range:?}");
        }
        for text in ["", "..", "latest"] {
            assert!(text.parse::<Versions>().is_err(), "{text}");
        }
    }
}
