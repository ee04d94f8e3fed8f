//! Runs `cargo build` for one target, for the bins of which something has changed.
//!
//! Only what Cargo and rustc document is used: Cargo's messages, `cargo clean -p`, and the arguments
//! and dep-info files of rustc. Whatever is not understood of those costs a rebuild.

mod call;
mod dep_info;
mod folder;
mod origin;
mod programs;
mod reading;
mod recording;
mod reported;
mod setup;
mod sharing;
mod units;
mod variables;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;

use super::batch::Batch;
use super::shim::ShimFolder;
use super::steady::Attempt;
use super::{Programs, apple};
use crate::build::toolchain::Toolchains;
use crate::engine::cache::{Input, Inputs, Observer};
use crate::engine::run::Context;
use crate::plan::{CargoBuild, Identity};
use crate::support::files;
use crate::support::process::{self, locked};
use crate::support::secrets::is_telling;
use call::Call;
use folder::TargetFolder;
use recording::Recording;
use reported::Reported;
use setup::Setup;
use sharing::CheckoutShare;
use units::Unit;

/// The record of the variables that the project's builds are known to name.
const NAMED: &str = "variables that builds name";

pub fn run(
    context: &Context,
    build: &CargoBuild,
    release: (&Toolchains, &Identity),
    lane: usize,
) -> Result<Programs> {
    let setup = Setup::new(context, build, release, lane)?;
    let variables = &setup.environment.all;
    let batch = Batch::look_up(context, setup.key.clone(), variables, &build.bins)?;
    batch.finish(|attempt| {
        ShimFolder::of(&context.cache.dir).install()?;
        let folder = TargetFolder::open(&setup.target_dir, &context.cache.places.top)?;
        let programs = batch.stale.keys().map(|bin| (bin.clone(), batch.id(bin))).collect();
        let share = CheckoutShare::take(context.cache);
        let files_with_secrets = BTreeSet::new();
        let mut job =
            CargoRun { context, setup: &setup, programs, folder, share, files_with_secrets };
        let mut observer = Observer::new(context.checkout, variables);
        let made = job.build(attempt).and_then(|it| job.programs(&it, &mut observer, attempt));
        let scrubbed = job.remove_secrets();
        made.and_then(|made| scrubbed.map(|()| (made, observer)))
    })
}

struct CargoRun<'a> {
    context: &'a Context<'a>,
    setup: &'a Setup<'a>,
    /// The id of each program's unit, by the program's name.
    programs: BTreeMap<String, String>,
    folder: TargetFolder,
    share: CheckoutShare,
    /// The texts in the folder that a secret was found in.
    files_with_secrets: BTreeSet<PathBuf>,
}

/// What came of one call of Cargo.
struct Called {
    result: Result<()>,
    reported: Reported,
    /// It would have been the same in an empty folder.
    is_trusted: bool,
    /// Another target's build may have written source that this one read.
    is_disturbed: bool,
}

impl CargoRun<'_> {
    fn build(&mut self, attempt: &mut Attempt) -> Result<Reported> {
        let mut call = Call::new(self.context, self.setup, self.programs.keys())?;
        let command = call.call.clone();
        let built = super::zig_cache::mending(&command, || self.settle(&mut call, attempt));
        built.map_err(|error| self.advice(error))
    }

    /// Calls Cargo until it has had every variable that the build's code names, and nothing casts
    /// doubt on the folder.
    fn settle(&mut self, call: &mut Call, attempt: &mut Attempt) -> Result<Reported> {
        let setup = self.setup;
        let mut named = self.named(&setup.configured)?;
        loop {
            call.call.withheld = setup.environment.withheld(&named);
            let Called { result, reported, is_trusted, is_disturbed } =
                self.call_once(call, attempt)?;
            process::check_interrupted()?;
            named = self.named(&named)?;
            if reported.is_hindered {
                call.watch = None;
            }
            if is_disturbed {
                self.share.make_sole();
            }
            if !is_trusted {
                self.folder.empty()?;
            } else if !is_disturbed && setup.environment.withheld(&named) == call.call.withheld {
                return result.map(|()| reported);
            }
        }
    }

    /// The folder is sealed after a failure too, so that the next build goes on from there.
    fn call_once(&mut self, call: &Call, attempt: &mut Attempt) -> Result<Called> {
        let context = self.context;
        let setup = self.setup;
        let mut given = setup.environment.all.clone();
        given.retain(|name, _| !call.call.withheld.contains(name));
        self.prepare_folder(&mut Observer::new(context.checkout, &given))?;
        let was_empty = self.folder.is_empty();
        let bytes_before = self.folder.bytes();
        self.put_programs_back()?;

        let result = call.run(context);
        context.checkout.list_again();
        let reported = Reported::read(call)?;
        let observer = &mut Observer::new(context.checkout, &given);
        let units = &mut self.folder.units;
        let recording = Recording::new(setup, context.checkout, &reported, units, &self.programs);
        let is_understood = recording.run(observer, attempt)?;
        let is_disturbed = self.check_sharing(attempt)?;
        self.list_folder(&result, observer)?;
        let holds_former_place = self.take_programs_out(&reported)?;
        self.folder.measure(
            bytes_before,
            self.programs.values().cloned().collect(),
            result.is_ok(),
        );

        // A script's files may name the place where it ran in ways that were not mended.
        let may_be_for_moving = result.is_err() && !self.folder.former_places.is_empty();
        let has_doubt = !is_understood || holds_former_place || may_be_for_moving;
        let is_trusted = !reported.is_hindered && (was_empty || !has_doubt);
        if is_trusted {
            self.folder.seal()?;
        }
        Ok(Called { result, reported, is_trusted, is_disturbed })
    }

    /// Returns whether the call must be repeated alone. What it made of the project's own is then stale.
    fn check_sharing(&mut self, attempt: &mut Attempt) -> Result<bool> {
        if !std::mem::take(&mut attempt.has_read_new_source) {
            return Ok(false);
        }
        // Otherwise a person may have saved the file.
        if attempt.has_been_seen_writing() {
            CheckoutShare::remember(self.context.cache)?;
        }
        if !self.share.had_company() {
            return Ok(false);
        }
        for unit in self.folder.units.by_id.values_mut() {
            unit.is_stale |= unit.own_version.is_some();
        }
        Ok(true)
    }

    /// Leaves only what this build may use as it is.
    fn prepare_folder(&mut self, observer: &mut Observer) -> Result<()> {
        let setup = self.setup;
        let units = &mut self.folder.units;
        let programs = Vec::from_iter(self.programs.values().cloned());
        units.look_for_changes(&setup.build.triple, setup.system, &programs, observer)?;
        if observer.change(&units.declared_files)?.is_some() {
            return self.folder.empty();
        }
        self.clean(BTreeSet::new())
    }

    /// Has Cargo clean the stale units, and these packages.
    fn clean(&mut self, mut packages: BTreeSet<String>) -> Result<()> {
        for unit in self.folder.units.take_stale(&self.setup.build.triple) {
            packages.insert(unit.package);
            // A folder comes after what is in it, and stays if it holds more.
            for path in unit.strays.iter().rev().map(|name| self.setup.target_dir.join(name)) {
                let _ = std::fs::remove_file(&path).or_else(|_| std::fs::remove_dir(&path));
            }
        }
        if !packages.is_empty() && call::clean(self.setup, &packages).is_err() {
            // It knows only the packages that the project still has.
            self.folder.empty()?;
        }
        Ok(())
    }

    fn put_programs_back(&mut self) -> Result<()> {
        let cache = self.context.cache;
        for id in self.programs.values() {
            let stored = self.folder.units.by_id.get(id).and_then(|unit| unit.stored.clone());
            if let Some((mut blob, names)) = stored {
                cache.locate(&mut blob);
                self.folder.put_back(cache, &blob, &names)?;
            }
        }
        self.folder.touch()
    }

    /// Also takes in what build scripts have declared, from whichever files Cargo keeps their lines
    /// in, and from the error of one that failed.
    fn list_folder(&mut self, result: &Result<()>, observer: &mut Observer) -> Result<()> {
        let setup = self.setup;
        let checkout = self.context.checkout;
        let mut names = BTreeSet::new();
        let mut paths = Inputs::new();
        let mut read = |text: &str| {
            names.extend(variables::declared_in(text));
            let declared = variables::instructions(text, "rerun-if-changed").map(Path::new);
            let elsewhere = declared.filter(|path| path.is_absolute() && !setup.is_pinned(path));
            let inputs = elsewhere.filter_map(|path| checkout.source_or_machines(path));
            paths.extend(inputs.filter(|input| matches!(input, Input::Machine(_))));
        };
        if let Err(error) = result {
            read(&error.to_string());
        }
        let mut secrets = checkout.addresses_with_logins();
        secrets.extend(setup.secrets.values().filter(|value| is_telling(value)).cloned());
        // A script that writes one into Rust's source escapes it, as Cargo does in its JSON.
        let escaped = Vec::from_iter(
            secrets.iter().map(|it| it.escape_debug().to_string().replace("\\'", "'")),
        );
        secrets.extend(escaped);
        self.folder.list(|path, text| {
            read(text);
            if secrets.iter().any(|secret| text.contains(secret)) {
                self.files_with_secrets.insert(path.to_owned());
            }
        })?;
        let units = &mut self.folder.units;
        units.declared_variables.extend(names);
        paths.extend(units.declared_files.iter().map(|(input, _)| input.clone()));
        units.declared_files = observer.read(&paths)?;
        Ok(())
    }

    /// Returns whether one of them names a place where the folder or the checkout used to be.
    fn take_programs_out(&mut self, reported: &Reported) -> Result<bool> {
        let mut holds_former_place = false;
        let mut paths = BTreeMap::new();
        for (name, path) in reported.executables() {
            let Some(id) = self.programs.get(name) else { continue };
            for place in &self.folder.former_places {
                holds_former_place |= files::holds(path, format!("{place}/").as_bytes())?;
            }
            paths.insert(id, path);
        }
        self.folder.take_out(self.context.cache, &paths)?;
        Ok(holds_former_place)
    }

    /// Cargo's files hold the values of the variables that a unit reads, and all that a script printed.
    fn remove_secrets(&mut self) -> Result<()> {
        let secrets = &self.setup.secrets;
        let units = &mut self.folder.units;
        let is_read = |name: &String| {
            let input = Input::Variable(name.clone());
            units.by_id.values().any(|unit| unit.inputs.iter().any(|(it, _)| *it == input))
        };
        if units.declared_variables.iter().any(|name| secrets.contains_key(name) && !is_read(name))
        {
            return self.folder.empty();
        }
        self.clean_units(|unit| unit.reads_any(|name| secrets.contains_key(name)))?;
        // Nothing tells whose such a file is, and the project's own crates cost the least.
        if self.holds_a_secret() {
            self.clean_units(|unit| unit.own_version.is_some())?;
        }
        if self.holds_a_secret() {
            self.folder.empty()?;
        }
        Ok(())
    }

    fn holds_a_secret(&self) -> bool {
        self.files_with_secrets.iter().any(|path| path.exists())
    }

    fn clean_units(&mut self, is_chosen: impl Fn(&Unit) -> bool) -> Result<()> {
        let packages = self.folder.units.mark_stale(is_chosen);
        if packages.is_empty() {
            return Ok(());
        }
        self.clean(packages)?;
        self.folder.list(|_, _| {})?;
        self.folder.seal()
    }

    /// `more`, and the variables that the code in this folder or in another names.
    fn named(&self, more: &BTreeSet<String>) -> Result<BTreeSet<String>> {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = locked(&TURN);
        let cache = self.context.cache;
        let old: BTreeSet<String> = cache.read(NAMED).unwrap_or_default();
        let named = &old | &self.folder.units.named();
        if named != old {
            cache.write(NAMED, &named)?;
        }
        Ok(&named | more)
    }

    fn advice(&self, error: anyhow::Error) -> anyhow::Error {
        let build = self.setup.build;
        let said = error.to_string();
        let origin = |package: &str| origin::of(package, build);
        let library = || super::library_advice(&said, &build.platform);
        apple::advice(&said, &build.platform.target, origin).or_else(library).unwrap_or(error)
    }
}
