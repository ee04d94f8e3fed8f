//! What is known of a step's commands before they run: the variables that they get, the tools that
//! they name and the files that they declare.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::build::c_flags::has_ending;
use crate::build::environment::{
    C, Environment, GO, OTHERS, RUST, is_for_access, is_setting, is_small, words,
};
use crate::build::tools;
use crate::engine::cache::{Input, Inputs, Key};
use crate::engine::run::Context;
use crate::plan::{Identity, UserCommand};
use crate::support::digest::Digest;
use crate::support::files;
use crate::support::process::Invocation;
use crate::support::variables::environment;

/// These variables say only where things are.
const PLACES: [&str; 6] = ["PWD", "OLDPWD", "PATH", "HOME", "TMPDIR", "SHELL"];
/// Inputs with these names say which programs to run.
const RECIPES: [&str; 5] = ["Makefile", "makefile", "GNUmakefile", "justfile", "package.json"];

/// The part of a step's key that its commands give.
#[derive(Default)]
pub struct CommandKey {
    /// The shell's variables that reach the commands and can change their result.
    variables: BTreeMap<String, String>,
    /// The programs on PATH that the commands name.
    tools: BTreeMap<String, Digest>,
}

impl CommandKey {
    /// Takes in a command that declares its `inputs`. Returns its call, without the shell's
    /// variables that are not in the key.
    pub fn add(&mut self, context: &Context, command: &UserCommand) -> Result<Invocation> {
        let mut call = command.call.clone();
        let files = declared_files(context, command)?;
        let shell = Environment::new(&call, &[C, RUST, GO, OTHERS]);
        let mut named = BTreeSet::new();
        for text in texts(&files, &call) {
            let variables = words(&text).filter(|word| shell.all.contains_key(*word));
            named.extend(variables.filter(|name| !PLACES.contains(name)).map(String::from));
        }
        call.withheld = shell.withheld(&named);
        for name in named.into_iter().filter(|name| !call.env.contains_key(name)) {
            self.variables.insert(name.clone(), shell.all[&name].clone());
        }
        self.variables.extend(shell.settings);
        self.tools.extend(named_tools(context, &command.call, &files));
        Ok(call)
    }

    pub fn extend(&self, mut key: Key, commands: &[UserCommand]) -> Result<Key> {
        let shell_values = private_values();
        let is_private = |text: &String| {
            let assigned = text.split_once('=').map(|(_, value)| value);
            shell_values.iter().any(|value| text == value || assigned == Some(value))
        };
        for (index, UserCommand { call, inputs }) in commands.iter().enumerate() {
            let which = match index {
                0 => "the command".to_owned(),
                _ => format!("command {}", index + 1),
            };
            let command = (&call.argv, &call.dir, inputs);
            key = key.with_private(&which, &command, call.argv.iter().any(is_private))?;
            for (name, value) in &call.env {
                let part = format!("the variable {name} of {which}");
                key = key.with_private(part, value, is_private(value))?;
            }
        }
        for (name, identity) in &self.tools {
            key = key.with(format!("`{name}`"), identity)?;
        }
        for (name, value) in &self.variables {
            key = key.with_private(format!("the variable {name}"), value, !is_setting(name))?;
        }
        Ok(key)
    }
}

/// The files that the commands declare, and the names that their patterns match.
pub fn declared_inputs(context: &Context, commands: &[UserCommand]) -> Result<Inputs> {
    let mut inputs = Inputs::new();
    for command in commands {
        let Some(queries) = &command.inputs else { continue };
        for query in queries.iter().filter(|query| !query.dir.join(&query.pattern).is_file()) {
            let folder = context.cache.places.name(&query.dir);
            inputs.insert(Input::Names(folder, query.pattern.clone()));
        }
        let files = declared_files(context, command)?;
        inputs.extend(files.iter().filter_map(|path| context.checkout.source_or_machines(path)));
    }
    Ok(inputs)
}

/// The files that a command declares, and those of the project that it names, such as its script.
fn declared_files(context: &Context, command: &UserCommand) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for query in command.inputs.iter().flatten() {
        paths.extend(context.checkout.facts.look_up(query)?.into_iter().map(|found| found.path));
    }
    let named = arguments_as_paths(&command.call);
    paths.extend(named.filter(|path| path.is_file() && context.checkout.is_listed(path)));
    Ok(paths)
}

fn arguments_as_paths(call: &Invocation) -> impl Iterator<Item = PathBuf> {
    call.argv.iter().map(|word| files::normalize(&call.dir.join(word)))
}

/// The programs that a command or its scripts name. The watch sees most of them run, but not the
/// compiler that a wrapper such as rustup chooses, since it passes over the tools' homes.
fn named_tools(
    context: &Context,
    call: &Invocation,
    files: &[PathBuf],
) -> BTreeMap<String, Digest> {
    let is_script = |path: &&PathBuf| {
        arguments_as_paths(call).any(|argument| argument == **path)
            || RECIPES.iter().any(|name| path.ends_with(name))
            || has_ending(path, &["sh", "mk"])
    };
    let scripts = Vec::from_iter(files.iter().filter(is_script).cloned());
    let texts = Vec::from_iter(texts(&scripts, call));
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && !"_-+.".contains(c);
    let mut names = BTreeSet::from_iter(texts.iter().flat_map(|text| text.split(is_separator)));
    if ["make", "cmake", "cargo"].iter().any(|tool| names.contains(tool)) {
        names.insert("cc");
    }
    if Path::new(&call.argv[0]).is_absolute() {
        names.insert(&call.argv[0]);
    }
    let mut found = BTreeMap::new();
    for name in names.into_iter().filter(|name| !name.is_empty() && !name.starts_with('.')) {
        let identity = match name {
            "cargo" | "rustc" | "cc" | "gcc" | "clang" | "node" | "python3" => {
                tools::identity(context.cache, call, name).ok()
            }
            "go" => Digest::of_value(&tools::ask(call, name, "version")).ok(),
            _ => tools::digest(context.cache, call, name),
        };
        if let Some(identity) = identity {
            found.insert(context.cache.places.name(name.as_ref()), identity);
        }
    }
    found
}

/// The shell's values that may be secrets. Commands are given those under any name.
fn private_values() -> Vec<String> {
    let may_be_secret = |(name, value): &(String, String)| {
        value.len() >= 4
            && !is_for_access(name)
            && !Identity::VARIABLES.contains(&name.as_str())
            && !Path::new(value).is_absolute()
    };
    environment().filter(may_be_secret).map(|(_, value)| value).collect()
}

/// A call's words, and the text of those of `paths` that are small.
fn texts(paths: &[PathBuf], call: &Invocation) -> impl Iterator<Item = String> {
    let texts = paths
        .iter()
        .filter(|path| is_small(path))
        .filter_map(|path| std::fs::read_to_string(path).ok());
    texts.chain(call.argv.clone())
}
