//! Building Go, with the real compiler.

use crate::support::Project;

const MAIN: &str = "package main\n\nvar version = \"0.0.0\"\n\nfunc main() { println(version) }\n";

fn module(binaries: &str) -> Project {
    let archives = "archives: {each: '*', format: binary, name_template: '{{ name }}'}";
    let project = Project::new(&format!(
        "project: acme\ntargets: linux/amd64\n{archives}\nbinaries:\n{binaries}"
    ));
    project.write("go.mod", "module example.com/acme\n\ngo 1.22\n");
    project
}

#[test]
#[ignore = "needs Go"]
fn packages_of_several_modules_are_found_and_share_calls() {
    let project = module(
        "- {go: './cmd/*', stamp: main.version}\n- {go: ./..., dir: sdk, stamp: main.version}\n- {go: ./other/a, name: c, stamp: main.version}\n",
    );
    for dir in ["cmd/a", "cmd/b", "other/a", "sdk/deep/host", "sdk/testdata/no"] {
        project.write(&format!("{dir}/main.go"), MAIN);
    }
    project
        .write("cmd/library/lib.go", "package library\n")
        .write("sdk/go.mod", "module example.com/sdk/v3\n\ngo 1.22\n");
    let ran = project.tag("v1.4.0").release(&[]);
    // cmd/a and cmd/b share one. other/a can't join them, as Go would call it `a` too.
    assert_eq!(ran.iter().filter(|step| step.starts_with("go build")).count(), 3, "{ran:?}");
    assert_eq!(
        project.sh("for name in a b c host; do dist/$name 2>&1; done; test ! -e dist/no"),
        "1.4.0\n".repeat(4)
    );
    assert_eq!(project.release(&[]), [""; 0]);
    project.run(&["verify", "--rebuild"]).ok();
}

#[test]
#[ignore = "needs Go"]
fn a_stamp_that_does_not_take_fails_the_release() {
    // The version stands in the source too, which must not pass for the stamp.
    let source = "package main\n\nvar version = \"0.0.0\"\nvar unused string\nconst fixed = \"1.4.0\"\n\nfunc main() { println(version, fixed) }\n";
    for stamp in
        ["main.Version", "main.unused", "main.fixed", "[main.version, example.com/acme.version]"]
    {
        let project = module(&format!("- {{go: ., stamp: {stamp}}}\n"));
        project
            .write("main.go", source)
            .run(&["release", "--version", "1.4.0"])
            .fails(1, &["the stamp ", "acme"]);
    }

    // Nor does another variable whose value ends in the version.
    let release = |stamp: &str| {
        let flags = "-X main.agent=acme/{{ version }} -X 'main.absent=the {{ version }}' \
                     -X main.same=acme/{{ version }} -X main.tail=/{{ version }}";
        module(&format!("- {{go: ., stamp: {stamp}, ldflags: \"{flags}\"}}\n"))
            .write("main.go", MAIN.replace("(version)", "(version, agent)") + "var agent string\n")
            .run(&["release", "--version", "1.4.0"])
    };
    release("main.verison")
        .fails(1, &["main.verison is not in the linked program", "did you mean `version`"]);
    release("main.version").ok();
}

#[test]
#[ignore = "needs Go"]
fn tags_flags_and_environment_apply() {
    let project = module(
        "- {go: ., tags: extra, ldflags: '-X main.version={{ os }}-{{ major }}', flags: -gcflags=-N, env: {GOAMD64: v2}}\n",
    );
    project
        .write("main.go", format!("//go:build extra\n\n{MAIN}"))
        .release(&["--version", "7.0.0"]);
    let said = project.sh("dist/acme 2>&1; go version -m dist/acme");
    for expected in ["linux-7\n", "GOAMD64=v2", "-gcflags=-N", "-trimpath=true", "CGO_ENABLED=0"] {
        assert!(said.contains(expected), "{said}");
    }
}

#[test]
#[ignore = "needs Go"]
fn a_program_that_holds_its_commit_is_built_again_after_one() {
    let project = module("- {go: ., flags: -buildvcs=true}\n");
    project.write("main.go", MAIN);
    for message in ["first", "second"] {
        project.commit(message).release(&[]);
        let commit = project.sh("git rev-parse HEAD");
        assert!(project.sh("go version -m dist/acme").contains(&commit), "{message}");
    }
}

fn with_cgo(targets: &str) -> Project {
    let project = module("");
    project.write(
        "release.yaml",
        format!("project: acme\ntargets: [{targets}]\nbinaries: {{go: ., cgo: true}}\n"),
    );
    project.write("main.go", "package main\n\n// int answer(void) { return 42; }\nimport \"C\"\n\nfunc main() { println(C.answer()) }\n");
    project.tag("v1.0.0").release(&["--keep-going"]);
    project.run(&["verify", "--rebuild"]).ok();
    project
}

#[test]
#[ignore = "needs Go and qemu"]
fn cgo_goes_through_zig_and_is_reproducible() {
    let project = with_cgo("linux/arm64");
    assert_eq!(project.sh("tar -xf dist/*linux-arm64.tar.gz -C ..; qemu-aarch64 -L /usr/aarch64-linux-gnu ../acme 2>&1"), "42\n");
    assert!(project.read("dist/manifest.json").contains("\"glibc\": \"2."));
    assert_eq!(project.sh("grep -c ziglang/lib ../acme || true"), "0\n");
}

#[test]
#[ignore = "needs Go"]
fn cgo_links_for_musl_where_only_gos_own_packages_use_c() {
    let project = module("- {go: ., cgo: true}\n");
    project.write("release.yaml", project.read("release.yaml").replace("amd64", "amd64-musl"));
    let main = "package main\nimport \"os/user\"\nfunc main() { u, _ := user.LookupId(\"0\"); println(u.Username) }\n";
    project.write("main.go", main).release(&[]);
    assert_eq!(project.sh("dist/acme 2>&1"), "root\n");
}

#[test]
#[ignore = "needs Go"]
fn settings_that_would_be_lost_get_a_warning() {
    for (flavour, settings, warning) in [
        ("", "env: {GOFLAGS: -ldflags=-X=a.b=c}", Some("move it to the entry's `ldflags`")),
        ("", "tags: a, env: {GOFLAGS: -tags=b}", Some("move it to the entry's `tags`")),
        ("", "env: {GOFLAGS: -buildvcs=true}", Some("move it to the entry's `flags`")),
        ("", "env: {GOFLAGS: -tags=b}, flags: -buildmode=pie", None),
        ("", "cgo: true, ldflags: -extldflags=-static", Some("can't link glibc statically")),
        ("-musl", "cgo: true, ldflags: -extldflags=-static", None),
        ("-musl", "flags: -buildmode=pie", Some("add `cgo: true`")),
    ] {
        let project = module(&format!("- {{go: ., {settings}}}\n"));
        let config = project.read("release.yaml").replace("amd64", &format!("amd64{flavour}"));
        let plan = project.write("release.yaml", config).write("main.go", MAIN).run(&["plan"]).ok();
        let said = plan.stderr;
        assert!(
            warning.map_or(!said.contains("warning"), |text| said.contains(text)),
            "{settings}: {said}"
        );
    }
}

#[test]
#[ignore = "needs Go, and 3 minutes"]
fn slow_cgo_builds_for_windows() {
    assert_eq!(with_cgo("windows/amd64").manifest()["complete"], true);
}

#[test]
#[ignore = "needs Go, and a minute"]
fn slow_cgo_builds_for_darwin_without_an_sdk() {
    let project = with_cgo("darwin/arm64");
    assert!(project.read("dist/manifest.json").contains("ad-hoc"));
    let unstripped = project.read("release.yaml").replace("cgo:", "strip: false, cgo:");
    project.write("release.yaml", unstripped).release(&[]);
}
