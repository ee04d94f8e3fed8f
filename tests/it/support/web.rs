//! A static file server over a folder, which also takes PUT and DELETE, with conditions.

use std::path::Path;
use std::sync::Mutex;

use super::loopback::{Response, Server, sha256};

/// The bearer token that writing takes.
pub const TOKEN: &str = "web-test-token";

/// `missing` is the status of a file that is not there: 404, or 403 as S3 has it.
pub fn serve(root: &Path, missing: u16) -> Server {
    let root = Mutex::new(root.to_owned());
    Server::start(move |request| {
        let root = root.lock().unwrap();
        let path = root.join(request.parts().join("/"));
        let bytes = std::fs::read(&path).ok();
        let tag = bytes.as_ref().map(|bytes| format!("\"{}\"", sha256(bytes)));
        let stale = request.header("if-match").is_some_and(|wanted| Some(wanted) != tag.as_deref())
            || request.header("if-none-match").is_some() && tag.is_some();
        match (request.method.as_str(), bytes) {
            ("GET" | "HEAD", Some(bytes)) => {
                Response::new(200, bytes).header("etag", &tag.unwrap())
            }
            ("GET" | "HEAD", None) => Response::new(missing, ""),
            _ if request.header("authorization") != Some(&format!("Bearer {TOKEN}")) => {
                Response::new(401, "log in to write")
            }
            ("PUT", _) if stale => Response::new(412, ""),
            ("PUT", _) => {
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(&path, &request.body).unwrap();
                Response::new(201, "")
            }
            ("DELETE", _) => Response::new(std::fs::remove_file(&path).map_or(404, |()| 204), ""),
            _ => Response::new(405, ""),
        }
    })
}
