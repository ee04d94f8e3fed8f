//! The process that follows a watched program with ptrace.
//!
//! It is not the program's parent, so the program's id, status and signals are what they would be
//! without it. A seccomp filter stops the program only at the calls that matter. No process gets
//! rid of that filter, and without a tracer those calls would fail. So after the program has ended
//! and the log is written, the tracer stays for as long as any server that the program started.

use std::collections::HashMap;
use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::os::fd::AsRawFd;

use anyhow::{Result, ensure};
use libc::{c_int, pid_t};

use super::calls::{self, SystemCall};
use super::notes::JobNotes;
use super::table;
use crate::support::watch::{FileAccess, FileWatch, Sight};

const OPTIONS: c_int = libc::PTRACE_O_TRACESECCOMP
    | libc::PTRACE_O_EXITKILL
    | libc::PTRACE_O_TRACEFORK
    | libc::PTRACE_O_TRACEVFORK
    | libc::PTRACE_O_TRACECLONE
    | libc::PTRACE_O_TRACEEXEC;
/// Linux has this request since 5.3.
const GET_SYSCALL_INFO: c_int = 0x420e;

/// The start of the kernel's `ptrace_syscall_info`, which the libc crate lacks for musl.
#[derive(Default)]
#[repr(C)]
struct SyscallInfo {
    kind: u8,
    arch: u32,
    instruction_pointer: u64,
    stack_pointer: u64,
    number: u64,
    args: [u64; 6],
}

/// Starts a tracer of this process. Where the system allows none, the process runs on untraced.
pub fn attach(watch: &FileWatch) -> Result<()> {
    let log = File::options().write(true).open(&watch.log)?;
    log.lock()?;
    let root = std::process::id() as pid_t;
    let (mut answer, answer_writer) = std::io::pipe()?;
    // SAFETY: no other thread exists, so the children may do all that their parent could. They
    // leave through `_exit`.
    unsafe {
        // Ubuntu's Yama lets only a process's ancestors trace it, unless it names others.
        libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY);
        let child = libc::fork();
        if child == 0 {
            // A grandchild, since the program might wait for all of its children.
            if libc::fork() == 0 {
                let _ = trace(watch, root, log, answer_writer);
            }
            libc::_exit(0);
        }
        drop(answer_writer);
        if child > 0 {
            libc::waitpid(child, std::ptr::null_mut(), 0);
        }
    }
    let is_traced = answer.read_exact(&mut [0]).is_ok();
    let mut steps = table::filter();
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    // SAFETY: `filter` has the length and address of `steps`, which outlives the call.
    unsafe {
        let on = 1 as libc::c_ulong;
        let none = 0 as libc::c_ulong;
        libc::prctl(libc::PR_SET_PTRACER, none);
        if is_traced && libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, none, none, none) == 0 {
            // Without this flag, older kernels slow a filtered process to guard against Spectre.
            let flags = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
            libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &filter);
        }
    }
    Ok(())
}

/// Writes a byte to `answer` once `root` is traced.
fn trace(watch: &FileWatch, root: pid_t, log: File, mut answer: std::io::PipeWriter) -> Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    // SAFETY: the descriptors are open. Whoever reads the program's output must not wait for this
    // process, and a signal to the program's group must not end it.
    unsafe {
        (0..3).for_each(|standard| _ = libc::dup2(null.as_raw_fd(), standard));
        libc::setsid();
    }
    std::env::set_current_dir("/")?;
    // All that can fail for want of rights or of a new kernel is tried while `root` has no filter.
    request(libc::PTRACE_SEIZE, root, 0, 0)?;
    request(libc::PTRACE_INTERRUPT, root, 0, 0)?;
    let (_, mut status) = wait()?;
    syscall_info(root)?;
    ensure!(calls::can_read(root), "its memory can't be read");
    request(libc::PTRACE_SETOPTIONS, root, 0, OPTIONS as usize)?;
    answer.write_all(&[1])?;

    let mut tracer = Tracer::new(watch, root);
    let mut pid = root;
    while libc::WIFSTOPPED(status) || pid != root {
        tracer.handle(pid, status);
        (pid, status) = wait()?;
    }
    // Whether or not the log can be written, the servers must be served.
    let _ = serde_json::to_writer(BufWriter::new(log), &tracer.finish());
    loop {
        tracer.handle(pid, status);
        (pid, status) = wait()?;
    }
}

/// The next traced process that has stopped or ended, and its status. Fails if none is left.
fn wait() -> Result<(pid_t, c_int)> {
    let mut status = 0;
    // SAFETY: `status` is a place for an int.
    let pid = unsafe { libc::waitpid(-1, &raw mut status, libc::__WALL) };
    ensure!(pid > 0, "nothing is left to trace");
    Ok((pid, status))
}

/// A traced process or thread.
#[derive(Clone, Default)]
struct Tracee {
    /// An index into `JobNotes::jobs`. None for the build tool, and its helpers that are no job.
    job: Option<usize>,
    /// The name of its executable.
    program: String,
}

enum TraceState {
    /// No call has been stopped at yet. It stays so if the filter could not be set.
    Starting,
    Watching,
    /// A process was about to do what it can't under a tracer, so all are killed.
    Hindered,
    /// The program has ended, and what it left running is no longer noted.
    Serving,
}

struct Tracer<'a> {
    watch: &'a FileWatch,
    state: TraceState,
    notes: JobNotes<'a>,
    tracees: HashMap<pid_t, Tracee>,
    /// New processes that stopped before their parent reported them, with their status. They wait
    /// until it is known which job they belong to.
    early: HashMap<pid_t, c_int>,
}

impl<'a> Tracer<'a> {
    fn new(watch: &'a FileWatch, root: pid_t) -> Self {
        let mut notes = JobNotes::new(watch);
        let job = watch.job_variables.is_empty().then(|| notes.begin_job(root, Default::default()));
        let tracees = [(root, Tracee { job, program: String::new() })].into();
        Self { watch, state: TraceState::Starting, notes, tracees, early: HashMap::new() }
    }

    fn finish(&mut self) -> Sight {
        match std::mem::replace(&mut self.state, TraceState::Serving) {
            TraceState::Watching => Sight::Jobs(self.notes.take_jobs()),
            TraceState::Hindered => Sight::Hindered,
            TraceState::Starting | TraceState::Serving => Sight::Nothing,
        }
    }

    /// A request fails only for a process that has just been killed, which the next wait reports.
    fn handle(&mut self, pid: pid_t, status: c_int) {
        if !libc::WIFSTOPPED(status) {
            return self.ended(pid);
        }
        if !self.tracees.contains_key(&pid) {
            self.early.insert(pid, status);
            return self.adopt_orphans();
        }
        let signal = libc::WSTOPSIG(status);
        let mut delivered = 0;
        match status >> 16 {
            0 => delivered = signal,
            libc::PTRACE_EVENT_SECCOMP => self.at_system_call(pid),
            libc::PTRACE_EVENT_FORK | libc::PTRACE_EVENT_VFORK | libc::PTRACE_EVENT_CLONE => {
                self.has_started_another(pid);
            }
            libc::PTRACE_EVENT_EXEC => self.has_new_program(pid),
            // It was stopped as by Ctrl-Z, and stays so until it is continued.
            libc::PTRACE_EVENT_STOP if signal != libc::SIGTRAP => {
                let _ = request(libc::PTRACE_LISTEN, pid, 0, 0);
                return;
            }
            _ => {}
        }
        if matches!(self.state, TraceState::Hindered) {
            // SAFETY: this only sends signals, to processes that are traced and so not yet reaped.
            self.tracees.keys().for_each(|pid| _ = unsafe { libc::kill(*pid, libc::SIGKILL) });
        }
        let _ = request(libc::PTRACE_CONT, pid, 0, delivered as usize);
    }

    fn ended(&mut self, pid: pid_t) {
        self.tracees.remove(&pid);
        self.early.remove(&pid);
        self.adopt_orphans();
    }

    /// A parent that is killed never reports its new child, which would wait for ever.
    fn adopt_orphans(&mut self) {
        for child in Vec::from_iter(self.early.keys().copied()) {
            let about =
                std::fs::read_to_string(format!("/proc/{child}/status")).unwrap_or_default();
            let fields = about.lines().filter_map(|line| line.split_once(":\t"));
            let mut kin = fields.filter(|(name, _)| ["PPid", "Tgid"].contains(name));
            let is_traced = |id: &str| id.parse().is_ok_and(|id| self.tracees.contains_key(&id));
            if !kin.any(|(_, id)| is_traced(id)) {
                for job in &mut self.notes.jobs {
                    job.unseen.get_or_insert_with(|| "one of its processes was killed".into());
                }
                self.admit(child, Tracee::default());
            }
        }
    }

    fn has_started_another(&mut self, parent: pid_t) {
        if let Some(child) = event_message(parent) {
            self.admit(child, self.tracees[&parent].clone());
        }
    }

    fn admit(&mut self, pid: pid_t, tracee: Tracee) {
        self.tracees.insert(pid, tracee);
        if let Some(status) = self.early.remove(&pid) {
            self.handle(pid, status);
        }
    }

    fn has_new_program(&mut self, pid: pid_t) {
        let executable = std::fs::read_link(format!("/proc/{pid}/exe")).unwrap_or_default();
        let program = executable.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let mut job = self.tracees[&pid].job;
        let names = &self.watch.job_variables;
        if let (None, Some(first)) = (job, names.first()) {
            let variables = calls::variables(pid, names);
            if variables.contains_key(first) {
                job = Some(self.notes.begin_job(pid, variables));
            }
        }
        // The kernel opens a script's interpreter without a system call.
        if let Some(job) = job
            && executable.starts_with(&self.notes.real_top)
            && matches!(self.state, TraceState::Watching)
        {
            self.notes.add(job, &program, FileAccess::Run, executable);
        }
        // A thread that starts a program takes its process's id, and its own is not heard of again.
        if let Some(former) = event_message(pid) {
            self.tracees.remove(&former);
        }
        self.tracees.insert(pid, Tracee { job, program });
    }

    fn at_system_call(&mut self, pid: pid_t) {
        match self.state {
            TraceState::Starting | TraceState::Watching => self.state = TraceState::Watching,
            TraceState::Hindered | TraceState::Serving => return,
        }
        let Ok(info) = syscall_info(pid) else { return };
        let tracee = &self.tracees[&pid];
        match (calls::decode(pid, info.arch, info.number, info.args), tracee.job) {
            (SystemCall::NeedsNoTracer, _) => self.state = TraceState::Hindered,
            (SystemCall::Files(files), Some(job)) => {
                for (access, path) in files {
                    self.notes.add(job, &tracee.program, access, path);
                }
            }
            (SystemCall::Hides(why), Some(job)) => {
                let unseen = &mut self.notes.jobs[job].unseen;
                unseen.get_or_insert_with(|| format!("`{}` {why}", tracee.program));
            }
            _ => {}
        }
    }
}

fn syscall_info(pid: pid_t) -> std::io::Result<SyscallInfo> {
    let mut info = SyscallInfo::default();
    request(GET_SYSCALL_INFO, pid, size_of::<SyscallInfo>(), &raw mut info as usize)?;
    Ok(info)
}

/// The id of the other process that the present stop is about.
fn event_message(pid: pid_t) -> Option<pid_t> {
    let mut other: libc::c_ulong = 0;
    request(libc::PTRACE_GETEVENTMSG, pid, 0, &raw mut other as usize).ok()?;
    Some(other as pid_t)
}

/// Each C library has its own type for `what`.
fn request(what: impl Into<i64>, pid: pid_t, address: usize, data: usize) -> std::io::Result<()> {
    // SAFETY: where a request writes to `data`, its caller passes a place of the size that it writes.
    match unsafe { libc::ptrace(what.into() as _, pid, address, data) } {
        -1 => Err(std::io::Error::last_os_error()),
        _ => Ok(()),
    }
}
