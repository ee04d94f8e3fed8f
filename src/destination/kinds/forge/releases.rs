//! A forge's releases as a store.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};

use super::listing::ReleaseListing;
use crate::destination::files::{Deletion, Listing, ShownVersion, Store, Unfinished, note_yank};
use crate::destination::follow::{Moves, PointerSet, follow};
use crate::destination::{Action, Change, Event, Occasion, Verb, already_seen};
use crate::model::current::{Aim, Holdings, Pointer, PointerScope};
use crate::model::installer;
use crate::model::manifest::Manifest;
use crate::model::version::Version;
use crate::remote::Folder;
use crate::remote::forge::{self, Forge, ForgeRelease, Repo};
use crate::remote::layout::{self, StateFile};
use crate::support::ui;
use crate::support::yaml::At;

pub struct Releases {
    pub(super) forge: Box<dyn Forge>,
    pub(super) in_channel: bool,
    pub(super) moves_latest: bool,
    /// A release gets the git tag that it was built from.
    pub(super) takes_git_tags: bool,
    pub(super) title: Option<At<String>>,
    pub(super) leaves_draft: bool,
}

impl Releases {
    /// A repository that no entry of release.yaml describes.
    pub fn at(repo: Repo) -> Box<dyn Store> {
        Box::new(Self {
            forge: forge::open(repo),
            in_channel: false,
            moves_latest: false,
            takes_git_tags: true,
            title: None,
            leaves_draft: false,
        })
    }

    fn find(&self, version: &Version) -> Result<Option<ForgeRelease>> {
        Ok(self.forge.releases()?.into_iter().find(|release| release.version == *version))
    }
}

impl Store for Releases {
    fn place(&self) -> String {
        self.forge.place()
    }

    fn check(&self) -> Result<()> {
        self.forge.check()
    }

    fn projects(&self) -> Result<BTreeSet<String>> {
        Ok(self.forge.releases()?.iter().flat_map(ForgeRelease::projects).collect())
    }

    fn versions(&self, _: &str) -> Result<Vec<ShownVersion>> {
        let shown = self.forge.releases()?.into_iter().filter(|release| !release.draft);
        let describe = |release: ForgeRelease| ShownVersion {
            folder: self.forge.folder(&release),
            yanked: release.yanked(),
            frozen: release.frozen,
            version: release.version,
            tag: Some(release.tag),
            names: release.files,
        };
        Ok(shown.map(describe).collect())
    }

    fn holdings(&self, _: &str) -> Result<Holdings> {
        Ok(forge::holdings(&self.forge.releases()?))
    }

    fn remains(&self, _: &str) -> Result<BTreeSet<Version>> {
        let drafts = self.forge.releases()?.into_iter().filter(|it| it.draft && it.ours);
        Ok(drafts.map(|draft| draft.version).collect())
    }

    fn channels(&self, _: &str, version: &Version) -> Result<BTreeSet<String>> {
        let repo = self.forge.repo();
        let ending = format!("-{}", repo.tag(&layout::without_build(version)));
        let channel_of = |tag: &String| {
            let without_build = tag.split('+').next()?;
            Some(without_build.strip_suffix(&ending)?.to_owned())
        };
        Ok(repo.release_tags()?.iter().filter_map(channel_of).collect())
    }

    fn follow(&self, occasion: &Occasion) -> Result<Vec<Action>> {
        if !self.moves_latest {
            return Ok(Vec::new());
        }
        follow(&mut LatestRelease { forge: &*self.forge, event: occasion.event }, occasion)
    }

    fn url(&self, tag: Option<&str>, version: &Version, name: &str) -> Option<String> {
        Some(self.forge.repo().download_url(tag?, version, name))
    }

    fn own_installer(&self, Manifest { tag, version, .. }: &Manifest, text: Vec<u8>) -> Vec<u8> {
        let tag = if self.takes_git_tags { tag.as_ref() } else { None };
        let tag = tag.map(|tag| tag.replace(&version.to_string(), layout::VERSION_HOLE));
        let url = self.forge.repo().releases_url(tag.as_deref());
        installer::for_forge(&text, url.trim_end_matches('/'))
    }

    fn check_names(&self, _: &Manifest, names: &[&str]) -> Result<()> {
        for name in names {
            ensure!(
                name.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c))
                    && name.trim_matches('.') == *name,
                "a forge would rename {name:?}; keep to letters, digits and `._+-`, with no `.` at \
                 either end"
            );
        }
        Ok(())
    }

    fn listing(&self, manifest: &Manifest) -> Result<Box<dyn Listing + '_>> {
        let tag = manifest.tag.clone().filter(|_| self.takes_git_tags);
        let listing = ReleaseListing::find(
            &*self.forge,
            &manifest.version,
            tag,
            self.in_channel,
            self.moves_latest,
        )?;
        Ok(Box::new(listing.styled(self.title.as_ref(), self.leaves_draft)))
    }

    fn yank(&self, project: &str, version: &Version, undo: bool) -> Result<Change<'_>> {
        let releases = self.forge.releases()?;
        let is_meant = |r: &&ForgeRelease| {
            r.version == *version || layout::without_build(&r.version) == *version
        };
        let Some(release) = releases.iter().filter(|r| !r.draft).find(is_meant).cloned() else {
            return Ok(Change::nothing(self.place()));
        };
        let project = project.to_owned();
        let apply = move || {
            self.forge.set_yanked(&release, !undo, self.in_channel)?;
            // Installers can't read the title.
            match release.frozen || !release.projects().contains(&project) {
                true => Ok(()),
                false => note_yank(&self.forge.folder(&release), &project, &release.version, !undo),
            }
        };
        Ok(Change::new(self.place(), vec![Verb::of_yank(undo).on(version)], apply))
    }

    fn delete(&self, project: &str, deletions: Vec<Deletion>) -> Result<Change<'_>> {
        let releases = self.forge.releases()?;
        let mut doomed = Vec::new();
        for Deletion { version, names } in deletions {
            let Some(release) = releases.iter().find(|it| it.version == version) else { continue };
            // On GitLab, a deletion that broke off leaves links without files.
            let is_own = names.is_empty() || release.files.iter().all(|name| names.contains(name));
            if is_own && release.projects().iter().any(|it| it == project) {
                doomed.push(release.clone());
            } else {
                let tag = &release.tag;
                ui::warn(format_args!("the release {tag} stays: it is not crossdock's alone"));
            }
        }
        let actions = doomed.iter().map(|release| Verb::Remove.on(&release.version)).collect();
        let delete = move || doomed.iter().try_for_each(|release| self.forge.delete(release));
        Ok(Change::new(self.place(), actions, delete))
    }

    fn writable(&self, version: &Version) -> Result<Option<Folder>> {
        Ok(self.forge.writable(self.find(version)?.as_ref(), version))
    }

    fn unfinished(&self, project: &str, version: &Version) -> Result<Option<Unfinished<'_>>> {
        let draft = self.find(version)?;
        if let Some(draft) = &draft {
            ensure!(draft.draft && !self.forge.was_just_shown(draft)?, already_seen(version));
        }
        let Some(folder) = self.forge.writable(draft.as_ref(), version) else { return Ok(None) };
        // A publish may be showing it this moment, and a release whose tag is deleted is a draft again.
        ensure!(
            folder.stat(&StateFile::Manifest.name(project, version))?.is_none(),
            "{version} has all its files here, so users may have seen it; `crossdock publish` \
             shows it, and if it must go, delete it on the forge"
        );
        let discard = |draft: ForgeRelease| {
            let actions = vec![Verb::Remove.on(format!("draft {}", draft.tag))];
            Change::new(self.place(), actions, move || self.forge.discard(&draft))
        };
        Ok(Some(Unfinished { folder, draft: draft.filter(|draft| draft.ours).map(discard) }))
    }
}

/// A forge's one pointer.
struct LatestRelease<'a> {
    forge: &'a dyn Forge,
    event: Event,
}

impl PointerSet for LatestRelease<'_> {
    fn read(&mut self) -> Result<(Vec<Pointer>, Holdings)> {
        let pointer = Pointer::new(forge::LATEST, PointerScope::Stable, None);
        Ok((vec![pointer], forge::holdings(&self.forge.releases()?)))
    }

    /// With no version left, the yanked one's mark is all that a forge needs.
    fn set(&mut self, aims: &[(Pointer, Aim)], moves: &mut Moves) -> Result<()> {
        for (pointer, aim) in aims {
            let Aim::At(version) = aim else { continue };
            let is_moved = if moves.dry_run {
                let needs_one = matches!(self.event, Event::Undo | Event::Inspection);
                self.forge.latest()?.map_or(needs_one, |now| now != *version)
            } else {
                self.forge.make_latest(version)?
            };
            if is_moved {
                moves.actions.push(Verb::Point.on(&pointer.name));
            } else if !moves.dry_run && self.forge.latest()?.is_none() {
                moves.actions.push(Action::cannot(
                    format_args!(
                        "make {version} the latest release, since a newer one is not this project's"
                    ),
                    "mark that one as a prerelease, or set `latest: false` here",
                ));
            }
        }
        Ok(())
    }
}
