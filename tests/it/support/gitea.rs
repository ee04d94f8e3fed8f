//! A real Gitea, with the user `acme`.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::daemon::{Daemon, free_ports, isolated, printed};
use super::loopback::{call, get};

pub struct Gitea {
    pub url: String,
    pub token: String,
    daemon: Daemon,
    _dir: TempDir,
}

/// Gitea wants an unprivileged user, so where the tests run as root it gets `nobody`.
fn gitea(dir: &Path) -> Command {
    // A copy, since `nobody` may not be let into the folder that it was installed in.
    let copy = dir.join("gitea");
    if !copy.exists() {
        let installed = which::which("gitea").expect("gitea is not on PATH");
        printed(Command::new("cp").arg(installed).arg(&copy));
    }
    let mut command = isolated(copy.to_str().unwrap(), dir);
    command.env("GITEA_WORK_DIR", dir).arg("--config").arg(dir.join("app.ini"));
    #[cfg(unix)]
    // SAFETY: geteuid takes nothing and cannot fail.
    if unsafe { libc::geteuid() } == 0 {
        const NOBODY: u32 = 65534;
        use std::os::unix::process::CommandExt;
        for path in [dir, &dir.join("app.ini")] {
            std::os::unix::fs::chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

impl Gitea {
    pub fn start() -> Self {
        let (dir, [port]) = (tempfile::tempdir().unwrap(), free_ports());
        let url = format!("http://127.0.0.1:{port}");
        let settings = format!(
            "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = {url}/\n\
             DISABLE_SSH = true\nOFFLINE_MODE = true\n\
             [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\nSQLITE_TIMEOUT = 30000\n\
             [security]\nINSTALL_LOCK = true\n[api]\nMAX_RESPONSE_ITEMS = 10\n\
             [cron.update_checker]\nENABLED = false\n[oauth2]\nENABLED = false\n\
             [actions]\nENABLED = false\n[indexer]\nISSUE_INDEXER_TYPE = db\n[log]\nLEVEL = warn\n"
        );
        std::fs::write(dir.path().join("app.ini"), settings).unwrap();
        let mut daemon = Daemon::start(gitea(dir.path()).arg("web"), dir.path());
        daemon.wait_until(|| get(&format!("{url}/api/v1/version")).is_some());
        let user = "admin user create --username acme --email acme@example.com --random-password \
                    --must-change-password=false --access-token";
        let said = printed(gitea(dir.path()).args(user.split_whitespace()));
        let is_token =
            |word: &&str| word.len() == 40 && word.chars().all(|c| c.is_ascii_hexdigit());
        let token = said.split_whitespace().find(is_token).expect(&said).to_owned();
        Self { url, token, daemon, _dir: dir }
    }

    /// Calls the API as `acme`; it must succeed.
    pub fn api(&self, method: &str, path: &str, body: &Value) -> Value {
        let login = format!("token {}", self.token);
        let headers = [("authorization", login.as_str()), ("content-type", "application/json")];
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let (status, reply) =
            call(method, &format!("{}/api/v1{path}", self.url), &headers, body.as_bytes());
        assert!((200..300).contains(&status), "{status}: {}", String::from_utf8_lossy(&reply));
        serde_json::from_slice(&reply).unwrap_or_default()
    }

    /// Waits until the API has something at `path`. A push is taken in by a queue.
    pub fn wait_for(&mut self, path: &str) {
        let (url, login) = (format!("{}/api/v1{path}", self.url), format!("token {}", self.token));
        let is_there = || call("GET", &url, &[("authorization", &login)], &[]).0 == 200;
        self.daemon.wait_until(is_there);
    }

    /// Makes the public repository `acme/NAME`, with one commit.
    pub fn create(&self, name: &str) {
        self.api("POST", "/user/repos", &json!({"name": name, "auto_init": true}));
    }
}
