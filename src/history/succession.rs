//! Comparing a release with the version that is `latest` at each destination.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};

use super::audit::{self, AuditQuery, AuditedProject, AuditedStore, Depth};
use crate::destination::files::{FileDestination, takes};
use crate::destination::{Chosen, Destination, Tier, holders_among};
use crate::model::config::Config;
use crate::model::current::{PointerScope, is_same};
use crate::model::manifest::{Kind, Manifest};
use crate::model::succession::{Deliverable, DeliverableForm, Loss, Succession, deliverables};
use crate::model::version::Version;
use crate::support::text;
use crate::support::yaml::quote;

/// How many releases without an archive are passed over, in search of the one that users download.
const MOST_UNFILLED: usize = 10;

/// The version whose users a new one takes over at a destination.
struct Predecessor {
    version: Version,
    /// None for another tool's.
    manifest: Option<Manifest>,
    downloads: BTreeSet<Deliverable>,
}

/// Fails if the version would become `latest` somewhere without something that the present one has.
pub fn refuse_losses(config: &Config, chosen: &[Chosen], manifest: &Manifest) -> Result<()> {
    let version = &manifest.version;
    if !version.pre.is_empty() {
        return Ok(());
    }
    let failed =
        |destination: &dyn Destination| format!("cannot publish to {}", destination.place());
    let mut successions = Vec::new();
    for Chosen { destination, .. } in chosen {
        let Some(files) = destination.files() else { continue };
        refuse_other_main_archive(files, config, manifest)?;
        let found = at(files, config, Some(version), deliverables(manifest));
        successions.extend(found.with_context(|| failed(&**destination))?);
    }
    // A manifest lacks what `only` leaves out, the platforms that a backfill added to an image, and all
    // that went out before there was a place for manifests.
    let listed = Vec::from_iter(successions.iter().flat_map(|it| it.before.clone()));
    for Chosen { destination, .. } in chosen {
        for mut found in destination.succession(manifest).with_context(|| failed(&**destination))? {
            if destination.tier() == Tier::Indexes && has_whole_manifest(chosen, manifest, &found)?
            {
                continue;
            }
            found.before.retain(|held| !listed.iter().any(|it| it.is_for_same_machines(held)));
            // With the release's other downloads, an image's loss is not taken for a whole target's.
            let mut others = deliverables(manifest);
            others.retain(|other| found.before.iter().all(|held| held.form != other.form));
            found.after.extend(others);
            successions.push(found);
        }
    }
    successions.extend(through_narrower_only(chosen, manifest)?);
    match describe(config, &successions) {
        Some(losses) => bail!(
            "nothing was published, since {version} would become the latest version and {losses}"
        ),
        None => Ok(()),
    }
}

/// What the registries and indexes got of the present version, and are no longer sent.
fn through_narrower_only(chosen: &[Chosen], new: &Manifest) -> Result<Option<Succession>> {
    let Some(holder) = holders_among(chosen).into_iter().next() else { return Ok(None) };
    let Some(Predecessor { manifest: Some(present), .. }) =
        predecessor(holder, &new.project, Some(&new.version))?
    else {
        return Ok(None);
    };
    let mut before = BTreeSet::new();
    for Chosen { destination, .. } in chosen {
        before.extend(destination.no_longer_taken(&present)?);
    }
    let mut after = deliverables(new);
    after.retain(|it| before.iter().all(|lost| lost.group() != it.group()));
    Ok(Some(Succession { version: present.version.to_string(), before, after }))
}

/// Whether a destination's manifest tells all that an index's present version has, and whether it stands.
fn has_whole_manifest(chosen: &[Chosen], new: &Manifest, found: &Succession) -> Result<bool> {
    let Ok(present) = found.version.parse::<Version>() else { return Ok(false) };
    let takers = chosen.iter().filter_map(|each| each.destination.files());
    for files in takers.filter(|files| files.only.is_empty()) {
        let published = files.store.published(&new.project, &present)?;
        if published.is_some_and(|it| !it.manifest.is_adopted()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Installers and taps choose an archive by its name unless release.yaml does, so a new one could
/// take the place of the one that their users have.
fn refuse_other_main_archive(
    destination: &FileDestination,
    config: &Config,
    manifest: &Manifest,
) -> Result<()> {
    let has_installer =
        manifest.artifacts.iter().any(|it| it.kind == Kind::INSTALLER && it.installs.is_none());
    let taps = [&config.homebrew, &config.casks, &config.scoop, &config.winget];
    let has_tap = taps.into_iter().flatten().any(|entry| entry.archive.is_none());
    let names = BTreeSet::from_iter(manifest.archives().map(|(_, archive)| &*archive.name));
    let is_guessed = config.installers.archive.is_none() && (has_installer || has_tap);
    if !is_guessed || names.len() < 2 || !destination.only.is_empty() {
        return Ok(());
    }
    let Some(Predecessor { version: present, manifest: Some(published), .. }) =
        predecessor(destination, &manifest.project, Some(&manifest.version))?
    else {
        return Ok(());
    };
    let before = published.main_archive(None);
    if let Some((before, after)) = before.zip(manifest.main_archive(None))
        && before != after
        && names.contains(before)
    {
        bail!(
            "nothing was published, since installers and taps would give `{after}` to those who got \
             `{before}` with {present}; name the one that they are to get, as in \
             `installers: {{archive: {before}}}`"
        );
    }
    Ok(())
}

/// What is lost, and how to allow it. None if nothing is.
pub fn describe(config: &Config, successions: &[Succession]) -> Option<String> {
    let retired = config.retired();
    let mut losses = BTreeMap::<Loss, &str>::new();
    for succession in successions {
        losses.extend(
            succession.losses(&retired).into_iter().map(|loss| (loss, &*succession.version)),
        );
    }
    let lines = losses.iter().map(|(loss, version)| format!("  {loss}, which {version} has"));
    let allowing =
        retired.iter().chain(losses.keys().map(|loss| &loss.line)).map(|line| quote(line));
    (!losses.is_empty()).then(|| {
        format!(
            "lacks:\n{}\nput each back, or if its users are to do without, say so in release.yaml:\n  retired: [{}]",
            text::join(lines, "\n"),
            text::join(allowing, ", ")
        )
    })
}

/// None unless `version` would take the place of one there. Without a version, any would.
pub fn at(
    destination: &FileDestination,
    config: &Config,
    version: Option<&Version>,
    mut after: BTreeSet<Deliverable>,
) -> Result<Option<Succession>> {
    let Some(Predecessor { version: present, downloads: mut before, .. }) =
        predecessor(destination, &config.project, version)?
    else {
        return Ok(None);
    };
    if !destination.only.is_empty() {
        let takes = takes(&destination.only)?;
        after.retain(|it| match it.form {
            DeliverableForm::File => takes("files") || takes(&it.group()),
            DeliverableForm::Tarball => takes("images") || takes(&format!("images/{}", it.name)),
            _ => takes(&it.group()),
        });
        before.retain(|it| it.form != DeliverableForm::Image);
    }
    Ok(Some(Succession { version: present.to_string(), before, after }))
}

/// None if `version` is out already, or would not become `latest`. A forge's release may be made before
/// it gets its files, or never get them, and is then passed over.
fn predecessor(
    destination: &FileDestination,
    project: &str,
    version: Option<&Version>,
) -> Result<Option<Predecessor>> {
    let store = &*destination.store;
    let holdings = store.holdings(project)?;
    if let Some(version) = version
        && holdings.standing(version).is_some()
        && store.published(project, version)?.is_some()
    {
        return Ok(None);
    }
    let mut candidates = BTreeSet::from_iter(holdings.ranked(&PointerScope::Stable));
    // The pointer may name a version of another tool's, which no index has.
    // Where there is none, the names of that tool's files tell of its versions.
    let pointed = store.latest(project)?.max(store.unpointed_foreign(project)?);
    candidates.extend(pointed.iter().filter(|it| holdings.standing(it).is_none()));
    candidates.retain(|it| version.is_none_or(|new| !is_same(it, new)));
    for present in candidates.into_iter().rev().take(MOST_UNFILLED) {
        let manifest = store.published(project, present)?.map(|it| it.manifest);
        let downloads = match &manifest {
            Some(manifest) => deliverables(manifest),
            None => of_another_tool(destination, project, present)?,
        };
        if downloads.is_empty() && store.shared_folder().is_none() {
            continue;
        }
        let is_later = version.is_some_and(|new| new.cmp_precedence(present).is_le());
        return Ok((!is_later).then(|| Predecessor {
            version: present.clone(),
            manifest,
            downloads,
        }));
    }
    Ok(None)
}

/// The targets that the names of its archives tell of.
fn of_another_tool(
    destination: &FileDestination,
    project: &str,
    version: &Version,
) -> Result<BTreeSet<Deliverable>> {
    let source = AuditedStore::new(&*destination.store, None, false);
    let query =
        AuditQuery { targets: &[], versions: &[version.to_string().parse()?], depth: Depth::Quick };
    let mut all = BTreeSet::new();
    for (_, published) in audit::read(&source, &AuditedProject::named(project), &query)? {
        let targets = published?.files.into_iter().map(|file| file.target);
        all.extend(targets.map(|target| Deliverable::new(DeliverableForm::Any, "", Some(&target))));
    }
    Ok(all)
}
