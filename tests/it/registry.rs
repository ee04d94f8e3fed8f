//! Publishing images to a real registry: tags, logins, yanking, and faults at every request.

use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use serde_json::json;

use crate::support::daemon::printed;
use crate::support::loopback::{Response, call};
use crate::support::proxy::{Fault, Proxy};
use crate::support::registry::{IDENTITY_TOKEN, Kind, PASSWORD, Registry, USER, login, podman};
use crate::support::{Project, Run, run, sample_suite};

const LINUX: [&str; 2] = ["linux/amd64", "linux/arm64"];

/// A released project that publishes to `destination`.
pub fn released(version: &str, destination: &str) -> Project {
    let more = format!("images: [{{}}]\npublish: [{{{destination}}}]\n");
    let project = Project::prebuilt(&LINUX, &["acme"], version, &more);
    project.release(&[]);
    project
}

pub fn to(url: &str) -> String {
    format!("registry: '{url}'")
}

/// Asserts which version each pointer gives.
#[track_caller]
fn points(registry: &Registry, expected: &[(&str, &str)]) {
    for (pointer, version) in expected {
        let wanted = registry.digest("acme", version);
        assert!(
            wanted.is_some() && registry.digest("acme", pointer) == wanted,
            "{pointer} is not {version}"
        );
    }
}

#[test]
#[ignore = "needs docker-registry and crane"]
fn a_yank_finds_the_images_in_the_manifest() {
    let registry = Registry::start(Kind::Open);
    let destinations = format!("{}}}, {{dir: ../site", to(&registry.url()));
    let project = released("1.0.0", &destinations);
    project.run(&["publish"]).ok();
    project.vendor(&LINUX, &["acme"], "1.1.0").tag("v1.1.0").release(&[]);
    project.run(&["publish"]).ok();
    let renamed = project.read("release.yaml").replace("images: [{}]", "images: [{name: other}]");
    project.write("release.yaml", renamed).sh("rm -r dist");
    project
        .run(&["publish", "--abandon", "--version", "1.1.0", "--to", "registry"])
        .fails(1, &["users have seen"]);
    project.run(&["yank", "1.1.0", "--to", "registry"]).ok();
    points(&registry, &[("latest", "1.0.0")]);
}

#[test]
#[ignore = "needs docker-registry, crane and skopeo"]
fn pointers_follow_the_highest_version_of_their_range() {
    let registry = Registry::start(Kind::Open);
    let proxy = Proxy::before(&registry.url());
    let publish = |version| {
        let project = released(version, &to(&proxy.url));
        project.run(&["publish"]).ok();
        project
    };
    let project = released("1.2.0", &to(&proxy.url));
    let listed = project.run(&["publish", "--dry-run"]).ok().stdout;
    assert!(listed.contains("/acme:1.2.0-arm64") && listed.contains("/acme:latest"), "{listed}");
    assert_eq!(proxy.take_writes(), [""; 0]);
    project.run(&["publish"]).ok();
    assert_eq!(registry.crane(&["ls"], "acme").lines().count(), 6);
    assert_eq!(
        registry.tags("acme"),
        ["1", "1.2", "1.2.0", "1.2.0-amd64", "1.2.0-arm64", "latest"]
    );
    let name = format!("docker://{}/acme", registry.host);
    let arch = project.sh(&format!(
        "skopeo inspect --tls-verify=false --format '{{{{.Architecture}}}}' {name}:1.2.0-arm64"
    ));
    assert_eq!(arch, "arm64\n");
    proxy.take_writes();
    project.run(&["publish"]).ok();
    assert_eq!(proxy.take_writes(), [""; 0]);
    project.run(&["publish", "--abandon"]).fails(1, &["users have seen 1.2.0"]);

    publish("1.1.5");
    publish("2.0.0-rc.1");
    points(&registry, &[("1.1", "1.1.5"), ("1", "1.2.0"), ("latest", "1.2.0")]);
    assert!(!registry.tags("acme").contains(&"2".into()));

    // Another tool's release counts, and a list of tags may come in pages.
    registry.receive(&project.path("dist/images/acme"), "acme:v3.0.0", "v2s2");
    let url = registry.url();
    proxy.set(move |request, upstream| match request.target.as_str() {
        "/v2/acme/tags/list" => Response::json(200, &json!({"tags": ["1.1.5"]}))
            .header("link", "</v2/acme/tags/list?last=1.1.5>; rel=\"next\""),
        "/v2/acme/tags/list?last=1.1.5" => {
            Response::new(200, call("GET", &format!("{url}/v2/acme/tags/list"), &[], &[]).1)
        }
        _ => upstream.pass(request),
    });
    publish("1.10.0+beta");
    points(&registry, &[("1.10.0", "1.10.0_beta"), ("1", "1.10.0"), ("latest", "v3.0.0")]);
    proxy.take_writes();
    for clash in ["1.10.0+gamma", "1.10.0"] {
        released(clash, &to(&proxy.url))
            .run(&["publish"])
            .fails(1, &["acme:1.10.0 is already another image"]);
    }
    assert_eq!(proxy.take_writes(), [""; 0]);

    let verify = |version: &str| project.run(&["verify", "--from", &name, "--version", version]);
    verify("1.2.0").ok();
    verify("1.3.0").fails(1, &["lacks 1.3.0"]);
    project.sh(&format!("crane tag {}/acme:1.1.5 1.2", registry.host));
    verify("1.2.0").fails(1, &["1.2: it should be 1.2.0"]);
    proxy.set(|request, upstream| match request.path().contains("/blobs/") {
        true => Response::new(200, "other bytes"),
        false => upstream.pass(request),
    });
    let through = proxy.url.replace("http", "docker") + "/acme";
    project.run(&["verify", "--from", &through, "--version", "1.1.5"]).fails(1, &["other bytes"]);
}

#[test]
#[ignore = "needs docker-registry"]
fn a_yanked_version_leaves_the_pointers_and_stays_pullable() {
    for kind in [Kind::Open, Kind::Undeleting] {
        let registry = Registry::start(kind);
        let [old, new] = ["1.1.0", "1.2.0"].map(|version| released(version, &to(&registry.host)));
        old.run(&["publish"]).ok();
        new.run(&["publish"]).ok();
        new.run(&["yank", "1.3.0"]).fails(1, &["not published"]);
        let said = new.run(&["yank", "1.2.0"]).ok().stderr;
        assert_eq!(said.contains("deletes no tags"), kind == Kind::Undeleting, "{said}");
        assert_eq!(registry.is_whole("acme", "1.2"), kind == Kind::Undeleting);
        assert!(registry.is_whole("acme", "1.2.0"));
        new.run(&["publish"]).ok();
        points(&registry, &[("1", "1.1.0"), ("latest", "1.1.0")]);
        new.run(&["yank", "1.2.0", "--undo"]).ok();
        old.run(&["publish"]).ok();
        points(&registry, &[("1.2", "1.2.0"), ("1", "1.2.0"), ("latest", "1.2.0")]);
    }
}

#[test]
#[ignore = "needs docker-registry"]
fn snapshots_move_only_their_channel_and_only_forward() {
    let registry = Registry::start(Kind::Open);
    let project = released("1.0.0", &to(&registry.host));
    let snapshot = |out| {
        project.commit("more").release(&["--out", out]);
        let manifest: serde_json::Value =
            serde_json::from_str(&project.read(&format!("{out}/manifest.json"))).unwrap();
        format!("nightly-{}", manifest["version"].as_str().unwrap())
    };
    let [_, newer] = ["dist/older", "dist/newer"].map(snapshot);
    project.run(&["publish", "--out", "dist/newer"]).fails(1, &["is a snapshot"]);
    project.run(&["publish", "--channel", "1"]).fails(2, &["could pass for a release"]);
    for out in ["dist/newer", "dist/older", "dist"] {
        project.run(&["publish", "--channel", "nightly", "--out", out]).ok();
    }
    points(&registry, &[("nightly", &newer)]);
    assert!(registry.tags("acme").iter().all(|tag| tag.starts_with("nightly")));
}

#[test]
#[ignore = "needs docker-registry, skopeo and openssl"]
fn logins_come_from_dockers_files_and_helpers() {
    for kind in [Kind::Basic, Kind::Token] {
        let registry = Registry::start(kind);
        let host = &*registry.host;
        let project = released("1.0.0", &format!("registry: '{host}/{{{{ env.INTO }}}}'"));
        let answer = json!({"Username": USER, "Secret": PASSWORD});
        let helper = format!("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {host}' ] && echo '{answer}'\n");
        project.write_executable("home/docker-credential-vault", helper);
        project.write_executable(
            "home/docker-credential-empty",
            "#!/bin/sh\necho 'credentials not found in native keychain'; exit 1\n",
        );
        let publish = |into: &str, config: serde_json::Value, env: &[(&str, &str)]| -> Run {
            project.write("home/.docker/config.json", format!("\u{feff}{config}"));
            let path =
                format!("{}:{}", project.path("home").display(), std::env::var("PATH").unwrap());
            let mut command = project.command(&["publish"]);
            command.env_clear().env("HOME", project.path("home")).env("PATH", path);
            let result = run(command.env("INTO", into).envs(env.iter().copied()));
            assert!(!format!("{result:?}").contains(PASSWORD));
            result
        };
        let auths =
            |password| json!({"auths": {host: {"auth": login(password)}}, "credsStore": "empty"});
        publish("a", json!({}), &[]).fails(1, &["without a login", "docker login"]);
        publish("a", auths("wrong"), &[]).fails(1, &["config.json", "401"]);
        publish("a", json!({"credsStore": "gone"}), &[]).fails(1, &["docker-credential-gone"]);
        publish("a", auths(PASSWORD), &[]).ok();
        publish("b", json!({"credHelpers": {host: "vault"}, "credsStore": "gone"}), &[]).ok();
        let job =
            [("CI_REGISTRY", host), ("CI_REGISTRY_USER", USER), ("CI_REGISTRY_PASSWORD", PASSWORD)];
        publish("c", json!({}), &job).ok();
        publish("d", json!({}), &[job[1], job[2], ("GITHUB_TOKEN", PASSWORD)])
            .fails(1, &["without a login"]);
        assert_eq!(registry.inspect("b/acme:1").unwrap(), registry.inspect("c/acme:1").unwrap());
        if kind == Kind::Token {
            let config = project.read("release.yaml");
            project.write(
                "release.yaml",
                config.replace(
                    "{registry:",
                    &format!("{{url: '{host}/{{{{ env.INTO }}}}', registry:"),
                ),
            );
            let identity = json!({"auths": {host: {"identitytoken": IDENTITY_TOKEN}}});
            publish("public", identity.clone(), &[]).ok();
            publish("private", identity, &[]).fails(1, &["users could not pull"]);
            assert!(
                registry.inspect("private/acme:1.0.0").unwrap_err().contains("manifest unknown")
            );
        }
    }
}

#[test]
#[ignore = "needs docker-registry"]
fn two_publishers_at_once_end_on_the_higher_version() {
    let registry = Registry::start(Kind::Open);
    let proxy = Proxy::before(&registry.url());
    let (slow, quick) =
        (released("1.0.0", &to(&proxy.url)), released("1.1.0", &to(&registry.host)));
    // The whole of one publish falls between the other's deciding on `latest` and writing it.
    proxy.set(move |request, upstream| {
        if request.method == "PUT" && request.path().ends_with("/latest") {
            static ONCE: std::sync::Once = std::sync::Once::new();
            ONCE.call_once(|| drop(quick.run(&["publish"]).ok()));
        }
        upstream.pass(request)
    });
    slow.run(&["publish"]).ok();
    points(&registry, &[("1.0", "1.0.0"), ("1", "1.1.0"), ("latest", "1.1.0")]);
}

#[test]
#[ignore = "needs docker-registry, crane, podman and qemu-user"]
fn the_sample_suite_is_pulled_by_other_clients() {
    let registry = Registry::start(Kind::Basic);
    let own = concat!(env!("CARGO_MANIFEST_DIR"), "/release.yaml");
    let project =
        Project::new(&format!("extends: {own:?}\npublish: [{{{}}}]\n", to(&registry.host)));
    let mut publish = project.command(&["publish", "--channel", "nightly", "--out"]);
    run(publish.arg(sample_suite()).env("DOCKER_CONFIG", registry.docker_config())).ok();

    let name = format!("{}/acme:nightly", registry.host);
    let mut export = registry.client("crane");
    printed(export.args(["export", "--platform=linux/arm64", &name]).arg(project.path("root.tar")));
    let answer = project.sh("tar -xf root.tar; qemu-aarch64 usr/local/bin/acme --version");
    assert!(answer.contains("-dev."), "{answer}");
    let store = tempfile::tempdir().unwrap();
    let mut pull = podman(store.path());
    pull.env("REGISTRY_AUTH_FILE", format!("{}/config.json", registry.docker_config()));
    printed(pull.args(["pull", "--tls-verify=false", &name]));
}

/// Publishes one release to many repositories of one registry, through a proxy.
struct Rig {
    registry: Registry,
    proxy: Proxy,
    project: Project,
}

impl Rig {
    fn new() -> Self {
        let registry = Registry::start(Kind::Open);
        let proxy = Proxy::before(&registry.url());
        let project = released("1.4.0", &to(&format!("{}/{{{{ env.INTO }}}}", proxy.url)));
        Self { registry, proxy, project }
    }

    fn publish(&self, into: &str) -> std::process::Command {
        let mut command = self.project.command(&["publish", "--jobs", "1"]);
        command.env("INTO", into);
        command
    }

    /// Asserts that every tag can be pulled, and returns how many there are.
    fn whole_tags(&self, into: &str) -> usize {
        let repository = format!("{into}/acme");
        let tags = self.registry.tags(&repository);
        assert!(tags.is_empty() || tags.contains(&"1.4.0".into()), "{into}: {tags:?}");
        let mut seen = std::collections::BTreeSet::new();
        for tag in tags.iter().filter(|tag| seen.insert(self.registry.digest(&repository, tag))) {
            assert!(self.registry.is_whole(&repository, tag), "{repository}:{tag}");
        }
        tags.len()
    }
}

#[test]
#[ignore = "needs docker-registry"]
fn every_request_survives_every_fault() {
    let rig = Rig::new();
    std::thread::scope(|scope| {
        // Each request fails the first time that it is sent, and a whole upload again for its last.
        let seen = std::sync::Mutex::new(std::collections::HashSet::new());
        rig.proxy.set(move |request, upstream| {
            let fault = Fault::ALL[request.parts()[1].parse::<usize>().unwrap()];
            let path = if request.method == "PUT" { request.query("digest") } else { None };
            let id = (
                request.parts()[1].clone(),
                request.method.clone(),
                path.unwrap_or(request.path().into()),
            );
            let first = seen.lock().unwrap().insert(id);
            if first { fault.inject(request, upstream) } else { upstream.pass(request) }
        });
        for into in (0..Fault::ALL.len()).map(|index| index.to_string()) {
            let rig = &rig;
            scope.spawn(move || {
                assert!(run(&mut rig.publish(&into)).ok().stderr.contains("Retrying"));
                assert_eq!(rig.whole_tags(&into), 6);
            });
        }
    });
}

#[test]
#[ignore = "needs docker-registry"]
fn a_publish_killed_after_any_write_leaves_whole_tags_and_resumes() {
    let rig = Rig::new();
    run(&mut rig.publish("count")).ok();
    // A read changes nothing, so dying at one is the same as dying after the write before it.
    let writes = rig.proxy.take_writes().len();
    assert!(writes > 15, "{writes}");
    for last in 0..writes {
        let (into, (reached, wait)) = (format!("killed-{last}"), mpsc::channel());
        let count = Arc::new(AtomicUsize::new(0));
        rig.proxy.set(move |request, upstream| {
            let is_write = !matches!(&*request.method, "GET" | "HEAD");
            let before = count.fetch_add(is_write.into(), Ordering::SeqCst);
            let response = (before <= last).then(|| upstream.pass(request));
            if before + usize::from(is_write) > last {
                let _ = reached.send(());
                return Response(Vec::new());
            }
            response.unwrap()
        });
        let mut child =
            rig.publish(&into).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait.recv_timeout(std::time::Duration::from_secs(120)).unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
        rig.whole_tags(&into);
        rig.proxy.heal();
        run(&mut rig.publish(&into)).ok();
        assert_eq!(rig.whole_tags(&into), 6, "{into}");
    }
}
