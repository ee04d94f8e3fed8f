//! Checks a finished release: against its manifest, and by running it.

pub mod smoke;
pub mod summary;
pub mod verify;
