//! Whether a destination's `url` serves what the destination holds.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::store::Store;
use super::transfer::check_public;
use crate::model::current::Standing;
use crate::model::manifest::Manifest;
use crate::remote::Folder;
use crate::remote::layout::{self, StateFile};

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

fn check_bytes(public: &Folder, name: &str, stored: &[u8]) -> Result<()> {
    check_public(public, name, None)?;
    ensure!(
        public.read(name)?.as_deref() == Some(stored),
        "{} serves another {name} than was uploaded; purge its cache",
        public.place()
    );
    Ok(())
}
