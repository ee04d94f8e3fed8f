//! Runs users' commands under a watch, and reuses the result of one that declares its `inputs`.

use std::cell::{Cell, RefCell};
use std::path::Path;

use anyhow::{Result, anyhow, bail, ensure};

use super::key::{CommandKey, declared_inputs};
use super::overlap::{self, Footprint};
use crate::build::environment::{may_count, names_in_files, sealed_variables};
use crate::build::go_cache::GoCacheUse;
use crate::build::{old_cargo_folders, steady};
use crate::engine::cache::{Input, Inputs, JobReads, Key, Observer, Outside, Record};
use crate::engine::run::Context;
use crate::plan::UserCommand;
use crate::support::files::shown;
use crate::support::process::Invocation;
use crate::support::secrets::is_secret;
use crate::support::ui;
use crate::support::watch::{FileWatch, Sight};

/// The commands of one step, each with the variables that it gets.
pub struct Commands<'a> {
    context: &'a Context<'a>,
    planned: Vec<UserCommand>,
    calls: Vec<Invocation>,
    key: CommandKey,
    outside: Outside,
    /// What they have been seen to do so far.
    reads: RefCell<JobReads>,
    /// One of them runs something that can't work under a watch.
    is_hindered: Cell<bool>,
    /// Their last run was cut short or disturbed, and counts for nothing.
    must_repeat: Cell<bool>,
}

impl<'a> Commands<'a> {
    pub fn new(
        context: &'a Context<'a>,
        planned: &[UserCommand],
        outside: Outside,
    ) -> Result<Self> {
        let mut commands = Self {
            context,
            planned: planned.to_vec(),
            outside,
            calls: Vec::new(),
            key: CommandKey::default(),
            reads: RefCell::default(),
            is_hindered: Cell::new(false),
            must_repeat: Cell::new(false),
        };
        for command in planned {
            let call = if commands.is_cached() {
                commands.key.add(context, command)?
            } else {
                command.call.clone()
            };
            commands.calls.push(call);
        }
        Ok(commands)
    }

    fn is_cached(&self) -> bool {
        self.planned.iter().all(|command| command.inputs.is_some())
    }

    /// The step's earlier result, or else the record that `make` gives.
    pub fn cached<T: serde::de::DeserializeOwned>(
        &self,
        key: Key,
        mut make: impl FnMut(Key) -> Result<Record>,
    ) -> Result<T> {
        let context = self.context;
        let checkout = context.checkout;
        if self.planned.is_empty() {
            return context.cached(key, make);
        }
        // These variables are not in the key, and reach the commands all the same.
        let is_unkeyed =
            |name: &String| if self.is_cached() { is_secret(name) } else { may_count(name) };
        let mut variables = sealed_variables();
        if let Some(path) = self.calls[0].path() {
            variables.insert("PATH".into(), path.to_string_lossy().into());
        }
        let key = self.key.extend(key, &self.planned)?;
        let observer = &mut Observer::new(checkout, &variables);
        context.cached_with(key, observer, |key, observer| {
            let earlier = self.earlier_run(&key, observer)?;
            let ((mut record, made_by), unsteady) = steady::run(context, |attempt| {
                let mut record = self.repeat_as_needed(|| make(key.clone()))?;
                let JobReads { mut inputs, written, .. } = self.reads.take();
                inputs.extend(record.inputs.drain(..).map(|(input, _)| input));
                inputs.extend(declared_inputs(context, &self.planned)?);
                let named = names_in_files(&inputs, checkout);
                inputs.extend(named.into_iter().filter(is_unkeyed).map(Input::Variable));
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

    /// Runs the step, and again from the start if a watch or another step was in its way.
    fn repeat_as_needed(&self, mut step: impl FnMut() -> Result<Record>) -> Result<Record> {
        loop {
            let result = step();
            if !self.must_repeat.take() {
                return result;
            }
            self.reads.take();
        }
    }

    /// What they were seen to read.
    pub fn inputs_so_far(&self) -> Inputs {
        self.reads.borrow().inputs.clone()
    }

    /// Runs them; they must leave a file at `path`.
    pub fn run_on(&self, path: &Path) -> Result<()> {
        // Without a watch, nothing would show that two builds share a file.
        let is_watched = FileWatch::is_on() && !self.is_hindered.get();
        let is_alone = self.outside == Outside::Projects && !is_watched;
        let slot = self.context.budget.slot()?;
        let (result, run) = overlap::run(is_alone, |footprint| self.run_all(path, footprint));
        drop(slot);
        let Some(clash) = run.clash() else { return result };
        ui::warn_once(format_args!(
            "commands that {clash} are run again, one at a time; give them a `lock` to save that time"
        ));
        self.must_repeat.set(true);
        bail!("two commands {clash}")
    }

    fn run_all(&self, path: &Path, footprint: &mut Footprint) -> Result<()> {
        for call in &self.calls {
            let said = self.run_one(call, footprint).map_err(|error| match call.withheld.is_empty() {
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
    fn run_one(&self, call: &Invocation, footprint: &mut Footprint) -> Result<String> {
        let checkout = self.context.checkout;
        let places = &checkout.cache.places;
        let call = &mut call.clone();
        let go_cache = GoCacheUse::begin(call, places, &checkout.listed().unwrap_or_default())?;
        let watch = places.watch(self.context.scratch().join("watch"), Vec::new());
        let (said, sight) =
            if self.is_hindered.get() { (call.run(), Sight::Nothing) } else { watch.run(call)? };
        checkout.list_again();
        let jobs = match sight {
            Sight::Jobs(jobs) => jobs,
            Sight::Nothing => Vec::new(),
            Sight::Hindered => {
                self.is_hindered.set(true);
                self.must_repeat.set(true);
                bail!("`{}` can't be watched", call.argv[0])
            }
        };
        go_cache.vouch(jobs.first(), places);
        footprint.is_unseen |= jobs.is_empty() && self.outside == Outside::Projects;
        let mut reads = self.reads.borrow_mut();
        for job in &jobs {
            let new = JobReads::of(job, checkout, self.outside, call.path().as_deref());
            footprint.add_opened(job, said.is_err());
            footprint.written.extend(new.written.iter().cloned());
            reads.inputs.extend(new.inputs);
            reads.written.extend(new.written);
            for folder in old_cargo_folders::used_by(call, job, checkout) {
                reads.inputs.insert(Input::Consumed(places.name(&folder)));
            }
        }
        reads.inputs.extend(Input::beyond_sight(jobs.first()));
        said
    }
}
