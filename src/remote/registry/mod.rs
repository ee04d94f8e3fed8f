//! OCI registries: a client for the distribution API, and the rules for a release's tags.

mod challenge;
mod credentials;
mod document;
#[cfg(test)]
mod fuzz;
mod push;
mod reference;
mod repository;
mod session;
mod tags;

pub use document::{BLOBS, Descriptor, Document, OCI_INDEX, OCI_MANIFEST, OciPlatform, blob_path};
pub use push::Push;
pub use reference::Reference;
pub use repository::{Arrival, Repository};
pub use session::Access;
pub use tags::Tags;
