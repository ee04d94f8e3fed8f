//! The files of dist/ that one destination gets, under the names that they have there.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::FileDestination;
use super::store::Store;
use super::transfer::PublishedFile;
use crate::destination::{Release, Settings};
use crate::model::manifest::{self, Artifact, Kind, Manifest};
use crate::model::version::Version;
use crate::remote::layout;
use crate::support::error::suggest;
use crate::support::http::Content;
use crate::support::pattern::glob;
use crate::support::ui;
use crate::support::yaml::At;

pub struct Contents {
    /// dist/'s, less the archives that this destination doesn't take.
    pub manifest: Manifest,
    pub manifest_content: Content,
    /// Each with its entry in the manifest.
    pub files: Vec<(PublishedFile, Artifact)>,
}

impl Contents {
    pub fn choose(release: &Release, destination: &FileDestination) -> Result<Self> {
        let left_out = left_out(release.manifest, &destination.only)?;
        let mut manifest = release.manifest.clone();
        let is_left_out = |file: &Artifact| {
            left_out.contains(&*file.name) || file.of.iter().any(|of| left_out.contains(&**of))
        };
        let gone: Vec<Artifact> =
            manifest.artifacts.extract_if(.., |file| is_left_out(file)).collect();
        for file in gone.iter().filter(|file| is_chosen_by_name(file)) {
            let place = destination.store.place();
            ui::say("Leaving", format_args!("{} out of {place}, whose `only` lacks it", file.name));
        }
        // A yank finds the images by their names and tags. What they hold is none of this place's business.
        let takes = takes(&destination.only)?;
        for image in manifest.artifacts.iter_mut().filter_map(|file| file.image.as_mut()) {
            if !takes("images") && !takes(&format!("images/{}", image.name)) {
                for platform in &mut image.platforms {
                    platform.binaries.clear();
                    platform.packages.clear();
                    platform.base = None;
                }
            }
        }
        // An installer is of no use without the archive that it looks for.
        let main = release.manifest.main_archive(release.config.installers.archive.as_deref());
        let taken = BTreeSet::from_iter(manifest.archives().map(|(_, it)| it.name.clone()));
        manifest.installers_archive.take_if(|name| !taken.contains(name));
        manifest.artifacts.retain(|file| {
            let needed = file.installs.as_deref().or(main);
            file.kind != Kind::INSTALLER || needed.is_none_or(|name| taken.contains(name))
        });
        let mut has_adapted = false;
        let mut files = Vec::new();
        for artifact in layout::files(&manifest) {
            let mut artifact = artifact.clone();
            let path = release.dist.join(&artifact.name);
            let mut content = Content::file(path, (artifact.sha256, artifact.size));
            if artifact.checksums.is_some() && !left_out.is_empty() {
                let names =
                    |line: &str| gone.iter().any(|file| line.ends_with(&format!(" {}", file.name)));
                content = edit(&content, |line| (!names(line)).then(|| line.to_owned()))?;
                (artifact.sha256, artifact.size) = (content.sha256, content.size);
            }
            if destination.has_own_installers && artifact.kind == Kind::INSTALLER {
                let own = destination.store.own_installer(release.manifest, content.to_vec()?);
                content = Content::bytes(own);
                has_adapted |= content.sha256 != artifact.sha256;
                (artifact.sha256, artifact.size) = (content.sha256, content.size);
            }
            let name = destination.store.name(&manifest, &artifact);
            files.push((PublishedFile::of(name, content, &artifact), artifact));
        }
        let is_whole = left_out.is_empty() && !has_adapted && manifest == *release.manifest;
        let manifest_content = if is_whole {
            Content::bytes(fs_err::read(release.dist.join(manifest::FILE_NAME))?)
        } else {
            for (_, packed) in &files {
                let same = manifest.artifacts.iter_mut().filter(|old| old.name == packed.name);
                same.for_each(|old| *old = packed.clone());
            }
            let served = |target: &_| files.iter().any(|(_, a)| a.target.as_ref() == Some(target));
            manifest.targets.retain(served);
            Content::bytes(manifest.to_json()?)
        };
        let mut contents = Self { manifest, manifest_content, files };
        contents.add_aliases()?;
        contents.check_names(release.manifest, &*destination.store)?;
        Ok(contents)
    }

    /// Clients drop a version's `+build` part, so its archives and checksums go by both names.
    fn add_aliases(&mut self) -> Result<()> {
        let version = &self.manifest.version;
        for (upload, artifact) in self.files.clone() {
            let Some(name) = layout::alias(&upload.name, version) else { continue };
            let content = match artifact.kind {
                _ if artifact.summed => upload.content,
                _ if artifact.checksums.is_some() => edit(&upload.content, |line| {
                    Some(layout::alias(line, version).unwrap_or_else(|| line.to_owned()))
                })?,
                _ => continue,
            };
            self.files.push((PublishedFile { name, content, life: upload.life }, artifact));
        }
        Ok(())
    }

    fn check_names(&self, whole: &Manifest, store: &dyn Store) -> Result<()> {
        let (names, mut seen) =
            (Vec::from_iter(self.files.iter().map(|(file, _)| &*file.name)), BTreeSet::new());
        match names.iter().find(|name| !seen.insert(**name)) {
            Some(name) => {
                let own = self.files.iter().filter(|it| it.0.name == *name).map(|it| &it.1.name);
                let own = crate::support::text::join(own, " and ");
                bail!(
                    "two files would both be {name} there, {own}; change a `name` or `name_template`"
                )
            }
            None => store.check_names(whole, &names),
        }
    }
}

/// Whether it is the source archive, an image's file, or one of `files` that is about no other. Each may
/// hold what a destination with `only` is not meant to get.
fn is_chosen_by_name(file: &Artifact) -> bool {
    [Kind::SOURCE, Kind::IMAGE_TARBALL].contains(&file.kind)
        || ([Kind::FILE, Kind::SBOM].contains(&file.kind) && file.of.is_none())
}

/// What `only` may call a file. Nothing for one that goes along with others.
fn names_for_only(file: &Artifact, version: &Version) -> Vec<String> {
    match file.bundle() {
        Some(bundle) => vec![bundle.group],
        None if !is_chosen_by_name(file) => Vec::new(),
        None if file.kind == Kind::SOURCE => vec!["source".to_owned()],
        None if file.kind == Kind::FILE => vec!["files".to_owned(), format!("files/{}", file.name)],
        None => {
            let image = file.name.split(&format!("-v{version}-")).next().unwrap_or_default();
            vec!["images".to_owned(), format!("images/{image}")]
        }
    }
}

/// The file names of the archives, packages and other files that `only` passes over.
pub fn left_out<'a>(manifest: &'a Manifest, only: &[At<String>]) -> Result<BTreeSet<&'a str>> {
    if only.is_empty() {
        return Ok(BTreeSet::new());
    }
    let mut choices = Vec::new();
    for file in &manifest.artifacts {
        choices.extend(
            names_for_only(file, &manifest.version)
                .into_iter()
                .map(|name| (name, file.name.as_str())),
        );
    }
    let mut left_out = BTreeSet::from_iter(choices.iter().map(|(_, file)| *file));
    for pattern in only {
        let glob = pattern.blame(glob(pattern))?;
        let mut taken = choices.iter().filter(|(name, _)| glob.is_match(name)).peekable();
        if taken.peek().is_none() {
            let names = BTreeSet::from_iter(choices.iter().map(|(name, _)| name));
            bail!(pattern.error(format_args!(
                "no archive or package `{pattern}`; {}",
                suggest(pattern, names)
            )));
        }
        for (_, file) in taken {
            left_out.remove(file);
        }
    }
    Ok(left_out)
}

/// Whether a destination with this `only` takes an archive, an image, or a package such as `acme.deb`.
pub fn takes(only: &[At<String>]) -> Result<impl Fn(&str) -> bool + use<>> {
    let patterns = only.iter().map(|it| it.blame(glob(it))).collect::<Result<Vec<_>>>()?;
    Ok(move |name: &str| patterns.is_empty() || patterns.iter().any(|it| it.is_match(name)))
}

/// Tells the names that the entry's `only` took when the version went out, and takes no longer.
pub fn dropped_from_only(
    settings: &Settings,
    published: &Manifest,
) -> Result<impl Fn(&str) -> bool + use<>> {
    let today = &settings.entry.only;
    let former = if today.is_empty() { None } else { settings.former_entry(published) };
    let took = takes(former.as_ref().map_or(today, |entry| &entry.only))?;
    let takes = takes(today)?;
    Ok(move |name: &str| took(name) && !takes(name))
}

/// A text file with lines changed or dropped.
fn edit(content: &Content, change: impl Fn(&str) -> Option<String>) -> Result<Content> {
    let text = String::from_utf8(content.to_vec()?)?;
    Ok(Content::bytes(text.lines().filter_map(change).map(|line| line + "\n").collect::<String>()))
}
