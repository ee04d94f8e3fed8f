//! One job budget for crossdock and the compilers that it starts, as a make jobserver.

use std::process::Command;

use anyhow::{Context, Result};

pub struct Budget {
    tokens: jobserver::Client,
    pub threads: rayon::ThreadPool,
}

impl Budget {
    pub fn new(jobs: usize) -> Result<Self> {
        let tokens = jobserver::Client::new(jobs).context("cannot start a jobserver")?;
        Ok(Self { tokens, threads: rayon::ThreadPoolBuilder::new().num_threads(jobs).build()? })
    }

    /// Waits for a job slot. Never wait for a second while holding one.
    pub fn slot(&self) -> Result<jobserver::Acquired> {
        self.tokens.acquire().context("cannot take a job slot")
    }

    /// Lets Cargo take further slots, beyond the one that its caller holds for it.
    pub fn share_with(&self, command: &mut Command) {
        self.tokens.configure(command);
    }
}
