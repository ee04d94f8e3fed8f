//! A real server, run for the length of a test.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

/// Ports that nothing listens on. They lie below those that the system gives to connections, so
/// they stay free until the server has started.
pub fn free_ports<const N: usize>() -> [u16; N] {
    let mut free =
        (0..).filter_map(|_| TcpListener::bind(("127.0.0.1", fastrand::u16(10_000..32_000))).ok());
    let held: [TcpListener; N] = std::array::from_fn(|_| free.next().unwrap());
    held.map(|listener| listener.local_addr().unwrap().port())
}

/// A peer's command, with none of the user's settings and `home` as its home.
pub fn isolated(program: &str, home: &Path) -> Command {
    let path = which::which(program).unwrap_or_else(|_| panic!("{program} is not on PATH"));
    let mut command = Command::new(path);
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home);
    command.current_dir(home).stdin(Stdio::null());
    command
}

/// What a command prints; it must succeed.
pub fn printed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} failed:\n{out}{err}");
    out.into()
}

/// Killed when it is dropped.
pub struct Daemon {
    child: Child,
    log: PathBuf,
}

impl Daemon {
    pub fn start(command: &mut Command, dir: &Path) -> Self {
        // A test run that is killed drops nothing.
        #[cfg(target_os = "linux")]
        // SAFETY: prctl is safe to call between fork and exec.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(command, || {
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            });
        }
        let log = dir.join("daemon.log");
        let file = std::fs::File::create(&log).unwrap();
        Self { child: command.stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap(), log }
    }

    pub fn wait_until(&mut self, ready: impl Fn() -> bool) {
        let deadline = Instant::now() + Duration::from_secs(180);
        while !ready() {
            let running = self.child.try_wait().unwrap().is_none() && Instant::now() < deadline;
            assert!(running, "it did not start:\n{}", std::fs::read_to_string(&self.log).unwrap());
            std::thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
