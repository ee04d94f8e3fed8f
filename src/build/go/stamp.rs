//! Whether each stamp is in the linked program, and still there once the program has started.
//!
//! Go's linker passes over a name that it doesn't find. And it sets only the value that a variable
//! starts with, which code can replace.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Mutex;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::inputs::GoList;
use super::package::ListedPackage;
use super::run::GoRun;
use crate::build::environment::words;
use crate::build::inspect::count_stamps;
use crate::model::target::Target;
use crate::support::digest::Digest;
use crate::support::error::suggest;
use crate::support::process::{self, Invocation, locked};
use crate::support::{files, ui};

/// A shorter text may be in any program by chance.
const SHORTEST_TELLING: usize = 8;
/// Starts each line in which a trial prints a variable.
const SAYS: &str = "crossdock-stamp ";
const TRIAL_TIMEOUT: Duration = Duration::from_secs(20);

impl GoRun<'_> {
    /// `linked` is the folder of the programs.
    pub(super) fn check_stamps(
        &self,
        name: &String,
        linked: &Path,
        listing: &GoList,
    ) -> Result<()> {
        let main = &self.build.packages[name];
        let packages = listing.closure(main);
        let mut probed = None;
        for (variable, text) in &self.build.stamps {
            let (path, short_name) = variable.rsplit_once('.').unwrap_or_default();
            let is_named = |package: &&&ListedPackage| match package.plain_path() {
                own if own == main => path == "main",
                own => own == path,
            };
            let Some(package) = packages.iter().find(is_named) else {
                bail!(
                    "{name} has no package {path}, for the stamp {variable}; write a package's full import path, or `main`"
                )
            };
            if !self.is_surely_in(&self.file(linked, name), text)? {
                let probed = match &probed {
                    Some(program) => program,
                    None => probed.insert(self.link_with_probes(name)?),
                };
                ensure!(
                    files::holds(probed, probe(variable).as_bytes())?,
                    "the stamp {variable} is not in the linked program {name}; it must be a string \
                     variable that the program uses{}",
                    spelling_hint(short_name, package)
                );
            }
            if text.contains(&self.build.version) {
                self.check_start(name, variable, text, package, &packages)?;
            }
        }
        Ok(())
    }

    /// Whether the program has a copy of `text` for each stamp that has it, which can be no other's.
    fn is_surely_in(&self, program: &Path, text: &str) -> Result<bool> {
        let stamps = self.build.stamps.values();
        let wanted = stamps.clone().filter(|other| *other == text).count();
        let flags = self.build.own_ldflags.split([' ', '"', '\'']);
        let mut others = stamps.map(String::as_str).filter(|other| *other != text).chain(flags);
        let is_telling = text.len() >= SHORTEST_TELLING || text.contains(&self.build.version);
        Ok(is_telling
            && !others.any(|other| other.ends_with(text))
            && count_stamps(program, text, wanted)? >= wanted)
    }

    /// Links once more, with a text for each stamp that nothing else has. Returns the program.
    fn link_with_probes(&self, name: &String) -> Result<std::path::PathBuf> {
        let flags = self.build.stamps.keys().map(|it| format!(" -X {it}={}", probe(it)));
        let dir = self.context.scratch().join("stamps");
        self.build_into(&dir, &[name], &String::from_iter(flags))?.run()?;
        Ok(self.file(&dir, name))
    }

    /// The source only tells whether a trial is worth its time. The trial decides.
    fn check_start(
        &self,
        name: &String,
        variable: &str,
        text: &str,
        package: &ListedPackage,
        all: &[&ListedPackage],
    ) -> Result<()> {
        // Every target would ask the same.
        static TRIED: Mutex<BTreeMap<Digest, Option<String>>> = Mutex::new(BTreeMap::new());
        let imports_it = |other: &&&ListedPackage| {
            other.list("Imports").any(|import| *import == package.import_path)
        };
        let importers = all.iter().filter(imports_it);
        let source = String::from_iter(importers.chain([&package]).map(|it| it.source()));
        let setting = where_set(&source, variable.rsplit('.').next().unwrap_or_default());
        if setting == SetWhere::Nowhere {
            return Ok(());
        }
        let id = Digest::of_value(&(&self.build.packages[name], variable, text, &source))?;
        let mut tried = locked(&TRIED);
        let value = tried.entry(id).or_insert_with(|| {
            let value = self.value_after_start(name, variable, setting).ok().flatten();
            if value.is_none() {
                ui::warn(format_args!(
                    "{name} seems to set {variable} itself, and could not be tried on this machine; \
                     `crossdock smoke` shows whether it prints its version"
                ));
            }
            value
        });
        process::check_interrupted()?;
        match value {
            Some(value) if !value.contains(&self.build.version) => bail!(
                "{name} replaces the stamp {variable} with {value:?} when it starts; \
                 let that variable start empty or with a constant, and set it only where it still has that"
            ),
            _ => Ok(()),
        }
    }

    /// Builds the program for this machine with one more file, which prints the variable once all
    /// packages are initialised. It then ends, unless `main` may set the variable: it is then
    /// printed again when `main` returns or calls `os.Exit`.
    fn value_after_start(
        &self,
        name: &String,
        variable: &str,
        setting: SetWhere,
    ) -> Result<Option<String>> {
        let dir = self.context.scratch().join("trial");
        files::reset_dir(&dir)?;
        let mut call = self.build.call.clone();
        let host = Target::host();
        let goarch = host.row().map_or(host.arch(), |row| row.goarch);
        call.env.extend([("GOOS".into(), host.os().into()), ("GOARCH".into(), goarch.into())]);
        let go = |start: &[&str]| {
            let words = ["go"].iter().chain(start).map(|word| (*word).to_owned());
            let argv = words.chain(call.argv.clone()).chain([self.build.packages[name].clone()]);
            Invocation { argv: argv.collect(), ..call.clone() }
        };
        // Go initialises a package's files in the order of their names.
        let listed = go(&["list", "-f={{.Dir}}{{range .GoFiles}}\n{{.}}{{end}}"]).read()?;
        let mut names = listed.lines();
        let folder = Path::new(names.next().unwrap_or_default());
        let mut texts = BTreeMap::from([("zzzz-crossdock.go", trial_source(variable, setting))]);
        for name in names {
            let source = fs_err::read_to_string(folder.join(name))?;
            texts.insert(name, source.replace("os.Exit(", "crossdockExit(os.Exit)("));
        }
        let mut replaced = BTreeMap::new();
        for (name, source) in texts {
            files::write(&dir.join(name), source)?;
            replaced.insert(folder.join(name), dir.join(name));
        }
        let overlay = dir.join("overlay.json");
        files::write(&overlay, serde_json::json!({ "Replace": replaced }).to_string())?;
        let program = dir.join("program").with_extension(std::env::consts::EXE_EXTENSION);
        let flags =
            [format!("-overlay={}", overlay.display()), format!("-o={}", program.display())];
        go(&["build", &flags[0], &flags[1]]).run()?;

        let trial = Invocation::isolated(&dir, [program.display().to_string(), "--version".into()]);
        let printed = process::run(trial.command()?, TRIAL_TIMEOUT, &mut |_| false)?.output;
        let value = printed.lines().rev().find_map(|line| Some(line.split_once(SAYS)?.1));
        Ok(value.map(String::from))
    }
}

/// Empty unless the package has a word that is nearly `name`.
fn spelling_hint(name: &str, package: &ListedPackage) -> String {
    let source = package.source();
    let is_near = |word: &&str| (1..=2).contains(&strsim::osa_distance(word, name));
    let near = BTreeSet::from_iter(words(&source).filter(is_near));
    if near.is_empty() { String::new() } else { format!("; {}", suggest(name, near)) }
}

fn probe(variable: &str) -> String {
    format!("crossdock-{}", Digest::of(variable))
}

fn trial_source(variable: &str, setting: SetWhere) -> String {
    let (declaration, value) = match variable.strip_prefix("main.") {
        Some(own) => (String::new(), own),
        None => (
            format!("//go:linkname crossdockStamp {variable}\nvar crossdockStamp string"),
            "crossdockStamp",
        ),
    };
    let run = if setting == SetWhere::Main { "main()" } else { "" };
    format!(
        "package main\nimport crossdockOS \"os\"\nimport _ \"unsafe\"\n{declaration}\n\
         func crossdockSay() {{ println({SAYS:?} + {value}) }}\n\
         func crossdockExit(exit func(int)) func(int) {{ return func(code int) {{ crossdockSay(); exit(code) }} }}\n\
         func init() {{ crossdockSay()\n{run}\ncrossdockSay()\ncrossdockOS.Exit(0) }}\n"
    )
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum SetWhere {
    Nowhere,
    /// In its declaration, or in some function.
    Start,
    /// In `main` or what that may call, before the function has looked at it.
    Main,
}

/// Where a package's text seems to give a variable something new.
fn where_set(source: &str, name: &str) -> SetWhere {
    let mut found = SetWhere::Nowhere;
    let mut function = None;
    let mut is_read = false;
    for line in source.lines().map(|line| line.split("//").next().unwrap_or_default()) {
        if line.starts_with(|c: char| c.is_alphabetic()) {
            function = line.strip_prefix("func ");
            is_read = false;
        }
        let has_name = |text: &str| words(text).any(|word| word == name) || text.trim() == name;
        let sides = line
            .rsplit_once(" = ")
            .or_else(|| {
                line.split_once('=').filter(|(left, right)| {
                    left.ends_with(char::is_alphanumeric) && !right.starts_with('=')
                })
            })
            .filter(|(left, _)| has_name(left.rsplit(['{', ';']).next().unwrap_or_default()));
        let here = match (sides, function) {
            (Some((_, value)), Some(header))
                if !header.starts_with("init(")
                    && !is_read
                    && !has_name(value.split(';').next().unwrap_or_default()) =>
            {
                SetWhere::Main
            }
            (Some(_), Some(_)) => SetWhere::Start,
            (Some((_, value)), None)
                if value
                    .split('"')
                    .step_by(2)
                    .any(|it| words(it).next().is_some() || it.contains('(')) =>
            {
                SetWhere::Start
            }
            _ => SetWhere::Nowhere,
        };
        is_read |= has_name(line);
        if here > found {
            found = here;
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_code_that_may_replace_a_stamp_is_worth_a_trial() {
        for (source, expected) in [
            ("var version = \"dev\" // version = f()", SetWhere::Nowhere),
            (
                "var (\n\ta, version = \"x\", \"y\"\n)\nfunc main() {\n\tx = version\n}",
                SetWhere::Nowhere,
            ),
            ("var version = pick()", SetWhere::Start),
            ("var (\n\tversion string = fallback\n)", SetWhere::Start),
            ("func init() { version = \"dev\" }", SetWhere::Start),
            (
                "func main() {\n\tif version == \"\" {\n\t\tversion = \"dev\"\n\t}\n}",
                SetWhere::Start,
            ),
            ("func main() {\n\tversion = \"dev\"\n}", SetWhere::Main),
        ] {
            assert_eq!(where_set(source, "version"), expected, "{source}");
        }
    }
}
