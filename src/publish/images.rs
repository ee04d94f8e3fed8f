//! A `registry:` destination: each image of a release goes to a repository of its own.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::{Action, Destination, Job, Scope, Verb};
use crate::config::PublishEntry;
use crate::error::suggest;
use crate::pattern::glob;
use crate::registry::{Push, Reference, Tags};
use crate::text::join;
use crate::yaml::At;

/// An image's repository: below `address`, unless that places `{{ name }}` itself.
pub fn reference(scope: &Scope, address: &At<String>, image: &str) -> Result<Reference> {
    let render = |name: &str| address.blame(scope.vars().with("name", name).render(address));
    let (text, is_prefix) = (render(image)?, render(image)? == render("")?);
    ensure!(!text.trim().is_empty(), address.error("the destination's address is empty"));
    let text = if is_prefix { format!("{}/{image}", text.trim_end_matches('/')) } else { text };
    let reference: Reference = address.blame(text.parse())?;
    let untagged = reference.tag.is_none() && reference.digest.is_none();
    ensure!(untagged, address.error("leave the tag out; tags come from the version"));
    Ok(reference)
}

/// Those of the images that a destination takes.
pub fn chosen<'a>(entry: &At<PublishEntry>, images: &[&'a str]) -> Result<Vec<&'a str>> {
    ensure!(
        !images.is_empty(),
        entry.error("there is no image to push; add `images:` and release")
    );
    for only in &entry.only {
        let pattern = only.blame(glob(only))?;
        ensure!(
            images.iter().any(|name| pattern.is_match(name)),
            only.error(format_args!("no image `{only}`; {}", suggest(only, images)))
        );
    }
    matching(entry, images)
}

/// The same, where a pattern may match nothing: an older version had fewer images.
pub fn matching<'a>(entry: &PublishEntry, images: &[&'a str]) -> Result<Vec<&'a str>> {
    let patterns = entry.only.iter().map(|only| only.blame(glob(only)));
    let patterns = patterns.collect::<Result<Vec<_>>>()?;
    let taken = |name: &&str| patterns.is_empty() || patterns.iter().any(|p| p.is_match(name));
    Ok(images.iter().copied().filter(taken).collect())
}

pub struct Images {
    moves_pointers: bool,
    images: Vec<Outgoing>,
}

struct Outgoing {
    push: Push,
    public: Option<Reference>,
    /// The fixed tags that the repository lacked.
    missing: Vec<String>,
}

impl Outgoing {
    fn tagged(&self, tag: &str) -> String {
        format!("{}:{tag}", self.push.repository.name())
    }
}

impl Images {
    pub fn check(job: &Job, entry: &At<PublishEntry>) -> Result<Self> {
        let Job { scope, dist, manifest, .. } = job;
        if let Some(channel) = scope.channel.filter(|name| !Tags::can_be_channel(name)) {
            return Err(entry.error(format_args!(
                "as a tag, `{channel}` could pass for a release's; name the channel otherwise"
            )));
        }
        let names = chosen(entry, &Vec::from_iter(manifest.images().map(|image| &*image.name)))?;
        let mut images = Vec::new();
        for image in manifest.images().filter(|image| names.contains(&&*image.name)) {
            let place = |address| reference(scope, address, &image.name);
            let push = Push::new(
                place(entry.service()?.1)?,
                dist,
                &manifest.version,
                image,
                scope.channel,
            )?;
            let missing = push.missing_tags()?.into_iter().map(|(tag, _)| tag).collect();
            images.push(Outgoing {
                public: entry.url.as_ref().map(place).transpose()?,
                push,
                missing,
            });
        }
        Ok(Self { moves_pointers: entry.latest != Some(false), images })
    }

    fn unfinished(&self) -> impl ParallelIterator<Item = &Outgoing> {
        self.images.par_iter().filter(|image| !image.missing.is_empty())
    }
}

impl Destination for Images {
    fn place(&self) -> String {
        join(self.images.iter().map(|image| image.push.repository.name()), ", ")
    }

    fn plan(&self) -> Vec<Action> {
        let mut actions = Vec::new();
        for image in &self.images {
            let verb = if image.missing.is_empty() { Verb::Keep } else { Verb::Upload };
            actions.push(Action::new(verb, image.push.pinned_name()));
            actions
                .extend(image.missing.iter().map(|tag| Action::new(Verb::Show, image.tagged(tag))));
        }
        actions
    }

    fn claim(&mut self) -> Result<()> {
        self.unfinished().try_for_each(|image| image.push.repository.check_push())
    }

    fn unclaim(&self) -> Result<()> {
        // `claim` cancelled the upload that it opened.
        Ok(())
    }

    fn upload(&self) -> Result<()> {
        self.unfinished().try_for_each(|image| image.push.upload())?;
        self.images.par_iter().try_for_each(|image| {
            image.public.iter().try_for_each(|public| image.push.confirm_public(public.clone()))
        })
    }

    fn show(&self) -> Result<()> {
        self.unfinished().try_for_each(|image| image.push.show())
    }

    fn point(&self, dry_run: bool) -> Result<Vec<String>> {
        let mut moved = Vec::new();
        for image in self.images.iter().filter(|_| self.moves_pointers) {
            let tags = image.push.point(dry_run)?;
            moved.extend(tags.iter().map(|tag| image.tagged(tag)));
        }
        Ok(moved)
    }
}
