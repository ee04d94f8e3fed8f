//! A child and all that it starts, as a group that ends on Ctrl-C and when crossdock is killed.

use std::collections::BTreeSet;
use std::process::{Child, Command};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use super::locked;
use super::system::{Guard, on_interrupt, signal};

/// How long a child has between being asked to stop and being killed.
pub const GRACE: Duration = Duration::from_secs(2);

static CHILDREN: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub struct Group {
    id: u32,
    guard: Guard,
}

impl Group {
    pub fn spawn(command: &mut Command) -> Result<(Self, Child)> {
        let guard = Guard::new(command)?;
        let mut children = locked(&CHILDREN);
        check_interrupted()?;
        let child =
            command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?;
        let id = guard.watch(&child);
        children.insert(id);
        Ok((Self { id, guard }, child))
    }

    pub fn kill(&self) {
        signal(self.id, true);
    }

    /// Leaves alone whatever still runs, such as a server that a hook started. Returns the guard's
    /// reason, if it was the guard that ended the group.
    pub fn release(self) -> Vec<u8> {
        locked(&CHILDREN).remove(&self.id);
        self.guard.release()
    }
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

pub fn check_interrupted() -> Result<()> {
    if interrupted() { bail!("interrupted") } else { Ok(()) }
}

/// Makes Ctrl-C, SIGTERM and SIGHUP stop every child, then crossdock, with status 130.
pub fn stop_children_on_interrupt() -> Result<()> {
    let stop = || {
        INTERRUPTED.store(true, Ordering::SeqCst);
        let children = locked(&CHILDREN).clone();
        children.iter().for_each(|id| signal(*id, false));
        let start = std::time::Instant::now();
        while !locked(&CHILDREN).is_empty() && start.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(10));
        }
        children.iter().for_each(|id| signal(*id, true));
        let _ = crate::support::ui::LIVE.clear();
        crate::support::ui::error(&anyhow!("interrupted; a rerun continues from here"));
        std::process::exit(130)
    };
    on_interrupt(stop)
}
