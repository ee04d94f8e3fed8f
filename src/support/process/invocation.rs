//! A command as data, and the errors that say how to repeat it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Serialize;

use super::{DEFAULT_TIMEOUT, Finished, run};
use crate::support::files::shown;
use crate::support::secrets::shell_word;
use crate::support::text::join;
use crate::support::variables::environment;

/// Of an answer that is read whole, such as `go list`'s.
const LONGEST_ANSWER: usize = 256 << 20;

/// A command as data, so that it can be planned, hashed and shown.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub dir: PathBuf,
    pub env: BTreeMap<String, String>,
    /// Those of crossdock's own variables that it doesn't get.
    #[serde(skip)]
    pub withheld: BTreeSet<String>,
    #[serde(skip)]
    pub timeout: Duration,
}

impl Invocation {
    pub fn new<S: Into<String>>(dir: &Path, argv: impl IntoIterator<Item = S>) -> Self {
        let argv = argv.into_iter().map(Into::into).collect();
        let (env, withheld) = Default::default();
        Self { argv, dir: dir.to_owned(), env, withheld, timeout: DEFAULT_TIMEOUT }
    }

    /// A call that learns nothing of this machine or its user. It gets none of crossdock's
    /// variables, and `home` is both its working folder and its home.
    pub fn isolated<S: Into<String>>(home: &Path, argv: impl IntoIterator<Item = S>) -> Self {
        let mut call = Self::new(home, argv);
        call.isolate(home);
        call
    }

    /// Withholds crossdock's variables, and gives the call a home unless its own `env` has one.
    pub fn isolate(&mut self, home: &Path) {
        self.withheld = environment().map(|(name, _)| name).collect();
        // Windows' own libraries need it.
        self.withheld.retain(|name| !name.eq_ignore_ascii_case("SystemRoot"));
        for name in ["HOME", "USERPROFILE"] {
            self.env.entry(name.into()).or_insert(home.display().to_string());
        }
    }

    /// The PATH that the command gets.
    pub fn path(&self) -> Option<OsString> {
        self.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"))
    }

    pub fn command(&self) -> Result<Command> {
        let (program, args) = self.argv.split_first().context("the command is empty")?;
        let program = which::which_in(program, self.path(), &self.dir).map_err(|_| {
            anyhow!("cannot run `{program}`: it is not installed, not on PATH or not executable")
        })?;
        let mut command = Command::new(program);
        self.withheld.iter().for_each(|name| _ = command.env_remove(name));
        command.args(args).current_dir(&self.dir).envs(&self.env);
        Ok(command)
    }

    /// The program and its arguments, quoted for a shell.
    pub fn words(&self) -> String {
        join(self.argv.iter().map(|word| shell_word(word)), " ")
    }

    /// A shell line that repeats it.
    pub fn shell_line(&self) -> String {
        let env = self.env.iter().map(|(name, value)| format!("{name}={} ", shell_word(value)));
        format!("cd {} && {}{}", shell_word(&shown(&self.dir)), join(env, ""), self.words())
    }

    /// Runs it, and returns what it printed. A failure shows that, and how to repeat it.
    pub fn run(&self) -> Result<String> {
        self.check(run(self.command()?, self.timeout, &mut |_| false)?)
    }

    /// Runs it, and returns all of its standard output.
    pub fn read(&self) -> Result<String> {
        let mut stdout = String::new();
        let finished = run(self.command()?, self.timeout, &mut |line| {
            if stdout.len() <= LONGEST_ANSWER {
                stdout += line;
            }
            true
        })?;
        ensure!(stdout.len() <= LONGEST_ANSWER, "`{}` printed over 256 MiB", self.words());
        self.check(finished).map(|_| stdout)
    }

    pub fn check(&self, finished: Finished) -> Result<String> {
        self.check_as(self.argv.first().map_or("", String::as_str), finished)
    }

    /// Turns a failure into an error that calls the program `program`.
    pub fn check_as(&self, program: &str, finished: Finished) -> Result<String> {
        let how = match finished.status {
            Some(status) if status.success() => return Ok(finished.output),
            Some(status) => format!("failed ({status})"),
            None => format!("was stopped at its `timeout` of {:?}", self.timeout),
        };
        bail!("`{program}` {how}\n{}\nto repeat: {}", finished.output.trim_end(), self.shell_line())
    }
}
