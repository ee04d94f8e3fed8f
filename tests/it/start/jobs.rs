//! The workflows' jobs, replayed for a suite of prebuilt programs.

use super::releases;
use crate::support::replay::{Brand, Event, Service};
use crate::support::{Project, web};

const LINUX: [&str; 2] = ["linux/amd64", "linux/arm64"];

/// A project with a submodule and a file in Git LFS, whose destination takes a token.
fn set_up(brand: Brand, url: &str, ci: &str) -> (Project, Service) {
    let more = format!(
        "archives: {{files: [data.bin, lib/notes]}}\nenv: {{KEY: '{{{{ env.BUILD_KEY }}}}'}}\n\
         smoke: {{gate: true, binaries: {{expect: acme 1.}}}}\n\
         publish: {{http: '{url}', token_env: UP_TOKEN}}\nci: {{smoke_on: none, {ci}}}\n"
    );
    let project = Project::prebuilt(&LINUX, &["acme"], "1.0.0", &more);
    project.sh("git lfs install --local; git lfs track data.bin; echo real data > data.bin
        git init -q ../lib; echo notes > ../lib/notes; git -C ../lib add -A; git -C ../lib commit -qm notes
        git -c protocol.file.allow=always submodule add -q $(realpath ../lib) lib");
    project.run(&["pin", "--from", releases()]).ok();
    project.run(&["ci", if brand == Brand::GitHub { "github" } else { "gitlab" }]).ok();
    let mut service = Service::new(brand, &project.commit("Add workflows").dir);
    service.secrets.extend(
        [("UP_TOKEN", web::TOKEN), ("BUILD_KEY", "build-key")].map(|(a, b)| (a.into(), b.into())),
    );
    (project, service)
}

fn a_week(brand: Brand) {
    let site = tempfile::tempdir().unwrap();
    let server = web::serve(site.path(), 404);
    let (project, mut service) = set_up(brand, &server.url, "keep_nightlies: 1");
    let published =
        |name: &str| std::fs::read_to_string(site.path().join(name)).unwrap_or_default();
    assert_eq!(service.play(Event::PullRequest).ok().passed(), ["plan"]);
    assert_eq!(site.path().read_dir().unwrap().count(), 0);

    let first = service.play(Event::Night).ok();
    assert!(first.log.contains("no release to test yet"), "{}", first.log);
    let snapshot = published("channels/nightly/acme-latest-version");
    assert!(snapshot.starts_with("1.0.1-dev."));

    // No commit, and yet other bytes.
    service.variables.insert("SOURCE_DATE_EPOCH".into(), "1000000000".into());
    let second = service.play(Event::Night).ok();
    assert!(second.log.contains("as it was published"), "{}", second.log);
    service.variables.remove("SOURCE_DATE_EPOCH");

    project.vendor(&LINUX, &["acme"], "1.1.0").tag("v1.1.0");
    let tag = service.play(Event::Tag).ok();
    assert_eq!(tag.passed(), ["build linux-amd64", "publish", "smoke linux-amd64"]);
    assert!(tag.log.contains("restored Some(") && tag.log.contains("qemu"), "{}", tag.log);
    assert_eq!(published("acme-latest-version"), "1.1.0");
    let packed = crate::support::sh(
        site.path(),
        "tar -xOf acme-v1.1.0-linux-arm64.tar.gz data.bin lib/notes",
    );
    assert_eq!(packed, "real data\nnotes\n");

    let third = service.play(Event::Night).ok();
    for words in ["| linux/arm64 | ok | ok | ok | ok | ok |", "| since 1.1.0 |"] {
        assert!(third.summary.contains(words), "{}", third.summary);
    }
    assert_eq!(published(&format!("channels/nightly/acme-{snapshot}-manifest.json")), "");

    project.vendor(&LINUX[1..], &["acme"], "0.9.0").tag("v1.2.0-rc.1");
    assert_eq!(service.play(Event::Tag).passed(), ["build linux-amd64"]);
    assert_eq!(published("acme-1.2.0-rc.1-manifest.json"), "");
    let broken = service.play(Event::Night);
    for words in
        ["| linux/arm64 | ok | ok | ok | **failed** | ok |", "acme --version\n", "acme 0.9.0"]
    {
        assert!(broken.summary.contains(words), "{}", broken.summary);
    }
    assert!(!broken.jobs["summary"] && !broken.jobs.keys().any(|job| job.starts_with("publish")));

    project.sh("cp vendor/linux-arm64/acme vendor/linux-amd64");
    project.commit("The wrong processor");
    let broken = service.play(Event::Night);
    assert!(broken.summary.contains("| linux/amd64 | **failed** | – | ok |"), "{}", broken.summary);
}

#[test]
#[ignore = "needs the runner's files and git-lfs"]
fn a_week_on_github() {
    a_week(Brand::GitHub);
}

#[test]
#[ignore = "needs the runner's files and git-lfs"]
fn a_week_on_gitlab() {
    a_week(Brand::GitLab);
}

#[test]
#[ignore = "needs the runner's files and git-lfs"]
fn a_job_for_each_target_also_passes_for_one_whose_since_is_ahead() {
    for brand in [Brand::GitHub, Brand::GitLab] {
        let site = tempfile::tempdir().unwrap();
        let server = web::serve(site.path(), 404);
        let (project, mut service) = set_up(brand, &server.url, "split: true");
        project.sh("sed -i 's|linux/arm64]|{target: linux/arm64, since: 2.0}]|' release.yaml");
        project.vendor(&LINUX, &["acme"], "1.1.0").tag("v1.1.0");
        let replay = service.play(Event::Tag).ok();
        assert_eq!(replay.passed().len(), 6, "{}", replay.log);
        assert!(replay.log.contains("linux/arm64 begins at 2.0.0"), "{}", replay.log);
        assert!(site.path().join("acme-v1.1.0-linux-amd64.tar.gz").exists());

        project.sh("sed -i 's|since: 2.0|since: 1.1|' release.yaml");
        project
            .run(&["smoke", "--from", &server.url, "--target", "linux/arm64"])
            .fails(1, &["no build"]);
    }
}
