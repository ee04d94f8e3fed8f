//! A disk that fills up: a small tmpfs, in a mount namespace of the test's own.

use super::packed;
use crate::support::Project;
use crate::support::programs::{BOTH, compiled};

/// Releases with `folder` on a disk of each size, then again once the disk has grown. Returns what
/// the failed runs said.
fn fill(project: &Project, folder: &str, kilobytes: &[u32], setup: &str) -> Vec<String> {
    project.release(&["--out", "../clean"]);
    let script = format!(
        r#"mkdir -p {folder}; mount -t tmpfs -o size=$1k tmpfs {folder}; {setup}
        "$0" release 2> ../said || cat ../said >&3
        if [ -e dist/manifest.json ]; then "$0" verify; fi
        mount -o remount,size=1g {folder}; "$0" release; diff -r dist ../clean >&2"#
    );
    project.write("../fill.sh", script);
    let attempt = |size: &u32| {
        let line = format!(
            "rm -rf .crossdock dist; unshare -Urm bash -ec \"$(cat ../fill.sh)\" $CROSSDOCK {size} 3>&1 >/dev/null"
        );
        Some(project.sh(&line)).filter(|said| !said.is_empty())
    };
    let failures: Vec<String> = kilobytes.iter().filter_map(attempt).collect();
    assert!(!failures.is_empty());
    failures
}

#[test]
#[ignore = "needs unshare, and user namespaces"]
fn no_room_in_dist_or_the_work_folder() {
    let project = packed();
    for folder in ["dist", ".crossdock"] {
        for said in fill(&project, folder, &[4, 8, 230, 450, 680, 850, 1100], "") {
            assert!(said.contains("No space left") && said.contains(folder), "{said}");
        }
    }
}

#[test]
#[ignore = "needs Go, unshare and user namespaces"]
fn slow_no_room_for_the_compilers() {
    fill(&compiled(BOTH), ".crossdock", &[40, 100, 300, 600, 1000, 1500, 2000, 2500], "");
}

#[test]
#[ignore = "needs unshare and user namespaces, and 2 minutes"]
fn slow_no_room_in_the_users_cache() {
    let zig = crate::support::programs::zig_home();
    let setup = format!("ln -s '{}' ../cache; export CROSSDOCK_CACHE_DIR=../cache", zig.display());
    fill(&compiled("{cargo: oxide}"), "../cache", &[4, 40, 2000], &setup);
}
