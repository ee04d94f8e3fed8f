//! Servers whose replies, or whose pages, have no end.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::json;

use super::{capped, capped_at};
use crate::registry::{released, to};
use crate::support::Project;
use crate::support::loopback::{Response, Server};

/// Answers a request whose path ends in `ending` with `headers` and blanks for ever. Other files
/// come from the project's site.
fn endless(project: &Project, ending: &'static str, headers: &'static str) -> String {
    let (listener, site) = (TcpListener::bind("127.0.0.1:0").unwrap(), project.path("../site"));
    let host = listener.local_addr().unwrap().to_string();
    std::thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
            let (method, rest) = request[0].split_once(" /").unwrap();
            let path = rest.split([' ', '?']).next().unwrap();
            if !path.ends_with(ending) {
                let file = std::fs::read(site.join(path));
                let reply = file.map_or(Response::new(404, ""), |file| Response::new(200, file));
                let _ = client.write_all(&reply.0);
                continue;
            }
            let head = format!("HTTP/1.1 200 OK\r\nconnection: close\r\n{headers}\r\n");
            let (blanks, _) = (vec![b' '; 1 << 20], client.write_all(head.as_bytes()));
            while method != "HEAD" && client.write_all(&blanks).is_ok() {}
        }
    });
    host
}

fn published() -> Project {
    let project =
        Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", "publish: [{dir: ../site}]\n");
    project.release(&[]);
    project.run(&["publish"]).ok();
    project
}

#[test]
fn a_reply_that_is_read_into_memory_has_a_limit() {
    let project = published();
    for (command, from, ending) in [
        ("verify", "http://HOST", "manifest.json"),
        ("smoke", "http://HOST", "latest-version"),
        ("audit", "http://HOST", "index.json"),
        ("audit", "github+http://HOST/a/b", ""),
        ("audit", "gitlab+http://HOST/a/b", ""),
    ] {
        let from = from.replace("HOST", &endless(&project, ending, ""));
        capped(&project, &[command, "--from", &from]).fails(1, &["limit of 64 MiB"]);
    }
    let base = format!("images: [{{base: '{}/base:1'}}]\n", endless(&project, "", ""));
    project.write("release.yaml", project.read("release.yaml") + &base);
    capped(&project, &["release"]).fails(1, &["limit of 64 MiB"]);
}

#[test]
fn json_has_a_number_of_values() {
    let project = published();
    let swelling = format!("{{\"schema\": 1, \"a\": [{}0]}}", "{\"a\":0},".repeat(1_000_000));
    for file in ["acme-1.0.0-manifest.json", "acme-index.json"] {
        project.write(&format!("../site/{file}"), &swelling);
        let audit = capped(&project, &["audit"]).fails(1, &[]);
        assert!((audit.stdout + &audit.stderr).contains("limit of 500000 objects"), "{file}");
    }
}

#[test]
fn a_download_stops_at_the_size_in_the_manifest() {
    let project = published();
    let from = format!("http://{}", endless(&project, ".tar.gz", ""));
    let verify = capped(&project, &["verify", "--from", &from]).fails(1, &[]);
    assert!((verify.stdout + &verify.stderr).contains("longer than"));
}

#[test]
fn a_download_that_announces_too_much_is_not_begun() {
    let project = Project::new("");
    let host = endless(&project, "", "content-length: 35000000000\r\n");
    let binary = format!("{{name: a, prebuilt: 'http://{host}/a', sha256: '{}'}}", "a".repeat(64));
    project.write(
        "release.yaml",
        format!("project: a\ntargets: [linux/amd64]\nbinaries: [{binary}]\n"),
    );
    capped(&project, &["release"]).fails(1, &["limit of 32 GiB"]);
}

#[test]
#[ignore = "takes minutes"]
fn slow_a_download_that_announces_nothing_ends_at_the_limit() {
    let project = published();
    let from = format!("http://{}", endless(&project, ".tar.gz", ""));
    let audit = capped_at(&project, "-d 262144 -t 900", &["audit", "--from", &from]).fails(1, &[]);
    assert!(audit.stdout.contains("limit of 32 GiB"), "{audit:?}");
}

#[test]
#[ignore = "takes minutes"]
fn slow_a_list_has_a_number_of_pages_and_a_size() {
    let project = Project::new("project: acme\ntargets: [linux/amd64]\n");
    for (blanks, said) in [(0, "limit of 10000 pages"), (32 << 20, "limit of 1 GiB")] {
        let forge = Server::start(move |request| match request.path().ends_with("/releases") {
            true => {
                let release = json!([{"id": 1, "tag_name": "x", "draft": false, "prerelease": false, "assets": []}]);
                let page = Response::new(200, release.to_string() + &" ".repeat(blanks));
                page.header("link", "</more>; rel=\"next\"")
            }
            false => Response::json(200, &json!({})),
        });
        let from = format!("github+{}/a/b", forge.url);
        capped_at(&project, "-d 262144 -t 900", &["audit", "--from", &from]).fails(1, &[said]);
    }
}

#[test]
#[ignore = "takes a minute"]
fn slow_a_buckets_listing_has_a_number_of_pages() {
    let project = Project::new("project: acme\ntargets: [linux/amd64]\n");
    let bucket = Server::start(|request| {
        let page = request.query("continuation-token").map_or(0, |page| page.parse().unwrap()) + 1;
        let space = "xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\"";
        let more = format!(
            "<IsTruncated>true</IsTruncated><NextContinuationToken>{page}</NextContinuationToken>"
        );
        Response::new(200, format!("<ListBucketResult {space}>{more}</ListBucketResult>"))
    });
    let publish = format!("publish: [{{s3: b, endpoint: '{}'}}]\n", bucket.url);
    project.write("release.yaml", project.read("release.yaml") + &publish);
    let mut audit = project.command(&["audit"]);
    audit.envs([("AWS_ACCESS_KEY_ID", "id"), ("AWS_SECRET_ACCESS_KEY", "not-a-real-key")]);
    crate::support::run(&mut audit).fails(1, &["limit of 10000 pages"]);
}

#[test]
#[ignore = "takes a minute"]
fn slow_a_registrys_tags_have_a_number_of_pages() {
    let registry = Server::start(|request| match request.path().ends_with("/tags/list") {
        true => Response::json(200, &json!({"tags": ["a"]}))
            .header("link", "</v2/acme/tags/list?last=a>; rel=\"next\""),
        false => Response::new(if request.path() == "/v2/" { 200 } else { 404 }, ""),
    });
    let project = released("1.0.0", &to(&registry.url));
    project.run(&["yank", "1.0.0"]).fails(1, &["limit of 10000 pages"]);
}
