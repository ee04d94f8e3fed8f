//! The libraries of release.lock, for running the programs that were linked against them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::debian::Fetched;
use crate::engine::cache::{Cache, Places};
use crate::facts::work_dir;
use crate::model::config::Config;
use crate::model::debian::Lock;
use crate::model::manifest::Binary;
use crate::model::target::Target;
use crate::model::version::OsVersion;
use crate::support::git;
use crate::support::process::Invocation;

pub struct UnpackedLibraries {
    pub root: PathBuf,
    /// The words that start a program of this machine's own processor with them.
    pub launcher: Vec<String>,
    _dir: TempDir,
}

impl UnpackedLibraries {
    /// None where no program loads any, or nothing says which; the machine's own must then do.
    pub fn new(
        config: Option<&Config>,
        target: &Target,
        binaries: &[&Binary],
    ) -> Result<Option<Self>> {
        let loading = Vec::from_iter(binaries.iter().filter(|binary| binary.debian.is_some()));
        let known = config.and_then(|it| Some((it, it.debian.as_ref()?, it.library_set(target)?)));
        let loader = loading.iter().find_map(|binary| binary.found.interpreter.as_ref());
        let (Some((config, entry, request)), Some(loader), "linux") =
            (known, loader, std::env::consts::OS)
        else {
            return Ok(None);
        };
        let (lock, dir) = (Lock::load(&config.lock_path)?, tempfile::tempdir()?);
        let folder = config.lock_path.parent().unwrap_or(Path::new("."));
        let top = git::top(folder).unwrap_or(folder);
        let cache = Cache::open(Places::new(top, &work_dir(top)?, dir.path()))?;
        let fetched = Fetched::new((entry, &lock), &[&request].into(), (&cache, dir.path()))?;
        let sysroot = fetched.sysroot(&request).context("the libraries were not fetched")?;
        let root = sysroot.dir.clone();

        // Through another loader a program can't find its own file, so this machine's is used if
        // its glibc is new enough.
        let own = Invocation::new(folder, ["getconf", "GNU_LIBC_VERSION"]).read().ok();
        let own =
            own.and_then(|text| text.trim().strip_prefix("glibc ")?.parse::<OsVersion>().ok());
        let is_enough = loading.iter().all(|binary| binary.found.glibc <= own);
        let search = dir.path().join("libraries");
        fs_err::create_dir(&search)?;
        for (name, path) in sysroot.all_libraries(!is_enough)? {
            fs_err::hard_link(path, search.join(name))?;
        }
        let launcher = match is_enough {
            true => vec!["env".into(), format!("LD_LIBRARY_PATH={}", search.display())],
            false => vec![
                format!("{}{loader}", root.display()),
                "--library-path".into(),
                search.display().to_string(),
            ],
        };
        Ok(Some(Self { root, launcher, _dir: dir }))
    }
}
