//! A suite shaped like Pulumi's, released under Pulumi's names and fetched by Pulumi's own SDK.

use std::process::Command;

use crate::support::{Project, SIX, program, pulumi, run, tree, web};

const VERSION: &str = "3.1.0-alpha.1661750811+1a2b3c4";

const RELEASE: &str = r#"
project: pulumi
targets: [darwin/amd64, darwin/arm64, linux/amd64, linux/arm64, windows/amd64, windows/arm64]
binaries:
  - {go: ./cmd/pulumi, dir: pkg, stamp: main.version}
  - {go: ./pulumi-language-go, dir: sdk, stamp: main.version}
  - {go: ./cmd/pulumi-resource-*, dir: providers, stamp: main.version}
  - name: pulumi-resource-eks
    command: [sh, eks/build.sh, "{{ os }}", "{{ arch }}", "{{ output }}"]
    lock: eks
  - name: pulumi-watch
    prebuilt: "vendor/{{ target }}/pulumi-watch{{ exe }}"
    absent: [windows/arm64]
archives:
  - name: pulumi
    layout: pulumi-cli
    binaries: [pulumi, pulumi-language-go, pulumi-watch]
    files:
      - {src: scripts/pulumi-python-shim, flatten: true, targets: [linux, darwin]}
      - {src: scripts/pulumi-python-shim.cmd, flatten: true, targets: [windows]}
  - each: [pulumi-resource-*, pulumi-language-*]
    layout: pulumi-plugin
checksums:
  - {algorithm: sha512, name_template: SHA512SUMS}
  - {algorithm: blake3, name_template: B3SUMS}
publish:
  - dir: ../site
"#;

/// Works in a folder that all targets share, and so fails if two run at once.
const EKS: &str = r#"set -e
mkdir eks/work
sleep 0.1
cp vendor/"$1-$2"/eks* "$3"
rmdir eks/work
"#;

fn suite() -> Project {
    let project = Project::new(RELEASE);
    for (module, package) in [
        ("pkg", "cmd/pulumi"),
        ("sdk", "pulumi-language-go"),
        ("providers", "cmd/pulumi-resource-aws-native"),
    ] {
        let name = package.rsplit('/').next().unwrap();
        project
            .write(&format!("{module}/go.mod"), format!("module example.com/{module}\ngo 1.21\n"));
        project.write(
            &format!("{module}/{package}/main.go"),
            format!(
                "package main\nvar version string\nfunc main() {{ println({name:?}, version) }}\n"
            ),
        );
    }
    project
        .write("eks/build.sh", EKS)
        .write_executable("scripts/pulumi-python-shim", "#!/bin/sh\nexec python3 \"$@\"\n")
        .write("scripts/pulumi-python-shim.cmd", "@python %*\r\n")
        .vendor(&SIX, &["eks"], VERSION)
        .vendor(&SIX[..5], &["pulumi-watch"], VERSION)
        .tag(&format!("v{VERSION}"));
    project
}

#[test]
#[ignore = "needs go, unzip and b3sum"]
fn the_sdk_installs_every_plugin_for_every_platform() {
    let project = suite();
    project.release(&[]);
    project.run(&["publish"]).ok();
    let server = web::serve(&project.path("../site"), 403);
    let manifest = project.manifest();

    for plugin in ["language-go", "resource-aws-native", "resource-eks"] {
        for target in SIX {
            let slug = target.replace('/', "-");
            let archive = format!("pulumi-{plugin}-v{VERSION}-{slug}.tar.gz");
            let mut artifacts = manifest["artifacts"].as_array().unwrap().iter();
            let artifact = artifacts.find(|artifact| artifact["name"] == *archive).expect(&archive);
            let binary = &artifact["archive"]["binaries"][0];
            let found = format!("{}/{}", binary["os"], binary["arch"]).replace('"', "");
            assert_eq!(found, target);
            let exe = if target.starts_with("windows") { ".exe" } else { "" };
            let expected =
                (format!("pulumi-{plugin}{exe}"), binary["sha256"].as_str().unwrap().to_owned());

            // A stack's state may hold the version without its `+build` part.
            for version in [VERSION, VERSION.split('+').next().unwrap()] {
                let folder = project.path(&format!("../plugins/{plugin}-{version}-{slug}"));
                pulumi::install(&server.url, plugin, version, target, &folder).ok();
                assert_eq!(tree(&folder), [expected.clone()].into());
                if target == pulumi::host()
                    && (plugin != "resource-eks" || cfg!(target_os = "linux"))
                {
                    let said = run(&mut Command::new(folder.join(&expected.0))).ok();
                    assert_eq!(said.stdout + &said.stderr, format!("pulumi-{plugin} {VERSION}\n"));
                }
            }
        }
    }
    let nowhere = project.path("../nowhere");
    pulumi::install(&server.url, "resource-eks", "3.0.0", "darwin/arm64", &nowhere)
        .fails(1, &["403 HTTP error"]);
    let eks = project.path(&format!("../plugins/resource-eks-{VERSION}-windows-arm64"));
    let eks = std::fs::read(eks.join("pulumi-resource-eks.exe")).unwrap();
    assert!(eks == program("windows/arm64", VERSION));

    the_cli_archives_are_laid_out_as_pulumis(&project);
}

fn the_cli_archives_are_laid_out_as_pulumis(project: &Project) {
    let list = |tool: &str, ending: &str| {
        let listed = project.sh(&format!("{tool} dist/pulumi-v{VERSION}-{ending} | grep -v '/$'"));
        let mut names: Vec<&str> = listed.lines().collect();
        names.sort();
        names.join(" ")
    };
    for platform in ["darwin-x64", "darwin-arm64", "linux-x64", "linux-arm64"] {
        assert_eq!(
            list("tar -tf", &format!("{platform}.tar.gz")),
            "pulumi/pulumi pulumi/pulumi-language-go pulumi/pulumi-python-shim pulumi/pulumi-watch"
        );
    }
    let windows = |watch: &str| {
        format!(
            "pulumi/bin/pulumi-language-go.exe pulumi/bin/pulumi-python-shim.cmd {watch}\
             pulumi/bin/pulumi.exe"
        )
    };
    assert_eq!(list("unzip -Z1", "windows-x64.zip"), windows("pulumi/bin/pulumi-watch.exe "));
    assert_eq!(list("unzip -Z1", "windows-arm64.zip"), windows(""));

    let host = pulumi::host().replace('/', "-").replace("amd64", "x64");
    let said = project.sh(&format!(
        "tar -xf dist/pulumi-v{VERSION}-{host}.tar.gz -C .. && ../pulumi/pulumi 2>&1"
    ));
    assert_eq!(said, format!("pulumi {VERSION}\n"));
    let checked = project.sh(&format!(
        "cd dist && sha256sum -c pulumi-{VERSION}-checksums.txt && sha512sum -c SHA512SUMS && \
         b3sum -c B3SUMS"
    ));
    assert_eq!(checked.matches(": OK").count(), 3 * 24);
}
