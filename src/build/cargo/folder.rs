//! Cargo's target folder, which crossdock keeps between releases without knowing what is where.
//!
//! After each call of Cargo, the folder is sealed: every file in it is listed with its digest. It is
//! used again only if all those files are as they were, and otherwise thrown away. Cargo goes by
//! file times, which a cache does not keep, so before each call every file gets the present time.
//! Cargo then takes all of it for fresh, and `units.rs` has it clean what is not.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use filetime::FileTime;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::units::Units;
use crate::engine::cache::{Blob, Cache, Stamp, read_checked, write_checked};
use crate::facts::search::has_executable_bit;
use crate::support::digest::Digest;
use crate::support::files::{self, slashed};

/// The file beside the folder that lists it.
const SEAL: &str = "seal";
/// As the Cache Directory Tagging Specification has it.
const CACHE_MARK: &str = "Signature: 8a477f597d28d172789f06886806bc55\n";
/// Each program is searched for each former place.
const MOST_PLACES: usize = 200;
/// A larger file is not read as text.
const LARGEST_TEXT: u64 = 16 << 20;

#[derive(Default, Serialize, Deserialize)]
pub struct TargetFolder {
    dir: PathBuf,
    /// The folders in which parts of it were built, and the checkouts that they were built from.
    pub former_places: BTreeSet<String>,
    checkout: PathBuf,
    entries: BTreeMap<String, SealedEntry>,
    /// What each program added when it was first built here. Cargo never removes what an old
    /// dependency or setting left, so a folder of twice this size is thrown away.
    needed_bytes: u64,
    /// The ids of those programs.
    measured: BTreeSet<String>,
    pub units: Units,
}

#[derive(Serialize, Deserialize)]
enum SealedEntry {
    Folder,
    Link(PathBuf),
    File { digest: Digest, size: u64, is_executable: bool, stamp: Stamp },
}

impl SealedEntry {
    fn digest(&self) -> Option<Digest> {
        match self {
            Self::File { digest, .. } => Some(*digest),
            _ => None,
        }
    }
}

impl TargetFolder {
    /// The folder as it was last sealed, or else an empty one.
    pub fn open(dir: &Path, checkout: &Path) -> Result<Self> {
        let sealed: Option<Self> = read_checked(&dir.with_file_name(SEAL));
        let mut folder = sealed.unwrap_or_default();
        let old_dir = std::mem::replace(&mut folder.dir, dir.to_owned());
        let old_checkout = std::mem::replace(&mut folder.checkout, checkout.to_owned());
        let is_overgrown =
            folder.bytes() > 2 * folder.needed_bytes || folder.former_places.len() > MOST_PLACES;
        if folder.entries.is_empty() || is_overgrown || folder.restore(&old_dir).is_err() {
            folder.empty()?;
            return Ok(folder);
        }
        if !old_dir.starts_with(&old_checkout) {
            folder.former_places.insert(old_dir.display().to_string());
        }
        folder.former_places.insert(old_checkout.display().to_string());
        folder
            .former_places
            .retain(|place| Path::new(place) != dir && Path::new(place) != checkout);
        Ok(folder)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn empty(&mut self) -> Result<()> {
        *self = Self { dir: self.dir.clone(), checkout: self.checkout.clone(), ..Self::default() };
        files::reset_dir(&self.dir.with_file_name(""))?;
        // Cargo cleans only a folder with this mark, and leaves none where cargo-zigbuild came first.
        files::write(&self.dir.join("CACHEDIR.TAG"), CACHE_MARK)
    }

    pub fn bytes(&self) -> u64 {
        let size = |entry: &SealedEntry| match entry {
            SealedEntry::File { size, .. } => *size,
            _ => 0,
        };
        self.entries.values().map(size).sum()
    }

    /// Undoes what a killed build or a trip through a cache did. Fails if a file is lost or changed.
    fn restore(&mut self, old_dir: &Path) -> Result<()> {
        for found in WalkDir::new(&self.dir).min_depth(1).contents_first(true) {
            let found = found?;
            match self.entries.get(&self.name(found.path())?) {
                Some(SealedEntry::Folder) => {}
                Some(SealedEntry::File { .. }) if found.file_type().is_file() => {}
                _ if found.file_type().is_dir() => fs_err::remove_dir(found.path())?,
                _ => fs_err::remove_file(found.path())?,
            }
        }
        let old_text = old_dir.to_string_lossy();
        let new_text = self.dir.to_string_lossy();
        for (name, entry) in &mut self.entries {
            let path = self.dir.join(name);
            match entry {
                SealedEntry::Folder => fs_err::create_dir_all(path)?,
                SealedEntry::Link(target) => {
                    if let Ok(below) = target.strip_prefix(old_dir) {
                        *target = self.dir.join(below);
                    }
                    files::symlink(target, &path)?;
                }
                SealedEntry::File { digest, is_executable, stamp, .. } => {
                    if Stamp::of(&path)? == *stamp && old_dir == self.dir {
                        continue;
                    }
                    ensure!(Digest::of_file(&path)?.0 == *digest, "{name} has changed");
                    // Build scripts tell one another, and the linker, where their files are.
                    let text = if old_dir == self.dir { None } else { read_text(&path) };
                    if let Some(text) = text.filter(|text| text.contains(&*old_text)) {
                        let moved = text.replace(&*old_text, &new_text);
                        *digest = Digest::of(&moved);
                        files::write(&path, moved)?;
                    }
                    files::set_mode(&path, if *is_executable { 0o755 } else { 0o644 })?;
                }
            }
        }
        Ok(())
    }

    /// Puts a program back where Cargo left it.
    pub fn put_back(&mut self, cache: &Cache, program: &Blob, names: &[String]) -> Result<()> {
        for name in names {
            let path = self.dir.join(name);
            cache.copy_out(program, &path)?;
            files::set_mode(&path, 0o755)?;
            let digest = program.digest;
            let size = program.size;
            let stamp = Stamp::of(&path)?;
            self.entries.insert(
                name.clone(),
                SealedEntry::File { digest, size, is_executable: true, stamp },
            );
        }
        Ok(())
    }

    /// Gives every file the present time. Those that Cargo has cleaned are passed over.
    pub fn touch(&mut self) -> Result<()> {
        let now = FileTime::now();
        self.entries.retain(|name, _| self.dir.join(name).symlink_metadata().is_ok());
        for (name, entry) in &self.entries {
            if !matches!(entry, SealedEntry::Link(_)) {
                #[allow(deprecated, reason = "its successor in std is newer than our oldest Rust")]
                filetime::set_file_mtime(self.dir.join(name), now)?;
            }
        }
        // Only now, since two names may be of one file.
        for (name, entry) in &mut self.entries {
            if let SealedEntry::File { stamp, .. } = entry {
                *stamp = Stamp::of(&self.dir.join(name))?;
            }
        }
        Ok(())
    }

    /// Lists the files that Cargo has left. `read` gets each text that is new, after its path.
    pub fn list(&mut self, mut read: impl FnMut(&Path, &str)) -> Result<()> {
        let mut before = std::mem::take(&mut self.entries);
        for found in WalkDir::new(&self.dir).min_depth(1).into_iter().flatten() {
            let path = found.path();
            let name = self.name(found.path())?;
            let entry = if found.file_type().is_dir() {
                SealedEntry::Folder
            } else if found.file_type().is_symlink() {
                SealedEntry::Link(fs_err::read_link(path)?)
            } else if found.file_type().is_file() {
                let now = Stamp::of(path)?;
                match before.remove(&name) {
                    Some(old @ SealedEntry::File { stamp, .. }) if stamp == now => old,
                    _ => {
                        read_text(path).inspect(|text| read(path, text));
                        let (digest, size) = Digest::of_file(path)?;
                        let is_executable = has_executable_bit(path)?;
                        SealedEntry::File { digest, size, is_executable, stamp: now }
                    }
                }
            } else {
                continue;
            };
            self.entries.insert(name, entry);
        }
        Ok(())
    }

    /// Moves programs to the store, so that each is kept once. `programs` has the path that Cargo
    /// reported for each unit's id. The unit keeps all the names that its program had.
    pub fn take_out(&mut self, cache: &Cache, programs: &BTreeMap<&String, &Path>) -> Result<()> {
        let mut by_digest = BTreeMap::<Digest, Vec<(&String, &Path)>>::new();
        for (id, path) in programs {
            let digest = self.entries.get(&self.name(path)?).and_then(SealedEntry::digest);
            let digest =
                digest.with_context(|| format!("cargo left no file at {}", path.display()))?;
            by_digest.entry(digest).or_default().push((id, path));
        }
        for (digest, same_bytes) in by_digest {
            let (_, first) = same_bytes[0];
            let blob = cache.take(first)?;
            let copies = self.entries.iter().filter(|(_, entry)| entry.digest() == Some(digest));
            let names = Vec::from_iter(copies.map(|(name, _)| name.clone()));
            for name in &names {
                self.entries.remove(name);
                if self.dir.join(name) != first {
                    fs_err::remove_file(self.dir.join(name))?;
                }
            }
            for (id, _) in &same_bytes {
                if let Some(unit) = self.units.by_id.get_mut(*id) {
                    unit.stored = Some((blob.clone(), names.clone()));
                    // Where two programs have the same bytes, it is not known whose names these are.
                    unit.is_stale |= same_bytes.len() > 1;
                }
            }
        }
        Ok(())
    }

    /// Call when `programs` have been built, or failed to be.
    pub fn measure(&mut self, bytes_before: u64, programs: Vec<String>, has_passed: bool) {
        if !programs.iter().all(|id| self.measured.contains(id)) {
            self.needed_bytes += self.bytes().saturating_sub(bytes_before);
        }
        if has_passed {
            self.measured.extend(programs);
        }
    }

    pub fn seal(&self) -> Result<()> {
        write_checked(&self.dir.with_file_name(SEAL), self)
    }

    fn name(&self, path: &Path) -> Result<String> {
        Ok(slashed(path.strip_prefix(&self.dir)?))
    }
}

/// None for a file that is large or no text.
fn read_text(path: &Path) -> Option<String> {
    let mut file = std::fs::File::open(path).ok()?;
    let mut bytes = Vec::new();
    file.by_ref().take(1024).read_to_end(&mut bytes).ok()?;
    if bytes.contains(&0) || file.metadata().ok()?.len() > LARGEST_TEXT {
        return None;
    }
    file.read_to_end(&mut bytes).ok()?;
    String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}
