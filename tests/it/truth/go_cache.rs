//! Go's cache brings no earlier or ignored header into what a command, a hook or a build script makes.

use super::watched::{is_clean, made_by, release};
use crate::cargo::package;

#[test]
fn go_in_a_command_or_hook_sees_a_change_to_c_in_another_folder() {
    let run = "mkdir -p build; cp csrc/n.txt build/n.h; CGO_ENABLED=1 go run . 2>&1";
    let hook = format!("hooks: {{before: [[sh, -c, 'mkdir -p build; ({run}) > build/out']]}}");
    for (script, entry, more) in [(run, "inputs: [base]", ""), ("cat build/out", "", &hook)] {
        let project = made_by(script, entry, more);
        // Go's cache outlives the test, so each program is unlike any other.
        let source = format!(
            "package main\n// #include \"build/n.h\"\nimport \"C\"\n\
             const _ = {:?}\nfunc main() {{ println(C.N) }}\n",
            project.path("")
        );
        project.write("go.mod", "module acme\ngo 1.22\n").write("main.go", source);
        for (number, tag) in [("1", "v1.0.1"), ("2", "v1.0.2")] {
            project.write("csrc/n.txt", format!("#define N {number}\n")).tag(tag);
            assert_eq!(release(&project, "").0, number, "{script} {entry}");
        }
    }
}

#[test]
fn gos_cache_does_not_bring_back_an_ignored_header() {
    let run = "mkdir -p build; CGO_ENABLED=1 go run . 2>&1";
    let hook = format!("hooks: {{before: [[sh, -c, 'mkdir -p build; ({run}) > build/out']]}}");
    for (script, more) in [(run, ""), ("cat build/out", &*hook)] {
        let project = made_by(script, "", more);
        let source = format!(
            "package main\n// #if __has_include(\"c/n.local.h\")\n// #include \"c/n.local.h\"\n// #else\n// #define N 0\n// #endif\n\
             import \"C\"\nconst _ = {:?}\nfunc main() {{ println(C.N) }}\n",
            project.path("")
        );
        project.write("go.mod", "module acme\ngo 1.22\n").write("main.go", source);
        project.write("c/.gitignore", "*.h\n").write("c/n.local.h", "#define N 1\n").tag("v1.0.1");
        assert_eq!(release(&project, "sleep 0.02").0, "1");
        assert!(!is_clean(&project));
        assert_eq!(release(&project, "rm -r c/n.local.h .crossdock").0, "0", "{script}");
        assert!(is_clean(&project));
    }
}

#[test]
#[ignore = "needs Go and gcc"]
fn go_in_a_build_script_sees_a_change_to_c_in_another_folder() {
    let project = package("fn main() { print!(\"{}\", env!(\"N\")) }", "");
    let script = r#"fn main() {
        let mut go = std::process::Command::new("go");
        let said = go.args(["run", "."]).current_dir("go").env("CGO_ENABLED", "1").output().unwrap();
        println!("cargo:rustc-env=N={}", String::from_utf8(said.stderr).unwrap());
    }"#;
    let source = "package main\n// #include \"../n.h\"\nimport \"C\"\nfunc main() { print(C.N) }\n";
    project.write("build.rs", script).write("go/go.mod", "module acme\ngo 1.22\n");
    project.write("go/main.go", source);
    for number in ["1", "2"] {
        project.write("n.h", format!("#define N {number}\n")).commit(number).release(&[]);
        assert_eq!(project.sh("dist/acme"), number);
    }
}

#[test]
#[ignore = "needs Go and gcc"]
fn a_header_that_a_command_makes_is_not_taken_from_gos_cache() {
    let make =
        "mkdir -p build; echo \"#define N ${EDITION}\" >build/n.h; : ${CGO_CPPFLAGS=-DBASE=10}";
    let project = made_by(&format!("{make}; export CGO_CPPFLAGS; go run -trimpath . 2>&1"), "", "");
    let source = "package main\n// #include \"build/n.h\"\nimport \"C\"\nfunc main() { println(C.BASE + C.N) }\n";
    project.write("go.mod", "module acme\ngo 1.22\n").write("main.go", source).tag("v1.0.1");
    for edition in ["1", "2"] {
        let way = format!("export CGO_ENABLED=1 EDITION={edition}");
        assert_eq!(release(&project, &way).0, format!("1{edition}"));
    }
}

#[test]
#[ignore = "needs Go"]
fn gos_cache_is_kept_until_assembly_includes_a_header_from_another_folder() {
    let project = made_by("CGO_ENABLED=0 go run -trimpath ./app 2>&1", "", "");
    let assembly = |header: &str| {
        format!("#include \"{header}\"\nTEXT ·n(SB),4,$0-8\nMOVQ $N, ret+0(FP)\nRET\n")
    };
    project
        .write("go.mod", "module acme\ngo 1.22\n")
        .write("app/main.go", "package main\nfunc n() int\nfunc main() { println(n()) }\n")
        .write("app/n.h", "#define N 1\n")
        .write("app/n_amd64.s", assembly("n.h"));
    assert_eq!(release(project.tag("v1.0.1"), "").0, "1");
    project.write(".crossdock/go/witness", "");
    assert_eq!(release(project.tag("v1.0.2"), "").0, "1");
    assert!(project.path(".crossdock/go/witness").exists());

    project.write("app/n_amd64.s", assembly("../n.h"));
    for number in ["2", "3"] {
        project.write("n.h", format!("#define N {number}\n")).tag(&format!("v1.1.{number}"));
        assert_eq!(release(&project, "").0, number);
    }
}
