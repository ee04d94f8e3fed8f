//! Watches which files a program, and all that it starts, reads and writes.
//!
//! On Linux a tracer sees every system call that names a file. Other systems offer nothing like
//! it without special rights, so there a watch sees nothing, and its caller must assume the worst.

#[cfg(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64")))]
mod linux;
#[cfg(not(all(target_os = "linux", any(target_arch = "x86_64", target_arch = "aarch64"))))]
mod linux {
    pub fn attach(_: &super::FileWatch) -> anyhow::Result<()> {
        Ok(())
    }
}

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::support::process::{self, Invocation};
use crate::support::variables::variable;

/// The first argument with which crossdock runs itself to start a watched program.
pub const SUBCOMMAND: &str = "__watch";

/// What to watch, and where to write the result.
#[derive(Clone, Serialize, Deserialize)]
pub struct FileWatch {
    /// Every use of a path in this folder is noted. Elsewhere, only files that are opened or run are.
    pub top: PathBuf,
    /// Nothing in these folders is noted.
    pub skipped: Vec<PathBuf>,
    /// Of those, the one that jobs write in. A link that they make there is followed.
    pub scratch: PathBuf,
    /// Tells apart the jobs of a build tool, whose own doings are then not noted. A program that is
    /// started with the first of these variables begins a job, which keeps the values of them all.
    /// Without any, all the processes are one job.
    pub job_variables: Vec<String>,
    pub log: PathBuf,
}

/// What a watch saw.
#[derive(Serialize, Deserialize)]
pub enum Sight {
    Jobs(Vec<WatchedJob>),
    /// The program ran unwatched.
    Nothing,
    /// It was about to run something that can't work under a tracer, such as sudo or a debugger.
    /// It was killed there, and must be run again without a watch.
    Hindered,
}

/// One process, and all that it started.
#[derive(Default, Serialize, Deserialize)]
pub struct WatchedJob {
    pub pid: u32,
    pub variables: BTreeMap<String, String>,
    /// In the order in which they happened, each only the first time.
    pub uses: Vec<FileUse>,
    /// What it made in `FileWatch::scratch`, and is still there.
    pub made_in_scratch: BTreeSet<PathBuf>,
    /// The folders outside `FileWatch::top` that it wrote in, by the name of the program that did.
    pub workplaces: BTreeMap<String, BTreeSet<PathBuf>>,
    /// Why it may have read more, such as that it had a server do its work.
    pub unseen: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct FileUse {
    pub access: FileAccess,
    /// Absolute, and otherwise as the program wrote it.
    pub path: PathBuf,
    /// The same path with its links followed.
    pub real: PathBuf,
    /// What was there just before. None if nothing was.
    pub found: Option<FoundFile>,
    /// The name of the executable that did it.
    pub program: String,
    /// How often it did so.
    pub times: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum FileAccess {
    /// Asked whether it is there, or about its size, mode or time.
    Probe,
    /// Opened a file in a way that keeps its bytes, for reading or to add to them.
    Open,
    /// Read the names in a folder.
    List,
    Run,
    /// Made, changed or removed it. Where the old bytes stay, `Open` comes first.
    Write,
    /// Follows the `Open` and `Write` of a file that is changed in place, as by `>>`.
    Amend,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FoundFile {
    pub is_folder: bool,
    /// When it was last written, renamed or made.
    pub written_at: Duration,
}

impl FileWatch {
    /// False where no program is ever watched.
    pub fn is_on() -> bool {
        let is_off = variable(&["CROSSDOCK_NO_WATCH"]).is_some_and(|value| value != "0");
        cfg!(target_os = "linux") && !is_off
    }

    /// The same command, watched where that can be done.
    pub fn around(&self, command: Command) -> Result<Command> {
        crate::support::files::write(&self.log, "")?;
        if !Self::is_on() {
            return Ok(command);
        }
        let mut watched = Command::new(std::env::current_exe()?);
        watched.arg(SUBCOMMAND).arg(serde_json::to_string(self)?);
        watched.arg(command.get_program()).args(command.get_args());
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => watched.env(name, value),
                None => watched.env_remove(name),
            };
        }
        if let Some(dir) = command.get_current_dir() {
            watched.current_dir(dir);
        }
        Ok(watched)
    }

    /// Runs a command of one job. Returns what it printed, or its failure, and what was seen.
    pub fn run(&self, call: &Invocation) -> Result<(Result<String>, Sight)> {
        let finished = process::run(self.around(call.command()?)?, call.timeout, &mut |_| false)?;
        Ok((call.check(finished), self.sight()?))
    }

    /// Call once the command has ended.
    pub fn sight(&self) -> Result<Sight> {
        let log = fs_err::File::open(&self.log)?.into_file();
        // The tracer holds this lock until it has written the log.
        log.lock()?;
        Ok(serde_json::from_reader(std::io::BufReader::new(log)).unwrap_or(Sight::Nothing))
    }
}

/// What crossdock does as `SUBCOMMAND`: starts the tracer, and returns the command to become.
/// Call it before any thread starts.
pub fn begin(mut args: impl Iterator<Item = OsString>) -> Result<Command> {
    let settings = args.next().context("no settings are given")?;
    let watch: FileWatch = serde_json::from_slice(settings.as_encoded_bytes())?;
    let mut command = Command::new(args.next().context("no program is named")?);
    command.args(args);
    linux::attach(&watch)?;
    Ok(command)
}
