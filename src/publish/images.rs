//! A `registry:` destination: each image of a release goes to a repository of its own.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::{Action, Destination, Job, Scope, Verb};
use crate::config::{ImageEntry, PublishEntry};
use crate::error::suggest;
use crate::pattern::glob;
use crate::process::Invocation;
use crate::registry::{Access, Push, Reference, Repository, Tags};
use crate::text::join;
use crate::ui;
use crate::version::Version;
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
fn chosen<'a>(entry: &At<PublishEntry>, images: &[&'a str]) -> Result<Vec<&'a str>> {
    ensure!(
        !images.is_empty(),
        entry.error("there is no image to push; add `images:` and release")
    );
    let mut patterns = Vec::new();
    for only in &entry.only {
        let pattern = only.blame(glob(only))?;
        ensure!(
            images.iter().any(|name| pattern.is_match(name)),
            only.error(format_args!("no image `{only}`; {}", suggest(only, images)))
        );
        patterns.push(pattern);
    }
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

/// What one `registry:` destination has of a version, going by release.yaml's images.
pub struct Pushed {
    /// Each with the version's tag there.
    pub repositories: Vec<(Repository, Option<String>)>,
    moves_pointers: bool,
    hook: Option<Invocation>,
}

impl Pushed {
    /// Looks at every chosen registry. It writes nothing.
    pub fn find(scope: &Scope, version: &Version) -> Result<Vec<Self>> {
        let vars = scope.vars().with("version", version);
        let name = |image: &At<ImageEntry>| match &image.name {
            Some(name) => name.blame(vars.render(name)),
            None => Ok(scope.project().to_lowercase()),
        };
        let look = |entry: &At<PublishEntry>| {
            let names: Vec<String> = scope.config.images.iter().map(name).collect::<Result<_>>()?;
            let mut repositories = Vec::new();
            for name in chosen(entry, &Vec::from_iter(names.iter().map(String::as_str)))? {
                let repository =
                    Repository::new(reference(scope, entry.service()?.1, name)?, Access::Push);
                let tags = Tags { repository: &repository, channel: scope.channel };
                let tag = tags.find(&repository.tags()?, version).cloned();
                repositories.push((repository, tag));
            }
            let hook = scope.hook(entry, version)?;
            Ok(Self { repositories, moves_pointers: entry.latest != Some(false), hook })
        };
        scope.entries()?.into_iter().filter(|entry| entry.registry.is_some()).map(look).collect()
    }

    pub fn place(&self) -> String {
        join(self.repositories.iter().map(|(repository, _)| repository.name()), ", ")
    }

    pub fn is_shown(&self) -> bool {
        self.repositories.iter().any(|(_, tag)| tag.is_some())
    }

    pub fn yank(&self, scope: &Scope, version: &Version, undo: bool) -> Result<Vec<Action>> {
        let mut actions = Vec::new();
        for (repository, tag) in &self.repositories {
            let (name, tags) = (repository.name(), Tags { repository, channel: scope.channel });
            let Some(tag) = tag else {
                ui::warn(format_args!("{name} does not have {version}"));
                continue;
            };
            actions.push(Action::new(
                if undo { Verb::Restore } else { Verb::Yank },
                format!("{name}:{tag}"),
            ));
            if scope.dry_run {
                continue;
            }
            let moved =
                tags.set_yanked(version, tag, !undo).and_then(|()| match self.moves_pointers {
                    true => tags.follow(version),
                    false => Ok(Vec::new()),
                });
            let moved = moved
                .with_context(|| format!("{name} is not done yet; a rerun continues from here"))?;
            actions
                .extend(moved.iter().map(|tag| Action::new(Verb::Point, format!("{name}:{tag}"))));
        }
        actions.extend(scope.run_hook(self.hook.clone().filter(|_| self.is_shown()))?);
        Ok(actions)
    }
}
