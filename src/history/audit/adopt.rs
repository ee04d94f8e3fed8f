//! The manifest of a version that another tool published, made by reading its files.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::check;
use super::published::{PublishedArchive, PublishedVersion};
use super::subject::AuditedProject;
use super::unpack::{self, Nature, UnpackedFile};
use crate::model::manifest::{self, Algorithm, Archive, Artifact, Binary, Kind, Manifest, Role};
use crate::model::more_digests::more_digests;
use crate::remote::layout;
use crate::support::digest::Digest;

/// Downloads an archive into `dir`, checks its digest, and opens it.
pub fn open(
    published: &PublishedVersion,
    file: &PublishedArchive,
    dir: &Path,
) -> Result<(std::path::PathBuf, Vec<UnpackedFile>)> {
    let (name, path) = (&file.name, dir.join("archive").join(&file.name));
    ensure!(published.listed.folder.save(name, u64::MAX, &path)?, "{name} is missing");
    let (digest, size) = Digest::of_file(&path)?;
    check::compare(published, file, Some(digest), Some(size))
        .with_context(|| format!("{name} is wrong"))?;
    let members = unpack::members(&path, file, &dir.join("members"))?;
    Ok((path, members))
}

/// Fails if an archive differs from its checksum or is for another platform: a manifest vouches
/// for what it lists.
pub fn manifest(subject: &AuditedProject, published: &PublishedVersion) -> Result<Manifest> {
    let version = &published.listed.version;
    ensure!(
        !published.files.is_empty(),
        "no file of it is named like an archive for a known target"
    );
    let algorithms: Vec<Algorithm> =
        published.sums.iter().map(|sums| sums.about.algorithm).collect();
    let described = published.files.par_iter().map(|file| describe(published, file, &algorithms));
    let mut artifacts: Vec<Artifact> = described.collect::<Result<_>>()?;
    // In a folder, a file without the version in its name is shared with other versions.
    let is_own =
        |name: &str| published.listed.tag.is_some() || layout::holds_version(name, version);
    for sums in published.sums.iter().filter(|sums| is_own(&sums.name)) {
        let of = published.files.iter().find(|file| Some(&file.name) == sums.about.of.as_ref());
        let bytes = (Digest::of(&sums.bytes), sums.bytes.len() as u64);
        artifacts.push(Artifact {
            checksums: Some(sums.about.clone()),
            role: if sums.about.of.is_none() { Role::Aggregate } else { Role::Fixed },
            of: sums.about.of.clone(),
            target: of.map(|file| file.target.clone()),
            ..Artifact::new(&sums.name, Kind::CHECKSUMS, bytes)
        });
    }
    artifacts.sort_by(|a, b| a.name.cmp(&b.name));
    let mut targets: Vec<_> = published.files.iter().map(|file| file.target.clone()).collect();
    targets.sort();
    targets.dedup();
    // A target that has only some of the archives stays a gap.
    targets.retain(|target| published.lacking(subject, target).is_empty());
    let tag = subject.tags.iter().find(|(tagged, _)| tagged == version).map(|(_, tag)| tag);
    Ok(Manifest {
        schema: manifest::SCHEMA,
        project: subject.project.clone(),
        version: version.clone(),
        snapshot: false,
        tag: tag.or(published.listed.tag.as_ref()).cloned(),
        commit: None,
        dirty: false,
        supplied: Default::default(),
        timestamp: 0,
        config_digest: Manifest::no_config(),
        targets,
        complete: true,
        installers_archive: None,
        artifacts,
        unknown: Default::default(),
    })
}

fn describe(
    published: &PublishedVersion,
    file: &PublishedArchive,
    algorithms: &[Algorithm],
) -> Result<Artifact> {
    let dir = tempfile::tempdir()?;
    let (path, members) = open(published, file, dir.path())?;
    unpack::check(&members, file).with_context(|| format!("{} is wrong", file.name))?;
    let mut binaries = Vec::new();
    for member in &members {
        let Nature::Program(found) = &member.nature else { continue };
        let (sha256, size) = Digest::of_file(&member.copy)?;
        binaries.push(Binary {
            name: member.program_name(file),
            path: member.path.clone(),
            size,
            sha256,
            sha256_before_hooks: None,
            toolchain: "unknown".into(),
            cargo_version: None,
            module_version: None,
            version_confirmed: false,
            debian: None,
            found: (**found).clone(),
            unknown: Default::default(),
        });
    }
    let (sha512, blake3) = more_digests(&path, algorithms)?;
    Ok(Artifact {
        target: Some(file.target.clone()),
        archive: Some(Archive::new(&file.archive, file.archive_format()?, binaries)),
        summed: true,
        sha512,
        blake3,
        ..Artifact::new(&file.name, Kind::ARCHIVE, Digest::of_file(&path)?)
    })
}
