//! Builds against Debian's real packages.

use super::bookworm;
use crate::support::Project;

const MAIN: &str = r#"package main

// #cgo pkg-config: zlib
// #include <zlib.h>
import "C"

var version string

func main() { println(version, C.GoString(C.zlibVersion()), C.ZLIB_VERSION, C.gzbuffer(nil, 0)) }
"#;

fn with_zlib(targets: &str, more: &str) -> Project {
    let project = Project::new(&format!(
        "project: acme\ntargets: [{targets}]\nbinaries: [{{go: ., name: acme, cgo: true, stamp: main.version}}]\n{more}"
    ));
    project.write("go.mod", "module acme\n\ngo 1.22\n").write("main.go", MAIN);
    project
}

#[test]
#[ignore = "needs go, qemu and Debian's files"]
fn cgo_finds_the_targets_library_and_smoke_runs_with_it() {
    let (_mirror, debian) = bookworm("libraries: [zlib1g-dev]");
    let project = with_zlib(
        "linux/amd64, linux/arm64",
        &format!(
            "{debian}smoke: {{binaries: [{{only: acme, expect: '1.0.0 1.2.13 1.2.13 -1'}}]}}\n"
        ),
    );
    project.tag("v0.9.0").run(&["release"]).fails(2, &["release.lock", "crossdock lock"]);
    project.run(&["lock"]).ok();
    project.tag("v1.0.0").release(&[]);
    let smoke = project.run(&["smoke"]).ok();
    assert_eq!(smoke.stdout.matches(" ran ").count(), 2, "{}", smoke.stdout);
    let manifest = project.manifest();
    let archive =
        manifest["artifacts"].as_array().unwrap().iter().find(|it| it["target"] == "linux/arm64");
    let binary = &archive.unwrap()["archive"]["binaries"][0];
    assert!(
        binary["debian"]["packages"]["zlib1g"].as_str().unwrap().starts_with("1:1.2."),
        "{binary}"
    );
    assert_eq!(binary["glibc"], "2.17");
}

#[test]
#[ignore = "needs go"]
fn a_missing_library_is_named_and_the_hosts_is_never_taken() {
    let project = with_zlib("linux/amd64", "");
    project.tag("v1.0.0").run(&["release"]).fails(1, &["zlib1g-dev", "crossdock lock"]);
}

#[test]
fn init_names_the_package_of_a_known_crate() {
    let project = Project::new("");
    let manifest =
        "[package]\nname = 'acme'\nversion = '1.0.0'\n[dependencies]\nlibudev-sys.path = 'sys'\n";
    project
        .write("Cargo.toml", manifest)
        .write("src/main.rs", "fn main() {}")
        .write("sys/Cargo.toml", "[package]\nname = 'libudev-sys'\nversion = '1.0.0'\n")
        .write("sys/src/lib.rs", "")
        .sh("rm release.yaml; cargo generate-lockfile -q");
    let init = project.commit("first").run(&["init"]).ok();
    assert!(
        project.read("release.yaml").contains("libudev-dev"),
        "{}",
        project.read("release.yaml")
    );
    assert!(init.stdout.contains("crossdock lock"), "{}", init.stdout);
}

#[test]
#[ignore = "needs go, g++ and Debian's files"]
fn an_archive_that_gxx_made_is_linked_with_debians_libstdcxx() {
    let project = with_zlib("linux/amd64", "glibc: 2.36\n");
    let main = "package main\n\n// #cgo LDFLAGS: ${SRCDIR}/lib/libmade.a -lstdc++\n// int answer(int);\nimport \"C\"\n\n\
        var version string\n\nfunc main() { println(version, C.answer(12)) }\n";
    let made = "#include <stdexcept>\n#include <string>\nextern \"C\" int answer(int n) {\n\
        try { throw std::runtime_error(std::to_string(n) + \"3\"); }\n\
        catch (const std::exception &e) { return std::string(e.what()).size(); }\n}\n";
    project.write("main.go", main).write("lib/made.cc", made);
    project.sh("cd lib; g++ -O1 -fPIC -c made.cc; ar crs libmade.a made.o");
    let said =
        project.tag("v0.9.0").run(&["release"]).fails(1, &["GNU's libstdc++", "[libstdc++6]"]);
    assert!(said.stderr.len() < 1000, "{}", said.stderr);

    let (_mirror, debian) = bookworm("libraries: [libstdc++6]");
    project.write("release.yaml", project.read("release.yaml") + &debian).run(&["lock"]).ok();
    project.tag("v1.0.0").release(&[]);
    assert_eq!(project.sh("tar -xf dist/*.tar.gz -C ..; ../acme 2>&1"), "1.0.0 3\n");
}
