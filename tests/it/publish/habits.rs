//! Limits and habits of GitHub, GitLab, Gitea, S3 and web servers that their happy paths hide.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::place::Place;
use super::publisher::Publisher;
use crate::support::gitea::Gitea;
use crate::support::github::{self, GitHub};
use crate::support::gitlab::GitLab;
use crate::support::loopback::{PAGE, Response, Server, answer, call};
use crate::support::proxy::Upstream;
use crate::support::{Project, run, web};

fn commit(publisher: &Publisher, version: &str) -> String {
    publisher.manifest(version)["commit"].as_str().unwrap().to_owned()
}

#[test]
fn github_with_more_releases_than_it_lists() {
    let github = GitHub::start();
    let Place { publisher, reader, .. } = &Place::github(&github.url);
    publisher.ok("2.0.0", "publish");
    let url = format!("{}/api/v3/repos/acme/app/releases", github.url);
    let login = format!("Bearer {}", github::TOKEN);
    for night in 0..2 * PAGE {
        let release = json!({"tag_name": format!("nightly-{night}"), "prerelease": true});
        call("POST", &url, &[("authorization", &login)], release.to_string().as_bytes());
    }
    github.state.lock().unwrap().most_listed = Some(2 * PAGE);
    let said = run(&mut publisher.command("1.0.1", "publish")).ok().stderr;
    assert_eq!(said.matches("lists only its newest").count(), 1, "{said}");
    reader.whole("1.0.1").unwrap();
    assert_eq!(reader.latest().unwrap(), "2.0.0");
}

#[test]
fn github_with_a_list_that_lags_and_a_repository_that_was_renamed() {
    let github = GitHub::start();
    let Place { mut publisher, reader, .. } = Place::github(&github.url);
    github.state.lock().unwrap().lagging = Some(Vec::new());
    publisher.send_to(&["{github: acme/old}"]);
    publisher.set_env(&[("GITHUB_API_URL", &format!("{}/api/v3", github.url))]);
    publisher.ok("1.0.0", "publish");
    reader.whole("1.0.0").unwrap();
    assert_eq!(reader.latest().unwrap(), "1.0.0");
    publisher.fails("1.0.0", "publish --abandon --dry-run", 1, "users have seen 1.0.0");
    publisher.fails("1.0.0", "publish --abandon", 1, "users have seen 1.0.0");
    reader.whole("1.0.0").unwrap();
}

#[test]
fn a_draft_whose_answer_was_lost_does_not_stay() {
    let github = GitHub::start();
    let Place { publisher, .. } = &Place::github(&github.url);
    github.state.lock().unwrap().loses_answer = true;
    publisher.ok("1.0.0", "publish");
    let releases = github.state.lock().unwrap().releases.clone();
    assert!(releases.len() == 1 && releases[0]["draft"] == false, "{releases:?}");
}

#[test]
fn a_tag_goes_on_the_released_commit_or_the_reason_is_given() {
    let github = GitHub::start();
    let Place { publisher, .. } = &Place::github(&github.url);
    let commit = commit(publisher, "1.0.0");
    github.state.lock().unwrap().commits = vec![(commit.clone(), commit.clone())];
    github.state.lock().unwrap().workflows_differ = true;
    publisher.fails("1.0.0", "publish", 1, "or push the tag first");

    github.state.lock().unwrap().workflows_differ = false;
    let draft = json!({"tag_name": "v1.0.0", "draft": true, "target_commitish": "main"});
    let url = format!("{}/api/v3/repos/acme/app/releases", github.url);
    let login = format!("Bearer {}", github::TOKEN);
    call("POST", &url, &[("authorization", &login)], draft.to_string().as_bytes());
    publisher.ok("1.0.0", "publish");
    assert_eq!(github.state.lock().unwrap().releases[0]["target_commitish"], commit);

    github.state.lock().unwrap().commits = vec![("tags/v1.1.0".into(), "f".repeat(40))];
    let said = run(&mut publisher.command("1.1.0", "publish")).ok().stderr;
    assert!(said.contains("its tag v1.1.0 is at ffff"), "{said}");
    for (version, moves) in [("1.1.0", true), ("1.0.0", false)] {
        let planned = publisher.ok(version, &format!("yank {version} --dry-run"));
        assert_eq!(planned.contains("latest release"), moves, "{planned}");
    }
}

#[test]
fn a_workflows_token_releases_an_existing_tag_with_long_notes() {
    let github = GitHub::start();
    let Place { publisher, reader, .. } = &Place::github(&github.url);
    let line = format!("{}\\n", "é".repeat(99));
    let notes = format!("notes: {{header: \"{}\"}}\n", line.repeat(1300));
    publisher.write("release.yaml", publisher.read("release.yaml") + &notes);
    let commit = commit(publisher, "1.0.0");
    {
        let mut state = github.state.lock().unwrap();
        state.commits = vec![(commit.clone(), commit.clone()), ("tags/v1.0.0".into(), commit)];
        state.workflows_differ = true;
    }
    publisher.ok("1.0.0", "publish");
    reader.whole("1.0.0").unwrap();
}

#[test]
fn more_files_than_github_takes_are_refused_before_any_upload() {
    let github = GitHub::start();
    let archive = |n| format!("  - {{name: a{n}, binaries: [], files: [.gitignore]}}\n");
    let more = format!(
        "publish: [{{github: acme/app, endpoint: '{}'}}]\narchives:\n  - {{}}\n{}",
        github.url,
        (0..1000).map(archive).collect::<String>()
    );
    let project = Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", &more);
    project.release(&[]);
    run(project.command(&["publish"]).env("GH_ENTERPRISE_TOKEN", github::TOKEN))
        .fails(1, &["GitHub takes 1000 files", "`only`"]);
    assert!(github.state.lock().unwrap().releases.is_empty());
}

#[test]
#[ignore = "writes 2 GiB twice"]
fn slow_a_file_of_2_gib_is_refused_before_any_upload_to_github() {
    let github = GitHub::start();
    let more = format!(
        "publish: [{{github: acme/app, endpoint: '{}'}}]\narchives: {{format: binary}}\n\
         hooks: {{binary: {{command: [truncate, -s, 2G, '{{{{ path }}}}']}}}}\n",
        github.url
    );
    let project = Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", &more);
    project.release(&[]);
    run(project.command(&["publish"]).env("GH_ENTERPRISE_TOKEN", github::TOKEN))
        .fails(1, &["GitHub takes files under 2 GiB", "`only`"]);
    assert!(github.state.lock().unwrap().releases.is_empty());
}

#[test]
fn a_gitea_runner_is_not_taken_for_github() {
    let more = "publish: [{github: acme/app}]\n";
    let project = Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", more);
    run(project.command(&["release"]).env("GITHUB_API_URL", "https://git.example/api/v1")).ok();
    assert!(project.read("dist/acme-install.sh").contains("https://github.com/acme/app/releases"));
}

#[test]
fn gitlab_refuses_a_tag_on_another_commit_and_asks_again_after_an_empty_answer() {
    let gitlab = GitLab::start();
    let Place { publisher, proxy, .. } = Place::gitlab(&gitlab.url);
    let commit = commit(&publisher, "1.0.0");
    gitlab.state.lock().unwrap().commits =
        vec![(format!("commits/{commit}"), commit), ("tags/v1.0.0".into(), "f".repeat(40))];
    let answered = AtomicBool::new(false);
    proxy.set(move |request, upstream| match answered.swap(true, Ordering::SeqCst) {
        true => upstream.pass(request),
        false => Response::new(200, ""),
    });
    publisher.fails("1.0.0", "publish", 1, "its tag v1.0.0 is at ffffffffffff");
}

#[test]
#[ignore = "needs gitea"]
fn a_private_gitea_repository_with_tags_that_were_pushed_first() {
    let mut server = Gitea::start();
    server.api("POST", "/user/repos", &json!({"name": "app", "private": true}));
    let mut publisher =
        Publisher::to(&[&format!("{{gitea: acme/app, endpoint: '{}'}}", server.url)]);
    publisher.set_env(&[("GITEA_TOKEN", &server.token)]);
    ["1.0.0", "1.1.0+b1", "1.2.0"].iter().for_each(|version| publisher.release(version));
    let remote = server.url.replace("//", &format!("//acme:{}@", server.token)) + "/acme/app.git";
    publisher.sh(&format!(
        "git tag -fam First v1.0.0 v1.0.0
         git push -q {remote} main v1.0.0 v1.1.0+b1 v1.0.0^{{}}:refs/tags/v1.2.0"
    ));
    server.wait_for("/repos/acme/app/branches/main");
    publisher.fails("1.2.0", "publish", 1, "its tag v1.2.0 is at");
    for version in ["1.0.0", "1.1.0+b1"] {
        publisher.ok(version, "publish");
        let checked =
            publisher.ok(version, &format!("verify --from gitea+{}/acme/app", server.url));
        assert!(checked.contains(version), "{checked}");
        let latest = server.api("GET", "/repos/acme/app/releases/latest", &json!(null));
        assert_eq!(latest["tag_name"], format!("v{version}"));
    }
}

#[test]
fn a_bucket_in_another_region_says_which() {
    let server =
        Server::start(|_| Response::new(301, "").header("x-amz-bucket-region", "eu-west-1"));
    let mut publisher = Publisher::to(&["{dir: site}"]);
    publisher.set_env(&[("AWS_ENDPOINT_URL", &server.url)]);
    publisher.fails("1.0.0", "verify --from s3://acme", 1, "is in eu-west-1; set AWS_REGION");
}

#[test]
fn a_refusal_of_a_large_upload_is_heard() {
    // As nginx does, it judges by the head alone, and hangs up on a body that is too large.
    let site = tempfile::tempdir().unwrap();
    let files = web::serve(site.path(), 404);
    let upstream = Upstream::at(&files.url);
    let gate = Server::accept(move |mut stream| {
        let mut head = [0; 4096];
        let size = stream.peek(&mut head).unwrap();
        if head.starts_with(b"PUT /acme-data") {
            stream.read_exact(&mut head[..size]).unwrap();
            stream.write_all(&Response::new(413, "").0).unwrap();
        } else {
            answer(&mut stream, |request| upstream.pass(request));
        }
    });
    let mut publisher = Publisher::to(&[&format!("{{http: '{}', token_env: UP}}", gate.url)]);
    publisher.set_env(&[("UP", web::TOKEN)]);
    let mut noise = vec![0; 8 << 20];
    fastrand::Rng::with_seed(1).fill(&mut noise);
    publisher.write("data/noise", noise);
    let said = publisher.fails("1.0.0", "publish", 1, "raise the limit on uploads");
    assert!(!said.contains("Retrying"), "{said}");
}
