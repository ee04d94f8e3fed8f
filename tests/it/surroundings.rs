//! Where people run a release: every kind of checkout, odd paths, and no rights to speak of.

use crate::support::programs::{compiled, zig_home};
use crate::support::{Project, crossdock, run, tree};

fn project() -> Project {
    let more = "archives: {files: docs}\npublish: {dir: ../site}\n";
    let project = Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", more);
    project.write("docs/guide.md", "read me").tag("v1.1.0");
    project
}

#[test]
fn every_kind_of_checkout_gives_the_same_bytes() {
    let project = project();
    project.release(&[]);
    let clean = tree(&project.path("dist"));
    for (dir, checkout) in [
        ("shallow", "git clone -q --depth 1 file://$PWD ../shallow"),
        ("detached", "git clone -q -b v1.1.0 . ../detached"),
        ("worktree", "git worktree add -q --detach ../worktree"),
        ("José's files (2)", "git clone -q . \"../José's files (2)\""),
        (
            "outer/inner",
            "git init -q ../outer; cd ../outer; git commit -q --allow-empty -m first; git tag v7.0.0
             git -c protocol.file.allow=always submodule add -q ../project inner",
        ),
    ] {
        project.sh(checkout);
        let dir = project.path("..").join(dir);
        for command in [&["release"][..], &["verify", "--rebuild"], &["notes"]] {
            run(&mut crossdock(&dir, command)).ok();
        }
        assert_eq!(tree(&dir.join("dist")), clean, "{checkout}");
    }
}

#[test]
fn without_git_a_release_is_made_but_not_published() {
    let project = project();
    let bare = |args: &[&str]| run(project.command(args).env("PATH", "/nowhere"));
    bare(&["release"]).fails(1, &["cannot run git", "install it"]);
    project.sh("rm -r .git; echo 'gitdir: /gone' > .git");
    project.run(&["release"]).fails(1, &["cannot read the repository", "remove .git"]);
    project.sh("rm .git");
    bare(&["release", "--version", "1.1.0"]).ok();
    bare(&["verify", "--rebuild"]).ok();
    bare(&["publish"]).fails(1, &["outside a git repository"]);
    bare(&["publish", "--channel", "nightly"]).ok();
}

#[test]
fn another_users_repository_gets_gits_advice() {
    let project = project();
    // git's own switch, since only root could make such a repository.
    let release = || run(project.command(&["release"]).env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1"));
    release().fails(1, &["git config --global --add safe.directory"]);
    project.sh("export GIT_TEST_ASSUME_DIFFERENT_OWNER=1 GIT_CONFIG_GLOBAL=$PWD/../config
         git config --global --add safe.directory $PWD; $CROSSDOCK release");
}

#[test]
fn the_variables_of_a_git_hook_or_a_ci_job_do_no_harm() {
    let status = project().sh(
        "echo more >> docs/guide.md; git add docs
         export GIT_DIR=$PWD/.git GIT_INDEX_FILE=$PWD/.git/index CROSSDOCK_WORK_DIR= CROSSDOCK_CACHE_LIMIT_MB=
         { $CROSSDOCK release; $CROSSDOCK verify --rebuild; } >&2; git status --short",
    );
    assert_eq!(status, "M  docs/guide.md\n");
}

#[test]
fn out_among_tracked_files_hides_no_change_and_deletes_nothing() {
    let project = project();
    let is_dirty =
        || project.run(&["release", "--json", "--out", "vendor"]).ok().json()["dirty"] == true;
    assert!(!is_dirty() && !is_dirty());
    project.vendor(&["linux/amd64"], &["acme"], "6.6.6");
    assert!(is_dirty());
    project.release(&["--out", "."]);
    project.release(&["--out", ".", "--version", "2.0.0"]);
    assert_eq!(
        project.sh("git ls-files --deleted; ls *.tar.gz"),
        "acme-v2.0.0-linux-amd64.tar.gz\n"
    );
    project.run(&["release", "--out", "release.yaml"]).fails(1, &["choose another folder"]);
}

#[test]
fn a_reader_that_has_gone_stops_nothing() {
    let project = project();
    for line in [
        "release",
        "release --json",
        "plan",
        "verify",
        "notes",
        "targets",
        "schema",
        "doctor",
        "--help",
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = project.command(&line.split(' ').collect::<Vec<_>>());
        let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status();
        assert_eq!(status.unwrap().code(), Some(0), "{line}");
    }
    project.sh("rm -r dist; $CROSSDOCK release >&- 2>&-; $CROSSDOCK verify");
}

/// Runs a script as a user who is not root, in a user namespace, and returns all that it printed.
fn as_plain_user(project: &Project, script: &str) -> String {
    project.write("../script", script).sh(
        "export RUSTUP_HOME=$(rustup show home) CARGO_HOME=${CARGO_HOME:-~/.cargo} GOCACHE=$(go env GOCACHE)
         unshare --map-user=54321 --map-group=54321 env -u XDG_CACHE_HOME bash -e ../script 2>&1",
    )
}

#[test]
#[ignore = "needs Go, unshare and user namespaces"]
fn a_plain_user_needs_no_home_and_is_told_which_folder_is_shut() {
    let project = compiled("{cargo: oxide}");
    project.release(&[]);
    let cache = zig_home().parent().unwrap().display().to_string();
    let said = as_plain_user(
        &project,
        &format!(
            "unset CROSSDOCK_CACHE_DIR; mv dist ../clean; rm -r .crossdock; mkdir -m 555 ../shut
             refused() {{ if env \"$@\"; then exit 1; fi; }}
             refused -u HOME $CROSSDOCK release
             refused HOME=$PWD/../shut $CROSSDOCK release
             refused HOME=$PWD/../shut/none $CROSSDOCK release
             export HOME=$PWD/../shut CROSSDOCK_CACHE_DIR='{cache}'
             refused $CROSSDOCK release --out ../shut
             chmod -R a-w .crossdock; refused $CROSSDOCK release; chmod -R u+w .crossdock
             env -u HOME $CROSSDOCK release; diff -r dist ../clean"
        ),
    );
    let errors: Vec<&str> = said.lines().filter(|line| line.starts_with("error")).collect();
    let advice = [
        "CROSSDOCK_CACHE_DIR",
        "CROSSDOCK_CACHE_DIR",
        "CROSSDOCK_CACHE_DIR",
        "--out",
        "CROSSDOCK_WORK_DIR",
    ];
    assert!(
        errors.len() == 5 && errors.iter().zip(advice).all(|(error, next)| error.contains(next)),
        "{said}"
    );
}

#[test]
#[ignore = "needs Go, unshare and user namespaces, and 3 minutes"]
fn slow_spaces_and_accents_in_every_path_change_no_byte() {
    let project = compiled("[{cargo: oxide}, {go: ./gopher}, {go: ./bridge, cgo: true}]");
    let bridge = "package main\n\n// const char *place(void) { return __FILE__; }\nimport \"C\"\n\nfunc main() { println(C.place()) }\n";
    project.write("bridge/main.go", bridge).commit("cgo").release(&[]);
    let zig = zig_home();
    as_plain_user(
        &project,
        &format!(
            r#"export HOME="$(dirname "$PWD")/José O'Neil (2)"; export TMPDIR="$HOME/tmp"
            unset CROSSDOCK_CACHE_DIR; mkdir -p "$TMPDIR" "$HOME/.cache/crossdock"
            cp -r '{}' "$HOME/.cache/crossdock"; cp "$CROSSDOCK" "$HOME/crossdock"
            git clone -q . "$HOME/my prójects"; "$HOME/crossdock" -C "$HOME/my prójects" release
            diff -r dist "$HOME/my prójects/dist""#,
            zig.display()
        ),
    );
}
