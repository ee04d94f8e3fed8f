//! Writes a project's own files: release.yaml, its xtask, crossdock.pin and CI workflows.

pub mod ci;
pub mod init;
pub mod pin;
