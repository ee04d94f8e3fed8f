//! A mock of GitHub's releases for the repository `acme/app`, written from its REST API's docs.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::loopback::{PAGE, Request, Response, Server, sha256};

pub const TOKEN: &str = "github-test-token";

#[derive(Default)]
pub struct State {
    /// Oldest first.
    pub releases: Vec<Value>,
    pub assets: Vec<Asset>,
    pub latest: Option<u64>,
    /// The repository's setting: a release is frozen once it is published.
    pub immutable: bool,
    /// This many uploads fail with 502 and leave an empty asset in the state `starter`.
    pub stumps: u32,
    /// This many requests are refused for the spent rate limit, which is reset at once.
    pub limited: u32,
    /// The list of releases ends in 422 after this many, as the real one does after 1000.
    pub most_listed: Option<usize>,
    /// The list of releases shows each as it was made, whatever was edited since.
    pub lagging: Option<Vec<Value>>,
    /// The next draft is made but answered with 502, and is not listed until a release is shown.
    pub loses_answer: bool,
    unlisted: Option<u64>,
    /// The token is a workflow's, and commits have other workflows than the default branch.
    pub workflows_differ: bool,
    /// What each `tags/NAME`, branch or commit id names.
    pub commits: Vec<(String, String)>,
    last_id: u64,
}

#[derive(Clone)]
pub struct Asset {
    pub release: u64,
    pub json: Value,
    pub bytes: Vec<u8>,
}

pub struct GitHub {
    pub url: String,
    pub state: Arc<Mutex<State>>,
    _servers: [Server; 2],
}

impl GitHub {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let (for_api, for_storage) = (state.clone(), state.clone());
        // Downloads are redirected to another host, which refuses a second kind of login.
        let storage = Server::start(move |request| {
            let state = for_storage.lock().unwrap();
            let asset = state.assets.iter().find(|asset| is(&asset.json, &request.parts()[0]));
            match (asset, request.header("authorization")) {
                (Some(asset), None) => Response::new(200, &asset.bytes),
                _ => Response::new(400, "only one auth mechanism allowed"),
            }
        });
        let storage_url = storage.url.clone();
        let api =
            Server::start(move |request| for_api.lock().unwrap().answer(request, &storage_url));
        Self { url: api.url.clone(), state, _servers: [api, storage] }
    }
}

fn is(json: &Value, id: &str) -> bool {
    json["id"].as_u64() == id.parse().ok()
}

fn refuse(status: u16, message: &str) -> Response {
    Response::json(status, &json!({"message": message}))
}

impl State {
    fn assets_of(&self, release: &Value) -> impl Iterator<Item = &Asset> {
        self.assets.iter().filter(move |asset| release["id"] == asset.release)
    }

    fn view(&self, release: &Value, request: &Request) -> Value {
        let mut view = release.clone();
        view["assets"] = self.assets_of(release).map(|asset| asset.json.clone()).collect();
        let (host, id) = (request.header("host").unwrap(), &release["id"]);
        let url =
            format!("http://{host}/api/uploads/repos/acme/app/releases/{id}/assets{{?name,label}}");
        view["upload_url"] = url.into();
        view
    }

    fn answer(&mut self, request: &Request, storage: &str) -> Response {
        let parts = request.parts();
        let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
        let redirect = |asset: Option<&Asset>| match asset {
            Some(asset) => Response::new(302, "")
                .header("location", &format!("{storage}/{}", asset.json["id"])),
            None => refuse(404, "Not Found"),
        };
        if let ["acme", "app", "releases", "download", tag @ .., name] = &parts[..] {
            let release = self
                .releases
                .iter()
                .find(|r| r["tag_name"] == tag.join("/") && r["draft"] == false);
            return redirect(
                release.and_then(|r| self.assets_of(r).find(|a| a.json["name"] == *name)),
            );
        }
        let member = match request.header("authorization") {
            Some(login) if login != format!("Bearer {TOKEN}") => {
                return refuse(401, "Bad credentials");
            }
            None if request.method != "GET" => return refuse(401, "Requires authentication"),
            login => login.is_some(),
        };
        if self.limited > 0 {
            self.limited -= 1;
            let reset = jiff::Timestamp::now().as_second().to_string();
            let response =
                refuse(403, "API rate limit exceeded").header("x-ratelimit-remaining", "0");
            return response.header("x-ratelimit-reset", &reset);
        }
        // The repository was renamed from `acme/old`.
        if request.target.contains("/repos/acme/old") {
            let to = request.target.replace("/acme/old", "/acme/app");
            let status = if request.method == "GET" { 301 } else { 307 };
            return refuse(status, "Moved Permanently").header("location", &to);
        }
        let ["api", host, "repos", "acme", "app", rest @ ..] = &parts[..] else {
            return refuse(404, "Not Found");
        };
        let visible = || self.releases.iter().rev().filter(|r| member || r["draft"] == false);
        let found = |release: Option<&Value>| match release {
            Some(release) => Response::json(200, &self.view(release, request)),
            None => refuse(404, "Not Found"),
        };
        match (request.method.as_str(), *host, rest) {
            ("GET", "v3", []) => Response::json(200, &json!({"archived": false})),
            ("GET", "v3", ["commits", name @ ..]) => {
                let names = [name.join("/"), format!("tags/{}", name.join("/"))];
                match self.commits.iter().find(|(known, _)| names.contains(known)) {
                    Some((_, sha)) => Response::json(200, &json!({"sha": sha})),
                    None => refuse(422, "No commit found for SHA"),
                }
            }
            ("GET", "v3", ["releases"]) => {
                let page: usize = request.query("page").map_or(1, |n| n.parse().unwrap());
                if self.most_listed.is_some_and(|most| page * PAGE > most) {
                    return refuse(422, "Only the first 1000 results are available.");
                }
                let view = |release: &Value| {
                    let old = self.lagging.iter().flatten().find(|old| old["id"] == release["id"]);
                    self.view(old.unwrap_or(release), request)
                };
                let listed = visible().filter(|release| release["id"].as_u64() != self.unlisted);
                Response::page(request, listed.map(view).collect())
            }
            ("GET", "v3", ["releases", "latest"]) => {
                found(visible().find(|r| r["id"].as_u64() == self.latest))
            }
            ("GET", "v3", ["releases", id]) => found(visible().find(|r| is(r, id))),
            ("GET", "v3", ["releases", "tags", tag]) => {
                found(visible().find(|r| r["tag_name"] == *tag && r["draft"] == false))
            }
            ("GET", "v3", ["releases", "assets", id]) => {
                assert_eq!(request.header("accept"), Some("application/octet-stream"));
                redirect(self.assets.iter().find(|asset| is(&asset.json, id)))
            }
            ("GET", "v3", ["releases", id, "assets"]) => match visible().find(|r| is(r, id)) {
                Some(r) => {
                    Response::page(request, self.assets_of(r).map(|a| a.json.clone()).collect())
                }
                None => refuse(404, "Not Found"),
            },
            ("POST", "v3", ["releases"]) => {
                let new = request.json();
                if new["body"].as_str().is_some_and(|body| body.chars().count() > 125_000) {
                    return refuse(422, "body is too long (maximum is 125000 characters)");
                }
                if self.workflows_differ && new["target_commitish"].is_string() {
                    return refuse(404, "Not Found");
                }
                self.last_id += 1;
                self.releases
                    .push(json!({"id": self.last_id, "draft": false, "prerelease": false}));
                let response = self.edit(&self.last_id.to_string(), request, true);
                self.lagging.iter_mut().for_each(|old| old.extend(self.releases.last().cloned()));
                if std::mem::take(&mut self.loses_answer) {
                    self.unlisted = Some(self.last_id);
                    return refuse(502, "Bad Gateway");
                }
                response
            }
            ("PATCH", "v3", ["releases", "assets", id]) => {
                let Some(at) = self.assets.iter().position(|asset| is(&asset.json, id)) else {
                    return refuse(404, "Not Found");
                };
                let (name, release) = (request.json()["name"].clone(), self.assets[at].release);
                let is_twin = |it: &Asset| {
                    it.release == release && it.json["name"] == name && !is(&it.json, id)
                };
                if self.assets.iter().any(is_twin) {
                    return refuse(422, "Validation Failed");
                }
                self.assets[at].json["name"] = name;
                Response::json(200, &self.assets[at].json)
            }
            ("PATCH", "v3", ["releases", id]) => {
                self.unlisted = None;
                self.edit(id, request, false)
            }
            ("DELETE", "v3", ["releases", "assets", id]) => {
                self.assets.retain(|asset| !is(&asset.json, id));
                Response::new(204, "")
            }
            ("DELETE", "v3", ["releases", id]) => {
                self.releases.retain(|release| !is(release, id));
                Response::new(204, "")
            }
            ("POST", "uploads", ["releases", id, "assets"]) => self.upload(id, request),
            _ => refuse(404, "Not Found"),
        }
    }

    fn edit(&mut self, id: &str, request: &Request, new: bool) -> Response {
        let Some(release) = self.releases.iter_mut().find(|release| is(release, id)) else {
            return refuse(404, "Not Found");
        };
        let (change, was_hidden) = (request.json(), new || release["draft"] == true);
        for (key, value) in change.as_object().unwrap() {
            release[key] = value.clone();
        }
        let stable = release["draft"] == false && release["prerelease"] == false;
        // A release that has just been published becomes the latest, unless it is told not to.
        let latest = change["make_latest"].as_str().map_or(was_hidden, |make| make == "true");
        if latest && stable {
            self.latest = id.parse().ok();
        } else if !stable && self.latest == id.parse().ok() {
            self.latest = None;
        }
        release["immutable"] = (self.immutable && release["draft"] == false).into();
        let release = release.clone();
        Response::json(if new { 201 } else { 200 }, &self.view(&release, request))
    }

    fn upload(&mut self, id: &str, request: &Request) -> Response {
        let Some(release) = self.releases.iter().find(|release| is(release, id)) else {
            return refuse(404, "Not Found");
        };
        let special = |c: char| !c.is_ascii_alphanumeric() && !"._+-@".contains(c);
        let name = request.query("name").unwrap().replace(special, ".");
        let name = name.trim_matches('.');
        if request.body.is_empty() || self.assets_of(release).count() >= 1000 {
            return refuse(422, "Validation Failed");
        }
        if release["immutable"] == true {
            return refuse(422, "Cannot upload assets to an immutable release.");
        }
        if self.assets_of(release).any(|asset| asset.json["name"] == name) {
            let errors =
                json!([{"resource": "ReleaseAsset", "code": "already_exists", "field": "name"}]);
            return Response::json(422, &json!({"message": "Validation Failed", "errors": errors}));
        }
        self.last_id += 1;
        let (release, stump) = (id.parse().unwrap(), self.stumps > 0);
        let mut json = json!({"id": self.last_id, "name": name, "size": request.body.len()});
        json["state"] = if stump { "starter" } else { "uploaded" }.into();
        json["digest"] = (!stump).then(|| format!("sha256:{}", sha256(&request.body))).into();
        let response = if stump { refuse(502, "Bad Gateway") } else { Response::json(201, &json) };
        self.stumps -= u32::from(stump);
        self.assets.push(Asset {
            release,
            json,
            bytes: if stump { vec![] } else { request.body.clone() },
        });
        response
    }
}
