//! The system calls at which a traced process stops, and the filter that lets all others pass.

use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W};
use libc::{c_long, sock_filter};

use crate::support::watch::FileAccess::{self, Open, Probe, Write};

/// The kernel's name for the calling convention whose numbers are used here.
pub const OWN_ARCH: u32 = if cfg!(target_arch = "x86_64") { 0xc000_003e } else { 0xc000_00b7 };

/// Which of a call's arguments give a path.
#[derive(Clone, Copy)]
pub struct PathArgument {
    /// The descriptor of the folder that it starts at. None for the working directory.
    pub folder: Option<usize>,
    pub text: usize,
}

#[derive(Clone, Copy)]
pub enum CallShape {
    Uses(&'static [(FileAccess, PathArgument)]),
    /// Its flags follow the path.
    Opens(PathArgument),
    /// The address of its flags follows the path.
    OpensByStruct(PathArgument),
    Runs(PathArgument),
    /// From the first path to the second.
    Moves(PathArgument, PathArgument),
    Lists,
    Connects,
    ChangesPaths,
    Traces,
}

use CallShape::{ChangesPaths, Connects, Lists, Moves, Opens, OpensByStruct, Runs, Traces, Uses};

const fn here(text: usize) -> PathArgument {
    PathArgument { folder: None, text }
}

const fn at(folder: usize) -> PathArgument {
    PathArgument { folder: Some(folder), text: folder + 1 }
}

const CALLS: &[(c_long, CallShape)] = &[
    (libc::SYS_openat, Opens(at(0))),
    (libc::SYS_openat2, OpensByStruct(at(0))),
    (libc::SYS_newfstatat, Uses(&[(Probe, at(0))])),
    (libc::SYS_statx, Uses(&[(Probe, at(0))])),
    (libc::SYS_faccessat, Uses(&[(Probe, at(0))])),
    (libc::SYS_faccessat2, Uses(&[(Probe, at(0))])),
    (libc::SYS_readlinkat, Uses(&[(Probe, at(0))])),
    (libc::SYS_chdir, Uses(&[(Probe, here(0))])),
    // These change the time by which an old file is told from a new one.
    (libc::SYS_fchmodat, Uses(&[(Probe, at(0))])),
    (libc::SYS_fchownat, Uses(&[(Probe, at(0))])),
    (libc::SYS_utimensat, Uses(&[(Probe, at(0))])),
    (libc::SYS_getdents64, Lists),
    (libc::SYS_execve, Runs(here(0))),
    (libc::SYS_execveat, Runs(at(0))),
    (libc::SYS_mkdirat, Uses(&[(Write, at(0))])),
    (libc::SYS_unlinkat, Uses(&[(Write, at(0))])),
    (libc::SYS_symlinkat, Uses(&[(Write, at(1))])),
    (libc::SYS_truncate, Uses(&[(Open, here(0)), (Write, here(0))])),
    (libc::SYS_linkat, Uses(&[(Open, at(0)), (Write, at(2))])),
    (RENAMEAT, Moves(at(0), at(2))),
    (libc::SYS_renameat2, Moves(at(0), at(2))),
    (libc::SYS_connect, Connects),
    (libc::SYS_mount, ChangesPaths),
    (libc::SYS_move_mount, ChangesPaths),
    (libc::SYS_chroot, ChangesPaths),
    (libc::SYS_pivot_root, ChangesPaths),
    (libc::SYS_setns, ChangesPaths),
    (libc::SYS_ptrace, Traces),
    // Only with CLONE_UNTRACED, as LeakSanitizer has it.
    (libc::SYS_clone, Traces),
];

/// These fail as on an older kernel, and programs then do without them. With io_uring, files are
/// opened without a system call each. A pidfd tells of a traced child's end too early for tokio.
const DENIED: [c_long; 2] = [libc::SYS_io_uring_setup, libc::SYS_pidfd_open];

/// The libc crate has no name for it on every processor.
const RENAMEAT: c_long = if cfg!(target_arch = "x86_64") { 264 } else { 38 };

/// The calls that take no folder, which arm64 does without.
#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, CallShape)] = &[
    (libc::SYS_open, Opens(here(0))),
    (libc::SYS_stat, Uses(&[(Probe, here(0))])),
    (libc::SYS_lstat, Uses(&[(Probe, here(0))])),
    (libc::SYS_access, Uses(&[(Probe, here(0))])),
    (libc::SYS_readlink, Uses(&[(Probe, here(0))])),
    (libc::SYS_chmod, Uses(&[(Probe, here(0))])),
    (libc::SYS_chown, Uses(&[(Probe, here(0))])),
    (libc::SYS_lchown, Uses(&[(Probe, here(0))])),
    (libc::SYS_utimes, Uses(&[(Probe, here(0))])),
    (libc::SYS_getdents, Lists),
    (libc::SYS_creat, Uses(&[(Write, here(0))])),
    (libc::SYS_mkdir, Uses(&[(Write, here(0))])),
    (libc::SYS_rmdir, Uses(&[(Write, here(0))])),
    (libc::SYS_unlink, Uses(&[(Write, here(0))])),
    (libc::SYS_symlink, Uses(&[(Write, here(1))])),
    (libc::SYS_link, Uses(&[(Open, here(0)), (Write, here(1))])),
    (libc::SYS_rename, Moves(here(0), here(1))),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[(c_long, CallShape)] = &[];

pub fn shape_of(number: u64) -> Option<CallShape> {
    let mut all = CALLS.iter().chain(OLDER_CALLS);
    all.find(|(known, _)| *known as u64 == number).map(|(_, shape)| *shape)
}

/// A seccomp program that stops a process at the calls of the table, and at every call of a
/// program for another processor.
pub fn filter() -> Vec<sock_filter> {
    // The places of the fields of the kernel's `seccomp_data`.
    const NUMBER: u32 = 0;
    const ARCH: u32 = 4;
    const ARGUMENTS: u32 = 16;
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |place: u32| step(BPF_LD | BPF_W | BPF_ABS, place, 0, 0);
    let unless_equal_skip =
        |value: u32, count: u8| step(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count);
    let stop = step(BPF_RET | BPF_K, libc::SECCOMP_RET_TRACE, 0, 0);
    let pass = step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0, 0);

    let if_own_skip_one = step(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCH, 1, 0);
    let mut program = vec![load(ARCH), if_own_skip_one, stop, load(NUMBER)];
    // These two are also how a program asks about a file that it has open, which is often.
    for (number, flags) in [(libc::SYS_newfstatat, 3), (libc::SYS_statx, 2)] {
        let if_open_skip_one = step(BPF_JMP | BPF_JSET | BPF_K, libc::AT_EMPTY_PATH as u32, 1, 0);
        program.push(unless_equal_skip(number as u32, 4));
        program.extend([load(ARGUMENTS + 8 * flags), if_open_skip_one, stop, pass]);
    }
    let unless_untraced_skip_one =
        step(BPF_JMP | BPF_JSET | BPF_K, libc::CLONE_UNTRACED as u32, 0, 1);
    program.push(unless_equal_skip(libc::SYS_clone as u32, 4));
    program.extend([load(ARGUMENTS), unless_untraced_skip_one, stop, pass]);
    for (number, _) in CALLS.iter().chain(OLDER_CALLS) {
        program.extend([unless_equal_skip(*number as u32, 1), stop]);
    }
    let deny = step(BPF_RET | BPF_K, libc::SECCOMP_RET_ERRNO | libc::ENOSYS as u32, 0, 0);
    for number in DENIED {
        program.extend([unless_equal_skip(number as u32, 1), deny]);
    }
    program.push(pass);
    program
}
