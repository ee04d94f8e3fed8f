//! `init --xtask`, and how the xtask and the workflows come by the pinned crossdock.

use super::releases;
use crate::init::blank;
use crate::support::{Project, run, tree};

const VERSION: &str = concat!("crossdock ", env!("CARGO_PKG_VERSION"), "\n");

fn package(project: &Project, folder: &str, name: &str, main: &str) {
    let manifest =
        format!("[package]\nname = \"{name}\"\nversion = \"1.0.0\"\nedition = \"2021\"\n");
    project
        .write(&format!("{folder}/Cargo.toml"), manifest)
        .write(&format!("{folder}/src/main.rs"), main);
}

fn workspace(members: &str) -> Project {
    let project = blank();
    project.write(
        "Cargo.toml",
        format!(
            "# Ours.\r\n[workspace]\r\nmembers = [\r\n    {members},\r\n]\r\nresolver = \"2\"\r\n"
        ),
    );
    package(&project, "acme", "acme", r#"fn main() { println!("acme") }"#);
    project
}

fn init(project: &Project) -> String {
    project.sh("cargo generate-lockfile -q");
    run(project.command(&["init", "--xtask"]).env("CROSSDOCK_RELEASES", releases())).ok().stderr
}

/// With a cache of its own, and what it prints to both streams.
fn shell(project: &Project, script: &str) -> String {
    project.sh(&format!(
        "export CROSSDOCK_CACHE_DIR={}; exec 2>&1; {script}",
        project.path("../cache").display()
    ))
}

#[test]
fn plain_builds_stay_as_they_were() {
    let project = workspace("\"acme\"");
    init(&project);
    assert_eq!(project.read("Cargo.lock").matches("[[package]]").count(), 2);
    assert!(project.read("Cargo.toml").starts_with(
        "# Ours.\r\n[workspace]\r\nmembers = [\r\n    \"acme\",\r\n    \"xtask\",\r\n]"
    ));
    let said = shell(&project, "cargo build --locked; cargo run -q");
    assert!(
        said.ends_with("acme\n") && !said.contains("xtask") && !said.contains("warning"),
        "{said}"
    );
    shell(
        &project,
        "cargo clippy -q -p crossdock-xtask --all-targets -- -D warnings; cargo fmt -p crossdock-xtask --check",
    );
    assert!(
        shell(&project, "cd acme/src; cargo xtask plan")
            .contains("acme-v1.0.0-dev.0-linux-arm64.tar.gz")
    );

    let before = tree(&project.dir);
    init(&project);
    assert_eq!(tree(&project.dir), before);
}

#[test]
fn a_lone_package_becomes_no_workspace() {
    let project = blank();
    package(&project, ".", "acme", "fn main() {}");
    let before = project.read("Cargo.toml");
    init(&project);
    assert_eq!(
        (project.read("Cargo.toml"), project.read("Cargo.lock").contains("xtask")),
        (before, false)
    );
    project.commit("Begin");
    assert!(shell(&project, "cargo xtask --version").ends_with(VERSION));
    assert_eq!(project.sh("git status --short"), "");
}

#[test]
fn an_xtask_that_is_there_keeps_its_commands() {
    for (arm, owner) in [("dist", "crossdock release"), ("release", "theirs")] {
        let project = workspace("\"acme\", \"xtask\"");
        let main = format!(
            r#"fn main() {{ match &*std::env::args().nth(1).unwrap() {{ "{arm}" => println!("theirs"), _ => println!("other") }} }}"#
        );
        package(&project, "xtask", "xtask", &main);
        project.write(
            ".cargo/config.toml",
            "[alias]\nxtask = [\"run\", \"-qp\", \"xtask\", \"--\"] # Chores.\n",
        );
        for _ in 0..2 {
            let said = init(&project);
            assert_eq!(said.contains("cargo crossdock release"), arm == "release", "{said}");
        }
        assert_eq!(
            shell(&project, &format!("cargo xtask {arm}; cargo xtask ci")),
            "theirs\nother\n"
        );
        assert!(shell(&project, "cargo xtask release --help").contains(owner));
        assert!(shell(&project, "cargo crossdock --version").ends_with(VERSION));
    }
}

#[test]
fn the_pinned_one_is_installed_or_fetched_once_and_checked() {
    let project = workspace("\"acme\"");
    init(&project);
    project.run(&["ci"]).ok();
    assert_eq!(shell(&project, "PATH=${CROSSDOCK%/*}:$PATH cargo xtask --version"), VERSION);
    assert!(!project.path("../cache").exists());

    let pin = project.read("crossdock.pin");
    project.sh(r"sed -i -E 's|^(linux/amd64) ....|\1 0000|' crossdock.pin");
    let said =
        shell(&project, "! cargo xtask --version; ! sh .github/get-crossdock.sh ../cache/ci");
    assert_eq!(said.matches("does not have the SHA-256").count(), 2, "{said}");
    assert!(tree(&project.path("../cache")).is_empty());

    project.write("crossdock.pin", format!("\u{feff}{}", pin.replace('\n', "\r\n")));
    project.write_executable("../old/crossdock", "#!/bin/sh\necho crossdock 0.0.1\n");
    let twice = shell(
        &project,
        "export PATH=$PWD/../old:$PATH; cargo xtask --version; cargo xtask --version",
    );
    assert!(
        twice.ends_with(&VERSION.repeat(2)) && twice.matches("Fetching").count() == 1,
        "{twice}"
    );
    assert_eq!(
        shell(
            &project,
            "sh .github/get-crossdock.sh ../ci; ../ci/bin/crossdock --version; $CROSSDOCK ci --check 2>/dev/null"
        ),
        VERSION
    );
}

/// A package of one line stands in for crossdock's source, which takes minutes to build.
#[test]
fn without_a_download_it_is_built_once_and_not_with_the_projects_rust() {
    let (project, source) = (workspace("\"acme\""), blank());
    package(&source, ".", "crossdock", r#"fn main() { println!("built") }"#);
    source.sh("cargo generate-lockfile -q");
    let commit = source.commit("Begin").sh("git rev-parse HEAD");
    let url = format!("file://{}", source.dir.display());
    project.run(&["init", "--xtask"]).fails(0, &["crossdock pin --from URL"]);
    project.run(&["ci"]).fails(2, &["crossdock pin --from URL", "install:"]);
    assert!(shell(&project, "! cargo xtask plan").contains("no way to get crossdock"));

    // As `cargo install --git` leaves it.
    let record = format!(
        "[v1]\n\"crossdock 0.1.0 (git+{url}?branch=main#{})\" = [\"crossdock\"]\n",
        commit.trim()
    );
    project.write("../root/.crates.toml", record).sh(
        "mkdir ../root/bin; cp $CROSSDOCK ../root/bin; ../root/bin/crossdock pin; $CROSSDOCK ci",
    );
    let home = "export CARGO_HOME=${PWD%/*}/cargo";
    let twice = shell(&project, &format!("{home}; cargo xtask plan; cargo xtask plan"));
    assert!(
        twice.ends_with("built\nbuilt\n") && twice.matches("Building crossdock").count() == 1,
        "{twice}"
    );
    project.write("rust-toolchain.toml", "[toolchain]\npath = \"/nowhere\"\n");
    assert!(
        shell(&project, &format!("{home}; sh .github/get-crossdock.sh ../ci; ../ci/bin/crossdock"))
            .ends_with("built\n")
    );
}

#[test]
fn what_cannot_be_pinned_or_edited_leaves_no_file() {
    let project = workspace("\"acme\"");
    let before = tree(&project.dir);
    project
        .run(&["pin", "--from", releases(), "--version", "9.0.0"])
        .fails(1, &["no such release"]);
    project
        .run(&["pin", "--git", "https://me:secret@example.com/x", "--rev", "abc"])
        .fails(2, &["login"]);
    assert_eq!(tree(&project.dir), before);
    let before = tree(&project.write(".cargo/config.toml", "[alias]\ncrossdock = 'mine'\n").dir);
    project.run(&["init", "--xtask"]).fails(2, &["alias `crossdock`"]);
    assert_eq!(tree(&project.dir), before);
    project
        .write(".cargo/config.toml", "alias = 1")
        .run(&["init", "--xtask"])
        .fails(2, &["no table"]);

    project.write(".cargo/config.toml", "").write(".gitignore", ".cargo\n");
    assert!(init(&project).contains("git add --force .cargo/config.toml"));
}
