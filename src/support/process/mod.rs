//! Running child processes: bounded output, time limits, and an end when crossdock is stopped.

mod group;
mod invocation;
mod pipe;
mod run;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub use group::{check_interrupted, interrupted, stop_children_on_interrupt};
pub use invocation::Invocation;
pub use run::{Finished, run};

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(2 * 60 * 60);

/// Locks a mutex whose data stays valid even if a holder panicked.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
