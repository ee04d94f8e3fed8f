//! The real binary against real peers, a module per topic. One test binary links once.
#![cfg(unix)]

mod support;

mod bases;
mod ci;
mod goreleaser;
mod init;
mod install;
mod notes;
mod publish;
mod pulumi;
mod registry;
mod sample;
mod sbom;
mod signing;
