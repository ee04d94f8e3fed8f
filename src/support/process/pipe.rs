//! A child's output, to its last byte, though a daemon that it started may hold the pipe for ever.
//!
//! A time limit alone would cut the output short on a machine that is busy or was asleep.

use std::io::{Read, Result};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// When the child ended, once it has.
pub type Exited = Arc<OnceLock<Instant>>;

#[cfg_attr(not(unix), expect(dead_code, reason = "only Unix can ask whether a pipe is empty"))]
pub struct Pipe<R> {
    inner: R,
    exited: Exited,
    /// How much more is read once the child has been gone for a while: all that a pipe can hold.
    left: usize,
}

impl<R> Pipe<R> {
    pub fn new(inner: R, exited: &Exited) -> Self {
        Self { inner, exited: exited.clone(), left: 1 << 20 }
    }
}

#[cfg(unix)]
impl<R: Read + std::os::fd::AsRawFd> Read for Pipe<R> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        loop {
            let is_late = self.exited.get().is_some_and(|at| at.elapsed() > super::group::GRACE);
            let mut wanted =
                libc::pollfd { fd: self.inner.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: it is given one entry.
            match unsafe { libc::poll(&mut wanted, 1, if is_late { 0 } else { 200 }) } {
                ..0 => return Err(std::io::Error::last_os_error()),
                0 if is_late => return Ok(0),
                0 => {}
                _ if is_late => {
                    let size = (&mut self.inner).take(self.left as u64).read(buffer)?;
                    self.left -= size;
                    return Ok(size);
                }
                _ => return self.inner.read(buffer),
            }
        }
    }
}

#[cfg(not(unix))]
impl<R: Read> Read for Pipe<R> {
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        self.inner.read(buffer)
    }
}
