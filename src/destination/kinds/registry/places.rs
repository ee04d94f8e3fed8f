//! Which repositories a published version's images are in, and which tags the user gave them.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Registry;
use crate::destination::EarlierRelease;
use crate::model::config::ImageEntry;
use crate::model::manifest::{Image, ImageTag};
use crate::model::target::Target;
use crate::model::template::render;
use crate::model::version::image_tag;
use crate::remote::registry::{Access, Repository};
use crate::support::text::join;
use crate::support::yaml::At;

/// Where one image goes, and what decides its tags.
pub struct ImagePlace {
    pub repository: Repository,
    /// The repository's name in release.yaml.
    pub name: String,
    pub variant: Option<String>,
    pub own: Vec<ImageTag>,
}

impl ImagePlace {
    pub fn is(&self, image: &Image) -> bool {
        image.repository() == self.name && image.variant == self.variant
    }
}

impl std::ops::Deref for ImagePlace {
    type Target = Repository;

    fn deref(&self) -> &Repository {
        &self.repository
    }
}

impl Registry<'_> {
    /// A registry can't be asked for its repositories, and holds no manifest. So where no other
    /// destination has one of ours, release.yaml names the images.
    pub(super) fn places(&self, release: &EarlierRelease) -> Result<Vec<ImagePlace>> {
        let matrix = self.0.config.matrix();
        let linux = Vec::from_iter(matrix.iter().filter(|target| target.os() == "linux"));
        let todays = |image| self.described(image, release, &linux);
        let listed = |image: &Image| {
            (image.repository().to_owned(), image.variant.clone(), image.tags.clone())
        };
        let images: Vec<_> = match release.manifest()?.filter(|manifest| !manifest.is_adopted()) {
            Some(manifest) => manifest.images().map(listed).collect(),
            None => self.0.config.images.iter().map(todays).collect::<Result<_>>()?,
        };
        let mut found = Vec::new();
        for (name, variant, own) in images {
            if self.takes(&join([&name].into_iter().chain(&variant), "-"))? {
                let repository =
                    Repository::new(self.reference(self.0.address, &name)?, Access::Push);
                found.push(ImagePlace { repository, name, variant, own });
            }
        }
        Ok(found)
    }

    /// The name, the variant and the user's tags that an entry of `images` gives a version.
    fn described(
        &self,
        image: &At<ImageEntry>,
        release: &EarlierRelease,
        targets: &[&Target],
    ) -> Result<(String, Option<String>, Vec<ImageTag>)> {
        let version = release.version;
        let vars = self.0.vars.with_version(version);
        let render =
            |text: &Option<At<String>>| text.as_ref().map(|it| render(it, &vars)).transpose();
        let name = render(&image.name)?.unwrap_or_else(|| release.project.to_lowercase());
        // Without a manifest the commit is unknown, and no tag that holds it moves.
        let vars = ["commit", "short_commit", "date"]
            .iter()
            .fold(vars.with("name", &name), |it, name| it.with(name, "-"));
        let mut own = image
            .own_tags(&vars.with_value("snapshot", false), version, targets)
            .unwrap_or_default();
        own.retain(|tag| tag.follows != Some(image_tag(version)));
        Ok((name, render(&image.variant)?, own))
    }

    /// The user's tags for the platforms that an earlier backfill added, which no manifest lists.
    pub(super) fn backfilled_tags(
        &self,
        place: &ImagePlace,
        release: &EarlierRelease,
    ) -> Result<Vec<ImageTag>> {
        let is_moving_platforms = |tag: &ImageTag| tag.target.is_some() && tag.follows.is_some();
        if !place.own.iter().any(is_moving_platforms) {
            return Ok(Vec::new());
        }
        let Some(manifest) = release.manifest()? else { return Ok(Vec::new()) };
        let today = self.0.config;
        let mut added = Vec::new();
        for target in BTreeSet::from_iter(manifest.targets.iter().cloned().chain(today.matrix())) {
            let is_listed = place.own.iter().any(|tag| tag.target.as_ref() == Some(&target));
            let own_tag = self.tags(place).of_platform(release.version, &target);
            if target.os() == "linux" && !is_listed && place.resolve(&own_tag)?.is_some() {
                added.push(target);
            }
        }
        if added.is_empty() {
            return Ok(Vec::new());
        }
        let former = today.at_tag(manifest.tag.as_deref()).ok().flatten();
        let mut all = Vec::new();
        for image in &former.as_ref().unwrap_or(today).images {
            let (name, variant, tags) = self.described(image, release, &Vec::from_iter(&added))?;
            if name == place.name && variant == place.variant {
                all.extend(tags.into_iter().filter(is_moving_platforms));
            }
        }
        Ok(all)
    }
}
