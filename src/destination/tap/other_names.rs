//! The project's packages that a tap has under a name which this release.yaml lacks.
//!
//! Another branch's may have it, or an earlier one did. A yank must reach them all the same. Their
//! settings are not known, so each only moves between the texts that it has had.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::delivery::{TapChange, TapDelivery, TapStep};
use super::repository::TapCheckout;
use super::{Tap, folder, holdings, owner};
use crate::destination::follow::{Moves, PointerSet, follow};
use crate::destination::{Action, Event, Occasion};
use crate::model::current::{Aim, Holdings, Pointer, PointerScope, Standing, is_same};
use crate::model::manifest::Manifest;
use crate::model::version::Version;

/// Follows a yank or an undo of `manifest`'s version, or looks for what one has missed.
pub fn follow_all(tap: &Tap, manifest: &Manifest, occasion: &Occasion) -> Result<Vec<Action>> {
    let mut named = BTreeSet::new();
    for other in super::all(tap.config, tap.may_wait).filter(|it| it.manager == tap.manager) {
        if other.url()? == tap.url()? {
            named.insert(other.package(manifest)?.name);
        }
    }
    let own = TapDelivery::new(tap, tap.package(manifest)?)?;
    let checkout = own.checkout(true)?;
    let holdings = holdings(occasion)?;
    let mut actions = Vec::new();
    for path in folder::packages(tap.manager, checkout.top(), &own.package.file_name())? {
        let name = Path::new(&path).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let Ok(Some(text)) = checkout.read(&path) else { continue };
        let version = tap.manager.is_package(&text).then(|| tap.manager.version_in(&text));
        let Some(version) = version.flatten() else { continue };
        let is_affected = match holdings.standing(&version) {
            Some(Standing::Yanked) => occasion.is_about(&version),
            Some(Standing::Stands) => occasion.event == Event::Undo && version < manifest.version,
            None => false,
        };
        if is_affected && !named.contains(&name) && installs(&text, &version, occasion)? {
            let mut delivery = TapDelivery::new(tap, tap.package(manifest)?)?;
            delivery.package.name = name;
            let mut package = OtherPackage { delivery, occasion, path, found: None };
            actions.extend(follow(&mut package, occasion)?);
        }
    }
    Ok(actions)
}

/// Whether a package's text has the digest of one of the version's archives.
fn installs(text: &str, version: &Version, occasion: &Occasion) -> Result<bool> {
    let Some(manifest) = occasion.release(version).manifest()? else { return Ok(false) };
    let text = text.to_lowercase();
    Ok(manifest.archives().any(|(file, _)| text.contains(&file.sha256.to_string())))
}

struct OtherPackage<'a> {
    delivery: TapDelivery<'a>,
    occasion: &'a Occasion<'a>,
    path: String,
    /// What `read` found: the repository, and the file's texts with their versions, newest first.
    found: Option<(TapCheckout, Vec<(Version, String)>)>,
}

impl PointerSet for OtherPackage<'_> {
    fn read(&mut self) -> Result<(Vec<Pointer>, Holdings)> {
        let occasion = self.occasion;
        let checkout = self.delivery.checkout(occasion.dry_run)?;
        let manager = self.delivery.package.manager;
        let with_version = |text: String| Some((manager.version_in(&text)?, text));
        let texts = checkout.earlier_texts(&self.path)?;
        let texts = Vec::from_iter(texts.into_iter().filter_map(with_version));
        let scope = PointerScope::Among(texts.iter().map(|(version, _)| version.clone()).collect());
        let now = texts.first().map(|(version, _)| version.clone());
        let holdings = holdings(occasion)?;
        let mut pointer = Pointer::new(&self.path, scope, now);
        let asked = if occasion.event == Event::Undo { occasion.versions } else { &[] };
        pointer.held_back = holdings.held_back(&pointer, asked);
        self.found = Some((checkout, texts));
        Ok((vec![pointer], holdings))
    }

    fn set(&mut self, aims: &[(Pointer, Aim)], moves: &mut Moves) -> Result<()> {
        let Some((checkout, texts)) = self.found.take() else { return Ok(()) };
        let (Pointer { now: Some(now), .. }, aim) = &aims[0] else { return Ok(()) };
        let (step, text) = match aim {
            Aim::At(version) if !is_same(version, now) => {
                let text = texts.into_iter().find(|(own, _)| is_same(own, version));
                (TapStep::Set(version.clone()), text.map(|(_, text)| text))
            }
            Aim::Nowhere if owner::marked_in(&texts[0].1) == Some(self.occasion.project) => {
                (TapStep::Remove(now.clone()), None)
            }
            Aim::Nowhere => {
                let what = format!("take the yanked {now} out of {}", self.path);
                moves.actions.push(Action::cannot(what, "it has had no other; edit or remove it"));
                return Ok(());
            }
            Aim::At(_) | Aim::Stay => return Ok(()),
        };
        if self.delivery.pending(|_| true)?.contains(&step) {
            return Ok(());
        }
        let change = TapChange { step, files: vec![(self.path.clone(), text)], draft: None };
        self.delivery.deliver(&checkout, Some(change), &[], self.occasion, moves)
    }
}
