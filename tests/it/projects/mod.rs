//! The shapes that real projects have, each reduced to a few files.

mod cargo;
mod go;
mod hooks;
mod names;
