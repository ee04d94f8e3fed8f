//! The tags of an image that move: `1.4`, `1` and `latest` or a channel's name, and the user's own.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::{ImagePlace, Registry, tagged};
use crate::destination::follow::{Moves, PointerSet};
use crate::destination::{Action, Event, Occasion, Verb};
use crate::model::current::{Aim, Holdings, Pointer, PointerScope};
use crate::model::manifest::{Image, ImageTag};
use crate::model::target::Target;
use crate::model::version::{Version, base, image_tag};
use crate::remote::registry::{Document, Tags};

/// Those of one image that the occasion's versions affect.
pub struct MovingTags<'a> {
    registry: &'a Registry<'a>,
    occasion: &'a Occasion<'a>,
    /// The image as each of those versions has it.
    images: Vec<(&'a Version, ImagePlace)>,
    /// What `read` found: all tags, and the platform of each pointer that names only one.
    all: BTreeSet<String>,
    platforms: BTreeMap<String, Target>,
}

impl<'a> MovingTags<'a> {
    /// `images` is not empty, and all of them have one repository and variant.
    pub fn new(
        registry: &'a Registry<'a>,
        occasion: &'a Occasion<'a>,
        images: Vec<(&'a Version, ImagePlace)>,
    ) -> Self {
        Self { registry, occasion, images, all: BTreeSet::new(), platforms: BTreeMap::new() }
    }

    fn tags(&self) -> Tags<'_> {
        self.registry.tags(&self.images[0].1)
    }

    /// The image of a version, or one platform of it. None if the repository lacks that.
    fn image(&self, version: &Version, platform: &Option<Target>) -> Result<Option<Document>> {
        let tags = self.tags();
        tags.find(&self.all, version).map_or(Ok(None), |tag| tags.followed(tag, platform))
    }

    /// A user's tag only ever names a version that asked for it, which `version` did. None if it is
    /// to stay as it is.
    fn scope_of(
        &self,
        tag: &ImageTag,
        version: &Version,
        holdings: &Holdings,
    ) -> Result<Option<PointerScope>> {
        let follows = tag.follows.as_deref().unwrap_or_default();
        // It holds a commit's id or a date, which a prerelease and its release may share.
        if follows == image_tag(version) {
            let scope = PointerScope::only(version);
            let stands = holdings.current(&scope).is_some();
            let is_new = matches!(self.occasion.event, Event::Publish(_));
            return Ok((stands && is_new).then_some(scope));
        }
        let (series, stage) = match follows.strip_suffix(ImageTag::OF_PRERELEASES) {
            Some(series) => (series, PointerScope::Prerelease),
            None => (follows, PointerScope::Stable),
        };
        if !stage.holds(version) {
            return Ok(None);
        }
        let series = match series {
            "latest" => PointerScope::Stable,
            _ if series.contains('.') => PointerScope::Minor(version.major, version.minor),
            _ => PointerScope::Major(version.major),
        };
        let mut askers = BTreeSet::new();
        for other in holdings.ranked(&stage).into_iter().filter(|it| series.holds(&base(it))) {
            if other.cmp_precedence(version).is_eq() || self.has_asked(other, tag, version)? {
                askers.insert(other.clone());
                break;
            }
        }
        Ok(Some(PointerScope::Among(askers)))
    }

    fn has_asked(&self, other: &Version, tag: &ImageTag, version: &Version) -> Result<bool> {
        let place = &self.images[0].1;
        if let Some(manifest) =
            self.occasion.release(other).manifest()?.filter(|it| !it.is_adopted())
        {
            let mut images = manifest.images().filter(|image| place.is(image));
            return Ok(images.any(|image| {
                image.tags.iter().any(|own| own.name == tag.name) || self.would_ask(image, tag)
            }));
        }
        // Nothing records what it asked for. A tag goes back to any version, but never on to one.
        if other < version {
            return Ok(true);
        }
        let now = place.resolve(&tag.name)?;
        Ok(now.is_some() && self.image(other, &tag.target)?.map(|image| image.digest) == now)
    }

    /// Whether `image` lacks the tag of a platform only because it was released without that platform,
    /// which a backfill may have added. It then has the like tags for its own platforms.
    fn would_ask(&self, image: &Image, tag: &ImageTag) -> bool {
        let Some(target) = &tag.target else { return false };
        let ours = self.images.iter().flat_map(|(_, place)| &place.own);
        let mut alike = ours.filter(|own| own.target.is_some() && own.follows == tag.follows);
        image.platforms.iter().all(|platform| platform.target != *target)
            && alike.any(|own| image.tags.iter().any(|theirs| theirs.name == own.name))
    }

    /// Takes away a tag that has no version left to follow.
    fn remove(&self, name: &str, moves: &mut Moves) -> Result<()> {
        let place = &self.images[0].1;
        // Where nothing was withdrawn, such a tag is another tool's.
        let has_withdrawn = matches!(self.occasion.event, Event::Yank | Event::Inspection);
        if !has_withdrawn || place.resolve(name)?.is_none() {
            return Ok(());
        }
        moves.actions.push(if moves.dry_run || self.tags().remove(name)? {
            Verb::Remove.on(tagged(place, name))
        } else {
            Action::cannot(
                format_args!("remove {}, as the registry deletes no tags", tagged(place, name)),
                "it gives the yanked image until you release another",
            )
        });
        Ok(())
    }
}

impl PointerSet for MovingTags<'_> {
    fn read(&mut self) -> Result<(Vec<Pointer>, Holdings)> {
        let is_fresh = matches!(self.occasion.event, Event::Publish(_) | Event::Yank | Event::Undo);
        self.all = self.tags().list(if is_fresh { self.occasion.versions } else { &[] })?;
        let mut holdings = self.tags().holdings(&self.all)?;
        self.occasion.foresee(&mut holdings);
        let mut pointers = Vec::<Pointer>::new();
        let mut platforms = BTreeMap::new();
        let mut named = BTreeSet::new();
        for (version, place) in &self.images {
            if holdings.standing(version).is_none() {
                continue;
            }
            let tags = self.registry.tags(place);
            for (name, scope) in tags.pointers(version) {
                if named.insert(name.clone()) {
                    pointers.push(Pointer::new(name, scope, None));
                }
            }
            for tag in tags.own(true) {
                if !named.contains(&tag.name)
                    && let Some(scope) = self.scope_of(tag, version, &holdings)?
                {
                    named.insert(tag.name.clone());
                    platforms.extend(tag.target.clone().map(|it| (tag.name.clone(), it)));
                    pointers.push(Pointer::new(&tag.name, scope, None));
                }
            }
        }
        self.platforms = platforms;
        Ok((pointers, holdings))
    }

    fn set(&mut self, aims: &[(Pointer, Aim)], moves: &mut Moves) -> Result<()> {
        let place = &self.images[0].1;
        for (Pointer { name, .. }, aim) in aims {
            let Aim::At(version) = aim else {
                self.remove(name, moves)?;
                continue;
            };
            let is_moved = match self.image(version, &self.platforms.get(name).cloned())? {
                Some(image) if moves.dry_run => place.resolve(name)? != Some(image.digest),
                Some(image) => self.tags().set(name, &image)?,
                // A dry run has not pushed it.
                None if self.tags().find(&self.all, version).is_none() => true,
                None => {
                    self.remove(name, moves)?;
                    false
                }
            };
            if is_moved {
                moves.actions.push(Verb::Point.on(tagged(place, name)));
            }
        }
        Ok(())
    }
}
