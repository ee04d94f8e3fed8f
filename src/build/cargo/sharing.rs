//! Keeps the builds of several targets from writing over each other's source.
//!
//! A build script may write source into the checkout, as bindgen into `src/` does, with other bytes for
//! each target. Builds start side by side, since few do that. One that turns out to have read what was
//! written meanwhile is done again alone, and from then on every build in this checkout runs alone.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use anyhow::Result;

use crate::engine::cache::Cache;

/// The record that the project's builds must run alone.
const WRITES_SOURCE: &str = "builds write their own source";

static CHECKOUT: RwLock<()> = RwLock::new(());
static STARTED: AtomicUsize = AtomicUsize::new(0);
static ENDED: AtomicUsize = AtomicUsize::new(0);

/// One build's right to the checkout. Take it while holding a job slot, so that its holder can finish.
pub struct CheckoutShare {
    shared: Option<RwLockReadGuard<'static, ()>>,
    sole: Option<RwLockWriteGuard<'static, ()>>,
    /// How many builds had ended when this one began.
    ended_before: usize,
}

impl CheckoutShare {
    pub fn take(cache: &Cache) -> Self {
        let mut share = Self { shared: None, sole: None, ended_before: ENDED.load(SeqCst) };
        STARTED.fetch_add(1, SeqCst);
        share.shared = Some(CHECKOUT.read().unwrap_or_else(PoisonError::into_inner));
        if cache.read(WRITES_SOURCE) == Some(true) {
            share.make_sole();
        }
        share
    }

    /// Whether another build may have run at the same time as this one.
    pub fn had_company(&self) -> bool {
        self.sole.is_none() && STARTED.load(SeqCst) > self.ended_before + 1
    }

    /// Waits for the other builds to end, and holds new ones back.
    pub fn make_sole(&mut self) {
        self.shared = None;
        self.sole = Some(CHECKOUT.write().unwrap_or_else(PoisonError::into_inner));
    }

    /// Has every later build run alone, also in later releases.
    pub fn remember(cache: &Cache) -> Result<()> {
        cache.write(WRITES_SOURCE, &true)
    }
}

impl Drop for CheckoutShare {
    fn drop(&mut self) {
        ENDED.fetch_add(1, SeqCst);
    }
}
