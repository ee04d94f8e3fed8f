//! Serves a release's folder on loopback, since programs download their plugins from a URL.

use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use tiny_http::{Response, Server};

use crate::support::files::is_inside;

/// Returns the folder's URL, which answers until crossdock ends.
pub fn start(dir: PathBuf) -> Result<String> {
    let server = Server::http((Ipv4Addr::LOCALHOST, 0)).map_err(|error| anyhow!(error))?;
    // Other users of this machine can reach the port, but can't guess the path.
    let prefix = format!("/{:016x}", getrandom::u64().map_err(|error| anyhow!(error))?);
    let url = format!("http://{}{prefix}", server.server_addr());
    std::thread::spawn(move || {
        for request in server.incoming_requests() {
            let path = request.url().split('?').next().unwrap_or_default();
            let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
            let name = path.strip_prefix(&prefix).map(|name| name.trim_start_matches('/'));
            let file = name.filter(|name| is_inside(name)).map(|name| dir.join(name));
            let file =
                file.filter(|file| file.is_file()).and_then(|it| std::fs::File::open(it).ok());
            // A client that hangs up reports that itself.
            std::thread::spawn(move || match file {
                Some(file) => {
                    request.respond(Response::from_file(file).with_chunked_threshold(usize::MAX))
                }
                None => request.respond(Response::empty(404)),
            });
        }
    });
    Ok(url)
}
