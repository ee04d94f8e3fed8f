//! One image of a release on its way to one repository, in the stages of a publish.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::DecimalBytes;
use rayon::prelude::*;

use super::{Access, Arrival, Document, Reference, Repository, Tags, blob_path};
use crate::model::manifest::Image;
use crate::model::target::Target;
use crate::model::version::Version;
use crate::remote::NeverChanges;
use crate::remote::layout::without_build;
use crate::support::digest::Digest;
use crate::support::http::Content;
use crate::support::ui;

pub struct Push {
    pub repository: Repository,
    version: Version,
    channel: Option<String>,
    image: Image,
    /// The tags of the whole image: the version, the same without its `+build` part, and the user's.
    names: Vec<String>,
    layout: PathBuf,
    index: Document,
    platforms: Vec<PushedPlatform>,
}

struct PushedPlatform {
    tags: Vec<String>,
    manifest: Document,
    /// The base's repository, where that is in the same registry.
    neighbour: Option<String>,
}

fn each_once(mut tags: Vec<String>) -> Vec<String> {
    let mut seen = std::collections::BTreeSet::new();
    tags.retain(|tag| seen.insert(tag.clone()));
    tags
}

impl Push {
    pub fn new(
        reference: Reference,
        dist: &Path,
        version: &Version,
        image: &Image,
        channel: Option<&str>,
    ) -> Result<Self> {
        let repository = Repository::new(reference.clone(), Access::Push);
        let tags = Tags {
            variant: image.variant.as_deref(),
            own: &image.tags,
            ..Tags::new(&repository, channel)
        };
        let tag = |version: &Version| tags.name(version);
        let own = |target: Option<&Target>| {
            let own = tags.own(false).filter(|tag| tag.target.as_ref() == target);
            Vec::from_iter(own.map(|tag| tag.name.clone()))
        };
        let names =
            each_once([vec![tag(version), tag(&without_build(version))], own(None)].concat());
        let layout = dist.join("images").join(&image.name);
        let mut platforms = Vec::new();
        for platform in &image.platforms {
            let base = platform.base.as_ref().and_then(|base| base.name.parse::<Reference>().ok());
            platforms.push(PushedPlatform {
                tags: each_once(
                    [
                        vec![tags.of_platform(version, &platform.target)],
                        own(Some(&platform.target)),
                    ]
                    .concat(),
                ),
                manifest: Document::in_layout(&layout, platform.digest)?,
                neighbour: base.filter(|base| base.host == reference.host).map(|base| base.path),
            });
        }
        let index = Document::in_layout(&layout, image.digest)?;
        Ok(Self {
            repository,
            version: version.clone(),
            channel: channel.map(str::to_owned),
            image: image.clone(),
            names,
            layout,
            index,
            platforms,
        })
    }

    pub fn digest(&self) -> Digest {
        self.index.digest
    }

    /// The name that pulls exactly this image.
    pub fn pinned_name(&self) -> String {
        format!("{}@{}", self.repository.name(), self.index.selector())
    }

    /// The tags that never move. The version's own comes first, so that a publish that did not
    /// show it has left no tag at all.
    fn fixed_tags(&self) -> Vec<(String, &Document)> {
        let parts = self
            .platforms
            .iter()
            .flat_map(|part| part.tags.iter().map(|tag| (tag.clone(), &part.manifest)));
        self.names.iter().map(|tag| (tag.clone(), &self.index)).chain(parts).collect()
    }

    /// The fixed tags that are still to be made. Fails if one of them holds another image.
    pub fn missing_tags(&self) -> Result<Vec<(String, &Document)>> {
        let mut missing = Vec::new();
        for (tag, own) in self.fixed_tags() {
            match self.repository.resolve(&tag)? {
                None => missing.push((tag, own)),
                Some(digest) if digest == own.digest => {}
                // A backfill added platforms to it.
                Some(_) if self.repository.document(&tag)?.is_some_and(|it| it.includes(own)) => {}
                Some(digest) => bail!(NeverChanges(format!(
                    "{}:{tag} is already another image (sha256:{digest}), and a published image \
                     never changes; release a new version",
                    self.repository.name()
                ))),
            }
        }
        Ok(missing)
    }

    /// Whether the repository has each platform's image whole. Its own clean-up may have lost a part.
    pub fn is_stored(&self) -> Result<bool> {
        for part in &self.platforms {
            if !self.repository.has_image(part.manifest.digest)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Stores everything under its digest, where no user looks.
    pub fn upload(&self) -> Result<()> {
        let blobs: BTreeMap<Digest, _> = (self.platforms.iter())
            .flat_map(|part| {
                part.manifest.blobs().map(|blob| (blob.digest, (blob.size, &part.neighbour)))
            })
            .collect();
        let push = |(digest, (size, neighbour)): (Digest, (u64, &Option<String>))| {
            let blob = Content::file(blob_path(&self.layout, digest), (digest, size));
            let verb = match self.repository.push_blob(&blob, neighbour.as_deref())? {
                Arrival::WasThere => return Ok(()),
                Arrival::Mounted => "Mounted",
                Arrival::Uploaded => "Uploaded",
            };
            let (name, digest) = (self.repository.name(), digest.to_string());
            ui::say(verb, format_args!("blob {digest:.12} ({}) in {name}", DecimalBytes(size)));
            Ok(())
        };
        blobs.into_par_iter().try_for_each(|blob| -> Result<()> { push(blob) })?;
        for document in self.platforms.iter().map(|part| &part.manifest).chain([&self.index]) {
            if self.repository.resolve(&document.selector())?.is_none() {
                self.repository.put_document(None, document)?;
                // Otherwise a tag that is taken would pass for a free one.
                ensure!(
                    self.repository.resolve(&document.selector())?.is_some(),
                    "{} took an image, and does not show it; give the login the right to pull",
                    self.repository.name()
                );
            }
        }
        Ok(())
    }

    /// Fails unless a user without a login can pull it from `public`.
    pub fn confirm_public(&self, public: Reference) -> Result<()> {
        let stranger = Repository::new(public, Access::Anonymous);
        let reach = || {
            for document in self.platforms.iter().map(|part| &part.manifest).chain([&self.index]) {
                let selector = document.selector();
                ensure!(stranger.resolve(&selector)?.is_some(), "{selector} is missing");
                for blob in document.blobs() {
                    ensure!(
                        stranger.has_blob(blob.digest, blob.size)?,
                        "{} is missing",
                        blob.digest
                    );
                }
            }
            Ok(())
        };
        reach().with_context(|| format!("users could not pull {}; make it public", stranger.name()))
    }

    /// Makes the fixed tags.
    pub fn show(&self) -> Result<()> {
        // Another publisher may have come first while we uploaded.
        let missing = self.missing_tags()?;
        for (tag, document) in &missing {
            self.repository.put_document(Some(tag), document)?;
            ui::say("Tagged", format_args!("{}:{tag}", self.repository.name()));
        }
        Ok(())
    }

    /// The tags to write, in order, to add these platforms to the image that the version's tags hold.
    pub fn joined_tags(&self) -> Result<Vec<(String, Document)>> {
        let mut grown = Vec::new();
        // The version's own tag goes last: a rerun goes by what that lacks.
        for tag in self.names.iter().rev() {
            let Some(old) = self.repository.document(tag)? else { continue };
            let joined = old.joined(&self.index).with_context(|| format!("cannot add to {tag}"))?;
            grown.extend((joined.digest != old.digest).then_some((tag.clone(), joined)));
        }
        let Some((_, index)) = grown.last() else { return Ok(Vec::new()) };
        let mut writes = Vec::new();
        for part in &self.platforms {
            let is_in = index.manifests.iter().any(|entry| entry.digest == part.manifest.digest);
            for tag in part.tags.iter().filter(|_| is_in) {
                if self.repository.resolve(tag)?.is_none() {
                    writes.push((tag.clone(), part.manifest.clone()));
                }
            }
        }
        writes.extend(grown);
        Ok(writes)
    }

    /// `sign` gets each new index before a tag names it.
    pub fn join(
        &self,
        tags: &[(String, Document)],
        sign: impl Fn(Digest) -> Result<()>,
    ) -> Result<()> {
        self.upload()?;
        let indexes =
            tags.iter().map(|(_, it)| (it.digest, it)).filter(|(_, it)| it.config.is_none());
        for (digest, index) in BTreeMap::from_iter(indexes) {
            self.repository.put_document(None, index)?;
            sign(digest)?;
        }
        for (tag, document) in tags {
            self.repository.put_document(Some(tag), document)?;
            ui::say("Tagged", format_args!("{}:{tag}", self.repository.name()));
        }
        Ok(())
    }

    /// Call before `show`, so that no other run takes the version for one that stands.
    pub fn set_yanked(&self, is_yanked: bool) -> Result<()> {
        let variant = self.image.variant.as_deref();
        let tags = Tags { variant, ..Tags::new(&self.repository, self.channel.as_deref()) };
        tags.set_yanked(&self.version, &self.index.selector(), is_yanked)
    }

    /// Whether the repository has the version's own tag.
    pub fn is_shown(&self) -> Result<bool> {
        Ok(self.repository.resolve(&self.names[0])?.is_some())
    }
}
