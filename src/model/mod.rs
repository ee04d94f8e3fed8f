//! The words of a release as types: versions, targets, release.yaml and the manifest.

pub mod checksums;
pub mod config;
pub mod current;
pub mod debian;
pub mod installer;
pub mod manifest;
pub mod more_digests;
pub mod program_docs;
pub mod smoke_check;
pub mod succession;
pub mod target;
pub mod template;
pub mod version;
