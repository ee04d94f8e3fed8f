//! Every request of a publish goes wrong in every way, while a reader watches.

use std::collections::HashSet;
use std::process::Child;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::place::{Place, Reader};
use crate::support::gitea::Gitea;
use crate::support::github::GitHub;
use crate::support::gitlab::GitLab;
use crate::support::loopback::{Request, Response};
use crate::support::project::spawn_into;
use crate::support::proxy::Fault;
use crate::support::seaweed::Seaweed;
use crate::support::web;

fn writes(request: &Request) -> bool {
    !matches!(request.method.as_str(), "GET" | "HEAD")
}

/// What must be true at every moment while `version` is being published.
fn watch(reader: &Reader, version: &str) -> Result<(), String> {
    reader.whole(&reader.latest().ok_or("there is no latest version")?)?;
    if reader.finds(version) { reader.whole(version) } else { Ok(()) }
}

fn assert_done(place: &Place, version: &str) {
    assert_eq!(place.reader.latest().as_deref(), Some(version));
    assert!(place.reader.versions().contains(version));
    place.reader.whole(version).unwrap();
    assert!(place.reader.file(version, &format!("acme-{version}-pending.json")).is_none());
}

/// The first attempt at every request fails, and one run must still finish.
fn retries_every_request(place: &Place, fault: Fault, version: &str) {
    let complaints = Arc::new(Mutex::new(Vec::new()));
    let (reader, watched, noted) = (place.reader.clone(), version.to_owned(), complaints.clone());
    let owed = Mutex::new(HashSet::new());
    place.proxy.set(move |request, upstream| {
        let key = (
            request.method.clone(),
            request.path().to_owned(),
            request.query("page"),
            request.query("name"),
        );
        let again = owed.lock().unwrap().take(&key).is_some();
        if !again {
            owed.lock().unwrap().insert(key);
        }
        let response = if again { upstream.pass(request) } else { fault.inject(request, upstream) };
        if writes(request) {
            noted.lock().unwrap().extend(watch(&reader, &watched).err());
        }
        response
    });
    place.publisher.ok(version, "publish");
    place.proxy.heal();
    assert_eq!(*complaints.lock().unwrap(), [""; 0], "{fault:?}");
    assert_done(place, version);
    place.proxy.take_requests();
    place.publisher.ok(version, "publish");
    assert_eq!(place.proxy.take_writes(), [""; 0], "{fault:?} left work for a rerun");
}

/// Kills crossdock once the server has done its write number `n`; a kill at a read leaves the
/// same state as one after the write before it. False if there are not that many writes.
fn survives_a_kill(place: &Place, n: usize, version: &str) -> bool {
    let child: Arc<Mutex<Option<Child>>> = Arc::default();
    let (victim, count) = (child.clone(), AtomicUsize::new(0));
    place.proxy.set(move |request, upstream| {
        let response = upstream.pass(request);
        if writes(request) && count.fetch_add(1, Ordering::SeqCst) == n {
            victim.lock().unwrap().as_mut().unwrap().kill().unwrap();
            return Response(Vec::new());
        }
        response
    });
    let mut command = place.publisher.command(version, "publish --jobs 1");
    let stderr = spawn_into(&child, &mut command);
    let said = std::io::read_to_string(stderr).unwrap();
    let status = child.lock().unwrap().as_mut().unwrap().wait().unwrap();
    place.proxy.heal();
    assert!(!said.contains("error:"), "{said}");
    watch(&place.reader, version).unwrap_or_else(|problem| panic!("after write {n}: {problem}"));
    place.publisher.ok(version, "publish");
    assert_done(place, version);
    !status.success()
}

fn survives_everything(place: &Place) {
    place.publisher.ok("1.0.0", "publish");
    for (n, fault) in Fault::ALL.into_iter().enumerate() {
        retries_every_request(place, fault, &format!("1.{}.0", n + 1));
    }
    let kills = (0..50).take_while(|n| survives_a_kill(place, *n, &format!("2.{n}.0"))).count();
    assert!((6..50).contains(&kills), "{kills}");
}

#[test]
#[ignore = "needs weed"]
fn at_s3() {
    survives_everything(&Place::s3(&Seaweed::start(), "faults"));
}

#[test]
#[ignore = "needs gitea"]
fn at_gitea() {
    survives_everything(&Place::gitea(&Gitea::start(), "faults"));
}

#[test]
fn at_a_web_server() {
    let root = tempfile::tempdir().unwrap();
    survives_everything(&Place::web(&web::serve(root.path(), 404).url));
}

#[test]
fn at_the_github_mock() {
    let github = GitHub::start();
    github.state.lock().unwrap().immutable = true;
    survives_everything(&Place::github(&github.url));
    let state = github.state.lock().unwrap();
    assert!(state.releases.iter().all(|release| release["draft"] == false), "a stray draft");
}

#[test]
fn at_the_gitlab_mock() {
    let gitlab = GitLab::start();
    survives_everything(&Place::gitlab(&gitlab.url));
    let state = gitlab.state.lock().unwrap();
    let names: HashSet<_> =
        state.files.iter().map(|file| (file.0, file.1["file_name"].to_string())).collect();
    assert_eq!(names.len(), state.files.len(), "a file was stored twice");
}
