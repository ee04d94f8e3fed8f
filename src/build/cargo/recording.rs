//! Adds what a call of Cargo made to the units of its folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use cargo_metadata::BuildScript;

use super::dep_info::DepInfo;
use super::reading::Reading;
use super::reported::{Reported, is_own, package_folder};
use super::setup::Setup;
use super::units::{Unit, Units};
use super::variables;
use crate::build::shim::{self, Compilation};
use crate::build::steady::Attempt;
use crate::engine::cache::{Checkout, Input, Observer};
use crate::model::version;
use crate::support::files::slashed;
use crate::support::watch::WatchedJob;

pub struct Recording<'a> {
    setup: &'a Setup<'a>,
    checkout: &'a Checkout<'a>,
    reported: &'a Reported,
    units: &'a mut Units,
    /// The unit of each program that was asked for, by the program's name.
    programs: &'a BTreeMap<String, String>,
    /// What this call has added to each unit's inputs, by the unit's id.
    readings: BTreeMap<String, Reading<'a>>,
    foreign_folders: BTreeSet<PathBuf>,
    /// Cargo used something that no unit vouches for.
    has_doubt: bool,
}

impl<'a> Recording<'a> {
    pub fn new(
        setup: &'a Setup,
        checkout: &'a Checkout,
        reported: &'a Reported,
        units: &'a mut Units,
        programs: &'a BTreeMap<String, String>,
    ) -> Self {
        let readings = BTreeMap::new();
        let foreign_folders = reported.foreign_folders();
        Self {
            setup,
            checkout,
            reported,
            units,
            programs,
            readings,
            foreign_folders,
            has_doubt: false,
        }
    }

    /// Returns whether all that Cargo took for fresh is known to be. `observer` has the variables
    /// that the call got, and has looked at nothing yet.
    pub fn run(mut self, observer: &mut Observer, attempt: &mut Attempt) -> Result<bool> {
        let reported = self.reported;
        self.check_fresh_artifacts();
        self.units.by_id.retain(|id, _| {
            let is_made = |call: &Compilation| program_of(call, self.programs) == Some(id);
            !reported.compilations.iter().any(is_made)
        });
        for call in &reported.compilations {
            self.add_crate(call);
        }
        let owners = self.units.owners();
        for call in &reported.compilations {
            self.add_needs(call, &owners);
        }
        let mut jobs = reported.script_jobs();
        for run in &reported.runs {
            let job = jobs.remove(run.out_dir.as_std_path());
            self.add_run(run, job, &owners)?;
        }
        // What a failed script left in its folder must not be there when it runs again.
        for job in jobs.into_values() {
            if let Some(package) = job.variables.get("CARGO_MANIFEST_DIR") {
                let id = self.id(package.as_ref(), None);
                self.units.by_id.entry(id).and_modify(|unit| unit.is_stale = true);
            }
        }
        for call in reported.compilations.iter().filter(|call| call.has_type(&["proc-macro"])) {
            let id = self.id_of(call);
            let names = self.units.named_by(&id);
            self.readings.entry(id).and_modify(|reading| reading.add_variables(names));
        }
        self.hash_inputs(observer, attempt)?;
        Ok(!self.has_doubt)
    }

    fn check_fresh_artifacts(&mut self) {
        let owners = self.units.owners();
        for artifact in self.reported.artifacts.iter().filter(|artifact| artifact.fresh) {
            let program = self.programs.get(&artifact.target.name);
            let is_known = match program {
                Some(id) if artifact.target.is_bin() => self.units.by_id.contains_key(id),
                _ => artifact.filenames.iter().any(|it| owners.contains_key(&self.stem(it))),
            };
            self.has_doubt |= !is_known;
        }
    }

    fn add_crate(&mut self, call: &'a Compilation) {
        let id = self.id_of(call);
        let is_own = !self.foreign_folders.contains(&call.package);
        let artifacts = self.reported.artifacts.iter().filter(|artifact| {
            !artifact.fresh && package_folder(artifact) == Some(call.package.as_path())
        });
        let program = program_of(call, self.programs);
        let mut files = BTreeSet::new();
        let mut is_finished = false;
        for artifact in artifacts {
            let own = artifact.filenames.iter().map(|file| file.as_std_path());
            let own = Vec::from_iter(own.filter(|file| file.parent() == call.out_dir()));
            files.extend(own.iter().map(|file| self.stem(file)));
            is_finished |= match program {
                Some(_) => {
                    artifact.target.is_bin() && call.bin.as_ref() == Some(&artifact.target.name)
                }
                None => !own.is_empty(),
            };
        }
        let info = call.dep_info().and_then(|path| std::fs::read(path).ok());
        let info = info.map(|bytes| DepInfo::parse(&String::from_utf8_lossy(&bytes)));

        let unit = self.units.by_id.entry(id.clone()).or_default();
        unit.package = call.package_name.clone();
        unit.own_version = is_own.then(|| call.package_version.clone());
        unit.triple = call.is_for_target().then(|| self.setup.build.triple.clone());
        unit.is_program = program.is_some();
        unit.is_outside_workspace =
            is_own && !call.package.starts_with(&self.setup.build.workspace);
        if !unit.is_program {
            unit.files.extend(files);
        }
        if !is_finished || info.is_none() {
            unit.incomplete = Some(format!("Cargo did not say all that {} read", unit.package));
        }
        let info = info.unwrap_or_default();
        if is_own && call.is_for_target() {
            let version = |(name, value): &(String, String)| {
                Some((
                    name.clone(),
                    value.split_whitespace().find_map(|it| version::parse(it).ok())?,
                ))
            };
            unit.versions.extend(info.variables.iter().filter_map(version));
        }
        if !call.is_for_target() {
            for file in info.files.iter().filter(|file| file.ends_with(".rs")) {
                unit.names.extend(variables::in_source(&call.dir.join(file), is_own));
            }
        } else if call.has_type(&["bin", "cdylib", "dylib"]) {
            unit.system = Some(self.setup.system);
        }
        let jobs = self.reported.jobs_of(call);
        self.reading(id, &call.package).add_crate(call, &info, &jobs);
    }

    fn add_needs(&mut self, call: &Compilation, owners: &BTreeMap<String, String>) {
        let id = self.id_of(call);
        let externs =
            call.values("--extern").filter_map(|it| Some(Path::new(it.split_once('=')?.1)));
        let externs = externs.filter(|path| path.starts_with(&self.setup.target_dir));
        let mut needs = Vec::from_iter(externs.map(|path| owners.get(&self.stem(path)).cloned()));
        if call.generated.is_some() {
            // The unit that has the run of its package's build script.
            let triple = call.is_for_target().then_some(self.setup.build.triple.as_str());
            needs.push(Some(self.id(&call.package, triple)));
        }
        let unit = self.units.by_id.entry(id).or_default();
        if needs.contains(&None) {
            unit.incomplete = Some(format!("Cargo did not say all that {} uses", unit.package));
        }
        unit.needs.extend(needs.into_iter().flatten());
    }

    /// Cargo reports a run in the same way whether it took place now or earlier. `job` is there if
    /// it was seen to.
    fn add_run(
        &mut self,
        run: &BuildScript,
        job: Option<&WatchedJob>,
        owners: &BTreeMap<String, String>,
    ) -> Result<()> {
        let reported = self.reported;
        let out_dir = run.out_dir.as_std_path();
        let is_known = owners.contains_key(&self.stem(out_dir));
        let user = reported.compilations.iter().find(|it| it.generated.as_deref() == Some(out_dir));
        let may_have_run =
            job.is_some() || (reported.jobs.is_none() && (user.is_some() || !is_known));
        let package = reported.folder_of(&run.package_id);
        let script_id = package.map(|package| self.id(package, None));
        let script = script_id.as_ref().and_then(|id| self.units.by_id.get_mut(id));
        let (Some(package), Some(script_id), Some(script)) = (package, &script_id, script) else {
            self.has_doubt = true;
            return Ok(());
        };
        let flags = job.and_then(|job| job.variables.get("CARGO_ENCODED_RUSTFLAGS"));
        let is_for_target = match user {
            _ if !may_have_run => {
                self.has_doubt |= !is_known;
                return Ok(());
            }
            Some(call) => call.is_for_target(),
            None if job.is_some() => flags.is_some_and(|flags| shim::are_the_targets(flags)),
            // The build stopped before it came to the package's crates.
            None => {
                script.is_stale = true;
                return Ok(());
            }
        };
        let name = script.package.clone();
        let own_version = script.own_version.clone();
        let triple = is_for_target.then_some(self.setup.build.triple.as_str());
        let id = self.id(package, triple);
        let stem = self.stem(out_dir);
        let unit = self.units.by_id.entry(id.clone()).or_default();
        unit.package = name;
        unit.own_version = own_version;
        unit.triple = triple.map(String::from);
        unit.files.insert(stem);
        unit.needs.insert(script_id.clone());
        let may_compile_c =
            is_for_target && (is_own(&run.package_id) || !run.linked_libs.is_empty());
        if may_compile_c {
            unit.system = Some(self.setup.system);
        }
        let made =
            job.iter().flat_map(|job| &job.made_in_scratch).filter(|it| !it.starts_with(out_dir));
        let strays = made.filter_map(|path| path.strip_prefix(&self.setup.target_dir).ok());
        unit.strays.extend(strays.map(slashed));
        let names = self.units.named_by(script_id);
        self.reading(id, package).add_run(run, names, job, may_compile_c)
    }

    fn hash_inputs(&mut self, observer: &mut Observer, attempt: &mut Attempt) -> Result<()> {
        self.readings.values().for_each(|reading| attempt.saw_writing(&reading.written));
        for (id, mut reading) in std::mem::take(&mut self.readings) {
            let unit = self.units.by_id.entry(id).or_default();
            let places = &self.checkout.cache.places;
            attempt.look_for_new_source(&reading.inputs);
            attempt.has_read_new_source |= reading.has_read_back;
            let left = reading.written.iter().filter(|path| path.is_file());
            reading.inputs.extend(left.map(|path| Input::Written(places.name(path))));
            if reading.inputs.contains(&Input::Everything) {
                reading.inputs.extend(attempt.outputs(&reading.inputs)?);
            }
            match observer.read(&reading.inputs) {
                Ok(inputs) => {
                    unit.is_stale |= !attempt.confirms(observer, &inputs);
                    unit.inputs.extend(inputs);
                    unit.inputs.sort();
                    unit.inputs.dedup();
                }
                Err(error) => unit.incomplete = Some(format!("{error:#}")),
            }
        }
        Ok(())
    }

    fn reading(&mut self, id: String, package: &Path) -> &mut Reading<'a> {
        let is_own = !self.foreign_folders.contains(package);
        let new = || Reading::new(self.checkout, self.setup, package, is_own);
        self.readings.entry(id).or_insert_with(new)
    }

    fn id(&self, package: &Path, triple: Option<&str>) -> String {
        Unit::id(&self.checkout.cache.places.name(package), triple)
    }

    fn id_of(&self, call: &Compilation) -> String {
        let triple = call.is_for_target().then_some(self.setup.build.triple.as_str());
        program_of(call, self.programs).cloned().unwrap_or_else(|| self.id(&call.package, triple))
    }

    /// A crate's library and its metadata differ only in their endings.
    fn stem(&self, path: impl AsRef<Path>) -> String {
        let path = path.as_ref();
        slashed(&path.strip_prefix(&self.setup.target_dir).unwrap_or(path).with_extension(""))
    }
}

/// The id of the program's unit, if the call makes one that was asked for.
fn program_of<'p>(
    call: &Compilation,
    programs: &'p BTreeMap<String, String>,
) -> Option<&'p String> {
    if call.is_for_target() { programs.get(call.bin.as_ref()?) } else { None }
}
