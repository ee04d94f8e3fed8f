//! Counting a program's changes to folders. A clock would seldom stop it inside a write.

use std::fs::File;
use std::io::Read;
use std::os::fd::{AsRawFd, FromRawFd};
use std::path::PathBuf;

pub struct Changes(File);

impl Changes {
    pub fn watch(dirs: impl IntoIterator<Item = PathBuf>) -> Self {
        // SAFETY: the descriptor is new, and the file alone owns it.
        let events = unsafe { File::from_raw_fd(libc::inotify_init1(libc::IN_CLOEXEC)) };
        for dir in dirs {
            let path = std::ffi::CString::new(dir.to_str().unwrap()).unwrap();
            let kinds = libc::IN_CREATE | libc::IN_MODIFY | libc::IN_MOVED_TO | libc::IN_DELETE;
            // SAFETY: the path outlives the call.
            assert!(
                unsafe { libc::inotify_add_watch(events.as_raw_fd(), path.as_ptr(), kinds) } >= 0
            );
        }
        Self(events)
    }

    /// Returns how many there were, once there are `most` or the program `has_ended`.
    pub fn wait(&mut self, most: usize, mut has_ended: impl FnMut() -> bool) -> usize {
        let (mut seen, mut buffer) = (0, [0; 4096]);
        while seen < most && !has_ended() {
            let mut wanted =
                libc::pollfd { fd: self.0.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            // SAFETY: it is given one entry.
            if unsafe { libc::poll(&mut wanted, 1, 5) } > 0 {
                let size = self.0.read(&mut buffer).unwrap();
                let mut rest = &buffer[..size];
                while let Some(name_length) = rest.get(12..16) {
                    rest =
                        &rest[16 + u32::from_ne_bytes(name_length.try_into().unwrap()) as usize..];
                    seen += 1;
                }
            }
        }
        seen
    }
}
