//! What projects bring from GoReleaser and dist: other files, signatures, and more places to publish.

mod dist;
mod files;
mod forges;
mod indexes;
mod signatures;

use crate::support::Project;

/// Adds lines to release.yaml, and moves the tag v1.0.0 to them.
pub fn add(project: &Project, lines: &str) {
    project.write("release.yaml", project.read("release.yaml") + lines + "\n");
    project.sh("git tag -d v1.0.0");
    project.tag("v1.0.0");
}

/// The names in the manifest, of one kind.
pub fn names(project: &Project, kind: &str) -> Vec<String> {
    let manifest = project.manifest();
    let all = manifest["artifacts"].as_array().unwrap().iter().filter(|it| it["kind"] == kind);
    all.map(|it| it["name"].as_str().unwrap().to_owned()).collect()
}
