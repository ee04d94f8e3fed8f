//! A formula, a cask or a Scoop manifest as a pointer: one file, which names one version.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::delivery::{TapChange, TapDelivery, TapStep};
use super::draft::TapDraft;
use super::repository::TapCheckout;
use super::{earlier_settings, folder, holdings, owner};
use crate::destination::follow::{Moves, PointerSet};
use crate::destination::{Event, Occasion};
use crate::model::current::{Aim, Holdings, Pointer, PointerScope, Standing, is_same};
use crate::model::version::Version;
use crate::remote::{Folder, Web};
use crate::support::files::is_inside;

pub struct TapPointer<'a> {
    pub delivery: TapDelivery<'a>,
    pub occasion: &'a Occasion<'a>,
    pub found: Option<FoundPackage>,
}

/// What `read` found.
pub struct FoundPackage {
    checkout: TapCheckout,
    path: String,
    /// The file that users get, and its version.
    committed: Option<(String, Version)>,
    is_yanked: bool,
    pending: Vec<TapStep>,
    /// The texts of earlier commits, for the versions that can't be drafted.
    earlier: BTreeMap<Version, String>,
}

impl TapPointer<'_> {
    fn draft(&self, version: &Version) -> Result<Option<TapDraft>> {
        let package = &self.delivery.package;
        if is_same(version, &package.manifest.version) {
            return package.draft(&package.manifest);
        }
        let manifest = self.occasion.release(version).manifest()?;
        manifest.map_or(Ok(None), |manifest| package.draft(&manifest))
    }

    fn path_in(&self, checkout: &TapCheckout) -> Result<String> {
        let package = &self.delivery.package;
        let name = package.file_name();
        let written = package.entry.folder.as_ref();
        let path = format!("{}/{name}", written.map_or(".", |it| it.trim_end_matches('/')));
        let path = path.trim_start_matches("./");
        ensure!(
            is_inside(path) && !path.to_lowercase().starts_with(".git/"),
            package.entry.error(format_args!(
                "`{path}` is not a path inside the repository; correct `folder` or `name`"
            ))
        );
        let found =
            folder::locate(package.manager, checkout.top(), written.map(|it| &***it), &name);
        match written {
            Some(written) => written.blame(found),
            None => found,
        }
    }

    /// The version of the committed file. Fails if that is another project's.
    fn version_of(&self, text: &str, path: &str) -> Result<Version> {
        let package = &self.delivery.package;
        let Occasion { project, holders, .. } = self.occasion;
        let version = package.manager.version_in(text);
        if let Some(other) = owner::other_than(project, text, version.as_ref(), holders)? {
            bail!(package.entry.error(format_args!(
                "{path} is the package of the project {other:?}; give this one another `name`, or if \
                 that project is gone, remove the file"
            )));
        }
        if let Some(version) = version {
            return Ok(version);
        }
        let own = package.draft(&package.manifest)?;
        ensure!(
            own.is_some_and(|own| own.text() == text),
            "cannot tell the version of {path}, which may be higher; correct or remove that file"
        );
        Ok(package.manifest.version.clone())
    }

    /// Whether it went out under another name, as 2.0 has beside a branch whose formula is `acme-lts`.
    fn is_of_later_series(&self, version: &Version) -> Result<bool> {
        let package = &self.delivery.package;
        if *version <= package.manifest.version {
            return Ok(false);
        }
        let manifest = self.occasion.release(version).manifest()?;
        Ok(manifest.is_some_and(|manifest| earlier_settings::has_other_name(package, &manifest)))
    }

    /// Whether crossdock wrote the text for a version that would be the current one, had nobody deleted
    /// its release. One that is only at an earlier address still has its archives.
    fn is_deleted(&self, text: &str, version: &Version, holdings: &Holdings) -> bool {
        let is_highest = holdings.current(&PointerScope::Stable) < Some(version);
        let is_ours = owner::marked_in(text) == Some(self.occasion.project);
        if !is_highest || !is_ours || holdings.standing(version).is_some() {
            return false;
        }
        let is_archives =
            |word: &&str| word.starts_with("http") && word.contains(&version.to_string());
        let url = text.split('"').find(is_archives);
        let Some((folder, name)) = url.and_then(|url| url.rsplit_once('/')) else { return false };
        let found = Web::anonymous(folder).and_then(|web| Folder::new(web).stat(name));
        matches!(found, Ok(None))
    }

    /// Where the committed version is yanked, an earlier commit may have the file to go back to, also of a
    /// version that no destination has or that another tool published.
    fn add_history(&self, holdings: &mut Holdings, found: &mut FoundPackage) -> Result<()> {
        let yanked = found.committed.as_ref().map(|(_, version)| version);
        for text in found.checkout.earlier_texts(&found.path)? {
            let Some(version) = self.delivery.package.manager.version_in(&text) else { continue };
            if Some(&version) < yanked
                && holdings.standing(&version) != Some(Standing::Yanked)
                && !self.is_deleted(&text, &version, holdings)
            {
                holdings.set(&version, Standing::Stands);
                found.earlier.entry(version).or_insert(text);
            }
        }
        Ok(())
    }

    /// Has the pointer pass over the versions that no file can be made for.
    fn pass_over(
        &self,
        pointer: &mut Pointer,
        holdings: &Holdings,
        found: &FoundPackage,
    ) -> Result<()> {
        while let Aim::At(best) = holdings.aim(pointer) {
            if pointer.now.as_ref().is_some_and(|now| is_same(now, &best)) {
                break;
            }
            let has_text = found.earlier.contains_key(&best) || self.draft(&best)?.is_some();
            if has_text && !self.is_of_later_series(&best)? {
                break;
            }
            pointer.held_back.insert(best);
        }
        Ok(())
    }

    /// The version's text. `draft` has today's settings, which may be another version's.
    fn own_text(
        &self,
        version: &Version,
        draft: &TapDraft,
        found: &FoundPackage,
    ) -> Result<String> {
        let package = &self.delivery.package;
        let committed = found.committed.as_ref().filter(|(_, now)| is_same(now, version));
        if committed.is_none() && matches!(self.occasion.event, Event::Yank | Event::Undo) {
            let is_its_own = |old: &String| {
                package.manager.version_in(old).is_some_and(|it| is_same(&it, version))
                    && draft.has_archives_in(old)
            };
            let earlier = found.checkout.earlier_texts(&found.path)?;
            if let Some(text) = earlier.into_iter().find(is_its_own) {
                return Ok(text);
            }
        }
        let manifest = match is_same(version, &package.manifest.version) {
            true => Some(package.manifest.clone()),
            false => self.occasion.release(version).manifest()?,
        };
        let Some(manifest) = manifest else { return Ok(draft.text().to_owned()) };
        let is_todays = match committed {
            Some((text, _)) => earlier_settings::is_from_todays(package, &manifest, text)?,
            None => false,
        };
        let own = if is_todays { None } else { earlier_settings::draft(package, &manifest) };
        Ok(own.as_ref().unwrap_or(draft).text().to_owned())
    }

    fn change_to(&self, version: &Version, found: &FoundPackage) -> Result<Option<TapChange>> {
        let step = TapStep::Set(version.clone());
        let committed = found.committed.as_ref().filter(|(_, now)| is_same(now, version));
        let is_about = self.occasion.is_about(version);
        let is_published = is_about && matches!(self.occasion.event, Event::Publish(_));
        let is_extended = is_about && self.occasion.event == Event::Backfill;
        // A pull request that is open stays as it is, unless a yank depends on its merging.
        let may_renew =
            is_published || is_extended || (found.is_yanked && self.occasion.event == Event::Yank);
        if committed.is_none() && found.pending.contains(&step) && !may_renew {
            return Ok(None);
        }
        let draft = self.draft(version)?;
        if let Some((old, _)) = committed {
            let lacks_archives = draft.as_ref().is_some_and(|draft| !draft.has_archives_in(old));
            // A backfill passes over it while a pull request is to replace it, which may now be closed.
            let may_extend = is_about || !found.pending.is_empty();
            // Only its own publish brings a whole file in line with its settings.
            if !(is_published || (may_extend && lacks_archives)) {
                return Ok(None);
            }
        }
        let text = match &draft {
            Some(draft) => Some(self.own_text(version, draft, found)?),
            None => found.earlier.get(version).cloned(),
        };
        let Some(text) = text else { return Ok(None) };
        if committed.is_some_and(|(old, _)| *old == text) {
            return Ok(None);
        }
        if draft.is_some() {
            self.occasion.require_manifest(version)?;
        }
        Ok(Some(TapChange { step, files: vec![(found.path.clone(), Some(text))], draft }))
    }
}

impl PointerSet for TapPointer<'_> {
    fn read(&mut self) -> Result<(Vec<Pointer>, Holdings)> {
        let occasion = self.occasion;
        let checkout = self.delivery.checkout(occasion.dry_run)?;
        let path = self.path_in(&checkout)?;
        let mut committed = None;
        if let Some(text) = checkout.read(&path)? {
            let version = self.version_of(&text, &path)?;
            committed = Some((text, version));
        }
        let pending = self.delivery.pending(|_| true)?;
        let mut holdings = holdings(occasion)?;
        if let Some((text, version)) = &committed
            && self.is_deleted(text, version, &holdings)
        {
            holdings.set(version, Standing::Yanked);
        }
        let base = committed.as_ref().map(|(_, version)| version.clone());
        let is_yanked =
            base.as_ref().is_some_and(|it| holdings.standing(it) == Some(Standing::Yanked));

        // An open pull request counts as made, so that a later change takes its place.
        let proposed = pending.iter().filter_map(|step| match step {
            TapStep::Set(version) => Some(version.clone()),
            TapStep::Remove(_) => None,
        });
        let now = if is_yanked && !pending.is_empty() {
            proposed.max()
        } else {
            proposed.max().max(base)
        };
        let package = &self.delivery.package;
        let mut pointer = Pointer::new(&path, PointerScope::Stable, now);
        // A yank or a backfill does not say that a version which was held back is now wanted.
        let is_asked = !matches!(occasion.event, Event::Yank | Event::Backfill);
        pointer.held_back =
            holdings.held_back(&pointer, if is_asked { occasion.versions } else { &[] });
        pointer.held_back.extend(holdings.versions().filter(|it| !package.is_for(it)).cloned());
        let mut found = FoundPackage {
            checkout,
            path,
            committed,
            is_yanked,
            pending,
            earlier: BTreeMap::new(),
        };
        if found.is_yanked {
            self.add_history(&mut holdings, &mut found)?;
        }
        self.pass_over(&mut pointer, &holdings, &found)?;
        self.found = Some(found);
        Ok((vec![pointer], holdings))
    }

    fn set(&mut self, aims: &[(Pointer, Aim)], moves: &mut Moves) -> Result<()> {
        let found = self.found.take().context("the tap was not read")?;
        let committed = found.committed.as_ref().map(|(_, version)| version);
        let mut outdated = found.pending.clone();
        let change = match (&aims[0].1, committed) {
            (Aim::At(version), _) => {
                let change = self.change_to(version, &found)?;
                outdated.retain(|step| *step != TapStep::Set(version.clone()));
                change
            }
            (Aim::Nowhere, Some(version)) if found.is_yanked => {
                let step = TapStep::Remove(version.clone());
                outdated.retain(|other| *other != step);
                let files = vec![(found.path.clone(), None)];
                (!found.pending.contains(&step)).then_some(TapChange { step, files, draft: None })
            }
            (Aim::Nowhere, _) => None,
            (Aim::Stay, _) => {
                let is_ours =
                    |step: &TapStep| matches!(step, TapStep::Set(it) if self.occasion.is_about(it));
                outdated.retain(is_ours);
                None
            }
        };
        self.delivery.deliver(&found.checkout, change, &outdated, self.occasion, moves)
    }
}
