//! A version that is called confirmed is what the program prints.

use super::module;
use crate::cargo::package;

#[test]
#[ignore = "needs Go"]
fn one_that_would_not_take_is_refused_with_the_cause() {
    let other = "ldflags: '-X main.other={{ version }}', ";
    for (flags, code, words) in [
        (
            "",
            "var version = pick()\nfunc pick() string { return \"dev\" }",
            "sets `version` to `pick()`",
        ),
        ("", "var version = fallback\nvar fallback = \"dev\"", "sets `version` to `fallback`"),
        (
            "",
            "var version string\nfunc init() { version = \"dev\" }",
            "`init` in main.go sets `version` to `\"dev\"`",
        ),
        (
            other,
            "var versoin, version2 string\nconst version = \"dev\"",
            "has no variable `version`; did you mean",
        ),
        (
            "",
            "import \"runtime/debug\"\nvar version string\nfunc init() {\n\tif it, ok := debug.ReadBuildInfo(); ok {\n\t\tversion = it.Main.Version\n\t}\n}",
            "sets `version` to `it.Main.Version`",
        ),
    ] {
        let main = format!("{code}\nvar other string\nfunc main() {{ println(version, other) }}");
        let project = module(&format!("{flags}stamp: main.version"), &main);
        project.run(&["release", "--version", "1.0.0"]).fails(1, &["stamp did not take", words]);
    }
    let unused = "var version, other string\nfunc main() { println(\"dev\", other) }";
    let project = module(&format!("{other}stamp: main.version"), unused);
    project.run(&["release", "--version", "1.0.0"]).fails(1, &["never uses main.version"]);
}

#[test]
#[ignore = "needs Go"]
fn the_usual_ways_to_declare_one_pass() {
    for code in [
        "const base = \"d\"\nvar (\n\tx, version string = \"x\", base + `ev` // a comment\n)",
        "import \"runtime\"\nvar version = runtime.GOOS",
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

    for (version, is_confirmed) in [("dev", false), ("1.2.0", true)] {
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
