//! Tells one of the machine's tools from another, also where it was upgraded in place.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use anyhow::Result;

use crate::engine::cache::Cache;
use crate::support::digest::Digest;
use crate::support::process::{Invocation, locked};

/// These change with the system's headers and libraries.
const PACKAGE_LISTS: [&str; 4] = [
    "/var/lib/dpkg/status",
    "/lib/apk/db/installed",
    "/var/lib/rpm/rpmdb.sqlite",
    "/Library/Developer/CommandLineTools/SDKs/MacOSX.sdk/SDKSettings.json",
];
/// What a compiler's driver runs.
const PARTS: [&str; 4] = ["cc1", "cc1plus", "as", "ld"];

/// Of the programs in `command`, such as `ccache gcc -m32`, as `call` would find them.
pub fn identity(cache: &Cache, call: &Invocation, command: &str) -> Result<Digest> {
    let programs = command.split_whitespace().filter_map(|word| digest(cache, call, word));
    Digest::of_value(&(Vec::from_iter(programs), ask(call, command, "--version")))
}

/// The same for compilers whose output ships, with all that they run and link.
pub fn whole_identity<'a>(
    cache: &Cache,
    call: &Invocation,
    commands: impl IntoIterator<Item = &'a str>,
) -> Result<Digest> {
    let mut digests = vec![system_libraries(cache)?];
    for command in commands {
        digests.push(identity(cache, call, command)?);
        let parts =
            PARTS.iter().filter_map(|part| ask(call, command, &format!("-print-prog-name={part}")));
        digests.extend(parts.filter_map(|part| digest(cache, call, part.trim())));
    }
    Digest::of_value(&digests)
}

pub fn system_libraries(cache: &Cache) -> Result<Digest> {
    Digest::of_value(&PACKAGE_LISTS.map(|list| cache.blob(Path::new(list)).ok()))
}

/// The digest of a program that is a script, whose version says nothing of what it adds.
pub fn script(cache: &Cache, call: &Invocation, program: &str) -> Option<Digest> {
    let path = which::which_in(program, call.path(), &call.dir).ok()?;
    let mut start = [0; 2];
    std::io::Read::read_exact(&mut std::fs::File::open(path).ok()?, &mut start).ok()?;
    digest(cache, call, program).filter(|_| start == *b"#!")
}

pub fn digest(cache: &Cache, call: &Invocation, program: &str) -> Option<Digest> {
    Some(cache.blob(&which::which_in(program, call.path(), &call.dir).ok()?).ok()?.digest)
}

/// Once a run, since every target asks the same.
pub fn ask(call: &Invocation, command: &str, question: &str) -> Option<String> {
    static ANSWERS: Mutex<BTreeMap<String, Option<String>>> = Mutex::new(BTreeMap::new());
    let mut ask = Invocation::new(&call.dir, command.split_whitespace().chain([question]));
    ask.env.extend(call.env.get("PATH").map(|path| ("PATH".into(), path.clone())));
    ask.env.insert("LC_ALL".into(), "C".into());
    locked(&ANSWERS).entry(ask.shell_line()).or_insert_with(|| ask.read().ok()).clone()
}
