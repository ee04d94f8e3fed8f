//! Backfills at a real bucket, forge and registry, and under a real signature.

use super::{ALL, OLD, SITE, config, history, history_with, rows, site, with_env};
use crate::support::Project;
use crate::support::gitea::Gitea;
use crate::support::registry::{Kind, Registry};
use crate::support::seaweed::Seaweed;

fn fill_at(entry: &str, from: &str, env: &[(&str, &str)]) {
    let project = history_with(&["1.0.0", "1.1.0"], &format!("publish: [{entry}]\n"), env);
    let run = |args: &[&str]| with_env(&project, args, env);
    let audit = || rows(&run(&["audit", "--json", "--from", from]));
    assert_eq!(audit()[1], "1.0.0 present present missing missing");
    run(&["backfill", "--publish"]).ok();
    assert_eq!(audit()[1], "1.0.0 present present present present");
    run(&["audit", "--deep"]).ok();
    run(&["verify", "--from", from, "--version=1.0.0"]).ok();
    assert!(!run(&["publish"]).ok().stderr.contains("Uploaded"));
}

#[test]
#[ignore = "needs weed"]
fn a_bucket() {
    let server = Seaweed::start();
    let entry = format!("{{s3: public/acme, endpoint: '{}'}}", server.url);
    let env = [&Seaweed::ENV[..], &[("AWS_ENDPOINT_URL", &server.url)]].concat();
    fill_at(&entry, &format!("{}/public/acme", server.url), &env);
}

#[test]
#[ignore = "needs gitea"]
fn a_forge() {
    let server = Gitea::start();
    server.create("app");
    let entry = format!("{{gitea: acme/app, endpoint: '{}'}}", server.url);
    fill_at(&entry, &format!("gitea+{}/acme/app", server.url), &[("GITEA_TOKEN", &server.token)]);
}

#[test]
#[ignore = "needs docker-registry and crane"]
fn an_image_gains_a_platform_only_when_asked() {
    let registry = Registry::start(Kind::Open);
    let more = |images: &str, only: &str| {
        let to = format!("{{registry: '{}', only: [{only}]}}", registry.host);
        format!("images: [{images}]\npublish: [{{dir: ../site}}, {to}]\n")
    };
    let project = history(&["1.0.0"], &more("{}", "acme"));
    let today = project.read("release.yaml");
    project.write("release.yaml", config(&ALL, &["acme"], &more("{}, {name: new}", "acme, new")));
    let digest = |tag| registry.digest("acme", tag).unwrap();
    let first = digest("1.0.0");
    project.run(&["backfill", "--publish"]).ok();
    assert_eq!(digest("1.0.0"), first);

    project.run(&["backfill", "--publish", "--images"]).ok();
    let grown = digest("1.0.0");
    assert!(grown != first && digest("latest") == grown && registry.is_whole("acme", "1.0.0"));
    for arch in ["amd64", "arm64"] {
        let pulled = registry.crane(&["digest", &format!("--platform=linux/{arch}")], "acme:1.0.0");
        assert_eq!(pulled, registry.crane(&["digest"], &format!("acme:1.0.0-{arch}")));
    }
    assert!(
        project.run(&["backfill", "--publish", "--images"]).ok().stdout.contains("nothing to do")
    );
    project.write("release.yaml", today).run(&["publish"]).ok();
    assert_eq!(digest("1.0.0"), grown);
}

#[test]
#[ignore = "needs minisign"]
fn signatures_hold_afterwards() {
    let more = format!("sign: [{{with: minisign, key: ../key}}]\n{SITE}");
    let project = Project::new(&config(&OLD, &["acme"], &more));
    project.sh("minisign -G -W -s ../key -p ../key.pub");
    project.vendor(&ALL, &["acme"], "1.0.0").tag("v1.0.0").release(&[]);
    project.run(&["publish"]).ok();
    let before = site(&project);
    project.write("release.yaml", config(&ALL, &["acme"], SITE));
    project.run(&["backfill", "--publish"]).fails(1, &["minisig would no longer hold"]);
    assert_eq!(site(&project), before);

    project
        .write("release.yaml", config(&ALL, &["acme"], &more))
        .run(&["backfill", "--publish"])
        .ok();
    project.sh("cd ../site; for file in *checksums.txt *manifest.json; do
        grep -q arm64 $file; minisign -V -p ../key.pub -m $file; done");
    assert!(!project.run(&["publish"]).ok().stderr.contains("Uploaded"));
}
