//! Keeps commands that run side by side from spoiling each other's files.
//!
//! A command often passes its work through a file of the checkout, as in `make && cp bin/acme …`, and
//! the same command for another target uses the same file. Commands start side by side all the same,
//! since many share nothing. When one has ended, what it opened is compared with what those beside it
//! wrote. After a clash it is run again alone, and so is every command that starts later.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, RwLock};
use std::time::Duration;

use crate::engine::cache::{now, written_since};
use crate::support::files::shown;
use crate::support::process::locked;
use crate::support::watch::{FileAccess, WatchedJob};

/// The paths that one run has written, once it has ended.
type Writes = Arc<OnceLock<BTreeSet<PathBuf>>>;

/// Every run of this release, in the order in which they began.
static RUNS: Mutex<Vec<Writes>> = Mutex::new(Vec::new());
/// A run holds this for writing if it is to be alone, and otherwise for reading.
static CHECKOUT: RwLock<()> = RwLock::new(());
static HAS_CLASHED: AtomicBool = AtomicBool::new(false);

/// The files of the checkout that a step's commands used.
#[derive(Default)]
pub struct Footprint {
    opened: BTreeSet<PathBuf>,
    pub written: BTreeSet<PathBuf>,
    /// They build something, and ran where no watch could be set up.
    pub is_unseen: bool,
}

impl Footprint {
    /// A file that was missing matters only if the job has failed, and one that a program only added
    /// to, such as a log, not at all.
    pub fn add_opened(&mut self, job: &WatchedJob, has_failed: bool) {
        let amends = job.uses.iter().filter(|file| file.access == FileAccess::Amend);
        let amended = BTreeSet::from_iter(amends.map(|file| (&file.real, &file.program)));
        for file in &job.uses {
            if matches!(file.access, FileAccess::Open | FileAccess::Run)
                && file.found.map_or(has_failed, |found| !found.is_folder)
                && !amended.contains(&(&file.real, &file.program))
            {
                self.opened.insert(file.real.clone());
            }
        }
    }
}

/// A run that has ended, and the others that were under way at some time during it.
pub struct EndedRun {
    began: Duration,
    opened: BTreeSet<PathBuf>,
    is_unseen: bool,
    company: Vec<Writes>,
}

/// Does `work`, which fills in its footprint. Hold a job slot, so that those who wait for it can go on.
pub fn run<T>(is_alone: bool, work: impl FnOnce(&mut Footprint) -> T) -> (T, EndedRun) {
    if is_alone || HAS_CLASHED.load(SeqCst) {
        let _sole = CHECKOUT.write().unwrap_or_else(PoisonError::into_inner);
        run_among_others(work)
    } else {
        let _shared = CHECKOUT.read().unwrap_or_else(PoisonError::into_inner);
        run_among_others(work)
    }
}

fn run_among_others<T>(work: impl FnOnce(&mut Footprint) -> T) -> (T, EndedRun) {
    let own = EndsOnDrop(Writes::default());
    let began = now();
    let mut runs = locked(&RUNS);
    let mut company = Vec::from_iter(runs.iter().filter(|run| run.get().is_none()).cloned());
    runs.push(own.0.clone());
    let first_later = runs.len();
    drop(runs);

    let mut footprint = Footprint::default();
    let result = work(&mut footprint);
    own.0.get_or_init(|| footprint.written);
    company.extend_from_slice(&locked(&RUNS)[first_later..]);
    (result, EndedRun { began, opened: footprint.opened, is_unseen: footprint.is_unseen, company })
}

/// Even after a panic, nothing waits for a run for ever.
struct EndsOnDrop(Writes);

impl Drop for EndsOnDrop {
    fn drop(&mut self) {
        self.0.get_or_init(BTreeSet::new);
    }
}

impl EndedRun {
    /// Says what it may have shared with another run, if anything. This may wait for those runs to
    /// end, so hold no job slot.
    pub fn clash(self) -> Option<String> {
        let shared = if self.is_unseen && !self.company.is_empty() {
            "may share files".to_owned()
        } else {
            format!("share {}", shown(&self.shared_file()?))
        };
        HAS_CLASHED.store(true, SeqCst);
        Some(shared)
    }

    /// A file that it opened, and that another run may have written meanwhile.
    fn shared_file(mut self) -> Option<PathBuf> {
        self.opened.retain(|path| !path.exists() || written_since(path, self.began));
        if self.opened.is_empty() {
            return None;
        }
        let mut writes = self.company.iter().map(|run| run.wait());
        writes.find_map(|written| written.intersection(&self.opened).next()).cloned()
    }
}
