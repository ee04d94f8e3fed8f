//! Runs users' commands under a watch, and reuses the result of one that declares its `inputs`.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, bail, ensure};

use crate::build::c_flags::has_ending;
use crate::build::environment::{
    C, Environment, GO, OTHERS, RUST, is_for_access, is_setting, words,
};
use crate::build::{steady, tools};
use crate::engine::cache::{Input, Inputs, JobReads, Key, Observer, Outside, Record};
use crate::engine::run::Context;
use crate::facts::search::Query;
use crate::plan::{Identity, UserCommand};
use crate::support::digest::Digest;
use crate::support::files::{self, shown};
use crate::support::process::Invocation;
use crate::support::variables::environment;
use crate::support::watch::Sight;

/// A larger input is not searched for the names of variables.
const LARGEST_SCRIPT: u64 = 1 << 20;

/// The commands of one step, each with the variables that it gets.
pub struct Commands<'a> {
    context: &'a Context<'a>,
    planned: &'a [UserCommand],
    calls: Vec<Invocation>,
    /// Those of the shell's that are in the key.
    variables: BTreeMap<String, String>,
    /// The programs on PATH that they name.
    tools: BTreeMap<String, Digest>,
    /// What they have been seen to do so far.
    reads: RefCell<JobReads>,
    /// One of them runs something that can't work under a watch.
    is_hindered: Cell<bool>,
}

impl<'a> Commands<'a> {
    pub fn new(context: &'a Context<'a>, planned: &'a [UserCommand]) -> Result<Self> {
        let (calls, variables, tools, reads, is_hindered) = Default::default();
        let mut commands = Self { context, planned, calls, variables, tools, reads, is_hindered };
        for command in planned {
            let mut call = command.call.clone();
            if commands.is_cached() {
                let shell = Environment::new(&call, &[C, RUST, GO, OTHERS]);
                let mut named = commands.named(command, &shell)?;
                call.withheld = shell.withheld(&named);
                named.retain(|name| !call.env.contains_key(name));
                commands
                    .variables
                    .extend(named.into_iter().map(|it| (it.clone(), shell.all[&it].clone())));
                commands.variables.extend(shell.settings);
                commands.tools.extend(commands.tools_of(command)?);
            }
            commands.calls.push(call);
        }
        Ok(commands)
    }

    fn is_cached(&self) -> bool {
        self.planned.iter().all(|command| command.inputs.is_some())
    }

    /// The files that a command declares, and those of the project that it names, as its script.
    fn files(&self, command: &UserCommand) -> Result<Vec<PathBuf>> {
        let (call, mut paths) = (&command.call, Vec::new());
        for query in command.inputs.iter().flatten() {
            paths.extend(self.context.checkout.facts.look_up(query)?.into_iter().map(|it| it.path));
        }
        let named = call
            .argv
            .iter()
            .map(|word| files::normalize(&call.dir.join(word)))
            .filter(|path| path.is_file());
        let is_script = |path: &PathBuf| self.context.checkout.is_listed(path);
        Ok(paths.into_iter().chain(named.filter(is_script)).collect())
    }

    /// The variables that a command or its inputs mention.
    fn named(&self, command: &UserCommand, shell: &Environment) -> Result<BTreeSet<String>> {
        let mut named = BTreeSet::new();
        for text in texts(self.files(command)?, &command.call) {
            named.extend(
                words(&text).filter(|word| shell.all.contains_key(*word)).map(String::from),
            );
        }
        // These say only where things are.
        named.retain(|name| {
            !["PWD", "OLDPWD", "PATH", "HOME", "TMPDIR", "SHELL"].contains(&&**name)
        });
        Ok(named)
    }

    /// Those that the command or its scripts name, which a wrapper such as rustup may stand before.
    fn tools_of(&self, command: &UserCommand) -> Result<BTreeMap<String, Digest>> {
        let (cache, call) = (self.context.cache, &command.call);
        let is_script = |path: &PathBuf| {
            let names = ["Makefile", "makefile", "GNUmakefile", "justfile", "package.json"];
            let is_run =
                call.argv.iter().any(|word| files::normalize(&call.dir.join(word)) == *path);
            is_run || names.iter().any(|it| path.ends_with(it)) || has_ending(path, &["sh", "mk"])
        };
        let texts = Vec::from_iter(texts(self.files(command)?.into_iter().filter(is_script), call));
        let is_apart = |c: char| !c.is_ascii_alphanumeric() && !"_-+.".contains(c);
        let mut names = BTreeSet::from_iter(texts.iter().flat_map(|text| text.split(is_apart)));
        names
            .extend(["make", "cmake", "cargo"].iter().any(|it| names.contains(it)).then_some("cc"));
        names.extend(Some(&*call.argv[0]).filter(|program| Path::new(program).is_absolute()));
        let identity = |name: &str| match name {
            "cargo" | "rustc" | "cc" | "gcc" | "clang" | "node" | "python3" => {
                tools::identity(cache, call, name).ok()
            }
            "go" => Digest::of_value(&tools::ask(call, name, "version")).ok(),
            _ => tools::digest(cache, call, name),
        };
        let named = names.into_iter().filter(|name| !name.is_empty() && !name.starts_with('.'));
        Ok(named
            .filter_map(|name| Some((cache.places.name(name.as_ref()), identity(name)?)))
            .collect())
    }

    fn add_to_key(&self, mut key: Key) -> Result<Key> {
        // Commands are given secrets, under any name.
        let outer = environment().filter(|(name, value)| value.len() >= 4 && !is_for_access(name));
        let is_own = |(name, value): &(String, String)| {
            Identity::VARIABLES.contains(&name.as_str()) || Path::new(value).is_absolute()
        };
        let outer = Vec::from_iter(outer.filter(|pair| !is_own(pair)).map(|(_, value)| value));
        let is_private = |text: &String| {
            outer
                .iter()
                .any(|value| text.split_once('=').is_some_and(|it| it.1 == value) || text == value)
        };
        for (index, UserCommand { call, inputs }) in self.planned.iter().enumerate() {
            let which = if index == 0 {
                "the command".to_owned()
            } else {
                format!("command {}", index + 1)
            };
            let command = (&call.argv, &call.dir, inputs);
            key = key.with_private(&which, &command, call.argv.iter().any(is_private))?;
            for (name, value) in &call.env {
                key = key.with_private(
                    format!("the variable {name} of {which}"),
                    value,
                    is_private(value),
                )?;
            }
        }
        for (name, identity) in &self.tools {
            key = key.with(format!("`{name}`"), identity)?;
        }
        self.variables.iter().try_fold(key, |key, (name, value)| {
            key.with_private(format!("the variable {name}"), value, !is_setting(name))
        })
    }

    fn declared_inputs(&self) -> Result<Inputs> {
        let (checkout, mut inputs) = (self.context.checkout, Inputs::new());
        for command in self.planned {
            let Some(queries) = &command.inputs else { continue };
            let is_a_set = |query: &&Query| !query.dir.join(&query.pattern).is_file();
            let name = |dir: &Path| self.context.cache.places.name(dir);
            inputs.extend(
                queries
                    .iter()
                    .filter(is_a_set)
                    .map(|it| Input::Names(name(&it.dir), it.pattern.clone())),
            );
            inputs.extend(
                self.files(command)?.iter().filter_map(|path| checkout.source_or_machines(path)),
            );
        }
        Ok(inputs)
    }

    /// The step's earlier result, or else the record that `make` gives.
    pub fn cached<T: serde::de::DeserializeOwned>(
        &self,
        key: Key,
        mut make: impl FnMut(Key) -> Result<Record>,
    ) -> Result<T> {
        let (context, checkout) = (self.context, self.context.checkout);
        if self.planned.is_empty() {
            return context.cached(key, make);
        }
        let variables =
            self.calls[0].path().map(|path| ("PATH".into(), path.to_string_lossy().into()));
        let variables = BTreeMap::from_iter(variables);
        let key = self.add_to_key(key)?;
        let observer = &mut Observer::new(checkout, &variables);
        context.cached_with(key, observer, |key, observer| {
            let earlier = self.earlier_run(&key, observer)?;
            let ((mut record, made_by), unsteady) = steady::run(context, |attempt| {
                let mut record = self.watch(|| make(key.clone()))?;
                let JobReads { mut inputs, written, .. } = self.reads.take();
                inputs.extend(record.inputs.drain(..).map(|(input, _)| input));
                inputs.extend(self.declared_inputs()?);
                attempt.saw_writing(&written);
                let mut observer = Observer::new(checkout, &variables);
                record.inputs = observer.read(&inputs)?;
                // One that always runs may have effects, such as signing, that it must not repeat.
                if self.is_cached() {
                    attempt.confirms(&observer, &record.inputs);
                }
                record.inputs.extend(observer.read(&attempt.outputs(&inputs)?)?);
                Ok((record, observer))
            })?;
            // It may have read what it left in the checkout last time, as make does. That has done
            // no harm if its result is the same.
            match earlier.filter(|earlier| earlier.value == record.value) {
                Some(earlier) => {
                    let is_written = |(input, _): &(Input, _)| matches!(input, Input::Written(_));
                    record.inputs.retain(is_written);
                    made_by.vouch_for(&record.inputs);
                    observer.vouch_for(&earlier.inputs);
                    record.inputs.extend(earlier.inputs);
                }
                None => made_by.vouch_for(&record.inputs),
            }
            let undeclared = (!self.is_cached()).then(|| "it declares no `inputs`".into());
            Ok(record.unless(undeclared.or(unsteady)))
        })
    }

    /// The step's record, if all that it read is as it was. It is without what the step wrote.
    fn earlier_run(&self, key: &Key, observer: &mut Observer) -> Result<Option<Record>> {
        let record = self.context.cache.read::<Record>(&self.context.id);
        let Some(mut record) = record.filter(|it| key.difference(&it.key).is_none()) else {
            return Ok(None);
        };
        record.inputs.retain(|(input, _)| !matches!(input, Input::Written(_)));
        Ok(if observer.change(&record.inputs)?.is_none() { Some(record) } else { None })
    }

    /// Runs the step. If a watch is in its way, runs it again from the start without one.
    fn watch(&self, mut step: impl FnMut() -> Result<Record>) -> Result<Record> {
        let was_hindered = self.is_hindered.get();
        let result = step();
        if self.is_hindered.get() == was_hindered {
            return result;
        }
        self.reads.take();
        step()
    }

    /// Runs them; they must leave a file at `path`.
    pub fn run_on(&self, path: &Path) -> Result<()> {
        let _slot = self.context.budget.slot()?;
        for call in &self.calls {
            let said = self.run_one(call).map_err(|error| match call.withheld.is_empty() {
                true => error,
                false => anyhow!(
                    "{error:#}\nwith `inputs`, it gets only the shell's variables that it or its inputs name; \
                     pass any other in `env`"
                ),
            })?;
            ensure!(
                path.is_file(),
                "`{}` left no file at {}; have it write to that path, which it gets as {{{{ output }}}} or {{{{ path }}}}\n{said}",
                call.argv[0],
                shown(path)
            );
        }
        Ok(())
    }

    /// Returns what it printed.
    fn run_one(&self, call: &Invocation) -> Result<String> {
        let checkout = self.context.checkout;
        let watch = checkout.cache.places.watch(self.context.scratch().join("watch"), Vec::new());
        let (said, sight) =
            if self.is_hindered.get() { (call.run(), Sight::Nothing) } else { watch.run(call)? };
        checkout.list_again();
        let jobs = match sight {
            Sight::Jobs(jobs) => jobs,
            Sight::Nothing => Vec::new(),
            Sight::Hindered => {
                self.is_hindered.set(true);
                bail!("`{}` can't be watched", call.argv[0])
            }
        };
        let mut reads = self.reads.borrow_mut();
        for job in &jobs {
            let new = JobReads::of(job, checkout, Outside::Tools, call.path().as_deref());
            reads.inputs.extend(new.inputs);
            reads.written.extend(new.written);
        }
        reads.inputs.extend(Input::beyond_sight(jobs.first()));
        said
    }
}

/// A call's words, and the text of those of `paths` that are small.
fn texts(
    paths: impl IntoIterator<Item = PathBuf>,
    call: &Invocation,
) -> impl Iterator<Item = String> {
    let is_small = |path: &PathBuf| path.metadata().is_ok_and(|it| it.len() <= LARGEST_SCRIPT);
    let texts =
        paths.into_iter().filter(is_small).filter_map(|it| std::fs::read_to_string(it).ok());
    texts.chain(call.argv.clone())
}
