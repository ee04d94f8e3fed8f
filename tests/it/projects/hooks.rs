//! Sources that are there only once the `before` hooks have run.

use crate::support::Project;

fn with_hook(entry: &str) -> Project {
    Project::new(&format!(
        "project: kit\ntargets: linux/amd64\nhooks: {{before: cp -r seed made}}\nbinaries: {entry}\n\
         archives: {{binaries: kit, format: binary, name_template: kit}}\n"
    ))
}

fn plans_then_releases(project: &Project) {
    let plan = project.run(&["plan"]).ok();
    assert!(plan.stderr.contains("a `before` hook must"), "{}", plan.stderr);
    assert!(plan.stdout.starts_with("kit\n") && !project.path("made").exists());
    project.release(&[]);
    assert_eq!(project.sh("dist/kit 2>&1"), "made\n");
}

#[test]
fn a_hook_may_make_a_member_of_the_workspace() {
    let project = with_hook("{cargo: kit}");
    project.write("Cargo.toml", "[workspace]\nmembers = ['made']\nresolver = '2'\n");
    project.write("seed/Cargo.toml", "[package]\nname = 'kit'\nedition = '2021'\n");
    plans_then_releases(project.write("seed/src/main.rs", "fn main() { println!(\"made\") }"));
}

#[test]
#[ignore = "needs Go"]
fn a_hook_may_make_a_go_module() {
    let project = with_hook("{go: ./cmd/kit, dir: made}");
    project.write("seed/go.mod", "module example.com/kit\ngo 1.22\n");
    project.write("seed/cmd/kit/main.go", "package main\nfunc main() { println(\"made\") }\n");
    plans_then_releases(&project);
}

#[test]
fn what_the_hooks_do_not_make_is_an_error() {
    let project = with_hook("{cargo: kit, dir: other}");
    project.write("seed/file", "").run(&["release"]).fails(2, &["other is not a folder"]);
    with_hook("{cargo: 'k*', dir: made}").run(&["plan"]).fails(2, &["without wildcards"]);
}
