//! Changing one file of a remote git repository, with the user's own git and its credentials.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use tempfile::TempDir;

use crate::support::git::{git, git_online};
use crate::support::limit::DOCUMENT;
use crate::support::{files, http};

pub struct TapRepository {
    pub url: String,
    pub branch: Option<String>,
    /// The folder that a relative `url` starts from.
    pub from: PathBuf,
}

/// A shallow clone in a temporary folder.
pub struct TapCheckout<'a> {
    remote: &'a TapRepository,
    dir: TempDir,
}

/// Without the login that the URL may hold.
impl fmt::Display for TapRepository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&if http::is_url(&self.url) {
            http::shown(&self.url)
        } else {
            self.url.clone()
        })
    }
}

impl TapRepository {
    pub fn checkout(&self) -> Result<TapCheckout<'_>> {
        let dir = tempfile::Builder::new().prefix("crossdock-package-").tempdir()?;
        let to = dir.path().to_string_lossy();
        let branch = self.branch.iter().flat_map(|branch| ["--branch", branch]);
        let args: Vec<&str> = ["clone", "--quiet", "--depth=1"]
            .into_iter()
            .chain(branch)
            .chain(["--", &self.url, &to])
            .collect();
        self.ask(&self.from, &args)?;
        Ok(TapCheckout { remote: self, dir })
    }

    fn ask(&self, dir: &Path, args: &[&str]) -> Result<()> {
        let said =
            |error: anyhow::Error| format!("{error:#}").replace(&self.url, &self.to_string());
        git_online(dir, args).map_err(|error| anyhow!("git failed for {self}: {}", said(error)))
    }
}

impl TapCheckout<'_> {
    pub fn top(&self) -> &Path {
        self.dir.path()
    }

    pub fn read(&self, path: &str) -> Result<Option<String>> {
        let file = self.dir.path().join(path);
        let mut inside = file.ancestors().take_while(|part| *part != self.dir.path());
        ensure!(
            !inside.any(Path::is_symlink),
            "{path} in {} is behind a link; name its real `folder`",
            self.remote
        );
        file.exists().then(|| DOCUMENT.read_text(&file)).transpose()
    }

    pub fn commit(&self, path: &str, text: &str, message: &str) -> Result<()> {
        let git = |args: &[&str]| git(self.dir.path(), args);
        files::write(&self.dir.path().join(path), text)?;
        git(&["add", "--force", "--", path])?;
        // A CI machine seldom has an author set.
        for (key, default) in [("user.name", "crossdock"), ("user.email", "crossdock@localhost")] {
            git(&["config", key]).or_else(|_| git(&["config", key, default]))?;
        }
        git(&["commit", "--quiet", "--message", message]).map(drop)
    }

    pub fn push(&self) -> Result<()> {
        self.remote.ask(self.dir.path(), &["push", "--quiet", "origin", "HEAD"])
    }
}
