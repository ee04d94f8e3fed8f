//! Commands that could cost users a download, or another project its files.

use std::sync::{Arc, Mutex};

use serde_json::Value;

use crate::publish::place::Place;
use crate::registry::{released, to};
use crate::support::gitea::Gitea;
use crate::support::github::GitHub;
use crate::support::loopback::Response;
use crate::support::proxy::Proxy;
use crate::support::registry::{Kind, Registry};
use crate::support::{Project, tree, web};

#[test]
fn a_web_folder_forgets_no_version_with_its_index() {
    for lost in ["acme-index.json", "acme-index.json acme-versions.txt"] {
        let root = tempfile::tempdir().unwrap();
        let server = web::serve(root.path(), 404);
        let Place { publisher, reader, proxy: _proxy, .. } = Place::web(&server.url);
        ["1.0.0", "1.1.0", "1.2.0"]
            .iter()
            .for_each(|version| drop(publisher.ok(version, "publish")));
        publisher.ok("1.2.0", "yank 1.2.0");
        crate::support::sh(&root.path().join("files"), &format!("rm {lost}"));
        if lost.contains("versions") {
            publisher.fails("1.3.0", "publish", 1, "crossdock adopt");
            publisher.ok("1.3.0", "adopt");
        }
        publisher.ok("1.3.0", "publish");
        publisher.ok("1.3.0", "yank 1.3.0");
        assert_eq!((reader.versions().len(), reader.latest().as_deref()), (4, Some("1.1.0")));
    }
}

#[test]
fn a_yank_gives_latest_back_to_another_tools_version() {
    let root = tempfile::tempdir().unwrap();
    crate::support::sh(root.path(), "mkdir files; echo 0.9.0 > files/acme-latest-version");
    let server = web::serve(root.path(), 404);
    let Place { publisher, reader, proxy: _proxy, .. } = Place::web(&server.url);
    publisher.ok("1.0.0", "publish");
    publisher.ok("1.0.0", "yank 1.0.0");
    assert_eq!(reader.latest().as_deref(), Some("0.9.0"));
}

#[test]
fn a_renamed_pointer_stays_its_projects() {
    let site = tempfile::tempdir().unwrap();
    let project = |name: &str, pointer: &str| {
        let rename = format!("{{'{{{{ project }}}}-{pointer}': {pointer}}}");
        let more = format!("publish: [{{dir: '{}', rename: {rename}}}]\n", site.path().display());
        let project = Project::prebuilt(&["linux/amd64"], &["acme"], "0.1.0", &more);
        project.sh(&format!("sed -i 's/^project: acme/project: {name}/' release.yaml"));
        project.tag("v1.0.0").release(&[]);
        project
    };
    for pointer in ["install.sh", "latest-version"] {
        crate::support::sh(site.path(), "rm -f *");
        let (first, second) = (project("acme", pointer), project("beta", pointer));
        first.run(&["publish"]).ok();
        for _ in 0..2 {
            let before = tree(site.path());
            second.run(&["publish"]).fails(2, &[pointer, "of the project \"acme\""]);
            assert_eq!(tree(site.path()), before);
            // As an earlier crossdock left it.
            crate::support::sh(site.path(), "rm -f *.owner.txt");
        }
        first.run(&["publish"]).ok();
    }
}

#[test]
fn an_abandon_tells_a_broken_upload_from_another_tools_file() {
    let root = tempfile::tempdir().unwrap();
    let server = web::serve(root.path(), 404);
    let Place { publisher, proxy, .. } = Place::web(&server.url);
    proxy.set(|request, upstream| match &*request.method {
        "PUT" if request.target.contains("-manifest.json") => Response::new(400, "no"),
        _ => upstream.pass(request),
    });
    publisher.fails("1.0.0", "publish", 1, "a rerun continues");
    let files = root.path().join("files");
    crate::support::sh(&files, "truncate -s 1000 *.zip; echo theirs > acme-1.0.0-checksums.txt");
    publisher.ok("1.0.0", "publish --abandon");
    assert_eq!(crate::support::sh(&files, "ls"), "acme-1.0.0-checksums.txt\n");
}

#[test]
#[ignore = "needs gitea"]
fn a_release_that_became_a_draft_again_is_not_abandoned() {
    let server = Gitea::start();
    let Place { publisher, reader, proxy: _proxy, .. } = Place::gitea(&server, "app");
    publisher.ok("1.0.0", "publish");
    let id = &server.api("GET", "/repos/acme/app/releases", &Value::Null)[0]["id"];
    // Gitea does this when the release's tag is deleted by a push.
    server.api(
        "PATCH",
        &format!("/repos/acme/app/releases/{id}"),
        &serde_json::json!({"draft": true}),
    );
    publisher.fails("1.0.0", "publish --abandon", 1, "users may have seen it");
    publisher.ok("1.0.0", "publish");
    reader.whole("1.0.0").unwrap();
}

#[test]
fn a_backfill_on_github_never_holds_less_than_it_did() {
    let github = GitHub::start();
    let Place { mut publisher, proxy, reader, .. } = Place::github(&github.url);
    publisher.set_env(&[("CROSSDOCK_RETRIES", "0")]);
    publisher.vendor(&["windows/amd64"], &["acme"], "0.1.0");
    publisher.ok("1.0.0", "publish");
    publisher.sh("sed -i 's|^targets: .|&windows/amd64, |' release.yaml");
    let original = {
        let mut state = github.state.lock().unwrap();
        let sums = state
            .assets
            .iter_mut()
            .find(|it| it.json["name"] == "acme-1.0.0-checksums.txt")
            .unwrap();
        sums.bytes.extend(format!("{:064}  theirs.msi\n", 0).bytes());
        (sums.json["size"], sums.json["digest"]) = (sums.bytes.len().into(), Value::Null);
        state.assets.clone()
    };
    let backfill = || crate::support::run(&mut publisher.command("1.0.0", "backfill --publish"));
    for allowed in 0.. {
        github.state.lock().unwrap().assets.clone_from(&original);
        let left = Arc::new(Mutex::new(allowed));
        let counted = left.clone();
        proxy.set(move |request, upstream| {
            let mut left = counted.lock().unwrap();
            *left -= i32::from(request.method != "GET");
            if *left < 0 { Response::new(503, "") } else { upstream.pass(request) }
        });
        backfill();
        proxy.heal();
        for ending in ["checksums.txt", "manifest.json"] {
            let name = format!("acme-1.0.0-{ending}");
            let names = [name.clone(), format!("{name}.crossdock-new")];
            assert!(
                names.iter().any(|name| reader.file("1.0.0", name).is_some()),
                "{name} after {allowed}"
            );
        }
        backfill().ok();
        let read = |name| String::from_utf8(reader.file("1.0.0", name).unwrap()).unwrap();
        let (sums, manifest) = (read("acme-1.0.0-checksums.txt"), read("acme-1.0.0-manifest.json"));
        assert!(sums.contains("theirs.msi") && sums.contains("windows"), "{sums}");
        assert!(manifest.contains("windows") && !manifest.contains("\"commit\": null"));
        assert_eq!(
            github.state.lock().unwrap().assets.len(),
            original.len() + 1,
            "after {allowed}"
        );
        if *left.lock().unwrap() >= 0 {
            assert!(allowed > 8);
            break;
        }
    }
}

#[test]
#[ignore = "needs docker-registry"]
fn a_registry_may_refuse_a_question_about_what_it_lacks() {
    let registry = Registry::start(Kind::Open);
    let proxy = Proxy::before(&registry.url());
    let refusing = |hides_tags: bool| {
        proxy.set(move |request, upstream| {
            let response = upstream.pass(request);
            let is_hidden = hides_tags && request.path().ends_with("/manifests/1.0.0");
            if is_hidden || response.0.starts_with(b"HTTP/1.1 404") {
                Response::new(403, "")
            } else {
                response
            }
        })
    };
    let project = released("1.0.0", &to(&proxy.url));
    refusing(false);
    project.run(&["publish"]).ok();
    assert!(registry.is_whole("acme", "latest"));
    refusing(true);
    project.run(&["publish"]).fails(1, &["403"]);
}
