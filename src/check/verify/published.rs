//! Checks a published version as a user finds it: its files, its signatures and what leads to it.

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use super::Problem;
use crate::destination::files::{Published, Store};
use crate::model::manifest::{Artifact, Manifest};
use crate::model::version::Version;
use crate::remote::Folder;
use crate::remote::layout::{self, StateFile};
use crate::sign::Signer;

/// Without a version: the latest, or where none is stable, the highest.
pub fn find(store: &dyn Store, project: &str, version: Option<&Version>) -> Result<Published> {
    let place = store.place();
    let version = match version {
        Some(version) => Some(version.clone()),
        None => match store.latest(project)? {
            None => store.versions(project)?.into_iter().next().map(|it| it.version),
            latest => latest,
        },
    };
    let version = version.with_context(|| format!("{place} has no version of {project}"))?;
    store.published(project, &version)?.with_context(|| {
        let name = StateFile::Manifest.name(project, &version);
        format!("{project} {version} is not published at {place}: there is no {name}")
    })
}

pub fn check(store: &dyn Store, published: &Published, signers: &[Signer]) -> Vec<Problem> {
    let Published { manifest, folder, .. } = published;
    let Manifest { project, version, .. } = manifest;
    let problem = |name: &str, result: Result<()>| {
        result.err().map(|error| Problem { name: name.to_owned(), problem: format!("{error:#}") })
    };
    let files: Vec<_> = layout::files(manifest).map(|file| (published.name(file), file)).collect();
    let check = |(name, artifact): &(String, &Artifact)| {
        let alias = layout::alias(name, version).filter(|_| artifact.summed);
        let alias = alias.and_then(|alias| problem(&alias, same(folder, &alias, artifact)));
        [problem(name, download(folder, name, artifact, manifest)), alias]
    };
    let mut problems: Vec<Problem> = files.par_iter().flat_map_iter(check).flatten().collect();

    let lists = files.iter().filter(|(_, file)| file.covers_all());
    // No manifest lists the provenance, and some servers refuse a name that they don't have.
    let provenance = Some(crate::sign::provenance::file_name(manifest))
        .filter(|name| !signers.is_empty() && matches!(folder.stat(name), Ok(Some(_))));
    let lists = lists.map(|(name, _)| name.clone()).chain(provenance);
    for name in lists.chain([StateFile::Manifest.name(project, version)]) {
        for signer in signers {
            problems.extend(problem(&signer.signature_name(&name), signed(folder, &name, signer)));
        }
    }
    problems.extend(
        store.verify(manifest).into_iter().filter_map(|(name, result)| problem(&name, result)),
    );
    problems
}

fn download(folder: &Folder, name: &str, artifact: &Artifact, manifest: &Manifest) -> Result<()> {
    let dir = tempfile::tempdir()?;
    ensure!(folder.save(name, artifact.size, &dir.path().join(&artifact.name))?, "it is missing");
    super::file(dir.path(), artifact, manifest)
}

fn same(folder: &Folder, name: &str, artifact: &Artifact) -> Result<()> {
    let (digest, _) = folder.digest(name)?.context("it is missing")?;
    ensure!(digest == artifact.sha256, "it differs from {}", artifact.name);
    Ok(())
}

fn signed(folder: &Folder, name: &str, signer: &Signer) -> Result<()> {
    let signature = folder.read(&signer.signature_name(name))?.context("it is missing")?;
    let bytes = folder.read(name)?.with_context(|| format!("{name} is missing"))?;
    signer.check_with_former(&bytes, &signature)
}
