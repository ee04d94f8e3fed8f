//! What a program prints for its version counts, however it came by that.

use super::module;
use crate::cargo::package;
use crate::support::{Project, run};

const PREFERS_GOS: &str = r#"import "runtime/debug"
var version string
func main() {
	shown := version
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		shown = info.Main.Version
	}
	println("acme", shown)
}"#;

#[test]
#[ignore = "needs Go"]
fn a_go_program_that_prints_another_than_it_was_given_is_refused() {
    let by_pointer = "var version string\nfunc set(it *string) { *it = \"0.0.0\" }\n\
                      func main() { if version != \"\" { set(&version) }; println(version) }";
    for (settings, code, printed) in [
        ("stamp: main.version", PREFERS_GOS, "acme (devel)"),
        ("ldflags: '-X main.version={{ version }}'", PREFERS_GOS, "acme (devel)"),
        ("ldflags: '-X main.version={{ version }}'", by_pointer, "0.0.0"),
        ("", "var version = \"0.9.0\"\nfunc main() { println(version) }", "0.9.0"),
    ] {
        let refusal = format!("`acme --version` prints \"{printed}\", and the release is 1.0.0");
        module(settings, code).run(&["release", "--version", "1.0.0"]).fails(1, &[&refusal]);
    }
    module("own_version: true", PREFERS_GOS).release(&["--version", "1.0.0"]);
    module("", PREFERS_GOS).release(&["--snapshot"]);
}

#[test]
#[ignore = "needs Go"]
fn it_is_asked_as_smoke_would_ask_and_learns_nothing_of_the_machine() {
    let code = r#"import "os"
func main() {
	if len(os.Args) != 2 || os.Args[1] != "version" {
		os.Exit(2)
	}
	files, _ := os.ReadDir(".")
	println("0.9.0", len(files), "<"+os.Getenv("API_TOKEN")+">")
}"#;
    let project = module("", code);
    let settings = project.read("release.yaml");
    let release = |check: &str| {
        project.write("release.yaml", format!("{settings}\nsmoke: {{binaries: [{check}]}}\n"));
        run(project.command(&["release", "--version", "1.0.0"]).env("API_TOKEN", "hunter2"))
    };
    release("").ok();
    release("{args: [version]}").fails(1, &["`acme version` prints \"0.9.0 0 <>\""]);
    release("{args: [version], skip: true}").ok();
    release("{args: [version], expect: '0.9'}").ok();
}

#[test]
fn one_that_lists_a_version_command_is_asked_with_that() {
    let main = r#"fn main() {
        match &*std::env::args().nth(1).unwrap() {
            "--help" => println!("Commands:\n  version  Print the version"),
            "version" => println!("acme \x1b[1m1.0.0\x1b[0m"),
            _ => std::process::exit(2),
        }
    }"#;
    package(main, "")
        .run(&["release", "--version", "1.1.0"])
        .fails(1, &["`acme version` prints \"acme 1.0.0\""]);
}

#[test]
fn a_program_that_knows_of_no_version_is_never_started() {
    let project = package("", "");
    let mark = project.sh("echo -n $PWD/../started");
    for (comment, is_started) in [("", false), ("// --version", true)] {
        let main = format!("fn main() {{ std::fs::write({mark:?}, \"\").unwrap() }} {comment}");
        project.write("src/main.rs", main).release(&["--version", "1.1.0"]);
        assert_eq!(std::path::Path::new(&mark).exists(), is_started);
    }
}

#[test]
fn a_version_file_that_was_not_updated_is_refused_for_any_target() {
    let project = package(r#"fn main() { print!("acme {}", include_str!("../VERSION")) }"#, "");
    project.sh("sed -i s/amd64/arm64/ release.yaml");
    let release =
        |text: &str| project.write("VERSION", text).run(&["release", "--version", "1.1.0"]);
    release("1.0.0\r\n").fails(1, &["the file VERSION gives it the version 1.0.0"]);
    release("1.1.0\n").ok();
}

#[test]
fn a_pass_for_one_version_is_none_for_the_next() {
    let project = Project::new(
        "project: acme\ntargets: linux/amd64\n\
         binaries: [{name: acme, command: [cc, main.c, -o, '{{ output }}'], inputs: [main.c]}]\n",
    );
    // The version is nowhere in its bytes.
    project.write("main.c", "#include <stdio.h>\nint main() { printf(\"%d.%d.%d\", 1, 0, 0); }");
    project.sh("echo 'glibc: \"2.42\"' >> release.yaml");
    project.release(&["--version", "1.0.0"]);
    project.run(&["release", "--version", "1.1.0"]).fails(1, &["prints \"1.0.0\""]);
}

#[test]
fn a_secret_in_a_long_wrong_answer_is_masked_before_that_is_cut() {
    let main = r#"fn main() { print!("version 0.9.0 {:.>170} {}", "", env!("API_TOKEN")) }"#;
    let project = package(main, "");
    let mut release = project.command(&["release", "--version", "1.1.0"]);
    let said = run(release.env("API_TOKEN", "Zq9xW7vLm3Kp8Rt2Yh5Nb6")).fails(1, &["0.9.0"]);
    assert!(!said.stderr.contains("Zq9xW7"), "{}", said.stderr);
}
