//! Downloads a plugin's archive from a published release, checks it, and takes the program out.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Puts the program `name` of this `version` and this machine in `dir`.
pub fn plugin(base_url: &str, name: &str, version: &str, dir: &Path) -> Result<()> {
    let file = format!("{name}-v{version}-{}.tar.gz", platform());
    let fetch = |file: &str| {
        let url = format!("{}/{}", base_url.trim_end_matches('/'), file.replace('+', "%2B"));
        get(&url).map_err(|error| format!("cannot download {file}: {error}"))
    };
    let checksums = String::from_utf8(fetch(&format!("acme-{version}-checksums.txt"))?)?;
    let archive = fetch(&file)?;
    let sha256: String =
        hmac_sha256::Hash::hash(&archive).iter().map(|byte| format!("{byte:02x}")).collect();
    if !checksums.lines().any(|line| line == format!("{sha256}  {file}")) {
        return Err(format!("{file} is corrupt").into());
    }
    let program = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    let tar = gunzip(&archive).ok_or(format!("cannot unpack {file}"))?;
    let bytes = find_in_tar(&tar, &program).ok_or(format!("{file} lacks {program}"))?;

    std::fs::create_dir_all(dir)?;
    let unfinished = dir.join(format!(".{program}.{}", std::process::id()));
    std::fs::write(&unfinished, bytes)?;
    #[cfg(unix)]
    std::fs::set_permissions(&unfinished, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
    Ok(std::fs::rename(unfinished, dir.join(program))?)
}

/// This program's own target, as archives are named.
fn platform() -> String {
    let os = std::env::consts::OS.replace("macos", "darwin");
    let arch = std::env::consts::ARCH.replace("x86_64", "amd64").replace("aarch64", "arm64");
    format!("{os}-{arch}{}", if cfg!(target_env = "musl") { "-musl" } else { "" })
}

/// Plain HTTP is spoken here. TLS would be most of the suite's compile time, so that is curl's.
fn get(url: &str) -> Result<Vec<u8>> {
    let Some((host, path)) = url.strip_prefix("http://").and_then(|rest| rest.split_once('/'))
    else {
        let curl = Command::new("curl").args(["-fsSL", "--url", url]).output()?;
        let said = String::from_utf8_lossy(&curl.stderr);
        return if curl.status.success() { Ok(curl.stdout) } else { Err(said.trim().into()) };
    };
    let port = if host.contains(':') { "" } else { ":80" };
    let mut server = TcpStream::connect(format!("{host}{port}"))?;
    server.set_read_timeout(Some(Duration::from_secs(60)))?;
    // An HTTP/1.0 reply is never chunked, and ends with the connection.
    server.write_all(format!("GET /{path} HTTP/1.0\r\nHost: {host}\r\n\r\n").as_bytes())?;
    let mut reply = Vec::new();
    server.read_to_end(&mut reply)?;
    let head = reply.windows(4).position(|bytes| bytes == b"\r\n\r\n").ok_or("no answer")?;
    let body = reply.split_off(head + 4);
    match String::from_utf8_lossy(&reply).split(' ').nth(1) {
        Some("200") => Ok(body),
        status => Err(format!("HTTP status {}", status.unwrap_or("unknown")).into()),
    }
}

/// crossdock's gzip header is the plain one of ten bytes.
fn gunzip(bytes: &[u8]) -> Option<Vec<u8>> {
    let deflated = bytes.strip_prefix(b"\x1f\x8b\x08\x00")?.get(6..)?;
    miniz_oxide::inflate::decompress_to_vec(deflated).ok()
}

fn find_in_tar<'a>(mut tar: &'a [u8], name: &str) -> Option<&'a [u8]> {
    loop {
        let (header, rest) = tar.split_at_checked(512)?;
        let field = |range| Some(std::str::from_utf8(header.get(range)?).ok()?.trim_matches('\0'));
        let size = usize::from_str_radix(field(124..136)?.trim(), 8).ok()?;
        if field(0..100)? == name {
            return rest.get(..size);
        }
        tar = rest.get(size.next_multiple_of(512)..)?;
    }
}
