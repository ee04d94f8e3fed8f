//! Links a darwin program against text stubs of the libraries that it names.
//!
//! The first link has the symbols that are known beforehand. If it misses others, they are placed
//! and a second link has them too. None is left for the loader to search for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Output;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::advice::SAYS;
use super::declarations::{self, Declaration};
use super::{Imports, go_imports, placing};
use crate::model::target::apple::Library;
use crate::support::files;
use crate::support::text::join;

/// Of the symbols that one error names.
const MOST_NAMED: usize = 20;

/// What a build knows of its imports, beyond the table.
#[derive(Default, Serialize, Deserialize)]
pub struct Evidence {
    /// From `apple_symbols`.
    pub written: Imports,
    pub cargo_messages: Option<PathBuf>,
    pub goroot: Option<PathBuf>,
}

/// `link` runs the linker with these arguments. Returns what its last run gave.
pub fn run(
    mut args: Vec<String>,
    evidence: &Evidence,
    link: impl Fn(&[String]) -> Result<Output>,
) -> Result<Output> {
    let mut given = evidence.written.clone();
    evidence.goroot.iter().try_for_each(|goroot| go_imports::add(goroot, &mut given))?;
    let names = named_libraries(&args);
    let named = Vec::from_iter(names.iter().filter_map(|name| Library::named(name)));
    let mut stubs = Stubs { dir: tempfile::tempdir()?, given: &given, placed: Imports::new() };
    for name in &names {
        let own = given.keys().find(|path| name_at(path) == name);
        if let Some(path) = own.or(Library::named(name).map(|library| &library.path)) {
            stubs.write(name, path)?;
        }
    }
    if !args.iter().any(|arg| arg == "-dynamiclib" || arg == "-shared" || arg == "-bundle") {
        forbid_lookup(&mut args);
    }
    args.extend(["-F", "-L"].map(|flag| format!("{flag}{}", stubs.dir.path().display())));

    let mut first = link(&args)?;
    let said = String::from_utf8_lossy(&first.stderr).into_owned();
    let missing = said.lines().filter_map(|line| line.strip_prefix("error: undefined symbol: _"));
    let missing: BTreeSet<&str> = missing.collect();
    if missing.is_empty() || (named.is_empty() && evidence.written.is_empty()) {
        return Ok(first);
    }
    let declared = match &evidence.cargo_messages {
        Some(messages) => declarations::find(messages, &missing)?,
        None => BTreeMap::new(),
    };
    let mut unplaced = Vec::new();
    for symbol in missing {
        let declarations = declared.get(symbol).map_or(&[][..], Vec::as_slice);
        let own = given.iter().find(|(_, symbols)| symbols.contains(symbol));
        let placed = || Some(&placing::place(symbol, declarations, &named)?.path);
        match own.map(|(path, _)| path).or_else(placed) {
            Some(path) => drop(stubs.placed.entry(path.clone()).or_default().insert(symbol.into())),
            None => unplaced.push((symbol, declarations)),
        }
    }
    if !unplaced.is_empty() {
        let lines = refusal(&unplaced).into_iter().map(|line| format!("{SAYS}{line}\n"));
        first.stderr.splice(..0, lines.collect::<String>().into_bytes());
        return Ok(first);
    }
    for path in stubs.placed.keys() {
        let name = names.iter().find(|name| name.eq_ignore_ascii_case(name_at(path)));
        let file = stubs.write(name.map_or(name_at(path), String::as_str), path)?;
        // As Apple's linker does, this loads a library that was reached through another directly.
        args.extend(name.is_none().then(|| file.display().to_string()));
    }
    link(&args)
}

struct Stubs<'a> {
    dir: tempfile::TempDir,
    given: &'a Imports,
    placed: Imports,
}

impl Stubs<'_> {
    /// Writes the stub of the library at `path`, where the linker looks for `name`.
    fn write(&self, name: &str, path: &str) -> Result<PathBuf> {
        let mut file = self.dir.path().to_owned();
        file.extend(path.contains(".framework/").then(|| format!("{name}.framework")));
        file.push(format!("{name}.tbd"));
        let is_elsewhere = |symbol: &&String| {
            self.given.iter().any(|(at, own)| at != path && own.contains(*symbol))
        };
        let known = Library::named(name).into_iter().flat_map(|library| &library.symbols);
        let more = [self.given, &self.placed].into_iter().filter_map(|imports| imports.get(path));
        let symbols = known.filter(|symbol| !is_elsewhere(symbol)).chain(more.flatten());
        let symbols = join(BTreeSet::from_iter(symbols).iter().map(|it| format!("'_{it}'")), ", ");
        let targets = "targets: [ x86_64-macos, arm64-macos ]";
        // The loader refuses a library that is older than the stub says, so the stub says 0.
        let text = format!(
            "--- !tapi-tbd\ntbd-version: 4\n{targets}\ninstall-name: '{path}'\ncurrent-version: 0\n\
             compatibility-version: 0\nexports:\n  - {targets}\n    symbols: [ {symbols} ]\n...\n"
        );
        files::write(&file, text)?;
        Ok(file)
    }
}

/// The name by which a linker is asked for the library at `path`.
fn name_at(path: &str) -> &str {
    let file = Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or_default();
    file.split('.').next().unwrap_or_default()
}

/// The frameworks and libraries in a linker's arguments, such as `Security` and `libz`.
fn named_libraries(args: &[String]) -> BTreeSet<String> {
    let words = args.iter().flat_map(|arg| match arg.strip_prefix("-Wl,") {
        Some(list) => list.split(',').collect(),
        None => vec![arg.as_str()],
    });
    let (mut names, mut previous) = (BTreeSet::new(), "");
    for word in words {
        if ["-framework", "-weak_framework", "-needed_framework"].contains(&previous) {
            names.insert(word.to_owned());
        }
        let library =
            ["-l", "-weak-l", "-needed-l"].iter().find_map(|flag| word.strip_prefix(flag));
        names.extend(library.map(|name| format!("lib{name}")));
        previous = word;
    }
    names
}

/// Projects that also build a Python or Node module set `-undefined dynamic_lookup` for everything.
/// In a program it would let any missing symbol through, to abort on a Mac.
fn forbid_lookup(args: &mut Vec<String>) {
    let is_flag = |arg: &str| arg.trim_start_matches("-Wl,").starts_with("-undefined");
    while let Some(last) = args.iter().position(|arg| arg.ends_with("dynamic_lookup")) {
        let Some(first) = (last.saturating_sub(1)..=last).rfind(|at| is_flag(&args[*at])) else {
            return;
        };
        args.drain(first..=last);
    }
}

fn refusal(unplaced: &[(&str, &[Declaration])]) -> Vec<String> {
    let mut lines = vec!["can't tell for sure which of Apple's libraries has:".to_owned()];
    let mut guesses = BTreeMap::<_, Vec<_>>::new();
    for (symbol, declarations) in unplaced.iter().take(MOST_NAMED) {
        let declarer = declarations.first().map(|it| format!(", declared in {}", it.package));
        lines.push(format!("  {symbol}{}", declarer.unwrap_or_default()));
        let guess = placing::guess(symbol, declarations);
        guesses.entry(guess.map_or("LIBRARY", |library| library.name)).or_default().push(symbol);
    }
    let more = unplaced.len().saturating_sub(MOST_NAMED);
    lines.extend((more > 0).then(|| format!("  and {more} more")));
    let entries =
        guesses.iter().map(|(name, symbols)| format!("{name}: [{}]", join(symbols, ", ")));
    lines.extend([
        "if it is Apple's, check its spelling and library in Apple's documentation, and add to release.yaml".into(),
        format!("  apple_symbols: {{{}}}", join(entries, ", ")),
        "if it is not, the code that defines it was not built for darwin".into(),
    ]);
    lines
}
