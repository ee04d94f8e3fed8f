//! No program needs a newer processor than its target's baseline, unless release.yaml says so.

use serde_json::json;

use super::{GO_MAIN, binary, config, go, rust};
use crate::support::{Project, run};

#[test]
fn rust_is_refused_wherever_the_setting_comes_from() {
    let project = rust("linux/amd64", "fn main() {}");
    run(project.command(&["plan"]).env("CFLAGS", "-march=nocona")).ok();
    project.write("build.rs", "fn main() {}");
    project.write("release.yaml", config("linux/amd64", "cargo: acme, env: {TLS: native}", ""));
    let plan = |name: &str, value: &str| run(project.command(&["plan"]).env(name, value));
    for (name, value, named) in [
        ("RUSTFLAGS", "-C target-cpu=x86-64-v3", "target-cpu=x86-64-v3"),
        ("CARGO_BUILD_RUSTFLAGS", "-Ctarget-feature=+crt-static,+avx2", "target-feature=+avx2"),
        (
            "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_RUSTFLAGS",
            "--codegen target_cpu=haswell",
            "haswell",
        ),
        (
            "CXXFLAGS",
            "-msse4.1",
            "overrides: [{targets: linux/amd64, env: {CXXFLAGS: \"-msse4.1\"}}]",
        ),
        ("CFLAGS", "-O2 -march=nocona", "-march=nocona, from the variable CFLAGS"),
        ("CC_x86_64_unknown_linux_gnu", "cc -mavx2", "-mavx2"),
    ] {
        plan(name, value).fails(2, &[named, "older linux/amd64 machines", "release.yaml"]);
    }
    plan("RUSTFLAGS", "-Ctarget-cpu=x86-64 -Ctarget-feature=+sse2").ok();
    plan("CFLAGS", "-march=x86-64 -mtune=haswell -msse2").ok();
    plan("CFLAGS_aarch64_unknown_linux_gnu", "-march=armv9-a").ok();

    project.write(".cargo/config.toml", "env.CXXFLAGS = '-march=native'");
    project.run(&["doctor"]).fails(2, &["CXXFLAGS"]);
    project.write(
        ".cargo/config.toml",
        "[target.'cfg(unix)']\nrustflags = ['-C', 'target-cpu=native']",
    );
    project.run(&["release"]).fails(2, &["rustflags: [\"-Ctarget-cpu=native\"]"]);
    assert!(!project.path(".crossdock/cargo").exists());
}

#[test]
fn what_release_yaml_asks_for_is_built_and_recorded() {
    let project =
        rust("linux/amd64", r#"fn main() { print!("{}", cfg!(target_feature = "sse4.2")) }"#);
    project.release(&[]);
    assert_eq!(binary(&project, "linux/amd64")["cpu"], json!(null));
    let entry = "cargo: acme, rustflags: -Ctarget-cpu=x86-64-v2";
    project.write("release.yaml", config("linux/amd64", entry, ""));
    project
        .write(".cargo/config.toml", "build.rustflags = '-Ctarget-feature=+popcnt'")
        .release(&[]);
    assert_eq!(project.sh("dist/linux-amd64"), "true");
    assert_eq!(
        binary(&project, "linux/amd64")["cpu"],
        json!(["target-cpu=x86-64-v2", "target-feature=+popcnt"])
    );
    project.write(".cargo/config.toml", "build.rustflags = '-Ctarget-feature=+avx'");
    project.run(&["release"]).fails(2, &["+avx"]);
}

#[test]
#[ignore = "needs Go"]
fn go_keeps_to_its_lowest_level_whoever_builds_it() {
    let project = go("linux/amd64", "", GO_MAIN);
    run(project.command(&["plan"]).env("GOAMD64", "v3")).fails(2, &["GOAMD64=v3", "env: {GOAMD64"]);
    project.write("../go.env", "GOAMD64=v2\n");
    run(project.command(&["release"]).env("GOENV", project.path("../go.env"))).ok();
    assert!(project.sh("go version -m dist/linux-amd64").contains("GOAMD64=v1"));
    project.write("release.yaml", config("linux/amd64", "go: ., cgo: true", ""));
    run(project.command(&["plan"]).env("CGO_CFLAGS", "-mfma")).fails(2, &["-mfma", "CGO_CFLAGS"]);

    project.sh("GOAMD64=v2 CGO_ENABLED=0 go build -trimpath -buildvcs=false -o made");
    let release = |project: &Project, target: &str| {
        project
            .write("release.yaml", config(target, "name: acme, prebuilt: made", ""))
            .run(&["release"])
    };
    release(&project, "linux/amd64").fails(1, &["built with GOAMD64=v2"]);
    release(&project, "{target: linux/amd64, env: {GOAMD64: v2}}").ok();
    assert_eq!(binary(&project, "linux/amd64")["cpu"], json!(["GOAMD64=v2"]));
}
