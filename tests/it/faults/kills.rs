//! SIGKILL at seeded moments, and releases that run at once.

use std::process::{Child, Stdio};
use std::time::Instant;

use super::{is_whole, packed};
use crate::support::programs::{BOTH, compiled};
use crate::support::{Project, tree};

const VERSIONS: [&str; 3] = ["1.0.0", "1.0.1", "1.0.2"];

fn start(project: &Project, version: &str) -> Child {
    let mut command = project.command(&["release", "--version", version]);
    command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Starts a release, and returns once it has made `most` changes to files, or ended.
#[cfg(target_os = "linux")]
fn run_for_changes(project: &Project, version: &str, most: usize) -> (Child, usize) {
    let dirs = ["dist", ".crossdock/store", ".crossdock/records"].map(|dir| project.path(dir));
    let mut changes = crate::support::changes::Changes::watch(dirs);
    let mut child = start(project, version);
    let seen = changes.wait(most, || child.try_wait().unwrap().is_some());
    (child, seen)
}

#[test]
#[cfg(target_os = "linux")]
fn a_kill_amid_any_write_leaves_a_true_manifest_or_none() {
    let project = packed();
    project.release(&["--version", "9.0.0"]);
    let mut changes = 0;
    let clean = VERSIONS.map(|version| {
        project.sh("rm .crossdock/store/* .crossdock/records/*");
        let (mut child, seen) = run_for_changes(&project, version, usize::MAX);
        assert!(child.wait().unwrap().success());
        changes = seen;
        tree(&project.path("dist"))
    });
    project.write("dist/images/mine", "mine");
    let (mut random, mut amid_a_write) = (fastrand::Rng::with_seed(3), 0);
    for round in 0..100 {
        if random.bool() {
            project.sh("rm -f .crossdock/store/* .crossdock/records/*");
        }
        let (pick, before) = (random.usize(..3), tree(&project.path("dist")));
        let (mut child, _) = run_for_changes(&project, VERSIONS[pick], random.usize(1..=changes));
        child.kill().unwrap();
        child.wait().unwrap();
        let is_new_temp = |name: &String| name.contains("-tmp-") && !before.contains_key(name);
        amid_a_write += usize::from(tree(&project.path("dist")).keys().any(is_new_temp));
        project.sh("mv dist/images/mine ..");
        is_whole(&project);
        if round % 5 == 4 {
            project.release(&["--version", VERSIONS[pick]]);
            assert_eq!(tree(&project.path("dist")), clean[pick], "round {round}");
        }
        project.sh("mv ../mine dist/images");
    }
    assert!(amid_a_write > 0);
    eprintln!("{amid_a_write} kills left a half-written file in dist/");
}

#[test]
#[ignore = "needs Go, and 3 minutes"]
fn slow_a_kill_amid_real_builds_spoils_no_rerun() {
    let project =
        compiled(&format!("{BOTH}\nimages: [{{}}]\nsbom: true\nhooks: {{binary: 'true'}}"));
    // So that the archive and the image share their builds.
    project.sh("sed -i s/amd64/amd64-musl/ release.yaml");
    let choose = |pick: usize| {
        project.write("src/lib.rs", format!("pub fn place() -> u8 {{ {pick} }}\n"));
        project.write(
            "gopher/more.go",
            format!("package main\n\nfunc init() {{ println({pick}) }}\n"),
        );
    };
    let mut length = Default::default();
    let clean = [0, 1, 2].map(|pick| {
        choose(pick);
        project.sh("rm -rf .crossdock dist");
        let began = Instant::now();
        project.release(&["--version", VERSIONS[pick]]);
        length = began.elapsed();
        tree(&project.path("dist"))
    });
    let (mut random, mut unfinished) = (fastrand::Rng::with_seed(8), 0);
    for round in 0..100 {
        let pick = (round + 2) % 3;
        choose(pick);
        let mut child = start(&project, VERSIONS[pick]);
        std::thread::sleep(length.mul_f64(random.f64()));
        child.kill().unwrap();
        child.wait().unwrap();
        unfinished += usize::from(!is_whole(&project));
        // The rerun is of the same sources, or of those of the last whole run.
        let pick = if random.bool() { pick } else { (pick + 2) % 3 };
        choose(pick);
        project.release(&["--version", VERSIONS[pick]]);
        assert_eq!(tree(&project.path("dist")), clean[pick], "round {round}");
    }
    assert!(unfinished > 0);
    eprintln!("{unfinished} kills stopped a release that had begun to build");
}

#[test]
fn releases_at_once_take_turns_in_a_checkout_and_in_a_folder() {
    let project = packed();
    let clean = VERSIONS.map(|version| {
        project.release(&["--version", version]);
        tree(&project.path("dist"))
    });
    // The third has a work folder of its own, as another checkout would.
    project.sh("rm -r .crossdock dist
        $CROSSDOCK release --version 1.0.0 & a=$!
        $CROSSDOCK release --version 1.0.1 & b=$!
        CROSSDOCK_WORK_DIR=../work $CROSSDOCK release --version 1.0.2; wait $a; wait $b");
    assert!(clean.contains(&tree(&project.path("dist"))));
}
