//! One release's images on their way into a registry.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::{Registry, place, sign, tagged};
use crate::destination::{Action, Destination, Release, Settings, TurnFor, Upload, Verb};
use crate::model::manifest::Manifest;
use crate::remote::Turn;
use crate::remote::registry::{Push, Reference, Tags};
use crate::sign::{CosignKeys, Signer};
use crate::support::error::suggest;
use crate::support::pattern::glob;

pub struct RegistryUpload<'a> {
    registry: &'a Registry<'a>,
    release: &'a Release<'a>,
    images: Vec<ImageUpload<'a>>,
    turn: Option<Turn>,
}

struct ImageUpload<'a> {
    push: Push,
    public: Option<Reference>,
    /// The fixed tags that the repository lacked.
    missing: Vec<String>,
    /// The repository has its tags, and all that they name.
    is_whole: bool,
    /// Set where its signature is still to be made.
    signer: Option<&'a CosignKeys>,
}

impl<'a> RegistryUpload<'a> {
    pub fn prepare(registry: &'a Registry<'a>, release: &'a Release) -> Result<Self> {
        let Settings { entry, channel, .. } = registry.0;
        if let Some(channel) = channel.filter(|name| !Tags::can_be_channel(name)) {
            return Err(entry.error(format_args!(
                "as a tag, `{channel}` could pass for a release's; name the channel otherwise"
            )));
        }
        let names = Vec::from_iter(release.manifest.images().map(|image| &*image.name));
        ensure!(
            !names.is_empty(),
            entry.error("there is no image to push; add `images:` and release")
        );
        for image in release.manifest.images() {
            for tag in &image.tags {
                entry.blame(tag.check(&release.manifest.version, image.variant.as_deref()))?;
                ensure!(
                    channel != Some(&tag.name),
                    entry.error(format_args!(
                        "the releases have the tag `{}`; name the channel otherwise",
                        tag.name
                    ))
                );
            }
        }
        for only in &entry.only {
            let pattern = only.blame(glob(only))?;
            ensure!(
                names.iter().any(|name| pattern.is_match(name)),
                only.error(format_args!("no image `{only}`; {}", suggest(only, &names)))
            );
        }
        let mut images = Vec::new();
        for (name, push) in registry.pushes(release)? {
            let missing = Vec::from_iter(push.missing_tags()?.into_iter().map(|(tag, _)| tag));
            let is_due = |keys: &&CosignKeys| {
                !missing.is_empty() || keys.check_image(&push.repository, push.digest()).is_err()
            };
            let signer = release.signing.signers.iter().find_map(Signer::for_images).filter(is_due);
            let public = entry.url.as_ref().map(|url| registry.reference(url, name)).transpose()?;
            let is_whole = missing.is_empty() && push.is_stored()?;
            images.push(ImageUpload { push, public, missing, is_whole, signer });
        }
        Ok(Self { registry, release, images, turn: None })
    }

    fn unfinished(&self) -> impl ParallelIterator<Item = &Push> {
        self.images.par_iter().filter(|image| !image.is_whole).map(|image| &image.push)
    }
}

impl Upload for RegistryUpload<'_> {
    fn place(&self) -> String {
        place(self.images.iter().map(|image| &image.push.repository))
    }

    fn actions(&self) -> Vec<Action> {
        let mut actions = Vec::new();
        for ImageUpload { push, missing, is_whole, signer, .. } in &self.images {
            actions.push(if *is_whole { Verb::Keep } else { Verb::Upload }.on(push.pinned_name()));
            actions.extend(
                signer.map(|_| {
                    Verb::Upload.on(format_args!("the signature of {}", push.pinned_name()))
                }),
            );
            actions.extend(missing.iter().map(|tag| Verb::Show.on(tagged(&push.repository, tag))));
        }
        actions
    }

    /// This cancels the upload that it opens, so there is nothing to take back.
    fn claim(&mut self) -> Result<()> {
        let Manifest { project, version, .. } = self.release.manifest;
        self.turn = self.registry.turn(project, version, TurnFor::Adding)?;
        self.unfinished().try_for_each(|push| push.repository.check_push())
    }

    fn upload(&self) -> Result<()> {
        // Variants share layers, and a registry may lose a blob that is uploaded twice at once.
        let mut by_repository = BTreeMap::<String, Vec<&Push>>::new();
        for push in self.unfinished().collect::<Vec<_>>() {
            by_repository.entry(push.repository.name()).or_default().push(push);
        }
        by_repository
            .par_iter()
            .try_for_each(|(_, all)| all.iter().try_for_each(|it| it.upload()))?;
        for ImageUpload { push, signer, .. } in &self.images {
            signer.iter().try_for_each(|keys| sign(keys, &push.repository, push.digest()))?;
        }
        self.images.par_iter().try_for_each(|image| {
            image.public.iter().try_for_each(|public| image.push.confirm_public(public.clone()))
        })
    }

    fn show(&mut self) -> Result<()> {
        self.unfinished().try_for_each(|push| {
            if !push.is_shown()? {
                push.set_yanked(self.release.is_yanked)?;
            }
            push.show()
        })
    }
}
