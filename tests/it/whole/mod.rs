//! The promises of publishing at every kind of destination: no leak, no loss, no wrong version.

mod backfills;
mod earlier;
mod forges;
mod images;
mod indexes;
mod leaks;
mod nights;
mod packages;
mod repositories;
mod succession;
mod taps;

use crate::support::{Project, Run};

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

/// Releases a version of `acme` for these targets. `more` ends release.yaml.
fn release_next<'p>(
    project: &'p Project,
    targets: &[&str],
    version: &str,
    more: &str,
) -> &'p Project {
    configure(project, targets, more);
    project.vendor(targets, &["acme"], version).tag(&format!("v{version}")).release(&[]);
    project
}

fn configure<'p>(project: &'p Project, targets: &[&str], more: &str) -> &'p Project {
    let binaries = "[{name: acme, prebuilt: 'vendor/{{ target }}/acme{{ exe }}'}]";
    let text =
        format!("project: acme\ntargets: [{}]\nbinaries: {binaries}\n{more}\n", targets.join(", "));
    project.write("release.yaml", text)
}

/// Another project, `beta` 5.0.0, whose `..` holds none of acme's files. `more` ends release.yaml.
fn beta(more: &str) -> Project {
    let project = Project::prebuilt(&LINUX, &["acme"], "5.0.0", &format!("{more}\n"));
    project.sh("sed -i 's/^project: acme/project: beta/' release.yaml; git commit -qam Beta; git tag -f v5.0.0");
    project.release(&[]);
    project
}

#[track_caller]
fn crossdock(project: &Project, words: &str) -> Run {
    project.run(&Vec::from_iter(words.split(' ')))
}
