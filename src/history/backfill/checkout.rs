//! A second checkout of the repository, in which old tags are built one after another.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::support::git::{borrow, git};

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
            git(
                &self.top,
                &["submodule", "update", "--quiet", "--init", "--recursive", "--force"],
            )?;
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
        crate::support::files::reset_dir(&dir)?;
        Ok(dir)
    }

    /// Puts today's choice of Rust in place of the tag's. Go takes the newer of the installed one
    /// and the module's by itself.
    pub fn use_current_toolchain(&self) -> Result<()> {
        let listed = git(&self.top, &["ls-files", "-z"])? + &git(&self.today, &["ls-files", "-z"])?;
        let is_pin = |name: &&str| TOOLCHAIN_FILES.iter().any(|pin| Path::new(name).ends_with(pin));
        for name in listed.split_terminator('\0').filter(is_pin) {
            let (old, new) = (self.top.join(name), self.today.join(name));
            if new.is_file() {
                crate::support::files::write(&old, fs_err::read(new)?)?;
            } else if old.is_file() {
                fs_err::remove_file(old)?;
            }
        }
        Ok(())
    }
}
