//! `ci`: actionlint accepts the workflows, their commands work, and `--check` notices drift.

use std::path::Path;

use crate::support::replay::{Event, Replay};
use crate::support::{Project, crossdock, run, sh};

const RELEASE: &str = ".github/workflows/acme-release.yml";
const NIGHTLY: &str = ".github/workflows/acme-nightly.yml";
const GITLAB: &str = ".gitlab/acme-release.yml";
const SMALL: &str = "project: acme\ntargets: [linux/amd64]\nci: {install: ./get-crossdock}\n";

/// Replays a pull request, a tag, a night, and a tag whose arm64 program is wrong.
fn replay(service: &str, play: impl Fn(&Path, Event) -> Replay) {
    let (site, targets) = (tempfile::tempdir().unwrap(), ["linux/amd64", "linux/arm64"]);
    let more = format!(
        "smoke: {{gate: true, binaries: {{expect: acme 1.}}}}\npublish: {{dir: {}}}\n\
         ci: {{install: command -v crossdock}}\n",
        site.path().display()
    );
    let project = Project::prebuilt(&targets, &["acme"], "1.0.0", &more);
    project.run(&["ci", service]).ok();
    project.vendor(&targets, &["acme"], "1.1.0").tag("v1.1.0");
    let published =
        |name: &str| std::fs::read_to_string(site.path().join(name)).unwrap_or_default();
    let built = ["build linux-amd64", "build linux-arm64", "merge", "plan"];

    let pull = play(&project.dir, Event::PullRequest);
    assert_eq!(pull.passed(), ["plan"], "{}", pull.log);
    assert_eq!(site.path().read_dir().unwrap().count(), 0);

    let tag = play(&project.dir, Event::Tag);
    assert_eq!(
        tag.passed(),
        [&built[..], &["publish", "smoke linux-amd64", "smoke linux-arm64"]].concat(),
        "{}",
        tag.log
    );
    assert!(tag.log.contains("qemu"), "{}", tag.log);
    assert_eq!(published("acme-latest-version").trim(), "1.1.0");

    // HEAD is still tagged, and the night must not publish it as that release again.
    let night = play(&project.dir, Event::Night);
    assert!(night.jobs.values().all(|passed| *passed), "{}", night.log);
    assert!(night.jobs.contains_key("stable linux-arm64"), "{:?}", night.jobs);
    assert!(published("channels/nightly/acme-latest-version").starts_with("1.1.1-dev."));

    project.vendor(&targets[1..], &["acme"], "0.9.0").tag("v1.2.0");
    let broken = play(&project.dir, Event::Tag);
    assert_eq!(broken.passed(), [&built[..], &["smoke linux-amd64"]].concat(), "{}", broken.log);
    assert_eq!(published("acme-latest-version").trim(), "1.1.0");
}

#[test]
#[ignore = "needs qemu-user"]
fn githubs_jobs_release_when_replayed() {
    replay("github", |dir, event| {
        Replay::github(dir, if event == Event::Night { NIGHTLY } else { RELEASE }, event)
    });
}

#[test]
#[ignore = "needs qemu-user"]
fn gitlabs_jobs_release_when_replayed() {
    replay("gitlab", |dir, event| Replay::gitlab(dir, GITLAB, event));
}

#[test]
fn a_target_whose_since_is_ahead_fails_no_job() {
    let site = tempfile::tempdir().unwrap();
    let more = format!(
        "smoke: {{gate: true}}\npublish: {{dir: {}}}\nci: {{install: command -v crossdock}}\n",
        site.path().display()
    );
    let project = Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", &more);
    project.sh("sed -i 's|linux/amd64|&, {target: linux/arm64, since: 2.0}|' release.yaml");
    project.run(&["ci", "github", "gitlab"]).ok();
    let version = |tag: &str| project.vendor(&["linux/amd64"], &["acme"], tag).tag(tag);
    for (tag, file, play) in [
        ("1.1.0", RELEASE, Replay::github as fn(&Path, &str, Event) -> Replay),
        ("1.2.0", GITLAB, Replay::gitlab),
    ] {
        let replay = play(&version(tag).dir, file, Event::Tag);
        assert_eq!(replay.passed().len(), 7, "{}", replay.log);
        assert!(replay.log.contains("linux/arm64 begins at 2.0.0"), "{}", replay.log);
        assert!(site.path().join(format!("acme-v{tag}-linux-amd64.tar.gz")).exists());
    }
    project.sh("sed -i 's|since: 2.0|since: 1.2|' release.yaml");
    let from = site.path().to_str().unwrap();
    project.run(&["smoke", "--from", from, "--target", "linux/arm64"]).fails(1, &["no build"]);
}

#[test]
#[ignore = "needs actionlint and check-jsonschema"]
fn linters_accept_a_monorepos_workflows_and_our_own() {
    let project = Project::new(SMALL);
    project.write("providers/big one/go.mod", "module example.com/aws\n");
    project.write(
        "providers/big one/release.yaml",
        r#"project: aws
tag_prefix: aws/
targets: [darwin/universal, linux/arm64-musl, linux/armv7, freebsd/amd64, windows/386, aarch64-pc-windows-msvc]
binaries: [{go: .}, {cargo: helper}]
smoke: {gate: true}
sign: [gpg, minisign, {with: cosign, identity: ".*", issuer: "https://issuer.example.com"}]
publish: [{github: acme/suite}, {s3: downloads}, {registry: ghcr.io/acme}]
homebrew: {repository: "https://x:{{ env.TAP_TOKEN }}@example.com/tap.git"}
ci:
  install: {default: ./get-crossdock, windows: ./get-crossdock.cmd}
  setup:
    linux: |
      echo "it's: #1" # {{ not a template }}
      make tools
  build_on: {darwin: macos-15}
  secrets: [APPLE_ID]
"#,
    );
    project.run(&["ci", "github", "gitlab"]).ok();
    project.run(&["ci", "github", "gitlab", "--config", "providers/big one"]).ok();
    project.sh("actionlint");
    project.sh("check-jsonschema --builtin-schema vendor.gitlab-ci .gitlab-ci.yml .gitlab/*");
    sh(Path::new(env!("CARGO_MANIFEST_DIR")), "actionlint .github/workflows/*.yml");

    let read =
        |file: &str| serde_saphyr::from_str::<serde_json::Value>(&project.read(file)).unwrap();
    let jobs = &read(".github/workflows/aws-nightly.yml")["jobs"];
    let cells = |job: &str, key: &str| -> Vec<String> {
        let cells = jobs[job]["strategy"]["matrix"]["include"].as_array().unwrap();
        cells.iter().map(|cell| cell[key].as_str().unwrap().to_owned()).collect()
    };
    let linux = "ubuntu-24.04";
    assert_eq!(
        cells("build", "runner"),
        ["macos-15", linux, linux, linux, linux, "windows-11-arm"]
    );
    let runners = [
        "macos-15-intel",
        "macos-15",
        "ubuntu-24.04-arm",
        linux,
        linux,
        "windows-2025",
        "windows-11-arm",
    ];
    assert_eq!(cells("smoke", "runner"), runners);
    assert_eq!(cells("smoke", "require")[3..5], ["--require linux/armv7", ""]);
    assert_eq!(
        jobs["publish"]["permissions"],
        serde_json::json!({"contents": "write", "id-token": "write", "packages": "write"})
    );
    let (publish, plan) = (jobs["publish"].to_string(), jobs["plan"].to_string());
    for secret in
        ["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "MINISIGN_SECRET_KEY", "TAP_TOKEN", "APPLE_ID"]
    {
        assert!(publish.contains(&format!("secrets.{secret}")), "{secret}");
    }
    assert!(
        !plan.contains("secrets.") && plan.contains("--config 'providers/big one/release.yaml'"),
        "{plan}"
    );
    assert!(
        jobs["stable"].to_string().contains("'github://github.com/acme/suite?tag_prefix=aws/'")
    );
    let gitlab = read(".gitlab/aws-release.yml");
    assert_eq!(gitlab["aws:publish"]["rules"][0]["if"], r"$CI_COMMIT_TAG =~ /^aws\/v?[0-9]/");
    let script = gitlab[".aws:linux"]["before_script"].as_array().unwrap();
    assert!(
        script.contains(&"echo \"it's: #1\" # {{ not a template }}\nmake tools".into()),
        "{script:?}"
    );
}

#[test]
fn our_own_workflows_are_up_to_date() {
    let repository = Path::new(env!("CARGO_MANIFEST_DIR"));
    run(&mut crossdock(repository, &["ci", "--check", "--config", "release.self.yaml"])).ok();
}

#[test]
fn check_fails_when_the_workflows_are_out_of_date() {
    let project = Project::new(SMALL);
    project.run(&["ci", "--check"]).fails(1, &[RELEASE, NIGHTLY]);
    assert!(!project.path(".github").exists());
    project.run(&["ci"]).ok();
    project.write(RELEASE, project.read(RELEASE).replace('\n', "\r\n"));
    project.run(&["ci", "--check"]).ok();

    project
        .write("release.yaml", SMALL.replace("amd64", "arm64").replace('}', ", nightly: false}"));
    let stale = project.run(&["ci", "--check", "--json"]).fails(1, &["out of date"]).json();
    assert_eq!(stale["out_of_date"], serde_json::json!([RELEASE, NIGHTLY]));
    project.run(&["ci"]).ok();
    assert!(project.read(RELEASE).contains("ubuntu-24.04-arm") && !project.path(NIGHTLY).exists());
}

#[test]
fn other_peoples_files_are_left_alone() {
    let project = Project::new(SMALL);
    project.write(NIGHTLY, "name: mine\n").write(".gitlab-ci.yml", "mine: {script: make}\n");
    project.run(&["ci", "github"]).fails(2, &[NIGHTLY, "not written by crossdock"]);
    assert!(!project.path(RELEASE).exists());
    project.run(&["ci"]).fails(0, &["- local: .gitlab/acme-release.yml"]);
    assert_eq!(project.read(".gitlab-ci.yml"), "mine: {script: make}\n");
}

#[test]
fn settings_that_would_break_a_workflow_are_refused() {
    for (ci, said) in [
        ("{}", "install:"),
        ("{install: {linux: x}}", "jobs run on windows too"),
        ("{install: x, setup: {linux/amd64: y}}", "`linux/amd64` is no system"),
        ("{install: x, nightly: daily}", "cron line"),
        ("{install: x, secrets: 'A }}'}", "secret's name"),
        ("{install: x, smoke_on: {windoes: x}}", "did you mean `windows`"),
        ("{install: x}\ntag_prefix: '$(x)'", "tag_prefix"),
    ] {
        let project = Project::new(&format!("project: acme\ntargets: [windows/amd64]\nci: {ci}\n"));
        // An xtask of the project's own is no way to run crossdock.
        project.write(".cargo/config.toml", "[alias]\nxtask = 'run -p xtask --'\n");
        project.run(&["ci"]).fails(2, &[said]);
    }
}

#[test]
fn a_job_gets_its_systems_scripts_and_the_secrets_of_every_setting() {
    let project = Project::new(
        "project: acme\ntargets: [linux/amd64]\n\
         ci: {build_on: linux-build-machine, install: {linux: get-linux, darwin: get-mac}}\n\
         publish: {s3: b, profile: '{{ env.WHO }}', after: [purge, '{{ env.CDN_TOKEN }}', '{{ env.HOME }}']}\n",
    );
    project.run(&["ci", "github"]).ok();
    let workflow = project.read(RELEASE);
    assert!(!workflow.contains("get-mac") && !workflow.contains("secrets.HOME"), "{workflow}");
    assert!(workflow.contains("secrets.WHO") && workflow.contains("secrets.CDN_TOKEN"));
}
