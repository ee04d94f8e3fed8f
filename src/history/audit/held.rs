//! The files of one published version: by its manifest, or where another tool published it, by
//! their names.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;

use super::leads::Lead;
use super::names;
use super::source::Source;
use super::subject::Subject;
use crate::model::checksums;
use crate::model::manifest::{Algorithm, Artifact, Checksums, Format, Manifest};
use crate::model::target::Target;
use crate::remote::layout::Record;
use crate::remote::{Shelf, read_manifest};
use crate::support::digest::Digest;

#[derive(Clone)]
pub struct File {
    pub name: String,
    /// The name that all targets' archives of this kind share.
    pub archive: String,
    pub target: Target,
    pub format: Format,
    /// Its entry in the manifest.
    pub artifact: Option<Artifact>,
}

/// A checksum file that is there.
#[derive(Clone)]
pub struct Sums {
    pub name: String,
    pub about: Checksums,
    pub bytes: Vec<u8>,
    /// Digests in hex, by file name.
    lines: BTreeMap<String, String>,
}

/// What a store has of one version.
#[derive(Clone)]
pub struct Held {
    pub lead: Lead,
    pub manifest: Option<Manifest>,
    pub files: Vec<File>,
    pub sums: Vec<Sums>,
    /// The checksum files and manifest that should be there, and are not.
    pub lost: Vec<String>,
}

impl Held {
    /// `targets` are those to ask for by name where the server lists nothing.
    pub fn read(
        source: &Source,
        subject: &Subject,
        lead: Lead,
        targets: &[Target],
    ) -> Result<Self> {
        let (project, version) = (&subject.project, &lead.version);
        let name = Record::Manifest.name(project, version);
        let manifest =
            source.ask(&lead.shelf, &name, |shelf, _| read_manifest(shelf, project, version))?;
        let lost = Vec::from_iter((lead.indexed && manifest.is_none()).then_some(name));
        let mut held = Self { lead, manifest: None, files: Vec::new(), sums: Vec::new(), lost };
        match manifest {
            Some(manifest) => held.follow(source, manifest)?,
            None => held.recognise(source, subject, targets)?,
        }
        Ok(held)
    }

    fn follow(&mut self, source: &Source, manifest: Manifest) -> Result<()> {
        self.lead.version = manifest.version.clone();
        for artifact in &manifest.artifacts {
            if let Some((archive, target)) = artifact.archive.as_ref().zip(artifact.target.clone())
            {
                self.files.push(File {
                    name: artifact.name.clone(),
                    archive: archive.name.clone(),
                    format: archive.format,
                    artifact: Some(artifact.clone()),
                    target,
                });
            }
            let Some(about) = &artifact.checksums else { continue };
            let name = source.store.name(&manifest, artifact);
            match source.ask(&self.lead.shelf, &name, Shelf::read)? {
                Some(bytes) => self.sums.push(Sums::new(name, about.clone(), bytes)),
                None => self.lost.push(name),
            }
        }
        self.manifest = Some(manifest);
        Ok(())
    }

    fn recognise(&mut self, source: &Source, subject: &Subject, targets: &[Target]) -> Result<()> {
        let (Lead { version, shelf, .. }, listing) = (&self.lead, source.listing()?);
        let mut names: BTreeSet<String> = self.lead.names.iter().cloned().collect();
        if source.store.shared_folder().is_some() && !listing.whole {
            let pending = Record::Pending.name(&subject.project, version);
            if source.ask(shelf, &pending, Shelf::stat)?.is_some() {
                return Ok(());
            }
            for name in subject.guesses(version, targets) {
                if !names.contains(&name) && source.ask(shelf, &name, Shelf::stat)?.is_some() {
                    names.insert(name);
                }
            }
        }
        let file = |name: &String| {
            let planned = subject.templates.iter().find(|each| each.name(version) == *name);
            let planned =
                planned.map(|each| (each.archive.clone(), each.target.clone(), each.format));
            let parsed =
                || names::parse(name).map(|parts| (parts.archive, parts.target, parts.format));
            let (archive, target, format) = planned.or_else(parsed)?;
            Some(File { name: name.clone(), archive, target, format, artifact: None })
        };
        self.files = names.iter().filter_map(file).collect();
        for name in names.iter().filter(|name| names::is_checksums(name)) {
            let Some(bytes) = source.ask(shelf, name, Shelf::read)? else { continue };
            let beside = self.files.iter().find(|f| name.starts_with(&format!("{}.", f.name)));
            let algorithm = match name.to_lowercase() {
                name if name.contains("b3sums") || name.contains("blake3") => Algorithm::Blake3,
                _ if checksums::lines(&bytes).iter().any(|(_, hex)| hex.len() == 128) => {
                    Algorithm::Sha512
                }
                _ => Algorithm::Sha256,
            };
            let about = Checksums::new(algorithm, beside.map(|file| file.name.clone()));
            let sums = Sums::new(name.clone(), about, bytes);
            // Other projects in the same folder may have a version of this number.
            if self.files.iter().any(|file| sums.lines.contains_key(&file.name)) {
                self.sums.push(sums);
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.manifest.is_none() && self.files.is_empty()
    }

    /// Each SHA-256 that the file is said to have, and the name of who says so.
    pub fn digests<'a>(&'a self, file: &'a File) -> impl Iterator<Item = (Digest, &'a str)> {
        let sums = self.sums.iter().filter(|sums| sums.about.algorithm == Algorithm::Sha256);
        let listed = sums.filter_map(|s| Some((s.lines.get(&file.name)?.parse().ok()?, &*s.name)));
        file.artifact.iter().map(|artifact| (artifact.sha256, "the manifest")).chain(listed)
    }

    /// The version's archives that should be there for `target`, and were never published.
    pub fn lacking(&self, subject: &Subject, target: &Target) -> BTreeSet<&str> {
        if self.manifest.as_ref().is_some_and(|manifest| manifest.targets.contains(target)) {
            return BTreeSet::new();
        }
        let systems = |archive: Option<&str>| -> BTreeSet<&str> {
            let files = self.files.iter().filter(|file| archive.is_none_or(|a| a == file.archive));
            files.map(|file| file.target.os()).collect()
        };
        // Unless release.yaml says, an archive that only some systems have is meant only for those.
        let is_meant = |archive: &&str| {
            subject.makes(archive, target).unwrap_or_else(|| {
                let own = systems(Some(archive));
                own.contains(target.os()) || own == systems(None)
            })
        };
        let has = |name: &str| self.files.iter().any(|f| f.archive == name && f.target == *target);
        let archives = self.files.iter().map(|file| file.archive.as_str());
        archives.filter(|archive| !has(archive)).filter(is_meant).collect()
    }

    /// The published archive that a new one for `target` should be most like.
    pub fn model(&self, archive: &str, target: &Target) -> Option<&File> {
        let distance = |file: &&File| {
            let other = &file.target;
            (
                other.os() != target.os(),
                other.exe() != target.exe(),
                other.flavour() != target.flavour(),
            )
        };
        self.files.iter().filter(|file| file.archive == archive).min_by_key(distance)
    }

    /// The name and format that an archive for `target` would have, in this version's own style.
    pub fn name_for(
        &self,
        subject: &Subject,
        archive: &str,
        target: &Target,
    ) -> Option<(String, Format)> {
        let (model, version) = (self.model(archive, target)?, &self.lead.version);
        let planned = subject.template(archive, target);
        let same_style = subject.template(archive, &model.target).map(|each| each.name(version));
        if let Some(planned) = planned.filter(|_| same_style.as_ref() == Some(&model.name)) {
            return Some((planned.name(version), planned.format));
        }
        let format = match planned {
            _ if model.target.exe() == target.exe() || model.format == Format::Binary => {
                model.format
            }
            Some(planned) => planned.format,
            None => model.format,
        };
        let others: Vec<&str> = self.files.iter().map(|file| file.name.as_str()).collect();
        let stem = names::respell(&model.name, target, &others)?;
        let own = model
            .name
            .rfind('.')
            .map(|dot| &model.name[dot..])
            .filter(|end| format == model.format && [".tgz", ".txz", ".tzst"].contains(end));
        Some((stem + own.unwrap_or(&format.extension(target)), format))
    }
}

impl Sums {
    fn new(name: String, about: Checksums, bytes: Vec<u8>) -> Self {
        // The file beside one archive may hold nothing but its digest.
        let named = |(name, hex)| (about.of.clone().unwrap_or(name), hex);
        let lines = checksums::lines(&bytes).into_iter().map(named).collect();
        Self { name, about, bytes, lines }
    }
}
