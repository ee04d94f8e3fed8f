//! Building Rust, with real compilers.

use crate::support::{Project, SIX, run, tree};

/// The package `acme` 1.1.0, whose archive for this machine is the bare program dist/acme.
pub fn package(main: &str, entry: &str) -> Project {
    let project = Project::new(&config("linux/amd64", entry));
    project.write(
        "Cargo.toml",
        "[package]\nname = 'acme'\nversion = '1.1.0'\nedition = '2024'\n[features]\nextra = []\n",
    );
    project.write("src/main.rs", main).sh("cargo generate-lockfile -q");
    project
}

fn config(targets: &str, entry: &str) -> String {
    let name = if targets.contains(',') { "acme-{{ target }}" } else { "acme" };
    format!(
        "project: acme\ntargets: [{targets}]\nbinaries: [{{cargo: acme, {entry}}}]\narchives: [{{format: binary, name_template: '{name}'}}]\n"
    )
}

#[test]
fn the_users_configuration_features_flags_and_environment_all_apply() {
    let project = package(
        r#"#[cfg(not(all(x, y, feature = "extra")))] compile_error!("a setting was lost");
        fn main() { println!("{} {}", env!("FROM_YAML"), cfg!(debug_assertions)) }"#,
        "profile: dev, env: {FROM_YAML: all}, overrides: [{targets: linux, features: extra, rustflags: [--cfg y, -C, link-args=-s -s], env: {FROM_YAML: '{{ os }}'}}]",
    );
    project.write(".cargo/config.toml", "[build]\nrustflags = ['--cfg', 'x']\n").release(&[]);
    assert_eq!(project.sh("dist/acme"), "linux true\n");
    project
        .write("release.yaml", config("linux/amd64", "features: exrta"))
        .run(&["plan"])
        .fails(2, &["did you mean `extra`?"]);
}

#[test]
fn included_configuration_and_config_flags_count_as_cargo_counts_them() {
    let project = package(
        r#"#[cfg(not(all(own, included, of_target, by_file, inline)))] compile_error!("a setting was lost");
        fn main() { print!("{}", env!("WHOSE")) }"#,
        r#"flags: [--config, more/flag.toml, '--config=target."cfg(unix)".rustflags=["--cfg=inline"]']"#,
    );
    let flags =
        |cfg: &str, name: &str| format!("[target.'cfg({cfg})']\nrustflags = ['--cfg={name}']\n");
    let own =
        "include = ['shared.toml', {path = 'absent.toml', optional = true}]\nenv.WHOSE = 'own'\n";
    let shared = |more: &str| {
        let flags = flags("unix", "included") + &flags("target_os = \"linux\"", "of_target");
        format!("env.WHOSE = 'shared'\nprofile.release.debug = true\n{more}\n{flags}")
    };
    project
        .write(".cargo/config.toml", format!("{own}{}", flags("unix", "own")))
        .write(".cargo/shared.toml", shared(""))
        .write("more/flag.toml", flags("unix", "by_file"))
        .release(&[]);
    assert_eq!(project.sh("dist/acme"), "own");
    assert!(project.sh("readelf -S dist/acme").contains(".debug_info"));

    project.write(
        ".cargo/shared.toml",
        shared("target.'cfg(not(windows))'.rustflags = ['-Ctarget-cpu=x86-64-v3']"),
    );
    project.run(&["release"]).fails(2, &["crash on older"]);
}

#[test]
fn the_lock_file_is_honoured() {
    let project = package("fn main() {}", "");
    project.sh("sed -i s/1.1.0/1.2.0/ Cargo.toml");
    project.run(&["release"]).fails(1, &["--locked"]);
}

#[test]
fn a_plain_build_and_a_release_leave_each_others_cache_alone() {
    let project = package("fn main() {}", "");
    project.sh("cargo build -q --release");
    project.release(&[]);
    assert!(!project.sh("cargo build --release 2>&1").contains("Compiling"));
    assert_eq!(project.release(&[]), [""; 0]);
    // Nothing reads the version, so a new commit needs no compiler.
    assert!(!project.commit("first").release(&[]).iter().any(|step| step.starts_with("cargo")));
    project.write("src/main.rs", "fn main() { println!() }");
    assert!(
        project
            .run(&["release", "--explain", "--trace", "trace.json"])
            .ok()
            .stderr
            .contains("because src/main.rs changed")
    );
    let trace: serde_json::Value = serde_json::from_str(&project.read("trace.json")).unwrap();
    assert!(
        trace["traceEvents"]
            .as_array()
            .unwrap()
            .iter()
            .any(|event| event["name"] == "cargo build for linux/amd64" && event["ph"] == "X")
    );
}

#[test]
fn a_binary_with_only_another_version_is_refused() {
    let project = package(r#"fn main() { println!("{}", env!("CARGO_PKG_VERSION")) }"#, "");
    project.commit("untagged").release(&[]);
    project.sh("git tag v1.2.0");
    for command in ["plan", "doctor"] {
        project.run(&[command]).fails(0, &["1.1.0", "1.2.0", "will be refused unless"]);
    }
    project.run(&["release"]).fails(1, &["1.1.0", "1.2.0", "doesn't hold that", "own_version"]);
    project.sh("sed -i s/1.1.0/1.2.0-rc.1/ Cargo.*");
    project.run(&["release"]).fails(1, &["1.2.0-rc.1", "own_version"]);
    project.sh("git checkout -q .");
    project.write("release.yaml", config("linux/amd64", "own_version: true")).release(&[]);
    assert!(project.read("dist/manifest.json").contains("\"version_confirmed\": false"));
    project
        .write("release.yaml", config("linux/amd64", ""))
        .write(
            "src/dist/mod.rs",
            r#"pub const VERSION: Option<&str> = option_env!("CROSSDOCK_VERSION");"#,
        )
        .write("src/main.rs", r#"mod dist; fn main() { println!("{}", dist::VERSION.unwrap()) }"#);
    assert!(!project.run(&["release"]).ok().stderr.contains("will be refused"));
    assert_eq!(project.sh("dist/acme"), "1.2.0\n");
}

#[test]
fn a_compiler_that_is_too_old_is_named_before_anything_compiles() {
    let project = package("fn main() {}", "");
    project.sh("sed -i \"s/^edition/rust-version = '1.999'\\n&/\" Cargo.toml");
    for command in ["plan", "doctor", "release"] {
        project.run(&[command]).fails(2, &["acme needs Rust 1.999", "rustup update"]);
    }
    project
        .write("release.yaml", config("linux/amd64", "flags: --ignore-rust-version"))
        .release(&[]);
}

#[test]
fn a_failure_names_its_target_and_keeps_the_others_work() {
    let project = package(
        r#"#[cfg(not(target_os = "linux"))] compile_error!("only penguins"); fn main() {}"#,
        "",
    );
    project.write("release.yaml", config("darwin/arm64, windows/amd64, linux/amd64", ""));
    assert!(
        !project
            .run(&["release", "--jobs", "1"])
            .fails(1, &["darwin/arm64", "only penguins", "to repeat"])
            .stderr
            .contains("for windows")
    );
    let all = project
        .run(&["release", "--keep-going"])
        .fails(1, &["error: cargo build for darwin/arm64", "error: cargo build for windows/amd64"]);
    assert_eq!(all.stderr.matches("error: only penguins").count(), 1, "{}", all.stderr);
    assert!(!project.path("dist/manifest.json").exists());
    assert_eq!(project.release(&["--target", "linux/amd64"]), ["write the sha256 checksums"]);
}

#[test]
fn six_targets_with_c_and_generated_code_rebuild_to_the_same_bytes() {
    let project = package(
        r#"include!(concat!(env!("OUT_DIR"), "/made.rs"));
        unsafe extern "C" { fn place() -> *const std::ffi::c_char; }
        fn main() { println!("{} {:?}", made(), unsafe { std::ffi::CStr::from_ptr(place()) }) }"#,
        "",
    );
    // Like libdeflate and many others, it has a function for AVX-512 that is picked at run time.
    let source = r#"const char *place(void) { return __FILE__; }
        #ifdef __x86_64__
        #include <immintrin.h>
        __attribute__((target("avx512f"))) void fill(__m512i *at) { *at = _mm512_set1_epi32(1); }
        #endif"#;
    project.write("place.c", source).write(
        "build.rs",
        r#"use std::{env::var, process::Command};
        fn main() {
            let (out, target) = (var("OUT_DIR").unwrap(), var("TARGET").unwrap().replace('-', "_"));
            std::fs::write(format!("{out}/made.rs"), "fn made() -> &'static str { file!() }").unwrap();
            let source = var("CARGO_MANIFEST_DIR").unwrap() + "/place.c";
            let mut cc = Command::new(var(format!("CC_{target}")).unwrap());
            assert!(cc.args(["-O2", "-c", &source, "-o", &format!("{out}/place.o")]).status().unwrap().success());
            println!("cargo::rustc-link-arg={out}/place.o\ncargo::rerun-if-changed=place.c");
        }"#,
    );
    project
        .write("release.yaml", config(&SIX.join(", "), ""))
        .commit("first")
        .release(&["--version", "1.1.0"]);
    // A later commit must not leave the first one's time in a binary that needs no new link.
    project.sh("GIT_COMMITTER_DATE=2026-02-02T00:00:00Z git commit -q --allow-empty -m second; git tag v1.1.0");
    project.release(&[]);
    project.run(&["verify", "--rebuild"]).ok();
    let said = project.sh("dist/acme-linux-amd64");
    assert!(
        said.starts_with("/target/")
            && said.contains("place.c")
            && !said.contains(project.dir.to_str().unwrap()),
        "{said}"
    );
}

#[test]
fn a_rebuild_names_the_file_that_differs() {
    let project = package(r#"fn main() { println!("{}", env!("CARGO_MANIFEST_DIR")) }"#, "");
    project.commit("first").release(&[]);
    project.run(&["verify", "--rebuild"]).fails(1, &["acme: acme differs"]);
}

#[test]
fn selecting_one_binary_keeps_the_features_of_all() {
    let project = Project::new(
        "project: acme\ntargets: linux/amd64\narchives: {each: '*', format: binary, name_template: '{{ name }}'}\n",
    );
    project.write("Cargo.toml", "[workspace]\nresolver = '3'\nmembers = ['a', 'b', 'shared']\n");
    for (name, rest) in [
        ("a", "[dependencies]\nshared.path = '../shared'"),
        ("b", "[dependencies]\nshared = { path = '../shared', features = ['on'] }"),
        ("shared", "[features]\non = []"),
    ] {
        project.write(
            &format!("{name}/Cargo.toml"),
            format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2024'\n{rest}\n"),
        );
    }
    project.write("shared/src/lib.rs", r#"pub const ON: bool = cfg!(feature = "on");"#);
    for name in ["a", "b"] {
        project
            .write(&format!("{name}/src/main.rs"), r#"fn main() { println!("{}", shared::ON) }"#);
    }
    project.release(&["--only", "a"]);
    assert_eq!(project.sh("dist/a; test ! -e dist/b"), "true\n");
    assert_eq!(
        project.release(&[]).iter().filter(|step| step.starts_with("cargo build")).count(),
        1
    );
}

#[test]
#[ignore = "needs sccache"]
fn sccache_as_the_wrapper_gives_the_same_bytes() {
    let project = package("fn main() { dependency::hello(); acme::hello() }", "");
    let hello = "pub fn hello() { println!(\"{}\", file!()) }";
    project
        .write("../dependency/Cargo.toml", "[package]\nname = 'dependency'\nedition = '2021'\n")
        .write("../dependency/src/lib.rs", hello)
        .write("src/lib.rs", hello)
        .sh("cargo add -q --path ../dependency");
    project.release(&["--out", "../plain"]);
    let stats = project.sh(
        "export RUSTC_WRAPPER=sccache SCCACHE_DIR=$PWD/../sccache SCCACHE_SERVER_UDS=$PWD/../socket SCCACHE_IDLE_TIMEOUT=120
        sccache --start-server >/dev/null; trap 'sccache --stop-server >/dev/null' EXIT
        for round in miss hit; do rm -rf .crossdock; $CROSSDOCK release --out ../$round >/dev/null; done
        sccache --show-stats --stats-format json",
    );
    let stats: serde_json::Value = serde_json::from_str(&stats).unwrap();
    // It is not trusted with the checkout's own crates, whose macros may read files.
    assert_eq!(stats["stats"]["cache_hits"]["counts"]["Rust"], 1, "{stats}");
    for round in ["../miss", "../hit"] {
        assert_eq!(tree(&project.path(round)), tree(&project.path("../plain")));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_hosts_toolchain_keeps_the_name_and_msvc_is_never_mingw() {
    let project = package("fn main() {}", "");
    project.write("release.yaml", "project: acme\ntargets: [{target: linux/amd64, toolchain: host, glibc: 2.40}, x86_64-pc-windows-msvc]\n");
    project.run(&["plan"]).fails(0, &["warning: ", "windows/amd64 needs MSVC"]);
    project.run(&["plan", "--target", "windows/amd64"]).fails(2, &["windows/amd64 needs MSVC"]);
    project.run(&["release"]).fails(2, &["windows/amd64 needs MSVC"]);
    assert!(
        project
            .run(&["plan", "--any-host", "--version", "1.1.0"])
            .ok()
            .stdout
            .contains("acme-v1.1.0-windows-amd64.zip")
    );
    run(project
        .command(&["release", "--target", "host", "--version", "1.1.0"])
        .env("CROSSDOCK_CACHE_DIR", project.path("no-zig")))
    .ok();
    assert!(
        project.path("dist/acme-v1.1.0-linux-amd64.tar.gz").exists()
            && !project.path("no-zig").exists()
    );
}
