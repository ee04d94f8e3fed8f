//! Whether the addresses that users are given serve what a destination holds.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::store::Store;
use super::transfer::check_public;
use crate::model::current::Standing;
use crate::model::manifest::Manifest;
use crate::remote::layout::{self, StateFile, VERSION_HOLE};
use crate::remote::{Folder, Web};

/// The first file that users would miss there, and each pointer that is out of date there. One cause,
/// such as a bucket's policy, usually holds back all the files.
pub fn problems(
    store: &dyn Store,
    public: &Folder,
    versions: &[(&Manifest, Standing)],
) -> Result<Vec<String>> {
    let Some(folder) = store.shared_folder() else { return Ok(Vec::new()) };
    let mut files = Vec::new();
    let mut pointers = Vec::new();
    for (manifest, _) in versions.iter().filter(|(_, standing)| *standing == Standing::Stands) {
        files.push((StateFile::Manifest.name(&manifest.project, &manifest.version), None));
        files.extend(layout::files(manifest).map(|it| (store.name(manifest, it), Some(it.size))));
        pointers.extend(store.pointer_names(manifest));
    }
    pointers.sort();
    pointers.dedup();

    let served = files.par_iter().try_for_each(|(name, size)| {
        let Err(error) = check_public(public, name, *size) else { return Ok(()) };
        // What is wrong at the destination itself is reported with its version.
        let stored = folder.stat(name)?.and_then(|file| file.size);
        if stored.is_some() && (size.is_none() || stored == *size) { Err(error) } else { Ok(()) }
    });
    if let Err(error) = served {
        return Ok(vec![format!("{error:#}")]);
    }
    let mut problems = Vec::new();
    for name in pointers {
        let Some(stored) = folder.read(&name)? else { continue };
        if let Err(error) = check_bytes(public, &name, &stored) {
            problems.push(format!("{error:#}"));
        }
    }
    Ok(problems)
}

/// Installers start with a version's manifest, so that of the highest stable one must be at `url`.
pub fn installers_problem(url: &str, versions: &[(&Manifest, Standing)]) -> Result<Option<String>> {
    let standing = versions.iter().filter(|(_, standing)| *standing == Standing::Stands);
    let stable = standing.map(|(manifest, _)| manifest).filter(|it| it.version.pre.is_empty());
    let Some(Manifest { project, version, .. }) = stable.max_by_key(|it| &it.version) else {
        return Ok(None);
    };
    let url = url.replace(VERSION_HOLE, &version.to_string());
    let name = StateFile::Manifest.name(project, version);
    let is_missing = Folder::new(Web::anonymous(&url)?).stat(&name)?.is_none();
    Ok(is_missing
        .then(|| format!("the installers find no {name} at {url}; check `installers.base_url`")))
}

fn check_bytes(public: &Folder, name: &str, stored: &[u8]) -> Result<()> {
    check_public(public, name, None)?;
    ensure!(
        public.read(name)?.as_deref() == Some(stored),
        "{} serves another {name} than was uploaded; purge its cache",
        public.place()
    );
    Ok(())
}
