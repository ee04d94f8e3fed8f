//! Homebrew taps, Scoop buckets and winget's repository. They hold only pointers, and are committed
//! once the files are live.

mod delivery;
mod draft;
mod earlier_settings;
mod folder;
mod homebrew;
mod manager;
mod other_names;
mod owner;
mod pointer;
mod proposal;
mod repository;
mod texts;
mod winget;
mod winget_version;

use anyhow::{Context, Result, ensure};

use super::follow::follow;
use super::{Action, Destination, Event, Occasion, Release, Tier, Upload};
use crate::model::config::{Config, TapEntry};
use crate::model::current::{Holdings, PointerScope, Standing};
use crate::model::manifest::Manifest;
use crate::model::template::{Vars, render};
use crate::support::yaml::At;
use delivery::TapDelivery;
use draft::TapPackage;
pub use draft::formula;
use manager::Manager;
use pointer::TapPointer;
use winget_version::WingetVersion;

pub struct Tap<'a> {
    manager: Manager,
    config: &'a Config,
    entry: &'a At<TapEntry>,
    repository: &'a At<String>,
    /// The destination that serves its archives may be one that `--to` left for later.
    may_wait: bool,
}

pub fn all(config: &Config, may_wait: bool) -> impl Iterator<Item = Tap<'_>> {
    let sections = [
        (Manager::Homebrew, &config.homebrew),
        (Manager::Cask, &config.casks),
        (Manager::Scoop, &config.scoop),
        (Manager::Winget, &config.winget),
    ];
    sections.into_iter().flat_map(move |(manager, all)| {
        all.iter().filter_map(move |entry| {
            Some(Tap { manager, config, entry, repository: entry.repository.as_ref()?, may_wait })
        })
    })
}

/// A tap has no versions of its own. It goes by the destination that users download from.
fn holdings(occasion: &Occasion) -> Result<Holdings> {
    let mut answers = occasion.holders.iter().map(|holder| holder.store.holdings(occasion.project));
    let first = answers.next().unwrap_or_else(|| Ok(Holdings::default()));
    let mut holdings = first.or_else(|error| answers.find(Result::is_ok).unwrap_or(Err(error)))?;
    occasion.foresee(&mut holdings);
    if let Event::Publish(standing) = occasion.event {
        for version in occasion.versions {
            holdings.set(version, holdings.standing(version).unwrap_or(standing));
        }
    }
    Ok(holdings)
}

impl Tap<'_> {
    pub fn is_wingets(&self) -> bool {
        self.manager == Manager::Winget
    }

    /// Whether a yank at one reaches the other's files. It finds a formula or a manifest of Scoop's under
    /// any name, and winget's only under its own.
    pub fn is_like(&self, other: &Tap) -> bool {
        let naming = |tap: &Tap| {
            let TapEntry { name, publisher, identifier, folder, .. } = &tap.entry.value;
            [name, publisher, identifier, folder].map(|it| it.as_ref().map(|it| it.value.clone()))
        };
        self.manager == other.manager
            && self.place() == other.place()
            && (self.manager != Manager::Winget || naming(self) == naming(other))
    }

    fn url(&self) -> Result<String> {
        render(self.repository, &Vars::default().with("project", &self.config.project).with_env())
    }

    fn package(&self, manifest: &Manifest) -> Result<TapPackage<'_>> {
        TapPackage::new(self.manager, self.entry, self.config, manifest)
    }
}

impl Destination for Tap<'_> {
    fn place(&self) -> String {
        repository::shown(&self.url().unwrap_or_else(|_| self.repository.to_string()))
    }

    fn tier(&self) -> Tier {
        Tier::Taps
    }

    fn prepare<'a>(&'a self, release: &'a Release) -> Result<Option<Box<dyn Upload + 'a>>> {
        let manifest = release.manifest;
        if !manifest.version.pre.is_empty() || manifest.snapshot {
            return Ok(None);
        }
        // A hotfix may be of a series from before the target's `since`.
        if !self.manager.serves_any(&manifest.targets)
            && self.manager.serves_any(&self.config.matrix())
        {
            return Ok(None);
        }
        let package = self.package(manifest)?;
        ensure!(
            package.is_for(&manifest.version),
            self.entry.error(format_args!(
                "`{}` is the name of another series than {}'s; change `name`",
                package.name, manifest.version
            ))
        );
        package.own_draft()?;
        let rehearsal = Occasion { dry_run: true, ..release.occasion(&[]) };
        let due = self
            .follow(&rehearsal)
            .with_context(|| format!("cannot publish to {}", self.place()))?;
        Ok(if due.is_empty() { None } else { Some(Box::new(TapUpload(self.place()))) })
    }

    /// A package manager has no login, and so sees what a forge that has become private withholds.
    fn inspect(&self, versions: &[(&Manifest, Standing)]) -> Result<Vec<String>> {
        let standing = versions.iter().filter(|(_, standing)| *standing == Standing::Stands);
        let stable = standing.map(|(manifest, _)| manifest).filter(|it| it.version.pre.is_empty());
        let Some(manifest) = stable.max_by_key(|it| &it.version) else { return Ok(Vec::new()) };
        let package = self.package(manifest)?;
        let Some(draft) = package.draft(manifest)? else { return Ok(Vec::new()) };
        let problem =
            |error| format!("{} can't be installed without a login: {error:#}", package.name);
        Ok(Vec::from_iter(draft.check_live().err().map(problem)))
    }

    fn follow(&self, occasion: &Occasion) -> Result<Vec<Action>> {
        // Package managers would hand a prerelease to everyone.
        let mut versions = Vec::from_iter(occasion.versions.iter().filter(|it| it.pre.is_empty()));
        if versions.is_empty() {
            return Ok(Vec::new());
        }
        versions.sort_by(|a, b| b.cmp(a));
        let holdings = holdings(occasion)?;
        versions.retain(|version| holdings.standing(version).is_some());
        // A backfill or an audit is about old versions too, and winget need not have those.
        let is_survey = matches!(occasion.event, Event::Backfill | Event::Inspection);
        if is_survey && self.manager == Manager::Winget {
            let current = holdings.current(&PointerScope::Stable);
            versions.retain(|it| {
                Some(*it) == current || holdings.standing(it) == Some(Standing::Yanked)
            });
        }
        // The version that users now get may have been backfilled since it was submitted.
        if occasion.event == Event::Yank && self.manager == Manager::Winget {
            let current = holdings.current(&PointerScope::Stable);
            versions.extend(current.filter(|current| versions.iter().any(|it| it > current)));
        }
        let mut actions = Vec::new();
        for version in versions {
            let Some(manifest) = occasion.release(version).manifest()? else { continue };
            let delivery = TapDelivery::new(self, self.package(&manifest)?)?;
            if self.manager != Manager::Winget {
                // The highest of the versions says what the package is called.
                actions = follow(&mut TapPointer { delivery, occasion, found: None }, occasion)?;
                if matches!(occasion.event, Event::Yank | Event::Undo | Event::Inspection) {
                    actions.extend(other_names::follow_all(self, &manifest, occasion)?);
                }
                return Ok(actions);
            }
            actions.extend(follow(
                &mut WingetVersion { delivery, occasion, checkout: None },
                occasion,
            )?);
        }
        Ok(actions)
    }
}

/// `follow` does all the writing.
struct TapUpload(String);

impl Upload for TapUpload {
    fn place(&self) -> String {
        self.0.clone()
    }

    fn actions(&self) -> Vec<Action> {
        Vec::new()
    }
}
