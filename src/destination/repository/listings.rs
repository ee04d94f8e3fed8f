//! A version's place in the lists, as a pointer: it is listed while it stands.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::PackageRepository;
use super::format::{Offer, name_and_epoch};
use super::other_suites;
use super::site::{Site, SiteState};
use crate::destination::files::transfer;
use crate::destination::follow::{Moves, PointerSet};
use crate::destination::{Action, Event, Occasion, Verb};
use crate::model::current::{Aim, Holdings, Pointer, PointerScope};
use crate::model::manifest::Manifest;
use crate::remote::{NeverChanges, Turn, layout};
use crate::support::digest::Digest;

/// Those of the versions that an occasion is about.
pub struct Listings<'a> {
    repository: &'a PackageRepository<'a>,
    site: &'a Site<'a>,
    occasion: &'a Occasion<'a>,
    /// One for each pointer, in their order.
    manifests: Vec<Manifest>,
    /// What `read` found.
    holdings: Holdings,
    /// False for a suite or component that release.yaml does not name. That one only loses a yanked
    /// version, and gets back what it lost.
    is_named: bool,
}

/// How the lists differ from the aims.
#[derive(Default)]
struct ListEdit {
    added: Vec<Offer>,
    removed: BTreeSet<String>,
    /// The packages for which the ledger is to vouch while they are not listed.
    withdrawn: BTreeSet<Digest>,
    /// The packages that should be listed, but that nothing vouches for.
    unvouched: Vec<String>,
}

impl<'a> Listings<'a> {
    pub fn new(
        repository: &'a PackageRepository<'a>,
        site: &'a Site<'a>,
        occasion: &'a Occasion<'a>,
        manifests: Vec<Manifest>,
    ) -> Self {
        Self {
            repository,
            site,
            occasion,
            manifests,
            holdings: Holdings::default(),
            is_named: true,
        }
    }

    pub fn in_other_suite(self) -> Self {
        Self { is_named: false, ..self }
    }

    fn edit_of_other_suite(&self, state: &SiteState, aims: &[(Pointer, Aim)]) -> Result<ListEdit> {
        let mut edit = ListEdit::default();
        let taken_out = state.ledger.taken_out.get(&self.site.format.list_name());
        let listed = state.by_identity();
        for (manifest, (_, aim)) in self.manifests.iter().zip(aims) {
            if matches!(aim, Aim::At(_)) {
                let is_due = |offer: &Offer| {
                    taken_out.is_some_and(|hrefs| hrefs.contains(&offer.href))
                        && !listed.contains_key(&*offer.identity)
                        && self.is_vouched_for(state, offer)
                };
                edit.added.extend(self.repository.all_offers(manifest)?.into_iter().filter(is_due));
                continue;
            }
            let hrefs = self.repository.hrefs(manifest);
            for package in listed.values().filter(|it| hrefs.contains(&it.href)) {
                edit.removed.insert(package.href.clone());
                edit.withdrawn.extend(package.sha256);
            }
        }
        Ok(edit)
    }

    fn edit(&self, state: &SiteState, aims: &[(Pointer, Aim)]) -> Result<ListEdit> {
        let mut edit = ListEdit::default();
        let mut standing = Vec::new();
        let mut yanked = BTreeSet::new();
        for (manifest, (_, aim)) in self.manifests.iter().zip(aims) {
            if matches!(aim, Aim::At(_)) {
                standing.extend(self.repository.offers(manifest)?);
                continue;
            }
            yanked.extend(self.repository.hrefs(manifest));
            // An undo on another machine must be able to list what was built here.
            let offers = self.repository.offers(manifest)?.into_iter();
            let built = offers.filter(|offer| self.occasion.built_file(&offer.file).is_some());
            edit.withdrawn.extend(built.map(|offer| offer.file.sha256));
        }
        if state.has_given_up {
            let others = self.holdings.ranked(&PointerScope::Channel).into_iter();
            for version in others.filter(|version| !self.occasion.is_about(version)) {
                if let Some(manifest) = self.repository.published(self.occasion.project, version)? {
                    standing.extend(self.repository.offers(&manifest)?);
                }
            }
        }
        // What a yank took out of another suite goes back there, and not here.
        if self.occasion.event == Event::Undo {
            let elsewhere = other_suites::taken_out(self.site)?;
            let here = state.ledger.taken_out.get(&self.site.format.list_name());
            standing.retain(|offer| {
                !elsewhere.contains(&offer.href) || here.is_some_and(|it| it.contains(&offer.href))
            });
        }
        let listed = state.by_identity();
        let current = self.holdings.current(&PointerScope::Stable);
        let is_current =
            |offer: &Offer| current.is_some_and(|it| layout::holds_version(&offer.href, it));
        let is_hotfix = matches!(self.occasion.event, Event::Publish(_))
            && self.occasion.versions.iter().all(|own| current.is_some_and(|it| it > own));
        for offer in standing {
            if is_current(&offer) && !listed.contains_key(&*offer.identity) {
                check_epoch(&offer, listed.keys().copied())?;
            }
            if is_hotfix && !listed.contains_key(&*offer.identity) {
                check_hotfixs_epoch(&offer, listed.keys().copied())?;
            }
            match listed.get(&*offer.identity) {
                Some(there) if there.sha256.is_some_and(|it| offer.others.contains(&it)) => {}
                Some(there) => bail!(NeverChanges(format!(
                    "it has {} already, as {} with other bytes; release a new version",
                    offer.identity, there.href
                ))),
                None if self.is_vouched_for(state, &offer) => edit.added.push(offer),
                // A backfill looks at versions from before the repository too.
                None if self.occasion.event == Event::Backfill && !is_current(&offer) => {}
                None => edit.unvouched.push(offer.href),
            }
        }
        for package in state.list.listed().into_iter().filter(|it| yanked.contains(&it.href)) {
            edit.removed.insert(package.href.clone());
            edit.withdrawn.extend(package.sha256);
        }
        edit.withdrawn.retain(|digest| !state.ledger.withdrawn.contains(digest));
        Ok(edit)
    }

    /// Whoever can write to the folder can write a manifest, so that alone is no reason to sign.
    fn is_vouched_for(&self, state: &SiteState, offer: &Offer) -> bool {
        self.site.trusts_unsigned
            || state.ledger.withdrawn.contains(&offer.file.sha256)
            || self.occasion.built_file(&offer.file).is_some()
    }

    /// Whether clients are to refuse an unsigned package. Only a publish of the version that they get
    /// switches that on, and nothing switches it off.
    fn checks_packages(&self) -> Result<bool> {
        let so_far = self.site.checks_packages()?;
        let keys = self.site.keys.trusted.fingerprints();
        let scope = if self.repository.takes_prereleases {
            PointerScope::Channel
        } else {
            PointerScope::Stable
        };
        let current = self.holdings.current(&scope);
        let is_new = matches!(self.occasion.event, Event::Publish(_));
        let leader = match (current, so_far) {
            (Some(version), _) if is_new && self.occasion.is_about(version) => {
                self.manifests.first().cloned()
            }
            (Some(version), None) if self.site.format.client_file(self.site.name).is_some() => {
                self.repository.published(self.occasion.project, version)?
            }
            _ => None,
        };
        let Some(leader) = leader else { return Ok(so_far.unwrap_or(false)) };
        let is_signed = |offer: &Offer| {
            let signer = offer.file.package.as_ref().and_then(|it| it.signed_by.as_ref());
            signer.is_some_and(|signer| keys.contains(signer))
        };
        let unsigned = self.repository.offers(&leader)?.into_iter().find(|it| !is_signed(it));
        if let (Some(offer), Some(true)) = (&unsigned, so_far) {
            bail!(
                "users' machines check each package's signature, and would refuse {}; sign it with \
                 the repository's `key` or one of its `former_keys`",
                offer.href
            );
        }
        Ok(unsigned.is_none())
    }

    fn add(&self, state: &mut SiteState, offer: &Offer) -> Result<()> {
        let Offer { file, href, .. } = offer;
        let scratch = tempfile::tempdir()?;
        let path = match self.occasion.built_file(file) {
            Some(path) => path,
            None => {
                let path = scratch.path().join("package");
                ensure!(self.site.folder.save(href, file.size, &path)?, "{href} is missing");
                let (digest, _) = Digest::of_file(&path)?;
                ensure!(digest == file.sha256, "{href} is not the file that was published");
                path
            }
        };
        state.list.add(offer, &path).with_context(|| format!("cannot read {href}"))
    }

    fn action(&self) -> Action {
        match (self.occasion.event, self.occasion.versions) {
            (Event::Yank, [version]) => Verb::Yank.on(version),
            (Event::Undo, [version]) => Verb::Restore.on(version),
            _ => Verb::Show.on(self.site.format.entry_point()),
        }
    }
}

/// A package manager prefers any version with a higher epoch, so an epoch can never be taken back.
fn check_epoch<'i>(offer: &Offer, listed: impl Iterator<Item = &'i str>) -> Result<()> {
    let (name, own) = name_and_epoch(&offer.identity);
    let highest = highest_epoch(name, listed).unwrap_or(0);
    ensure!(
        own >= highest,
        "it has {name} with the epoch {highest}, which users would get in place of {}; give the \
         package `epoch: {highest}` again",
        offer.href
    );
    Ok(())
}

/// For the same reason, a version below the latest can't have a higher one.
fn check_hotfixs_epoch<'i>(offer: &Offer, listed: impl Iterator<Item = &'i str>) -> Result<()> {
    let (name, own) = name_and_epoch(&offer.identity);
    let Some(highest) = highest_epoch(name, listed) else { return Ok(()) };
    ensure!(
        own <= highest,
        "users would get {} in place of the latest version, by its epoch {own}; release a latest \
         version with that `epoch` first",
        offer.href
    );
    Ok(())
}

fn highest_epoch<'i>(name: &str, listed: impl Iterator<Item = &'i str>) -> Option<u64> {
    listed.map(name_and_epoch).filter(|(other, _)| *other == name).map(|(_, epoch)| epoch).max()
}

impl PointerSet for Listings<'_> {
    fn read(&mut self) -> Result<(Vec<Pointer>, Holdings)> {
        self.holdings = self.repository.holder()?.store.holdings(self.occasion.project)?;
        self.occasion.foresee(&mut self.holdings);
        let pointer = |Manifest { version, .. }: &Manifest| {
            Pointer::new(version.to_string(), PointerScope::only(version), None)
        };
        Ok((self.manifests.iter().map(pointer).collect(), self.holdings.clone()))
    }

    fn set(&mut self, aims: &[(Pointer, Aim)], moves: &mut Moves) -> Result<()> {
        let mut state = self.site.read()?;
        let ListEdit { added, removed, withdrawn, unvouched } = if self.is_named {
            self.edit(&state, aims)?
        } else {
            self.edit_of_other_suite(&state, aims)?
        };
        moves.actions.extend(unvouched.iter().map(|href| {
            Action::cannot(
                format_args!("list {href}, for which no signed list ever vouched"),
                "publish its dist/, or check the file and run again with --trust-unsigned",
            )
        }));
        let is_changed = !added.is_empty() || !removed.is_empty();
        if !is_changed && !self.is_named {
            return Ok(());
        }
        let mut settings = Vec::new();
        let mut is_due = is_changed;
        if is_changed || state.ledger.has_begun() || !state.list.listed().is_empty() {
            settings = self.site.stale_settings(&state.ledger, self.checks_packages()?)?;
            is_due |= self.site.is_stale(&state)?;
        }
        if !is_due && settings.is_empty() && withdrawn.is_empty() {
            return Ok(());
        }
        moves.actions.push(self.action());
        if moves.dry_run {
            return Ok(());
        }
        state.ledger.withdrawn.extend(withdrawn);
        if !is_due {
            settings.iter().try_for_each(|file| transfer::replace(self.site.folder, file))?;
            return self.site.store(&mut state.ledger);
        }
        state.list.remove(&removed);
        let taken_out = state.ledger.taken_out.entry(self.site.format.list_name()).or_default();
        taken_out.extend(removed);
        taken_out.retain(|href| added.iter().all(|offer| offer.href != *href));
        added.iter().try_for_each(|offer| self.add(&mut state, offer))?;
        self.site.write(state, settings)
    }

    fn needs_turn(&self) -> bool {
        true
    }

    fn take_turn(&self) -> Result<Option<Turn>> {
        self.site.take_turn().map(Some)
    }
}
