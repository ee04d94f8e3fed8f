//! The table of versions by target.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use super::{ALL, SITE, config, history, rows, with_env};
use crate::support::loopback::{Response, Server, get};
use crate::support::proxy::Proxy;
use crate::support::{Project, SIX, crossdock, run, web};

#[test]
fn files_are_present_missing_or_wrong() {
    let project = history(&["1.0.0", "1.9.0", "1.10.0+b7"], SITE);
    let audit = |more: &[&str]| project.run(&[&["audit", "--json"], more].concat());
    assert_eq!(
        rows(&audit(&["--target", "macos/x64,linux/amd64"]).ok()),
        ["1.10.0+b7 present present", "1.9.0 present present", "1.0.0 present present"]
    );
    // Without a release.yaml, what any version has is expected.
    run(&mut crossdock(&project.path(".."), &["audit", "--from", "site"])).ok();

    project.sh("cd ../site; rm acme-v1.9.0-linux-amd64.tar.gz
        printf flip | dd of=acme-v1.0.0-darwin-amd64.tar.gz bs=1 seek=99 conv=notrunc");
    let targets = [&ALL[..3], &["{target: darwin/arm64, since: 1.9}"]].concat();
    project.write("release.yaml", config(&targets, &["acme"], SITE));
    assert_eq!(
        rows(&audit(&[]).fails(1, &["3 of 3 versions"])),
        [
            "1.10.0+b7 present present missing missing",
            "1.9.0 missing present missing missing",
            "1.0.0 present wrong missing not-expected"
        ]
    );
    audit(&["--quick", "--target=darwin/amd64"]).ok();
    assert_eq!(
        rows(&audit(&["--version=1.2..1.9", "--target=darwin/amd64"]).ok()),
        ["1.9.0 present"]
    );
    let printed = project.run(&["audit"]).stdout;
    assert!(
        printed.contains("1.9.0 linux/arm64: acme-v1.9.0-linux-arm64.tar.gz is missing"),
        "{printed}"
    );
    assert!(printed.contains("acme-v1.0.0-darwin-amd64.tar.gz is wrong: its SHA-256"), "{printed}");

    project.run(&["yank", "1.0.0"]).ok();
    audit(&["--target=darwin/amd64"]).ok();
    project.sh("rm ../site/acme-1.9.0-checksums.txt");
    let lost = audit(&["--target=darwin/amd64"]).fails(1, &["1 of 3"]);
    assert!(lost.stdout.contains("acme-1.9.0-checksums.txt is missing"));

    audit(&["--version=2.0.0"]).fails(1, &["2.0.0 of acme is missing"]);
    audit(&["--version=soon"]).fails(2, &["a range like"]);
    audit(&["--target=darwin/arm46"]).fails(2, &["did you mean `darwin/arm64`"]);
    audit(&["--from=nowhere"]).fails(2, &["not a folder"]);
}

#[test]
fn a_missing_file_is_told_from_a_refusal_and_an_outage() {
    let project = history(&["1.0.0"], SITE);
    project.sh("rm ../site/acme-v1.0.0-darwin-amd64.tar.gz");
    let audit = |url: &str| {
        let args = ["audit", "--json", "--target=linux/amd64,darwin/amd64", "--from", url];
        with_env(&project, &args, &[("CROSSDOCK_RETRIES", "0")])
    };
    let hiding = web::serve(&project.path("../site"), 403);
    assert_eq!(rows(&audit(&hiding.url)), ["1.0.0 present missing"]);

    let server = web::serve(&project.path("../site"), 404);
    let proxy = Proxy::before(&server.url);
    for (status, state) in [(403, "refused"), (401, "refused"), (503, "unreachable")] {
        proxy.set(move |request, upstream| match request.path().contains("linux") {
            true => Response::new(status, ""),
            false => upstream.pass(request),
        });
        assert_eq!(rows(&audit(&proxy.url).fails(1, &[])), [format!("1.0.0 {state} missing")]);
    }
    for (status, words) in [(403, "the login is refused"), (401, "401"), (503, "down")] {
        proxy.set(move |_, _| Response::new(status, ""));
        assert_eq!(audit(&proxy.url).fails(1, &[words]).stdout, "");
    }
    assert_eq!(proxy.take_writes(), [""; 0]);
}

#[test]
fn a_thousand_versions_take_few_requests_at_once() {
    let project = Project::prebuilt(&SIX, &["acme"], "1.0.0", SITE);
    project.release(&[]);
    let manifest = project.read("dist/manifest.json");
    let sums = project.read("dist/acme-1.0.0-checksums.txt");
    let artifacts = project.manifest()["artifacts"].as_array().unwrap().clone();
    let entry = |minor| json!({"version": format!("1.{minor}.0"), "targets": SIX});
    let versions = Vec::from_iter((0..1000).rev().map(entry));
    let index = json!({"schema": 1, "project": "acme", "versions": versions});
    let counts = Arc::new([0; 3].map(AtomicUsize::new));
    let seen = counts.clone();
    let server = Server::start(move |request| {
        let [all, now, most] = &*seen;
        all.fetch_add(1, SeqCst);
        most.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
        let name = &request.path()[1..];
        let version = name.split('-').nth(1).unwrap_or_default().trim_start_matches('v');
        let artifact = artifacts.iter().find(|each| each["name"] == name.replace(version, "1.0.0"));
        let response = match artifact {
            _ if name == "acme-index.json" => Response::json(200, &index),
            _ if name.ends_with("manifest.json") => {
                Response::new(200, manifest.replace("1.0.0", version))
            }
            _ if name.ends_with("checksums.txt") => {
                Response::new(200, sums.replace("1.0.0", version))
            }
            Some(artifact) if name != "acme-v1.500.0-darwin-arm64.tar.gz" => Response(
                format!(
                    "HTTP/1.1 200 -\r\nconnection: close\r\nx-checksum-sha256: {}\r\n\r\n",
                    super::text(&artifact["sha256"])
                )
                .into_bytes(),
            ),
            _ => Response::new(404, ""),
        };
        now.fetch_sub(1, SeqCst);
        response
    });
    let audit = project.run(&["audit", "--json", "--jobs=4", "--from", &server.url]);
    let rows = rows(&audit.fails(1, &["1 of 1000 versions"]));
    assert_eq!(rows[499], "1.500.0 present missing present present present present");
    assert!(counts[0].load(SeqCst) <= 8003 && counts[2].load(SeqCst) <= 4, "{counts:?}");
}

#[test]
#[ignore = "needs chromium"]
fn the_page_shows_the_matrix_and_its_links_download() {
    let project = history(&["1.0.0", "1.1.0+b7"], SITE);
    project.run(&["backfill", "--version=1.1.0", "--publish"]).ok();
    let server = web::serve(&project.path("../site"), 404);
    let proxy = Proxy::before(&server.url);
    proxy.set(|request, upstream| match request.path() {
        "/acme-v1.0.0-darwin-amd64.tar.gz" if request.method == "GET" => {
            Response::json(400, &json!({"message": "<img src=x>"}))
        }
        _ => upstream.pass(request),
    });
    project.run(&["audit", "--from", &proxy.url, "--html", "../page.html"]).fails(1, &[]);
    proxy.heal();

    // A second page holds the first in a frame, and reports what the browser made of it.
    let probe = r#"<iframe src="page.html" onload="
        const page = this.contentDocument, all = (selector) => [...page.querySelectorAll(selector)];
        const rows = () => all('tbody tr').filter((row) => row.offsetHeight).map((row) => row.innerText);
        const found = {rows: rows(), links: all('a').map((a) => a.href), loads: all('[src], link').length};
        page.getElementById('gaps').click();
        found.gaps = rows();
        document.title = encodeURIComponent(JSON.stringify(found));
    "></iframe>"#;
    project.write("../probe.html", probe);
    let mut chromium = Command::new("chromium");
    chromium.args([
        "--headless",
        "--no-sandbox",
        "--disable-gpu",
        "--allow-file-access-from-files",
    ]);
    chromium.args(["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]);
    chromium.arg(format!("--user-data-dir={}", project.path("../profile").display()));
    let dom = run(chromium.arg("--dump-dom").arg(project.path("../probe.html"))).ok().stdout;
    let title = dom.split_once("<title>").expect(&dom).1.split_once("</title>").unwrap().0;
    let found: serde_json::Value =
        serde_json::from_slice(&Vec::from_iter(percent_encoding::percent_decode_str(title)))
            .unwrap();

    let old = super::text(&found["rows"][1]);
    assert!(old.starts_with("1.0.0") && old.matches("missing acme").count() == 2, "{found}");
    assert!(old.contains("<img src=x>") && found["loads"] == 0, "{found}");
    assert_eq!(found["gaps"], json!([old]));
    let links = found["links"].as_array().unwrap();
    assert_eq!(links.len(), 5);
    assert!(links.iter().all(|link| get(super::text(link)).is_some()), "{found}");
}
