//! A version that is in a registry already: finding it, and yanking it.

use anyhow::{Context, Result};

use super::images::{chosen, reference};
use super::{Action, Scope, Verb};
use crate::config::{ImageEntry, PublishEntry};
use crate::process::Invocation;
use crate::registry::{Access, Repository, Tags};
use crate::text::join;
use crate::ui;
use crate::version::Version;
use crate::yaml::At;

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
