//! Does each piece of work once: the cache, the scheduler, and archives from cached pieces.

pub mod archive;
pub mod cache;
pub mod run;
