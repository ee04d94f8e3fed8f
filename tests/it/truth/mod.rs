//! A cache from anywhere is safe, and a manifest tells the truth about its source.

mod caches;
mod commit;
mod go_cache;
mod model;
mod other_caches;
mod printed;
mod projects;
mod stamps;
mod variables;
mod watched;

use crate::support::Project;

const GO_MOD: &str = "module example.com/acme\n\ngo 1.22\n";

/// A Go module whose archive is the bare program dist/acme.
fn module(entry: &str, main: &str) -> Project {
    let project = Project::new(&format!(
        "project: acme\ntargets: linux/amd64\nbinaries: [{{go: ., {entry}}}]\n\
         archives: [{{format: binary, name_template: acme}}]\n"
    ));
    project.write("go.mod", GO_MOD).write("main.go", format!("package main\n{main}\n"));
    project
}

/// The steps that compiled, of those that `--json` printed.
fn builds(json: &str) -> Vec<String> {
    let json: serde_json::Value = serde_json::from_str(json).unwrap();
    let ran = json["steps"].as_array().unwrap().iter().filter(|step| !step["reason"].is_null());
    let names = ran.map(|step| step["name"].as_str().unwrap().to_owned());
    names.filter(|name| name.contains(" build ") || name.starts_with("make ")).collect()
}
