//! Plain HTTP: PUT to publish, GET to verify.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::place::{Place, Reader};
use super::promises;
use super::publisher::Publisher;
use crate::support::loopback::{Response, Server};
use crate::support::web;
use crate::support::webdav::WebDav;

fn start() -> (tempfile::TempDir, Server, Place) {
    let root = tempfile::tempdir().unwrap();
    let server = web::serve(root.path(), 404);
    let place = Place::web(&server.url);
    (root, server, place)
}

#[test]
fn keeps_the_promises() {
    let (_root, _server, place) = start();
    promises::all(&place);
}

#[test]
#[ignore = "needs rclone"]
fn webdav_with_a_login_from_netrc() {
    let server = WebDav::start(&["--user=dev", "--pass=hunter22"]);
    let port = server.url.rsplit(':').next().unwrap();
    let mut publisher =
        Publisher::to(&[&format!("{{http: 'http://dev:wrong-word@127.0.0.1:{port}/a/b'}}")]);
    assert!(!publisher.fails("1.0.0", "publish", 1, "401").contains("wrong-word"));
    publisher.send_to(&[&format!("{{http: 'http://127.0.0.1:{port}/a/b'}}")]);
    publisher.write(
        "out/netrc",
        "machine other login x password y\nmachine 127.0.0.1\n login dev\n password hunter22\n",
    );
    publisher.set_env(&[("NETRC", "out/netrc")]);
    publisher.ok("1.0.0", "publish");
    publisher.ok("1.1.0", "publish");
    let files = web::serve(&server.root, 404);
    let reader = Reader::Flat(format!("{}/a/b", files.url));
    reader.whole("1.1.0").unwrap();
    assert_eq!((reader.latest().unwrap().as_str(), reader.versions().len()), ("1.1.0", 2));
}

#[test]
fn a_stump_is_replaced_and_a_damaged_upload_is_not_shown() {
    let (_root, _server, Place { publisher, proxy, reader, .. }) = start();
    let cut = Mutex::new(std::collections::HashSet::new());
    proxy.set(move |request, upstream| {
        let versioned = request.method == "PUT" && request.target.contains("1.0.0");
        if versioned && cut.lock().unwrap().insert(request.target.clone()) {
            upstream.pass_with(request, &request.body[..request.body.len() / 2]);
            return Response::new(502, "");
        }
        upstream.pass(request)
    });
    publisher.ok("1.0.0", "publish");
    reader.whole("1.0.0").unwrap();

    proxy.set(|request, upstream| match request.method.as_str() {
        "PUT" if request.target.ends_with(".zip") => upstream.pass_with(request, b"PK"),
        _ => upstream.pass(request),
    });
    publisher.fails("1.1.0", "publish", 1, "arrived damaged");
    assert!(!reader.finds("1.1.0"));
    proxy.heal();
    publisher.ok("1.1.0", "publish");
    reader.whole("1.1.0").unwrap();
}

/// The rival does its whole publish between this one's read of a file and its write.
#[test]
fn the_loser_of_a_race_starts_over() {
    for contested in ["acme-index.json", "acme-latest-version"] {
        let (_root, _server, Place { publisher, proxy, reader, .. }) = start();
        publisher.ok("1.0.0", "publish");
        let (rival, raced) =
            (Mutex::new(publisher.command("1.2.0", "publish")), AtomicBool::new(false));
        proxy.set(move |request, upstream| {
            if request.method == "PUT"
                && request.target.ends_with(contested)
                && !raced.swap(true, Ordering::SeqCst)
            {
                assert!(rival.lock().unwrap().output().unwrap().status.success());
            }
            upstream.pass(request)
        });
        publisher.ok("1.1.0", "publish");
        assert_eq!((reader.latest().unwrap().as_str(), reader.versions().len()), ("1.2.0", 3));
    }
}

#[test]
fn one_destination_that_fails_keeps_the_version_from_all() {
    let (_root, _server, Place { mut publisher, proxy, .. }) = start();
    publisher.send_to(&["{dir: site}", &format!("{{http: '{}', token_env: UP_TOKEN}}", proxy.url)]);
    publisher.set_env(&[("UP_TOKEN", "not-the-token"), ("CROSSDOCK_RETRIES", "1")]);
    publisher.sh("mkdir site");
    publisher.fails("1.0.0", "publish", 1, "nothing was published");
    assert_eq!(publisher.names("site"), [""; 0]);

    publisher.set_env(&[("UP_TOKEN", web::TOKEN)]);
    proxy.set(|request, upstream| match request.method.as_str() {
        "PUT" if request.target.ends_with(".zip") => Response::new(503, ""),
        _ => upstream.pass(request),
    });
    publisher.fails("1.0.0", "publish", 1, "the server is down or busy (attempts: 2)");
    assert!(!publisher.path("site/acme-1.0.0-manifest.json").exists());
    proxy.heal();
    publisher.ok("1.0.0", "publish");
    assert_eq!(publisher.read("site/acme-latest-version"), "1.0.0");
}

#[test]
fn verify_tells_missing_from_refused_from_down() {
    let mut publisher = Publisher::to(&["{dir: site}"]);
    publisher.set_env(&[("CROSSDOCK_RETRIES", "0")]);
    publisher.ok("1.0.0", "publish");
    std::fs::remove_file(publisher.path("site/acme-v1.0.0-linux-arm64.tar.gz")).unwrap();
    for (status, words) in [(404, "is missing"), (403, "403 Forbidden"), (503, "down or busy")] {
        let server = web::serve(&publisher.path("site"), status);
        let said = publisher.fails("1.0.0", &format!("verify --from {}", server.url), 1, words);
        assert!(said.contains("acme-v1.0.0-linux-arm64.tar.gz"), "{said}");
    }
}
