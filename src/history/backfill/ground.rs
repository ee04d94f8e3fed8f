//! What must hold of a published version before anything is added to it, or signed for it.

use anyhow::Result;
use rayon::prelude::*;

use crate::destination::files::{FileDestination, Signing};
use crate::history::audit::{
    self, AuditedProject, AuditedStore, ListedVersion, PublishedVersion, Versions,
};
use crate::model::version::Version;
use crate::remote::layout::StateFile;
use crate::remote::{Patience, layout};

/// Finishes what earlier runs have left half done, and waits for those that are at work.
pub fn settle(
    destination: &FileDestination,
    subject: &AuditedProject,
    versions: &[Versions],
) -> Result<()> {
    let (source, project) = (AuditedStore::new(&*destination.store, None, false), &subject.project);
    let listed = audit::listed_versions(&source, subject, versions)?;
    let ask = |ListedVersion { version, folder, tag, names, .. }: &ListedVersion| {
        let journal = StateFile::Rewrite.name(project, version);
        // A forge has listed each release's files already.
        let is_unsettled = match tag {
            Some(_) => names.iter().any(|name| *name == journal || layout::is_turn(name)),
            None => destination.version_in(folder, project, version).is_unsettled()?,
        };
        Ok(is_unsettled.then(|| version.clone()))
    };
    let unsettled: Vec<Option<Version>> = listed.par_iter().map(ask).collect::<Result<_>>()?;
    for version in unsettled.iter().flatten() {
        if let Some(folder) = destination.store.writable(version)? {
            destination.version_in(&folder, project, version).settle(Patience::Wait)?;
        }
    }
    Ok(())
}

/// Fails unless signatures may rest on what was read of the version.
pub fn require_known(signing: Signing, published: &PublishedVersion) -> Result<()> {
    let folder = &published.listed.folder;
    if let Some(manifest) = &published.manifest {
        return signing.require_manifest(folder, manifest);
    }
    published.sums.iter().try_for_each(|sums| signing.require(folder, &sums.name, &sums.bytes))?;
    let mut unsummed = published.files.iter().filter(|it| published.digests(it).next().is_none());
    unsummed.try_for_each(|file| signing.require_unsigned(folder, &file.name))
}
