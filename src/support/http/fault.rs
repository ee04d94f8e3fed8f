//! Why a server did not do what it was asked, and trying again where that can help.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::Result;

use crate::support::error::usage;
use crate::support::{process, ui};

const RETRIES: u32 = 5;
const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);
/// A server that asks for more patience than this is reported instead.
const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// 404 or 410.
    Missing,
    /// 401 or 403. Without the right to list, S3 says this of a missing file too.
    Refused,
    /// No answer, half an answer, most 5xx or a rate limit: the only cause that is retried.
    Down,
    /// Any other complaint about the request.
    Rejected,
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub cause: Cause,
    /// Of the reply, where there was one.
    pub status: Option<u16>,
    pub message: String,
    /// How long the server asked to be left alone.
    pub wait: Option<Duration>,
}

impl Fault {
    pub fn down(message: impl fmt::Display) -> Self {
        Self { cause: Cause::Down, status: None, message: message.to_string(), wait: None }
    }

    /// The fault behind an error, also one that arose while a download was being read.
    pub fn of(error: &anyhow::Error) -> Option<&Self> {
        error.chain().find_map(|cause| {
            let inner = cause.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
            cause.downcast_ref().or_else(|| inner?.downcast_ref())
        })
    }

    pub fn is(error: &anyhow::Error, cause: Cause) -> bool {
        Self::of(error).is_some_and(|fault| fault.cause == cause)
    }
}

/// Marks an error as retried already, so that nested retries don't multiply.
#[derive(Debug, thiserror::Error)]
#[error("the server is down or busy (attempts: {0})")]
struct GaveUp(u32);

static IS_HURRIED: AtomicBool = AtomicBool::new(false);

/// For a command that can do without what it reads: from now on, a first failure is the last.
pub fn stop_retrying() {
    IS_HURRIED.store(true, Ordering::Relaxed);
}

/// Repeats `attempt`, with back-off, while it fails as [`Cause::Down`].
///
/// A server may have done the work before it failed, so `attempt` must be safe to repeat.
pub fn retry<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let retries = match std::env::var("CROSSDOCK_RETRIES") {
        Ok(text) if !text.is_empty() => text.trim().parse().map_err(|_| {
            usage(format!("CROSSDOCK_RETRIES is `{text}`; set it to a whole number, or unset it"))
        })?,
        _ => RETRIES,
    };
    let mut failures = 0;
    loop {
        process::check_interrupted()?;
        let error = match attempt() {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let fault = Fault::of(&error).filter(|fault| fault.cause == Cause::Down);
        let Some(fault) = fault.filter(|_| !error.is::<GaveUp>()) else { return Err(error) };
        let wait = back_off(failures).max(fault.wait.unwrap_or_default());
        if failures >= retries || IS_HURRIED.load(Ordering::Relaxed) || wait > LONGEST_WAIT {
            return Err(error.context(GaveUp(failures + 1)));
        }
        ui::say("Retrying", format_args!("in {:.1}s: {fault}", wait.as_secs_f32()));
        std::thread::sleep(wait);
        failures += 1;
    }
}

fn back_off(failures: u32) -> Duration {
    jitter(FIRST_WAIT.saturating_mul(3u32.saturating_pow(failures)).min(LONGEST_BACK_OFF))
}

/// Between half and all of `wait`, so that those who failed together don't return together.
pub fn jitter(wait: Duration) -> Duration {
    wait.mul_f64(0.5 + (RandomState::new().hash_one(0) % 500) as f64 / 1000.0)
}
