//! `ci`: linters accept the workflows, each job has what it needs, and `--check` notices drift.

use std::path::Path;

use crate::support::{Project, crossdock, run, sh};

const RELEASE: &str = ".github/workflows/acme-release.yml";
const NIGHTLY: &str = ".github/workflows/acme-nightly.yml";
const GITLAB: &str = ".gitlab/acme-release.yml";
const SMALL: &str = "project: acme\ntargets: [linux/amd64]\nci: {install: ./get-crossdock}\n";

fn read(project: &Project, file: &str) -> serde_json::Value {
    serde_saphyr::from_str(&project.read(file)).unwrap()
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
    project.write(
        "release.yaml",
        SMALL
            .replace("install: ./get-crossdock", "split: true, smoke_on: hosted")
            .replace("amd64", "amd64, windows/amd64, windows/386, darwin/arm64"),
    );
    project.run(&["pin", "--git", "https://example.com/crossdock", "--rev", "abc"]).ok();
    project.run(&["ci", "github", "gitlab"]).ok();
    project.run(&["ci", "github", "gitlab", "--config", "providers/big one"]).ok();
    project.sh("actionlint");
    project.sh("check-jsonschema --builtin-schema vendor.gitlab-ci .gitlab-ci.yml .gitlab/*.yml");
    sh(Path::new(env!("CARGO_MANIFEST_DIR")), "actionlint .github/workflows/*.yml");

    let read = |file: &str| read(&project, file);
    let jobs = &read(".github/workflows/aws-nightly.yml")["jobs"];
    let cells = |job: &str, key: &str| -> Vec<String> {
        let cells = jobs[job]["strategy"]["matrix"]["include"].as_array().unwrap();
        cells.iter().map(|cell| cell[key].as_str().unwrap().to_owned()).collect()
    };
    let linux = "ubuntu-24.04";
    assert_eq!(cells("build", "runner"), ["macos-15", linux, "windows-11-arm"]);
    let runners =
        ["macos-15-intel", "macos-15", "ubuntu-24.04-arm", linux, "windows-2025", "windows-11-arm"];
    assert_eq!(cells("smoke", "runner"), runners);
    assert_eq!(
        cells("smoke", "flags")[3],
        "--target linux/armv7,freebsd/amd64 --require linux/armv7"
    );
    assert_eq!(
        jobs["publish"]["permissions"],
        serde_json::json!({"contents": "write", "id-token": "write", "packages": "write"})
    );
    let (publish, plan) = (
        jobs["publish"].to_string(),
        read(".github/workflows/aws-release.yml")["jobs"]["plan"].to_string(),
    );
    for secret in
        ["GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "MINISIGN_SECRET_KEY", "TAP_TOKEN", "APPLE_ID"]
    {
        assert!(publish.contains(&format!("secrets.{secret}")), "{secret}");
    }
    assert!(
        !plan.contains("secrets.") && plan.contains("--config 'providers/big one/release.yaml'"),
        "{plan}"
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
        ("{}", "crossdock pin --from URL"),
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

#[test]
fn many_targets_take_few_jobs_and_no_runner_that_an_account_may_lack() {
    let systems = ["darwin", "freebsd", "linux", "netbsd", "openbsd", "windows"];
    let mut targets = Vec::from_iter(
        systems.iter().flat_map(|os| ["amd64", "arm64"].map(|it| format!("{os}/{it}"))),
    );
    targets.extend(
        ["386", "armv6", "armv7", "ppc64le", "riscv64", "s390x"].map(|it| format!("linux/{it}")),
    );
    targets.extend(["windows/386", "freebsd/386", "openbsd/386"].map(String::from));
    let project = Project::new("");
    let write = |targets: &str, ci: &str| {
        let text = format!(
            "project: acme\ntargets: [{targets}]\nbinaries: {{go: .}}\npublish: {{github: a/b}}\nci: {{install: x, {ci}}}\n"
        );
        project.write("release.yaml", text).run(&["ci", "github", "gitlab"]).ok();
        let cells = |job: &serde_json::Value| {
            job["strategy"]["matrix"]["include"].as_array().map_or(1, Vec::len)
        };
        read(&project, NIGHTLY)["jobs"].as_object().unwrap().values().map(cells).sum::<usize>()
    };
    // Build, publish, summary, and a smoke job for each machine.
    assert_eq!(write(&targets.join(", "), ""), 3 + 6);
    assert!(!project.read(GITLAB).contains("tags:"));
    assert_eq!(write(&targets.join(", "), "smoke_on: none, publish_nightly: false"), 3);
    assert_eq!(write(&targets.join(", "), "runner: ours"), 4);
    assert!(!project.read(NIGHTLY).contains("ubuntu-24"));

    assert_eq!(write("{target: darwin/arm64, runner: none}", "smoke_on: hosted"), 4);
    for text in [project.read(NIGHTLY), project.read(GITLAB)] {
        assert!(!text.contains("--require") && !text.contains("macos"), "{text}");
    }
}

#[test]
fn no_job_of_ours_is_a_merge_requests_only_one() {
    let project = Project::new(SMALL);
    let rules = "workflow:\n  rules:\n    - if: $CI_PIPELINE_SOURCE == 'merge_request_event'\n";
    for (theirs, is_joined) in [
        ("test: {script: [!reference [.a, b]]}\n".to_owned(), false),
        (format!("{rules}      when: never\n    - when: always\n"), false),
        (format!("{rules}    - if: $CI_COMMIT_TAG\nstages: [lint, check]\n"), true),
    ] {
        project.write(".gitlab-ci.yml", theirs).run(&["ci", "gitlab"]).ok();
        let plan = &read(&project, GITLAB)["acme:plan"];
        assert_eq!(plan["rules"].to_string().contains("merge_request"), is_joined);
        assert_eq!(plan["stage"], if is_joined { "check" } else { "build" });
    }
}

#[test]
fn ci_says_what_a_maintainer_must_add() {
    let more = "publish: {s3: b}\nhomebrew: {repository: 'git@example.com:acme/tap.git'}\n";
    let words = ["no login for git@example.com:acme/tap.git", "TAP_TOKEN", "AWS_SECRET_ACCESS_KEY"];
    Project::new(&format!("{SMALL}{more}")).run(&["ci"]).fails(0, &words);
}

#[test]
fn ci_points_out_what_the_repository_has_already() {
    let project = Project::new(&SMALL.replace('}', ", keep_nightlies: 3}\npublish: {gitlab: a/b}"));
    project.write(".github/workflows/old.yml", "on: {push: {tags: ['*']}}\n# goreleaser\n");
    project.write(".gitlab-ci.yml", "stages: [a]\ninclude:\n  - template: Other.yml\n");
    project.run(&["ci", "github"]).fails(0, &["old.yml seems to release tags too"]);
    project.run(&["ci", "gitlab"]).fails(0, &["under its `include:`, at line 2", "GITLAB_TOKEN"]);

    // A cache of Go's modules is no part of the repository.
    project.write(".crossdock/ci/go-mod/x/.gitattributes", "*.png filter=lfs\n");
    project.run(&["ci", "--check"]).ok();
}
