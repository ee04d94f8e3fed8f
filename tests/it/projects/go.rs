//! Go projects with workspaces, cgo, build constraints, and other ways to know their version.

use crate::init::blank;
use crate::support::Project;

const EMPTY: &str = "package main\n\nfunc main() {}\n";
const C_LIBRARY: &str =
    "package c\n\n// int one(void) { return 1; }\nimport \"C\"\n\nvar One = C.one()\n";

fn module() -> Project {
    let project = blank();
    project.write("go.mod", "module example.com/kit\n\ngo 1.24\n");
    project
}

fn configure<'a>(project: &'a Project, targets: &str, entry: &str) -> &'a Project {
    let archives = "archives: {format: binary, name_template: '{{ target }}'}";
    let config = format!("project: kit\ntargets: [{targets}]\n{archives}\nbinaries: {entry}\n");
    project.write("release.yaml", config)
}

#[test]
fn init_asks_for_a_module_where_there_is_none() {
    blank().write("main.go", EMPTY).run(&["init"]).fails(2, &["go mod init"]);
}

#[test]
fn init_follows_imports_to_cgo_and_to_the_version() {
    let project = module();
    let program = |name: &str, import: &str| {
        let main = format!("package main\n\nimport (\n\t_ \"{import}\"\n)\n\nfunc main() {{}}\n");
        project.write(&format!("cmd/{name}/main.go"), main);
    };
    program("deep", "example.com/kit/app");
    program("optional", "example.com/kit/fast");
    program("store", "github.com/mattn/go-sqlite3");
    let app = "package app\nimport \"example.com/kit/c\"\nimport \"example.com/kit/build\"\n\
               var Version = \"protocol 1\"\nvar _, _ = build.Version, Version\n";
    project.write("app/app.go", app).write("c/c.go", C_LIBRARY);
    project.write("build/build.go", "package build\nvar Version = \"dev\"\n");
    project.write("fast/c.go", C_LIBRARY).write("fast/pure.go", "//go:build !cgo\n\npackage c\n");
    project.run(&["init"]).ok();
    let expected = "binaries:
  - go: [./cmd/deep]
    stamp: example.com/kit/build.Version
    cgo: true
  - go: [./cmd/optional]
  - go: [./cmd/store]
    cgo: true
";
    assert!(project.read("release.yaml").contains(expected), "{}", project.read("release.yaml"));
}

#[test]
fn init_takes_no_flag_for_a_version_and_no_longer_tag_for_js() {
    let project = module();
    let main = "//go:build jsoniter || !nojson\n\npackage main\nvar version bool\nfunc main() { println(version) }\n";
    project.write("main.go", main).run(&["init"]).ok();
    assert!(!project.read("release.yaml").contains("stamp"));
}

#[test]
#[ignore = "needs Go"]
fn a_version_from_build_information_follows_the_tag() {
    let project = module();
    project.write(
        "main.go",
        "package main\n\nimport \"runtime/debug\"\n\n\
         func main() { info, _ := debug.ReadBuildInfo(); println(info.Main.Version) }\n",
    );
    project.run(&["init"]).ok();
    for tag in ["v1.4.0", "v1.4.1"] {
        project.tag(tag).release(&["--target", "linux/amd64"]);
        project.run(&["smoke", "--require", "linux/amd64"]).ok();
    }
}

#[test]
#[ignore = "needs Go"]
fn a_module_outside_go_work_is_built_without_it() {
    let project = module();
    project.write("go.work", "go 1.24\n\nuse (\n\t. // not ./lone\n)\n").write("main.go", EMPTY);
    project.write("lone/go.mod", "module example.com/lone\n").write("lone/main.go", EMPTY);
    configure(&project, "linux/amd64", "{go: ./lone}").run(&["plan"]).fails(2, &["GOWORK: off"]);
    project.run(&["init", "--force"]).ok();
    assert_eq!(project.read("release.yaml").matches("GOWORK").count(), 1);
    project.release(&["--target", "linux/amd64"]);
}

#[test]
#[ignore = "needs Go"]
fn a_change_in_a_vendored_module_is_built() {
    let project = module();
    project.write("go.mod", project.read("go.mod") + "require example.com/dep v1.0.0\n");
    project.write(
        "main.go",
        "package main\nimport \"example.com/dep\"\nfunc main() { print(dep.N) }\n",
    );
    project.write("vendor/modules.txt", "# example.com/dep v1.0.0\n## explicit\nexample.com/dep\n");
    configure(&project, "linux/amd64", "{go: ., env: {GOPROXY: 'off'}}");
    for number in ["1", "2"] {
        project.write("vendor/example.com/dep/a.go", format!("package dep\nconst N = {number}\n"));
        project.release(&[]);
        assert_eq!(project.sh("dist/linux-amd64 2>&1"), number);
    }
}

#[test]
#[ignore = "needs Go"]
fn packages_are_looked_for_as_each_target_builds_them() {
    let project = module();
    project.write("arm/main_arm64.go", EMPTY);
    project.write("pro/main.go", format!("//go:build pro\n\n{EMPTY}"));
    configure(&project, "linux/amd64", "{go: ./pro}").run(&["plan"]).fails(2, &["`tags`"]);
    configure(&project, "linux/amd64", "{go: ./pro, tags: a, flags: -tags=pro}")
        .run(&["plan"])
        .fails(2, &["move these to `tags`"]);
    configure(&project, "{target: linux/amd64, env: {GOFLAGS: -tags=pro}}", "{go: ./pro}")
        .run(&["plan"])
        .ok();
    for entry in [
        "{go: ./arm}",
        "{go: ./pro, flags: -tags=pro}",
        "{go: ./pro, env: {GOFLAGS: -tags=pro}}",
        "{go: ./pro, overrides: {targets: arm64, tags: pro}}",
    ] {
        configure(&project, "linux/arm64", entry).run(&["plan"]).ok();
    }
}

#[test]
#[ignore = "needs Go"]
fn files_that_go_passed_over_are_explained() {
    let project = module();
    project.write("c/c.go", C_LIBRARY).write("win/main_windows.go", EMPTY);
    project.write("main.go", "package main\nimport _ \"example.com/kit/c\"\nfunc main() {}\n");
    let release = |entry| {
        configure(&project, "linux/amd64, windows/amd64", entry).run(&[
            "release",
            "--target",
            "linux/amd64",
        ])
    };
    release("{go: .}").fails(1, &["example.com/kit/c calls C; add `cgo: true`"]);
    release("{go: ./win}").fails(1, &["`absent: [linux/amd64]`"]);
}

#[test]
#[ignore = "needs Go, and half a minute"]
fn slow_zig_brings_no_sanitizer_and_takes_avx_512_as_clang_does() {
    let project = module();
    project.write(
        "main.go",
        "package main\n\n// int next(int n) { return n + STEP; }\nimport \"C\"\n\n\
         func main() { println(C.next(2147483647)) }\n",
    );
    project.write(
        "wide.c",
        "#include <immintrin.h>\n\
         __attribute__((target(\"avx512f\"))) void fill(__m512i *at) { *at = _mm512_set1_epi32(N); }\n",
    );
    let entry = "{go: ., cgo: true, env: {CGO_CFLAGS: -DSTEP=1, CGO_CPPFLAGS: -DN=1}}";
    configure(&project, "linux/amd64", entry).release(&[]);
    assert_eq!(project.sh("dist/linux-amd64 2>&1"), "-2147483648\n");
}

#[test]
#[ignore = "needs Go and llvm, and two minutes"]
fn slow_cgo_with_tls_and_dns_links_for_darwin_without_an_sdk() {
    let project = module();
    project.write("c/c.go", C_LIBRARY).write(
        "main.go",
        "package main\nimport \"example.com/kit/c\"\nimport \"crypto/tls\"\nimport \"net\"\n\
         func main() { tls.Dial(\"tcp\", \"localhost:1\", nil); net.LookupCNAME(\"\"); println(c.One) }\n",
    );
    configure(&project, "darwin/arm64", "{go: ., cgo: true}").tag("v1.0.0").release(&[]);
    let symbols = project.sh("llvm-nm -mu dist/darwin-arm64");
    for bound in [
        "_CFRelease (from CoreFoundation)",
        "_SecTrustEvaluateWithError (from Security)",
        "_res_9_ninit (from libresolv)",
    ] {
        assert!(symbols.contains(bound), "{bound} in {symbols}");
    }
}
