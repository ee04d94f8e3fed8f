//! Whatever a build script, a macro, a command or a hook reads counts, however it finds the file.

use serde_json::json;

use super::builds;
use crate::cargo::package;
use crate::support::{Project, program, run};

/// With a watch, and as on a system that has none.
const BOTH_WAYS: [&str; 2] = ["export CROSSDOCK_NO_WATCH=0", "export CROSSDOCK_NO_WATCH=1"];

/// Its program, dist/acme, is a real one with what `script` prints at its end.
pub fn made_by(script: &str, entry: &str, more: &str) -> Project {
    let project = Project::new(&format!(
        "project: acme\ntargets: linux/amd64\nbinaries: [{{name: acme, command: [sh, make.sh], own_version: true, {entry}}}]\n\
         archives: {{format: binary, name_template: acme}}\n{more}"
    ));
    project
        .write("base", program("linux/amd64", "1.0.0"))
        .write("make.sh", format!("{{ cat base; echo; {script}\n}} > $CROSSDOCK_OUTPUT"))
        .write(".gitignore", "/dist\n/target\n/build\n*.local\n")
        .write("data/text", "committed\n");
    project.tag("v1.0.0");
    project
}

/// Releases, and returns the program's last line and what crossdock said.
#[track_caller]
pub fn release(project: &Project, way: &str) -> (String, String) {
    let said = project.sh(&format!("{way}\n$CROSSDOCK release 2>&1"));
    (project.sh("tail -n 1 dist/acme").trim().to_owned(), said)
}

#[track_caller]
pub fn is_clean(project: &Project) -> bool {
    project.manifest()["dirty"] == false
}

#[test]
fn a_file_that_inputs_miss_counts_all_the_same() {
    for way in BOTH_WAYS {
        let project = made_by("cat $(echo atad | rev)/t*", "inputs: [base]", "");
        assert_eq!(release(project.write("data/text", "edited"), way).0, "edited");
        project.sh("git checkout -q .");
        assert_eq!(release(&project, way).0, "committed");
        assert!(is_clean(&project));
        assert!(builds(&project.sh(&format!("{way}; $CROSSDOCK release --json"))).is_empty());
    }
}

#[test]
fn an_ignored_file_makes_a_release_dirty_however_it_is_reached() {
    for script in [
        "cat data/*",
        "tar -c data | cksum",
        "ls data",
        "test -e data/key.local && echo there",
        "ln -s $PWD/data $TMPDIR/link; cat $TMPDIR/link/key.local",
        "ln data/key.local data/copy.local; cat data/copy.local",
        "mv data/key.local $TMPDIR/moved; cat $TMPDIR/moved",
        "echo more >> data/key.local; cat data/key.local",
        "chmod 600 data/key.local; cat data/key.local",
        "cd data; cat /proc/self/cwd/key.local",
        "cat /proc/$$/root$PWD/data/key.local",
        "exec 3< data; cat /dev/fd/3/key.local",
        "test -e data/key.local && echo again; : > data/key.local",
        "mv data $TMPDIR/moved; cp -r $TMPDIR/moved data; cat $TMPDIR/moved/key.local",
        "(cat data/key.local) & wait",
        "git hash-object data/key.local",
    ] {
        let project = made_by(script, "", "");
        project.write("data/key.local", "secret").sh("mkdir ../tmp; sleep 0.02");
        let (_, said) = release(&project, "export TMPDIR=$(realpath ../tmp)");
        assert!(!is_clean(&project), "{script}");
        assert!(said.contains("data/key.local") && said.contains("`supplied`"), "{script}: {said}");
    }
}

#[test]
fn an_ignored_file_that_nothing_reads_counts_only_where_that_cannot_be_seen() {
    let project = made_by("cat data/text; git status --short; git describe --tags", "", "");
    project.write("data/key.local", "secret").write("other.local/.gitignore", "*");
    release(&project, BOTH_WAYS[0]);
    assert!(is_clean(&project));
    project.sh("rm -r .crossdock");
    let (_, said) = release(&project, BOTH_WAYS[1]);
    assert!(!is_clean(&project) && said.contains("data/key.local may have gone into"), "{said}");
}

#[test]
fn a_command_under_files_and_each_hook_are_watched_too() {
    for more in [
        "files: [{name: data.tar, command: [sh, -c, 'tar -cf $CROSSDOCK_OUTPUT data']}]",
        "hooks: {binary: [{command: [sh, -c, 'cat data/* >> $CROSSDOCK_PATH'], inputs: []}]}",
        "hooks: {binary: [{command: [sh, -c, 'cp -al data $CROSSDOCK_PATH.d; cat $CROSSDOCK_PATH.d/* >> $CROSSDOCK_PATH'], inputs: []}]}",
        "hooks: {before: [[sh, -c, 'mkdir -p build; cat data/* > build/made']]}",
        "hooks: {archive: [[sh, -c, 'cat data/* >> $CROSSDOCK_PATH']]}",
    ] {
        let project = made_by("true", "", more);
        release(&project, "");
        assert!(is_clean(&project), "{more}");
        let (_, said) = release(project.write("data/key.local", "secret"), "sleep 0.02");
        assert!(!is_clean(&project) && said.contains("data/key.local"), "{more}: {said}");
    }
}

#[test]
fn what_is_supplied_or_made_by_a_hook_may_be_read() {
    let hook = "hooks: {before: [[sh, -c, 'mkdir -p build; echo made > build/text']]}";
    let named = "hooks: {binary: [[cmp, data/key.local, data/key.local]]}";
    for way in BOTH_WAYS {
        let project = made_by("cat build/*", "", hook);
        assert_eq!(release(&project, way).0, "made");
        assert!(is_clean(&project));
        for (script, more, supplied) in [
            ("cat build/*", "supplied: [build/]", "build"),
            ("cat data/*", "supplied: '**/*.local'", "data/key.local"),
            ("true", named, "data/key.local"),
        ] {
            let project = made_by(script, "", more);
            let file = if supplied == "build" { "build/text" } else { supplied };
            release(project.write(file, "given"), &format!("{way}; sleep 0.02"));
            assert_eq!(project.manifest()["supplied"], json!([supplied]), "{more}");
        }
    }
}

#[test]
fn what_a_command_left_last_time_may_not_change_its_result() {
    let project = made_by(
        "test -e build/copy || { mkdir -p build; cp data/text build/copy; }; cat build/copy",
        "",
        "",
    );
    for _ in 0..3 {
        assert_eq!(release(&project, "sleep 0.02").0, "committed");
        assert!(is_clean(&project));
    }
    let (text, said) = release(project.write("data/text", "new").tag("v1.0.1"), "");
    assert_eq!(text, "committed");
    assert!(!is_clean(&project) && said.contains("build/copy went into the release"), "{said}");

    let counts = made_by("echo x >> count.local; wc -l < count.local", "", "");
    assert_eq!((release(&counts, "").0, is_clean(&counts)), ("1".into(), true));
    assert_eq!((release(&counts, "sleep 0.02").0, is_clean(&counts)), ("2".into(), false));
}

#[test]
fn what_a_hook_left_is_clean_only_for_the_release_that_it_was_made_for() {
    let with_hook = |hook: &str| {
        let project = made_by("cat build/out", "", "hooks: {before: [sh hook.sh]}");
        project.write("hook.sh", format!("mkdir -p build; {hook}")).tag("v1.0.1-rc.1");
        project
    };
    let again = |project: &Project| (release(project, "sleep 0.02").0, is_clean(project));

    let project = with_hook("[ -e build/out ] || echo $CROSSDOCK_VERSION | tr . _ > build/out");
    assert_eq!([again(&project), again(&project)], [0; 2].map(|_| ("1_0_1-rc_1".into(), true)));
    project.sh("git tag v1.0.1");
    assert_eq!(again(&project), ("1_0_1-rc_1".into(), false));

    let project = with_hook("[ -e build/out ] || cat data/text *.local > build/out");
    assert_eq!(again(project.write("key.local", "private")), ("private".into(), false));
    project.sh("rm key.local");
    assert_eq!(again(&project), ("private".into(), false));

    let project = with_hook("printf x >> build/out");
    assert_eq!([again(&project), again(&project)], [("x".into(), true), ("xx".into(), false)]);

    let project = with_hook("ln -f key.local build/out");
    assert_eq!(again(project.write("key.local", "private")), ("private".into(), false));
}

#[test]
fn a_hook_that_builds_on_its_leftovers_is_clean_only_while_it_gives_what_a_clone_would() {
    let with_hook = |hook: &str, more: &str| {
        let project =
            made_by("cat build/out", "", &format!("hooks: {{before: [sh hook.sh]}}\n{more}"));
        project.write("hook.sh", format!("mkdir -p build/stage; {hook}")).tag("v1.0.1");
        project
    };
    let again = |project: &Project| (release(project, "sleep 0.02").0, is_clean(project));

    let stages = "cp data/* build/stage; cat build/stage/* > build/out";
    let project = with_hook(stages, "");
    assert_eq!(again(project.write("data/unsent", "draft")), ("draft".into(), false));
    project.sh("rm data/unsent");
    assert_eq!(again(&project), ("draft".into(), false));
    project.sh("rm -r build");
    assert_eq!(again(&project), ("committed".into(), true));
    assert_eq!(again(project.write("data/text", "next").tag("v1.0.2")), ("next".into(), true));

    let keeps = "[ -e build/part ] || cp data/text build/part; cat build/part > build/out";
    for (more, supplied) in [("", json!(null)), ("supplied: [build/part]", json!(["build/part"]))] {
        let project = with_hook(keeps, more);
        assert_eq!([again(&project), again(&project)], [0; 2].map(|_| ("committed".into(), true)));
        project.write("data/text", "next").tag("v1.0.2");
        assert_eq!([again(&project), again(&project)], [0; 2].map(|_| ("committed".into(), false)));
        assert_eq!(project.manifest()["supplied"], supplied);
        let said = release(&project, "").1;
        assert_eq!(said.contains("was left by a `before` hook"), more.is_empty(), "{said}");
    }

    let project = with_hook("{ cat build/out; printf x; } > build/new; mv build/new build/out", "");
    let runs = [again(&project), again(&project), again(&project)];
    assert_eq!(runs, [("x".into(), true), ("xx".into(), false), ("xxx".into(), false)]);
}

#[test]
fn source_that_a_script_writes_for_one_target_never_reaches_another() {
    let script = r#"fn main() {
        let arch = std::env::var("CARGO_CFG_TARGET_ARCH").unwrap();
        std::fs::write("src/made.rs", format!("\"made for {arch}\"")).unwrap();
        std::thread::sleep(std::time::Duration::from_secs(2));
    }"#;
    for way in BOTH_WAYS {
        let project = package("", "");
        let settings = "project: acme\ntargets: [linux/amd64, linux/arm64]\n\
                        archives: {format: binary, name_template: 'acme-{{ arch }}'}";
        project.write("release.yaml", settings).write("build.rs", script);
        project.write(".gitignore", "/dist\n/target\n/src/made.rs\n");
        for edit in ["first", "second"] {
            let main = format!("fn main() {{ print!(\"{{}}\", include!(\"made.rs\")) }} // {edit}");
            project.write("src/main.rs", main).commit(edit);
            let found = project.sh(&format!(
                "{way}; $CROSSDOCK release --jobs 2 >&2; grep -aoE 'made for (x86_64|aarch64)' dist/acme-*"
            ));
            assert_eq!(
                found, "dist/acme-amd64:made for x86_64\ndist/acme-arm64:made for aarch64\n",
                "{way}"
            );
        }
    }
}

#[test]
fn a_hook_that_makes_more_of_its_leftovers_is_not_clean_twice() {
    for hook in ["cp -r data build/data", "ls build > build/list.new; mv build/list.new build/list"]
    {
        let project = made_by(
            "find build -type f | sort | xargs cat | xargs",
            "",
            "hooks: {before: [sh hook.sh]}",
        );
        project.write("hook.sh", format!("mkdir -p build; {hook}")).tag("v1.0.1");
        let first = release(&project, "sleep 0.02").0;
        assert!(is_clean(&project), "{hook}");
        for _ in 0..2 {
            assert_ne!(release(&project, "sleep 0.02").0, first);
            assert!(!is_clean(&project), "{hook}");
        }
        assert_eq!(release(&project, "rm -r build; sleep 0.02").0, first);
        assert!(is_clean(&project), "{hook}");
    }
}

#[test]
fn a_name_that_a_hook_passes_on_counts_and_one_that_it_only_sees_does_not() {
    for (hook, is_passed_on) in [
        ("echo *.local > build/out", true),
        ("if [ -e key.local ]; then echo keyed; else echo plain; fi > build/out", true),
        ("echo data/* build/* > /dev/null; echo plain > build/out", false),
    ] {
        let project = made_by("cat build/out", "", "hooks: {before: [sh look.sh, sh hook.sh]}");
        project.write("look.sh", "ls -R").write("hook.sh", format!("mkdir -p build; {hook}"));
        project.tag("v1.0.1");
        for _ in 0..2 {
            release(&project, "sleep 0.02");
            assert!(is_clean(&project), "{hook}");
        }
        release(project.write("key.local", ""), "sleep 0.02");
        assert_eq!(is_clean(&project), !is_passed_on, "{hook}");
    }
}

#[test]
fn a_hook_that_removes_the_work_folder_is_named() {
    let project = made_by("", "", "hooks: {before: [git clean -xfd]}");
    project.run(&["release"]).fails(1, &["has removed the work folder", "-e .crossdock"]);
    made_by("", "", "hooks: {before: [git clean -xfd -e .crossdock]}").release(&[]);
}

#[test]
fn another_projects_files_are_source_and_a_tools_are_not() {
    for (script, is_source) in [
        ("cat ../lib/text", true),
        ("cat $(dirname $PWD)/lib/text", true),
        ("cat $(dirname $PWD)/.lib/text", false),
        ("../lib/tool ../lib/text", false),
    ] {
        let project = made_by(script, "inputs: [base]", "");
        project.sh("for dir in ../lib ../.lib; do mkdir $dir; echo one > $dir/text; touch $dir/go.mod; done
            printf '#!/bin/sh\\ncat $1' > ../lib/tool; chmod +x ../lib/tool");
        assert_eq!(
            (release(&project, "").0, is_clean(&project)),
            ("one".into(), !is_source),
            "{script}"
        );
        if is_source {
            assert_eq!(release(project.write("../lib/text", "two"), "").0, "two");
        }
    }
}

#[test]
fn what_git_reads_from_another_repository_or_branch_counts() {
    let commit = |dir: &str, text: &str| {
        format!("(cd {dir}; echo {text} > text; git add text; git commit -qm {text}); sleep 0.02")
    };
    for (dir, create, asked, is_foreign) in [
        ("../lib", "git init -q", "-C ../lib show HEAD:text", true),
        ("build/lib", "git init -q", "-C build/lib show HEAD:text", true),
        ("../assets", "git worktree add -q", "show assets:text", false),
    ] {
        let hook = format!("hooks: {{before: [[sh, -c, 'git {asked} > made.local']]}}");
        for (script, more) in [(&*format!("git {asked}"), ""), ("cat made.local", &hook)] {
            let project = made_by(script, "inputs: [base]", more);
            project.sh(&format!("{create} {dir}"));
            for text in ["one", "two"] {
                let (found, said) = release(&project, &commit(dir, text));
                assert_eq!(found, text, "{asked} {more}: {said}");
                assert_eq!(is_clean(&project), !is_foreign, "{asked} {more}: {said}");
            }
        }
    }
}

#[test]
fn a_clone_that_a_hook_makes_and_a_worktrees_own_repository_are_clean() {
    let script = "rm -rf build; git init -q build; cd build; git -c user.name=a -c user.email=a@b \
        commit -qm made --allow-empty; git log --format=%s > ../made.local";
    let hook = format!("hooks: {{before: [[sh, -c, '{script}']]}}");
    let project = made_by("git log --all > /dev/null; cat made.local", "", &hook);
    project.sh("git worktree add -q ../linked v1.0.0; sleep 0.02");
    let said = project.sh("cd ../linked; $CROSSDOCK release 2>&1");
    assert!(project.read("../linked/dist/manifest.json").contains("\"dirty\": false"), "{said}");
}

#[test]
#[ignore = "needs Python"]
fn only_a_walk_as_gits_is_not_the_programs_own_listing() {
    let walk = "os.listdir('.'); os.listdir('data'); os.listdir('more')";
    let own = "print(sorted(os.listdir('data')))";
    for (script, is_gits) in [
        (walk.to_owned(), false),
        (format!("open('.git/index'); {walk}"), true),
        (format!("open('.git/index'); {own}"), false),
        (format!("open('.git/index'); {walk}; {own}"), false),
    ] {
        let project = made_by(&format!("python3 -I -c \"import os; {script}\""), "", "");
        project.write("more/text", "").tag("v1.0.1");
        release(project.write("data/key.local", ""), "sleep 0.02");
        assert_eq!(is_clean(&project), is_gits, "{script}");
        assert!(!release(&project, "rm data/key.local").0.contains("key"), "{script}");
    }
}

#[test]
fn a_tags_kind_and_the_remote_are_part_of_what_git_says() {
    let project =
        made_by("echo $(git describe --always) $(git remote get-url origin)", "inputs: [base]", "");
    release(&project, "git remote add origin ../one");
    assert_eq!(release(&project, "git tag -fam Again v1.0.0").0, "v1.0.0 ../one");
    assert_eq!(release(&project, "git remote set-url origin ../two").0, "v1.0.0 ../two");
}

#[test]
#[ignore = "needs Python"]
fn a_server_that_works_for_a_command_may_have_read_anything() {
    let project = made_by("python3 ask.py", "", "");
    project.write(
        "ask.py",
        "import socket\nclient = socket.socket(socket.AF_UNIX)\nclient.connect('../server')",
    );
    let _server = std::os::unix::net::UnixListener::bind(project.path("../server")).unwrap();
    release(project.tag("v1.0.1"), "");
    assert!(is_clean(&project));
    project.write("data/key.local", "secret").sh("rm -r .crossdock");
    let (_, said) = release(&project, "sleep 0.02");
    assert!(!is_clean(&project) && said.contains("talks to a server at ../server"), "{said}");
}

#[test]
#[ignore = "needs gdb"]
fn what_cannot_run_under_a_watch_runs_without_one() {
    let script = "gdb -q -batch -ex run --args cat data/text 2> /dev/null | grep -x committed";
    let project = made_by(script, "", "");
    assert_eq!(release(&project, "").0, "committed");
    assert!(is_clean(&project));

    let rust = package("fn main() { print!(\"{}\", env!(\"TEXT\")) }", "");
    rust.write("data/text", "committed\n").write("build.rs", format!(
        r#"fn main() {{
            let said = std::process::Command::new("sh").args(["-c", {script:?}]).output().unwrap().stdout;
            print!("cargo:rustc-env=TEXT={{}}", String::from_utf8(said).unwrap());
        }}"#
    ));
    rust.release(&[]);
    assert_eq!(rust.sh("dist/acme"), "committed");
}

#[test]
fn a_server_that_a_command_starts_goes_on_working() {
    let server = "(until test -e ../go; do sleep 0.02; done; cp data/text ../new; mv ../new ../copy) > /dev/null 2>&1 &";
    let project = made_by(server, "", "");
    release(&project, "");
    let copy = project.sh(
        "touch ../go; timeout 20 sh -c 'until test -e ../copy; do sleep 0.02; done'; cat ../copy",
    );
    assert_eq!(copy, "committed\n");
}

#[test]
fn a_script_and_a_macro_depend_on_what_they_read_and_on_nothing_else() {
    let project = package("fn main() { print!(\"{} {}\", env!(\"TEXT\"), macros::read!()) }", "");
    project
        .write(".cargo/config.toml", "env.A_PATH = { value = 'far/script', relative = true }")
        .write(
            "build.rs",
            r#"fn main() {
            let text = std::fs::read_to_string(std::env::var("A_PATH").unwrap()).unwrap();
            println!("cargo:rerun-if-changed=build.rs\ncargo:rustc-env=TEXT={text}");
        }"#,
        )
        .write(
            "macros/Cargo.toml",
            "[package]\nname = 'macros'\nedition = '2021'\n[lib]\nproc-macro = true",
        )
        .write(
            "macros/src/lib.rs",
            r#"#[proc_macro] pub fn read(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
            let read = |ending| std::fs::read_to_string(format!("far/macro{ending}"));
            format!("{:?}", read(".local").or(read("")).unwrap()).parse().unwrap()
        }"#,
        )
        .write(".gitignore", "/dist\n*.local\n")
        .sh("cargo add -q --path macros");
    let release = |way: &str| {
        let ran = builds(&project.sh(&format!("{way}; $CROSSDOCK release --json")));
        (project.sh("dist/acme"), !ran.is_empty())
    };
    for way in BOTH_WAYS {
        for (script, from_macro) in [("a", "a"), ("b", "a"), ("b", "b")] {
            project.write("far/script", script).write("far/macro", from_macro).commit("next");
            assert_eq!(release(way), (format!("{script} {from_macro}"), true));
            assert!(is_clean(&project));
        }
        project.write("unread", way).commit("unread");
        assert_eq!(release(way), ("b b".into(), way == BOTH_WAYS[1]));
        project.write("far/macro.local", "local").sh("sleep 0.02");
        assert_eq!(release(way).0, "b local");
        assert!(!is_clean(&project));
        project.sh("rm far/macro.local");
    }
}

#[test]
#[ignore = "needs gcc and Python"]
fn ordinary_tools_leave_a_release_clean() {
    let hook = "hooks: {before: [[sh, -c, 'mkdir -p build; test -e build/kept || echo 1 > build/kept; cat build/kept']]}";
    let project = made_by("gcc a.c -o build/a; build/a; python3 a.py", "", hook);
    project
        .write("a.c", "int main(void) {}")
        .write("a.py", "import json")
        .write("editor.local", "");
    for tag in ["v1.0.1", "v1.0.2"] {
        let (_, said) = release(project.tag(tag), "sleep 0.02");
        assert!(is_clean(&project), "{said}");
    }
    let project = made_by("gcc -fsanitize=address a.c -o ../a; ../a", "", "");
    release(project.write("a.c", "int main(void) {}"), "");
}

#[test]
fn what_a_script_moves_or_leaves_in_cargos_folder_is_not_there_next_time() {
    let project = package("fn main() { print!(\"{}\", env!(\"TEXT\")) }", "");
    project
        .write("release.yaml", project.read("release.yaml") + "hooks: {before: [[cp, -r, data, made]]}")
        .write(".gitignore", "/dist\n/made\n")
        .write("build.rs", r#"use std::{fs, path::Path};
        fn main() {
            let out = std::env::var("OUT_DIR").unwrap();
            let (moved, beside) = (Path::new(&out).join("moved"), Path::new(&out).join("../../../../beside"));
            fs::rename("made", &moved).unwrap();
            fs::create_dir_all(&beside).unwrap();
            for file in fs::read_dir(moved).unwrap().flatten() {
                fs::copy(file.path(), beside.join(file.file_name())).unwrap();
            }
            let names = fs::read_dir(beside).unwrap().flatten().map(|it| it.file_name().into_string().unwrap());
            println!("cargo:rustc-env=TEXT={}", String::from_iter(names));
        }"#);
    for name in ["one", "two"] {
        project.sh(&format!("rm -rf data; mkdir data; touch data/{name}"));
        project.commit(name).release(&[]);
        assert_eq!((project.sh("dist/acme"), is_clean(&project)), (name.into(), true));
    }
}

#[test]
fn a_name_that_only_looks_secret_masks_nothing() {
    let project = made_by("true", "", "");
    let mut release = project.command(&["release"]);
    let said = run(release.env("BYPASS_MODE", "make").env("TOKEN_STORE", "linux")).ok().stderr;
    assert!(said.contains("make acme for linux/amd64"), "{said}");
}

#[test]
fn a_failure_keeps_its_target_beside_an_empty_submodule() {
    let project = made_by("exit 1", "", "");
    project.write("../sub/page", "").sh(
        "(cd ../sub; git init -q; git add -A; git commit -qm first)
         git -c protocol.file.allow=always submodule -q add ../sub sub; git commit -qm sub; git submodule -q deinit sub",
    );
    project.run(&["release", "--report", "../report.json"]).fails(1, &["sub is not checked out"]);
    let report = project.read("../report.json");
    assert!(
        report.contains("\"make acme for linux/amd64\"") && report.contains("\"linux/amd64\""),
        "{report}"
    );
}

/// A `before` hook runs make, whose one rule writes the program's last line.
fn made_by_make(recipe: &str, more: &str) -> Project {
    let project = made_by("cat text.local", "", &format!("hooks: {{before: [make]}}\n{more}"));
    project.write("Makefile", format!("text.local: data/text\n\t{recipe} > $@\n")).tag("v1.0.1");
    project
}

#[test]
fn what_make_left_is_not_clean_for_other_variables() {
    for more in ["", "env: {PASSED: '{{ env.ADDRESS }}'}"] {
        let name = if more.is_empty() { "ADDRESS" } else { "$$(echo DESSAP | rev)" };
        let project = made_by_make(&format!("printenv {name}"), more);
        for run in ["1", "2"] {
            release(&project, &format!("export ADDRESS=staging RUN_ID={run}"));
            assert!(is_clean(&project), "{more}");
        }
        for _ in 0..2 {
            let (text, said) = release(&project, "export ADDRESS=production");
            assert!(text == "staging" && said.contains("may be out of date"), "{more}: {said}");
        }
    }
}

#[test]
fn what_make_left_is_still_made_from_what_was_supplied() {
    let project = made_by_make("cat build/patch", "supplied: [build]");
    project.write("build/patch", "patched\n");
    for _ in 0..2 {
        assert!(!release(&project, "sleep 0.02").1.contains("will refuse"));
        assert_eq!(project.manifest()["supplied"], json!(["build"]));
    }
    let (text, said) = release(project.write("build/patch", "upstream\n"), "sleep 0.02");
    assert!(text == "patched" && said.contains("will refuse"), "{said}");
}

#[test]
fn a_hooks_own_output_is_not_supplied_by_being_its_argument() {
    let project =
        made_by("tar -tf all.local | xargs", "", "hooks: {before: [tar -rf all.local data]}");
    release(project.write("data/removed", "").tag("v1.0.1"), "");
    assert!(is_clean(&project));
    project.sh("git rm -q data/removed");
    let (text, said) = release(project.tag("v1.0.2"), "sleep 0.02");
    assert!(text.contains("removed") && said.contains("will refuse"), "{text}: {said}");
}

#[test]
fn an_ignored_file_that_make_or_its_recipe_asks_about_counts() {
    for recipe in ["echo $(wildcard dev.local)", "if test -f dev.local; then echo dev.local; fi"] {
        let project = made_by("make -s", "", "");
        project.write("Makefile", format!("all:\n\t{recipe}\n")).tag("v1.0.1");
        release(project.write("other.local", ""), "sleep 0.02");
        assert!(is_clean(&project), "{recipe}");
        let (text, said) = release(project.write("dev.local", ""), "sleep 0.02");
        assert!(text == "dev.local" && !is_clean(&project), "{recipe}: {said}");
    }
}

#[test]
fn a_target_that_make_finds_up_to_date_is_not_supplied_by_being_named() {
    for way in BOTH_WAYS {
        let project = made_by("cat text.local", "", "hooks: {before: [make text.local]}");
        project.write("Makefile", "text.local: data/text\n\tcat data/text > $@\n").tag("v1.0.1");
        let (text, said) =
            release(project.write("text.local", "private\n"), &format!("{way}; sleep 0.02"));
        assert!(text == "private" && said.contains("will refuse"), "{way}: {said}");
    }
}
