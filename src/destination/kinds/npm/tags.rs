//! npm's tags as pointers: `latest`, `release-1.3`, `next`, and a channel's name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use anyhow::Result;

use super::client::NpmClient;
use super::packument::{self, Packument};
use crate::destination::follow::{Moves, PointerSet};
use crate::destination::{Action, Event, Occasion, Verb};
use crate::model::current::{Aim, Holdings, Pointer, PointerScope, Standing, is_same};
use crate::model::version::Version;
use crate::remote::layout::without_build;
use crate::support::process::locked;

const LATEST: &str = "latest";

/// Decides which tags of a package a version affects.
#[derive(Default)]
pub struct TagRules {
    /// The versions that each package's tag passed over when this run first saw it. One that appears
    /// later is another run's, and was not held back by anyone.
    held_back: Mutex<BTreeMap<(String, String), BTreeSet<Version>>>,
}

/// One package in the releases, or in one channel.
#[derive(Clone, Copy)]
pub struct NpmLine<'a> {
    pub package: &'a str,
    pub channel: Option<&'a str>,
}

fn series_tag(version: &Version) -> (String, PointerScope) {
    let Version { major, minor, .. } = *version;
    (format!("release-{major}.{minor}"), PointerScope::Minor(major, minor))
}

impl TagRules {
    /// The tags that may follow a version, widest first.
    fn candidates(line: NpmLine, version: &Version) -> Vec<(String, PointerScope)> {
        match line.channel {
            Some(channel) => vec![(channel.to_owned(), PointerScope::Channel)],
            None if !version.pre.is_empty() => vec![("next".to_owned(), PointerScope::Prerelease)],
            None => vec![(LATEST.to_owned(), PointerScope::Stable), series_tag(version)],
        }
    }

    fn pointer(
        &self,
        line: NpmLine,
        (tag, scope): (String, PointerScope),
        packument: &Packument,
        asked: &[Version],
    ) -> Pointer {
        // A registry gives `latest` to a first version, whichever line that is in.
        let is_in_line = |now: &Version| packument.is_in(line.channel, now);
        let now = packument.tag(&tag).filter(|now| tag != LATEST || is_in_line(now));
        let mut pointer = Pointer::new(tag, scope, now);
        let key = (line.package.to_owned(), pointer.name.clone());
        let first_seen = || packument.holdings(line.channel).held_back(&pointer, asked);
        pointer.held_back = locked(&self.held_back).entry(key).or_insert_with(first_seen).clone();
        pointer
    }

    /// An upload must name a tag: the widest that is to follow the version, or else its mark.
    pub fn tag_for_upload(
        &self,
        line: NpmLine,
        version: &Version,
        packument: &Packument,
        moves_latest: bool,
    ) -> String {
        let mut holdings = packument.holdings(line.channel);
        holdings.set(version, Standing::Stands);
        let mut candidates = Self::candidates(line, version);
        candidates.retain(|(tag, _)| moves_latest || tag != LATEST);
        let asked = std::slice::from_ref(version);
        let pointers = candidates.into_iter().map(|it| self.pointer(line, it, packument, asked));
        let leads = |pointer: &Pointer| matches!(holdings.aim(pointer), Aim::At(it) if is_same(&it, version));
        let led = Vec::from_iter(pointers).into_iter().find(leads);
        led.map_or_else(|| packument::mark(line.channel, version), |pointer| pointer.name)
    }
}

/// The tags of one line that an occasion's versions affect.
pub struct NpmTags<'a> {
    pub client: &'a NpmClient,
    pub rules: &'a TagRules,
    pub line: NpmLine<'a>,
    pub occasion: &'a Occasion<'a>,
}

impl NpmTags<'_> {
    /// For a version that its owner has deprecated, the command or the files say whether it is yanked.
    fn holdings(&self, packument: &Packument) -> Result<Holdings> {
        let Self { line, occasion, .. } = *self;
        let mut holdings = packument.holdings(line.channel);
        let is_unclear = |version: &&Version| {
            packument.deprecation(version).is_some_and(|reason| reason != packument::YANKED)
        };
        let unclear = Vec::from_iter(holdings.versions().filter(is_unclear).cloned());
        if unclear.is_empty() {
            return Ok(holdings);
        }
        let files = occasion.holders.first().map(|it| it.store.holdings(occasion.project));
        let files = files.transpose()?.unwrap_or_default();
        for version in &unclear {
            let standing = match occasion.event {
                Event::Yank if occasion.is_about(version) => Some(Standing::Yanked),
                Event::Undo if occasion.is_about(version) => Some(Standing::Stands),
                _ => files.standing(version),
            };
            if let Some(standing) = standing {
                holdings.set(version, standing);
            }
        }
        Ok(holdings)
    }
}

impl PointerSet for NpmTags<'_> {
    fn read(&mut self) -> Result<(Vec<Pointer>, Holdings)> {
        let Self { line, occasion, .. } = *self;
        let packument = self.client.packument(line.package)?;
        let mut holdings = self.holdings(&packument)?;
        occasion.foresee(&mut holdings);
        // A yank or a backfill does not say that a version which was held back is now wanted.
        let is_asked =
            matches!(occasion.event, Event::Publish(_) | Event::Undo | Event::Inspection);
        let asked = if is_asked { occasion.versions } else { &[] };
        let mut pointers = Vec::<Pointer>::new();
        for version in occasion.versions.iter().filter(|it| holdings.standing(it).is_some()) {
            for candidate in TagRules::candidates(line, version) {
                // A series has a tag only once it has had a hotfix.
                let is_wanted =
                    candidate != series_tag(version) || packument.tag(&candidate.0).is_some();
                if is_wanted && pointers.iter().all(|pointer| pointer.name != candidate.0) {
                    pointers.push(self.rules.pointer(line, candidate, &packument, asked));
                }
            }
        }
        // A registry gives `latest` to a first prerelease, and no stable version may be there to take it.
        // It then follows the prereleases, as it does once the last stable version is yanked.
        let is_stranded =
            packument.tag(LATEST).is_some_and(|now| holdings.standing(&now).is_some());
        let has_stable = holdings.current(&PointerScope::Stable).is_some();
        if is_stranded && !has_stable && line.channel.is_none() {
            pointers.retain(|pointer| pointer.name != LATEST);
            let candidate = (LATEST.to_owned(), PointerScope::Prerelease);
            pointers.push(self.rules.pointer(line, candidate, &packument, asked));
        }
        Ok((pointers, holdings))
    }

    fn set(&mut self, aims: &[(Pointer, Aim)], moves: &mut Moves) -> Result<()> {
        let package = self.line.package;
        for (Pointer { name, now, .. }, aim) in aims {
            let (verb, version) = match aim {
                Aim::At(version) if now.as_ref().is_some_and(|now| is_same(now, version)) => {
                    continue;
                }
                Aim::At(version) => (Verb::Point, Some(without_build(version).to_string())),
                Aim::Nowhere if now.is_some() && name != LATEST => (Verb::Remove, None),
                Aim::Nowhere if now.is_some() && self.occasion.event == Event::Yank => {
                    moves.actions.push(Action::cannot(
                        format_args!("remove the tag `latest` of {package}, which npm requires"),
                        "it names a deprecated version until you release another",
                    ));
                    continue;
                }
                Aim::Nowhere | Aim::Stay => continue,
            };
            if !moves.dry_run {
                self.client.set_tag(package, name, version.as_deref())?;
            }
            moves.actions.push(verb.on(format_args!("{package}@{name}")));
        }
        Ok(())
    }
}
