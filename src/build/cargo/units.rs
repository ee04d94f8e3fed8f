//! What each package in a target folder was built from, and so which of them must be cleaned.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::engine::cache::{Blob, Input, Inputs, Observer, Readings};
use crate::model::version::Version;
use crate::support::digest::Digest;

/// All that Cargo has made of one package for one target, or for the machine that builds: its
/// library, its build script and that script's results. A program is a unit by itself.
#[derive(Default, Serialize, Deserialize)]
pub struct Unit {
    /// The name by which Cargo cleans it.
    pub package: String,
    /// The package's version, if it is the project's own and not from a registry or git.
    pub own_version: Option<String>,
    pub is_outside_workspace: bool,
    /// None for what runs during the build.
    pub triple: Option<String>,
    pub is_program: bool,
    /// The ids of the units that it was made from.
    pub needs: BTreeSet<String>,
    /// The paths that Cargo has reported of it, from the target folder and without their endings.
    pub files: BTreeSet<String>,
    /// What its build script made in the target folder beside OUT_DIR, which Cargo would not clean.
    pub strays: BTreeSet<String>,
    pub inputs: Readings,
    /// The versions that rustc took from variables for the project's own code, by those variables.
    pub versions: BTreeMap<String, Version>,
    /// The variables that its code names, if that runs during the build.
    pub names: BTreeSet<String>,
    /// `Setup::system`, for one that compiles C or links.
    pub system: Option<Digest>,
    /// Why its inputs are not the whole story.
    pub incomplete: Option<String>,
    /// Its files are not to be used again.
    pub is_stale: bool,
    /// A program is kept in the store. These are the names that it had in the folder.
    pub stored: Option<(Blob, Vec<String>)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Units {
    pub by_id: BTreeMap<String, Unit>,
    /// The variables that build scripts have declared. Cargo keeps track of those itself.
    pub declared_variables: BTreeSet<String>,
    /// The machine's files that they have declared. Any change throws the folder away.
    pub declared_files: Readings,
}

impl Unit {
    /// `package` is the name of the package's folder.
    pub fn id(package: &str, triple: Option<&str>) -> String {
        format!("{package} for {}", triple.unwrap_or("the build"))
    }

    /// Whether it has read a variable with such a name.
    pub fn reads_any(&self, is_it: impl Fn(&str) -> bool) -> bool {
        self.inputs.iter().any(|(input, _)| matches!(input, Input::Variable(name) if is_it(name)))
    }

    fn serves(&self, triple: &str) -> bool {
        self.triple.as_ref().is_none_or(|own| own == triple)
    }
}

impl Units {
    /// Marks the units for which something has changed, of those that a build of `programs` may use.
    pub fn look_for_changes(
        &mut self,
        triple: &str,
        system: Digest,
        programs: &[String],
        observer: &mut Observer,
    ) -> Result<()> {
        let cache = observer.checkout.cache;
        for (id, unit) in &mut self.by_id {
            if unit.is_stale || !unit.serves(triple) || (unit.is_program && !programs.contains(id))
            {
                continue;
            }
            let is_stored = unit.stored.as_ref().is_some_and(|(blob, _)| cache.has(blob));
            unit.is_stale = unit.incomplete.is_some()
                || unit.system.is_some_and(|old| old != system)
                || (unit.is_program && !is_stored)
                || observer.change(&unit.inputs)?.is_some();
        }
        Ok(())
    }

    /// Returns the packages of the chosen units.
    pub fn mark_stale(&mut self, is_chosen: impl Fn(&Unit) -> bool) -> BTreeSet<String> {
        let mut packages = BTreeSet::new();
        for unit in self.by_id.values_mut().filter(|unit| is_chosen(unit)) {
            unit.is_stale = true;
            packages.insert(unit.package.clone());
        }
        packages
    }

    /// Forgets the stale units of `triple` and all that was made from them, and returns those that
    /// must be cleaned. Other targets' units stay marked until their own turn.
    pub fn take_stale(&mut self, triple: &str) -> Vec<Unit> {
        let mut users = BTreeMap::<&String, Vec<&String>>::new();
        for (id, unit) in &self.by_id {
            unit.needs.iter().for_each(|need| users.entry(need).or_default().push(id));
        }
        let marked = self.by_id.iter().filter(|(_, unit)| unit.is_stale);
        let mut pending = Vec::from_iter(marked.map(|(id, _)| id));
        let mut stale = BTreeSet::new();
        while let Some(id) = pending.pop() {
            if stale.insert(id.clone()) {
                pending.extend(users.get(id).into_iter().flatten());
            }
        }
        let mut due = Vec::new();
        self.by_id.retain(|id, unit| {
            unit.is_stale = stale.contains(id);
            // A program that is not put back is missing, so Cargo makes it again.
            let is_due = unit.is_stale && (unit.is_program || unit.serves(triple));
            if is_due && !unit.is_program {
                due.push(std::mem::take(unit));
            }
            !is_due
        });
        due
    }

    /// A unit and all that it was made from, with None for each that is not known.
    pub fn closure(&self, id: &str) -> Vec<Option<&Unit>> {
        let mut pending = vec![id];
        let mut found = BTreeMap::new();
        while let Some(id) = pending.pop() {
            let unit = self.by_id.get(id);
            if found.insert(id, unit).is_none() {
                pending.extend(unit.iter().flat_map(|unit| &unit.needs).map(String::as_str));
            }
        }
        found.into_values().collect()
    }

    /// The variables that a build script or macro names, with the libraries that it uses.
    pub fn named_by(&self, id: &str) -> BTreeSet<String> {
        self.closure(id).into_iter().flatten().flat_map(|unit| unit.names.clone()).collect()
    }

    /// The id of the unit that has each reported path.
    pub fn owners(&self) -> BTreeMap<String, String> {
        let files = |(id, unit): (&String, &Unit)| {
            Vec::from_iter(unit.files.iter().map(|file| (file.clone(), id.clone())))
        };
        self.by_id.iter().flat_map(files).collect()
    }

    /// What every program of the folder depends on, as no unit is known to have declared it.
    pub fn declared(&self) -> Inputs {
        let variables = self.declared_variables.iter().cloned().map(Input::Variable);
        variables.chain(self.declared_files.iter().map(|(input, _)| input.clone())).collect()
    }

    /// The variables that any code in the folder names or declares.
    pub fn named(&self) -> BTreeSet<String> {
        let mut named = self.declared_variables.clone();
        for Unit { inputs, names, .. } in self.by_id.values() {
            named.extend(names.iter().cloned());
            named.extend(inputs.iter().flat_map(|(input, _)| input.variables()).map(String::from));
        }
        named
    }
}
