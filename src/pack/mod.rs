//! What goes into dist/ beside the archives, a module for each format.

pub mod dist;
pub mod image;
pub mod installer;
pub mod sbom;

/// The formats that plan their own outputs.
pub const FORMATS: &[crate::plan::AddOutputs] = &[installer::add];
