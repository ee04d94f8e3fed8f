//! Which files are a version's own, and go with it.

use anyhow::Result;

use super::store::Store;
use crate::destination::Change;
use crate::model::version::Version;
use crate::remote::layout::{self, StateFile};
use crate::sign::{self, provenance};

pub fn plan<'a>(store: &'a dyn Store, project: &str, version: &Version) -> Result<Change<'a>> {
    let Some(published) = store.published(project, version)? else {
        return store.delete(project, version, Vec::new());
    };
    let manifest = &published.manifest;
    let (lists, others): (Vec<_>, Vec<_>) = layout::files(manifest).partition(|it| it.covers_all());
    let mut signed = Vec::from_iter(lists.into_iter().map(|file| published.name(file)));
    // The manifest is last, so that a rerun can still read it.
    signed.extend([provenance::file_name(manifest), StateFile::Manifest.name(project, version)]);
    let signatures = signed.iter().flat_map(|name| sign::ENDINGS.map(|it| format!("{name}.{it}")));
    let mut names = Vec::from_iter(others.into_iter().map(|file| published.name(file)));
    names.extend(signatures.chain([StateFile::Yanked.name(project, version)]));
    names.extend(signed);
    store.delete(project, version, names)
}
