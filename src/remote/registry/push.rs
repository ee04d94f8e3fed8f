//! One image of a release on its way to one repository, in the stages of a publish.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use indicatif::DecimalBytes;
use rayon::prelude::*;

use super::{Access, Arrival, Document, Reference, Repository, Tags, blob_path};
use crate::model::manifest::Image;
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
    /// The tags of the whole image: the version, and the same without its `+build` part.
    names: Vec<String>,
    layout: PathBuf,
    index: Document,
    platforms: Vec<PushedPlatform>,
}

struct PushedPlatform {
    tag: String,
    manifest: Document,
    /// The base's repository, where that is in the same registry.
    neighbour: Option<String>,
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
        let tag = |version: &Version| Tags { repository: &repository, channel }.name(version);
        let mut names = vec![tag(version), tag(&without_build(version))];
        names.dedup();
        let layout = dist.join("images").join(&image.name);
        let mut platforms = Vec::new();
        for platform in &image.platforms {
            let base = platform.base.as_ref().and_then(|base| base.name.parse::<Reference>().ok());
            platforms.push(PushedPlatform {
                tag: format!("{}-{}", tag(version), platform.target.arch()),
                manifest: Document::in_layout(&layout, platform.digest)?,
                neighbour: base.filter(|base| base.host == reference.host).map(|base| base.path),
            });
        }
        let index = Document::in_layout(&layout, image.digest)?;
        Ok(Self {
            repository,
            version: version.clone(),
            channel: channel.map(str::to_owned),
            names,
            layout,
            index,
            platforms,
        })
    }

    /// The name that pulls exactly this image.
    pub fn pinned_name(&self) -> String {
        format!("{}@{}", self.repository.name(), self.index.selector())
    }

    /// The tags that never move. The version's own comes first, so that a publish that did not
    /// show it has left no tag at all.
    fn fixed_tags(&self) -> Vec<(String, &Document)> {
        let parts = self.platforms.iter().map(|part| (part.tag.clone(), &part.manifest));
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
            if is_in && self.repository.resolve(&part.tag)?.is_none() {
                writes.push((part.tag.clone(), part.manifest.clone()));
            }
        }
        writes.extend(grown);
        Ok(writes)
    }

    pub fn join(&self, tags: &[(String, Document)]) -> Result<()> {
        self.upload()?;
        for (tag, document) in tags {
            self.repository.put_document(Some(tag), document)?;
            ui::say("Tagged", format_args!("{}:{tag}", self.repository.name()));
        }
        Ok(())
    }

    /// Moves the channel's tag, or else `1.4`, `1` and `latest`. Returns those that moved.
    pub fn point(&self, dry_run: bool) -> Result<Vec<String>> {
        let tags = Tags { repository: &self.repository, channel: self.channel.as_deref() };
        match dry_run {
            true => tags.would_move(&self.version, self.index.digest),
            false => tags.follow(&self.version),
        }
    }
}
