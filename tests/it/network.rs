//! An office network: a private certificate authority, and a proxy with a login.

use crate::support::loopback::{Response, Server, sha256};
use crate::support::registry::{Kind, Registry};
use crate::support::tls::Tls;
use crate::support::tunnel::Tunnel;
use crate::support::{Project, Run, program, run, web};

type Env<'a> = [(&'a str, &'a str)];

/// Runs crossdock with none of this machine's proxies or certificate settings, but `env`.
fn with(project: &Project, line: &str, env: &Env) -> Run {
    let mut command = project.command(&line.split(' ').collect::<Vec<_>>());
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", &project.dir);
    run(command.env("UP_TOKEN", web::TOKEN).envs(env.iter().copied()))
}

/// A folder that holds the program `acme`.
fn shelf() -> tempfile::TempDir {
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("acme"), program("linux/amd64", "1.0.0")).unwrap();
    dir
}

fn download(server: &str, env: &Env) -> Run {
    let pin = sha256(&program("linux/amd64", "1.0.0"));
    let entry =
        format!("{{name: acme, prebuilt: '{server}/acme', sha256: {{linux/amd64: '{pin}'}}}}");
    let project =
        Project::new(&format!("project: acme\ntargets: linux/amd64\nbinaries: {entry}\n"));
    with(&project, "release", env)
}

fn ca(tls: &Tls) -> (&'static str, &str) {
    ("SSL_CERT_FILE", tls.ca_file.to_str().unwrap())
}

#[test]
#[ignore = "needs openssl"]
fn a_private_authority_is_trusted_only_once_it_is_named() {
    let shelf = shelf();
    let (tls, other) = (Tls::folder(shelf.path()), Tls::folder(shelf.path()));
    download(&tls.url, &[]).fails(1, &["set SSL_CERT_FILE"]);
    download(&tls.url, &[ca(&other)]).fails(1, &["set SSL_CERT_FILE"]);
    download(&tls.url, &[("SSL_CERT_FILE", "/no/ca.pem")]).fails(1, &["is /no/ca.pem, which"]);
    download(&tls.url, &[ca(&tls)]).ok();
    let dirs = format!("/nowhere:{}", tls.ca_file.parent().unwrap().display());
    download(&tls.url, &[ca(&other), ("SSL_CERT_DIR", &dirs)]).ok();
    download(&tls.url, &[("SSL_CERT_FILE", ""), ("SSL_CERT_DIR", &dirs)]).ok();

    let pem = std::fs::read_to_string(&tls.ca_file).unwrap();
    std::fs::write(&tls.ca_file, format!("\u{feff}{}", pem.replace('\n', "\r\n"))).unwrap();
    download(&tls.url, &[ca(&tls)]).ok();

    let plain = web::serve(shelf.path(), 404);
    let own = Tls::self_signed(&plain.url);
    download(&own.url, &[ca(&own)]).fails(1, &["CA:FALSE"]);
}

#[test]
#[ignore = "needs openssl"]
fn each_scheme_takes_its_own_proxy_unless_the_host_is_exempt() {
    let shelf = shelf();
    let (tls, plain) = (Tls::folder(shelf.path()), web::serve(shelf.path(), 404));
    let proxy = Tunnel::to(&[&tls.url, &plain.url]);
    let (via, socks) = (proxy.url.as_str(), "socks5://127.0.0.1:1");
    let cases: [(&str, &Env, &str); 10] = [
        (&tls.url, &[("HTTPS_PROXY", via)], "CONNECT"),
        (
            &tls.url,
            &[("https_proxy", via), ("HTTPS_PROXY", socks), ("ALL_PROXY", socks)],
            "CONNECT",
        ),
        (&tls.url, &[("all_proxy", &via["http://".len()..]), ("https_proxy", "")], "CONNECT"),
        (&tls.url, &[("HTTP_PROXY", via)], ""),
        (&tls.url, &[("HTTPS_PROXY", via), ("NO_PROXY", "localhost, 127.0.0.1")], ""),
        (&tls.url, &[("HTTPS_PROXY", via), ("NO_PROXY", "localhost")], "CONNECT"),
        (&plain.url, &[("HTTP_PROXY", via)], "GET"),
        (&plain.url, &[("http_proxy", &format!("{via}/"))], "GET"),
        (&plain.url, &[("HTTPS_PROXY", via)], ""),
        (&plain.url, &[("http_proxy", via), ("no_proxy", "127.0.0.0/8")], ""),
    ];
    for (server, env, methods) in cases {
        download(server, &[env, &[ca(&tls)]].concat()).ok();
        assert_eq!(proxy.take_methods(), methods, "{server} {env:?}");
    }

    let there = format!("{}/acme", tls.url.replace("127.0.0.1", "localhost"));
    let moved = Server::start(move |_| Response::new(302, "").header("location", &there));
    download(&moved.url, &[ca(&tls), ("ALL_PROXY", via), ("NO_PROXY", "127.0.0.1")]).ok();
    assert_eq!(proxy.take_methods(), "CONNECT");

    let refused = |via: &str, words: &[&str]| {
        let failed = download(&tls.url, &[("HTTPS_PROXY", via)]).fails(1, words);
        assert!(!failed.stderr.contains("ss%20wor"), "{failed:?}");
    };
    refused(via, &["set SSL_CERT_FILE"]);
    refused(&via.replace("word", "work"), &["(HTTPS_PROXY) wants a login"]);
    refused(&via.replace("http", "socks5"), &["HTTPS_PROXY is not an HTTP proxy"]);
    refused(&Tunnel::to(&[]).url, &["forbids", "no_proxy"]);
    refused(&Server::accept(drop).url, &["through the proxy 127.0.0.1:"]);
}

#[test]
#[ignore = "needs openssl and curl"]
fn a_release_is_published_checked_and_installed_through_both() {
    let (secure, open) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (tls, plain) = (Tls::folder(secure.path()), web::serve(open.path(), 404));
    let proxy = Tunnel::to(&[&tls.url, &plain.url]);
    let env = [ca(&tls), ("HTTPS_PROXY", &proxy.url), ("http_proxy", &proxy.url)];
    let script =
        "smoke: {scripts: {name: fetch, run: 'curl -fsS {{ base_url }}/acme-1.0.0-checksums.txt'}}";
    for (url, method) in [(&tls.url, "CONNECT"), (&plain.url, "GET")] {
        let publish = format!("publish: [{{http: '{url}', token_env: UP_TOKEN}}]\n{script}");
        let project = Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", &publish);
        project.release(&[]);
        with(&project, "smoke", &env).ok();
        assert_eq!(proxy.take_methods(), "");
        if method == "CONNECT" {
            with(&project, "publish", &[]).fails(1, &["set SSL_CERT_FILE"]);
        }
        with(&project, "publish", &env).ok();
        for command in ["verify", "audit"] {
            assert!(proxy.take_methods().contains(method), "before {command}");
            with(&project, &format!("{command} --from {url}"), &env).ok();
        }
        assert!(proxy.take_methods().contains(method));
        // By name, since scripts reach 127.0.0.1 directly.
        with(&project, &format!("smoke --from {}", url.replace("127.0.0.1", "localhost")), &env)
            .ok();
        assert!(proxy.take_methods().contains(method));
    }
}

#[test]
#[ignore = "needs openssl and docker-registry"]
fn images_are_pushed_and_bases_pulled_through_both() {
    let registry = Registry::start(Kind::Open);
    let tls = Tls::before(&registry.url());
    let proxy = Tunnel::to(&[&tls.url]);
    let env = [ca(&tls), ("https_proxy", &proxy.url)];
    let more = format!("images: [{{}}]\npublish: [{{registry: '{}'}}]\n", tls.url);
    let project = Project::prebuilt(&["linux/amd64"], &["acme"], "1.0.0", &more);
    project.release(&[]);
    with(&project, "publish", &[]).fails(1, &["set SSL_CERT_FILE"]);
    with(&project, "publish", &env).ok();
    assert_eq!(proxy.take_methods(), "CONNECT");

    let digest = registry.digest("acme", "1.0.0").unwrap();
    let more = format!("images: [{{base: '{}/acme@{digest}'}}]\n", tls.url);
    with(&Project::prebuilt(&["linux/amd64"], &["tool"], "2.0.0", &more), "release", &env).ok();
    assert_eq!(proxy.take_methods(), "CONNECT");
}
