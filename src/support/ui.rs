//! Everything that crossdock prints: progress to standard error, results to standard output.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::{LazyLock, Mutex};

use indicatif::MultiProgress;
use serde::Serialize;

use crate::support::secrets::{redact, redact_json, redact_result};

/// The live area at the bottom of a terminal. It draws nothing into a pipe.
pub static LIVE: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

fn line(text: &str) {
    // A closed standard error is no reason to stop a release.
    let _ = LIVE.suspend(|| writeln!(std::io::stderr(), "{}", redact(text)));
}

/// A progress line in Cargo's shape: a right-aligned verb, then the rest.
pub fn say(verb: &str, rest: impl Display) {
    line(&format!("{verb:>12} {rest}"));
}

pub fn warn(message: impl Display) {
    line(&format!("warning: {message}"));
}

/// For what a command finds out twice, as before and after it has waited for its turn.
pub fn warn_once(message: impl Display) {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    if SAID.lock().is_ok_and(|mut said| said.insert(message.to_string())) {
        warn(message);
    }
}

pub fn error(error: &anyhow::Error) {
    line(&format!("error: {error:#}"));
}

/// Prints a command's result. A reader that stops early, such as `head`, is no error.
pub fn print(text: impl Display) -> anyhow::Result<()> {
    print_as_is(redact_result(&text.to_string()))
}

fn print_as_is(text: String) -> anyhow::Result<()> {
    match write!(std::io::stdout().lock(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(anyhow::anyhow!("cannot write to standard output: {error}"))
        }
        _ => Ok(()),
    }
}

pub fn print_json(value: &impl Serialize) -> anyhow::Result<()> {
    print_as_is(redact_json(&serde_json::to_string_pretty(value)?) + "\n")
}

/// Prints every failure but the first, and returns that.
pub fn all<T>(results: Vec<anyhow::Result<T>>) -> anyhow::Result<Vec<T>> {
    results.iter().filter_map(|result| result.as_ref().err()).skip(1).for_each(error);
    results.into_iter().collect()
}
