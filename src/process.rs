//! Running child processes: bounded output, time limits, and stopping them all on Ctrl-C.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use crate::files::shown;
use crate::text::join;

pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(2 * 60 * 60);
/// How much of the start, and of the end, of a child's output is kept.
const KEPT_BYTES: usize = 32 << 10;
const LONGEST_LINE: u64 = 4 << 20;
/// How long a child has between being asked to stop and being killed.
const GRACE: Duration = Duration::from_secs(2);

static CHILDREN: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// Locks a mutex whose data stays valid even if a holder panicked.
pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A command as data, so that it can be planned, hashed and shown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub dir: PathBuf,
    pub env: BTreeMap<String, String>,
    #[serde(skip, default = "default_timeout")]
    pub timeout: Duration,
}

fn default_timeout() -> Duration {
    DEFAULT_TIMEOUT
}

impl Invocation {
    pub fn new<S: Into<String>>(dir: &Path, argv: impl IntoIterator<Item = S>) -> Self {
        let argv = argv.into_iter().map(Into::into).collect();
        Self { argv, dir: dir.to_owned(), env: BTreeMap::new(), timeout: DEFAULT_TIMEOUT }
    }

    pub fn command(&self) -> Result<Command> {
        let (program, args) = self.argv.split_first().context("the command is empty")?;
        let path = self.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
        let program = which::which_in(program, path, &self.dir).map_err(|_| {
            anyhow!("cannot run `{program}`: it is not installed, not on PATH or not executable")
        })?;
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.dir).envs(&self.env);
        Ok(command)
    }

    /// The program and its arguments, quoted for a shell.
    pub fn words(&self) -> String {
        join(self.argv.iter().map(|word| quote(word)), " ")
    }

    /// A shell line that repeats it.
    pub fn shell_line(&self) -> String {
        let env = self.env.iter().map(|(name, value)| format!("{name}={} ", quote(value)));
        format!("cd {} && {}{}", quote(&shown(&self.dir)), join(env, ""), self.words())
    }

    /// Runs it, and returns what it printed. A failure shows that, and how to repeat it.
    pub fn run(&self) -> Result<String> {
        self.check(run(self.command()?, self.timeout, &mut |_| false)?)
    }

    /// Runs it, and returns all of its standard output.
    pub fn read(&self) -> Result<String> {
        let mut stdout = String::new();
        let finished = run(self.command()?, self.timeout, &mut |line| {
            stdout += line;
            true
        })?;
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

/// Secrets are masked first, since quoting could disguise them.
fn quote(word: &str) -> String {
    let word = crate::ui::redact(word);
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=./:,+@".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

pub struct Finished {
    /// None if it ran out of time.
    pub status: Option<ExitStatus>,
    /// The start and end of what it printed.
    pub output: String,
}

/// Runs a child in a process group of its own. `take` sees each line of standard output, and
/// returns true to keep it out of `Finished::output`.
pub fn run(
    mut command: Command,
    timeout: Duration,
    take: &mut dyn FnMut(&str) -> bool,
) -> Result<Finished> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let mut child = {
        let mut children = locked(&CHILDREN);
        check_interrupted()?;
        let child =
            command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?;
        children.insert(child.id());
        child
    };
    let id = child.id();
    let (sender, events) = mpsc::sync_channel(256);
    forward(child.stdout.take(), sender.clone(), Event::Stdout);
    forward(child.stderr.take(), sender.clone(), Event::Stderr);
    std::thread::spawn(move || sender.send(Event::Exit(child.wait())));

    let mut deadline = std::time::Instant::now() + timeout.min(365 * 12 * DEFAULT_TIMEOUT);
    let (mut output, mut status) = (Output::default(), None);
    while let Some(left) = deadline.checked_duration_since(std::time::Instant::now()) {
        match events.recv_timeout(left) {
            Ok(Event::Stdout(line)) if take(&line) => {}
            Ok(Event::Stdout(line) | Event::Stderr(line)) => output.push(line.as_bytes()),
            Ok(Event::Exit(exit)) => {
                status = Some(exit);
                // A daemon that the child started may hold the pipes open for ever.
                deadline = std::time::Instant::now() + GRACE;
            }
            Err(_) => break,
        }
    }
    if status.is_none() {
        signal(id, true);
    }
    locked(&CHILDREN).remove(&id);
    check_interrupted()?;
    Ok(Finished { status: status.transpose()?, output: output.into_text() })
}

enum Event {
    Stdout(String),
    Stderr(String),
    Exit(std::io::Result<ExitStatus>),
}

fn forward(
    pipe: Option<impl Read + Send + 'static>,
    sender: mpsc::SyncSender<Event>,
    event: fn(String) -> Event,
) {
    let Some(pipe) = pipe else { return };
    std::thread::spawn(move || {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while pipe.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|n| n > 0)
            && sender.send(event(String::from_utf8_lossy(&line).into())).is_ok()
        {
            line.clear();
        }
    });
}

#[derive(Default)]
struct Output {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Output {
    fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(KEPT_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(KEPT_BYTES);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    fn into_text(mut self) -> String {
        if self.dropped > 0 {
            self.head.extend(format!("\n[{} bytes left out]\n", self.dropped).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into()
    }
}

pub fn interrupted() -> bool {
    INTERRUPTED.load(Ordering::SeqCst)
}

pub fn check_interrupted() -> Result<()> {
    if interrupted() { bail!("interrupted") } else { Ok(()) }
}

/// Makes Ctrl-C, SIGTERM and SIGHUP stop every child, then crossdock, with status 130.
pub fn stop_children_on_interrupt() -> Result<()> {
    let stop = || {
        INTERRUPTED.store(true, Ordering::SeqCst);
        let children = locked(&CHILDREN).clone();
        children.iter().for_each(|id| signal(*id, false));
        let start = std::time::Instant::now();
        while !locked(&CHILDREN).is_empty() && start.elapsed() < GRACE {
            std::thread::sleep(Duration::from_millis(10));
        }
        children.iter().for_each(|id| signal(*id, true));
        let _ = crate::ui::LIVE.clear();
        crate::ui::error(&anyhow!("interrupted; a rerun continues from here"));
        std::process::exit(130)
    };
    #[cfg(unix)]
    {
        let mut signals =
            signal_hook::iterator::Signals::new([libc::SIGINT, libc::SIGTERM, libc::SIGHUP])?;
        std::thread::spawn(move || signals.forever().for_each(|_| stop()));
    }
    #[cfg(windows)]
    ctrlc::set_handler(stop)?;
    Ok(())
}

#[cfg(unix)]
fn signal(group: u32, kill: bool) {
    // SAFETY: killpg only sends a signal, here to a group that `run` made.
    unsafe { libc::killpg(group as libc::pid_t, if kill { libc::SIGKILL } else { libc::SIGTERM }) };
}

#[cfg(not(unix))]
fn signal(id: u32, _kill: bool) {
    let _ = Command::new("taskkill").args(["/F", "/T", "/PID", &id.to_string()]).output();
}
