//! The files of dist/ that one destination gets, under the names that they have there.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};

use super::Job;
use super::site::Site;
use crate::error::suggest;
use crate::http::Content;
use crate::manifest::{self, Artifact, Kind, Manifest};
use crate::pattern::glob;
use crate::store::{Life, Store, layout};

/// A file to be at a destination.
#[derive(Clone)]
pub struct Upload {
    pub name: String,
    pub content: Content,
    pub life: Life,
}

pub struct Parcel {
    /// dist/'s, less the archives that this destination doesn't take.
    pub manifest: Manifest,
    pub manifest_content: Content,
    /// Each with its entry in the manifest.
    pub files: Vec<(Upload, Artifact)>,
}

impl Parcel {
    pub fn pack(job: &Job, site: &Site) -> Result<Self> {
        let left_out = left_out(job.manifest, site)?;
        let mut manifest = job.manifest.clone();
        let is_left_out =
            |file: &Artifact| file.archive_file().is_some_and(|of| left_out.contains(of));
        let gone: Vec<Artifact> =
            manifest.artifacts.extract_if(.., |file| is_left_out(file)).collect();
        if !takes_main_archive(job, &manifest) {
            manifest.artifacts.retain(|artifact| artifact.kind != Kind::INSTALLER);
        }
        let mut files = Vec::new();
        for artifact in layout::files(&manifest) {
            let mut artifact = artifact.clone();
            let path = job.dist.join(&artifact.name);
            let mut content = Content::file(path, (artifact.sha256, artifact.size));
            if artifact.kind == Kind::CHECKSUMS && !left_out.is_empty() {
                let names =
                    |line: &str| gone.iter().any(|file| line.ends_with(&format!(" {}", file.name)));
                content = edit(&content, |line| (!names(line)).then(|| line.to_owned()))?;
                (artifact.sha256, artifact.size) = (content.sha256, content.size);
            }
            let name = site.store.name(&manifest, &artifact);
            let life = if artifact.kind == Kind::CHECKSUMS { Life::Changing } else { Life::Fixed };
            files.push((Upload { name, content, life }, artifact));
        }
        let manifest_content = if left_out.is_empty() {
            Content::bytes(fs_err::read(job.dist.join(manifest::FILE_NAME))?)
        } else {
            for (_, packed) in &files {
                let same = manifest.artifacts.iter_mut().filter(|old| old.name == packed.name);
                same.for_each(|old| *old = packed.clone());
            }
            let served = |target: &_| files.iter().any(|(_, a)| a.target.as_ref() == Some(target));
            manifest.targets.retain(served);
            Content::bytes(manifest.to_json()?)
        };
        let mut parcel = Self { manifest, manifest_content, files };
        parcel.add_aliases()?;
        parcel.check_names(job.manifest, site)?;
        Ok(parcel)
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
            self.files.push((Upload { name, content, life: upload.life }, artifact));
        }
        Ok(())
    }

    fn check_names(&self, whole: &Manifest, site: &Site) -> Result<()> {
        let mut pointers = vec![layout::latest(&site.project)];
        pointers.extend(layout::pointers(whole).map(|file| file.name.clone()));
        let mut seen = BTreeSet::new();
        for (Upload { name, .. }, _) in &self.files {
            ensure!(seen.insert(name), "two files would both be {name}; change a `name_template`");
            match site.store {
                Store::Flat(_) => ensure!(
                    layout::holds_version(name, &self.manifest.version),
                    "{name} has no version in its name, so the next release could not lie beside \
                     it; add `{{{{ version }}}}` to its `name_template`"
                ),
                Store::Forge(_) => ensure!(
                    name.chars().all(|c| c.is_ascii_alphanumeric() || "._+-".contains(c))
                        && name.trim_matches('.') == name,
                    "a forge would rename {name:?}; keep to letters, digits and `._+-`, with no \
                     `.` at either end"
                ),
            }
        }
        for (old, new) in &site.rename {
            if !pointers.contains(old) {
                bail!(
                    new.error(format_args!("`{old}` is no pointer; {}", suggest(old, &pointers)))
                );
            }
            let taken = pointers.iter().any(|other| other != old && site.pointer(other) == **new);
            if taken || seen.contains(&new.value) {
                bail!(new.error(format_args!("`{new}` is taken; choose another name")));
            }
        }
        Ok(())
    }
}

/// Whether `only` has kept the archive that the installers look for.
fn takes_main_archive(job: &Job, kept: &Manifest) -> bool {
    let main = job.manifest.main_archive(job.scope.config.installers.archive.as_deref());
    main.is_none_or(|main| kept.archives().any(|(_, archive)| archive.name == main))
}

/// The file names of the archives that `only` passes over.
pub fn left_out<'a>(manifest: &'a Manifest, site: &Site) -> Result<BTreeSet<&'a str>> {
    let only = &site.entry.only;
    let archives = || manifest.archives().filter(|_| !only.is_empty());
    let mut names: BTreeSet<&str> = archives().map(|(file, _)| file.name.as_str()).collect();
    for pattern in only {
        let glob = pattern.blame(glob(pattern))?;
        let mut taken = archives().filter(|(_, archive)| glob.is_match(&archive.name)).peekable();
        if taken.peek().is_none() {
            let choices: BTreeSet<_> = archives().map(|(_, archive)| &archive.name).collect();
            bail!(
                pattern
                    .error(format_args!("no archive `{pattern}`; {}", suggest(pattern, choices)))
            );
        }
        for (file, _) in taken {
            names.remove(file.name.as_str());
        }
    }
    Ok(names)
}

/// A text file with lines changed or dropped.
fn edit(content: &Content, change: impl Fn(&str) -> Option<String>) -> Result<Content> {
    let text = String::from_utf8(content.to_vec()?)?;
    Ok(Content::bytes(text.lines().filter_map(change).map(|line| line + "\n").collect::<String>()))
}
