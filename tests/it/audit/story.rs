//! From a user's 403 to a working download, and the guide that tells it.

use std::path::Path;

use super::{changed, rows, site, stack};
use crate::support::{Project, pulumi, sh, web};

const GUIDE: &str = include_str!("../../../docs/arm64.md");
const MAIN: &str = r#"package main

import "os"

var version string

func main() { os.Stdout.WriteString("SOURCE " + version + "\n") }
"#;

/// The guide's fenced blocks, with their languages.
fn blocks() -> impl Iterator<Item = (&'static str, &'static str)> {
    GUIDE.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

fn write_source(project: &Project, version: &str) {
    project.write("go.mod", "module example.com/acme\n\ngo 1.21\n");
    let main = MAIN.replace("SOURCE", &format!("source-of-{version}"));
    project.write("cmd/pulumi-resource-acme/main.go", main);
}

#[test]
#[ignore = "needs go"]
fn a_pinned_version_that_answered_403_is_backfilled() {
    let config = blocks().next().unwrap().1.replace("../downloads", "../site");
    let project = Project::new(&config);
    for version in ["3.26.1", "3.27.0"] {
        write_source(&project, version);
        project.tag(&format!("v{version}")).release(&[]);
        project.run(&["publish"]).ok();
    }
    project.write("release.yaml", config.replace("linux/amd64]", "linux/amd64, darwin/arm64]"));
    let server = web::serve(&project.path("../site"), 403);
    let plugins = project.path("../plugins");
    let install =
        |target| pulumi::install(&server.url, "resource-acme", "3.26.1", target, &plugins);
    install("darwin/amd64").ok();
    install("darwin/arm64").fails(1, &["403 HTTP error"]);

    let audit = || project.run(&["audit", "--from", &server.url, "--deep", "--json"]);
    let found = rows(&audit().fails(1, &["2 of 2 versions"]));
    assert_eq!(found, ["3.27.0 present present missing", "3.26.1 present present missing"]);
    project.write("../stack.json", stack::export(&[("acme", "3.26.1", "")]));
    let ask = ["audit", "--stack=../stack.json", "--target=darwin/arm64", "--json", "--from"];
    let ask = || project.run(&[&ask[..], &[&server.url]].concat());
    let answer = ask().fails(1, &["will not work"]).json();

    let before = site(&project);
    let advice = answer["providers"][0]["backfill"].as_str().unwrap();
    project.run(&Vec::from_iter(advice.split(' ').skip(1))).ok();
    install("darwin/arm64").ok();
    ask().ok();
    let program = std::fs::read(plugins.join("pulumi-resource-acme")).unwrap();
    assert_eq!(program[..8], [0xcf, 0xfa, 0xed, 0xfe, 0x0c, 0, 0, 1], "a Mach-O for arm64");
    assert!(memchr::memmem::find(&program, b"source-of-3.26.1").is_some());
    let records = ["3.26.1-checksums.txt", "3.26.1-manifest.json", "index.json"];
    assert_eq!(
        changed(&project, &before),
        records.map(|end| format!("pulumi-resource-acme-{end}"))
    );
    assert_eq!(rows(&audit())[1], "3.26.1 present present present");
}

#[test]
#[ignore = "needs go and qemu-user"]
fn every_command_of_the_guide_does_what_it_says() {
    let project = Project::new("");
    project.sh("rm release.yaml");
    for version in ["1.0.0", "1.1.0"] {
        write_source(&project, version);
        project.tag(&format!("v{version}")).sh(&format!(
            r#"name=pulumi-resource-acme; mkdir -p ../downloads
            for os in darwin linux; do
              CGO_ENABLED=0 GOOS=$os GOARCH=amd64 go build -trimpath \
                -ldflags '-s -w -X main.version={version}' -o ../$name ./cmd/$name
              tar -czf ../downloads/$name-v{version}-$os-amd64.tar.gz -C .. $name
            done
            cd ../downloads; sha256sum *-v{version}-* > $name-{version}-checksums.txt"#
        ));
    }
    project.write("../stack.json", stack::export(&[("acme", "1.0.0", "")]));
    let bin = Path::new(env!("CARGO_BIN_EXE_crossdock")).parent().unwrap().display();
    let (mut printed, mut commands) = (String::new(), 0);
    for (language, block) in blocks() {
        match language {
            "yaml" => drop(project.write("release.yaml", block).commit("Add release.yaml")),
            "diff" => {
                let (old, new) = block[1..].trim_end().split_once("\n+").unwrap();
                assert!(project.read("release.yaml").contains(old));
                project.write("release.yaml", project.read("release.yaml").replace(old, new));
            }
            "text" => assert!(printed.contains(block), "{printed}"),
            _ => {
                for line in block.lines() {
                    let code = u8::from(line.ends_with("# exits with 1"));
                    let script = format!("PATH='{bin}':$PATH; set +e\n{line}\ntest $? = {code}");
                    printed = sh(&project.dir, &script);
                    commands += 1;
                }
            }
        }
    }
    assert!(commands > 15 && project.path("../downloads.html").is_file());
}
