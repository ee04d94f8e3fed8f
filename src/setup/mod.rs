//! Writes a project's own files: release.yaml and CI workflows.

pub mod ci;
pub mod init;
