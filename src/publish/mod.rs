//! The order of a publish, a yank and an abandon, whatever the destinations.

mod abandon;
pub mod after;
mod channels;
mod checks;
mod order;
mod report;
mod snapshots;
mod yank;

use std::path::Path;

pub use abandon::abandon;
pub use order::run;
pub use report::{DestinationReport, PublishReport};
pub use snapshots::prune;
pub use yank::yank;

use crate::model::manifest::Manifest;
use crate::model::version::Version;

/// The manifest in dist/, if that is of the whole of this version.
fn local_manifest(dist: &Path, project: &str, version: &Version) -> Option<Manifest> {
    let local = Manifest::load(dist).ok();
    local.filter(|it| it.complete && it.project == project && it.version == *version)
}
