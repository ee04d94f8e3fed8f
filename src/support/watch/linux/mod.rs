//! Watching with ptrace and seccomp, on amd64 and arm64.

mod calls;
mod notes;
mod table;
mod tracer;

pub use tracer::attach;
