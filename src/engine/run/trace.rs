//! A record of what ran when, in the Trace Event format of Chrome and Perfetto.

use std::path::Path;
use std::sync::Mutex;
use std::thread::ThreadId;
use std::time::Instant;

use serde_json::{Value, json};

use crate::support::process::locked;

pub struct Trace {
    start: Instant,
    events: Mutex<(Vec<ThreadId>, Vec<Value>)>,
}

impl Trace {
    pub fn new() -> Self {
        Self { start: Instant::now(), events: Mutex::default() }
    }

    /// Records a span from `began` until now, on this thread's row.
    pub fn add(&self, name: &str, began: Instant, args: Value) {
        let (threads, events) = &mut *locked(&self.events);
        let thread = std::thread::current().id();
        let row = threads.iter().position(|known| *known == thread).unwrap_or_else(|| {
            threads.push(thread);
            threads.len() - 1
        });
        let (ts, dur) = (began.duration_since(self.start).as_micros(), began.elapsed().as_micros());
        events.push(json!({ "name": name, "ph": "X", "pid": 1, "tid": row, "ts": ts, "dur": dur, "args": args }));
    }

    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        let json = json!({ "traceEvents": locked(&self.events).1 });
        crate::support::files::write(&std::path::absolute(path)?, json.to_string())
    }
}
