//! A real Gitea, and the mocks of GitHub and GitLab.

use serde_json::{Value, json};

use super::place::Place;
use super::promises;
use crate::support::daemon::{isolated, printed};
use crate::support::gitea::Gitea;
use crate::support::github::{self, GitHub};
use crate::support::gitlab::{self, GitLab};
use crate::support::loopback::call;

#[test]
#[ignore = "needs gitea and curl"]
fn gitea() {
    let server = Gitea::start();
    promises::all(&Place::gitea(&server, "promises"));

    // Someone's own draft is filled and keeps its text, under a tag of another form.
    let Place { mut publisher, .. } = Place::gitea(&server, "shared");
    publisher.send_to(&[&format!(
        "{{gitea: acme/shared, endpoint: '{}', tag_prefix: cli/}}",
        server.url
    )]);
    let draft =
        json!({"tag_name": "cli/v1.0.0", "name": "First", "body": "By hand.", "draft": true});
    server.api("POST", "/repos/acme/shared/releases", &draft);
    assert!(publisher.ok("1.0.0", "publish --abandon").contains("nothing to do"));
    publisher.ok("1.0.0", "publish");
    let release = server.api("GET", "/repos/acme/shared/releases/latest", &Value::Null);
    assert_eq!((&release["tag_name"], &release["body"]), (&draft["tag_name"], &draft["body"]));
    let dir = tempfile::tempdir().unwrap();
    for asset in release["assets"].as_array().unwrap() {
        assert!(!asset["name"].as_str().unwrap().contains("pending"));
        printed(
            isolated("curl", dir.path())
                .args(["-fsSLO", asset["browser_download_url"].as_str().unwrap()]),
        );
    }
    printed(isolated("sha256sum", dir.path()).args(["-c", "acme-1.0.0-checksums.txt"]));

    publisher.set_env(&[("GITEA_TOKEN", &"0".repeat(40))]);
    publisher.fails("1.1.0", "publish", 1, "401");
}

#[test]
fn github_keeps_the_promises_with_immutable_releases() {
    let github = GitHub::start();
    github.state.lock().unwrap().immutable = true;
    promises::all(&Place::github(&github.url));
}

#[test]
fn gitlab_keeps_the_promises() {
    promises::all(&Place::gitlab(&GitLab::start().url));
}

#[test]
fn githubs_stumps_and_rate_limits_are_outlasted() {
    let github = GitHub::start();
    let Place { publisher, reader, .. } = &Place::github(&github.url);
    {
        let mut state = github.state.lock().unwrap();
        (state.stumps, state.limited) = (3, 2);
    }
    publisher.ok("1.0.0", "publish");
    reader.whole("1.0.0").unwrap();
    let state = github.state.lock().unwrap();
    assert!(state.assets.iter().all(|asset| asset.json["state"] == "uploaded"));
}

#[test]
fn github_is_checked_before_anything_is_written() {
    let github = GitHub::start();
    let Place { mut publisher, proxy, .. } = Place::github(&github.url);
    github.state.lock().unwrap().immutable = true;
    let (url, login) = (
        format!("{}/api/v3/repos/acme/app/releases", github.url),
        format!("Bearer {}", github::TOKEN),
    );
    assert_eq!(
        call("POST", &url, &[("authorization", &login)], br#"{"tag_name": "v1.0.0"}"#).0,
        201
    );
    publisher.fails("1.0.0", "publish", 1, "the release v1.0.0 is immutable");

    let commit = publisher.manifest("1.1.0")["commit"].as_str().unwrap().to_owned();
    github.state.lock().unwrap().commits =
        vec![(commit.clone(), commit.clone()), ("tags/v1.1.0".into(), "f".repeat(40))];
    publisher.fails("1.1.0", "publish", 1, "its tag v1.1.0 is at ffffffffffff");
    publisher.set_env(&[("GITHUB_TOKEN", "not-the-token")]);
    publisher.fails("1.1.0", "publish", 1, "Bad credentials");
    publisher.set_env(&[("GITHUB_TOKEN", "")]);
    publisher.fails("1.1.0", "publish", 1, "set GITHUB_TOKEN");
    assert_eq!(proxy.take_writes(), [""; 0]);

    let host = proxy.url.trim_start_matches("http://");
    publisher.write("out/gh/hosts.yml", format!("{host}:\n  oauth_token: {}\n", github::TOKEN));
    publisher.set_env(&[("GH_CONFIG_DIR", "out/gh")]);
    // A branch of the tag's name is no tag.
    github.state.lock().unwrap().commits[1].0 = "v1.1.0".into();
    publisher.ok("1.1.0", "publish");
    assert_eq!(github.state.lock().unwrap().releases[1]["target_commitish"], commit);
}

#[test]
fn a_second_project_leaves_the_latest_release_alone() {
    let (github, gitlab) = (GitHub::start(), GitLab::start());
    let places = [
        (Place::github(&github.url), "github: acme/app"),
        (Place::gitlab(&gitlab.url), "gitlab: acme/tools/app"),
    ];
    for (Place { publisher, proxy, reader, from }, address) in places {
        publisher.ok("1.0.0", "publish");
        publisher.send_to(&[&format!(
            "{{{address}, endpoint: '{}', tag_prefix: aws-, latest: false}}",
            proxy.url
        )]);
        publisher.ok("3.0.0", "publish");
        assert_eq!(reader.latest().unwrap(), "1.0.0");
        assert!(reader.versions().contains("aws-v3.0.0"));
        assert!(
            publisher
                .ok("3.0.0", &format!("verify --from {from}?tag_prefix=aws-"))
                .contains("3.0.0")
        );
    }
}

#[test]
fn a_gitlab_job_publishes_with_its_own_token() {
    let gitlab = GitLab::start();
    let Place { mut publisher, reader, proxy, .. } = Place::gitlab(&gitlab.url);
    let api = format!("{}/api/v4", gitlab.url);
    publisher.set_env(&[("GITLAB_TOKEN", ""), ("CI_JOB_TOKEN", gitlab::JOB_TOKEN)]);
    publisher.send_to(&["{gitlab: acme/tools/app, endpoint: '{{ env.CI_API_V4_URL }}'}"]);
    publisher.set_env(&[("CI_API_V4_URL", &api)]);
    let commit = publisher.manifest("1.0.0")["commit"].as_str().unwrap().to_owned();
    publisher.set_env(&[("CI_COMMIT_SHA", &commit), ("CI_PROJECT_PATH", "acme/tools/app")]);
    publisher.ok("1.0.0", "publish");
    reader.whole("1.0.0").unwrap();
    assert_eq!(gitlab.state.lock().unwrap().releases[0]["ref"], commit);

    // It may delete nothing, so a damaged file of an unfinished publish is covered by a new one.
    publisher.send_to(&[&format!("{{gitlab: acme/tools/app, endpoint: '{}'}}", proxy.url)]);
    proxy.set(|request, upstream| match request.path().ends_with(".zip") {
        true => upstream.pass_with(request, &request.body[..100]),
        false => upstream.pass(request),
    });
    publisher.fails("1.1.0", "publish", 1, "arrived damaged");
    proxy.heal();
    publisher.ok("1.1.0", "publish");
    reader.whole("1.1.0").unwrap();

    // Any other damage takes a maintainer's `--abandon`.
    proxy.set(|request, upstream| match request.path().ends_with(".zip") {
        true => upstream.pass_with(request, b"garbled"),
        false => upstream.pass(request),
    });
    publisher.fails("2.0.0", "publish", 1, "arrived damaged");
    proxy.heal();
    publisher.set_env(&[("GITLAB_TOKEN", gitlab::TOKEN)]);
    publisher.ok("2.0.0", "publish --abandon");
    publisher.ok("2.0.0", "publish");
    reader.whole("2.0.0").unwrap();
}
