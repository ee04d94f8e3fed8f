//! A child and all that it starts, as a group that ends on Ctrl-C and when crossdock is killed.

use std::collections::BTreeSet;
use std::process::{Child, Command};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use super::locked;

/// How long a child has between being asked to stop and being killed.
pub const GRACE: Duration = Duration::from_secs(2);

static CHILDREN: Mutex<BTreeSet<u32>> = Mutex::new(BTreeSet::new());
static INTERRUPTED: AtomicBool = AtomicBool::new(false);

pub struct Group {
    id: u32,
    guard: Option<Child>,
}

impl Group {
    pub fn spawn(command: &mut Command) -> Result<(Self, Child)> {
        let guard = guard(command)?;
        let mut children = locked(&CHILDREN);
        check_interrupted()?;
        let child =
            command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?;
        let id = guard.as_ref().unwrap_or(&child).id();
        children.insert(id);
        Ok((Self { id, guard }, child))
    }

    pub fn kill(&self) {
        signal(self.id, true);
    }

    /// Leaves alone whatever still runs, such as a server that a hook started. Returns the guard's
    /// reason, if it was the guard that ended the group.
    pub fn release(self) -> Vec<u8> {
        locked(&CHILDREN).remove(&self.id);
        let Some(mut guard) = self.guard else { return Vec::new() };
        // Reaped before its input closes, which it would take for crossdock's death.
        let _input = guard.stdin.take();
        let _ = guard.kill();
        guard.wait_with_output().map(|output| output.stdout).unwrap_or_default()
    }
}

/// Starts the process that leads `command`'s group. It waits on a pipe that only crossdock holds,
/// and so notices even a SIGKILL; a compiler left running would write into the next run's files.
/// It also ends a group that the system has stopped for using the terminal, as nothing would wake it.
#[cfg(unix)]
fn guard(command: &mut Command) -> Result<Option<Child>> {
    use std::io::Read;
    use std::os::unix::process::CommandExt;
    use std::process::Stdio;

    const SCRIPT: &str = "trap '' HUP INT TERM PIPE; trap 'echo \"$0\"; kill -9 0' TTIN TTOU
        echo; read _; kill -9 0";
    const PROMPTED: &str = "it waited for an answer from the terminal, and commands get none; \
        give it its password through a variable or an agent";
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", SCRIPT, PROMPTED]).env_clear().process_group(0);
    shell.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut guard = shell.spawn().context("cannot run /bin/sh")?;
    // Its first line says that the traps are set.
    guard.stdout.iter_mut().try_for_each(|said| said.read_exact(&mut [0]))?;
    command.process_group(guard.id() as libc::pid_t);
    Ok(Some(guard))
}

#[cfg(not(unix))]
fn guard(_: &mut Command) -> Result<Option<Child>> {
    Ok(None)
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
        let mut signals = signal_hook::iterator::Signals::new([libc::SIGINT, libc::SIGTERM])?;
        // SAFETY: with no new action, sigaction only fills in the present one.
        let is_under_nohup = unsafe {
            let mut present: libc::sigaction = std::mem::zeroed();
            libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut present);
            present.sa_sigaction == libc::SIG_IGN
        };
        if !is_under_nohup {
            signals.add_signal(libc::SIGHUP)?;
        }
        std::thread::spawn(move || signals.forever().for_each(|_| stop()));
    }
    #[cfg(windows)]
    ctrlc::set_handler(stop)?;
    Ok(())
}

#[cfg(unix)]
fn signal(group: u32, kill: bool) {
    // SAFETY: killpg only sends a signal, here to a group that `Group::spawn` made.
    unsafe { libc::killpg(group as libc::pid_t, if kill { libc::SIGKILL } else { libc::SIGTERM }) };
}

#[cfg(not(unix))]
fn signal(id: u32, _kill: bool) {
    let _ = Command::new("taskkill").args(["/F", "/T", "/PID", &id.to_string()]).output();
}
