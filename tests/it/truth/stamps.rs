//! A version that is called confirmed is what the program prints.

use super::{GO_MOD, module};
use crate::cargo::package;
use crate::support::{Project, run};

#[test]
#[ignore = "needs Go"]
fn one_that_would_not_take_is_refused_with_the_cause() {
    const PRINTS: &str = "var other string\nfunc main() { println(version, other) }";
    let other = "ldflags: '-X main.other={{ version }}', ";
    let replaced = "replaces the stamp main.version with \"dev\"";
    for (flags, code, words) in [
        (
            "",
            format!(
                "var version = pick()\n//go:noinline\nfunc pick() string {{ return \"dev\" }}\n{PRINTS}"
            ),
            replaced,
        ),
        ("", format!("var version = fallback\nvar fallback = \"dev\"\n{PRINTS}"), replaced),
        (
            "",
            format!("var version string\nfunc init() {{ version = \"dev\" }}\n{PRINTS}"),
            replaced,
        ),
        (
            "",
            "var version string\nfunc main() {\n\tversion = \"dev\"\n\tprintln(version)\n}".into(),
            replaced,
        ),
        (
            "",
            format!(
                "import \"runtime/debug\"\nvar version string\nfunc init() {{\n\tif it, ok := debug.ReadBuildInfo(); ok {{\n\t\tversion = it.Main.Version\n\t}}\n}}\n{PRINTS}"
            ),
            "with \"(devel)\"",
        ),
        (
            "",
            "import \"os\"\nvar version string\nfunc run() int {\n\tversion = \"dev\"\n\treturn 0\n}\n\
             func main() { os.Exit(run() + len(version) - 3) }".into(),
            replaced,
        ),
        (
            other,
            format!("var versoin string\nconst version = \"dev\"\n{PRINTS}"),
            "did you mean `versoin`",
        ),
        (
            other,
            "var version, other string\nfunc main() { println(other) }".into(),
            "not in the linked program",
        ),
    ] {
        let project = module(&format!("{flags}stamp: main.version"), &code);
        project.run(&["release", "--version", "1.0.0"]).fails(1, &[words]);
    }
}

#[test]
#[ignore = "needs Go"]
fn one_in_another_package_is_tried_too() {
    let project = module(
        "stamp: example.com/acme/core.version",
        "import \"example.com/acme/core\"\nfunc main() { println(core.Version()) }",
    );
    let release = |condition: &str| {
        let code = format!(
            "package core\nvar version string\nfunc Version() string {{ return version }}\n\
             func init() {{\n\tif {condition} {{\n\t\tversion = \"dev\"\n\t}}\n}}"
        );
        project.write("core/core.go", code).run(&["release", "--version", "1.0.0"])
    };
    release("version != \"\"").fails(1, &["replaces the stamp example.com/acme/core.version"]);
    assert!(!release("version == \"\"").ok().stderr.contains("warning"));

    let main = "import \"example.com/acme/core\"\nfunc main() { core.Version = \"dev\"; println(core.Version) }";
    let project = module("stamp: example.com/acme/core.Version", main);
    project.write("core/core.go", "package core\nvar Version string");
    project.run(&["release", "--version", "1.0.0"]).fails(1, &["replaces the stamp"]);
}

#[test]
#[ignore = "needs Go"]
fn a_flag_with_an_old_version_or_for_no_variable_is_noticed() {
    let project = module(
        "ldflags: '-X main.Version={{ version }}'",
        "var version string\nfunc main() { println(version) }",
    );
    let said = project.run(&["release", "--version", "1.2.0"]).ok().stderr;
    assert!(said.contains("no variable that `-X main.Version` sets"), "{said}");
    let command = "[go, build, -trimpath, '-ldflags=-X main.version=1.1.0', -o, '{{ output }}', .]";
    project.write(
        "release.yaml",
        format!(
            "project: acme\ntargets: linux/amd64\nbinaries: [{{name: acme, command: {command}}}]"
        ),
    );
    project.run(&["release", "--version", "1.2.0"]).fails(1, &["gives it the version 1.1.0"]);
}

#[test]
fn a_library_that_prints_its_own_version_is_refused() {
    let project = package("fn main() { cli::run() }", "");
    project
        .write("Cargo.toml", project.read("Cargo.toml") + "[dependencies]\ncli = {path = 'cli'}\n");
    project
        .write("cli/Cargo.toml", "[package]\nname = 'cli'\nversion = '1.0.7'\nedition = '2024'\n");
    project.write(
        "cli/src/lib.rs",
        "pub fn run() { println!(\"acme {}\", env!(\"CARGO_PKG_VERSION\")) }",
    );
    project.sh("cargo generate-lockfile -q");
    project.tag("v1.1.0").run(&["release"]).fails(1, &["holds the Cargo version 1.0.7"]);
}

#[test]
#[ignore = "needs Go"]
fn a_map_gives_each_variable_any_text() {
    let main = "var version, by, on string\nfunc main() { println(version, by, on) }";
    let stamps = r#"stamp: {main.version: 'v{{ version }}', main.by: "it's us", main.on: 1.10}"#;
    let project = module(stamps, main);
    project.release(&["--version", "1.4.0"]);
    assert_eq!(project.sh("dist/acme 2>&1"), "v1.4.0 it's us 1.10\n");
    assert!(project.read("dist/manifest.json").contains("\"version_confirmed\": true"));
    for name in ["version", "by", "on"] {
        project.write(
            "main.go",
            format!(
                "package main\n{}",
                main.replace(&format!(" {name}"), " renamed")
                    .replace(&format!("({name}"), "(renamed")
            ),
        );
        project
            .run(&["release", "--version", "1.4.0"])
            .fails(1, &[&format!("the stamp main.{name} is not in")]);
    }
    module(r#"stamp: {main.by: "\"a\" 'b'"}"#, main)
        .run(&["plan"])
        .fails(2, &["release.yaml:3", "both kinds of quotes"]);
}

#[test]
#[ignore = "needs Go"]
fn a_program_that_is_given_another_version_is_refused() {
    let release = |project: &Project, given: &str| {
        run(project.command(&["release", "--version", "1.0.0"]).env("ACME_VERSION", given))
    };
    let flags = "ldflags: '-X main.Version=v{{ env.ACME_VERSION }}'";
    let main = "var Version, Protocol string\nfunc main() { println(Version, Protocol) }";
    let go = module(flags, main);
    release(&go, "2.0.0")
        .fails(1, &["-X main.Version gives it the version", "the release is 1.0.0"]);
    release(&go, "1.0.0").ok();
    release(&module(&format!("{flags}, own_version: true"), main), "2.0.0").ok();
    release(&module("ldflags: -X main.Protocol=2.0.0, stamp: main.Version", main), "").ok();

    let by_command = module("", main);
    by_command.sh("sed -i 's|go: .,|name: acme, command: [sh, -c, \"go build -buildvcs=false -ldflags -X=main.Version=$ACME_VERSION -o $CROSSDOCK_OUTPUT\"]|' release.yaml");
    release(&by_command, "2.0.0").fails(1, &["-X main.Version gives it the version 2.0.0"]);
    release(&by_command, "1.0.0").ok();

    let rust = package(r#"fn main() { println!("acme {}", env!("ACME_VERSION")) }"#, "");
    rust.sh("sed -i s/1.1.0/1.0.0/ Cargo.*");
    release(&rust, "2.0.0").fails(1, &["the variable ACME_VERSION gives it the version 2.0.0"]);
    release(&rust, "1.0.0").ok();
}

#[test]
fn rustcs_own_list_tells_which_version_a_program_took() {
    let split = r#"fn version() -> String { env!("CROSSDOCK_VERSION").to_string() } fn main() { print!("{}", version()) }"#;
    let project = package(split, "");
    project.release(&["--version", "1.2.3"]);
    assert_eq!(project.sh("dist/acme"), "1.2.3");
    let mentions =
        r#"fn main() { println!("acme {}; --old goes in 1.2.3", env!("CARGO_PKG_VERSION")) }"#;
    project
        .write("src/main.rs", mentions)
        .run(&["release", "--version", "1.2.3"])
        .fails(1, &["uses Cargo's"]);
}

#[test]
#[ignore = "needs Go"]
fn what_go_records_in_a_worktree_is_right_or_refused() {
    let project = module(
        "flags: -buildvcs=true",
        "import \"runtime/debug\"\nfunc main() { it, _ := debug.ReadBuildInfo(); println(it.Main.Version) }",
    );
    project.write(".gitignore", "/dist\n/inside\n").tag("v1.0.0").tag("v1.1.0");
    for place in ["inside", "../beside"] {
        let said = project.sh(&format!(
            "git worktree add -q --detach {place} v1.0.0; cd {place}
             if $CROSSDOCK release > ../said 2>&1; then dist/acme 2>&1; else cat ../said; fi"
        ));
        assert!(said == "v1.0.0\n" || said.contains("git worktree"), "{said}");
    }
}

#[test]
#[ignore = "needs Go"]
fn c_that_is_left_out_and_flags_that_are_replaced_get_a_warning() {
    for (entry, warnings) in [("", 1), ("cgo: false", 0)] {
        let project = module(entry, "func main() {}");
        project.write("driver.go", "package main\nimport \"C\"\nfunc init() { println(C.int(1)) }");
        let said = project.sh("GOFLAGS=-ldflags=-X=main.a=b $CROSSDOCK release 2>&1");
        assert_eq!(said.matches("is built without driver.go").count(), warnings, "{said}");
        assert!(said.contains("the -ldflags in GOFLAGS has no effect"), "{said}");
    }
}

#[test]
#[ignore = "needs Go"]
fn a_stub_that_comes_through_another_module_is_refused() {
    let project = module("", "import \"example.com/store\"\nfunc main() { println(store.Open()) }");
    let with_c = "package driver\n// static int open_it(void) { return 1; }\nimport \"C\"\nfunc Open() int { return int(C.open_it()) }";
    project
        .write("go.mod", format!("{GO_MOD}require example.com/store v0.0.0\nreplace example.com/store => ./store\n"))
        .write("store/go.mod", "module example.com/store\n\ngo 1.22\n")
        .write("store/store.go", "package store\nimport \"example.com/store/driver\"\nfunc Open() int { return driver.Open() }")
        .write("store/driver/c.go", with_c);
    let without = |body: &str| {
        let code = format!("//go:build !cgo\n\npackage driver\nfunc Open() int {{ {body} }}");
        project.write("store/driver/other.go", code).run(&["release"])
    };
    without("return 2").ok();
    without("println(\"cgo is not available, using plain Go\"); return 2").ok();
    let unsupported = "//go:build !cgo\n\npackage driver\nimport \"errors\"\nfunc Open() int { panic(errors.ErrUnsupported) }";
    project
        .write("store/driver/other.go", unsupported)
        .run(&["release"])
        .fails(1, &["only a stub"]);
    without("panic(\"not implemented\")").fails(1, &["example.com/store/driver"]);
    without("panic(\"this needs cgo to work\")")
        .fails(1, &["example.com/store/driver", "cgo: true"]);
    project
        .write("store/driver/errors.go", "package driver\nconst lacking = \"built without cgo\"");
    without("return 2").ok();
    without("panic(lacking)").fails(1, &["only a stub"]);
    // Nor need the package call C itself.
    let wrapper = module("", "func main() { println(open()) }");
    wrapper
        .write("with.go", "//go:build cgo\n\npackage main\nfunc open() string { return \"open\" }")
        .write(
            "other.go",
            "//go:build !cgo\n\npackage main\nfunc open() string { return \"built without cgo\" }",
        );
    wrapper.run(&["release"]).fails(1, &["only a stub"]);
    project.sh("sed -i 's/go: .,/go: ., cgo: false/' release.yaml; $CROSSDOCK release");
    project.sh("sed -i 's/cgo: false/cgo: true/' release.yaml; $CROSSDOCK release");
    assert_eq!(project.sh("dist/acme 2>&1"), "1\n");
}

#[test]
#[ignore = "needs Go"]
fn boringcrypto_is_not_left_out_in_silence() {
    let main = "import \"crypto/sha256\"\nfunc main() { println(sha256.Sum256(nil)[0]) }";
    let project = module("env: {GOEXPERIMENT: boringcrypto}", main);
    project.run(&["release"]).fails(1, &["BoringCrypto", "cgo: true"]);
}

#[test]
#[ignore = "needs Go"]
fn a_loader_of_plugins_is_not_left_out_in_silence() {
    let main =
        "import \"plugin\"\nfunc main() { _, err := plugin.Open(\"x.so\"); println(err.Error()) }";
    module("", main).run(&["release"]).fails(1, &["imports plugin", "cgo: true"]);
    module("cgo: false", main).release(&[]);
}

#[test]
#[ignore = "needs Go"]
fn the_usual_ways_to_declare_one_pass() {
    for code in [
        "const base = \"d\"\nvar (\n\tx, version string = \"x\", base + `ev` // a comment\n)",
        "import \"runtime\"\nvar version = runtime.GOOS",
        "import (\"runtime/debug\"; \"strings\")\nvar version string\nfunc init() {\n\tif info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, \"v\") {\n\t\tversion = info.Main.Version\n\t}\n}",
        "var version string\nfunc init() {\n\tif version == \"\" {\n\t\tversion = \"dev\"\n\t}\n}",
        "import \"strings\"\nvar version = \"dev\"\nfunc init() { version = strings.TrimPrefix(version, \"v\") }",
    ] {
        let main = format!("{code}\nvar other string\nfunc main() {{ println(version, other) }}");
        let project = module("ldflags: '-X main.other=v{{ version }}', stamp: main.version", &main);
        project.release(&["--version", "1.0.0"]);
        assert_eq!(project.sh("dist/acme 2>&1"), "1.0.0 v1.0.0\n", "{code}");
    }
}

#[test]
#[ignore = "needs Go"]
fn one_in_an_embedded_changelog_confirms_nothing() {
    let changelog = "# Changes\n\n## 1.2.0\n";
    let main = r#"fn main() { println!("{} {}", env!("CARGO_PKG_VERSION"), include_str!("../changes.md")) }"#;
    let rust = package(main, "");
    rust.write("changes.md", changelog).write("package.json", r#"{"version": "1.2.0"}"#);
    rust.run(&["release", "--version", "1.2.0"]).fails(1, &["its Cargo version is 1.1.0"]);

    for (version, is_confirmed) in [("none", false), ("1.2.0", true)] {
        let go = module(
            "",
            &format!(
                "import _ \"embed\"\n//go:embed changes.md\nvar changes string\nfunc main() {{ println({version:?}, changes) }}"
            ),
        );
        go.write("changes.md", changelog).release(&["--version", "1.2.0"]);
        assert!(
            go.read("dist/manifest.json")
                .contains(&format!("\"version_confirmed\": {is_confirmed}"))
        );
    }
}

#[test]
#[ignore = "needs Go"]
fn a_version_in_the_source_is_named_and_a_longer_stamp_passes() {
    let main = "var version = \"0.9.0\"\nfunc main() { println(version) }";
    let foreign = module("name: acme", main);
    foreign.sh("sed -i s/amd64/arm64/ release.yaml");
    let said = foreign.tag("v1.0.0").run(&["release"]).ok().stderr;
    assert!(said.contains("declares the version 0.9.0"), "{said}");
    let project = module("name: acme, stamp: {main.version: '{{ version }}-enterprise'}", main);
    assert!(!project.tag("v1.0.0").run(&["release"]).ok().stderr.contains("warning"));
    assert_eq!(project.sh("dist/acme 2>&1"), "1.0.0-enterprise\n");
}

#[test]
fn what_git_says_of_an_earlier_tag_is_refused() {
    let project = Project::new(
        "project: acme\ntargets: linux/amd64\narchives: {format: binary, name_template: acme}\n",
    );
    let script = r#"fn main() {
        let said = std::process::Command::new("git").arg("describe").output().unwrap().stdout;
        println!("cargo:rustc-env=SAID={}", String::from_utf8(said).unwrap());
    }"#;
    project
        .write(".gitignore", "/dist\n/target\n")
        .write("Cargo.toml", "[package]\nname = \"acme\"\nversion = \"1.7.0\"\nedition = \"2021\"\n")
        .write("build.rs", script)
        .write("src/main.rs", r#"fn main() { println!("{}", env!("SAID")) }"#)
        .sh("cargo generate-lockfile -q --offline; git add .; git commit -qm Old; git tag -am Old v0.9.0");
    project
        .write("new", "")
        .tag("v1.7.0")
        .run(&["release"])
        .fails(1, &["holds an earlier tag's version"]);
    project.sh("git tag -am Candidate v1.7.0-rc.1");
    project.run(&["release"]).fails(1, &["holds an earlier tag's version"]);
    project.sh("git tag -d v1.7.0-rc.1; git tag -fam New v1.7.0");
    project.release(&[]);
    assert_eq!(project.sh("dist/acme"), "v1.7.0\n");
}

#[test]
#[ignore = "needs Go"]
fn a_stub_is_refused_from_a_command_too() {
    let project =
        module("", "func main() { println(\"go-sqlite3 requires cgo to work. This is a stub\") }");
    let entry =
        "name: acme, command: 'go build -buildvcs=false -o {{ output }} .', env: {CGO_ENABLED: 0}";
    project.write("release.yaml", project.read("release.yaml").replace("go: .", entry));
    project.run(&["release"]).fails(1, &["only a stub"]);
    project.sh("sed -i 's/name: acme,/name: acme, cgo: false,/' release.yaml; $CROSSDOCK release");
}
