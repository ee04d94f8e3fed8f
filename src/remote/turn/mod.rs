//! Taking turns: one run at a time changes a version, whichever machine it is on.
//!
//! A folder on this machine has a real lock. At a server a run leaves marks, and renews them while
//! it lives. Marks that stay as they are for a whole lease are a dead run's.

mod listed;
mod local;
mod named;
mod watch;

use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};

use super::Folder;
use super::lease::Lease;
use crate::support::error::usage;
use crate::support::http::jitter;
use crate::support::variables::variable;
use crate::support::{process, ui};
use local::LocalLock;
use watch::{Contender, Entrance, Watch};

pub use local::Patience;

const LEASE_SECONDS: u64 = 60;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// How often a server may fail to give back a mark that was just written.
const MOST_MISSES: u32 = 6;

/// Held until it is dropped.
#[derive(Default)]
pub struct Turn {
    /// One that was taken after this, and so ends before it.
    next: Option<Box<Turn>>,
    heartbeat: Option<(Arc<Lease>, mpsc::Sender<()>, JoinHandle<()>)>,
    local: Option<LocalLock>,
}

impl Turn {
    /// The turn at all that `stem` names in the folder.
    pub fn take(folder: &Folder, stem: &str, patience: Patience) -> Result<Self> {
        let (folder, place) = (folder.unguarded(), folder.place());
        let mut turn = Self::default();
        if let Some(path) = folder.lock_file()? {
            turn.local = LocalLock::at(&path, &place, patience)?;
            return turn.local.iter().try_for_each(|_| folder.sweep_all()).map(|()| turn);
        }
        turn.local = LocalLock::of(&place, stem, patience)?;
        let Some(local) = &mut turn.local else { return Ok(turn) };
        let length = lease_length()?;
        let own = Contender { folder, stem: stem.to_owned(), token: local.token()?, length };
        let (mut watch, mut pause, mut misses) = (Watch::default(), FIRST_PAUSE, 0);
        let lease = loop {
            let began = SystemTime::now();
            let entrance = match own.folder.can_list() {
                true => listed::enter(&own, &mut watch)?,
                false => named::enter(&own, &mut watch)?,
            };
            match entrance {
                Entrance::Open(marks) => break Lease::begin(place, length, began, marks),
                Entrance::Unseen => misses += 1,
                Entrance::Taken => {}
            }
            if watch.has_seen_life() {
                patience.allow(&place)?;
            }
            ensure!(
                misses < MOST_MISSES,
                "{place} does not give back what was just written, so two runs could undo each \
                 other's work; publish to the server itself, not to a cache before it"
            );
            if pause == FIRST_PAUSE {
                ui::say("Waiting", format_args!("for another crossdock to finish with {place}"));
            }
            std::thread::sleep(jitter(pause));
            process::check_interrupted()?;
            pause = (pause * 2).min(length / 12).max(FIRST_PAUSE * 2);
        };
        let ((stop, stopped), renewed) = (mpsc::channel(), lease.clone());
        let thread = std::thread::spawn(move || {
            while stopped.recv_timeout(length / 4) == Err(mpsc::RecvTimeoutError::Timeout) {
                // The next write tries again, and reports a failure.
                let _ = renewed.renew();
            }
        });
        turn.heartbeat = Some((lease, stop, thread));
        Ok(turn)
    }

    /// A turn among the runs on this machine, for a place that can hold no marks.
    pub fn on_this_machine(place: &str, stem: &str, patience: Patience) -> Result<Self> {
        let mut turn = Self::default();
        turn.local = LocalLock::of(place, stem, patience)?;
        Ok(turn)
    }

    /// Whether a run has this turn, or has died in it.
    pub fn is_marked(folder: &Folder, stem: &str) -> Result<bool> {
        match folder.can_list() {
            true => Ok(folder.has_leftovers()? || !listed::marks(folder, stem)?.is_empty()),
            false => named::is_marked(folder, stem),
        }
    }

    /// Adds the turn at `stem`, unless the server keeps writers apart by conditional writes.
    pub fn widen(mut self, folder: &Folder, stem: &str) -> Result<Self> {
        if let Some((lease, ..)) = &self.heartbeat
            && !lease.honours_conditions()?
        {
            self.next = Some(Box::new(Self::take(folder, stem, Patience::Wait)?));
            folder.note_sole_writer()?;
        }
        Ok(self)
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        self.next = None;
        if let Some((lease, stop, thread)) = self.heartbeat.take() {
            drop(stop);
            let _ = thread.join();
            if lease.end() {
                self.local.iter_mut().for_each(LocalLock::forget_token);
            }
        }
    }
}

fn lease_length() -> Result<Duration> {
    let Some(text) = variable(&["CROSSDOCK_LEASE_SECONDS"]) else {
        return Ok(Duration::from_secs(LEASE_SECONDS));
    };
    let seconds = text.parse().ok().filter(|seconds| (1..=watch::LONGEST_LEASE).contains(seconds));
    seconds.map(Duration::from_secs).with_context(|| {
        let most = watch::LONGEST_LEASE;
        usage(format!("CROSSDOCK_LEASE_SECONDS is `{text}`; set it to 1 to {most}, or unset it"))
    })
}
