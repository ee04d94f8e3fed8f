//! Distribution, a real OCI registry, and the real clients that read it back.

use std::path::Path;
use std::process::Command;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::daemon::{Daemon, free_ports, isolated, printed};
use super::loopback::{Request, Response, Server, call, sha256};

pub const USER: &str = "publisher";
pub const PASSWORD: &str = "open-sesame";
pub const IDENTITY_TOKEN: &str = "a-refresh-token";
/// `PASSWORD` under bcrypt, the one hash that the registry reads.
const HASH: &str = "$2b$04$u91EJPeuHZdZljFV3h9/.eRr83HNtufXMcEFg5Qk526V4bswFcFia";
const ACCEPT: &str = "application/vnd.oci.image.index.v1+json, \
    application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, \
    application/vnd.docker.distribution.manifest.v2+json";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Open,
    /// Open, with the default of refusing every delete.
    Undeleting,
    Basic,
    /// Tokens for anyone to pull below `public/`, and for `USER` to do anything.
    Token,
}

pub struct Registry {
    /// `127.0.0.1:PORT`.
    pub host: String,
    _daemon: Daemon,
    _tokens: Option<Server>,
    dir: TempDir,
}

/// The `auth` of a Docker config.
pub fn login(password: &str) -> String {
    BASE64_STANDARD.encode(format!("{USER}:{password}"))
}

/// A token service, written from Distribution's specification. The real registry checks its tokens.
fn issue_token(request: &Request, dir: &Path) -> Response {
    let query = request.target.split_once('?').map_or("", |(_, query)| query);
    let form = if request.method == "POST" { &request.body } else { query.as_bytes() };
    let form: Vec<(String, String)> = url::form_urlencoded::parse(form).into_owned().collect();
    let all =
        |name: &'static str| form.iter().filter(move |(key, _)| key == name).map(|(_, v)| &**v);
    let known = match (request.header("authorization"), all("refresh_token").next()) {
        (None, None) => false,
        (Some(basic), _) if basic == format!("Basic {}", login(PASSWORD)) => true,
        (_, Some(IDENTITY_TOKEN)) => true,
        _ => return Response::json(401, &json!({"errors": [{"message": "wrong login"}]})),
    };
    let grant = |scope: &str| {
        let parts: Vec<&str> = scope.split(':').collect();
        let allowed =
            |action: &&str| known || (*action == "pull" && parts[1].starts_with("public/"));
        let actions: Vec<&str> = parts[2].split(',').filter(allowed).collect();
        json!({"type": parts[0], "name": parts[1], "actions": actions})
    };
    let access: Vec<Value> = all("scope").flat_map(str::split_whitespace).map(grant).collect();
    let pem = std::fs::read_to_string(dir.join("token.crt")).unwrap();
    let certificate: String = pem.lines().filter(|line| !line.starts_with('-')).collect();
    let now = jiff::Timestamp::now().as_second();
    let parts = [
        json!({"typ": "JWT", "alg": "RS256", "x5c": [certificate]}),
        json!({"iss": "tests", "sub": USER, "aud": all("service").next(), "nbf": now - 60, "exp": now + 600, "access": access}),
    ];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &signed).unwrap();
    let mut sign = isolated("openssl", dir);
    let signature = sign.args(["dgst", "-sha256", "-sign", "token.key"]).arg(file.path()).output();
    let token = format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature.unwrap().stdout));
    let key = if request.method == "POST" { "access_token" } else { "token" };
    Response::json(200, &json!({key: token}))
}

impl Registry {
    pub fn start(kind: Kind) -> Self {
        let (dir, [port]) = (tempfile::tempdir().unwrap(), free_ports());
        let (host, path) = (format!("127.0.0.1:{port}"), dir.path().to_owned());
        let mut config = json!({
            "version": "0.1",
            "log": {"level": "error"},
            "http": {"addr": host, "secret": "tests"},
            "storage": {
                "filesystem": {"rootdirectory": path.join("data")},
                "delete": {"enabled": kind != Kind::Undeleting},
            },
        });
        if kind == Kind::Basic {
            std::fs::write(path.join("users"), format!("{USER}:{HASH}\n")).unwrap();
            config["auth"] = json!({"htpasswd": {"realm": "tests", "path": "users"}});
        }
        let tokens = (kind == Kind::Token).then(|| {
            let make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=tests -keyout token.key -out token.crt";
            printed(isolated("openssl", &path).args(make.split(' ')));
            let server = Server::start(move |request| issue_token(request, &path));
            config["auth"] = json!({"token": {
                "realm": format!("{}/token", server.url), "service": "registry", "issuer": "tests",
                "rootcertbundle": "token.crt",
            }});
            server
        });
        std::fs::write(dir.path().join("config.yml"), config.to_string()).unwrap();
        let auths = json!({"auths": {&host: {"auth": login(PASSWORD)}}});
        std::fs::create_dir(dir.path().join(".docker")).unwrap();
        std::fs::write(dir.path().join(".docker/config.json"), auths.to_string()).unwrap();
        let mut serve = isolated("docker-registry", dir.path());
        let mut daemon = Daemon::start(serve.args(["serve", "config.yml"]), dir.path());
        daemon.wait_until(|| call("GET", &format!("http://{host}/v2/"), &[], &[]).0 != 0);
        Self { host, _daemon: daemon, _tokens: tokens, dir }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.host)
    }

    /// A `DOCKER_CONFIG` that is logged in.
    pub fn docker_config(&self) -> String {
        self.dir.path().join(".docker").display().to_string()
    }

    /// A client that is logged in.
    pub fn client(&self, program: &str) -> Command {
        let mut command = isolated(program, self.dir.path());
        command.env("REGISTRY_AUTH_FILE", self.dir.path().join(".docker/config.json"));
        command
    }

    /// The digest of `name` as skopeo finds it, or skopeo's complaint.
    pub fn inspect(&self, name: &str) -> Result<String, String> {
        let mut skopeo = self.client("skopeo");
        skopeo.args(["inspect", "--raw", "--tls-verify=false"]);
        let found = super::run(skopeo.arg(format!("docker://{}/{name}", self.host)));
        if found.code == Some(0) { Ok(sha256(found.stdout.as_bytes())) } else { Err(found.stderr) }
    }

    /// What crane prints about `name`, which is below the host. Not for `Kind::Token`: crane
    /// refuses a token service at a private address.
    pub fn crane(&self, args: &[&str], name: &str) -> String {
        let mut crane = self.client("crane");
        printed(crane.args(args).arg(format!("{}/{name}", self.host))).trim().to_owned()
    }

    /// Copies an OCI layout in with skopeo, in the `format` `oci` or `v2s2`.
    pub fn receive(&self, layout: &Path, name: &str, format: &str) {
        let mut skopeo = self.client("skopeo");
        skopeo.args([
            "--insecure-policy",
            "copy",
            "--all",
            "--dest-tls-verify=false",
            "--format",
            format,
        ]);
        skopeo
            .args([format!("oci:{}", layout.display()), format!("docker://{}/{name}", self.host)]);
        printed(&mut skopeo);
    }

    pub fn get(&self, repository: &str, rest: &str) -> Option<Vec<u8>> {
        let url = format!("{}/v2/{repository}/{rest}", self.url());
        let (status, body) = call("GET", &url, &[("accept", ACCEPT)], &[]);
        (status == 200).then_some(body)
    }

    /// Sorted. This and the next two are for registries that want no login.
    pub fn tags(&self, repository: &str) -> Vec<String> {
        let list = self.get(repository, "tags/list").unwrap_or_default();
        let list: Value = serde_json::from_slice(&list).unwrap_or_default();
        let mut tags: Vec<String> =
            serde_json::from_value(list["tags"].clone()).unwrap_or_default();
        tags.sort();
        tags
    }

    pub fn digest(&self, repository: &str, tag: &str) -> Option<String> {
        self.get(repository, &format!("manifests/{tag}")).map(|bytes| sha256(&bytes))
    }

    /// Whether a pull of the tag or digest would find every manifest and blob.
    pub fn is_whole(&self, repository: &str, selector: &str) -> bool {
        let Some(bytes) = self.get(repository, &format!("manifests/{selector}")) else {
            return false;
        };
        let document: Value = serde_json::from_slice(&bytes).unwrap();
        let digest = |entry: &Value| entry["digest"].as_str().unwrap().to_owned();
        if let Some(manifests) = document["manifests"].as_array() {
            return manifests.iter().all(|entry| self.is_whole(repository, &digest(entry)));
        }
        let blobs = document["layers"].as_array().unwrap().iter().chain([&document["config"]]);
        blobs.map(digest).all(|digest| {
            let blob = self.get(repository, &format!("blobs/{digest}"));
            blob.is_some_and(|bytes| digest.ends_with(&sha256(&bytes)))
        })
    }
}

/// podman, with its storage in `dir`.
pub fn podman(dir: &Path) -> Command {
    let mut podman = isolated("podman", dir);
    podman.args(["--storage-driver=vfs", "--events-backend=none", "--cgroup-manager=cgroupfs"]);
    for part in ["root", "runroot", "tmpdir"] {
        podman.arg(format!("--{part}={}", dir.join(part).display()));
    }
    podman
}
