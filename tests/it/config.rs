//! Reading release.yaml, and what `plan` says before anything is built.

use serde_json::json;

use crate::support::{Project, Run};

const BASE: &str = "project: acme\ntargets: [linux/amd64, windows/arm64]\nbinaries:\n  - {name: acme, command: 'true'}\n";

fn plan(yaml: &str, args: &[&str]) -> Run {
    let project = Project::new(yaml);
    project.write("README.md", "").write("docs/README.md", "");
    project.run(&[&["plan", "--json"], args].concat())
}

fn names(run: Run) -> Vec<String> {
    let json = run.ok().json();
    let archives =
        json["artifacts"].as_array().unwrap().iter().filter(|file| file["kind"] == "archive");
    archives.map(|file| file["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn mistakes_are_shown_at_their_line_with_the_next_step() {
    for (more, words) in [
        ("archvies: []", &["release.yaml:5:1", "5 | archvies: []", "did you mean `archives`?"][..]),
        ("archives:\n  - binaries: [acne]", &["release.yaml:6:16", "did you mean `acme`?"]),
        ("archives:\n  - format: tar.zg", &[":6:", "did you mean `tar.gz`?"]),
        ("archives:\n  - layout: pulumi-cl", &["did you mean `pulumi-cli`?"]),
        ("archives:\n  - files: [READ*.txt]", &[":6:", "no file matches `READ*.txt`"]),
        (
            "archives:\n  - files: [{src: README.md, targets: windwos}]",
            &["did you mean `windows`?"],
        ),
        ("archives:\n  - files: [{src: README.md, dst: ../x}]", &["not safe to unpack"]),
        (
            "archives:\n  - files: [{src: '**/README.md', flatten: true}]",
            &["both go to `README.md`"],
        ),
        ("archives:\n  - files: [{src: README.md, mode: 999}]", &["octal"]),
        ("archives:\n  - {name_template: '{{ name }}', format: zip}", &["both named `acme.zip`"]),
        ("archives:\n  - name_template: 'a~{{ target }}'", &["holds '~'"]),
        ("archives:\n  - name_template: 'a {{ target }}'", &["holds ' '"]),
        ("archives:\n  - name_template: '{{ verison }}'", &["did you mean `version`?"]),
        ("archives:\n  - name_template: '{{ .Version }}'", &["Go template"]),
        ("archives:\n  - name_template: {{ name }}", &["quotes"]),
        ("env: {A: '{{ env.CROSSDOCK_NOT_SET }}'}", &["CROSSDOCK_NOT_SET is not set"]),
        (
            "env: {A: '{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}'}",
            &["limit of 50000 steps"],
        ),
        ("  - {name: b, command: x, features: [y]}", &["`features` does nothing with `command`"]),
        (
            "  - {name: b, command: x, targets: linux}",
            &["nothing makes `b` for windows/arm64", "absent"],
        ),
        ("  - {name: acme, command: x}", &["two programs are named `acme`"]),
        ("  - {name: b, prebuilt: 'http://127.0.0.1:1/b'}", &["needs its file's checksum"]),
        ("glibc: 2.5", &["glibc 2.5 can't be built for"]),
        ("glibc:\u{a0}2.17", &["U+00A0"]),
        ("project: other", &["project"]),
        ("extends: release.yaml", &["circle"]),
        ("images: [{name: Acme}]", &["not an image name"]),
    ] {
        plan(&format!("{BASE}{more}\n"), &[]).fails(2, words);
    }
    plan(&BASE.replace("linux/amd64", "linux/amr64"), &[])
        .fails(2, &["release.yaml:2:11", "did you mean `linux/"]);
    plan(&BASE.replace("windows/arm64", "x86_64-unknown-linux-gnu"), &[])
        .fails(2, &["listed twice"]);
    plan("", &[]).fails(2, &["`project` is missing"]);
    plan(BASE, &["--target", "darwin/arm64"]).fails(2, &["not among this release's targets"]);
    plan(BASE, &["--target", "aarch64-pc-windows-msvc"])
        .fails(2, &["builds windows/arm64 as aarch64-pc-windows-gnullvm"]);
    plan(BASE, &["--only", "acne"]).fails(2, &["did you mean `acme`?"]);
    plan(BASE, &["--version", "0.0.0"]).fails(2, &["0.0.0"]);
}

#[test]
fn an_archives_own_checksum_is_planned_for_its_target() {
    let json = plan(&format!("{BASE}checksums: {{per_file: true}}"), &[]).ok().json();
    let sums =
        json["artifacts"].as_array().unwrap().iter().filter(|file| file["kind"] == "checksums");
    let targets: Vec<_> = sums.map(|file| file["target"].as_str()).collect();
    assert_eq!(targets, [None, Some("linux/amd64"), Some("windows/arm64")]);
}

#[test]
fn every_mistake_is_reported_at_once() {
    plan(&format!("{BASE}archives:\n- {{name: a, files: x}}\n- {{name: b, files: y}}\n"), &[])
        .fails(2, &["`x`", "`y`"]);
}

#[test]
fn a_file_means_the_same_however_it_was_saved_or_typed() {
    let clean = format!(
        "{BASE}glibc: \"2.30\"\narchives:\n  - {{format: zip, name: \"1.10\", files: [{{src: README.md, mode: \"755\"}}]}}\n"
    );
    let expected = plan(&clean, &[]).ok().json();
    for variant in [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace("\"755\"", "0755").replace('"', ""),
        clean
            .replace("linux/amd64", "Linux/X86_64")
            .replace("windows/arm64", "WINDOWS/aarch64")
            .replace("zip", "ZIP"),
        clean.replace("project:", "Project:").replace("format:", "FORMAT:") + "images:\nhooks:\n",
        format!("---\nx-zip: &zip {{format: zip}}\n{}", clean.replace("format: zip", "<<: *zip")),
    ] {
        assert_eq!(plan(&variant, &[]).ok().json(), expected, "{variant}");
    }
}

#[test]
fn input_past_the_limits_is_refused() {
    let level =
        |n: usize| format!("x-{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(", "));
    let laughs = format!("x-0: &a0 [ha]\n{}", (1..12).map(level).collect::<String>());
    plan(&format!("{BASE}{laughs}"), &[]).fails(2, &["release.yaml"]);
    plan(&format!("{BASE}x-deep: {}{}\n", "[".repeat(5000), "]".repeat(5000)), &[])
        .fails(2, &["release.yaml"]);
    plan(&format!("{BASE}#{}\n", "x".repeat(5 << 20)), &[]).fails(2, &["4 MiB"]);
}

#[test]
fn names_follow_templates_and_layouts() {
    let named = |archives: &str| {
        let yaml = format!(
            "{BASE}  - {{name: pulumi-resource-aws-native, command: x, absent: windows}}\narchives:\n{archives}"
        );
        plan(&yaml, &["--version", "v1.2.0+beta"])
    };
    let by_binary = named("- name_template: '{{ binary }}{{ exe }}_{{ os }}'");
    assert_eq!(by_binary.json()["artifacts"][1]["contents"], json!(["acme.exe"]));
    assert_eq!(names(by_binary), ["acme_linux.tar.gz", "acme_windows.zip"]);
    let pulumi = named(
        "- {name: pulumi, binaries: acme, layout: pulumi-cli}\n- {each: 'pulumi-*', layout: pulumi-plugin}",
    );
    assert_eq!(pulumi.json()["artifacts"][0]["contents"], json!(["pulumi/acme"]));
    assert_eq!(pulumi.json()["artifacts"][1]["contents"], json!(["pulumi/bin/acme.exe"]));
    let expected = [
        "pulumi-v1.2.0+beta-linux-x64.tar.gz",
        "pulumi-v1.2.0+beta-windows-arm64.zip",
        "pulumi-resource-aws-native-v1.2.0+beta-linux-amd64.tar.gz",
    ];
    assert_eq!(names(pulumi), expected);
}

#[test]
fn the_version_comes_from_the_flag_the_tag_or_history() {
    let project = Project::new(BASE);
    let version = |args: &[&str]| {
        let json = project.run(&[&["plan", "--json"], args].concat()).ok().json();
        json["version"].as_str().unwrap().parse::<semver::Version>().unwrap()
    };
    assert_eq!(version(&[]).to_string(), "0.1.0-dev.0");
    project.tag("v1.4.0");
    assert_eq!(
        (version(&[]).to_string(), version(&["--version", "v2.0.0"]).to_string()),
        ("1.4.0".into(), "2.0.0".into())
    );
    let mut order = vec![version(&[]), version(&["--snapshot"])];
    for _ in 0..10 {
        project.commit("more");
        order.push(version(&[]));
    }
    order.push("1.4.1".parse().unwrap());
    assert!(order.is_sorted_by(|a, b| a < b), "{order:?}");
}

#[test]
fn a_target_starts_at_its_since_version() {
    let yaml = BASE.replace("windows/arm64", "{target: windows/arm64, since: 1.10}");
    assert_eq!(names(plan(&yaml, &["--version", "1.9.0"])).len(), 1);
    assert_eq!(names(plan(&yaml, &["--version", "1.10.0-rc.1"])).len(), 2);
    assert_eq!(names(plan(&yaml, &[])).len(), 2);
}

#[test]
fn completions_and_targets_are_printed() {
    let project = Project::new(BASE);
    project.sh("source <($CROSSDOCK completions bash); complete -p crossdock");
    let targets = project.run(&["targets", "--json"]).ok().json();
    assert!(
        targets["targets"]
            .as_array()
            .unwrap()
            .iter()
            .any(|row| row["triple"] == "s390x-unknown-linux-gnu")
    );
}

#[test]
#[ignore = "needs check-jsonschema"]
fn the_schema_takes_our_files_and_refuses_a_wrong_key() {
    let project = Project::new(&format!("{BASE}archives: [{{fromat: zip}}]\n"));
    let root = env!("CARGO_MANIFEST_DIR");
    project.sh(&format!(
        "$CROSSDOCK schema > schema.json
        check-jsonschema --schemafile schema.json '{root}/release.yaml' '{root}/release.self.yaml'
        if check-jsonschema --schemafile schema.json release.yaml > said; then exit 1; fi; grep -q fromat said"
    ));
}
