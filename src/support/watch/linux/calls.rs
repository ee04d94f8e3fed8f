//! What a system call that a stopped process is about to make does with files.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use libc::{c_int, pid_t};

use super::table::{self, CallShape, OWN_ARCH, PathArgument};
use crate::support::watch::FileAccess::{self, Amend, List, Open, Probe, Run, Write};

/// Parts of the names of sockets whose servers hold keys, look up names or keep logs. They read no
/// source for their clients.
const HARMLESS_SOCKETS: [&str; 8] =
    ["agent", "keyboxd", "dirmngr", "nscd", "/systemd/", "/sss/", "/dev/log", "/keyring/"];
const DNS_PORT: u16 = 53;

pub enum SystemCall {
    Files(Vec<(FileAccess, PathBuf)>),
    /// After it, files may be read in ways that a tracer does not see. The text says why.
    Hides(String),
    /// It would fail, or do something else, in a traced process.
    NeedsNoTracer,
    Other,
}

pub fn decode(pid: pid_t, arch: u32, number: u64, args: [u64; 6]) -> SystemCall {
    if arch != OWN_ARCH {
        return SystemCall::Hides("is for another processor".into());
    }
    let Some(shape) = table::shape_of(number) else { return SystemCall::Other };
    let decoded = Caller { pid, args }.decode(shape);
    decoded.unwrap_or_else(|error| match error.raw_os_error() {
        // The call itself will fail on such an address or descriptor, or its process is gone.
        Some(libc::EFAULT | libc::ENOENT | libc::ESRCH) => SystemCall::Other,
        _ => SystemCall::Hides("does not let itself be watched".into()),
    })
}

/// Whether the memory and the folders of a process that this one was forked from can be read.
pub fn can_read(pid: pid_t) -> bool {
    let caller = Caller { pid, args: [0; 6] };
    caller.text(c"shared".as_ptr() as u64).is_ok() && caller.folder(None).is_ok()
}

/// Those of `names` that the process was started with.
pub fn variables(pid: pid_t, names: &[String]) -> BTreeMap<String, String> {
    let all = std::fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    let all = String::from_utf8_lossy(&all);
    let pairs = all.split('\0').filter_map(|pair| pair.split_once('='));
    let wanted = pairs.filter(|(name, _)| names.iter().any(|wanted| wanted == name));
    wanted.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
}

/// The stopped process, and the arguments of its call.
struct Caller {
    pid: pid_t,
    args: [u64; 6],
}

impl Caller {
    fn decode(&self, shape: CallShape) -> std::io::Result<SystemCall> {
        let args = self.args;
        match shape {
            CallShape::Uses(uses) => {
                let mut files = Vec::new();
                for (access, argument) in uses {
                    files.extend(self.path(*argument)?.map(|path| (*access, path)));
                }
                Ok(SystemCall::Files(files))
            }
            CallShape::Opens(path) => self.open(path, args[path.text + 1]),
            CallShape::OpensByStruct(path) => {
                let mut flags = [0; 8];
                self.read(args[path.text + 1], &mut flags)?;
                self.open(path, u64::from_ne_bytes(flags))
            }
            CallShape::Runs(path) => self.run(path),
            CallShape::Moves(from, to) => self.moves(from, to),
            // One listing takes several calls, and only its first is noted.
            CallShape::Lists if self.has_begun_reading(args[0]) => {
                Ok(SystemCall::Files(Vec::new()))
            }
            CallShape::Lists => Ok(SystemCall::Files(vec![(List, self.folder(Some(0))?)])),
            CallShape::Connects => self.connect(args[1], args[2]),
            CallShape::ChangesPaths => Ok(SystemCall::Hides("gives files other paths".into())),
            CallShape::Traces => Ok(SystemCall::NeedsNoTracer),
        }
    }

    fn open(&self, path: PathArgument, flags: u64) -> std::io::Result<SystemCall> {
        let flags = flags as c_int;
        let has = |flag: c_int| flags & flag == flag;
        let Some(path) = self.path(path)? else { return Ok(SystemCall::Other) };
        let accesses: &[FileAccess] = if has(libc::O_DIRECTORY) {
            &[Probe]
        } else if has(libc::O_TRUNC) || has(libc::O_CREAT | libc::O_EXCL) {
            &[Write]
        } else if !has(libc::O_WRONLY) && !has(libc::O_RDWR) && !has(libc::O_CREAT) {
            &[Open]
        } else if path.metadata().is_ok_and(|it| it.len() > 0) {
            &[Open, Write, Amend]
        } else {
            &[Write]
        };
        Ok(SystemCall::Files(accesses.iter().map(|access| (*access, path.clone())).collect()))
    }

    /// Moving a folder takes every file in it.
    fn moves(&self, from: PathArgument, to: PathArgument) -> std::io::Result<SystemCall> {
        let Some((from, to)) = self.path(from)?.zip(self.path(to)?) else {
            return Ok(SystemCall::Other);
        };
        let mut files = Vec::new();
        for entry in walkdir::WalkDir::new(&from).follow_root_links(false).into_iter().flatten() {
            let below = entry.path().strip_prefix(&from).unwrap_or(entry.path());
            let new = PathBuf::from_iter(to.iter().chain(below));
            files.extend([
                (Open, entry.path().to_owned()),
                (Write, entry.into_path()),
                (Write, new),
            ]);
        }
        Ok(SystemCall::Files(files))
    }

    fn run(&self, path: PathArgument) -> std::io::Result<SystemCall> {
        let Some(path) = self.path(path)? else { return Ok(SystemCall::Other) };
        // SAFETY: it has no arguments, and can't fail.
        let is_root = unsafe { libc::geteuid() } == 0;
        if !is_root && gains_rights(&path) {
            return Ok(SystemCall::NeedsNoTracer);
        }
        Ok(SystemCall::Files(vec![(Run, path)]))
    }

    /// A server on this machine, such as Docker's or Gradle's, can read the checkout for its client.
    fn connect(&self, address: u64, length: u64) -> std::io::Result<SystemCall> {
        let mut bytes = [0; size_of::<libc::sockaddr_un>()];
        let length = bytes.len().min(length as u32 as usize);
        self.read(address, &mut bytes[..length])?;
        let [family_0, family_1, rest @ ..] = bytes;
        let host: IpAddr = match c_int::from(u16::from_ne_bytes([family_0, family_1])) {
            libc::AF_UNIX => {
                let name = String::from_utf8_lossy(&rest);
                let name = name.trim_matches('\0').split('\0').next().unwrap_or_default();
                let is_absent = rest[0] == b'/' && !Path::new(name).exists();
                if is_absent || HARMLESS_SOCKETS.iter().any(|part| name.contains(part)) {
                    return Ok(SystemCall::Other);
                }
                return Ok(SystemCall::Hides(format!("talks to a server at {name}")));
            }
            libc::AF_INET => Ipv4Addr::from(std::array::from_fn(|at| rest[2 + at])).into(),
            libc::AF_INET6 => {
                Ipv6Addr::from(std::array::from_fn::<u8, 16, _>(|at| rest[6 + at])).into()
            }
            _ => return Ok(SystemCall::Other),
        };
        let host = host.to_canonical();
        let port = u16::from_be_bytes([rest[0], rest[1]]);
        // To order a name's addresses, resolvers connect to each, at a port that nothing has.
        if (host.is_loopback() || host.is_unspecified()) && ![0, DNS_PORT].contains(&port) {
            return Ok(SystemCall::Hides(format!("talks to a server at {host}, port {port}")));
        }
        Ok(SystemCall::Other)
    }

    /// None where the call is about an open descriptor alone.
    fn path(&self, argument: PathArgument) -> std::io::Result<Option<PathBuf>> {
        let text = self.text(self.args[argument.text])?;
        let path = Path::new(OsStr::from_bytes(&text));
        if text.is_empty() {
            return Ok(None);
        }
        if let Some(real) = self.through_proc(path) {
            return Ok(Some(real));
        }
        if path.is_absolute() {
            return Ok(Some(path.to_owned()));
        }
        Ok(Some(self.folder(argument.folder)?.join(path)))
    }

    /// Where a path leads that goes through a process's folder, root or descriptor.
    fn through_proc(&self, path: &Path) -> Option<PathBuf> {
        let own = PathBuf::from(format!("/proc/{}", self.pid));
        let path = match path.strip_prefix("/proc/self").or(path.strip_prefix("/proc/thread-self"))
        {
            Ok(below) => own.join(below),
            Err(_) if path.starts_with("/proc") => path.to_owned(),
            Err(_) => own.join("fd").join(path.strip_prefix("/dev/fd").ok()?),
        };
        // The link is like /proc/1/cwd or /proc/1/fd/3. What it names itself was noted when that was opened.
        let mut ways = path.ancestors().skip(1).filter(|way| (4..=5).contains(&way.iter().count()));
        ways.find_map(|way| Some(way.read_link().ok()?.join(path.strip_prefix(way).ok()?)))
    }

    /// `argument` says which one has its descriptor.
    fn folder(&self, argument: Option<usize>) -> std::io::Result<PathBuf> {
        match argument.map_or(libc::AT_FDCWD, |at| self.args[at] as c_int) {
            libc::AT_FDCWD => std::fs::read_link(format!("/proc/{}/cwd", self.pid)),
            descriptor => std::fs::read_link(format!("/proc/{}/fd/{descriptor}", self.pid)),
        }
    }

    fn has_begun_reading(&self, descriptor: u64) -> bool {
        let info =
            std::fs::read_to_string(format!("/proc/{}/fdinfo/{}", self.pid, descriptor as c_int));
        let info = info.unwrap_or_default();
        info.lines().filter_map(|line| line.strip_prefix("pos:")).any(|place| place.trim() != "0")
    }

    /// The bytes up to a NUL. No read crosses a page, since the next one may not be mapped.
    fn text(&self, mut address: u64) -> std::io::Result<Vec<u8>> {
        const STEP: u64 = 512;
        let mut text = Vec::new();
        while address != 0 && text.len() < libc::PATH_MAX as usize {
            let mut piece = [0; STEP as usize];
            let piece = &mut piece[..(STEP - address % STEP) as usize];
            self.read(address, piece)?;
            let end = memchr::memchr(0, piece);
            text.extend(&piece[..end.unwrap_or(piece.len())]);
            if end.is_some() {
                break;
            }
            address += piece.len() as u64;
        }
        Ok(text)
    }

    fn read(&self, address: u64, into: &mut [u8]) -> std::io::Result<()> {
        let ours = libc::iovec { iov_base: into.as_mut_ptr().cast(), iov_len: into.len() };
        let theirs = libc::iovec { iov_base: address as *mut _, iov_len: into.len() };
        // SAFETY: `ours` is the whole of `into`, and the kernel checks the other process's address.
        match unsafe { libc::process_vm_readv(self.pid, &ours, 1, &theirs, 1, 0) } {
            -1 => Err(std::io::Error::last_os_error()),
            _ => Ok(()),
        }
    }
}

/// Whether a program is setuid or has capabilities, which the kernel denies it under a tracer.
fn gains_rights(program: &Path) -> bool {
    let Ok(metadata) = program.metadata() else { return false };
    let Ok(path) = CString::new(program.as_os_str().as_bytes()) else { return false };
    let name = c"security.capability";
    // SAFETY: both texts end in a NUL, and with a size of 0 nothing is written.
    let size = unsafe { libc::getxattr(path.as_ptr(), name.as_ptr(), std::ptr::null_mut(), 0) };
    size > 0 || metadata.permissions().mode() & (libc::S_ISUID | libc::S_ISGID) != 0
}
