//! A target folder, in which content decides what is fresh.
//!
//! Cargo goes by file times. So crossdock keeps its own list of the units there, each with its
//! files and all that it was made from. Before Cargo runs, every file is removed that no sound unit
//! owns, and the rest get the present time.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use filetime::FileTime;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::setup::Setup;
use super::unit::{Unit, UnitFile, UnitKind, unit_of};
use crate::engine::cache::{Observer, Stamp, read_checked, write_checked};
use crate::support::digest::Digest;
use crate::support::files::{self, slashed};

const LIST: &str = "units";
/// Cargo's memory of the compiler, which the folder's name already fixes.
const RUSTC_INFO: &str = ".rustc_info.json";

#[derive(Default, Serialize, Deserialize)]
pub struct TargetFolder {
    #[serde(skip)]
    pub dir: PathBuf,
    /// By the hash in their files' names.
    pub units: BTreeMap<String, Unit>,
    /// The unit of each program, by its step and name.
    pub roots: BTreeMap<String, String>,
    serials: u64,
    /// The digests of the paths that it has had.
    places: BTreeSet<Digest>,
}

impl TargetFolder {
    pub fn open(dir: &Path) -> Self {
        let mut folder: Self = read_checked(&dir.join(LIST)).unwrap_or_default();
        folder.places.insert(Digest::of(dir.as_os_str().as_encoded_bytes()));
        Self { dir: dir.to_owned(), ..folder }
    }

    /// Whether some of it was built at another path.
    pub fn has_moved(&self) -> bool {
        self.places.len() > 1
    }

    pub fn forget_all(&mut self) {
        self.units.clear();
        self.places = [Digest::of(self.dir.as_os_str().as_encoded_bytes())].into();
    }

    /// Leaves only what a build of `bins` may use as it is.
    pub fn prepare(
        &mut self,
        setup: &Setup,
        bins: &[&String],
        observer: &mut Observer,
    ) -> Result<()> {
        let (cache, triple) = (observer.checkout.cache, &setup.build.triple);
        let is_wanted = |unit: &Unit| match &unit.kind {
            UnitKind::Bin(name) => unit.serves(triple) && bins.contains(&name),
            _ => unit.serves(triple),
        };
        for unit in self.units.values_mut().filter(|unit| unit.serial.is_some() && is_wanted(unit))
        {
            let is_sound = unit.incomplete.is_none()
                && unit.system.is_none_or(|system| system == setup.system)
                && observer.change(&unit.inputs)?.is_none()
                && unit.stowed.as_ref().is_none_or(|(_, blob)| cache.has(blob))
                && unit.files.iter().all(|file| file.is_whole(&self.dir));
            if !is_sound {
                unit.discard();
            }
        }
        self.discard_dependents();
        self.sweep()?;
        let now = FileTime::now();
        for unit in self.units.values_mut().filter(|unit| is_wanted(unit)) {
            unit.move_to(&self.dir)?;
            if let Some((name, blob)) = &mut unit.stowed {
                let path = self.dir.join(name);
                cache.locate(blob);
                cache.copy_out(blob, &path)?;
                files::set_mode(&path, 0o755)?;
                filetime::set_file_mtime(path, now)?;
            }
            for file in unit.files.iter().filter(|file| file.stamp.is_some()) {
                filetime::set_file_mtime(self.dir.join(&file.name), now)?;
            }
        }
        // Only now, since two names may be of one file.
        let units = self.units.values_mut().filter(|unit| is_wanted(unit));
        for file in units.flat_map(|unit| &mut unit.files).filter(|file| file.stamp.is_some()) {
            file.stamp = Some(Stamp::of(&self.dir.join(&file.name))?);
        }
        Ok(())
    }

    /// Whether the unit is sound, and Cargo has left its files as `prepare` did.
    pub fn is_untouched(&self, id: &str) -> bool {
        let is_same = |file: &UnitFile| {
            file.stamp.is_none() || Stamp::of(&self.dir.join(&file.name)).ok() == file.stamp
        };
        self.units
            .get(id)
            .is_some_and(|unit| unit.serial.is_some() && unit.files.iter().all(is_same))
    }

    fn discard_dependents(&mut self) {
        loop {
            let serial = |id: &String| self.units.get(id).and_then(|unit| unit.serial);
            let is_behind = |unit: &Unit| {
                unit.needs.iter().any(|(id, old)| old.is_none() || serial(id) != *old)
            };
            let behind =
                self.units.iter().filter(|(_, unit)| unit.serial.is_some() && is_behind(unit));
            let ids = Vec::from_iter(behind.map(|(id, _)| id.clone()));
            if ids.is_empty() {
                return;
            }
            ids.iter().for_each(|id| self.units.get_mut(id).into_iter().for_each(Unit::discard));
        }
    }

    /// Removes every file that no unit owns.
    fn sweep(&self) -> Result<()> {
        let files = self.units.values().flat_map(|unit| &unit.files);
        let owned: HashSet<&str> =
            files.map(|file| &*file.name).chain([LIST, RUSTC_INFO]).collect();
        for entry in WalkDir::new(&self.dir).min_depth(1).contents_first(true).into_iter().flatten()
        {
            let below = entry.path().strip_prefix(&self.dir)?;
            if !entry.file_type().is_dir() {
                if !owned.contains(&*slashed(below)) {
                    fs_err::remove_file(entry.path())?;
                }
            } else if unit_of(below)
                .is_some_and(|id| self.units.get(&id).is_none_or(|it| it.files.is_empty()))
            {
                fs_err::remove_dir(entry.path())?;
            }
        }
        Ok(())
    }

    /// Adds the units that a call has made, with their files and what each needs.
    pub fn add(&mut self, mut new: BTreeMap<String, Unit>) -> Result<()> {
        for entry in
            WalkDir::new(&self.dir).into_iter().flatten().filter(|it| !it.file_type().is_dir())
        {
            let below = entry.path().strip_prefix(&self.dir)?;
            if let Some(unit) = unit_of(below).and_then(|id| new.get_mut(&id)) {
                unit.files.push(UnitFile::read(&self.dir, slashed(below))?);
            }
        }
        let ids = Vec::from_iter(new.keys().cloned());
        for (id, mut unit) in new {
            self.serials += 1;
            unit.serial = (!unit.files.is_empty()).then_some(self.serials);
            self.units.insert(id, unit);
        }
        for id in ids {
            let serial =
                |id: &String| (id.clone(), self.units.get(id).and_then(|unit| unit.serial));
            let needs = self.units[&id].needs.keys().map(serial).collect();
            self.units.entry(id).and_modify(|unit| unit.needs = needs);
        }
        Ok(())
    }

    /// `starts` and all that they were made from, as far as `follow` lets.
    pub fn closure<'a>(
        &'a self,
        starts: impl IntoIterator<Item = &'a String>,
        follow: impl Fn(&Unit) -> bool,
    ) -> BTreeMap<&'a String, &'a Unit> {
        let (mut pending, mut found) = (Vec::from_iter(starts), BTreeMap::new());
        while let Some(id) = pending.pop() {
            let unit = self.units.get(id).filter(|unit| follow(unit));
            if let Some(unit) = unit.filter(|unit| found.insert(id, *unit).is_none()) {
                pending.extend(unit.needs.keys());
            }
        }
        found
    }

    /// After a build for `triple` has passed, forgets what no program is made from any more.
    pub fn prune(&mut self, triple: &str) {
        let others = self.units.iter().filter(|(_, unit)| !unit.serves(triple)).map(|(id, _)| id);
        let live = self.closure(self.roots.values().chain(others), |_| true);
        let live = HashSet::<String>::from_iter(live.into_keys().cloned());
        self.units.retain(|id, _| live.contains(id));
    }

    pub fn close(&mut self) -> Result<()> {
        self.discard_dependents();
        self.sweep()?;
        write_checked(&self.dir.join(LIST), self)
    }
}
