//! Building for darwin without Apple's SDK.
//!
//! A linker needs only each library's path and the names of its symbols, and most C needs only a
//! few headers beyond those that zig has. crossdock writes both.

mod advice;
mod declarations;
mod go_imports;
pub mod headers;
pub mod link;
mod placing;
pub mod unwind;

use std::collections::{BTreeMap, BTreeSet};

pub use advice::{C_OF_PACKAGE, advice};

/// Symbols in C's spelling, by their library's path on a Mac.
type Imports = BTreeMap<String, BTreeSet<String>>;
