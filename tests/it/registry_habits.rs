//! Habits of hosted registries, played by a proxy before a real one, and Gitea's own registry.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use crate::registry::{released, to};
use crate::support::gitea::Gitea;
use crate::support::loopback::{Response, Server, call};
use crate::support::proxy::Proxy;
use crate::support::registry::{Kind, PASSWORD, Registry, login};
use crate::support::tls::Tls;
use crate::support::{Project, Run, run};

/// Runs crossdock with `auth` as the login for `host`.
fn logged_in(project: &Project, line: &str, host: &str, auth: &str) -> Run {
    let config = json!({"auths": {host.trim_start_matches("http://"): {"auth": auth}}});
    let mut command = project.command(&line.split(' ').collect::<Vec<_>>());
    run(command.env("DOCKER_AUTH_CONFIG", config.to_string()))
}

#[test]
#[ignore = "needs docker-registry, openssl and skopeo"]
fn a_token_is_widened_to_delete() {
    let registry = Registry::start(Kind::Token);
    let project = released("1.0.0", &to(&registry.host));
    for line in ["publish", "yank 1.0.0"] {
        logged_in(&project, line, &registry.host, &login(PASSWORD)).ok();
    }
    assert!(registry.inspect("acme:1.0.0").is_ok());
    assert!(registry.inspect("acme:latest").is_err_and(|said| said.contains("manifest unknown")));
}

#[test]
#[ignore = "needs docker-registry"]
fn immutable_tags_redirected_writes_and_bare_links_are_taken_in_stride() {
    let registry = Registry::start(Kind::Open);
    let (proxy, url) = (Proxy::before(&registry.url()), registry.url());
    released("2.0.0", &to(&proxy.url)).run(&["publish"]).ok();
    let tagged = Mutex::new(HashSet::new());
    proxy.set(move |request, upstream| {
        let is_fixed_tag = request.method == "PUT" && request.path().contains("/manifests/1.0.0");
        match &*request.target {
            // The answer is lost, and the repeat is refused.
            target if is_fixed_tag && tagged.lock().unwrap().insert(target.to_owned()) => {
                upstream.pass(request);
                Response::new(502, "")
            }
            _ if is_fixed_tag => Response::new(400, "TAG_INVALID: the tag is immutable"),
            "/v2/acme/tags/list" => Response::json(200, &json!({"tags": null}))
                .header("link", "</v2/acme/tags/list?last=>; rel=next")
                .header("link", "</elsewhere>; rel=\"first\""),
            "/v2/acme/tags/list?last=" => {
                Response::new(200, call("GET", &format!("{url}/v2/acme/tags/list"), &[], &[]).1)
            }
            target if target.contains("/blobs/") => {
                Response::new(307, "").header("location", &format!("{url}{target}"))
            }
            _ => upstream.pass(request),
        }
    });
    released("1.0.0", &to(&proxy.url)).run(&["publish"]).ok();
    assert!(registry.is_whole("acme", "1.0.0") && registry.is_whole("acme", "1.0.0-arm64"));
    assert_eq!(registry.digest("acme", "latest"), registry.digest("acme", "2.0.0"));
}

#[test]
#[ignore = "needs docker-registry and openssl"]
fn a_registry_that_does_not_know_of_its_tls_is_still_reached_through_it() {
    let registry = Registry::start(Kind::Open);
    let proxy = Proxy::before(&registry.url());
    proxy.set(|request, upstream| {
        let mut request = request.clone();
        request.headers.retain(|(name, _)| name != "x-forwarded-proto");
        upstream.pass(&request)
    });
    let tls = Tls::before(&proxy.url);
    let project = released("1.0.0", &to(&tls.url));
    run(project.command(&["publish"]).env("SSL_CERT_FILE", &tls.ca_file)).ok();
    assert!(registry.is_whole("acme", "latest"));
}

#[test]
fn storage_that_a_registry_redirects_to_gets_no_login() {
    let logins = Arc::new(AtomicUsize::new(0));
    let seen = logins.clone();
    let storage = Server::start(move |request| {
        seen.fetch_add(request.header("authorization").is_some().into(), Ordering::SeqCst);
        let challenge = format!("Bearer realm=\"http://{}/\"", request.header("host").unwrap());
        Response::new(401, "").header("www-authenticate", &challenge)
    });
    let url = storage.url.clone();
    let registry = Server::start(move |_| Response::new(307, "").header("location", &url));
    let project = released("1.0.0", &to(&registry.url));
    logged_in(&project, "publish", &registry.url, &login(PASSWORD)).fails(1, &[&storage.url]);
    assert_eq!(logins.load(Ordering::SeqCst), 0);
}

#[test]
#[ignore = "needs gitea and skopeo"]
fn giteas_registry_takes_a_release_and_a_yank() {
    let gitea = Gitea::start();
    let host = gitea.url.trim_start_matches("http://");
    let auth = BASE64_STANDARD.encode(format!("acme:{}", gitea.token));
    let [old, new] = ["1.0.0", "1.1.0+B1"].map(|v| released(v, &to(&format!("{host}/acme"))));
    let ok = |project, line: &str| logged_in(project, line, host, &auth).ok();
    let pulled = |tag: &str| {
        old.sh(&format!("skopeo inspect --raw --tls-verify=false docker://{host}/acme/acme:{tag}"))
    };
    ok(&old, "publish");
    ok(&new, "publish");
    ok(&new, &format!("verify --from docker://{host}/acme/acme"));
    assert_eq!(pulled("latest"), pulled("1.1.0"));
    assert!(!ok(&new, "yank 1.1.0").stderr.contains("deletes no tags"));
    assert_eq!(pulled("latest"), pulled("1.0.0"));
    ok(&new, "yank 1.1.0 --undo");
    assert_eq!(pulled("1.1"), pulled("1.1.0"));
}
