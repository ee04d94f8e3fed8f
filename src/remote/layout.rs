//! The names of published files. Many projects and versions lie side by side.

use semver::BuildMetadata;

use crate::model::manifest::{Artifact, Kind, Manifest, Role};
use crate::model::version::{self, Version};

/// Stands for the version in a base URL, where each version has a folder of its own.
pub const VERSION_HOLE: &str = "{version}";

pub fn index(project: &str) -> String {
    format!("{project}-index.json")
}

/// Holds the highest stable version, without `v`.
pub fn latest(project: &str) -> String {
    format!("{project}-latest-version")
}

/// Lists the versions beside the index, at a server that can't list its files.
pub fn versions(project: &str) -> String {
    format!("{project}-versions.txt")
}

/// Lists the projects of a channel, at such a server.
pub const PROJECTS: &str = "crossdock-projects.txt";

/// Lists the channels that have taken a version which is no snapshot, for a yank to find it there.
pub fn channels(project: &str) -> String {
    format!("{project}-channels.txt")
}

/// Holds the name of the project whose renamed pointer this is.
pub fn owner(pointer: &str) -> String {
    format!("{pointer}.owner.txt")
}

/// The name under which a file waits to take the place of another.
pub fn spare(name: &str) -> String {
    format!("{name}.crossdock-new")
}

const TURN: &str = ".crossdock-turn-";

/// What a run takes a turn at to change a version. Versions that share files share it.
pub fn turn_stem(project: &str, version: &Version) -> String {
    format!("{project}-{}", without_build(version))
}

pub fn turn_prefix(stem: &str) -> String {
    format!("{stem}{TURN}")
}

/// A mark of a run that has, or wants, a turn.
pub fn turn(stem: &str, mark: &str) -> String {
    format!("{stem}{TURN}{mark}.txt")
}

pub fn is_turn(name: &str) -> bool {
    name.contains(TURN)
}

pub fn channel(name: &str) -> String {
    format!("channels/{name}")
}

/// The files that tell the state of one version.
#[derive(Clone, Copy)]
pub enum StateFile {
    /// Written after all that it names: with it, the version is shown.
    Manifest,
    /// There while a publish is under way, naming the files that it adds.
    Pending,
    /// There while the version is yanked, so that a rebuilt index knows.
    Yanked,
    /// There while files of a shown version are replaced, holding their new bytes.
    Rewrite,
}

impl StateFile {
    fn ending(self) -> &'static str {
        match self {
            Self::Manifest => "-manifest.json",
            Self::Pending => "-pending.json",
            Self::Yanked => "-yanked.txt",
            Self::Rewrite => "-rewrite.json",
        }
    }

    pub fn name(self, project: &str, version: &Version) -> String {
        format!("{project}-{version}{}", self.ending())
    }

    /// The version whose record has this name.
    pub fn version(self, project: &str, name: &str) -> Option<Version> {
        name.strip_prefix(project)?.strip_prefix('-')?.strip_suffix(self.ending())?.parse().ok()
    }
}

/// The project whose index or manifest has this name.
pub fn project_of(name: &str) -> Option<&str> {
    let mut starts = name.match_indices('-').map(|(at, _)| &name[..at]);
    starts.find(|start| StateFile::Manifest.version(start, name).is_some() || index(start) == name)
}

/// The artifacts that are published as files; images go to registries.
pub fn files(manifest: &Manifest) -> impl Iterator<Item = &Artifact> {
    manifest.artifacts.iter().filter(|file| ![Kind::IMAGE, Kind::IMAGE_PART].contains(&file.kind))
}

pub fn holds_version(name: &str, version: &Version) -> bool {
    name.contains(&without_build(version).to_string())
        || (name.contains(".whl") && name.contains(&format!("-{}", version::base(version))))
}

/// Those whose own names follow the highest version, as the installers' do.
pub fn pointers(manifest: &Manifest) -> impl Iterator<Item = &Artifact> {
    manifest.artifacts.iter().filter(|file| file.role == Role::Pointer)
}

/// An artifact's name in a folder or bucket, where `SHA512SUMS` is `acme-1.4.0-SHA512SUMS` and
/// 1.4.0's own copy of `acme-install.sh` is `acme-1.4.0-install.sh`.
pub fn versioned(manifest: &Manifest, artifact: &Artifact) -> String {
    let (Manifest { project, version, .. }, name) = (manifest, &artifact.name);
    if artifact.summed || (artifact.role != Role::Pointer && holds_version(name, version)) {
        return name.clone();
    }
    format!("{project}-{version}-{}", name.strip_prefix(&format!("{project}-")).unwrap_or(name))
}

pub fn without_build(version: &Version) -> Version {
    Version { build: BuildMetadata::EMPTY, ..version.clone() }
}

/// The second name of a file whose version has a `+build` part: the same without that part.
pub fn alias(name: &str, version: &Version) -> Option<String> {
    let alias = name.replace(&version.to_string(), &without_build(version).to_string());
    (alias != name).then_some(alias)
}
