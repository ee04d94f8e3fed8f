//! `registry:`, where each image of a release goes to a repository of its own.

mod moving_tags;
mod places;
mod upload;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};

use super::DestinationKind;
use crate::destination::follow::follow;
use crate::destination::{
    Action, Change, Destination, EarlierRelease, Occasion, Release, Settings, TurnFor, Upload,
    Verb, already_seen, files,
};
use crate::model::config::PublishEntry;
use crate::model::current::{Holdings, PointerScope, Standing};
use crate::model::manifest::{Artifact, Manifest};
use crate::model::succession::{Deliverable, DeliverableForm, Succession, deliverables};
use crate::model::target::Target;
use crate::model::version::Version;
use crate::remote::registry::{Push, Reference, Repository, Tags};
use crate::remote::{Turn, layout};
use crate::sign::{CosignKeys, Signer};
use crate::support::digest::Digest;
use crate::support::http::{Cause, Fault};
use crate::support::text::join;
use crate::support::ui;
use crate::support::yaml::At;
use moving_tags::MovingTags;
use places::ImagePlace;
use upload::RegistryUpload;

pub struct RegistryKind;

impl DestinationKind for RegistryKind {
    fn key(&self) -> &'static str {
        "registry"
    }

    fn address<'a>(&self, entry: &'a PublishEntry) -> Option<&'a At<String>> {
        entry.registry.as_ref()
    }

    fn optional_keys(&self) -> &'static [&'static str] {
        &["url"]
    }

    fn open<'a>(&self, settings: Settings<'a>) -> Result<Box<dyn Destination + 'a>> {
        Ok(Box::new(Registry(settings)))
    }

    fn takes_files(&self) -> bool {
        false
    }

    fn secrets(&self, address: &str) -> &'static [&'static str] {
        if address.starts_with("ghcr.io") { &["GITHUB_TOKEN"] } else { &["DOCKER_AUTH_CONFIG"] }
    }

    fn github_scope(&self, address: &str) -> Option<&'static str> {
        address.starts_with("ghcr.io").then_some("packages")
    }
}

pub struct Registry<'a>(Settings<'a>);

/// With a version's tag, if it has one.
type Tagged = (ImagePlace, Option<String>);

impl Registry<'_> {
    /// An image's repository: below `address`, unless that places `{{ name }}` itself.
    fn reference(&self, address: &At<String>, image: &str) -> Result<Reference> {
        let render = |name: &str| address.blame(self.0.vars.with("name", name).render(address));
        let (text, is_prefix) = (render(image)?, render(image)? == render("")?);
        ensure!(!text.trim().is_empty(), address.error("the destination's address is empty"));
        let text = if is_prefix { format!("{}/{image}", text.trim_end_matches('/')) } else { text };
        let reference: Reference = address.blame(text.parse())?;
        let untagged = reference.tag.is_none() && reference.digest.is_none();
        ensure!(untagged, address.error("leave the tag out; tags come from the version"));
        Ok(reference)
    }

    fn takes(&self, image: &str) -> Result<bool> {
        Ok(files::takes(&self.0.entry.only)?(image))
    }

    /// Whether the `only` that the version went out with kept the image from here.
    fn was_kept_back(&self, manifest: &Manifest, place: &ImagePlace) -> Result<bool> {
        let Some(former) = self.0.former_entry(manifest) else { return Ok(false) };
        let took = files::takes(&former.only)?;
        Ok(manifest.images().any(|image| place.is(image) && !took(&image.name)))
    }

    /// The images of the release that it takes, each with its name.
    fn pushes<'r>(
        &self,
        Release { dist, manifest, .. }: &Release<'r>,
    ) -> Result<Vec<(&'r str, Push)>> {
        let mut pushes = Vec::new();
        for image in manifest.images() {
            if self.takes(&image.name)? {
                let reference = self.reference(self.0.address, image.repository())?;
                pushes.push((
                    image.repository(),
                    Push::new(reference, dist, &manifest.version, image, self.0.channel)?,
                ));
            }
        }
        Ok(pushes)
    }

    fn find(&self, release: &EarlierRelease) -> Result<Vec<Tagged>> {
        let with_tag = |place: ImagePlace| {
            let tag = self.tags(&place).find(&place.tags()?, release.version).cloned();
            Ok((place, tag))
        };
        self.places(release)?.into_iter().map(with_tag).collect()
    }

    fn holdings_at(&self, place: &ImagePlace) -> Result<Holdings> {
        self.tags(place).holdings(&place.tags()?)
    }

    fn tags<'r>(&'r self, place: &'r ImagePlace) -> Tags<'r> {
        Tags {
            variant: place.variant.as_deref(),
            own: &place.own,
            ..Tags::new(place, self.0.channel)
        }
    }
}

fn place<'a>(repositories: impl Iterator<Item = &'a Repository>) -> String {
    let mut names = Vec::from_iter(repositories.map(Repository::name));
    names.dedup();
    join(names, ", ")
}

fn sign(keys: &CosignKeys, repository: &Repository, image: Digest) -> Result<()> {
    let name = format!("{}@sha256:{image}", repository.name());
    keys.sign_image(repository, image).with_context(|| format!("cannot sign {name}"))?;
    ui::say("Signed", name);
    Ok(())
}

fn goarch(target: &Target) -> &str {
    target.row().map_or(target.arch(), |row| row.goarch)
}

fn tagged(repository: &Repository, tag: &str) -> String {
    format!("{}:{tag}", repository.name())
}

impl Destination for Registry<'_> {
    fn place(&self) -> String {
        self.0.address.value.clone()
    }

    /// A registry has nowhere to put a mark that users would not see.
    fn turn(&self, project: &str, version: &Version, purpose: TurnFor) -> Result<Option<Turn>> {
        let stem = format!("{} {:?}", layout::turn_stem(project, version), self.0.channel);
        Turn::on_this_machine(&self.place(), &stem, purpose.patience()).map(Some)
    }

    fn prepare<'a>(&'a self, release: &'a Release) -> Result<Option<Box<dyn Upload + 'a>>> {
        Ok(Some(Box::new(RegistryUpload::prepare(self, release)?)))
    }

    fn yank(&self, release: &EarlierRelease, undo: bool) -> Result<Option<Change<'_>>> {
        let (found, version) = (self.find(release)?, release.version.clone());
        if found.is_empty() {
            return Ok(Some(Change::nothing(self.place())));
        }
        let place = place(found.iter().map(|(it, _)| &it.repository));
        let (shown, lacking): (Vec<_>, Vec<_>) =
            found.into_iter().partition(|(_, tag)| tag.is_some());
        if !shown.is_empty() {
            lacking.iter().for_each(|(it, _)| {
                ui::warn(format_args!("{} does not have {version}", it.name()))
            });
        }
        let shown = Vec::from_iter(shown.into_iter().filter_map(|(it, tag)| Some((it, tag?))));
        let actions =
            shown.iter().map(|(it, tag)| Verb::of_yank(undo).on(tagged(it, tag))).collect();
        let mark = move || {
            shown.iter().try_for_each(|(it, tag)| self.tags(it).set_yanked(&version, tag, !undo))
        };
        Ok(Some(Change::new(place, actions, mark)))
    }

    fn follow(&self, occasion: &Occasion) -> Result<Vec<Action>> {
        let mut actions = Vec::new();
        if !self.0.moves_pointers() {
            return Ok(actions);
        }
        let mut by_image = BTreeMap::<_, Vec<_>>::new();
        for version in occasion.versions {
            // A published manifest lacks the tags of the platforms that a backfill has just added.
            let built = occasion.backfilled(version)?;
            for mut place in self.places(&occasion.release(version))? {
                let images = built.iter().flat_map(Manifest::images).filter(|it| place.is(it));
                let tags = Vec::from_iter(images.flat_map(|image| image.tags.clone()));
                place.own.extend(tags.into_iter().filter(|tag| tag.target.is_some()));
                let earlier = self.backfilled_tags(&place, &occasion.release(version))?;
                place.own.extend(earlier);
                let image = (place.name.clone(), place.variant.clone());
                by_image.entry(image).or_default().push((version, place));
            }
        }
        for images in by_image.into_values() {
            actions.extend(follow(&mut MovingTags::new(self, occasion, images), occasion)?);
        }
        Ok(actions)
    }

    fn inspect(&self, versions: &[(&Manifest, Standing)]) -> Result<Vec<String>> {
        let mut problems = Vec::new();
        let mut known = BTreeMap::new();
        for (manifest, standing) in versions.iter().filter(|(manifest, _)| !manifest.is_adopted()) {
            let version = &manifest.version;
            for place in self.places(&EarlierRelease::of(manifest))? {
                let tags = self.tags(&place);
                let holdings = match known.entry((place.name.clone(), place.variant.clone())) {
                    Entry::Occupied(known) => known.into_mut(),
                    Entry::Vacant(new) => new.insert(self.holdings_at(&place)?),
                };
                let name = tagged(&place, &tags.name(version));
                match (holdings.standing(version), standing) {
                    (None, Standing::Stands)
                        if !holdings.began_after(version)
                            && !self.was_kept_back(manifest, &place)? =>
                    {
                        problems.push(format!("it lacks {name}"));
                    }
                    (Some(Standing::Stands), Standing::Yanked) => {
                        problems.push(format!("{name} is yanked, but not here"));
                    }
                    (Some(Standing::Yanked), Standing::Stands) => {
                        problems.push(format!("{name} is yanked only here"));
                    }
                    (Some(Standing::Stands), Standing::Stands) => {
                        let index = place.document(&tags.name(version))?;
                        let entries = index.iter().flat_map(|index| &index.manifests);
                        let held = BTreeSet::from_iter(entries.map(|entry| entry.digest));
                        let images = manifest.images().filter(|image| place.is(image));
                        for platform in images.flat_map(|image| &image.platforms) {
                            if !held.contains(&platform.digest)
                                || !place.has_image(platform.digest)?
                            {
                                problems.push(format!(
                                    "{name} lacks the image for {}",
                                    platform.target
                                ));
                            }
                            let own = tags.of_platform(version, &platform.target);
                            if place.resolve(&own)? != Some(platform.digest) {
                                problems.push(format!(
                                    "{} is missing, or names another image",
                                    tagged(&place, &own)
                                ));
                            }
                        }
                    }
                    _ => {}
                }
            }
        }
        Ok(problems)
    }

    fn succession(&self, manifest: &Manifest) -> Result<Vec<Succession>> {
        let mut all = Vec::new();
        for place in self.places(&EarlierRelease::of(manifest))? {
            let holdings = match self.holdings_at(&place) {
                // Some say so of a repository that they lack. The login has been tried already.
                Err(error) if Fault::is(&error, Cause::Refused) => continue,
                holdings => holdings?,
            };
            let Some(image) = manifest.images().find(|image| place.is(image)) else { continue };
            let replaces_latest = place.variant.is_none() && self.0.moves_pointers();
            let (present, tag) = match holdings.current(&PointerScope::Stable) {
                Some(present) if present.cmp_precedence(&manifest.version).is_lt() => {
                    (present.to_string(), self.tags(&place).find(&place.tags()?, present).cloned())
                }
                // Another tool may have pushed no other tag.
                None if replaces_latest && holdings.versions().all(|it| !it.pre.is_empty()) => {
                    ("`latest`".to_owned(), place.tags()?.get("latest").cloned())
                }
                _ => continue,
            };
            let index = tag.map_or(Ok(None), |tag| place.document(&tag))?;
            let deliverable = |goarch: &str| {
                let target = format!("linux/{goarch}").parse().ok();
                Deliverable::new(DeliverableForm::Image, &image.name, target.as_ref())
            };
            let entries = index.iter().flat_map(|index| &index.manifests);
            // Other tools list their attestations as images of an unknown system.
            let before = entries.flat_map(|entry| &entry.platform).filter(|it| it.os == "linux");
            let after = image.platforms.iter().map(|platform| goarch(&platform.target));
            all.push(Succession {
                version: present,
                before: before.map(|platform| deliverable(&platform.architecture)).collect(),
                after: after.map(deliverable).collect(),
            });
        }
        Ok(all)
    }

    fn no_longer_taken(&self, published: &Manifest) -> Result<BTreeSet<Deliverable>> {
        let mut all = deliverables(published);
        let is_dropped = files::dropped_from_only(&self.0, published)?;
        all.retain(|it| it.form == DeliverableForm::Image && is_dropped(&it.name));
        Ok(all)
    }

    /// An untagged image needs no deleting: registries collect those themselves.
    fn abandon(&self, release: &EarlierRelease) -> Result<Option<Change<'_>>> {
        match self.find(release)?.iter().find(|(_, tag)| tag.is_some()) {
            Some((repository, _)) => Err(already_seen(release.version).context(repository.name())),
            None => Ok(None),
        }
    }

    fn holdings(&self, release: &EarlierRelease) -> Result<Holdings> {
        let mut all = Holdings::default();
        for place in self.places(release)? {
            let holdings = self.holdings_at(&place)?;
            for version in holdings.versions() {
                all.set(version, holdings.standing(version).unwrap_or(Standing::Stands));
            }
        }
        Ok(all)
    }

    /// The registry collects the images that no tag names.
    fn delete(&self, release: &EarlierRelease, old: &[Version]) -> Result<Option<Change<'_>>> {
        let mut found = Vec::new();
        let mut actions = Vec::new();
        for place in self.places(release)? {
            let tags = place.tags()?;
            let mut held = old.to_vec();
            held.retain(|version| tags.contains(&self.tags(&place).name(version)));
            let names = held.iter().map(|version| self.tags(&place).name(version));
            actions.extend(names.map(|name| Verb::Remove.on(tagged(&place, &name))));
            found.push((place, tags, held));
        }
        let place = place(found.iter().map(|(place, ..)| &place.repository));
        Ok(Some(Change::reporting(place, actions, move |actions| {
            for (place, tags, held) in &found {
                for version in held {
                    if !self.tags(place).delete(tags, version)? {
                        let what =
                            format!("delete old snapshots, as {} deletes no tags", place.name());
                        return Ok(vec![Action::cannot(what, "use its own rules to expire them")]);
                    }
                }
            }
            Ok(actions)
        })))
    }

    fn lacking(&self, release: &EarlierRelease, targets: &[Target]) -> Result<BTreeSet<Target>> {
        let mut lacking = BTreeSet::new();
        for (repository, tag) in self.find(release)? {
            let Some(index) = tag.map_or(Ok(None), |tag| repository.document(&tag))? else {
                continue;
            };
            let is_lacking = |target: &&Target| {
                let mut platforms = index.manifests.iter().flat_map(|entry| &entry.platform);
                target.os() == "linux"
                    && platforms.all(|platform| platform.architecture != goarch(target))
            };
            lacking.extend(targets.iter().filter(is_lacking).cloned());
        }
        Ok(lacking)
    }

    fn extend(&self, built: &Release, _: &[Artifact]) -> Result<Option<Change<'_>>> {
        let (mut joins, mut actions) = (Vec::new(), Vec::new());
        for (_, push) in self.pushes(built)? {
            let tags = push.joined_tags()?;
            actions
                .extend(tags.iter().map(|(tag, _)| Verb::Show.on(tagged(&push.repository, tag))));
            joins.extend((!tags.is_empty()).then_some((push, tags)));
        }
        let place = place(joins.iter().map(|(push, _)| &push.repository));
        let signer = built.signing.signers.iter().find_map(Signer::for_images).cloned();
        let apply = move || {
            joins.iter().try_for_each(|(push, tags)| {
                push.join(tags, |index| {
                    signer.iter().try_for_each(|keys| sign(keys, &push.repository, index))
                })
            })
        };
        Ok((!actions.is_empty()).then(|| Change::new(place, actions, apply)))
    }
}
