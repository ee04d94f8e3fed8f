//! A channel over many nights, at each kind of destination.

use crate::publish::place::Place;
use crate::publish::publisher::Publisher;
use crate::registry::{released, to};
use crate::support::gitea::Gitea;
use crate::support::github::GitHub;
use crate::support::gitlab::GitLab;
use crate::support::loopback::{Response, get};
use crate::support::registry::{Kind, Registry};
use crate::support::{Project, sh, web};

/// Commits, and releases the snapshot into `out/NAME`. Returns its version.
fn night(project: &Project, name: &str) -> String {
    project.commit(name).release(&["--snapshot", "--out", &format!("out/{name}")]);
    project
        .sh(&format!("grep -m1 '\"version\"' out/{name}/manifest.json | cut -d'\"' -f4"))
        .trim()
        .into()
}

fn three_nights(publisher: &Publisher) -> [String; 3] {
    publisher.sh("minisign -G -W -p ../key.pub -s ../key; printf 'provenance: true\\nsign: {with: minisign, key: ../key}\\n' >> release.yaml");
    ["a", "b", "c"].map(|name| {
        let version = night(publisher, name);
        publisher.ok(name, "publish --channel nightly --keep 2");
        version
    })
}

#[test]
#[ignore = "needs minisign"]
fn old_snapshots_go_from_a_folder_and_a_rerun_finishes_that() {
    let root = tempfile::tempdir().unwrap();
    let server = web::serve(root.path(), 404);
    let Place { mut publisher, proxy, .. } = Place::web(&server.url);
    let [a, b, c] = three_nights(&publisher);
    let (channel, theirs) =
        (root.path().join("files/channels/nightly"), format!("acme-{b}-theirs.msi"));
    let mentions = |version: &str| {
        sh(&channel, &format!("(ls | grep -F {version}; grep -lF {version} *) | sort -u || true"))
    };
    assert_eq!(mentions(&a), "");

    std::fs::write(channel.join(&theirs), "").unwrap();
    assert!(
        publisher
            .ok("c", "publish --channel nightly --keep 1 --dry-run")
            .contains(&format!("remove  {b}"))
    );
    proxy.set(|request, upstream| match &*request.method {
        "DELETE" if request.target.ends_with(".zip") => Response::new(503, ""),
        _ => upstream.pass(request),
    });
    publisher.set_env(&[("CROSSDOCK_RETRIES", "0")]);
    publisher.fails("c", "publish --channel nightly --keep 1", 1, "are not deleted");
    assert!(!mentions(&b).contains("index.json"));
    proxy.heal();
    publisher.ok("c", "publish --channel nightly --keep 1");
    assert_eq!(mentions(&b).trim(), theirs);
    publisher.ok("c", &format!("verify --from {} --version {c}", channel.display()));
    publisher.fails("c", "publish --keep 1", 2, "--channel");
}

#[test]
#[ignore = "needs gitea and minisign"]
fn old_snapshots_go_from_a_forge_with_their_tags() {
    let (gitea, github, gitlab) = (Gitea::start(), GitHub::start(), GitLab::start());
    for place in
        [Place::gitea(&gitea, "app"), Place::github(&github.url), Place::gitlab(&gitlab.url)]
    {
        place.publisher.ok("1.0.0", "publish");
        let [_, b, c] = three_nights(&place.publisher);
        let left = ["1.0.0".into(), format!("nightly-v{b}"), format!("nightly-v{c}")];
        assert_eq!(place.reader.versions(), left.into());
        place.reader.whole("1.0.0").unwrap();
    }
    let tags = get(&format!("{}/api/v1/repos/acme/app/tags", gitea.url)).unwrap();
    assert_eq!(serde_json::from_slice::<Vec<serde_json::Value>>(&tags).unwrap().len(), 3);
}

#[test]
#[ignore = "needs docker-registry"]
fn a_channel_follows_the_newer_commit_when_the_first_tag_is_lower() {
    let registry = Registry::start(Kind::Open);
    let project = released("0.0.1", &format!("{}}}, {{dir: ../site", to(&registry.url())));
    project.sh("git tag -d v0.0.1; echo /out >> .gitignore");
    let publish = |name: &str, keep: &str| {
        let version = night(&project, name);
        project
            .run(&["publish", "--channel=nightly", "--keep", keep, "--out", &format!("out/{name}")])
            .ok();
        assert_eq!(project.read("../site/channels/nightly/acme-latest-version"), version);
        assert_eq!(
            registry.digest("acme", "nightly"),
            registry.digest("acme", &format!("nightly-{version}"))
        );
        version
    };
    assert!(publish("a", "9").starts_with("0.1.0-dev."));
    project.tag("v0.0.1");
    assert!(publish("b", "9").starts_with("0.0.2-dev."));
    let last = publish("c", "1");
    let mut tags = registry.tags("acme");
    tags.sort();
    assert_eq!(
        tags,
        ["".into(), format!("-{last}"), format!("-{last}-amd64"), format!("-{last}-arm64")]
            .map(|it| format!("nightly{it}"))
    );
    assert!(registry.is_whole("acme", "nightly"));
}

#[test]
fn only_other_bytes_are_excused_and_only_a_release_that_never_was() {
    let project =
        Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", "publish: {dir: ../site}\n");
    project.run(&["smoke", "--published"]).fails(0, &["no release to test yet"]);
    project.sh("$CROSSDOCK release; $CROSSDOCK publish; $CROSSDOCK publish --channel nightly; SOURCE_DATE_EPOCH=1000000000 $CROSSDOCK release");
    let line = ["publish", "--channel", "nightly", "--if-new"];
    project.run(&line[..3]).fails(1, &["other bytes"]);
    project.run(&line).fails(0, &["as it was published"]);
    project.sh("sed -i \"s|../site|&, after: [echo, '{{ env.UNSET }}']|\" release.yaml");
    project.run(&line).fails(2, &["UNSET"]);

    project.write("../site/acme-1.0.0-manifest.json", "junk");
    project.run(&["smoke", "--published"]).fails(1, &["acme-1.0.0-manifest.json"]);
    project.sh("rm -r ../site; echo 'ci: {install: x}' >> release.yaml; $CROSSDOCK ci");
    project.tag("v1.1.0").run(&["smoke", "--published"]).fails(1, &["no folder"]);
}
