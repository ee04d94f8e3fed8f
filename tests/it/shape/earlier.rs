//! A folder that the first release published.

use super::{artifact, json};
use crate::support::{Project, tree};

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/shape/first-release");

/// The project at its two tags, with the folder beside it.
pub fn published() -> Project {
    let project = Project::new("");
    project.sh(&format!(
        "cp '{STORED}'/project/* .; cp -r '{STORED}/site' ..; chmod -R u+w ..; chmod 644 *"
    ));
    project.tag("v1.0.0").tag("v1.1.0");
    project
}

pub fn add_386(project: &Project) {
    let file = project
        .read("release.yaml")
        .replace("  - linux/amd64\n", "  - linux/amd64\n  - linux/386\n");
    project.write("release.yaml", file).commit("Add 386");
}

/// Installs with `script`, and returns what the program prints.
fn install(project: &Project, script: &str, flags: &str) -> String {
    project.sh(&format!(
        "rm -rf ../root; sh ../site/{script} --base-url ../site --install-root ../root --no-edit-path {flags} >&2
         ../root/bin/acme"
    ))
}

#[test]
fn it_opens_and_its_release_yaml_means_the_same() {
    let project = published();
    for version in ["1.0.0", "1.1.0"] {
        project.run(&["verify", "--from", "../site", "--version", version]).ok();
    }
    project.run(&["audit", "--deep"]).ok();
    project.run(&["smoke", "--from", "../site"]).ok();
    let stored = json(&project, "../site/acme-1.1.0-manifest.json");
    assert_eq!(
        project.run(&["plan", "--json"]).ok().json()["config_digest"],
        stored["config_digest"]
    );
}

#[test]
fn it_is_backfilled_extended_and_installed_from() {
    let project = published();
    let before = tree(&project.path("../site"));
    add_386(&project);
    project.run(&["backfill", "--publish"]).ok();
    project
        .sh("cd ../site; sha256sum -c acme-1.0.0-checksums.txt acme-v1.0.0-linux-386.tar.gz.sha256
                test $(sha512sum -c acme-1.0.0-checksums-sha512.txt | wc -l) = 2");
    let manifest = json(&project, "../site/acme-1.0.0-manifest.json");
    let sbom = artifact(&manifest, "acme-v1.0.0-linux-amd64.tar.gz.cdx.json");
    assert_eq!(sbom["of"], "acme-v1.0.0-linux-amd64.tar.gz");
    assert_eq!(artifact(&manifest, "acme-install.sh")["role"], "pointer");

    project.tag("v1.2.0").release(&[]);
    project.run(&["publish"]).ok();
    // Each installer reads the other version's manifest.
    assert_eq!(install(&project, "acme-1.0.0-install.sh", ""), "acme 1.2.0\n");
    assert_eq!(install(&project, "acme-install.sh", "--version 1.1.0"), "acme 1.1.0\n");
    project.run(&["yank", "1.2.0"]).ok();
    assert_eq!(install(&project, "acme-install.sh", ""), "acme 1.0.0\n");
    project.run(&["yank", "1.1.0", "--undo"]).ok();
    assert_eq!(
        project.read("../site/acme-install.sh"),
        project.read("../site/acme-1.1.0-install.sh")
    );

    project.run(&["verify", "--from", "../site", "--version", "1.0.0"]).ok();
    let after = tree(&project.path("../site"));
    let mut fixed = before.iter().filter(|(name, _)| name.contains(".tar.gz"));
    assert!(fixed.all(|(name, digest)| after[name] == *digest));
}
