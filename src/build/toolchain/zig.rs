//! zig, the C compiler and linker for every target, at one version in crossdock's own cache.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Need, user_cache};
use crate::support::files;
use crate::support::process::Invocation;

pub const VERSION: &str = "0.15.2";

/// What zig is told the time is. It goes into PE headers and `__DATE__`, and no compiler relinks
/// when it changes, so the commit's time would make a rerun differ from a fresh build.
pub const FIXED_TIME: &str = "315532800";

pub struct Zig {
    cache: PathBuf,
}

impl Zig {
    pub(super) fn locate() -> Result<Self> {
        Ok(Self { cache: user_cache()? })
    }

    pub fn home(&self) -> PathBuf {
        self.cache.join(format!("zig-{VERSION}"))
    }

    pub fn program(&self) -> PathBuf {
        self.home().join("ziglang").join(format!("zig{}", std::env::consts::EXE_SUFFIX))
    }

    /// What a build needs in its environment to use this zig. zig goes by file times to reuse what it
    /// has compiled or linked, so that goes to `scratch`, which must be empty when the build starts.
    pub fn env(&self, scratch: &Path) -> BTreeMap<String, String> {
        let runtimes = self.cache.join(format!("zig-{VERSION}-cache"));
        let paths = [
            ("ZIG_GLOBAL_CACHE_DIR", runtimes.clone()),
            ("ZIG_LOCAL_CACHE_DIR", scratch.join("zig")),
            ("CARGO_ZIGBUILD_CACHE_DIR", runtimes),
            ("CARGO_ZIGBUILD_ZIG_COMMAND", self.program()),
        ];
        let paths =
            paths.into_iter().map(|(name, path)| (name.to_owned(), path.display().to_string()));
        paths.chain([("CARGO_ZIGBUILD_ZIG_VERSION".to_owned(), VERSION.to_owned())]).collect()
    }

    fn pip(&self, into: &Path) -> Invocation {
        let python = if cfg!(windows) { "python" } else { "python3" };
        let (package, into) = (format!("ziglang=={VERSION}"), into.display().to_string());
        let argv = [
            python,
            "-m",
            "pip",
            "install",
            "--no-deps",
            "--only-binary=:all:",
            "--target",
            &into,
            &package,
        ];
        Invocation::new(&self.cache, argv)
    }

    fn by_hand(&self) -> String {
        self.pip(&self.home()).words()
    }

    pub(super) fn need(&self) -> Need {
        let present = self.program().is_file();
        let automatic = which::which(&self.pip(&self.cache).argv[0]).is_ok();
        Need {
            what: format!("zig {VERSION}"),
            present,
            fix: (!present).then(|| self.by_hand()),
            automatic,
        }
    }

    pub(super) fn install(&self, allowed: bool) -> Result<()> {
        if self.program().is_file() {
            return Ok(());
        }
        let _lock = super::lock_user_cache("zig.lock", "installing zig")?;
        if self.program().is_file() {
            return Ok(());
        }
        let unfinished = self.cache.join("zig-unfinished");
        files::reset_dir(&unfinished)?;
        super::install(
            &format!("zig {VERSION}"),
            &self.pip(&unfinished),
            &self.by_hand(),
            allowed,
        )?;
        files::reset_dir(&self.home())?;
        fs_err::remove_dir(self.home())?;
        Ok(fs_err::rename(unfinished, self.home())?)
    }
}
