//! Serves a release's folder on loopback, since programs download their plugins from a URL.
//!
//! Each connection gets a thread and is then closed. tiny_http's pool can leave one of a burst waiting
//! behind others that are kept alive.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::support::files::is_inside;

const LONGEST_REQUEST: u64 = 64 << 10;

/// Returns the folder's URL, which answers until crossdock ends.
pub fn start(dir: PathBuf) -> Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    // Other users of this machine can reach the port, but can't guess the path.
    let secret = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), &dir);
    let prefix = format!("/{secret:016x}");
    let url = format!("http://{}{prefix}", listener.local_addr()?);
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let (dir, prefix) = (dir.clone(), prefix.clone());
            // A client that hangs up reports that itself.
            std::thread::spawn(move || answer(&client, &dir, &prefix).ok());
        }
    });
    Ok(url)
}

fn answer(mut client: &TcpStream, dir: &Path, prefix: &str) -> std::io::Result<()> {
    let lines = BufReader::new(client.take(LONGEST_REQUEST)).lines().map_while(Result::ok);
    let request: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let mut words = request.first().map_or("", String::as_str).split([' ', '?']);
    let (method, path) = (words.next(), words.next().unwrap_or(""));
    let path = percent_encoding::percent_decode_str(path).decode_utf8_lossy();
    let name = path.strip_prefix(prefix).map(|name| name.trim_start_matches('/'));
    let file = name
        .filter(|name| is_inside(name))
        .map(|name| dir.join(name))
        .filter(|file| file.is_file());
    let mut file = file.map(fs_err::File::open).transpose()?;
    let (status, size) = match &file {
        Some(file) => ("200 OK", file.metadata()?.len()),
        None => ("404 Not Found", 0),
    };
    client.write_all(
        format!("HTTP/1.1 {status}\r\nContent-Length: {size}\r\nConnection: close\r\n\r\n")
            .as_bytes(),
    )?;
    if let Some(file) = file.as_mut().filter(|_| method != Some("HEAD")) {
        std::io::copy(file, &mut client)?;
    }
    Ok(())
}
