//! A folder, and what is the same at every destination that keeps versions side by side.

use serde_json::{Value, json};

use super::place::{Place, Reader};
use super::promises;
use super::publisher::Publisher;
use crate::support::daemon::{isolated, printed};
use crate::support::loopback::sha256;
use crate::support::loopback::{Response, Server};
use crate::support::proxy::Proxy;
use crate::support::web;
use crate::support::{Project, run};

fn sums_pass(publisher: &Publisher, dir: &str, name: &str) -> usize {
    printed(isolated("sha256sum", &publisher.path(dir)).args(["-c", name])).lines().count()
}

fn index(publisher: &Publisher) -> Value {
    serde_json::from_str(&publisher.read("site/acme-index.json")).unwrap()
}

/// Each name in the folder, with its bytes.
fn snapshot(publisher: &Publisher) -> Vec<(String, String)> {
    let digest = |name: &str| sha256(&std::fs::read(publisher.path("site").join(name)).unwrap());
    publisher.names("site").into_iter().map(|name| (digest(&name), name)).collect()
}

#[test]
fn keeps_the_promises() {
    let publisher = Publisher::to(&["{dir: site}"]);
    let server = web::serve(&publisher.path("site"), 404);
    let (proxy, reader) = (Proxy::before(&server.url), Reader::Flat(server.url.clone()));
    let place = Place { proxy, publisher, reader, from: "site".into() };
    promises::pointers_follow_the_highest_stable_version(&place);
    promises::publishers_at_once_lose_nothing(&place);
    for version in ["1.3.0+abc", "1.3.0"] {
        assert_eq!(
            sums_pass(&place.publisher, "site", &format!("acme-{version}-checksums.txt")),
            3
        );
    }
}

#[test]
fn a_dry_run_lists_what_the_real_one_does() {
    let publisher = Publisher::to(&[
        "{dir: site, after: 'cp site/acme-latest-version out/hook-{{ version }}'}",
    ]);
    let report = |line| {
        serde_json::from_str::<Value>(&publisher.ok("1.0.0", line)).unwrap()["destinations"].take()
    };
    let planned = report("publish --dry-run --json");
    assert!(!publisher.path("site").exists() && !publisher.path("out/hook-1.0.0").exists());
    assert_eq!(report("publish --json"), planned);
    assert_eq!(publisher.read("out/hook-1.0.0"), "1.0.0");
    let actions =
        planned[0]["actions"].as_array().unwrap().iter().filter(|action| action["action"] != "run");
    let mut names: Vec<&str> = actions.map(|action| action["name"].as_str().unwrap()).collect();
    names.sort();
    assert_eq!(names, publisher.names("site"));
    assert_eq!(
        publisher.read("site/acme-1.0.0-manifest.json"),
        publisher.read("out/1.0.0/manifest.json")
    );
    let entry =
        json!({"version": "1.0.0", "targets": ["linux/arm64", "linux/amd64"], "yanked": false});
    assert_eq!(index(&publisher), json!({"schema": 1, "project": "acme", "versions": [entry]}));
}

#[test]
fn a_destination_takes_only_its_archives() {
    let publisher =
        Publisher::to(&["{dir: site}", "{dir: out/plugins, name: plugins, only: acme-data}"]);
    publisher.ok("1.0.0", "publish --to plugins");
    assert!(!publisher.path("site").exists());
    let of_acme = |name: &String| name.starts_with("acme-v1") || name.ends_with("install.sh");
    assert!(!publisher.names("out/plugins").iter().any(of_acme));
    assert_eq!(sums_pass(&publisher, "out/plugins", "acme-1.0.0-checksums.txt"), 1);
    publisher.ok("1.0.0", "verify --from out/plugins");
    publisher.ok("1.0.0", "publish");
    assert_eq!(sums_pass(&publisher, "site", "acme-1.0.0-checksums.txt"), 3);
    publisher.send_to(&["{dir: out/cli, only: acme}"]);
    publisher.ok("1.0.0", "publish");
    assert!(publisher.path("out/cli/acme-install.sh").exists());
}

#[test]
fn an_archive_keeps_its_companions_though_a_namesake_is_left_out() {
    let more = "sbom: true\nchecksums: {per_file: true}\npublish: {dir: ../site, only: acme}\n\
        archives: [{}, {name: bare, format: binary, name_template: 'acme-v{{ version }}-{{ target }}'}]";
    let project = Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", more);
    project.release(&[]);
    project.run(&["publish"]).ok();
    assert_eq!(
        project.sh("cd ../site; ls acme-v* | cut -d- -f4"),
        "amd64.tar.gz\namd64.tar.gz.cdx.json\namd64.tar.gz.sha256\n"
    );
}

/// Leaves the claim of a publish of `version`, and none of its files.
fn break_off(publisher: &Publisher, version: &str) {
    let empty = Server::start(|_| Response::new(404, ""));
    publisher.send_to(&[&format!("{{dir: site, url: '{}'}}", empty.url)]);
    run(publisher.command(version, "publish").env("CROSSDOCK_RETRIES", "0"))
        .fails(1, &["upload stopped"]);
    publisher.send_to(&["{dir: site}"]);
    publisher.sh("cd site; rm $(ls | grep -v pending.json)");
}

#[test]
fn what_was_published_since_under_a_claimed_name_is_neither_replaced_nor_deleted() {
    let publisher = Publisher::to(&["{dir: site}"]);
    break_off(&publisher, "1.0.0");
    publisher.write("site/acme-v1.0.0-linux-amd64.zip", "another tool's");
    publisher.fails("1.0.0", "publish", 1, "is there with other bytes");
    publisher.ok("1.0.0", "publish --abandon");
    assert_eq!(publisher.names("site"), ["acme-v1.0.0-linux-amd64.zip"]);

    break_off(&publisher, "2.0.0+abc");
    publisher.sh("git tag -d v2.0.0+abc");
    publisher.ok("2.0.0", "publish");
    publisher.ok("2.0.0+abc", "publish --abandon");
    publisher.ok("2.0.0", "verify --from site");
    assert!(!publisher.names("site").concat().contains("abc"));
}

#[test]
fn another_tools_higher_version_keeps_the_pointers() {
    let publisher =
        Publisher::to(&["{dir: site, rename: {'{{ project }}-latest-version': latest-version}}"]);
    publisher.write("site/acme_2.0.0_linux_arm64.tar.gz", "another tool's");
    publisher.ok("1.0.0", "publish");
    assert!(!publisher.path("site/latest-version").exists());
    publisher.write("site/latest-version", "\u{feff}v2.0.0\r\n");
    publisher.ok("1.9.0", "publish");
    assert_eq!(publisher.read("site/latest-version"), "\u{feff}v2.0.0\r\n");
    publisher.ok("2.1.0", "publish");
    assert_eq!(publisher.read("site/latest-version"), "2.1.0");
    publisher.ok("2.1.0", "yank 2.1.0");
    assert_eq!(publisher.read("site/latest-version"), "2.0.0");

    publisher.write("site/acme-v3.0.0-linux-arm64.tar.gz", "another tool's");
    let before = snapshot(&publisher);
    publisher.fails("3.0.0", "publish", 1, "never changes");
    publisher.ok("3.0.0", "publish --abandon");
    assert_eq!(snapshot(&publisher), before);
}

#[test]
fn a_lost_index_is_rebuilt_and_unknown_fields_are_kept() {
    let publisher = Publisher::to(&["{dir: site}"]);
    publisher.write("site/acme-lsp-9.0.0-manifest.json", "another project's");
    publisher.ok("1.0.0", "publish");
    publisher.ok("1.10.0", "publish");
    publisher.ok("1.10.0", "yank --version 1.10.0");
    let mut before = index(&publisher);
    publisher.write("site/acme-index.json", "{");
    publisher.fails("1.0.0", "publish", 1, "acme-index.json at site is damaged");
    std::fs::remove_file(publisher.path("site/acme-index.json")).unwrap();
    publisher.ok("1.0.0", "publish");
    assert_eq!(index(&publisher), before);

    before["versions"][0]["note"] = "kept".into();
    publisher.write("site/acme-index.json", before.to_string());
    publisher.ok("1.9.0", "publish");
    assert_eq!(index(&publisher)["versions"][0], before["versions"][0]);
    assert_eq!(publisher.read("site/acme-latest-version"), "1.9.0");
    publisher.write("site/acme-index.json", r#"{"schema": 2}"#);
    publisher.fails("1.9.0", "publish", 1, "upgrade crossdock");
}

#[test]
fn yanking_the_only_version_removes_latest() {
    let publisher = Publisher::to(&["{dir: site}"]);
    publisher.ok("1.0.0", "publish");
    let before = snapshot(&publisher);
    assert!(publisher.ok("1.0.0", "yank 1.0.0 --dry-run").contains("acme-latest-version"));
    assert_eq!(snapshot(&publisher), before);
    publisher.ok("1.0.0", "yank v1.0.0");
    assert!(!publisher.path("site/acme-latest-version").exists());
    publisher.ok("1.0.0", "yank 1.0.0 --undo");
    assert_eq!(snapshot(&publisher), before);
}

#[test]
fn a_version_that_gained_a_platform_is_left_as_it_is() {
    let publisher = Publisher::to(&["{dir: site}"]);
    publisher.ok("1.0.0", "publish");
    let (name, digest) = ("acme-v1.0.0-darwin-arm64.tar.gz", sha256(b"new"));
    publisher.write(&format!("site/{name}"), "new");
    let sums = format!("{digest}  {name}\n{}", publisher.read("site/acme-1.0.0-checksums.txt"));
    publisher.write("site/acme-1.0.0-checksums.txt", &sums);
    let mut manifest = publisher.manifest("1.0.0");
    manifest["targets"].as_array_mut().unwrap().push("darwin/arm64".into());
    let artifacts = manifest["artifacts"].as_array_mut().unwrap();
    let listed = artifacts.iter_mut().find(|artifact| artifact["kind"] == "checksums").unwrap();
    (listed["sha256"], listed["size"]) = (sha256(sums.as_bytes()).into(), sums.len().into());
    artifacts.push(json!({"name": name, "kind": "archive", "target": "darwin/arm64", "size": 3, "sha256": digest}));
    publisher.write("site/acme-1.0.0-manifest.json", manifest.to_string());
    let mut index = index(&publisher);
    index["versions"][0]["targets"] = manifest["targets"].clone();
    publisher.write("site/acme-index.json", index.to_string());

    let before = snapshot(&publisher);
    publisher.ok("1.0.0", "publish");
    assert_eq!(snapshot(&publisher), before);
    std::fs::remove_file(publisher.path("site/acme-v1.0.0-linux-arm64.tar.gz")).unwrap();
    publisher.ok("1.0.0", "publish");
    assert_eq!(snapshot(&publisher), before, "a lost archive is put back");
}

#[test]
fn verify_finds_each_kind_of_damage() {
    let publisher = Publisher::to(&["{dir: site}"]);
    publisher.ok("1.0.0+a", "publish");
    let cases = [
        ("acme-v1.0.0+a-linux-arm64.tar.gz", "other", "acme-v1.0.0+a-linux-arm64.tar.gz"),
        ("acme-v1.0.0-linux-arm64.tar.gz", "other", "acme-v1.0.0-linux-arm64.tar.gz"),
        ("acme-1.0.0+a-checksums.txt", "", "acme-1.0.0+a-checksums.txt"),
        ("acme-index.json", r#"{"schema": 1, "project": "acme", "versions": []}"#, "does not list"),
        ("acme-latest-version", "0.9.0", "acme-latest-version"),
    ];
    for (name, text, words) in cases {
        let (name, verify) = (format!("site/{name}"), "verify --from site --version 1.0.0+a");
        let original = std::fs::read(publisher.path(&name)).unwrap();
        publisher.write(&name, text);
        publisher.fails("1.0.0+a", verify, 1, words);
        publisher.write(&name, original);
        publisher.ok("1.0.0+a", verify);
    }
    publisher.fails("1.0.0+a", "verify --from site --version 2.0.0", 1, "2.0.0");
}
