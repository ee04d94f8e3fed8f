//! A signature vouches only for dist/, and for what a signature that still verifies covers.

use crate::support::{Project, tree};

const TARGETS: [&str; 3] = ["linux/amd64", "linux/arm64", "windows/amd64"];
const ARM: &str = "acme-v1.0.0-linux-arm64.tar.gz";
const SIGN: &str = "sign: [{with: minisign, key: ../old.key}]";

fn configure(project: &Project, targets: usize, more: &str) {
    let binaries = "[{name: acme, prebuilt: 'vendor/{{ target }}/acme{{ exe }}'}]";
    let targets = TARGETS[..targets].join(", ");
    let publish = "[{dir: ../site}, {name: mirror, dir: ../mirror}]";
    let publish = if more.contains("#mirror") { publish } else { "[{dir: ../site}]" };
    let text = format!(
        "project: acme\ntargets: [{targets}]\nbinaries: {binaries}\npublish: {publish}\n{more}\n"
    );
    project.write("release.yaml", text);
}

/// Published for one target, backfilled for a second, and due for a third.
fn backfilled(more: &str) -> Project {
    let project = Project::new("");
    project.sh("cd ..; for name in old new; do minisign -G -W -p $name.pub -s $name.key; done");
    configure(&project, 1, more);
    project.vendor(&TARGETS, &["acme"], "1.0.0").tag("v1.0.0").release(&[]);
    project.run(&["publish"]).ok();
    configure(&project, 2, more);
    project.run(&["backfill", "--publish"]).ok();
    configure(&project, 3, more);
    project
}

/// Swaps an archive for another that works, and mends the checksums and the manifest.
fn forge(project: &Project) {
    project.sh(&format!(
        "cd ../site; old=$(sha256sum < {ARM} | cut -c-64); size=$(wc -c < {ARM})
         gzip -dc {ARM} | gzip -1 > new; mv new {ARM}; new=$(sha256sum < {ARM} | cut -c-64)
         sed -i \"s/$old/$new/; s/: $size,/: $(wc -c < {ARM}),/\" *checksums.txt *manifest.json"
    ));
}

#[track_caller]
fn refuses(project: &Project, line: &str, words: &[&str]) {
    let files = || {
        let mut files = tree(&project.path("../site"));
        if project.path("../mirror").exists() {
            files.extend(tree(&project.path("../mirror")));
        }
        files
    };
    let before = files();
    project.run(&Vec::from_iter(line.split(' '))).fails(1, words);
    assert_eq!(files(), before);
}

fn verify(project: &Project, key: &str) {
    project.sh(&format!(
        "for f in ../site/*.minisig; do minisign -V -p ../{key}.pub -m ${{f%.minisig}}; done"
    ));
    project.run(&["verify", "--from=../site"]).ok();
}

#[test]
#[ignore = "needs minisign"]
fn a_swapped_archive_is_never_signed() {
    let project = backfilled(SIGN);
    forge(&project);
    for line in ["publish", "backfill --publish", "backfill --publish --trust-unsigned"] {
        refuses(&project, line, &["acme-1.0.0-manifest.json at", "does not match"]);
    }
    configure(&project, 2, &format!("{SIGN} #mirror"));
    refuses(
        &project,
        "backfill --publish --from=../site --to=mirror",
        &["acme-1.0.0-manifest.json"],
    );
    configure(&project, 3, SIGN);

    project.sh("rm ../site/*manifest.json*");
    for line in ["adopt", "backfill --publish"] {
        refuses(&project, line, &["acme-1.0.0-checksums.txt at", "does not match"]);
    }
    project.sh("rm ../site/*.minisig ../site/*index.json");
    refuses(&project, "adopt", &["no signature covers acme-1.0.0-checksums.txt"]);
    project.sh("rm ../site/*checksums.txt");
    refuses(&project, "adopt", &["no signature covers acme-v1.0.0-linux-"]);
}

#[test]
#[ignore = "needs minisign"]
fn nor_is_a_planted_line_or_provenance() {
    let project = backfilled(&format!("{SIGN}\nprovenance: true"));
    project.sh("cp -r ../site ../good; echo \"$(sha256sum < /dev/null | cut -c-64)  evil.zip\" >> ../site/acme-1.0.0-checksums.txt");
    for line in ["publish", "backfill --publish"] {
        refuses(&project, line, &["acme-1.0.0-checksums.txt at", "does not match"]);
    }
    project.sh("cp ../good/*checksums.txt ../site; sed -i s/builder:local/builder:evil/ ../site/*provenance.json");
    refuses(&project, "publish", &["acme-1.0.0-provenance.json at"]);
}

#[test]
#[ignore = "needs minisign"]
fn a_key_is_changed_and_a_version_first_signed_by_an_explicit_act() {
    let project = backfilled("");
    configure(&project, 3, SIGN);
    for line in ["publish", "backfill --publish"] {
        refuses(
            &project,
            line,
            &["no signature covers acme-1.0.0-manifest.json", "--trust-unsigned"],
        );
    }
    project.run(&["publish", "--trust-unsigned"]).ok();
    verify(&project, "old");

    configure(&project, 3, "sign: [{with: minisign, key: ../new.key}]");
    refuses(&project, "backfill --publish", &["`former_keys`"]);
    let changed = "sign: [{with: minisign, key: ../new.key, public_key: ../new.pub, former_keys: ../old.pub}]";
    configure(&project, 3, changed);
    verify(&project, "old");
    project.run(&["backfill", "--publish"]).ok();
    verify(&project, "new");

    project.sh("rm ../site/*manifest.json*");
    project.run(&["adopt"]).ok();
    verify(&project, "new");
}
