//! SBOMs of real Cargo and Go builds.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Project, cyclonedx, tree};

fn sbom(project: &Project, archive: &str) -> Value {
    let document: Value =
        serde_json::from_str(&project.read(&format!("dist/{archive}.cdx.json"))).unwrap();
    cyclonedx::check(&document);
    let digest = &document["metadata"]["component"]["hashes"][0]["content"];
    assert_eq!(*digest, tree(&project.path("dist"))[archive]);
    document
}

fn packages(document: &Value, key: &str, kind: &str) -> BTreeSet<String> {
    let urls = document[key].as_array().unwrap().iter().filter_map(|one| one["purl"].as_str());
    urls.filter_map(|url| url.strip_prefix(kind)).map(String::from).collect()
}

#[test]
fn a_rust_program_lists_the_crates_that_it_links_and_no_others() {
    let project = Project::new(
        "project: acme\ntargets: [linux/amd64, linux/arm64]\nsbom: true\nlicense: MIT/Zlib\n\
         binaries: [{cargo: [acme, plain], features: [acme/chosen]}]\narchives: [{each: '*'}]\n",
    );
    project.write("Cargo.toml", "[workspace]\nmembers = ['crates/*']\nresolver = '3'\n");
    let package = |name: &str, file: &str, more: &str| {
        let head = format!(
            "[package]\nname = '{name}'\nversion = '1.4.0'\nedition = '2024'\nlicense = 'MIT/Zlib'\n"
        );
        project.write(&format!("crates/{name}/Cargo.toml"), head + more);
        project.write(
            &format!("crates/{name}/src/{file}.rs"),
            if file == "main" { "fn main() {}" } else { "" },
        );
    };
    for name in ["deep", "chosen", "unchosen", "arm", "builder", "tester", "parser"] {
        package(name, "lib", "");
    }
    package("core-lib", "lib", "[dependencies]\ndeep.path = '../deep'\n");
    package(
        "derive",
        "lib",
        "[lib]\nproc-macro = true\n[dependencies]\nparser.path = '../parser'\n",
    );
    package("plain", "main", "[dependencies]\ncore-lib.path = '../core-lib'\n");
    package(
        "acme",
        "main",
        "[dependencies]\ncore-lib.path = '../core-lib'\nderive.path = '../derive'\n\
        chosen = {path = '../chosen', optional = true}\nunchosen = {path = '../unchosen', optional = true}\n\
        [target.'cfg(target_arch = \"aarch64\")'.dependencies]\narm.path = '../arm'\n\
        [build-dependencies]\nbuilder.path = '../builder'\n[dev-dependencies]\ntester.path = '../tester'\n",
    );
    project.sh("cargo generate-lockfile -q");
    project.tag("v1.4.0").release(&[]);

    for (archive, crates) in [
        ("acme-v1.4.0-linux-amd64", "acme chosen core-lib deep"),
        ("acme-v1.4.0-linux-arm64", "acme arm chosen core-lib deep"),
        ("plain-v1.4.0-linux-arm64", "core-lib deep plain"),
    ] {
        let document = sbom(&project, &format!("{archive}.tar.gz"));
        let expected = crates.split(' ').map(|name| format!("{name}@1.4.0")).collect();
        assert_eq!(packages(&document, "components", "pkg:cargo/"), expected);
        let edge =
            json!({"ref": "pkg:cargo/core-lib@1.4.0", "dependsOn": ["pkg:cargo/deep@1.4.0"]});
        assert!(document["dependencies"].as_array().unwrap().contains(&edge));
        let text = document.to_string();
        assert!(
            ["MIT OR Zlib", "rust-std@1.", "libc.so.6"].iter().all(|word| text.contains(word)),
            "{text}"
        );
        assert!(!text.contains(project.dir.to_str().unwrap()));
    }
    assert_eq!(project.release(&[]), [""; 0]);
    let whole = tree(&project.path("dist"));
    project.release(&["--target", "linux/arm64", "--only", "plain", "--out", "target/part"]);
    let name = "plain-v1.4.0-linux-arm64.tar.gz.cdx.json";
    assert_eq!(tree(&project.path("target/part"))[name], whole[name]);
}

#[test]
#[ignore = "needs go and syft"]
fn a_go_program_lists_what_its_linker_recorded() {
    let arch = if cfg!(target_arch = "x86_64") { "amd64" } else { "arm64" };
    let project = Project::new(&format!(
        "project: acme\ntargets: [linux/{arch}]\nsbom: true\nbinaries: [{{go: ./cmd/acme}}]\narchives: [{{format: binary}}]\n"
    ));
    let mut module = "module example.com/acme\ngo 1.21\n".to_owned();
    for name in ["used", "unused"] {
        module +=
            &format!("require example.com/{name} v1.2.3\nreplace example.com/{name} => ./{name}\n");
        project.write(&format!("{name}/go.mod"), format!("module example.com/{name}\n"));
        project.write(&format!("{name}/lib.go"), format!("package {name}\nvar Word = \"hello\"\n"));
    }
    project.write(
        "cmd/acme/main.go",
        "package main\nimport \"example.com/used\"\nfunc main() { println(used.Word) }\n",
    );
    project.write("go.mod", module).tag("v1.4.0").release(&[]);

    let file = format!("acme-v1.4.0-linux-{arch}");
    let recorded = project.sh(&format!("go version -m dist/{file}"));
    let go = recorded.lines().next().unwrap().split_once(": go").unwrap().1;
    assert!(recorded.contains("example.com/used") && !recorded.contains("unused"));
    let expected = BTreeSet::from(
        ["example.com/acme", "example.com/used", &format!("stdlib@{go}")].map(String::from),
    );
    assert_eq!(packages(&sbom(&project, &file), "components", "pkg:golang/"), expected);
    let read = project.sh(&format!(
        "SYFT_CHECK_FOR_APP_UPDATE=false syft convert -q dist/{file}.cdx.json -o syft-json"
    ));
    assert_eq!(
        packages(&serde_json::from_str(&read).unwrap(), "artifacts", "pkg:golang/"),
        expected
    );

    project.write("other", crate::support::program(&format!("linux/{arch}"), "1.4.0"));
    let hook = "hooks: {archive: [{command: 'cp other {{ path }}'}]}";
    project.write("release.yaml", project.read("release.yaml") + hook).release(&[]);
    assert_eq!(packages(&sbom(&project, &file), "components", "pkg:golang/"), BTreeSet::new());
}

#[test]
#[ignore = "needs llvm"]
fn a_prebuilt_program_is_unknown_unless_it_carries_a_record() {
    let project =
        Project::prebuilt(&["linux/amd64"], &["acme", "audited"], "1.4.0", "sbom: true\n");
    let record = json!({"packages": [
        {"name": "audited", "version": "1.4.0", "root": true, "dependencies": [1, 2]},
        {"name": "cc", "version": "1.0.0", "kind": "build"},
        {"name": "zstd", "version": "2.0.0+c.1"},
    ]});
    let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
    serde_json::to_writer(&mut zlib, &record).unwrap();
    project
        .write("record", zlib.finish().unwrap())
        .sh("llvm-objcopy --add-section .dep-v0=record vendor/linux-amd64/audited");
    project.release(&["--version", "1.4.0"]);
    let document = sbom(&project, "acme-v1.4.0-linux-amd64.tar.gz");
    assert_eq!(
        Vec::from_iter(packages(&document, "components", "pkg:cargo/")),
        ["audited@1.4.0", "zstd@2.0.0%2Bc.1"]
    );
    assert_eq!(
        document["compositions"],
        json!([{"aggregate": "unknown", "dependencies": ["program:acme"]}])
    );
}
