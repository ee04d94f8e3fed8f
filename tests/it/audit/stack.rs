//! `audit --stack`: whether a Pulumi stack's providers can be downloaded.

use std::path::Path;

use serde_json::{Value, json};

use super::text;
use crate::support::loopback::{Response, Server};
use crate::support::proxy::Proxy;
use crate::support::{Run, crossdock, run, web};

fn of_resources(resources: Vec<Value>) -> String {
    json!({"version": 3, "deployment": {"manifest": {}, "resources": resources}}).to_string()
}

fn provider(name: &str, inputs: Value) -> Value {
    let kind = format!("pulumi:providers:{name}");
    json!({"urn": format!("urn:pulumi:dev::app::{kind}::default"), "type": kind, "inputs": inputs})
}

/// An export with providers of these names, versions and URLs; the last two may be empty.
pub fn export(providers: &[(&str, &str, &str)]) -> String {
    let resource = |(name, version, url): &(&str, &str, &str)| {
        provider(name, json!({"version": version, "__internal": {"pluginDownloadURL": url}}))
    };
    let stack = json!({"urn": "urn:pulumi:dev::app::pulumi:pulumi:Stack::app", "type": "pulumi:pulumi:Stack"});
    of_resources([stack].into_iter().chain(providers.iter().map(resource)).collect())
}

fn plugins() -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    for name in [
        "aws-v3.25.0-darwin-arm64",
        "aws-v3.26.1-linux-amd64",
        "aws-v3.27.0-linux-amd64",
        "aws-v3.40.0-darwin-arm64",
        "aws-v4.0.0-darwin-arm64",
        "aws-native-v0.22.1-alpha.16+1a2b-darwin-arm64",
        "terraform-provider-v0.8.0-darwin-arm64",
    ] {
        std::fs::write(dir.path().join(format!("pulumi-resource-{name}.tar.gz")), "x").unwrap();
    }
    dir
}

fn audit(dir: &Path, stack: impl AsRef<[u8]>, more: &[&str]) -> Run {
    std::fs::write(dir.join("stack.json"), stack).unwrap();
    let args = ["audit", "--stack=stack.json", "--target=darwin/arm64", "--json"];
    run(crossdock(dir, &args)
        .args(more)
        .env("CROSSDOCK_RETRIES", "0")
        .env("NETRC", dir.join("netrc")))
}

/// `NAME VERSION STATE NEAREST` for each provider.
fn findings(run: &Run) -> Vec<String> {
    let line = |each: &Value| {
        ["name", "version", "state", "nearest"]
            .map(|key| each[key].as_str().unwrap_or("-"))
            .join(" ")
    };
    run.json()["providers"].as_array().unwrap().iter().map(line).collect()
}

#[test]
fn each_gap_has_its_way_out() {
    let dir = plugins();
    let internal =
        json!({"name": "terraform-provider", "version": "0.8.0", "parameterization": "e30="});
    let stack = of_resources(vec![
        provider("aws", json!({"version": "3.26.1"})),
        provider("aws", json!({"version": "3.26.1", "region": "eu-west-1"})),
        provider("aws", json!({"version": "v3.40"})),
        provider("aws", Value::Null),
        provider("aws-native", json!({"version": "0.22.1-alpha.16"})),
        provider("netlify", json!({"version": "9.9.9", "__internal": internal})),
        provider("pulumi", json!({})),
        provider("random", json!({"version": "1.0.0"})),
    ]);
    let found = audit(dir.path(), stack, &["--from=."]).fails(1, &["3 of 6 downloads are missing"]);
    assert_eq!(
        findings(&found),
        [
            "aws - present -",
            "aws 3.26.1 missing 3.40.0",
            "aws 3.40.0 present -",
            "aws-native 0.22.1-alpha.16 missing 0.22.1-alpha.16+1a2b",
            "random 1.0.0 missing -",
            "terraform-provider 0.8.0 present -",
        ]
    );
    let all = &found.json()["providers"];
    assert!(text(&all[0]["reason"]).contains("the newest, 4.0.0"));
    assert_eq!(
        all[1]["backfill"],
        "crossdock backfill --target darwin/arm64 --version 3.26.1 --publish"
    );
    assert!(text(&all[3]["reason"]).contains("`+build`"));
}

#[test]
fn the_stacks_own_servers_are_asked_only_when_told_and_without_a_login() {
    let dir = plugins();
    std::fs::write(dir.path().join("netrc"), "machine 127.0.0.1 login me password mine").unwrap();
    let theirs = Server::start(|request| match (request.path(), request.header("authorization")) {
        ("/own/1.0.0/pulumi-resource-own-v1.0.0-darwin-arm64.tar.gz", None) => {
            Response::new(200, "x")
        }
        _ => Response::new(404, ""),
    });
    let (theirs_seen, ours) = (Proxy::before(&theirs.url), web::serve(dir.path(), 403));
    let url = theirs_seen.url.replace("://", "://me:hunter2@") + "/${NAME}/${VERSION}";
    let stack = of_resources(vec![
        provider("aws", json!({"version": "3.26.1"})),
        provider("gone", json!({"version": "1.0.0"})),
        provider("local", json!({"version": "1.0.0", "pluginDownloadURL": "file:///tmp"})),
        provider("own", json!({"version": "1.0.0", "pluginDownloadURL": url})),
    ]);
    let given = audit(dir.path(), &stack, &["--from", &ours.url]).fails(1, &[]);
    let expected = [
        "aws 3.26.1 missing -",
        "gone 1.0.0 missing -",
        "local 1.0.0 unchecked -",
        "own 1.0.0 unchecked -",
    ];
    assert_eq!(findings(&given), expected);
    assert_eq!(theirs_seen.take_requests(), [""; 0]);

    let followed = audit(dir.path(), &stack, &["--follow"]).fails(1, &["3 of 4"]);
    let expected = [
        "aws 3.26.1 unchecked -",
        "gone 1.0.0 unchecked -",
        "local 1.0.0 unchecked -",
        "own 1.0.0 present -",
    ];
    assert_eq!(findings(&followed), expected);
    assert!(!(given.stdout + &followed.stdout).contains("hunter2"));

    let shut = Server::start(|_| Response::new(403, ""));
    let refused = audit(dir.path(), &stack, &["--from", &shut.url]).fails(1, &["not be checked"]);
    assert_eq!(findings(&refused)[0], "aws 3.26.1 refused -");
}

#[test]
fn an_export_is_read_as_shells_save_it_or_refused_with_the_cause() {
    let (dir, stack) = (plugins(), export(&[("aws", "3.40.0", "")]));
    let audit = |bytes: &[u8]| audit(dir.path(), bytes, &["--from=."]);
    let utf16 = format!("\u{feff}{stack}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{stack}").into_bytes(), utf16] {
        assert_eq!(findings(&audit(&bytes).ok()), ["aws 3.40.0 present -"]);
    }
    assert_eq!(findings(&audit(br#"{"version": 3, "deployment": {}}"#).ok()), [""; 0]);
    audit(&stack.as_bytes()[..40]).fails(2, &["stack.json", "line 1", "pulumi stack export"]);
    let flattened = of_resources(vec![provider("aws", json!("@{version=3.40.0}"))]);
    audit(flattened.as_bytes()).fails(2, &["`inputs` is not a map"]);
    audit(b"{}").fails(2, &["no `deployment`"]);
    audit(export(&[("aws", "soon", "")]).as_bytes()).fails(2, &["providers:aws", "no version"]);
    audit(export(&[("../aws", "1.0.0", "")]).as_bytes()).fails(2, &["no provider's name"]);
}

#[test]
fn a_server_may_have_a_folder_for_each_name_and_platform() {
    let dir = tempfile::tempdir().unwrap();
    let script = "mkdir -p aws/{linux,darwin}; cd aws; echo x > linux/pulumi-resource-aws-v1.0.0-linux-amd64.tar.gz
        touch darwin/pulumi-resource-aws-v1.0.0-darwin-arm64.tar.gz";
    crate::support::sh(dir.path(), script);
    let stack = export(&[("aws", "1.0.0", ""), ("gcp", "1.0.0", "")]);
    let found = audit(dir.path(), stack, &["--from=${NAME}/${OS}"]).fails(1, &[]).json();
    let [aws, gcp] = [0, 1].map(|at| &found["providers"][at]);
    assert_eq!([text(&aws["state"]), text(&gcp["state"])], ["missing", "unchecked"]);
    assert!(text(&aws["backfill"]).contains("--version 1.0.0"));
}
