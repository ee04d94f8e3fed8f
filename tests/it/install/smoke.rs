//! `crossdock smoke` on tiny programs: its results, its settings, and the gate of `publish`.

use std::fs;

use serde_json::Value;

use super::shop::{HOST, Says, Shop, script};
use crate::support::gitea::Gitea;
use crate::support::{Project, base_image, run};

fn statuses(report: &Value) -> Vec<&str> {
    report["targets"]
        .as_array()
        .unwrap()
        .iter()
        .map(|target| target["status"].as_str().unwrap())
        .collect()
}

fn check<'a>(report: &'a Value, name: &str) -> &'a Value {
    let mut checks = report["targets"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|target| target["checks"].as_array().unwrap());
    checks
        .find(|check| check["name"].as_str().unwrap().starts_with(name))
        .unwrap_or_else(|| panic!("no {name} in {report:#}"))
}

#[test]
fn what_did_not_run_is_never_passed() {
    let shop = Shop::new(&format!("{HOST}, darwin/arm64"), "images: [{binaries: [acme]}]");
    shop.release("1.0.0");
    let report = shop.crossdock("smoke --json --junit ../junit.xml").ok().json();
    assert_eq!(statuses(&report), ["ran", "inspected"]);
    assert_eq!(check(&report, "install acme-v")["detail"], "through acme-install.sh");
    assert_eq!(check(&report, "run acme in image acme")["status"], "ran");
    let junit = fs::read_to_string(shop.path("../junit.xml")).unwrap();
    assert!(junit.contains(r#"name="darwin/arm64" tests="3" failures="0" skipped="3""#), "{junit}");

    shop.crossdock("smoke --target darwin/arm64").ok().says("inspected only").says("nothing ran");
    shop.crossdock("smoke --target host --require macos/arm64")
        .fails(1, &["darwin/arm64: --require: nothing ran"]);
    shop.crossdock("smoke --target host --require windows/arm64")
        .fails(1, &["has no build for it"]);
    shop.crossdock("smoke --require linux/arm65").fails(2, &["did you mean `linux/arm64`"]);
    shop.configure("smoke: {binaries: [{skip: true}]}");
    assert_eq!(statuses(&shop.crossdock("smoke --json --target host").ok().json()), ["inspected"]);

    let blobs = fs::read_dir(shop.path("dist/images/acme/blobs/sha256")).unwrap();
    blobs.for_each(|blob| fs::write(blob.unwrap().path(), "{}").unwrap());
    shop.crossdock("smoke --target host").fails(1, &["unpack image acme"]);
}

#[test]
#[ignore = "needs curl"]
fn a_missing_or_corrupt_download_fails() {
    let shop = Shop::new(&format!("{HOST}, darwin/arm64"), "");
    shop.publish("1.0.0");
    let smoke = || shop.crossdock(&format!("smoke --from {}", shop.url()));
    smoke().ok();
    let own = format!("acme-v1.0.0-{}.tar.gz", HOST.replace('/', "-"));
    for name in [
        &own,
        "acme-resource-random-v1.0.0-darwin-arm64.tar.gz",
        "acme-1.0.0-checksums.txt",
        "acme-install.sh",
        "acme-latest-version",
    ] {
        let whole = fs::read(shop.site(name)).unwrap();
        shop.corrupt(name);
        smoke().fails(1, &[name]);
        fs::remove_file(shop.site(name)).unwrap();
        smoke().fails(1, &[name]);
        fs::write(shop.site(name), whole).unwrap();
    }
}

#[test]
fn a_program_for_another_machine_fails_though_every_digest_agrees() {
    let shop = Shop::new("darwin/amd64, darwin/arm64", "");
    shop.publish("1.0.0");
    shop.publish("1.1.0");
    shop.edit_manifest("1.0.0", |manifest| {
        for file in manifest["artifacts"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .filter(|file| file["kind"] == "archive")
        {
            file["target"] =
                if file["target"] == "darwin/arm64" { "darwin/amd64" } else { "darwin/arm64" }
                    .into();
        }
    });
    shop.crossdock("smoke --from ../site").ok();
    shop.crossdock("smoke --from ../site --version 1.0.0")
        .fails(1, &["acme is built for darwin/amd64, not for darwin/arm64"]);
}

#[test]
fn each_program_must_report_the_version_unless_told_otherwise() {
    let shop = Shop::new(HOST, "");
    shop.release("1.0.0");
    shop.crossdock("release --version 1.0.1").ok();
    shop.crossdock("smoke").fails(1, &["run acme-language-calc: did not print the version 1.0.1"]);
    shop.configure("smoke: {binaries: [{only: 'acme-*', expect: ''}, {expect: 1.0.0}]}");
    shop.crossdock("smoke").ok();
    shop.configure("smoke: {binaries: [{expect: '', status: 2}]}");
    shop.crossdock("smoke").fails(1, &["should with 2"]);
    shop.configure("smoke: {binaries: [{expect: '{{ verison }}', targets: [linx]}]}");
    shop.crossdock("smoke").fails(2, &["did you mean `version`"]).says("did you mean `linux`");
    shop.crossdock("plan").fails(2, &["did you mean `version`"]);
    shop.configure("smoke: {binaries: [{only: 'acme_v{{ version }}'}]}");
    shop.crossdock("plan").fails(2, &["a glob and no template"]);
    shop.configure("smoke: {binaries: [{args: ['{{ env.ONLY_WHERE_SMOKE_RUNS }}']}]}");
    shop.crossdock("plan").ok().says("acme-install.sh\nacme-install.ps1\n");
    shop.crossdock("smoke").fails(1, &["ONLY_WHERE_SMOKE_RUNS is not set"]);
}

#[test]
#[ignore = "needs curl"]
fn scripts_use_a_clean_install_through_the_runner() {
    let scripts = "smoke: {scripts: [{name: use, env: {WHO: '{{ os }}'}, run: [./use.sh, {command: acme, expect: 'via'}]}]}";
    let shop = Shop::new("{target: darwin/arm64, runner: [./mac.sh, via]}", scripts);
    script(&shop.path("mac.sh"), "test -f \"$2\" && echo \"$1 ${2##*/} 1.0.0\"");
    let lines = [
        "set -ex",
        "test -z \"$(ls -A ~)\"",
        "test \"$WHO $(acme-language-calc)\" = 'darwin via acme-language-calc 1.0.0'",
        "test -z \"$(command -v acme-resource-random)\"",
        "curl -fsS \"$CROSSDOCK_BASE_URL/acme-$CROSSDOCK_VERSION-checksums.txt\" | grep darwin",
    ];
    script(&shop.path("use.sh"), &lines.join("\n"));
    shop.release("1.0.0");
    assert_eq!(check(&shop.crossdock("smoke --json").ok().json(), "script use")["status"], "ran");

    shop.configure("smoke: {scripts: [{name: slow, timeout: 200ms, run: [[sh, -c, 'printf \"\\033<&\"; sleep 600']]}]}");
    shop.crossdock("smoke --junit ../junit.xml").fails(1, &["stopped at its `timeout`"]);
    assert!(!fs::read_to_string(shop.path("../junit.xml")).unwrap().contains(['\u{1b}']));
}

#[test]
fn publish_can_demand_a_pass_of_these_very_bytes() {
    let shop = Shop::new(&format!("{HOST}, darwin/arm64"), "smoke: {gate: true}");
    shop.release("1.0.0");
    shop.crossdock("publish").fails(1, &["was not tested"]);
    shop.crossdock("smoke --target host").ok();
    shop.crossdock("publish").fails(1, &["but darwin/arm64 was not tested"]);
    shop.crossdock("smoke --target darwin/arm64 --require darwin/arm64").fails(1, &["nothing ran"]);
    shop.crossdock("smoke --target darwin/arm64").ok();
    shop.crossdock("publish").ok();

    shop.release("1.0.1");
    shop.crossdock("publish").fails(1, &["was not tested"]);
    shop.configure("smoke: {gate_targets: [darwin], binaries: [{only: acme, status: 1}]}");
    shop.crossdock("smoke").fails(1, &["should with 1"]);
    shop.crossdock("publish").fails(1, &[" failed, darwin/arm64 was only inspected"]);
    assert!(!shop.site("acme-1.0.1-manifest.json").exists());
}

#[test]
#[ignore = "needs Debian's glibc for amd64 and arm64"]
fn a_dynamic_program_runs_with_its_images_own_loader() {
    let project = Project::new(&format!(
        "project: acme\ntargets: [{HOST}]\nglibc: '2.42'\nimages: [{{base: 'oci:base', env: {{WHO: image}}}}]\narchives: []\n\
         binaries: [{{name: printenv, prebuilt: printenv}}]\nsmoke: {{binaries: [{{args: [WHO], expect: image}}]}}\n"
    ));
    project.write_executable("printenv", fs::read("/usr/bin/printenv").unwrap());
    base_image::both(&project.path("base"), true);
    project.release(&[]);
    assert_eq!(
        check(&project.run(&["smoke", "--json"]).ok().json(), "run printenv in image")["status"],
        "ran"
    );
}

#[test]
#[ignore = "needs gitea and curl"]
fn a_forges_release_installs_and_is_tested() {
    let forge = Gitea::start();
    forge.create("acme");
    let project = Project::prebuilt(
        &[HOST],
        &["acme"],
        "1.0.0",
        &format!("publish: [{{gitea: acme/acme, endpoint: '{}'}}]\n", forge.url),
    );
    let remote = forge.url.replace("://", &format!("://acme:{}@", forge.token));
    for version in ["1.0.0", "1.1.0"] {
        if version != "1.0.0" {
            project.vendor(&[HOST], &["acme"], version).tag(&format!("v{version}"));
        }
        project.sh(&format!("git push -q {remote}/acme/acme v{version}"));
        project.release(&[]);
        run(project.command(&["publish"]).env("GITEA_TOKEN", &forge.token)).ok();
    }
    let install = |flags: &str| {
        let script =
            format!("curl -fsSL {}/acme/acme/releases/download/v1.1.0/acme-install.sh", forge.url);
        project.sh(&format!(
            "{script} | sh -s -- --no-edit-path --install-root ../root {flags}; ../root/bin/acme"
        ))
    };
    assert_eq!([install(""), install("--version 1.0.0")], ["acme 1.1.0\n", "acme 1.0.0\n"]);
    let from = forge.url.replace("http://", "gitea+http://") + "/acme/acme";
    let report = project.run(&["smoke", "--json", "--from", &from]).ok().json();
    assert_eq!((report["version"].as_str(), statuses(&report)), (Some("1.1.0"), vec!["ran"]));
}

#[test]
fn a_destination_without_pointers_is_tested_by_its_highest_version() {
    let shop = Shop::new(HOST, "publish: {dir: ../site, latest: false}");
    shop.publish("1.0.0");
    assert_eq!(statuses(&shop.crossdock("smoke --from ../site --json").ok().json()), ["ran"]);
}

#[test]
fn a_runner_that_cannot_work_stops_no_other_target() {
    let targets = ["linux/amd64", "windows/amd64"];
    let project = Project::prebuilt(&targets, &["acme"], "1.0.0", "");
    project.release(&[]);
    for name in ["wine", "wineserver"] {
        project.write_executable(&format!("../bin/{name}"), "#!/bin/sh\nexit 1\n");
    }
    let report =
        project.sh("PATH=$PWD/../bin:$PATH CROSSDOCK_CACHE_DIR=../cache $CROSSDOCK smoke --json");
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!(statuses(&report), ["ran", "inspected"]);
    assert_eq!(report["targets"][1]["reason"], "Wine does not start");

    let runner = "{target: linux/amd64, runner: [env, 'A={{ home }}']}";
    project.write("release.yaml", project.read("release.yaml").replace("linux/amd64", runner));
    project.run(&["plan"]).fails(2, &["no template variable `home`"]);
}

#[test]
#[ignore = "needs qemu-aarch64"]
fn under_qemu_this_machines_programs_run_as_they_are() {
    let scripts =
        "smoke: {scripts: {name: own, run: [[cp, /bin/true, t], ['{{ home }}/t'], acme]}}";
    let project = Project::prebuilt(&["linux/arm64"], &["acme"], "1.0.0", scripts);
    project.release(&[]);
    project.run(&["smoke", "--require", "linux/arm64"]).ok();
}
