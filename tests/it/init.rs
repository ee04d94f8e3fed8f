//! `init` for Cargo workspaces and Go modules, and how it treats the files that are there.

use crate::support::Project;

/// A repository with no release.yaml.
pub fn blank() -> Project {
    let project = Project::new("");
    std::fs::remove_file(project.path("release.yaml")).unwrap();
    project
}

#[test]
fn a_cargo_workspace_gets_a_file_that_plans() {
    let project = blank();
    let package = |name: &str, version: &str, rest: &str| {
        let manifest = format!(
            "[package]\nname = \"{name}\"\nversion = \"{version}\"\nedition = \"2021\"\n{rest}"
        );
        project.write(&format!("{name}/Cargo.toml"), manifest);
        project.write(&format!("{name}/src/main.rs"), "fn main() {}\n");
    };
    project.write(
        "Cargo.toml",
        "[workspace]\nmembers = [\"kit\", \"kit-gui\", \"kit-old\", \"xtask\"]\nresolver = \"2\"\n",
    );
    package("kit", "1.2.0", "license = \"MIT\"\ndescription = \"Tools: for {{ all }}\"\n");
    package(
        "kit-gui",
        "1.2.0",
        "[features]\ngui = []\n[[bin]]\nname = \"kit-gui\"\npath = \"src/main.rs\"\nrequired-features = [\"gui\"]\n",
    );
    package("kit-old", "0.3.0", "");
    package("xtask", "0.0.0", "");
    project.write("README.md", "kit");

    let notes = project.run(&["init"]).ok().stdout;
    assert_eq!(notes, "xtask: left out: it looks like a tool or an example\n");
    let expected = r#"project: kit
description: "Tools: for {{ all }}"
license: MIT
targets: [darwin/amd64, darwin/arm64, linux/amd64, linux/arm64, windows/amd64, windows/arm64]

binaries:
  - cargo: [kit]
  - cargo: [kit-gui]
    features: [gui]
  - cargo: [kit-old]
    own_version: true

archives:
  - files: [README.md]
"#;
    assert!(project.read("release.yaml").starts_with(expected), "{}", project.read("release.yaml"));
    let plan = project.run(&["plan", "--version", "1.2.0"]).ok().stdout;
    assert!(plan.contains("kit-v1.2.0-windows-arm64.zip"), "{plan}");
}

#[test]
#[ignore = "needs go"]
fn go_modules_get_a_file_that_releases_with_the_version_inside() {
    let project = blank();
    let main = |import: &str, body: &str| {
        format!("package main\n\n{import}\n\nfunc main() {{ {body} }}\n")
    };
    project.write("go.mod", "module example.com/kit/v2\n\ngo 1.21\n");
    project.write("core/core.go", "package core\n\nvar (\n\tVersion = \"dev\"\n)\n");
    project.write(
        "cmd/kit/main.go",
        main("import \"example.com/kit/v2/core\"", "println(core.Version)"),
    );
    // The linker drops this variable, so a stamp on it would fail the release.
    project.write("cmd/idle/main.go", main("var version = \"dev\"", "println(\"version\")"));
    project.write("api/api.go", "package api\n\nvar Version = \"v1beta1\"\n");
    project.write(
        "cmd/call/main.go",
        main("import \"example.com/kit/v2/api\"", "println(api.Version)"),
    );
    project.write("util/mkdocs/main.go", main("", ""));
    project.write("tools/gen/main.go", main("", ""));
    project.write("testdata/other/main.go", main("", ""));
    project.write("provider/go.mod", "module example.com/pulumi-resource-kit\n\ngo 1.21\n");
    project.write("provider/main.go", main("var version string", "println(version)"));

    assert!(project.run(&["init"]).ok().stdout.starts_with("tools/gen: left out"));
    let file = project.read("release.yaml");
    assert!(file.contains("# util/mkdocs: left out") && !file.contains("api.Version"), "{file}");
    for line in ["project: kit", "stamp: example.com/kit/v2/core.Version", "stamp: main.version"] {
        assert_eq!(file.matches(line).count(), 1, "{line} in {file}");
    }
    project.run(&["release", "--version", "2.1.0", "--target", "linux/amd64"]).ok();
    let manifest = project.read("dist/manifest.json");
    assert!(manifest.contains("\"kit-v2.1.0-linux-amd64.tar.gz\""), "{manifest}");
    assert!(manifest.contains("\"pulumi-resource-kit-v2.1.0-linux-amd64.tar.gz\""), "{manifest}");
    assert_eq!(manifest.matches("\"version_confirmed\": true").count(), 2, "{manifest}");
}

#[test]
fn nothing_is_written_or_replaced_by_mistake() {
    let project = blank();
    project.run(&["init"]).fails(2, &["found no GoReleaser file"]);
    project.run(&["init", "--from", "gone.yml"]).fails(2, &["gone.yml"]);
    for (text, said) in [
        ("- a\n- b\n", "not a GoReleaser file"),
        ("builds: [\n", "not valid YAML"),
        ("builds:\n  - builder: zig\n", "line 2: left out: build with zig"),
    ] {
        project.write(".goreleaser.yml", text);
        project.run(&["init"]).fails(2, &[said]);
        assert!(!project.path("release.yaml").exists());
    }
    project.write(".goreleaser.yml", "project_name: kit\n");
    project.run(&["init", "--force", "--config", ".goreleaser.yml"]).fails(2, &["--from"]);
    project.write("release.yaml", "mine");
    project.run(&["init"]).fails(2, &["--force"]);
    assert_eq!(project.read("release.yaml"), "mine");
    project.run(&["init", "--force"]).ok();
    assert!(project.read("release.yaml").starts_with("project: kit\n"));
}

#[test]
fn a_rust_project_gets_its_pages_and_completions_and_not_its_go_samples() {
    let project = blank();
    project.write("Cargo.toml", "[package]\nname = 'kit'\nversion = '1.0.0'\nedition = '2024'\n");
    project.write("src/main.rs", "fn main() {}").write("tests/samples/go.mod", "module sample\n");
    project.write("tests/samples/main.go", "package main\n\nfunc main() {}\n");
    let committed = "man/man1/kit.1 doc/kit.conf.5 doc/notes-1.2 completions/_kit contrib/completion/kit.fish \
                     assets/completions/kit.bash.in tests/completions/a";
    for name in committed.split_whitespace() {
        project.write(name, "");
    }
    let notes = project.commit("first").write("man/untracked.1", "").run(&["init"]).ok().stdout;
    assert!(
        notes.contains("tests/samples: left out") && notes.contains("assets/completions: left out"),
        "{notes}"
    );
    let plan = project.run(&["plan", "--json", "--target=linux/amd64"]).ok().json();
    let expected = "completions/_kit contrib/completion/kit.fish doc/kit.conf.5 kit man/man1/kit.1";
    assert_eq!(
        plan["artifacts"][0]["contents"],
        serde_json::json!(Vec::from_iter(expected.split(' ')))
    );
}
