//! What a folder or glob under `files` may take.

use crate::support::Project;

fn project(more: &str) -> Project {
    let project = Project::prebuilt(&["linux/amd64"], &["acme"], "0.9.0", more);
    project.write(".gitignore", "/dist\n.env\n*.gen\n").write("examples/hello.txt", "hello");
    project.tag("v1.0.0");
    project
}

fn set_files(project: &Project, files: &str) {
    let start = project.sh("head -n 4 release.yaml");
    project.write("release.yaml", format!("{start}archives: [{{files: {files}}}]\n"));
}

fn packed(project: &Project) -> String {
    project.sh("tar -tzf dist/*.tar.gz | grep -v -e '/$' -e '^acme$' | tr '\\n' ' '")
}

#[test]
fn an_ignored_file_is_refused_until_it_is_named_or_left_out() {
    for more in [
        "archives: [{files: [examples]}]\n",
        "images: [{files: [{src: 'examples/*', dst: etc}]}]\n",
    ] {
        let project = project(more);
        project.write("examples/.env", "TOKEN=hunter22");
        for command in ["plan", "release"] {
            project
                .run(&[command])
                .fails(2, &["release.yaml:5", "git ignores examples/.env", "`exclude`"]);
        }
        assert!(!project.path("dist").exists());
    }
    let project = project("");
    project
        .write("examples/.env", "")
        .write("examples/deep/.env", "")
        .sh("mkdir examples/deep/empty");
    for (files, expected) in [
        ("[{src: examples, exclude: [.env, deep/empty]}]", "examples/hello.txt "),
        (
            "[{src: examples, exclude: examples/deep}, examples/.env]",
            "examples/.env examples/hello.txt ",
        ),
        (
            "[{src: examples, exclude: [empty, '*.txt'], ignored: true}]",
            "examples/.env examples/deep/.env ",
        ),
    ] {
        set_files(&project, files);
        project.release(&[]);
        assert_eq!(packed(&project), expected);
    }
}

#[test]
fn a_link_stands_for_its_target() {
    let project = project("archives: [{files: [examples]}]\n");
    project.write("../outside/key", "private").write(".env", "private");
    for (target, words) in [
        ("../.git/config", "one of git's own files"),
        ("../.git/logs", "one of git's own files"),
        ("../../outside/key", "leads out of the repository"),
        ("../../outside", "leads out of the repository"),
        ("../.env", "git ignores examples/link, a link to"),
    ] {
        project.sh(&format!("ln -sfn {target} examples/link"));
        project.commit("Link").run(&["release"]).fails(2, &["examples/link", words]);
    }
    project.sh("ln -sfn ../release.yaml examples/link");
    project.commit("Link").release(&[]);

    project.sh("ln -sfn ../../outside examples/link");
    set_files(&project, "[examples/link]");
    project.commit("Link").run(&["release"]).fails(2, &["leads out of the repository"]);
    for files in ["[examples/link/key]", "[../outside]"] {
        set_files(&project, files);
        project.release(&[]);
        assert!(packed(&project).ends_with("/key "));
        project.commit("Name it").release(&[]);
        assert_eq!(project.manifest()["dirty"], true);
    }
}

#[test]
fn what_the_release_made_is_taken_and_nothing_beside_it() {
    let once = "hooks: {before: [[sh, -c, 'test -f examples/a.gen || echo a > examples/a.gen']]}";
    let build =
        "hooks: {binary: [{command: [sh, -c, 'echo a > examples/a.gen'], inputs: [release.yaml]}]}";
    for hooks in [once, build] {
        let project = project(&format!("archives: [{{files: [examples]}}]\n{hooks}\n"));
        for edit in ["", "", "echo more >> examples/hello.txt", "git commit -qam More"] {
            project.sh(edit);
            project.release(&[]);
            assert_eq!(packed(&project), "examples/a.gen examples/hello.txt ");
        }
        if hooks == build {
            project.sh("rm -r .crossdock; echo stale > examples/a.gen");
            project.release(&[]);
            assert_eq!(project.sh("tar -xzOf dist/*.tar.gz examples/a.gen"), "a\n");
        }
        project.write("examples/.env", "private").sh("sleep 0.05");
        let said = project.run(&["release"]);
        assert!(
            said.code != Some(0) && said.stderr.contains("git ignores examples/.env"),
            "{said:?}"
        );
        assert!(!packed(&project).contains(".env"));
    }
}
