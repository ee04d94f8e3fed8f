//! What the first release's manifests leave unsaid.

use super::{Kind, Manifest, Role};
use crate::model::version::Version;

/// Gives each artifact without a role the one that it was published in.
pub fn add_roles(Manifest { artifacts, version, .. }: &mut Manifest) {
    let bare = Version { build: semver::BuildMetadata::EMPTY, ..version.clone() }.to_string();
    for file in artifacts.iter_mut().filter(|file| file.role == Role::default()) {
        file.role = if file.covers_all() || file.kind == Kind::IMAGE {
            Role::Aggregate
        } else if file.kind == Kind::INSTALLER && !file.name.contains(&bare) {
            Role::Pointer
        } else {
            Role::Fixed
        };
        file.summed |= file.kind == Kind::ARCHIVE;
        if let Some(about) = &file.checksums {
            file.of.clone_from(&about.of);
        } else if file.kind == Kind::SBOM {
            file.of = file.name.strip_suffix(".cdx.json").map(String::from);
        }
    }
}
