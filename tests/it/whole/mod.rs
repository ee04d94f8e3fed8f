//! The promises of publishing at every kind of destination: no leak, no loss, no wrong version.

mod leaks;
mod packages;

use crate::support::Project;

const LINUX: [&str; 1] = ["linux/amd64"];
const BOTH: [&str; 2] = ["linux/amd64", "linux/arm64"];
const MAINTAINER: &str = "maintainer: Acme <release@acme.dev>";

/// `acme` 1.0.0 for linux/amd64, tagged. `more` ends release.yaml.
fn acme(more: &str) -> Project {
    Project::prebuilt(&LINUX, &["acme"], "1.0.0", &format!("{more}\n"))
}

/// Commits the working tree under the tag v1.0.0.
fn retag(project: &Project) -> &Project {
    project.sh("git tag -d v1.0.0");
    project.tag("v1.0.0")
}
