//! What the tests share.

pub mod base_image;
#[cfg(target_os = "linux")]
pub mod changes;
pub mod cyclonedx;
pub mod daemon;
pub mod gitea;
pub mod github;
pub mod gitlab;
pub mod indexes;
pub mod loopback;
pub mod programs;
pub mod project;
pub mod proxy;
pub mod pulumi;
pub mod registry;
pub mod replay;
pub mod seaweed;
pub mod tls;
pub mod tunnel;
pub mod web;
pub mod webdav;

pub use programs::{SIX, program, sample_suite};
pub use project::{Project, Run, crossdock, run, sh, tree};
