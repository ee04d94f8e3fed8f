//! `command` and `prebuilt` binaries, hooks, and monorepos.

use sha2::{Digest, Sha256};

use crate::support::{Project, program, run};

fn project(rest: &str) -> Project {
    let project =
        Project::new(&format!("project: acme\ntargets: [linux/amd64, linux/arm64]\n{rest}"));
    project
        .vendor(&["linux/amd64", "linux/arm64"], &["acme"], "1.0.0")
        .write(".gitignore", "/dist\n/log\n");
    project
}

#[test]
fn a_command_is_cached_only_by_declared_inputs() {
    let entry = |name: &str, more: &str| {
        format!(
            "- {{name: {name}, command: 'cp vendor/{{{{ target }}}}/acme {{{{ output }}}}', {more}}}\n"
        )
    };
    let project = project(&format!(
        "binaries:\n{}{}",
        entry("known", "inputs: 'vendor/{{ target }}'"),
        entry("unknown", "")
    ));
    project.release(&[]);
    assert_eq!(
        project.release(&[]),
        ["make unknown for linux/amd64", "make unknown for linux/arm64"]
    );
    let ran = project.write("vendor/linux-arm64/new", "").release(&[]);
    assert!(
        ran.contains(&"make known for linux/arm64".into())
            && !ran.contains(&"make known for linux/amd64".into()),
        "{ran:?}"
    );
}

#[test]
fn an_overrides_inputs_are_added_to_the_entrys() {
    let project = project(
        "binaries: {name: acme, command: 'cp vendor/{{ target }}/acme {{ output }}', inputs: vendor, \
         overrides: {targets: linux, inputs: .gitignore}}",
    );
    project.release(&[]);
    let ran = project.vendor(&["linux/arm64"], &["acme"], "2.0.0").release(&[]);
    assert!(ran.contains(&"pack acme for linux/arm64".to_owned()), "{ran:?}");
}

#[test]
fn hooks_find_a_name_that_is_a_template_and_keep_namesakes_apart() {
    let hook = "{command: [sh, -c, 'dirname $CROSSDOCK_PATH >> log'], only: 'acme_{{ major }}', targets: amd64}";
    let archive =
        |file| format!("{{name: 'acme_{{{{ major }}}}', name_template: '{file}-{{{{ arch }}}}'}}");
    let project = project(&format!(
        "binaries: {{name: 'acme_{{{{ major }}}}', prebuilt: 'vendor/{{{{ target }}}}/acme'}}\n\
         archives: [{}, {}]\nhooks: {{binary: {hook}, archive: {hook}}}",
        archive("a"),
        archive("b")
    ));
    project.release(&[]);
    assert_eq!(project.sh("sort -u log | wc -l"), "3\n");
}

#[test]
fn commands_with_one_lock_take_turns() {
    let project = project("binaries: {name: acme, command: ./make, lock: shared}\n");
    project.write_executable("make", "#!/bin/sh\nset -e\nmkdir busy; sleep 0.3; cp vendor/$CROSSDOCK_TARGET/acme \"$CROSSDOCK_OUTPUT\"; rmdir busy\n");
    project.release(&["--jobs", "4"]);
    project.sh("sed -i 's/, lock: shared//' release.yaml");
    project.write_executable("make", "#!/bin/sh\ntouch $CROSSDOCK_ARCH; for i in $(seq 600); do [ -e amd64 -a -e arm64 ] && exec cp vendor/$CROSSDOCK_TARGET/acme \"$CROSSDOCK_OUTPUT\"; sleep 0.1; done\n");
    project.release(&["--jobs", "4"]);
}

#[test]
fn commands_that_share_a_file_each_get_their_own_bytes() {
    let project = project(
        "binaries: {name: acme, command: ./make}\narchives: {format: binary, name_template: 'acme-{{ arch }}'}\n",
    );
    project.write(".gitignore", "/dist\n/.crossdock\n/build\n");
    // Side by side, the first gets the second's file, or finds it gone.
    for ending in ["", "rm -r build"] {
        project.write_executable("make", format!(
            "#!/bin/sh\nset -e\nmkdir -p build; echo for $CROSSDOCK_ARCH > build/config; sleep 1\n\
             cat vendor/$CROSSDOCK_TARGET/acme build/config > \"$CROSSDOCK_OUTPUT\"\n{ending}\n"
        ));
        for watch in ["0", "1"] {
            project.sh(&format!("CROSSDOCK_NO_WATCH={watch} $CROSSDOCK release --jobs 4"));
            assert_eq!(
                project.sh("tail -qc 10 dist/acme-amd64 dist/acme-arm64"),
                "for amd64\nfor arm64\n"
            );
        }
    }
}

#[test]
fn commands_with_files_of_their_own_run_once() {
    let project = project("binaries: {name: acme, command: ./make}\n");
    project.write_executable("make", "#!/bin/sh\necho >> ../runs; mkdir -p build; cp vendor/$CROSSDOCK_TARGET/acme build/$CROSSDOCK_ARCH; sleep 1; cp build/$CROSSDOCK_ARCH \"$CROSSDOCK_OUTPUT\"\n");
    project.release(&["--jobs", "4"]);
    assert_eq!(project.sh("wc -l < ../runs"), "2\n");
}

#[test]
fn a_command_that_fails_hangs_floods_or_makes_nothing_is_reported() {
    let release = |command: &str| {
        let project = project(&format!(
            "binaries: {{name: acme, command: [sh, -c, '{command}'], timeout: 2s, env: {{T: '{{{{ env.MY_TOKEN }}}}'}}}}\n"
        ));
        run(project
            .command(&["release", "--target", "linux/amd64"])
            .env("MY_TOKEN", "hunter2'hunter2"))
    };
    let failed = release("echo oops $T; exit 3")
        .fails(1, &["make acme for linux/amd64", "oops $MY_TOKEN", "exit status: 3"]);
    assert!(!failed.stderr.contains("hunter2"), "{}", failed.stderr);
    release("true").fails(1, &["left no file"]);
    release("sleep 600").fails(1, &["timeout"]);
    assert!(release("yes").fails(1, &["timeout"]).stderr.len() < 100_000);
}

#[test]
fn a_download_is_pinned_retried_unpacked_and_kept() {
    let project = project("");
    project.sh("tar -czf helper.tar.gz vendor/linux-amd64");
    let archive = std::fs::read(project.path("helper.tar.gz")).unwrap();
    let (pin, server) =
        (hex::encode(Sha256::digest(&archive)), tiny_http::Server::http("127.0.0.1:0").unwrap());
    let url = format!("http://{}/helper.tar.gz?key=hunter2", server.server_addr());
    let serving = std::thread::spawn(move || {
        for status in [200, 503, 200] {
            server
                .recv()
                .unwrap()
                .respond(tiny_http::Response::from_data(archive.clone()).with_status_code(status))
                .unwrap();
        }
    });
    let release = |pin: &str, extract: &str| {
        let entry = format!(
            "{{name: helper, prebuilt: '{url}', sha256: {{linux/amd64: '{pin}'}}, extract: '{extract}', absent: arm64}}"
        );
        run(project
            .write(
                "release.yaml",
                format!("project: acme\ntargets: [linux/amd64, linux/arm64]\nbinaries: {entry}\n"),
            )
            .command(&["release"])
            .env("NO_PROXY", "*"))
    };
    assert!(
        !release(&"0".repeat(64), "**/acme")
            .fails(1, &[&pin, "not the pinned"])
            .stderr
            .contains("hunter2")
    );
    release(&pin, "vendor/linux-amd64/acne").fails(1, &["did you mean `vendor/linux-amd64/acme`?"]);
    serving.join().unwrap();
    release(&pin.to_uppercase(), "*/{{ target }}/acme").ok();
    assert_eq!(project.sh("tar -xf dist/*.tar.gz; ./helper"), "helper 1.0.0\n");
}

const PREBUILT: &str = "binaries: {name: acme, prebuilt: 'vendor/{{ target }}/acme'}\n";

#[test]
fn hooks_run_in_order_and_their_changes_are_recorded() {
    let project = project(&format!(
        "{PREBUILT}archives: {{files: made.txt}}\nhooks:\n  before: touch made.txt\n  \
         binary: [{{command: [sh, -c, 'echo $$ >> \"$CROSSDOCK_PATH\"'], targets: arm64, snapshots: false, inputs: []}}]\n  \
         archive: [{{command: [sh, -c, 'tar -tf \"$0\" >> log', '{{{{ path }}}}'], targets: amd64}}]\n"
    ));
    project.commit("first").run(&["plan"]).ok();
    project.release(&[]);
    assert_eq!(project.read("log"), "acme\nmade.txt\n");
    assert!(!project.read("dist/manifest.json").contains("before_hooks"));

    project.tag("v1.0.0").release(&[]);
    let original = hex::encode(Sha256::digest(program("linux/arm64", "1.0.0")));
    assert!(
        project
            .read("dist/manifest.json")
            .contains(&format!("\"sha256_before_hooks\": \"{original}\""))
    );
    assert_eq!(project.sh("git status --porcelain"), "");
    assert_eq!(project.release(&[]), ["pack acme for linux/amd64"]);
    project.run(&["verify", "--rebuild"]).ok();
}

#[test]
fn a_rebuild_compares_the_files_beside_a_hooked_binary() {
    let project = project(&format!(
        "{PREBUILT}archives: {{files: log}}\nhooks:\n  before: [[sh, -c, 'echo $$ > log']]\n  \
         binary: [[sh, -c, 'echo $$ >> $CROSSDOCK_PATH']]\n"
    ));
    project.tag("v1.0.0").release(&[]);
    project.run(&["verify", "--rebuild"]).fails(1, &["linux-arm64.tar.gz: it differs"]);
}

#[test]
fn what_a_hook_changed_is_inspected_again() {
    let release = |hooks: &str| {
        project(&format!("{PREBUILT}hooks: {hooks}\n")).run(&[
            "release",
            "--target",
            "linux/arm64",
            "--json",
        ])
    };
    release("{binary: 'cp vendor/linux-amd64/acme {{ path }}'}")
        .fails(1, &["is a program for linux/amd64"]);
    release("{archive: 'tar -czf {{ path }} -C vendor/linux-amd64 acme'}")
        .fails(1, &["after its hooks", "is a program for linux/amd64"]);
    release("{archive: 'tar -czf {{ path }} release.yaml'}").fails(1, &["no longer holds acme"]);
    assert!(
        release("{archive: 'tar -czf {{ path }} -C vendor/linux-arm64 acme'}")
            .ok()
            .stdout
            .contains("sha256_before_hooks")
    );
}

#[test]
fn one_project_of_a_monorepo_is_released_alone_under_its_own_tag() {
    let project = project("");
    for name in ["aws", "gcp"] {
        let build = format!(
            "[sh, -c, 'echo {name} >> ../log; cp ../vendor/$CROSSDOCK_TARGET/acme \"$CROSSDOCK_OUTPUT\"']"
        );
        let file = format!(
            "extends: ../release.yaml\nproject: {name}\ntag_prefix: {name}/\nbinaries: {{name: {name}, command: {build}, own_version: true}}\n"
        );
        project.write(&format!("{name}/release.yaml"), file);
    }
    project.tag("v9.0.0").sh("git tag aws/v3.26.1; git tag gcp/v5.0.0");
    project.release(&["-C", "aws"]);
    assert_eq!(project.read("log"), "aws\naws\n");
    assert!(project.path("aws/dist/aws-v3.26.1-linux-arm64.tar.gz").exists());
    let next =
        project.commit("more").run(&["plan", "--json", "--config", "gcp/release.yaml"]).ok().json();
    assert!(next["version"].as_str().unwrap().starts_with("5.0.1-dev."), "{next}");
}
