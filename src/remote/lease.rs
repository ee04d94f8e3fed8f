//! The time for which a run may go on writing, since others know that it is alive.

use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, SystemTime};

use anyhow::{Result, ensure};

use crate::support::process::locked;

static ALL: Mutex<Vec<Weak<Lease>>> = Mutex::new(Vec::new());

/// The files by which a run holds a turn at a server.
pub(super) trait Marks: Send {
    /// Gives a sign of life. False if another run has taken over, as one may have if this `is_late`.
    fn renew(&mut self, is_late: bool) -> Result<bool>;
    fn remove(&mut self) -> Result<()>;
    fn honours_conditions(&self) -> Result<bool>;
}

pub(super) struct Lease {
    place: String,
    /// How long others wait for a sign of life. Half of it is left for requests that are under way.
    length: Duration,
    /// By the wall clock, which also runs while the machine sleeps.
    renewed: Mutex<SystemTime>,
    /// None once another run has taken over.
    marks: Mutex<Option<Box<dyn Marks>>>,
}

impl Lease {
    pub fn begin(
        place: String,
        length: Duration,
        renewed: SystemTime,
        marks: Box<dyn Marks>,
    ) -> Arc<Self> {
        let (renewed, marks) = (Mutex::new(renewed), Mutex::new(Some(marks)));
        let lease = Arc::new(Self { place, length, renewed, marks });
        let mut all = locked(&ALL);
        all.retain(|other| other.strong_count() > 0);
        all.push(Arc::downgrade(&lease));
        lease
    }

    fn is_late(&self) -> bool {
        !locked(&self.renewed).elapsed().is_ok_and(|age| age < self.length / 2)
    }

    pub fn renew(&self) -> Result<()> {
        let (mut marks, began) = (locked(&self.marks), SystemTime::now());
        if let Some(own) = marks.as_mut() {
            match own.renew(self.is_late())? {
                true => *locked(&self.renewed) = began,
                false => (*marks, *locked(&self.renewed)) = (None, SystemTime::UNIX_EPOCH),
            }
        }
        ensure!(
            marks.is_some(),
            "this run was out of touch with {} for so long that another has taken its turn; rerun",
            self.place
        );
        Ok(())
    }

    pub fn honours_conditions(&self) -> Result<bool> {
        locked(&self.marks).as_ref().map_or(Ok(false), |marks| marks.honours_conditions())
    }

    /// False if a mark stays, for the next run to take over.
    pub fn end(self: &Arc<Self>) -> bool {
        locked(&ALL).retain(|other| !std::ptr::eq(other.as_ptr(), Arc::as_ptr(self)));
        let is_ours = !self.is_late() || self.renew().is_ok();
        is_ours && locked(&self.marks).as_mut().is_some_and(|marks| marks.remove().is_ok())
    }
}

/// Call before each write. Fails if the run has lost any of its turns.
pub(super) fn check() -> Result<()> {
    let all = Vec::from_iter(locked(&ALL).iter().filter_map(Weak::upgrade));
    all.iter().filter(|lease| lease.is_late()).try_for_each(|lease| lease.renew())
}
