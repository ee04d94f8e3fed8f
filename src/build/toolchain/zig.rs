//! zig, the C compiler and linker for every target, at one version in crossdock's own cache.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

pub use super::wheel::VERSION;
use super::{Need, user_cache, wheel};
use crate::support::files;
use crate::support::secrets::shell_word;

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

    /// The folder of the C runtimes that zig has compiled.
    pub fn runtimes(&self) -> PathBuf {
        self.cache.join(format!("zig-{VERSION}-cache"))
    }

    /// What a build needs in its environment to use this zig. zig goes by file times to reuse what it
    /// has compiled or linked, so that goes to `scratch`, which must be empty when the build starts.
    pub fn env(&self, scratch: &Path) -> BTreeMap<String, String> {
        let runtimes = self.runtimes();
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

    fn by_hand(&self) -> String {
        let home = shell_word(&self.home().display().to_string());
        format!("python3 -m pip install --no-deps --target {home} ziglang=={VERSION}")
    }

    pub(super) fn need(&self) -> Need {
        let present = self.program().is_file();
        Need {
            what: format!("zig {VERSION}"),
            present,
            fix: (!present).then(|| self.by_hand()),
            automatic: wheel::exists(),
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
        let fetch = || wheel::unpack_into(&unfinished);
        super::install(&format!("zig {VERSION}"), fetch, &self.by_hand(), allowed)?;
        files::reset_dir(&self.home())?;
        fs_err::remove_dir(self.home())?;
        Ok(fs_err::rename(unfinished, self.home())?)
    }
}
