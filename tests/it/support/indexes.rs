//! A real pypiserver and a real Verdaccio, and a user of them.

use serde_json::Value;

use super::daemon::{Daemon, free_ports, isolated};
use super::loopback::{call, get};
use super::proxy::Proxy;
use super::{Project, run};

/// Runs a script with none of this machine's settings.
#[track_caller]
pub fn user(project: &Project, script: &str) -> String {
    let mut shell = isolated("bash", &project.path("../home"));
    shell
        .env("PIP_CONFIG_FILE", "/dev/null")
        .env("PIP_DISABLE_PIP_VERSION_CHECK", "1")
        .env("UV_NO_CONFIG", "1");
    shell
        .env("UV_PYTHON_DOWNLOADS", "never")
        .env("npm_config_update_notifier", "false")
        .env("npm_config_audit", "false");
    run(shell.args(["-euc", script])).ok().stdout
}

/// It takes the token `pypi-secret`.
pub fn pypiserver() -> (Daemon, Proxy, tempfile::TempDir) {
    let (dir, [port]) = (tempfile::tempdir().unwrap(), free_ports());
    crate::support::sh(
        dir.path(),
        "mkdir files; echo \"__token__:$(openssl passwd -apr1 pypi-secret)\" >logins",
    );
    let args =
        format!("run -i 127.0.0.1 -p {port} -P logins --disable-fallback --hash-algo sha256 files");
    let mut daemon =
        Daemon::start(isolated("pypi-server", dir.path()).args(args.split(' ')), dir.path());
    let url = format!("http://127.0.0.1:{port}");
    daemon.wait_until(|| get(&url).is_some());
    (daemon, Proxy::before(&url), dir)
}

/// With a user's token. It asks no other registry.
pub fn verdaccio() -> (Daemon, Proxy, String, tempfile::TempDir) {
    let (dir, [port]) = (tempfile::tempdir().unwrap(), free_ports());
    let settings = "storage: ./storage\nmax_body_size: 100mb\nweb: {enable: false}\nauth: {htpasswd: {file: ./logins}}\n\
                    packages: {'**': {access: $all, publish: $authenticated, unpublish: $authenticated}}\n";
    std::fs::write(dir.path().join("config.yaml"), settings).unwrap();
    let url = format!("http://127.0.0.1:{port}");
    let mut daemon = Daemon::start(
        isolated("verdaccio", dir.path()).args(["-c", "config.yaml", "-l", &url]),
        dir.path(),
    );
    daemon.wait_until(|| get(&format!("{url}/-/ping")).is_some());
    let login = br#"{"name": "acme", "password": "secret"}"#;
    let (_, said) = call(
        "PUT",
        &format!("{url}/-/user/org.couchdb.user:acme"),
        &[("content-type", "application/json")],
        login,
    );
    let token =
        serde_json::from_slice::<Value>(&said).unwrap()["token"].as_str().unwrap().to_owned();
    (daemon, Proxy::before(&url), token, dir)
}
