//! crossdock builds, checks and publishes a suite of programs for every platform.
//!
//! The library is the command line, so that a project's `xtask` can be crossdock:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     crossdock::main()
//! }
//! ```

mod cli;
mod config;
mod digest;
mod error;
mod files;
mod http;
mod manifest;
mod notes;
mod process;
mod provenance;
mod publish;
mod registry;
mod sign;
mod store;
mod target;
mod template;
mod text;
mod ui;
mod version;
mod yaml;

/// Runs crossdock with the process's arguments.
///
/// Call it first in `main`, for every argument list that you don't handle yourself: crossdock
/// runs its own executable as the compilers' linker.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
