//! Programs whose names hold the version, and programs that have no `--version`.

use crate::init::blank;
use crate::support::{Project, program};

#[test]
fn a_name_may_hold_the_version() {
    let project = Project::new(
        "project: kit\ntargets: linux/amd64\n\
         binaries: {name: '{{ project }}_v{{ version }}', prebuilt: program}\n\
         archives: {binaries: 'kit_v{{ version }}', format: zip}\n",
    );
    project.write_executable("program", program("linux/amd64", "1.4.0")).tag("v1.4.0").release(&[]);
    assert_eq!(project.sh("unzip -Z1 dist/*.zip"), "kit_v1.4.0\n");
    project.run(&["smoke", "--require", "linux/amd64"]).ok();
}

#[test]
#[ignore = "needs Go"]
fn a_converted_name_keeps_its_version() {
    let project = blank();
    project.write("go.mod", "module example.com/kit\ngo 1.22\n");
    project.write("cmd/kit/main.go", "package main\nfunc main() {}\n").write(
        ".goreleaser.yml",
        "project_name: kit\nbuilds:\n- main: example.com/kit/cmd/kit\n  binary: '{{ .ProjectName }}_v{{ .Version }}'\n",
    );
    project.tag("v1.4.0").run(&["init"]).ok();
    let plan = project.run(&["plan"]).ok().stdout;
    assert!(plan.contains("kit_1.4.0_windows_arm64.tar.gz\n    kit_v1.4.0.exe\n"), "{plan}");
}

#[test]
fn smoke_says_once_what_to_write_for_a_program_that_prints_no_version() {
    let targets = ["linux/amd64", "linux/amd64-musl"];
    let project = Project::prebuilt(&targets, &["acme"], "1.4.0", "");
    project.vendor(&targets, &["acme"], "7.7.7").release(&[]);
    let said =
        project.run(&["smoke"]).fails(1, &["linux/amd64, linux/amd64-musl: run acme"]).stderr;
    let advice =
        said[said.find("smoke:\n").unwrap()..].replace("[version]", "[]\n      expect: ''");
    assert_eq!(advice.lines().count(), 5, "{said}");
    project.write("release.yaml", project.read("release.yaml") + &advice).run(&["smoke"]).ok();
}
