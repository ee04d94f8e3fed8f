//! Linux programs: their ids, their pages, and the C in them.

use super::{COMPILES_C, GO_MAIN, cgo_main, go, rust, rust_with};
use crate::support::run;

#[test]
#[ignore = "needs Go and llvm"]
fn every_program_has_a_build_id() {
    let cgo = go("linux/amd64", "cgo: true", &cgo_main("int answer(void) { return __DATE__[0]; }"));
    for project in [rust("linux/amd64", "fn main() {}"), go("linux/amd64", "", GO_MAIN), cgo] {
        project.release(&[]);
        assert!(project.sh("llvm-readelf -n dist/linux-amd64").contains("NT_GNU_BUILD_ID"));
    }
}

#[test]
#[ignore = "needs the crates in tests/crates"]
fn c_gets_a_fixed_date_and_never_this_machines_processor() {
    let project = rust_with(
        "cc",
        "linux/amd64",
        r#"unsafe extern "C" { fn said() -> *const std::ffi::c_char; }
        fn main() { print!("{:?}", unsafe { std::ffi::CStr::from_ptr(said()) }) }"#,
    );
    project.write(
        "build.rs",
        COMPILES_C.replace(".file", r#".flag_if_supported("-march=native").file"#),
    );
    project.write(
        "release.yaml",
        project.read("release.yaml").replace("cargo:", "env: {TLS: a=native}, cargo:"),
    );
    let c = "#ifdef __SSE3__\n#error not the baseline\n#endif\nconst char *said(void) { return __DATE__ \" \" __TIME__; }";
    project.write("a.c", c).release(&[]);
    assert_eq!(project.sh("dist/linux-amd64"), "\"Jan  1 1980 00:00:00\"");
}

#[test]
#[ignore = "needs pkg-config, and the crates in tests/crates"]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn this_machines_libraries_are_found_only_where_the_entry_expects_some() {
    let project = rust_with("pkg-config", "linux/amd64", r#"fn main() { print!(env!("FOUND")) }"#);
    let system = project.sh("pkg-config --list-all | cut -d' ' -f1");
    let script = r#"fn main() {
        let found = |name| pkg_config::Config::new().cargo_metadata(false).probe(name).is_ok();
        println!("cargo::rustc-env=FOUND={} {}", found("SYSTEM"), found("own"));
    }"#;
    project.write("build.rs", script.replace("SYSTEM", system.lines().next().unwrap()));
    project.write("pc/own.pc", "Name: own\nDescription: own\nVersion: 1\n");
    let release = || {
        run(project.command(&["release"]).env("PKG_CONFIG_PATH", project.path("pc"))).ok();
        project.sh("dist/linux-amd64")
    };
    assert_eq!(release(), "false true");
    project.write(
        "release.yaml",
        project.read("release.yaml").replace("cargo:", "libraries: 'lib*', cargo:"),
    );
    assert_eq!(release(), "true true");
}

#[test]
#[ignore = "needs qemu, the crates in tests/crates, and 2 minutes"]
fn slow_jemalloc_starts_with_large_pages() {
    let project = rust_with(
        "tikv-jemallocator",
        "linux/arm64",
        r#"#[global_allocator] static HEAP: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;
        fn main() { print!("{}", "a".repeat(3)) }"#,
    );
    project.release(&[]);
    for page in [4096, 16384, 65536] {
        assert_eq!(
            project
                .sh(&format!("qemu-aarch64 -p {page} -L /usr/aarch64-linux-gnu dist/linux-arm64")),
            "aaa"
        );
    }
}
