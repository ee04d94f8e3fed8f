//! Job objects and Ctrl-C.

use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::process::{Child, Command};

use anyhow::{Context, Result};
use windows_sys::Win32::System::JobObjects as win;

/// A job that holds a child and all that it starts. The system closes its handle however crossdock
/// ends, and that ends them; a compiler left running would write into the next run's files.
pub struct Guard(OwnedHandle);

impl Guard {
    pub fn new(_: &mut Command) -> Result<Self> {
        // SAFETY: both arguments may be null, and the result is null or a handle that nothing else owns.
        let job = unsafe {
            HandleOrNull::from_raw_handle(win::CreateJobObjectW(std::ptr::null(), std::ptr::null()))
        };
        let guard = Self(job.try_into().context("cannot make a job object")?);
        guard.limit(win::JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE);
        Ok(guard)
    }

    fn limit(&self, flags: win::JOB_OBJECT_LIMIT) {
        let mut limits = win::JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        // A daemon that asks to leave the job would otherwise fail to start.
        limits.BasicLimitInformation.LimitFlags = flags | win::JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        let (class, size) = (win::JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
        // SAFETY: the handle is open, and `limits` has the type and size that this class asks for.
        unsafe {
            win::SetInformationJobObject(
                self.0.as_raw_handle(),
                class,
                (&raw const limits).cast(),
                size,
            )
        };
    }

    /// The id by which `signal` reaches the child and its descendants.
    pub fn watch(&self, child: &Child) -> u32 {
        // SAFETY: both handles are open. It fails for a child that has already ended.
        unsafe { win::AssignProcessToJobObject(self.0.as_raw_handle(), child.as_raw_handle()) };
        child.id()
    }

    pub fn release(self) -> Vec<u8> {
        self.limit(0);
        Vec::new()
    }
}

pub fn signal(id: u32, _kill: bool) {
    let _ = Command::new("taskkill").args(["/F", "/T", "/PID", &id.to_string()]).output();
}

pub fn on_interrupt(stop: fn()) -> Result<()> {
    Ok(ctrlc::set_handler(stop)?)
}
