//! One run at a time changes a version, whichever machine it is on.

use std::process::Command;
use std::sync::{Arc, Mutex};

use crate::publish::place::Place;
use crate::support::gitea::Gitea;
use crate::support::github::GitHub;
use crate::support::gitlab::GitLab;
use crate::support::loopback::Response;
use crate::support::seaweed::Seaweed;
use crate::support::{Run, run, web};

/// A command on a machine that knows nothing of the others.
fn elsewhere(place: &Place, version: &str, line: &str, machine: &str) -> Command {
    let (mut command, temp) =
        (place.publisher.command(version, line), place.publisher.path("out").join(machine));
    std::fs::create_dir_all(&temp).unwrap();
    command.env("TMPDIR", temp).env("CROSSDOCK_LEASE_SECONDS", "6");
    command
}

/// Runs `rival` while the upload of the manifest is held up.
fn amid_a_publish(place: &Place, version: &str, rival: Command) -> Run {
    let (rival, said) = (Mutex::new(Some(rival)), Arc::new(Mutex::new(None)));
    let noted = said.clone();
    place.proxy.set(move |request, upstream| {
        if ["PUT", "POST"].contains(&&*request.method) && request.target.contains("-manifest.json")
        {
            let rival = rival.lock().unwrap().take();
            rival.into_iter().for_each(|mut rival| *noted.lock().unwrap() = Some(run(&mut rival)));
        }
        upstream.pass(request)
    });
    run(&mut elsewhere(place, version, "publish", "one")).ok();
    place.proxy.heal();
    said.lock().unwrap().take().unwrap()
}

fn an_abandon_leaves_a_living_publish_alone(place: &Place) {
    for (version, machine) in [("1.0.0", "one"), ("1.1.0", "two")] {
        let abandon = elsewhere(place, version, "publish --abandon", machine);
        amid_a_publish(place, version, abandon).fails(1, &["another crossdock is at work"]);
        place.reader.whole(version).unwrap();
    }
}

#[test]
fn at_a_web_server_and_both_mocks() {
    let root = tempfile::tempdir().unwrap();
    let (server, github, gitlab) = (web::serve(root.path(), 404), GitHub::start(), GitLab::start());
    for place in [Place::web(&server.url), Place::github(&github.url), Place::gitlab(&gitlab.url)] {
        an_abandon_leaves_a_living_publish_alone(&place);
    }
}

#[test]
#[ignore = "needs weed and gitea"]
fn at_s3_and_gitea() {
    an_abandon_leaves_a_living_publish_alone(&Place::s3(&Seaweed::start(), "turns"));
    an_abandon_leaves_a_living_publish_alone(&Place::gitea(&Gitea::start(), "turns"));
}

#[test]
fn a_run_that_wakes_after_its_lease_writes_nothing_more() {
    let github = GitHub::start();
    let root = tempfile::tempdir().unwrap();
    let server = web::serve(root.path(), 404);
    for place in [Place::web(&server.url), Place::github(&github.url)] {
        let sleeper = Arc::new(Mutex::new(None::<u32>));
        let (victim, (stopped, has_stopped)) = (sleeper.clone(), std::sync::mpsc::channel());
        place.proxy.set(move |request, upstream| {
            let response = upstream.pass(request);
            if ["PUT", "POST"].contains(&&*request.method)
                && request.target.contains("checksums.txt")
                && let Some(id) = victim.lock().unwrap().take()
            {
                run(Command::new("kill").args(["-STOP", &id.to_string()])).ok();
                stopped.send(()).unwrap();
            }
            response
        });
        let mut publish = elsewhere(&place, "1.0.0", "publish --jobs 1", "one");
        let child = {
            let mut id = sleeper.lock().unwrap();
            let child = publish.stderr(std::process::Stdio::piped()).spawn().unwrap();
            *id = Some(child.id());
            child
        };
        has_stopped.recv().unwrap();
        let abandoned = run(&mut elsewhere(&place, "1.0.0", "publish --abandon", "two"));
        run(Command::new("kill").args(["-CONT", &child.id().to_string()])).ok();
        let woken = child.wait_with_output().unwrap();
        assert!(abandoned.ok().stdout.contains("remove") && !woken.status.success());
        assert!(!place.reader.finds("1.0.0"));
        place.publisher.ok("1.0.0", "publish");
        place.reader.whole("1.0.0").unwrap();
    }
}

#[test]
fn a_server_that_hides_what_was_written_is_refused() {
    let root = tempfile::tempdir().unwrap();
    let server = web::serve(root.path(), 404);
    let place = Place::web(&server.url);
    place.proxy.set(|request, upstream| match &*request.method {
        "GET" => Response::new(404, "as it was a minute ago"),
        _ => upstream.pass(request),
    });
    let said = run(&mut elsewhere(&place, "1.0.0", "publish", "one"));
    said.fails(1, &["nothing was published", "does not give back what was just written"]);
}

#[test]
fn two_publishes_of_one_version_to_a_folder_both_end_well() {
    let publisher = crate::publish::publisher::Publisher::to(&["{dir: site}"]);
    publisher.write("site/.crossdock-tmp-left-by-a-kill", "half");
    for version in ["1.0.0", "1.1.0", "1.2.0"] {
        publisher.release(version);
        std::thread::scope(|scope| {
            (0..3).for_each(|_| drop(scope.spawn(|| publisher.ok(version, "publish"))))
        });
        publisher.ok(version, "verify --from site");
    }
    assert_eq!(publisher.sh("cd site; ls -d .c*"), ".crossdock-lock\n");
}
