//! winget's repository has a folder for each version, which is there while the version stands.

use anyhow::{Context, Result, bail, ensure};

use super::delivery::{TapChange, TapDelivery, TapStep};
use super::repository::TapCheckout;
use super::{earlier_settings, holdings, owner, winget};
use crate::destination::follow::{Moves, PointerSet};
use crate::destination::{Event, Occasion};
use crate::model::current::{Aim, Holdings, Pointer, PointerScope, Standing};
use crate::model::version::Version;
use crate::support::files::is_inside;

pub struct WingetVersion<'a> {
    pub delivery: TapDelivery<'a>,
    pub occasion: &'a Occasion<'a>,
    /// What `read` found.
    pub checkout: Option<TapCheckout>,
}

impl PointerSet for WingetVersion<'_> {
    fn read(&mut self) -> Result<(Vec<Pointer>, Holdings)> {
        let package = &self.delivery.package;
        let folder = package.file_name();
        ensure!(
            is_inside(&folder) && !folder.to_lowercase().starts_with(".git/"),
            package.entry.error(format_args!(
                "`{folder}` is not a path inside the repository; correct `folder` or `name`"
            ))
        );
        self.checkout = Some(self.delivery.checkout(self.occasion.dry_run)?);
        let pointer = Pointer::new(folder, PointerScope::only(&package.manifest.version), None);
        Ok((vec![pointer], holdings(self.occasion)?))
    }

    fn set(&mut self, aims: &[(Pointer, Aim)], moves: &mut Moves) -> Result<()> {
        let checkout = self.checkout.take().context("the repository was not read")?;
        let (Pointer { name: folder, .. }, aim) = &aims[0];
        let Occasion { project, event, .. } = *self.occasion;
        let package = &self.delivery.package;
        let version = package.manifest.version.clone();
        let paths = winget::file_names(&package.name).map(|name| format!("{folder}/{name}"));
        let installers = checkout.read(&paths[1])?;
        if let Some(text) = &installers
            && let Some(other) = owner::other_than(project, text, None, &[])?
        {
            bail!(package.entry.error(format_args!(
                "{folder} is the package of the project {other:?}; give this one another `identifier`"
            )));
        }
        let mut outdated = self.delivery.pending(|other| *other == version)?;
        // A yank only mends the version that it goes back to, which may never have been submitted.
        let holdings = holdings(self.occasion)?;
        let is_later_and_yanked = |other: &Version| {
            *other > version && holdings.standing(other) == Some(Standing::Yanked)
        };
        let has_gone_back = event == Event::Yank
            || (event == Event::Inspection && holdings.versions().any(is_later_and_yanked));
        let is_another_packages = || {
            matches!(event, Event::Undo | Event::Inspection)
                && earlier_settings::has_other_name(package, &package.manifest)
        };
        if *aim != Aim::Nowhere && installers.is_none() && (has_gone_back || is_another_packages())
        {
            return Ok(());
        }
        let mut change = None;
        if *aim == Aim::Nowhere {
            if installers.is_some() {
                // Its moderators may have added other languages.
                let files =
                    checkout.files_in(folder)?.into_iter().map(|path| (path, None)).collect();
                change = Some(TapChange { step: TapStep::Remove(version), files, draft: None });
            }
        } else if let Some(draft) = package.draft(&package.manifest)? {
            // Its moderators may have edited a version that is in.
            let may_gain = matches!(event, Event::Backfill | Event::Inspection | Event::Yank);
            if installers.is_none_or(|text| may_gain && !draft.has_archives_in(&text)) {
                self.occasion.require_manifest(&version)?;
                let draft = earlier_settings::draft(package, &package.manifest).unwrap_or(draft);
                let texts = draft.files.iter().map(|(_, text)| Some(text.clone()));
                let files = paths.into_iter().zip(texts).collect();
                change = Some(TapChange { step: TapStep::Set(version), files, draft: Some(draft) });
            }
        }
        let is_pending = change.as_ref().is_some_and(|change| outdated.contains(&change.step));
        outdated.retain(|step| change.as_ref().is_none_or(|change| change.step != *step));
        if is_pending && event == Event::Inspection {
            change = None;
        }
        self.delivery.deliver(&checkout, change, &outdated, self.occasion, moves)
    }
}
