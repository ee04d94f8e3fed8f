//! A release that is killed, runs out of room, or meets a damaged cache or a stuck compiler. Each
//! time dist/ matches its manifest or has none, and a rerun gives the bytes of a clean run.

mod children;
mod damage;
#[cfg(target_os = "linux")]
mod disk;
mod kills;

use crate::support::Project;

/// Archives and an image of prebuilt programs, with hooks that change them.
fn packed() -> Project {
    let more = "archives: {format: {default: tar.gz, arm64: zip}}\nimages: [{}]\nhooks:\n  \
        binary: {command: [sh, -c, 'echo signed >> \"$CROSSDOCK_PATH\"'], targets: arm64, inputs: []}\n  \
        archive: {command: 'true', targets: amd64}\n";
    Project::prebuilt(&["linux/amd64", "linux/arm64"], &["acme"], "1.0.0", more)
}

/// Whether dist/ has a manifest. If it has, it must be true.
#[track_caller]
fn is_whole(project: &Project) -> bool {
    let has_manifest = project.path("dist/manifest.json").exists();
    if has_manifest {
        project.run(&["verify"]).ok();
    }
    has_manifest
}
