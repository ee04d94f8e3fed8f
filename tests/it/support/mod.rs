//! What the tests share.

pub mod programs;
pub mod project;

pub use programs::{SIX, program, sample_suite};
pub use project::{Project, Run, crossdock, run, sh, tree};
