//! crossdock builds, checks and publishes a suite of programs for every platform.
//!
//! The library is the command line, so that a project's `xtask` can be crossdock:
//!
//! ```no_run
//! fn main() -> std::process::ExitCode {
//!     crossdock::main()
//! }
//! ```

mod archive;
mod audit;
mod backfill;
mod build;
mod cache;
mod ci;
mod cli;
mod config;
mod destination;
mod digest;
mod dist;
mod error;
mod facts;
mod files;
#[cfg(test)]
mod fuzz;
mod git;
mod http;
mod image;
mod init;
mod inspect;
mod installer;
mod limit;
mod manifest;
mod merge;
mod pattern;
mod plan;
mod process;
mod provenance;
mod publish;
mod registry;
mod release;
mod run;
mod sbom;
mod secrets;
mod sign;
mod smoke;
mod smoke_check;
mod store;
mod target;
mod template;
mod text;
mod toolchain;
mod ui;
mod variables;
mod verify;
mod version;
mod yaml;

/// Runs crossdock with the process's arguments.
///
/// Call it first in `main`, for every argument list that you don't handle yourself: crossdock
/// runs its own executable as the compilers' linker.
pub fn main() -> std::process::ExitCode {
    cli::main()
}
