//! Tells what a program does for its git library, such as libgit2, from what it does for itself.
//!
//! To find the status, such a library reads the index, lists each folder that is not ignored, and looks
//! at what it finds there. The names that it sees don't reach the program. But the program may list one
//! of those folders too, and that folder is then listed more often than the others.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::Checkout;
use crate::support::files::normalize;
use crate::support::git::git;
use crate::support::watch::{FileAccess, FileUse, WatchedJob};

pub struct GitWalks<'a> {
    /// For each program that has walked the checkout, the folders that only its walks have listed.
    walked: BTreeMap<&'a str, BTreeSet<PathBuf>>,
}

impl<'a> GitWalks<'a> {
    pub fn of(job: &'a WatchedJob, checkout: &Checkout) -> Self {
        let top = &checkout.cache.places.top;
        let index_readers = job.uses.iter().filter(|file| file.path.ends_with(".git/index"));
        let mut programs = BTreeSet::from_iter(index_readers.map(|file| file.program.as_str()));
        programs.remove("git");
        let mut walked = BTreeMap::new();
        for program in programs {
            let lists =
                job.uses.iter().filter(|it| it.access == FileAccess::List && it.program == program);
            let mut lists =
                BTreeMap::from_iter(lists.map(|list| (normalize(&list.real), list.times)));
            // A folder that holds only ignored files is walked, unless it is ignored itself.
            let is_skipped = |dir: &Path| {
                checkout.is_ignored(dir)
                    && git(top, &["check-ignore", "--quiet", "--", &dir.to_string_lossy()]).is_ok()
            };
            lists.retain(|dir, _| {
                dir.starts_with(top) && !dir.starts_with(top.join(".git")) && !is_skipped(dir)
            });
            // rustc reads the index for `git_version!`, and walks nothing.
            if lists.contains_key(top) {
                let walks = lists.values().copied().min();
                lists.retain(|_, times| Some(*times) == walks);
                walked.insert(program, lists.into_keys().collect());
            }
        }
        Self { walked }
    }

    pub fn is_by(&self, program: &str) -> bool {
        self.walked.contains_key(program)
    }

    /// Whether a walk accounts for this use of `path`.
    pub fn explain(&self, file: &FileUse, path: &Path) -> bool {
        let Some(folders) = self.walked.get(file.program.as_str()) else { return false };
        match file.access {
            FileAccess::List => folders.contains(path),
            FileAccess::Probe => path.ancestors().take(2).any(|it| folders.contains(it)),
            _ => false,
        }
    }
}
