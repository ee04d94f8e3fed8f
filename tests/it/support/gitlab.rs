//! A mock of GitLab's releases and generic packages for the project `acme/tools/app`, written from
//! its API's docs.

use std::sync::{Arc, Mutex};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::loopback::{Request, Response, Server, sha256};

pub const TOKEN: &str = "gitlab-test-token";
pub const JOB_TOKEN: &str = "gitlab-job-token";
/// The project's place in the API.
pub const PROJECT: &str = "/api/v4/projects/acme%2Ftools%2Fapp";

#[derive(Default)]
pub struct State {
    /// The latest first.
    pub releases: Vec<Value>,
    /// Name and version; a package's id is its position.
    packages: Vec<(String, String)>,
    /// Each with its package. One name may be there twice; the newer is served.
    pub files: Vec<(usize, Value, Vec<u8>)>,
    /// What each `tags/NAME` or `commits/ID` names.
    pub commits: Vec<(String, String)>,
    ticks: i64,
}

pub struct GitLab {
    pub url: String,
    pub state: Arc<Mutex<State>>,
    _server: Server,
}

impl GitLab {
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new(State::default()));
        let shared = state.clone();
        let server = Server::start(move |request| shared.lock().unwrap().answer(request));
        Self { url: server.url.clone(), state, _server: server }
    }
}

fn refuse(status: u16, message: &str) -> Response {
    Response::json(status, &json!({"message": message}))
}

fn links(release: &Value) -> &Vec<Value> {
    release["assets"]["links"].as_array().unwrap()
}

impl State {
    fn answer(&mut self, request: &Request) -> Response {
        match (request.header("authorization"), request.header("job-token")) {
            (Some(login), _) if login == format!("Bearer {TOKEN}") => {}
            (None, Some(JOB_TOKEN)) => {}
            (None, None) if request.method == "GET" => {}
            _ => return refuse(401, "401 Unauthorized"),
        }
        let parts = request.parts();
        let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
        let ["api", "v4", "projects", "acme/tools/app", rest @ ..] = &parts[..] else {
            return refuse(404, "404 Project Not Found");
        };
        self.ticks += 1;
        // The job is a developer's, on a server that shows a job's token no commit.
        let is_job = request.header("job-token").is_some();
        let answer = match rest {
            _ if is_job && request.method == "DELETE" => Some(refuse(403, "403 Forbidden")),
            ["repository", kind, name] if !is_job => {
                let found = self.commits.iter().find(|known| known.0 == format!("{kind}/{name}"));
                found.map(|(_, id)| match *kind {
                    "tags" => Response::json(200, &json!({"name": name, "commit": {"id": id}})),
                    _ => Response::json(200, &json!({"id": id})),
                })
            }
            ["packages", rest @ ..] => self.package(request, rest),
            ["releases", rest @ ..] => self.release(request, rest),
            _ => None,
        };
        let time = |release: &Value| release["released_at"].as_str()?.parse::<Timestamp>().ok();
        self.releases.sort_by_key(|release| std::cmp::Reverse(time(release)));
        answer.unwrap_or_else(|| refuse(404, "404 Not Found"))
    }

    fn package(&mut self, request: &Request, path: &[&str]) -> Option<Response> {
        let find = |name: &str, version: &str| {
            self.packages.iter().position(|known| known.0 == name && known.1 == version)
        };
        Some(match (request.method.as_str(), path) {
            ("GET", []) => {
                let part = request.query("package_name").unwrap_or_default();
                let wanted = request.query("package_version");
                let all = self.packages.iter().enumerate().filter(|(_, (name, version))| {
                    name.contains(&part) && wanted.as_ref().is_none_or(|wanted| wanted == version)
                });
                let json = |(id, (name, version)): (usize, &(_, _))| json!({"id": id, "name": name, "version": version});
                Response::page(request, all.map(json).collect())
            }
            ("GET", ["generic", name, version, file]) => {
                let id = find(name, version)?;
                let mut files = self.files.iter().rev();
                Response::new(200, &files.find(|f| f.0 == id && f.1["file_name"] == *file)?.2)
            }
            ("PUT", ["generic", name, version, file]) => {
                let id = find(name, version).unwrap_or(self.packages.len());
                self.packages.extend(
                    (id == self.packages.len()).then(|| (name.to_string(), version.to_string())),
                );
                let (size, digest) = (request.body.len(), sha256(&request.body));
                let json = json!({"id": self.ticks, "file_name": file, "size": size, "file_sha256": digest});
                self.files.push((id, json.clone(), request.body.clone()));
                match request.query("select").as_deref() {
                    Some("package_file") => Response::json(200, &json),
                    _ => refuse(201, "201 Created"),
                }
            }
            ("GET", [id, "package_files"]) => {
                let files = self.files.iter().filter(|file| Ok(file.0) == id.parse());
                Response::page(request, files.map(|file| file.1.clone()).collect())
            }
            ("DELETE", [id]) => {
                self.files.retain(|file| Ok(file.0) != id.parse());
                Response::new(204, "")
            }
            ("DELETE", [_, "package_files", id]) => {
                self.files.retain(|file| file.1["id"].as_u64() != id.parse().ok());
                Response::new(204, "")
            }
            _ => return None,
        })
    }

    fn release(&mut self, request: &Request, path: &[&str]) -> Option<Response> {
        let find = |tag: &str| self.releases.iter().position(|release| release["tag_name"] == tag);
        Some(match (request.method.as_str(), path) {
            ("GET", []) => Response::page(request, self.releases.clone()),
            ("GET", ["permalink", "latest"]) => Response::json(200, self.releases.first()?),
            ("GET", [tag]) => Response::json(200, &self.releases[find(tag)?]),
            ("GET", [tag, "assets", "links"]) => {
                Response::page(request, links(&self.releases[find(tag)?]).clone())
            }
            ("GET", [tag, "downloads", name]) => {
                let mut links = links(&self.releases[find(tag)?]).iter();
                let link = links.find(|link| link["direct_asset_path"] == format!("/{name}"))?;
                let url: url::Url = link["url"].as_str()?.parse().ok()?;
                Response::new(302, "").header("location", url.path())
            }
            ("POST", []) => {
                let mut release = request.json();
                if find(release["tag_name"].as_str()?).is_some() {
                    return Some(refuse(409, "Release already exists"));
                }
                if release["ref"].is_null() {
                    return Some(refuse(422, "Ref is not specified"));
                }
                if release["released_at"].is_null() {
                    let now = Timestamp::UNIX_EPOCH + SignedDuration::from_mins(self.ticks);
                    release["released_at"] = now.to_string().into();
                }
                self.releases.push(release.clone());
                Response::json(201, &release)
            }
            ("POST", [tag, "assets", "links"]) => {
                let (at, link) = (find(tag)?, request.json());
                if links(&self.releases[at]).iter().any(|known| known["name"] == link["name"]) {
                    return Some(refuse(400, "Name has already been taken"));
                }
                self.releases[at]["assets"]["links"].as_array_mut()?.push(link.clone());
                Response::json(201, &link)
            }
            ("DELETE", [tag]) => Response::json(200, &self.releases.remove(find(tag)?)),
            ("PUT", [tag]) => {
                let at = find(tag)?;
                self.releases[at].as_object_mut()?.extend(request.json().as_object()?.clone());
                Response::json(200, &self.releases[at])
            }
            _ => return None,
        })
    }
}
