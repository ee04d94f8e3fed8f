//! The release's folder: crossdock's files in it, and nobody else's.
//!
//! While a run is under way the manifest is gone and a journal stands in its place, naming every
//! file that is crossdock's. So the folder either matches its manifest or has none, and the next
//! run knows what it may remove, even after a crash.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use anyhow::{Context, Result, anyhow};

use crate::engine::cache::Blob;
use crate::model::manifest::{self, Artifact, JOURNAL, Manifest};
use crate::support::digest::Digest;
use crate::support::error::usage;
use crate::support::files::{self, TEMP_PREFIX, is_inside, shown, slashed};
use crate::support::process::locked;
use crate::support::text::backslashed;
use crate::support::ui;

/// The manifest that the folder had, while other parts are merged into it.
pub const OWN_PART: &str = ".crossdock-part";

pub struct Dist {
    pub dir: PathBuf,
    /// The names that are ours, and the journal that lists them.
    owned: Mutex<(HashSet<String>, fs_err::File)>,
    /// Two checkouts may share the folder. Not every file system can lock one.
    _lock: Option<std::fs::File>,
}

impl Dist {
    /// Starts a run that will write `planned`, among others. `remembered` is what was last written
    /// here, which tells crossdock's files from others' if somebody has deleted the manifest.
    pub fn open(dir: &Path, planned: &[String], remembered: &[(String, Digest)]) -> Result<Self> {
        let unwritable = |error: anyhow::Error| {
            anyhow!("{error:#}; see to that, or choose another folder with --out")
        };
        fs_err::create_dir_all(dir).map_err(|error| unwritable(error.into()))?;
        let _lock = lock(dir);
        let (manifest_path, journal_path) = (dir.join(manifest::FILE_NAME), dir.join(JOURNAL));
        let mut owned = listed(dir).map_err(|error| {
            usage(format!("{error:#}; remove it, or choose another folder with --out"))
        })?;
        if !manifest_path.exists() {
            let is_there = |(name, digest): &&(String, Digest)| {
                !owned.contains(name)
                    && Digest::of_file(&dir.join(name)).is_ok_and(|(there, _)| there == *digest)
            };
            let found =
                Vec::from_iter(remembered.iter().filter(is_there).map(|(name, _)| name.clone()));
            owned.extend(found);
        }
        planned
            .iter()
            .filter(|name| !owned.contains(*name))
            .try_for_each(|name| refuse_if_present(&dir.join(name)))?;
        owned.extend(planned.iter().cloned());
        files::write(
            &journal_path,
            owned.iter().map(|name| format!("{name}\n")).collect::<String>(),
        )
        .map_err(unwritable)?;
        if manifest_path.exists() {
            fs_err::remove_file(manifest_path)?;
        }
        let journal = fs_err::OpenOptions::new().append(true).open(journal_path)?;
        Ok(Self { dir: dir.to_owned(), owned: Mutex::new((owned, journal)), _lock })
    }

    /// Makes `name` ours, unless somebody else's file has it, and returns its path.
    pub fn claim(&self, name: &str) -> Result<PathBuf> {
        let (path, (owned, journal)) = (self.dir.join(name), &mut *locked(&self.owned));
        if !owned.contains(name) {
            refuse_if_present(&path)?;
            journal.write_all(format!("{name}\n").as_bytes())?;
            owned.insert(name.to_owned());
        }
        Ok(path)
    }

    /// Has git overlook our files until the release is done, or Go would call it `+dirty`.
    pub fn hide_from_git(&self) -> Result<()> {
        // One of the user's own stays as it is.
        let Ok(path) = self.claim(".gitignore") else { return Ok(()) };
        let line = |name: &String| format!("/{}\n", backslashed(name, |c| "\\*?[ ".contains(c)));
        let names = String::from_iter(locked(&self.owned).0.iter().map(line));
        files::write(
            &path,
            format!(".crossdock-*\n/images/*/blobs/\n/images/*/oci-layout\n{names}"),
        )
    }

    /// Writes a small file, unless it is there already.
    pub fn put(&self, name: &str, kind: manifest::Kind, bytes: &[u8]) -> Result<Artifact> {
        let path = self.claim(name)?;
        if !std::fs::read(&path).is_ok_and(|old| old == bytes) {
            files::write(&path, bytes)?;
        }
        Ok(Artifact::new(name, kind, (Digest::of(bytes), bytes.len() as u64)))
    }

    /// Streams a file whose name, below `folder`, follows from its digest.
    pub fn put_by_digest(
        &self,
        folder: &str,
        fill: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<Blob> {
        let temp = files::temp_in(&self.dir)?;
        let (digest, size) = files::fill_file(&temp, |out| Digest::of_written(out, fill))
            .with_context(|| format!("cannot write in {}", shown(&self.dir)))?;
        let path = self.claim(&format!("{folder}/{digest}"))?;
        fs_err::create_dir_all(self.dir.join(folder))?;
        files::persist(temp, &path)?;
        Ok(Blob { path, digest, size })
    }

    /// Removes what earlier runs left, then writes the manifest.
    pub fn finish(self, manifest: &Manifest) -> Result<()> {
        let (owned, journal) =
            self.owned.into_inner().unwrap_or_else(std::sync::PoisonError::into_inner);
        drop(journal);
        let kept: HashSet<&str> =
            manifest.artifacts.iter().map(|artifact| artifact.name.as_str()).collect();
        let mut foreign = Vec::new();
        for name in list(&self.dir, |folder| {
            owned.iter().any(|name| name.starts_with(&format!("{folder}/")))
        })? {
            if is_temp(&name) || (owned.contains(&name) && !kept.contains(name.as_str())) {
                fs_err::remove_file(self.dir.join(&name))?;
                // Only a folder that this left empty goes with it.
                let mut folders =
                    Path::new(&name).ancestors().skip(1).filter(|folder| *folder != Path::new(""));
                let _ = folders.try_for_each(|folder| std::fs::remove_dir(self.dir.join(folder)));
            } else if !kept.contains(name.as_str()) && !is_leftover(&name) {
                foreign.push(name);
            }
        }
        if let Some(first) = foreign.first() {
            let dir = shown(&self.dir);
            ui::warn(format_args!(
                "{dir} also holds what crossdock didn't write, such as {first}; that is left alone and is no part of the release"
            ));
        }
        files::write(&self.dir.join(manifest::FILE_NAME), manifest.to_json()?)?;
        if self.dir.join(OWN_PART).exists() {
            fs_err::remove_file(self.dir.join(OWN_PART))?;
        }
        Ok(fs_err::remove_file(self.dir.join(JOURNAL))?)
    }
}

fn lock(dir: &Path) -> Option<std::fs::File> {
    if cfg!(windows) {
        // It locks only files, and dist/ holds none but the release's.
        let place = Digest::of(std::fs::canonicalize(dir).ok()?.as_os_str().as_encoded_bytes());
        files::lock(&std::env::temp_dir().join(format!("crossdock-{place}.lock")), &shown(dir)).ok()
    } else {
        files::take_turn(std::fs::File::open(dir).ok()?, &shown(dir)).ok()
    }
}

/// The names in the folder's journal and manifest.
fn listed(dir: &Path) -> Result<HashSet<String>> {
    let journal = std::fs::read_to_string(dir.join(JOURNAL)).unwrap_or_default();
    let mut names: HashSet<String> =
        journal.lines().filter(|name| is_inside(name)).map(String::from).collect();
    if dir.join(manifest::FILE_NAME).exists() {
        names.extend(Manifest::load(dir)?.artifacts.into_iter().map(|artifact| artifact.name));
    }
    Ok(names)
}

/// Tells the paths that an earlier run wrote in `dir`.
pub fn written_in(dir: &Path) -> impl Fn(&Path) -> bool + use<> {
    let (dir, names) = (dir.to_owned(), OnceLock::new());
    move |path| {
        path.strip_prefix(&dir).map(slashed).is_ok_and(|name| {
            name == manifest::FILE_NAME
                || is_leftover(&name)
                || names.get_or_init(|| listed(&dir).unwrap_or_default()).contains(&name)
        })
    }
}

fn is_temp(name: &str) -> bool {
    name.rsplit('/').next().is_some_and(|base| base.starts_with(TEMP_PREFIX))
}

/// Whether it is what a run leaves beside a whole release, if it is killed as it starts or ends.
pub fn is_leftover(name: &str) -> bool {
    name == JOURNAL || name == OWN_PART || is_temp(name)
}

fn refuse_if_present(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        return Err(usage(format!(
            "{} is in the way, and crossdock didn't write it; move it, or choose another folder with --out",
            shown(path)
        )));
    }
    Ok(())
}

/// The names below `dir`. A folder that `enter` declines is listed, not entered; links never are.
pub fn list(dir: &Path, enter: impl Fn(&str) -> bool) -> Result<Vec<String>> {
    let (mut names, mut walk) =
        (Vec::new(), walkdir::WalkDir::new(dir).min_depth(1).sort_by_file_name().into_iter());
    while let Some(entry) = walk.next() {
        let entry = entry?;
        let name = slashed(entry.path().strip_prefix(dir)?);
        if !entry.file_type().is_dir() {
            names.push(name);
        } else if !enter(&name) {
            names.push(name + "/");
            walk.skip_current_dir();
        }
    }
    Ok(names)
}
