//! A second checkout of the repository, in which old tags are built one after another.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::support::files;
use crate::support::git::{borrow, git, neutral_settings};

const TOOLCHAIN_FILES: [&str; 2] = ["rust-toolchain", "rust-toolchain.toml"];

/// It lies outside the user's, where Cargo and Go would find today's workspace above it. And it is
/// a clone that borrows their objects, so that a killed run leaves nothing in their repository.
pub struct TagCheckout {
    /// The top of the user's checkout.
    pub today: PathBuf,
    pub top: PathBuf,
    temp: tempfile::TempDir,
}

impl TagCheckout {
    pub fn new(today: &Path) -> Result<Self> {
        let temp = tempfile::Builder::new().prefix("crossdock-backfill-").tempdir()?;
        let top = dunce::canonicalize(temp.path())?.join("checkout");
        borrow(today, &top)?;
        // Every new file here is of the build's own making, though an old .gitignore may not list it.
        fs_err::create_dir_all(top.join(".git/info"))?;
        files::write(&top.join(".git/info/exclude"), "*\n")?;
        // Submodules may be named relative to it.
        if let Ok(origin) = git(today, &["config", "--get", "remote.origin.url"]) {
            git(&top, &["config", "remote.origin.url", origin.trim()])?;
        }
        Ok(Self { today: today.to_owned(), top, temp })
    }

    /// Leaves nothing of the last tag, but the compilers' caches.
    pub fn switch(&self, commit: &str) -> Result<()> {
        git(&self.top, &["checkout", "--quiet", "--force", "--detach", commit, "--"])?;
        git(&self.top, &["clean", "--quiet", "-ffdx", "--exclude=/.crossdock"])?;
        if self.top.join(".gitmodules").exists() {
            let update = ["submodule", "update", "--quiet", "--init", "--recursive", "--force"];
            git(&self.top, &Vec::from_iter(neutral_settings().chain(update)))?;
            git(&self.top, &["submodule", "foreach", "--recursive", "git clean --quiet -ffdx"])?;
        }
        Ok(())
    }

    /// The counterpart of a path in the user's checkout.
    pub fn path(&self, today: &Path) -> Result<PathBuf> {
        Ok(self.top.join(today.strip_prefix(&self.today).context("not in the repository")?))
    }

    /// An empty folder for one tag's files.
    pub fn scratch(&self) -> Result<PathBuf> {
        let dir = dunce::canonicalize(self.temp.path())?.join("scratch");
        files::reset_dir(&dir)?;
        Ok(dir)
    }

    /// Puts today's choice of Rust in place of the tag's. Go takes the newer of the installed one
    /// and the module's by itself. Returns the files that may now differ from the tag's.
    pub fn use_current_toolchain(&self) -> Result<Vec<PathBuf>> {
        let listed = git(&self.top, &["ls-files", "-z"])? + &git(&self.today, &["ls-files", "-z"])?;
        let is_pin = |name: &&str| TOOLCHAIN_FILES.iter().any(|pin| Path::new(name).ends_with(pin));
        let mut replaced = Vec::new();
        for name in listed.split_terminator('\0').filter(is_pin) {
            let old = self.top.join(name);
            let new = self.today.join(name);
            replaced.push(old.clone());
            if new.is_file() {
                files::write(&old, fs_err::read(new)?)?;
            } else if old.is_file() {
                fs_err::remove_file(old)?;
            }
        }
        Ok(replaced)
    }
}
