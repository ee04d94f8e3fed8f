//! Process groups and signals.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

/// The process that leads a command's group. It waits on a pipe that only crossdock holds, and so
/// notices even a SIGKILL; a compiler left running would write into the next run's files. It also
/// ends a group that the system has stopped for using the terminal, as nothing would wake it.
pub struct Guard(Child);

impl Guard {
    pub fn new(command: &mut Command) -> Result<Self> {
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
        Ok(Self(guard))
    }

    /// The id by which `signal` reaches the child's group.
    pub fn watch(&self, _: &Child) -> u32 {
        self.0.id()
    }

    pub fn release(mut self) -> Vec<u8> {
        // Reaped before its input closes, which it would take for crossdock's death.
        let _input = self.0.stdin.take();
        let _ = self.0.kill();
        self.0.wait_with_output().map(|output| output.stdout).unwrap_or_default()
    }
}

pub fn signal(group: u32, kill: bool) {
    // SAFETY: killpg only sends a signal, here to a group that a `Guard` leads.
    unsafe { libc::killpg(group as libc::pid_t, if kill { libc::SIGKILL } else { libc::SIGTERM }) };
}

pub fn on_interrupt(stop: fn()) -> Result<()> {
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
    Ok(())
}
