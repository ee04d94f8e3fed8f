//! Versions that are published already: what they lack, and adding it.

pub mod audit;
pub mod backfill;
pub mod fallback;
pub mod succession;
