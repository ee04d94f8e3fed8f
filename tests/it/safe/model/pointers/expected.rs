//! The model: what has been done, and so what each client is to get. It shares no code with crossdock.

use std::collections::BTreeSet;

use super::releases::VERSIONS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Deed {
    Publish(&'static str),
    Yank(&'static str),
    Undo(&'static str),
    /// Adds linux/arm64.
    Backfill(&'static str),
    /// Publishes the snapshot with this number to a channel, and keeps two.
    Night(usize),
}

impl Deed {
    pub fn version(self) -> Option<&'static str> {
        match self {
            Self::Publish(it) | Self::Yank(it) | Self::Undo(it) | Self::Backfill(it) => Some(it),
            Self::Night(_) => None,
        }
    }
}

#[derive(Default)]
pub struct Expected {
    /// Those that a client may meet, since their publish has at least begun.
    pub begun: BTreeSet<&'static str>,
    pub published: BTreeSet<&'static str>,
    pub yanked: BTreeSet<&'static str>,
    /// Those that nothing may lead to, since their yank has ended and no undo has begun.
    pub withdrawn: BTreeSet<&'static str>,
    pub with_arm: BTreeSet<&'static str>,
    pub nights_begun: usize,
    /// The last night, unless it broke off.
    pub night: Option<usize>,
}

pub fn is_stable(version: &str) -> bool {
    !version.contains('-')
}

impl Expected {
    pub fn begin(&mut self, deed: Deed) {
        match deed {
            Deed::Publish(version) => _ = self.begun.insert(version),
            Deed::Undo(version) => _ = self.withdrawn.remove(version),
            Deed::Night(number) => {
                self.nights_begun = number + 1;
                self.night = None;
            }
            Deed::Yank(_) | Deed::Backfill(_) => {}
        }
    }

    pub fn finish(&mut self, deed: Deed) {
        self.begin(deed);
        match deed {
            Deed::Publish(version) => _ = self.published.insert(version),
            Deed::Yank(version) => {
                self.yanked.insert(version);
                self.withdrawn.insert(version);
            }
            Deed::Undo(version) => _ = self.yanked.remove(version),
            Deed::Backfill(version) => _ = self.with_arm.insert(version),
            Deed::Night(number) => self.night = Some(number),
        }
    }

    /// The stable versions that stand, lowest first.
    pub fn standing(&self) -> Vec<&'static str> {
        let stands = |it: &&str| self.published.contains(it) && !self.yanked.contains(it);
        VERSIONS.into_iter().filter(stands).filter(|it| is_stable(it)).collect()
    }

    pub fn highest(&self, fits: impl Fn(&str) -> bool) -> Option<&'static str> {
        self.standing().into_iter().rfind(|version| fits(version))
    }

    /// The same at an index that can't yank.
    pub fn highest_ever(&self, fits: impl Fn(&str) -> bool) -> Option<&'static str> {
        VERSIONS.into_iter().rfind(|it| self.published.contains(it) && is_stable(it) && fits(it))
    }
}
