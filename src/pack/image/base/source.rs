//! Where a base comes from: a registry or an OCI layout, behind the cache.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use indicatif::DecimalBytes;

use crate::engine::cache::{Blob, Cache};
use crate::pack::image::TAG;
use crate::plan::Origin;
use crate::remote::registry::{Access, Descriptor, Document, Repository, blob_path};
use crate::support::digest::Digest;
use crate::support::error::suggest;
use crate::support::files::shown;
use crate::support::ui;

pub struct BaseSource<'a> {
    cache: &'a Cache,
    place: BasePlace<'a>,
    /// What the base's name leads to: an index, or one platform's manifest.
    pub top: Document,
}

enum BasePlace<'a> {
    Registry(Box<Repository>),
    Layout(&'a Path),
}

fn tagged(layout: &Path, tag: Option<&str>) -> Result<Digest> {
    let index = layout.join("index.json");
    ensure!(index.is_file(), "{} is not an OCI layout: it has no index.json", shown(layout));
    let index = Document::load(&index)?;
    let names = || index.manifests.iter().filter_map(|entry| entry.annotations.get(TAG));
    let is_it = |entry: &&Descriptor| {
        tag.is_none() || entry.annotations.get(TAG).map(|name| &**name) == tag
    };
    match (&*index.manifests.iter().filter(is_it).collect::<Vec<_>>(), tag) {
        ([one], _) => Ok(one.digest),
        // `crane pull` lists the platforms of one image side by side.
        ([_, _, ..], None) if names().next().is_none() => Ok(index.digest),
        (_, Some(tag)) => {
            bail!("{} has no image `{tag}`; {}", shown(layout), suggest(tag, names()))
        }
        (_, None) => bail!(
            "{} must hold one image, or be followed by `:TAG`; {}",
            shown(layout),
            suggest("", names())
        ),
    }
}

impl BasePlace<'_> {
    fn document(&self, cache: &Cache, digest: Digest) -> Result<Document> {
        match self {
            Self::Layout(layout) => match Document::load(&layout.join("index.json")) {
                Ok(index) if index.digest == digest => Ok(index),
                _ => Document::in_layout(layout, digest),
            },
            Self::Registry(repository) => {
                let fetch = |path: &Path| {
                    let found = repository.document(&format!("sha256:{digest}"))?;
                    let found = found
                        .with_context(|| format!("{} lacks sha256:{digest}", repository.name()))?;
                    Blob::write(path, |out| Ok(out.write_all(&found.bytes)?))
                };
                Document::load(&cache.by_digest(digest, fetch)?.path)
            }
        }
    }
}

impl<'a> BaseSource<'a> {
    /// A tag is looked up every time, since it may have moved. A digest needs no request.
    pub fn open(origin: &'a Origin, cache: &'a Cache) -> Result<Self> {
        let (place, digest) = match origin {
            Origin::Layout { dir, tag, digest } => {
                (BasePlace::Layout(dir), digest.map_or_else(|| tagged(dir, tag.as_deref()), Ok)?)
            }
            Origin::Registry(reference) => {
                let repository = Repository::new((**reference).clone(), Access::Pull);
                let tag = reference.tag.as_deref().unwrap_or("latest");
                let digest = match reference.digest {
                    Some(digest) => digest,
                    None => (repository.resolve(tag))
                        .context("a tag is looked up on every run; pin it with @sha256:… to work offline")?
                        .with_context(|| format!("{} has no tag `{tag}`", repository.name()))?,
                };
                (BasePlace::Registry(repository.into()), digest)
            }
        };
        Ok(Self { top: place.document(cache, digest)?, cache, place })
    }

    pub fn document(&self, digest: Digest) -> Result<Document> {
        self.place.document(self.cache, digest)
    }

    pub fn blob(&self, &Descriptor { digest, size, .. }: &Descriptor) -> Result<Blob> {
        self.cache.by_digest(digest, |path| match &self.place {
            BasePlace::Registry(repository) => {
                let (name, hex) = (repository.name(), digest.to_string());
                ui::say(
                    "Pulling",
                    format_args!("blob {hex:.12} ({}) from {name}", DecimalBytes(size)),
                );
                repository.fetch_blob(digest, size, Some(path))?;
                Ok(Blob { path: path.to_owned(), digest, size })
            }
            BasePlace::Layout(layout) => {
                let from = blob_path(layout, digest);
                let mut file = fs_err::File::open(&from)?.take(size.saturating_add(1));
                let blob = Blob::write(path, |out| Ok(std::io::copy(&mut file, out).map(drop)?))?;
                ensure!((blob.digest, blob.size) == (digest, size), "{} is damaged", shown(&from));
                Ok(blob)
            }
        })
    }
}
