//! Keeps the work folder to what the next run can use, since CI saves and restores all of it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;

use super::Cache;
use super::store::{PACKED, PASSING};
use crate::support::digest::Digest;
use crate::support::process::locked;

const NEEDS: &str = "needs";
/// Nothing in these outlives a run.
const SCRATCH: [&str; 4] = ["scratch", "projects", "sysroots", "tools"];

impl Cache {
    /// Says what the step `id` needs next time: digests in the store, or folders in `cargo/`.
    pub fn need<T: ToString>(&self, id: &str, names: impl IntoIterator<Item = T>) {
        let names = names.into_iter().map(|name| name.to_string()).collect();
        locked(&self.needs).insert(id.to_owned(), names);
    }

    pub(super) fn trim(&self, whole: Option<&str>) -> Result<()> {
        let old: BTreeMap<String, BTreeSet<String>> = self.read(NEEDS).unwrap_or_default();
        let mut needs = std::mem::take(&mut *locked(&self.needs));
        let in_use: HashSet<String> = needs.values().flatten().cloned().collect();
        for (id, names) in &old {
            if whole.is_none_or(|project| !id.starts_with(project)) {
                needs.entry(id.clone()).or_insert_with(|| names.clone());
            } else if !needs.contains_key(id) {
                let _ = std::fs::remove_file(self.record_path(id));
            }
        }
        if needs != old {
            self.write(NEEDS, &needs)?;
        }
        let needed: HashSet<&str> = needs.values().flatten().map(String::as_str).collect();
        let unneeded = names_in(&self.dir.join("cargo")).filter(|name| !needed.contains(&**name));
        for name in unneeded {
            let _ = std::fs::remove_dir_all(self.dir.join("cargo").join(name));
        }
        self.clear_scratch();
        self.trim_store(&needed, &in_use)
    }

    pub(super) fn clear_scratch(&self) {
        for folder in SCRATCH {
            // What a command left read-only is no reason to fail a release.
            let _ = std::fs::remove_dir_all(self.dir.join(folder));
        }
    }

    /// Removes what no step needs, and then what was used longest ago, down to the limit.
    fn trim_store(&self, needed: &HashSet<&str>, in_use: &HashSet<String>) -> Result<()> {
        let remove = |name: &str| {
            let _ = std::fs::remove_file(self.record_path(name));
            fs_err::remove_file(self.in_store(name))
        };
        let (mut spare, mut total, used) = (Vec::new(), 0, locked(&self.used));
        for name in names_in(&self.in_store("")) {
            let content = name.strip_suffix(PACKED).unwrap_or(&name);
            let last_used = || std::fs::metadata(self.record_path(&name))?.modified();
            let is_wanted = match content.parse::<Digest>() {
                Ok(_) if !needed.contains(content) => false,
                Ok(digest) => content != name || self.packed_form(digest).is_none(),
                Err(_) => !name.starts_with(PASSING) && last_used().is_ok(),
            };
            if !is_wanted {
                remove(&name)?;
                continue;
            }
            let size = fs_err::metadata(self.in_store(&name))?.len();
            total += size;
            if !in_use.contains(content) && !used.contains(&name) {
                spare.push((last_used().ok(), size, name));
            }
        }
        spare.sort();
        for (_, size, name) in spare {
            if total > self.limit {
                remove(&name)?;
                total -= size;
            }
        }
        Ok(())
    }
}

pub(super) fn names_in(dir: &Path) -> impl Iterator<Item = String> + use<> {
    let entries = Vec::from_iter(std::fs::read_dir(dir).into_iter().flatten().flatten());
    entries.into_iter().map(|entry| entry.file_name().to_string_lossy().into_owned())
}
