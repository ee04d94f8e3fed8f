//! Programs that are as good as those built on their own system.

mod apple;
mod cpu;
mod flags;
mod linux;
mod symbols;
mod windows;

use std::collections::BTreeMap;

use crate::cargo::package;
use crate::support::Project;

/// release.yaml for `targets`, whose programs are dist/TARGET. `more` ends it.
fn config(targets: &str, entry: &str, more: &str) -> String {
    format!(
        "project: acme\ntargets: [{targets}]\nbinaries: [{{{entry}}}]\nenv: {{CARGO_NET_OFFLINE: 'true'}}\n\
         archives: {{format: binary, name_template: '{{{{ target }}}}'}}\n{more}"
    )
}

fn rust(targets: &str, main: &str) -> Project {
    let project = package(main, "");
    project.write("release.yaml", config(targets, "cargo: acme", ""));
    project
}

/// With those of the public crates in tests/crates that `crates` names.
fn rust_with(crates: &str, targets: &str, main: &str) -> Project {
    let project = package(main, "");
    project
        .write("Cargo.toml", include_str!("../../crates/Cargo.toml"))
        .write("Cargo.lock", include_str!("../../crates/Cargo.lock"))
        .write("release.yaml", config(targets, &format!("cargo: acme, features: [{crates}]"), ""));
    project
}

/// A build script that compiles a.c with the cc crate.
const COMPILES_C: &str = r#"fn main() { cc::Build::new().file("a.c").compile("a") }"#;

fn go(targets: &str, entry: &str, main: &str) -> Project {
    let project = Project::new(&config(targets, &format!("go: ., {entry}"), ""));
    project.write("go.mod", "module acme\n\ngo 1.22\n").write("main.go", main);
    project
}

const GO_MAIN: &str = "package main\n\nfunc main() { println(true) }\n";

fn cgo_main(preamble: &str) -> String {
    format!(
        "package main\n\n/*\n{preamble}\n*/\nimport \"C\"\n\nfunc main() {{ println(C.answer()) }}\n"
    )
}

/// What the manifest says of the first program for `target`.
fn binary(project: &Project, target: &str) -> serde_json::Value {
    let manifest = project.manifest();
    let mut artifacts = manifest["artifacts"].as_array().unwrap().iter();
    let archive = artifacts.find(|file| file["target"] == target && file["kind"] == "archive");
    archive.unwrap()["archive"]["binaries"][0].clone()
}

/// Each import of a Mach-O and the library that it is bound to, as LLVM reads them.
fn imports(project: &Project, file: &str) -> BTreeMap<String, String> {
    let import = |line: &str| {
        let (symbol, library) = line.split_once(" _")?.1.split_once(" (").unwrap();
        let library = library.strip_prefix("from ").unwrap_or_else(|| panic!("{line}"));
        Some((symbol.to_owned(), library.trim_end_matches(')').to_owned()))
    };
    project.sh(&format!("llvm-nm -m -u {file}")).lines().filter_map(import).collect()
}
