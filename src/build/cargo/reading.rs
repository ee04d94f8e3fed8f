//! The inputs of one compiled crate, or of one run of a build script.

use std::path::{Path, PathBuf};

use anyhow::Result;
use cargo_metadata::BuildScript;

use super::dep_info::DepInfo;
use super::hints::{Hints, Sign};
use super::setup::Setup;
use crate::build::c_inputs::{Flags, has_ending, includes};
use crate::build::shim::Compilation;
use crate::engine::cache::{Checkout, Input, Inputs};
use crate::support::files::{self, normalize};

/// Programs that crates run, by the variable that can name another.
const HELPERS: [&str; 4] = ["PROTOC", "CMAKE", "NASM", "PERL"];
const C_ENDINGS: [&str; 9] = ["c", "h", "cc", "cpp", "cxx", "hpp", "m", "mm", "s"];

pub struct Reading<'a> {
    checkout: &'a Checkout<'a>,
    setup: &'a Setup<'a>,
    /// The folder of its package.
    package: &'a Path,
    is_own: bool,
    pub inputs: Inputs,
    pub incomplete: Option<String>,
}

impl<'a> Reading<'a> {
    pub fn new(checkout: &'a Checkout, setup: &'a Setup, package: &'a Path, is_own: bool) -> Self {
        let mut reading =
            Self { checkout, setup, package, is_own, inputs: Inputs::new(), incomplete: None };
        if is_own {
            let workspace = &setup.build.workspace;
            [package, workspace].iter().for_each(|dir| reading.source(&dir.join("Cargo.toml")));
            // One that appears is run.
            reading.source(&package.join("build.rs"));
        }
        reading
    }

    fn source(&mut self, path: &Path) {
        self.inputs.extend(self.checkout.source(path).filter(|_| !self.setup.is_pinned(path)));
    }

    pub fn variables(&mut self, names: impl IntoIterator<Item = String>) {
        self.inputs.extend(names.into_iter().map(Input::Variable));
    }

    /// `made` are its files.
    pub fn of_crate(&mut self, call: &Compilation, info: &DepInfo, made: &[PathBuf]) -> Result<()> {
        info.files.iter().for_each(|file| self.source(&call.dir.join(file)));
        let places = &self.checkout.cache.places;
        for (name, value) in &info.variables {
            let is_cargos = name == "OUT_DIR"
                || name.starts_with("CARGO_PKG_")
                || name.starts_with("CARGO_MANIFEST_");
            self.variables((!is_cargos).then(|| name.clone()));
            // Most crates only include a file from such a path, and don't keep it.
            let keeps_it = match made.iter().find(|path| has_ending(path, &["rlib"])) {
                _ if !places.are_in_text(value) => false,
                Some(library) if call.values("--target").next().is_some() => {
                    places.are_in(library)?
                }
                _ => self.is_own || name != "OUT_DIR",
            };
            self.inputs.extend(keeps_it.then_some(Input::Place));
        }
        let mut flags = Flags::default();
        for flag in ["-L", "-l"] {
            call.values(flag).for_each(|value| flags.add([flag, value], &call.dir));
        }
        let for_linker = call.values("-C").filter_map(|it| it.split_once('='));
        let for_linker =
            for_linker.filter(|(name, _)| name.starts_with("link") || *name == "profile-use");
        flags.add(for_linker.flat_map(|(_, value)| value.split(' ')), &call.dir);
        self.inputs.extend(flags.inputs(self.checkout, |path| self.setup.is_pinned(path)));
        Ok(())
    }

    /// For a crate of the project that uses macros which read files or run programs.
    pub fn of_macros(&mut self, hints: &Hints, call: &Compilation, info: &DepInfo) {
        let mut own = Hints::default();
        for path in info.files.iter().map(|file| normalize(&call.dir.join(file))) {
            if has_ending(&path, &["rs"]) {
                own.read(&path, true);
            } else if let Some(dir) = path.parent().filter(|dir| !self.package.starts_with(dir))
                && let Some(Input::Path(name)) = self.checkout.source(dir)
            {
                // It may take all that a folder has.
                self.inputs.insert(Input::Names(name, "**".into()));
            }
        }
        if own.paths.iter().any(|name| self.leads_out(name)) {
            self.inputs.insert(Input::everything());
        }
        self.of_own_code(hints);
    }

    /// Whether a string leads to something beside the package. What is there can name its neighbours.
    fn leads_out(&self, name: &str) -> bool {
        let path = name.find("../").map(|at| normalize(&self.package.join(&name[at..])));
        let top = &self.checkout.cache.places.top;
        path.is_some_and(|it| it.exists() && it.starts_with(top) && !it.starts_with(self.package))
    }

    /// What code that runs in the package's folder may read.
    fn of_own_code(&mut self, hints: &Hints) {
        let (checkout, places) = (self.checkout, &self.checkout.cache.places);
        self.inputs.insert(Input::Listed(places.name(self.package), Some("Cargo.toml".into())));
        let runs_programs = hints.has(Sign::RunsPrograms);
        if hints.has(Sign::LeavesItsFolder) || hints.paths.iter().any(|name| self.leads_out(name)) {
            self.inputs.insert(Input::everything());
        }
        if runs_programs || hints.has(Sign::AsksGit) {
            self.inputs.extend([Input::Commit, Input::everything()]);
        }
        if runs_programs || hints.has(Sign::ListsVariables) {
            self.variables(self.setup.varying.clone());
        }
        if hints.has(Sign::ReadsDotenv) {
            let dirs = self.package.ancestors().take_while(|dir| dir.starts_with(&places.top));
            dirs.for_each(|dir| self.source(&dir.join(".env")));
        }
        for name in &hints.paths {
            let path = normalize(&self.package.join(name));
            if self.package.starts_with(&path) {
                let above = path != self.package && path.starts_with(&places.top);
                self.inputs.extend(above.then(|| Input::Listed(places.name(&path), None)));
            } else if path.starts_with(&places.top)
                && (!places.is_no_source(&path) || path.ends_with(".git"))
            {
                self.inputs.extend(checkout.source(&path));
            } else if name.starts_with("../") && path.exists() && !places.is_no_source(&path) {
                self.source(&path);
            }
            let is_rusts = ["cargo", "rustc", "git"].contains(&name.as_str());
            if runs_programs && !is_rusts && !name.contains(['/', '.']) {
                self.inputs.insert(Input::Tool(name.clone()));
            }
        }
    }

    /// `hints` are of the script's code, and `made` are the files of its run.
    pub fn of_script(
        &mut self,
        run: &BuildScript,
        mut hints: Hints,
        made: &[PathBuf],
        may_compile_c: bool,
    ) -> Result<()> {
        let Ok(said) = std::fs::read(run.out_dir.with_file_name("output")) else {
            self.incomplete = Some("Cargo did not keep what a build script printed".into());
            return Ok(());
        };
        let (said, places) = (String::from_utf8_lossy(&said), &self.checkout.cache.places);
        let lines = said.lines().filter_map(|line| {
            line.strip_prefix("cargo:")?.trim_start_matches(':').split_once('=')
        });
        for (name, value) in lines.map(|(name, value)| (name, value.trim())) {
            match name {
                "rerun-if-env-changed" => hints.add_variable(value, value != "PATH"),
                "rerun-if-changed" => self.declared(&self.package.join(value)),
                _ => {}
            }
            // Paths in the target folder move with it, and no others.
            if name != "warning"
                && places.are_in_text(&value.replace(&*self.setup.target_dir.to_string_lossy(), ""))
            {
                self.inputs.insert(Input::Place);
            }
        }
        for path in made.iter().filter(|path| has_ending(path, &["rs"]) && path.is_file()) {
            self.inputs.extend(places.are_in(path)?.then_some(Input::Place));
        }
        if self.is_own {
            self.of_own_code(&hints);
        } else if !self.setup.is_pinned(self.package) {
            self.inputs.insert(Input::Listed(places.name(self.package), None));
        }
        if may_compile_c {
            self.of_c(made)?;
        }
        let helpers = HELPERS.iter().filter(|name| hints.variables.contains(**name));
        self.inputs.extend(helpers.map(|name| Input::Tool(name.to_lowercase())));
        self.variables(hints.variables);
        Ok(())
    }

    fn declared(&mut self, path: &Path) {
        let (places, plain) = (&self.checkout.cache.places, normalize(path));
        if self.is_own && self.package.starts_with(&plain) && plain.starts_with(&places.top) {
            self.inputs.insert(Input::Listed(places.name(&plain), None));
        } else if !self.setup.is_pinned(path) {
            self.inputs.extend(self.checkout.source_or_machines(path));
        }
    }

    fn of_c(&mut self, made: &[PathBuf]) -> Result<()> {
        let objects = Vec::from_iter(
            made.iter().filter(|it| has_ending(it, &["o", "a", "lib"]) && it.is_file()),
        );
        if self.is_own && !objects.is_empty() {
            let places = &self.checkout.cache.places;
            let entries = walkdir::WalkDir::new(self.package).into_iter();
            let entries =
                entries.filter_entry(|it| it.depth() == 0 || !places.is_no_source(it.path()));
            let sources =
                entries.flatten().map(|it| it.into_path()).filter(|it| has_ending(it, &C_ENDINGS));
            let found = includes(sources, &[]).into_iter().filter(|path| path.is_file());
            self.inputs.extend(found.filter_map(|path| self.checkout.source_or_machines(&path)));
        }
        // zig is told a fixed time, but the machine's compiler gives `__DATE__` the release's.
        const TIME: &str = "SOURCE_DATE_EPOCH";
        let time = self.setup.environment.all.get(TIME).and_then(|it| it.parse().ok());
        if let Some(time) = time.filter(|_| self.setup.zig.is_none()) {
            let time = jiff::Timestamp::from_second(time)?;
            for text in ["%b %e %Y", "%H:%M:%S"].map(|form| time.strftime(form).to_string()) {
                for object in &objects {
                    self.variables(files::holds(object, text.as_bytes())?.then(|| TIME.into()));
                }
            }
        }
        Ok(())
    }
}
