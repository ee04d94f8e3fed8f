//! Describes the programs that Cargo has built: their toolchain, symbols, versions and inputs.

use std::collections::BTreeMap;

use anyhow::{Context as _, Result};

use super::CargoRun;
use super::reported::Reported;
use crate::build::batch::Compiled;
use crate::build::own_output;
use crate::build::steady::Attempt;
use crate::build::toolchain::{cpu, zig};
use crate::build::versions::VersionHints;
use crate::build::{Built, program_docs, symbols};
use crate::engine::cache::{Input, Inputs, Observer};

impl CargoRun<'_> {
    /// The programs that the build has left in the store.
    pub(super) fn programs(
        &self,
        reported: &Reported,
        observer: &mut Observer,
        attempt: &mut Attempt,
    ) -> Result<BTreeMap<String, Compiled>> {
        let context = self.context;
        let setup = self.setup;
        let mut toolchain = setup.rust.version.clone();
        if setup.rust.builds_std(&setup.build.triple) {
            toolchain += ", std from source";
        }
        toolchain.extend(setup.zig.map(|_| format!(", zig {}", zig::VERSION)));
        toolchain.extend(setup.splitters.iter().map(|tool| format!(", {tool}")));
        let cpu = cpu::of_cargo(setup.build, setup.rust)?;
        let executables = reported.executables();
        let mut programs = BTreeMap::new();
        for (bin, id) in &self.programs {
            let stored = self.folder.units.by_id.get(id).and_then(|unit| unit.stored.as_ref());
            let ((linked, _), path) = stored
                .zip(executables.get(bin))
                .with_context(|| format!("cargo made no program named `{bin}`"))?;
            let mut built = Built { cpu: cpu.clone(), ..Built::new(linked.clone(), &toolchain) };
            if let Some(file) = setup.build.split.get(bin) {
                // The tools look for its other parts beside it.
                context.cache.copy_out(linked, path)?;
                let split = symbols::cargo::split(context, setup.build, setup.rust, path, file);
                fs_err::remove_file(path)?;
                let (stripped, symbols) = split?;
                built.blob = stripped;
                built.symbols = Some(symbols);
            }
            if setup.build.keeps_docs {
                for dir in reported.own_out_dirs() {
                    built.docs.extend(program_docs::find(dir, bin)?);
                }
            }
            let (mut inputs, incomplete) = self.inputs(id);
            own_output::refuse(bin, &inputs, &context.cache.places)?;
            built.versions = self.versions(id, &inputs);
            inputs.extend(self.folder.units.declared());
            let inputs = observer.read(&inputs)?;
            attempt.confirms(observer, &inputs);
            programs.insert(bin.clone(), Compiled { built, inputs, incomplete });
        }
        Ok(programs)
    }

    fn versions(&self, id: &str, inputs: &Inputs) -> VersionHints {
        let mut hints = VersionHints::of_files(inputs, &self.context.cache.places);
        for unit in self.folder.units.closure(id).into_iter().flatten() {
            let Some(version) = &unit.own_version else { continue };
            hints.add_text(version);
            for (name, version) in &unit.versions {
                hints.add_text(&version.to_string());
                hints.compiled_in.insert((name.clone(), version.clone()));
            }
            for name in unit.inputs.iter().flat_map(|(input, _)| input.variables()) {
                if let Some(value) = self.setup.environment.all.get(name) {
                    hints.add_setting(format!("the variable {name}"), value);
                }
            }
        }
        hints
    }

    /// The inputs of a program's units, and why they are incomplete if they are.
    fn inputs(&self, id: &str) -> (Inputs, Option<String>) {
        let mut inputs = self.setup.common.clone();
        let Some(units) = Option::<Vec<_>>::from_iter(self.folder.units.closure(id)) else {
            inputs.insert(Input::Everything);
            return (inputs, Some("Cargo did not say all that it built".into()));
        };
        for (input, _) in units.iter().flat_map(|unit| &unit.inputs) {
            match input {
                // The program itself is looked at for whether it holds the checkout's path.
                Input::Place => {}
                Input::Unset(_) => {
                    inputs.extend(input.variables().map(|it| Input::Variable(it.into())))
                }
                _ => _ = inputs.insert(input.clone()),
            }
        }
        // Cargo names the symbols of a package outside the workspace after its path.
        if units.iter().any(|unit| unit.is_outside_workspace) {
            inputs.insert(Input::Place);
        }
        (inputs, units.iter().find_map(|unit| unit.incomplete.clone()))
    }
}
