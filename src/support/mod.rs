//! Plumbing that knows nothing of releases.

pub mod cargo_config;
pub mod digest;
pub mod error;
pub mod files;
#[cfg(test)]
pub mod fuzz;
pub mod git;
pub mod http;
pub mod limit;
pub mod pattern;
pub mod process;
pub mod secrets;
pub mod text;
pub mod ui;
pub mod variables;
pub mod watch;
pub mod yaml;
