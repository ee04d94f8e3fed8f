//! Runs one child to its end or its time limit, keeping a bounded part of what it prints.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::group::{GRACE, Group, check_interrupted};
use super::pipe::{Exited, Pipe};

/// How much of the start, and of the end, of a child's output is kept.
const KEPT_BYTES: usize = 32 << 10;
const LONGEST_LINE: u64 = 4 << 20;
/// With `LONGEST_LINE`, this bounds the memory that a flood takes.
const LINES_WAITING: usize = 8;
/// A longer limit could overflow the clock.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub struct Finished {
    /// None if it ran out of time.
    pub status: Option<ExitStatus>,
    /// The start and end of what it printed.
    pub output: String,
}

/// Runs a child in a process group of its own. `take` sees each line of standard output, and
/// returns true to keep it out of `Finished::output`.
pub fn run(
    mut command: Command,
    timeout: Duration,
    take: &mut dyn FnMut(&str) -> bool,
) -> Result<Finished> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let (group, mut child) = Group::spawn(&mut command)?;
    let ((sender, events), exited) = (mpsc::sync_channel(LINES_WAITING), Exited::default());
    forward(
        child.stdout.take().map(|pipe| Pipe::new(pipe, &exited)),
        sender.clone(),
        ChildEvent::Stdout,
    );
    forward(
        child.stderr.take().map(|pipe| Pipe::new(pipe, &exited)),
        sender.clone(),
        ChildEvent::Stderr,
    );
    std::thread::spawn(move || {
        let exit = child.wait();
        exited.get_or_init(Instant::now);
        sender.send(ChildEvent::Exit(exit))
    });

    let mut deadline = Instant::now() + timeout.min(LONGEST_TIMEOUT);
    let (mut output, mut status) = (Printed::default(), None);
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        match events.recv_timeout(left) {
            Ok(ChildEvent::Stdout(line)) if take(&line) => {}
            Ok(ChildEvent::Stdout(line) | ChildEvent::Stderr(line)) => output.push(line.as_bytes()),
            Ok(ChildEvent::Exit(exit)) => {
                status = Some(exit);
                // Only on Unix does a `Pipe` end by itself.
                deadline = Instant::now() + if cfg!(unix) { LONGEST_TIMEOUT } else { 5 * GRACE };
            }
            Err(_) => break,
        }
    }
    if status.is_none() {
        group.kill();
    }
    output.push(&group.release());
    check_interrupted()?;
    Ok(Finished { status: status.transpose()?, output: output.into_text() })
}

enum ChildEvent {
    Stdout(String),
    Stderr(String),
    Exit(std::io::Result<ExitStatus>),
}

fn forward(
    pipe: Option<impl Read + Send + 'static>,
    sender: mpsc::SyncSender<ChildEvent>,
    event: fn(String) -> ChildEvent,
) {
    let Some(pipe) = pipe else { return };
    std::thread::spawn(move || {
        let (mut pipe, mut line) = (BufReader::new(pipe), Vec::new());
        while pipe.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut line).is_ok_and(|n| n > 0)
            && sender.send(event(String::from_utf8_lossy(&line).into())).is_ok()
        {
            line.clear();
        }
    });
}

#[derive(Default)]
struct Printed {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Printed {
    fn push(&mut self, bytes: &[u8]) {
        let (head, tail) = bytes.split_at(bytes.len().min(KEPT_BYTES - self.head.len()));
        self.head.extend(head);
        self.tail.extend(tail);
        let excess = self.tail.len().saturating_sub(KEPT_BYTES);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    fn into_text(mut self) -> String {
        if self.dropped > 0 {
            // Half a secret would not be known for one.
            let is_in_word = |byte: &u8| !byte.is_ascii_whitespace();
            let end = self.head.iter().rev().take(1024).take_while(|it| is_in_word(it)).count();
            let start = self.tail.iter().take(1024).take_while(|it| is_in_word(it)).count();
            self.head.truncate(self.head.len() - end);
            self.tail.drain(..start);
            self.dropped += end + start;
            self.head.extend(format!("\n[{} bytes left out]\n", self.dropped).bytes());
        }
        self.head.extend(self.tail);
        String::from_utf8_lossy(&self.head).into()
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_reader_that_falls_behind_still_gets_every_line() {
        let (mut command, mut lines) = (Command::new("seq"), 0);
        command.arg("100");
        let mut take = |_: &str| {
            lines += 1;
            // By then the child has ended, with most of its lines unread.
            if lines == 50 {
                std::thread::sleep(GRACE + Duration::from_millis(300));
            }
            true
        };
        run(command, LONGEST_TIMEOUT, &mut take).unwrap();
        assert_eq!(lines, 100);
    }
}
