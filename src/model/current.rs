//! The one rule for what is current at a destination: which version each pointer names.
//!
//! A pointer is anything that leads users to a version which they did not name: `latest`, a channel,
//! npm's tags, an image's moving tags, a formula. A version's place in a list of packages is one too.
//! Nothing here reads or writes; `destination/follow.rs` does that.

use std::collections::{BTreeMap, BTreeSet};

use semver::BuildMetadata;

use super::version::{self, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Stands,
    Yanked,
}

impl Standing {
    pub fn of(is_yanked: bool) -> Self {
        if is_yanked { Self::Yanked } else { Self::Stands }
    }
}

/// The versions that a pointer chooses from.
#[derive(Clone, Debug, PartialEq)]
pub enum PointerScope {
    /// Every version without a prerelease part.
    Stable,
    /// Those of them with this major number.
    Major(u64),
    /// Those of them with this major and minor number.
    Minor(u64, u64),
    Prerelease,
    /// Every version, with snapshots in the order of their commits.
    Channel,
    Among(BTreeSet<Version>),
}

impl PointerScope {
    pub fn only(version: &Version) -> Self {
        Self::Among([version.clone()].into())
    }

    /// The scope of a place's main pointer.
    pub fn of_latest(in_channel: bool) -> Self {
        if in_channel { Self::Channel } else { Self::Stable }
    }

    pub fn holds(&self, version: &Version) -> bool {
        let is_stable = version.pre.is_empty();
        match self {
            Self::Stable => is_stable,
            Self::Major(major) => is_stable && version.major == *major,
            Self::Minor(major, minor) => {
                is_stable && version.major == *major && version.minor == *minor
            }
            Self::Prerelease => !is_stable,
            Self::Channel => true,
            Self::Among(versions) => versions.iter().any(|it| is_same(it, version)),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pointer {
    pub name: String,
    pub scope: PointerScope,
    /// The version that it names now, if that is known.
    pub now: Option<Version>,
    /// The versions that it passes over: see [`Holdings::held_back`].
    pub held_back: BTreeSet<Version>,
}

impl Pointer {
    pub fn new(name: impl Into<String>, scope: PointerScope, now: Option<Version>) -> Self {
        Self { name: name.into(), scope, now, held_back: BTreeSet::new() }
    }
}

/// What is to become of a pointer.
#[derive(Clone, Debug, PartialEq)]
pub enum Aim {
    /// It names a higher version that another tool published, and so is that tool's business.
    Stay,
    At(Version),
    /// No version of its scope stands.
    Nowhere,
}

/// The versions that one place holds of a project's releases, or of one of its channels.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Holdings {
    /// Each version with its standing, by the version without its `+build` part.
    versions: BTreeMap<Version, (Version, Standing)>,
}

impl FromIterator<(Version, Standing)> for Holdings {
    fn from_iter<I: IntoIterator<Item = (Version, Standing)>>(all: I) -> Self {
        let mut holdings = Self::default();
        all.into_iter().for_each(|(version, standing)| holdings.set(&version, standing));
        holdings
    }
}

impl Holdings {
    /// Adds the version, or changes its standing.
    pub fn set(&mut self, version: &Version, standing: Standing) {
        let known = self.versions.entry(bare(version)).or_insert((version.clone(), standing));
        known.1 = standing;
        if known.0.build.is_empty() {
            known.0 = version.clone();
        }
    }

    /// None if the place lacks the version.
    pub fn standing(&self, version: &Version) -> Option<Standing> {
        self.versions.get(&bare(version)).map(|(_, standing)| *standing)
    }

    /// Yanked ones too, lowest first.
    pub fn versions(&self) -> impl DoubleEndedIterator<Item = &Version> {
        self.versions.values().map(|(version, _)| version)
    }

    /// The versions of a scope that stand, the current one first.
    pub fn ranked(&self, scope: &PointerScope) -> Vec<&Version> {
        let stands = |version: &&Version| self.standing(version) == Some(Standing::Stands);
        if let PointerScope::Among(versions) = scope {
            let held = versions.iter().rev().filter(stands);
            return held.map(|version| &self.versions[&bare(version)].0).collect();
        }
        let ranked = self.versions().rev().filter(stands).filter(|it| scope.holds(it)).collect();
        match scope {
            PointerScope::Channel => version::newest_first(ranked, |version| version),
            _ => ranked,
        }
    }

    pub fn current(&self, scope: &PointerScope) -> Option<&Version> {
        self.ranked(scope).into_iter().next()
    }

    pub fn aim(&self, pointer: &Pointer) -> Aim {
        let ranked = self.ranked(&pointer.scope);
        let is_now =
            |version: &Version| pointer.now.as_ref().is_some_and(|now| is_same(now, version));
        let best = ranked.into_iter().find(|it| is_now(it) || !pointer.held_back.contains(it));
        let foreign = pointer.now.as_ref().filter(|now| self.standing(now).is_none());
        match (foreign, best) {
            (Some(_), None) => Aim::Stay,
            (Some(foreign), Some(best)) if foreign.cmp_precedence(best).is_gt() => Aim::Stay,
            (_, Some(best)) => Aim::At(best.clone()),
            (None, None) => Aim::Nowhere,
        }
    }

    /// People move some pointers by hand, as npm's tags and a tap's formulas. One that they have left
    /// below a standing version passes over it, until a command is `asked` about that very version.
    pub fn held_back(&self, pointer: &Pointer, asked: &[Version]) -> BTreeSet<Version> {
        let Some(now) = pointer.now.as_ref().filter(|now| pointer.scope.holds(now)) else {
            return BTreeSet::new();
        };
        let mut with_now = self.clone();
        with_now.set(now, Standing::Stands);
        let ranked = with_now.ranked(&pointer.scope);
        let above = ranked.into_iter().take_while(|version| !is_same(version, now));
        above.filter(|version| !asked.iter().any(|it| is_same(it, version))).cloned().collect()
    }

    /// Whether the place was added to release.yaml after this version, and so need not have it.
    pub fn began_after(&self, version: &Version) -> bool {
        self.versions().next().is_some_and(|lowest| lowest.cmp_precedence(version).is_gt())
    }
}

/// Versions that differ only in their `+build` part are one.
pub fn is_same(a: &Version, b: &Version) -> bool {
    a.cmp_precedence(b).is_eq()
}

fn bare(version: &Version) -> Version {
    Version { build: BuildMetadata::EMPTY, ..version.clone() }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A `!` after a version says that it is yanked.
    fn holdings(text: &str) -> Holdings {
        let read = |word: &str| {
            (word.trim_end_matches('!').parse().unwrap(), Standing::of(word.ends_with('!')))
        };
        text.split_whitespace().map(read).collect()
    }

    fn versions(text: &str) -> Vec<Version> {
        text.split_whitespace().map(|word| word.parse().unwrap()).collect()
    }

    fn said(aim: Aim) -> String {
        match aim {
            Aim::At(version) => version.to_string(),
            other => format!("{other:?}"),
        }
    }

    #[test]
    fn a_pointer_names_the_highest_standing_version_of_its_scope() {
        let among = |text| PointerScope::Among(versions(text).into_iter().collect());
        let snapshots = "0.1.0-dev.1.1700000000.gaaaaaaa 0.0.2-dev.2.1700000001.gbbbbbbb";
        for (held, scope, now, expected) in [
            ("1.9.0 1.10.0 2.0.0-rc.1", PointerScope::Stable, "", "1.10.0"),
            ("1.0.0 1.0.1 2.0.0", PointerScope::Stable, "1.0.0", "2.0.0"),
            ("1.0.0 10.0.0!", PointerScope::Stable, "10.0.0", "1.0.0"),
            ("1.0.0!", PointerScope::Stable, "1.0.0", "Nowhere"),
            ("1.0.0-rc.1", PointerScope::Stable, "1.0.0-rc.1", "Nowhere"),
            ("1.0.0 2.0.0-rc.1", PointerScope::Stable, "2.0.0-rc.1", "1.0.0"),
            ("1.0.0 1.0.0+b7", PointerScope::Stable, "", "1.0.0+b7"),
            ("1.0.0 1.1.0+b7 1.1.0!", PointerScope::Stable, "1.1.0", "1.0.0"),
            // Another tool's versions.
            ("1.0.0", PointerScope::Stable, "3.0.0", "Stay"),
            ("1.0.0!", PointerScope::Stable, "0.9.0", "Stay"),
            ("1.0.0", PointerScope::Stable, "0.9.0", "1.0.0"),
            ("1.0.1 1.1.0 2.0.0", PointerScope::Major(1), "", "1.1.0"),
            ("1.0.1 1.0.2-rc.1 1.1.0", PointerScope::Minor(1, 0), "", "1.0.1"),
            ("1.0.0-rc.1 2.0.0-rc.1 2.0.0-rc.2! 3.0.0", PointerScope::Prerelease, "", "2.0.0-rc.1"),
            ("1.0.0 1.1.0-beta.1", PointerScope::Channel, "1.0.0", "1.1.0-beta.1"),
            (snapshots, PointerScope::Channel, "", "0.0.2-dev.2.1700000001.gbbbbbbb"),
            (
                "1.0.1-dev.1.17.ga 1.0.1-beta.1.dev.2.18.gb",
                PointerScope::Channel,
                "",
                "1.0.1-beta.1.dev.2.18.gb",
            ),
            ("1.0.0 1.0.1 2.0.0", among("1.0.0 1.0.1"), "", "1.0.1"),
            ("1.0.0 1.0.1! 2.0.0", among("1.0.1"), "", "Nowhere"),
            ("1.0.0+b7", among("1.0.0 3.0.0"), "", "1.0.0+b7"),
        ] {
            let pointer = Pointer::new("", scope, versions(now).pop());
            assert_eq!(said(holdings(held).aim(&pointer)), expected, "{held}: {pointer:?}");
        }
    }

    #[test]
    fn one_that_its_owner_holds_back_moves_only_as_far_as_was_asked() {
        for (held, now, asked, expected) in [
            ("1.0.0 2.0.0 3.0.0-rc.1!", "1.0.0", "3.0.0-rc.1", "1.0.0"),
            ("0.9.0! 1.0.0 2.0.0", "1.0.0", "0.9.0", "1.0.0"),
            ("1.0.0 1.0.1 2.0.0", "1.0.0", "1.0.1", "1.0.1"),
            ("1.0.0 1.0.1! 2.0.0", "1.0.1", "1.0.1", "1.0.0"),
            ("1.0.0 2.0.0", "1.0.0", "2.0.0", "2.0.0"),
            ("1.0.0 1.0.1 2.0.0", "2.0.0", "1.0.1", "2.0.0"),
            ("1.0.0 1.0.1 2.0.0", "", "1.0.1", "2.0.0"),
            ("0.1.0-rc.1 1.0.0 1.0.1 2.0.0", "0.1.0-rc.1", "1.0.1", "2.0.0"),
        ] {
            let holdings = holdings(held);
            let mut pointer = Pointer::new("", PointerScope::Stable, versions(now).pop());
            pointer.held_back = holdings.held_back(&pointer, &versions(asked));
            assert_eq!(said(holdings.aim(&pointer)), expected, "{held}, at {now}, for {asked}");
        }
    }
}
