//! rclone's WebDAV server, which ignores conditions and writes in place.

use std::path::PathBuf;

use tempfile::TempDir;

use super::daemon::{Daemon, free_ports, isolated};
use super::loopback::call;

pub struct WebDav {
    pub url: String,
    /// The folder that it serves.
    pub root: PathBuf,
    _daemon: Daemon,
    _dir: TempDir,
}

impl WebDav {
    /// `flags` are more for rclone, such as a login.
    pub fn start(flags: &[&str]) -> Self {
        let (dir, [port]) = (tempfile::tempdir().unwrap(), free_ports());
        let (root, url) = (dir.path().join("root"), format!("http://127.0.0.1:{port}"));
        std::fs::create_dir(&root).unwrap();
        let mut command = isolated("rclone", dir.path());
        command
            .args(["serve", "webdav", "root"])
            .args(flags)
            .arg(format!("--addr=127.0.0.1:{port}"));
        let mut daemon = Daemon::start(&mut command, dir.path());
        daemon.wait_until(|| call("GET", &url, &[], &[]).0 != 0);
        Self { url, root, _daemon: daemon, _dir: dir }
    }
}
