//! The short tests that `cargo xtask test` repeats with the oldest and the newest Rust and Go.
//! Between them they meet all that crossdock relies on in each compiler.

use crate::support::Project;

const HEAD: &str = "project: acme\ntargets: [linux/amd64, darwin/arm64]\n\
    archives: {format: binary, name_template: '{{ target }}'}\n";

#[test]
fn rust_builds_and_compiles_again_only_what_changed() {
    let project = Project::new(HEAD);
    let package = |name: &str, rest: &str| {
        format!("[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n{rest}\n")
    };
    let dependency = project.dir.with_file_name("dependency");
    let dependencies = format!(
        "[dependencies]\nlibrary.path = 'library'\nmacros.path = 'macros'\ndependency.git = 'file://{}'",
        dependency.display()
    );
    project
        .write("../dependency/Cargo.toml", package("dependency", ""))
        .write("../dependency/a.c", "int from_c(void) { return 7; }")
        .write("../dependency/src/lib.rs", "extern \"C\" { pub fn from_c() -> i32; }\npub const SET: &str = env!(\"SET\");")
        .write("../dependency/build.rs", r#"use std::{env::var, process::Command};
            fn main() {
                let (out, target) = (var("OUT_DIR").unwrap(), var("TARGET").unwrap().replace('-', "_"));
                let run = |tool: &str, args: &[&str]| {
                    assert!(Command::new(var(format!("{tool}_{target}")).unwrap()).args(args).status().unwrap().success())
                };
                run("CC", &["-O2", "-c", "a.c", "-o", &format!("{out}/a.o")]);
                run("AR", &["crsD", &format!("{out}/liba.a"), &format!("{out}/a.o")]);
                let name = ["made", "up"].join("_").to_uppercase();
                println!("cargo:rerun-if-env-changed={name}\ncargo:rustc-env=SET={}", var(&name).unwrap_or_default());
                println!("cargo:rustc-link-search={out}\ncargo:rustc-link-lib=static=a");
            }"#)
        .write("Cargo.toml", package("acme", &dependencies))
        .write("src/main.rs", r#"fn main() {
            print!("{} {} {} {}", unsafe { dependency::from_c() }, dependency::SET, library::TEXT, macros::text!())
        }"#)
        .write("library/Cargo.toml", package("library", ""))
        .write("library/src/lib.rs", "pub const TEXT: &str = env!(\"TEXT\");")
        .write("library/build.rs", r#"fn main() {
            println!("cargo:rerun-if-changed=build.rs\ncargo:rustc-env=TEXT={}", std::fs::read_to_string("../text").unwrap())
        }"#)
        .write("macros/Cargo.toml", package("macros", "[lib]\nproc-macro = true"))
        .write("macros/src/lib.rs", r#"#[proc_macro] pub fn text(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
            "\"old\"".parse().unwrap()
        }"#)
        .write("text", "old")
        .write_executable("../rustc", "#!/bin/sh\necho \"$CARGO_CRATE_NAME\" >> $(dirname $0)/compiled\nexec \"$@\"\n")
        .sh("(cd ../dependency; git init -q; git add -A; git commit -qm first); CARGO_HOME=$PWD-home cargo generate-lockfile -q");
    let release = |before: &str| {
        project.sh(&format!(
            "export CARGO_HOME=$PWD-home RUSTC_WRAPPER=$(realpath ../rustc) MADE_UP=set; : > ../compiled; {before}
             git add -A; git commit -q --allow-empty -m next; $CROSSDOCK release >&2
             dist/linux-amd64; echo :; sort -u ../compiled | xargs; grep -c '\"dirty\": false' dist/manifest.json"
        ))
    };
    let quietly = |file: &str| format!("sed -i s/old/new/ {file}; touch -d 2001-01-01 {file}");
    assert!(release("true").starts_with("7 set old old:\n"));
    assert_eq!(release("true"), "7 set old old:\n\n1\n");
    let said = release(&quietly("text"));
    assert!(said.starts_with("7 set new old:\nacme ") && !said.contains("dependency"), "{said}");
    assert_eq!(release(&quietly("macros/src/lib.rs")), "7 set new new:\nacme macros\n1\n");
    let clone = "git clone -q . ../clone; cd ../clone; mv ../project/.crossdock .";
    let said = release(&format!("{clone}; sed -i 's/{{}} {{}}/{{}}+{{}}/' src/main.rs"));
    assert!(said.starts_with("7+set new new:\nacme ") && !said.contains("dependency"), "{said}");
    assert!(release("cd ../clone; export MADE_UP=other").starts_with("7+other new new:\n"));
}

#[test]
#[ignore = "needs Go"]
fn go_builds_stamps_and_sees_each_change() {
    let project = Project::new(&format!(
        "{HEAD}binaries: {{go: ., name: acme, cgo: true, stamp: {{example.com/acme/core.version: 'v{{{{ version }}}}'}}}}\n"
    ));
    let core = |condition: &str| {
        format!(
            "package core\n\nvar version string\n\nfunc Version() string {{ return version }}\n\n\
             func init() {{\n\tif {condition} {{\n\t\tversion = \"dev\"\n\t}}\n}}\n"
        )
    };
    // On darwin, the certificate store makes Go's own library call Apple's.
    let main = "package main\n\n// #include \"data/value.h\"\nimport \"C\"\n\
        import (\"crypto/x509\"; \"example.com/acme/core\")\n\n\
        func main() { x509.SystemCertPool(); (&x509.Certificate{}).Verify(x509.VerifyOptions{}); println(core.Version(), C.VALUE, extra) }\n";
    project
        .write("go.mod", "module example.com/acme\n\ngo 1.22\n")
        .write("main.go", main)
        .write("core/core.go", core("version == \"\""))
        .write("extra.go", "//go:build !never\n\npackage main\n\nconst extra = \"old\"\n")
        .write("data/value.h", "#define VALUE 1\n")
        .sh("touch -d 2001-01-01 extra.go");
    let release = || project.sh("$CROSSDOCK release --version 1.2.0 >&2; dist/linux-amd64 2>&1");
    assert_eq!(release(), "v1.2.0 1 old\n");
    // With the same size and time, which is all that Go's index of a folder goes by.
    project
        .write("data/value.h", "#define VALUE 2\n")
        .write("other.go", "package main\n\nconst extra = \"new\"\n")
        .sh("sed -i 's/!never/ never/' extra.go; touch -d 2001-01-01 *.go");
    assert_eq!(release(), "v1.2.0 2 new\n");
    project.write("core/core.go", core("true"));
    project.run(&["release", "--version", "1.2.0"]).fails(1, &["replaces the stamp"]);
}
