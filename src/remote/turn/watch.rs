//! What a run that wants a turn writes, and how it tells a dead run's marks from a living one's.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::remote::Folder;
use crate::remote::lease::Marks;

/// In seconds.
pub const LONGEST_LEASE: u64 = 3600;

/// A run that wants a turn.
#[derive(Clone)]
pub struct Contender {
    pub folder: Folder,
    pub stem: String,
    pub token: String,
    pub length: Duration,
}

pub enum Entrance {
    Open(Box<dyn Marks>),
    Taken,
    /// The server did not give our mark back.
    Unseen,
}

pub fn random_word() -> String {
    format!("{:016x}", getrandom::u64().expect("the system gives random numbers"))
}

impl Contender {
    /// `TOKEN-SECONDS-WORD`, never the same twice.
    pub fn new_mark(&self) -> String {
        format!("{}-{}-{:.8}", self.token, self.length.as_secs(), random_word())
    }

    pub fn owns(&self, mark: &str) -> bool {
        mark.split('-').next() == Some(&self.token)
    }

    /// The lease that a mark asks for.
    pub fn length_of(&self, mark: &str) -> Duration {
        let seconds = mark.split('-').nth(1).and_then(|text| text.parse::<u64>().ok());
        seconds.map_or(self.length, |seconds| Duration::from_secs(seconds.min(LONGEST_LEASE)))
    }
}

/// When each of the others' marks was first seen. No two machines' clocks are compared.
#[derive(Default)]
pub struct Watch {
    first_seen: HashMap<String, Instant>,
    /// How many there were after the first look.
    at_first: Option<usize>,
}

impl Watch {
    pub fn is_dead(&mut self, mark: &str, length: Duration) -> bool {
        self.first_seen.entry(mark.to_owned()).or_insert_with(Instant::now).elapsed() > length
    }

    /// Call after each look. Whether a mark has come since the first.
    pub fn has_seen_life(&mut self) -> bool {
        *self.at_first.get_or_insert(self.first_seen.len()) < self.first_seen.len()
    }
}
