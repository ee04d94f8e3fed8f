//! Changing some files of a remote git repository, with the user's own git and its credentials.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use tempfile::TempDir;

use crate::support::git::{git, git_online, neutral_settings};
use crate::support::limit::DOCUMENT;
use crate::support::{files, http};

/// Not `origin`, for which the machine's settings may name another address to push to.
const REMOTE: &str = "crossdock";
/// How many of a file's commits are searched for a version to go back to.
const MOST_COMMITS: &str = "--max-count=100";

#[derive(Clone)]
pub struct TapRepository {
    pub url: String,
    pub branch: Option<String>,
    /// The folder that a relative `url` starts from.
    pub from: PathBuf,
    /// The one folder to fetch, of a repository that is too large to take whole.
    pub only: Option<String>,
}

/// A shallow clone in a temporary folder.
pub struct TapCheckout {
    remote: TapRepository,
    dir: TempDir,
}

/// Without the login that the URL may hold.
pub fn shown(url: &str) -> String {
    if http::is_url(url) { http::shown(url) } else { url.to_owned() }
}

impl fmt::Display for TapRepository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&shown(&self.url))
    }
}

impl TapRepository {
    pub fn checkout(&self) -> Result<TapCheckout> {
        let dir = tempfile::Builder::new().prefix("crossdock-package-").tempdir()?;
        let to = dir.path().to_string_lossy();
        let mut args = vec!["clone", "--quiet", "--depth=1", "--origin", REMOTE, "--template="];
        args.extend(neutral_settings());
        if let Some(branch) = &self.branch {
            args.extend(["--branch", branch]);
        }
        if self.only.is_some() {
            args.extend(["--filter=tree:0", "--no-checkout"]);
        }
        args.extend(["--", &self.url, &to]);
        self.ask(&self.from, &args)?;
        if let Some(folder) = &self.only {
            self.ask(
                dir.path(),
                &["sparse-checkout", "set", "--cone", "--sparse-index", "--", folder],
            )?;
            // An empty repository has nothing to check out.
            if git(dir.path(), &["rev-parse", "--verify", "HEAD"]).is_ok() {
                self.ask(dir.path(), &["checkout", "--quiet"])?;
            }
        }
        Ok(TapCheckout { remote: self.clone(), dir })
    }

    fn ask(&self, dir: &Path, args: &[&str]) -> Result<String> {
        let said =
            |error: anyhow::Error| format!("{error:#}").replace(&self.url, &self.to_string());
        git_online(dir, args).map_err(|error| anyhow!("git failed for {self}: {}", said(error)))
    }

    /// The names of its branches that start with `prefix`.
    pub fn branches(&self, prefix: &str) -> Result<Vec<String>> {
        let pattern = format!("refs/heads/{prefix}*");
        let listed = self.ask(&self.from, &["ls-remote", "--", &self.url, &pattern])?;
        let names = listed.lines().filter_map(|line| line.split_once("\trefs/heads/"));
        Ok(names.map(|(_, name)| name.to_owned()).collect())
    }

    /// The name that git knows this repository by in a checkout, which may be of its parent.
    fn name_in(&self, checkout: &TapCheckout) -> &str {
        if checkout.remote.url == self.url { REMOTE } else { &self.url }
    }

    pub fn push(&self, checkout: &TapCheckout) -> Result<()> {
        self.ask(checkout.top(), &["push", "--quiet", self.name_in(checkout), "HEAD"]).map(drop)
    }

    /// Fails if the login may not push.
    pub fn check_push(&self, checkout: &TapCheckout, own_branch: Option<&str>) -> Result<()> {
        let to = own_branch.map_or("+HEAD".to_owned(), |name| format!("+HEAD:refs/heads/{name}"));
        self.ask(checkout.top(), &["push", "--quiet", "--dry-run", self.name_in(checkout), &to])
            .map(drop)
    }

    /// Whether a branch makes the change of the checkout's last commit, from the same files.
    pub fn has_change(&self, checkout: &TapCheckout, branch: &str) -> Result<bool> {
        let dir = checkout.top();
        let changed = git(
            dir,
            &["diff-tree", "--root", "-r", "-z", "--no-commit-id", "--name-only", "HEAD"],
        )?;
        let are_alike = |theirs: &str, ours: &str| {
            let mut compare = vec!["diff", "--quiet", theirs, ours, "--"];
            compare.extend(changed.split_terminator('\0'));
            git_online(dir, &compare).is_ok()
        };
        let branch = format!("refs/heads/{branch}");
        let fetch = ["fetch", "--quiet", "--depth=2", self.name_in(checkout), &branch];
        Ok(git_online(dir, &fetch).is_ok()
            && are_alike("FETCH_HEAD", "HEAD")
            && are_alike("FETCH_HEAD^", "HEAD^"))
    }

    /// Pushes to a branch of crossdock's own, whatever that held.
    pub fn push_branch(
        &self,
        checkout: &TapCheckout,
        branch: &str,
        options: &[String],
    ) -> Result<()> {
        let to = format!("+HEAD:refs/heads/{branch}");
        let mut args = vec!["push", "--quiet"];
        args.extend(options.iter().flat_map(|option| ["--push-option", option]));
        args.extend([self.name_in(checkout), &to]);
        self.ask(checkout.top(), &args).map(drop)
    }

    pub fn delete_branch(&self, checkout: &TapCheckout, branch: &str) -> Result<()> {
        let none = format!(":refs/heads/{branch}");
        self.ask(checkout.top(), &["push", "--quiet", self.name_in(checkout), &none]).map(drop)
    }
}

impl TapCheckout {
    pub fn top(&self) -> &Path {
        self.dir.path()
    }

    /// The committed files in a folder.
    pub fn files_in(&self, folder: &str) -> Result<Vec<String>> {
        let listed = git(self.top(), &["ls-files", "-z", "--", &format!(":(literal){folder}/")])?;
        Ok(listed.split_terminator('\0').map(String::from).collect())
    }

    /// The texts that a file has had, newest first.
    pub fn earlier_texts(&self, path: &str) -> Result<Vec<String>> {
        let dir = self.top();
        if git(dir, &["rev-parse", "--is-shallow-repository"])?.trim() == "true" {
            self.remote.ask(dir, &["fetch", "--quiet", "--unshallow"])?;
        }
        let commits = git(dir, &["rev-list", MOST_COMMITS, "HEAD", "--", path])?;
        // A commit that removed it has none.
        let text = |commit: &str| git(dir, &["cat-file", "blob", &format!("{commit}:{path}")]).ok();
        Ok(commits.lines().filter_map(text).collect())
    }

    pub fn read(&self, path: &str) -> Result<Option<String>> {
        let file = self.dir.path().join(path);
        let mut inside = file.ancestors().take_while(|part| *part != self.dir.path());
        ensure!(
            !inside.any(Path::is_symlink),
            "{path} in {} is behind a link; name its real `folder`",
            self.remote
        );
        let text = file.exists().then(|| DOCUMENT.read_text(&file)).transpose()?;
        Ok(text.map(|text| text.replace("\r\n", "\n")))
    }

    /// A file without a text is removed.
    pub fn commit(
        &self,
        changes: &[(String, Option<String>)],
        message: &str,
        author: Option<&str>,
    ) -> Result<()> {
        let git = |args: &[&str]| git(self.dir.path(), args);
        for (path, text) in changes {
            match text {
                Some(text) => files::write(&self.dir.path().join(path), text)
                    .and_then(|()| git(&["add", "--force", "--", path]))?,
                None => git(&["rm", "--quiet", "--ignore-unmatch", "--", path])?,
            };
        }
        // An author is the committer too, so that this machine's user is not made public.
        if let Some((name, address)) = author.and_then(|it| it.strip_suffix('>')?.split_once(" <"))
        {
            git(&["config", "committer.name", name])?;
            git(&["config", "committer.email", address])?;
        }
        // A CI machine seldom has an author set.
        for (key, default) in [("user.name", "crossdock"), ("user.email", "crossdock@localhost")] {
            git(&["config", key]).or_else(|_| git(&["config", key, default]))?;
        }
        let author = author.into_iter().flat_map(|it| ["--author", it]);
        git(&Vec::from_iter(["commit", "--quiet", "--message", message].into_iter().chain(author)))
            .map(drop)
    }
}
