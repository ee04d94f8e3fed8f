//! Adding a target is one line, and toolchains install themselves.

use crate::cargo::package;
use crate::support::Project;

const HELLO: &str =
    r#"fn main() { println!("{}", std::panic::catch_unwind(|| panic!()).is_err()) }"#;

/// Releases `targets`, and runs the Linux ones under qemu.
fn build_and_run(project: &Project, entry: &str, targets: &[(&str, &str)]) {
    let names: Vec<&str> = targets.iter().map(|(target, _)| *target).collect();
    let archives = "archives: {format: binary, name_template: '{{ target }}'}";
    project.write(
        "release.yaml",
        format!("project: acme\ntargets: [{}]\nbinaries: {entry}\n{archives}\n", names.join(", ")),
    );
    project.release(&["--keep-going"]);
    for (target, runner) in targets.iter().filter(|(_, runner)| !runner.is_empty()) {
        let file =
            target.trim_start_matches("{target: ").split(',').next().unwrap().replace('/', "-");
        assert!(project.sh(&format!("{runner} dist/{file} 2>&1")).ends_with("true\n"), "{target}");
    }
}

/// Go's preemption signals crash any Go program under qemu-i386 7.2.
const RARER: &[(&str, &str)] = &[
    ("linux/armv7", "qemu-arm -L /usr/arm-linux-gnueabihf"),
    ("linux/386", "GODEBUG=asyncpreemptoff=1 qemu-i386 -L /usr/i686-linux-gnu"),
    ("linux/riscv64", "qemu-riscv64 -L /usr/riscv64-linux-gnu"),
    ("linux/ppc64le", "qemu-ppc64le -L /usr/powerpc64le-linux-gnu"),
    ("linux/s390x", "qemu-s390x -L /usr/s390x-linux-gnu"),
    ("linux/armv7-musl", "qemu-arm"),
    ("linux/386-musl", "GODEBUG=asyncpreemptoff=1 qemu-i386"),
    ("linux/riscv64-musl", "qemu-riscv64"),
    ("linux/armv6", "qemu-arm -L /usr/arm-linux-gnueabihf"),
    ("linux/armv6-musl", "qemu-arm -cpu arm1176"),
    ("linux/arm-musl", "qemu-arm -cpu arm1176"),
    ("linux/armv5", "qemu-arm -cpu arm926 -L /usr/arm-linux-gnueabi"),
    ("linux/ppc64le-musl", "qemu-ppc64le"),
    ("linux/loong64", ""),
    ("linux/loong64-musl", ""),
    ("freebsd/386", ""),
    ("freebsd/amd64", ""),
    ("netbsd/amd64", ""),
    ("wasip1/wasm", ""),
    ("windows/386", ""),
];

fn go_module() -> Project {
    let project = Project::new("");
    project
        .write("go.mod", "module acme\n\ngo 1.22\n")
        .write("main.go", "package main\n\nfunc main() { println(true) }\n");
    project
}

#[test]
#[ignore = "needs qemu"]
fn a_32_bit_target_runs() {
    build_and_run(&package(HELLO, ""), "{cargo: acme}", &RARER[..1]);
}

#[test]
#[ignore = "needs Go and qemu"]
fn a_target_that_is_not_in_the_table_is_described_in_one_line() {
    let project = go_module();
    build_and_run(&project, "{go: .}", &[("{target: linux/router, goarch: mips}", "qemu-mips")]);
    project.sh("sed -i 's/goarch: mips/goarch: mipz/' release.yaml");
    project.run(&["plan"]).fails(2, &["Go can't build for linux/mipz"]);
}

#[test]
#[ignore = "needs Go"]
fn every_port_of_go_is_a_known_target_and_every_triple_is_rusts() {
    let project = go_module();
    let table = project.run(&["targets", "--json"]).ok().json();
    let rows = table["targets"].as_array().unwrap();
    for port in project.sh("go tool dist list").lines() {
        assert!(rows.iter().any(|row| row["target"] == port), "{port}");
    }
    let triples = project.sh("rustc --print=target-list");
    for triple in rows.iter().filter_map(|row| row["triple"].as_str()) {
        assert!(triples.lines().any(|line| line == triple), "{triple}");
    }
    project.write("release.yaml", "project: acme\ntargets: frebsd/arm64\nbinaries: {go: .}");
    project.run(&["plan"]).fails(2, &["did you mean `freebsd/arm64`"]);
    let rust = package(HELLO, "");
    rust.write("release.yaml", "project: acme\ntargets: openbsd/amd64");
    rust.run(&["plan"]).fails(2, &["zig can't link", "toolchain: host"]);
}

#[test]
#[ignore = "needs Go and qemu"]
fn go_for_386_passes_smoke() {
    let project = go_module();
    // Long enough for Go to preempt it.
    let main = "package main\nimport \"time\"\nvar version string\nfunc main() {\n\
                go func() { for {} }()\nfor start := time.Now(); time.Since(start) < time.Second/4; {}\nprintln(version) }\n";
    let config = "project: acme\ntargets: linux/386\nbinaries: {go: ., stamp: main.version}";
    project.write("main.go", main).write("release.yaml", config).tag("v1.0.0").release(&[]);
    project.run(&["smoke", "--require", "linux/386"]).ok();
}

#[test]
#[ignore = "needs qemu, and 30 minutes"]
fn slow_rust_builds_for_every_known_target() {
    build_and_run(&package(HELLO, ""), "{cargo: acme}", RARER);
}

#[test]
#[ignore = "needs Go, qemu, and 10 minutes"]
fn slow_go_builds_for_every_known_target() {
    let project = go_module();
    let table = project.run(&["targets", "--json"]).ok().json();
    let mut names = Vec::from_iter(
        table["targets"].as_array().unwrap().iter().map(|row| row["target"].as_str().unwrap()),
    );
    // Go links these only with their own system's C compiler.
    names.retain(|name| {
        !name.starts_with("ios") && (!name.starts_with("android") || name.ends_with("arm64"))
    });
    let config = format!(
        "project: acme\ntargets: [{}]\nbinaries: {{go: ., stamp: main.version}}",
        names.join(", ")
    );
    project.write(
        "main.go",
        "package main\n\nvar version string\n\nfunc main() { println(version) }\n",
    );
    project.write("release.yaml", config).tag("v1.0.0").release(&["--keep-going"]);
    let linux = names.iter().filter(|name| name.starts_with("linux"));
    let required = Vec::from_iter(linux.flat_map(|name| ["--require", name]));
    project.run(&[&["smoke"], &required[..]].concat()).ok();
}

#[test]
#[ignore = "needs llvm"]
fn a_universal_binary_holds_both_programs_and_hooks_see_it_merged() {
    let project = package("fn main() {}", "");
    project.write(
        "release.yaml",
        "project: acme\ntargets: [darwin/universal, darwin/arm64]\narchives: {format: binary, name_template: '{{ arch }}'}\n\
         hooks: {binary: [{command: 'cp {{ path }} hooked', targets: darwin/universal}]}\n",
    );
    assert_eq!(
        project.release(&[]).iter().filter(|step| step.starts_with("cargo build")).count(),
        2
    );
    let said = project.sh(
        "PATH=$(llvm-config --bindir):$PATH; cmp hooked dist/universal; llvm-lipo -archs dist/universal
        llvm-lipo -thin arm64 dist/universal -output thin; cmp thin dist/arm64",
    );
    assert_eq!(said.trim(), "x86_64 arm64");
}

#[test]
fn a_missing_toolchain_is_named_with_its_command() {
    let project = package("fn main() {}", "");
    project.write(
        "release.yaml",
        "project: acme\ntargets: [{target: linux/x, triple: x86_64-unknown-linux-gnux}]\n",
    );
    project.run(&["plan"]).fails(2, &["has no target", "did you mean"]);
    project.write(
        "release.yaml",
        "project: acme\ntargets: linux/amd64\nhooks: {before: no-such-program}\n",
    );
    assert!(project.run(&["doctor"]).fails(1, &[]).stdout.contains("no-such-program"));
}

#[test]
#[ignore = "needs qemu, and 3 minutes"]
fn slow_a_standard_library_that_rustup_lacks_is_built_from_source() {
    let project = package(HELLO, "");
    build_and_run(&project, "{cargo: acme}", &[("linux/mipsle", "")]);
    assert!(project.read("dist/manifest.json").contains("std from source"));
}
