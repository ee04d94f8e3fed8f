//! A Wine prefix of crossdock's own, so that a smoke test never touches the user's.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result};

use super::dll::forwarding_dll;
use crate::support::process::Invocation;
use crate::support::{files, ui};

/// Making a prefix copies a whole Windows folder.
const BOOT_TIMEOUT: Duration = Duration::from_secs(10 * 60);

pub struct Wine {
    pub program: PathBuf,
    server: PathBuf,
    prefix: PathBuf,
    /// The prefix has one user profile, so it serves one smoke test at a time.
    _lock: std::fs::File,
}

impl Wine {
    /// None where Wine is not installed.
    pub fn start() -> Result<Option<Self>> {
        let program = which::which("wine").or_else(|_| which::which("wine64"));
        let (Ok(program), Ok(server)) = (program, which::which("wineserver")) else {
            return Ok(None);
        };
        let dir = crate::build::toolchain::user_cache()?;
        let prefix = dir.join("wine");
        fs_err::create_dir_all(&prefix)?;
        let wine =
            Self { program, server, prefix, _lock: files::lock(&dir.join("wine.lock"), "Wine")? };
        let ready = wine.prefix.join(".crossdock-ready");
        if !ready.exists() {
            ui::say("Preparing", format_args!("Wine in {}", wine.prefix.display()));
            wine.control("-k");
            files::reset_dir(&wine.prefix)?;
        }
        // Without this each program would start Wine's services anew, and wait for them to end.
        wine.control("-p120");
        let mut boot = Invocation::new(
            &dir,
            [wine.program.display().to_string(), "cmd".into(), "/c".into(), "exit".into()],
        );
        (boot.env, boot.timeout) = (wine.env(), BOOT_TIMEOUT);
        boot.run().context("Wine does not start")?;
        // Rust's and Go's runtimes need this library, which Wine 8.0 lacks.
        let library = wine.prefix.join("drive_c/windows/system32/bcryptprimitives.dll");
        if !library.exists() {
            files::write(
                &library,
                forwarding_dll("bcryptprimitives.dll", "ProcessPrng", "advapi32.SystemFunction036"),
            )?;
        }
        files::write(&ready, "")?;
        Ok(Some(wine))
    }

    pub fn env(&self) -> BTreeMap<String, String> {
        let prefix = self.prefix.display().to_string();
        let env = [
            ("WINEPREFIX", prefix.as_str()),
            // A missing DLL is the one thing that Wine must still report.
            ("WINEDEBUG", "-all,err+module"),
            // No offer to download Mono or Gecko, no menu entries, no debugger window on a crash.
            ("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe,winedbg.exe="),
            ("DISPLAY", ""),
        ];
        env.map(|(name, value)| (name.to_owned(), value.to_owned())).into()
    }

    /// Makes `home` the Windows user's profile, which Wine takes from no variable.
    #[cfg(unix)]
    pub fn set_home(&self, home: &Path) -> Result<()> {
        for user in fs_err::read_dir(self.prefix.join("drive_c/users"))? {
            let profile = user?.path();
            if !profile.ends_with("Public") {
                // This removes a link, never what it points to.
                fs_err::remove_dir_all(&profile)?;
                fs_err::os::unix::fs::symlink(home, &profile)?;
            }
        }
        ["Temp", "AppData/Local/Temp", "AppData/Roaming"]
            .iter()
            .try_for_each(|dir| Ok(fs_err::create_dir_all(home.join(dir))?))
    }

    #[cfg(not(unix))]
    pub fn set_home(&self, _: &Path) -> Result<()> {
        anyhow::bail!("Wine does not run on Windows")
    }

    /// Tells this prefix's server. It fails only where there is nothing to do.
    fn control(&self, flag: &str) {
        let mut command = Command::new(&self.server);
        command
            .arg(flag)
            .envs(self.env())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let _ = command.status();
    }
}

impl Drop for Wine {
    fn drop(&mut self) {
        self.control("-k");
        // The next boot needs a real profile, and the last one is about to be deleted.
        let _ = self.set_home(&self.prefix.join("profile"));
    }
}
