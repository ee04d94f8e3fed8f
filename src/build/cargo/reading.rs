//! The inputs that one call of Cargo gives a unit: what rustc declares, and what was seen.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;
use cargo_metadata::BuildScript;

use super::dep_info::DepInfo;
use super::setup::Setup;
use super::variables;
use crate::build::c_flags::Flags;
use crate::build::environment::names_in_files;
use crate::build::old_cargo_folders;
use crate::build::shim::Compilation;
use crate::engine::cache::{Checkout, Input, Inputs, JobReads, Outside};
use crate::support::files;
use crate::support::secrets::is_secret;
use crate::support::watch::WatchedJob;

pub struct Reading<'a> {
    checkout: &'a Checkout<'a>,
    setup: &'a Setup<'a>,
    is_own: bool,
    pub inputs: Inputs,
    /// The paths in the checkout that its jobs were seen to write.
    pub written: BTreeSet<PathBuf>,
    /// As in `JobReads`.
    pub has_read_back: bool,
}

impl<'a> Reading<'a> {
    /// `package` is the package's folder.
    pub fn new(checkout: &'a Checkout, setup: &'a Setup, package: &Path, is_own: bool) -> Self {
        let inputs = Inputs::new();
        let written = BTreeSet::new();
        let mut reading = Self { checkout, setup, is_own, inputs, written, has_read_back: false };
        if is_own {
            // A package may take its settings from a workspace in any folder above it.
            let top = &checkout.cache.places.top;
            let above = package.ancestors().take_while(|dir| dir.starts_with(top));
            for dir in above.chain([package, &setup.build.workspace]) {
                reading.add_source(&dir.join("Cargo.toml"));
            }
            // Cargo would run a build script that appeared here.
            reading.add_source(&package.join("build.rs"));
        }
        reading
    }

    fn add_source(&mut self, path: &Path) {
        if !self.setup.is_pinned(path) {
            self.inputs.extend(self.checkout.source(path));
        }
    }

    pub fn add_variables(&mut self, mut names: BTreeSet<String>) {
        if names.remove(variables::ALL) {
            names.extend(self.setup.varying.iter().cloned());
        }
        self.inputs.extend(names.into_iter().map(Input::Variable));
    }

    /// Returns whether the job ran other programs than the compilers.
    fn add_job(&mut self, job: &WatchedJob) -> bool {
        let search_path = self.setup.build.call.path();
        let reads = JobReads::of(job, self.checkout, Outside::Source, search_path.as_deref());
        self.inputs.extend(reads.inputs);
        // A build script may run Cargo itself, as for a WebAssembly part.
        if job.workplaces.contains_key("cargo") {
            let folders = old_cargo_folders::used_by(&self.setup.build.call, job, self.checkout);
            let places = &self.checkout.cache.places;
            self.inputs.extend(folders.iter().map(|it| Input::Consumed(places.name(it))));
        }
        self.written.extend(reads.written);
        self.has_read_back |= reads.has_read_back;
        reads.ran_tools
    }

    /// A macro can read any file, so rustc's own list is not enough.
    pub fn add_crate(&mut self, call: &Compilation, info: &DepInfo, jobs: &[&WatchedJob]) {
        info.files.iter().for_each(|file| self.add_source(&call.dir.join(file)));
        let places = &self.checkout.cache.places;
        for (name, value) in &info.variables {
            if !["OUT_DIR", "CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|it| name.starts_with(it)) {
                self.inputs.insert(Input::Variable(name.clone()));
            }
            // Most crates only include a file from OUT_DIR. A program that keeps the path shows that.
            let only_includes = name == "OUT_DIR" && (call.is_for_target() || !self.is_own);
            if places.are_in_text(value) && !only_includes {
                self.inputs.insert(Input::Place);
            }
        }
        jobs.iter().for_each(|job| _ = self.add_job(job));
        if self.is_own {
            for file in info.files.iter().filter(|file| file.ends_with(".rs")) {
                self.add_variables(variables::in_macro_calls(&call.dir.join(file)));
            }
            // A macro may be handed a name in any form, also in a file that it reads or runs.
            if !self.setup.varying.is_empty() {
                let read = self.inputs.iter().filter_map(|input| match input {
                    Input::Path(name) => Some(places.path(name)),
                    _ => None,
                });
                let named =
                    read.flat_map(|file| variables::among_words(&file, &self.setup.varying));
                self.add_variables(named.collect());
            }
            let least_seen = jobs.iter().max_by_key(|job| job.unseen.is_some());
            self.inputs.extend(Input::beyond_sight(least_seen.copied()));
        }
        // A watch passes over the system's own folders, and zig may find a link's result in its cache.
        let mut flags = Flags::default();
        for flag in ["-L", "-l"] {
            call.values(flag).for_each(|value| flags.add([flag, value], &call.dir));
        }
        let options = call.values("-C").filter_map(|option| option.split_once('='));
        let for_linker =
            options.filter(|(name, _)| name.starts_with("link") || *name == "profile-use");
        flags.add(for_linker.flat_map(|(_, value)| value.split(' ')), &call.dir);
        self.inputs.extend(flags.inputs(self.checkout, |path| self.setup.is_pinned(path)));
    }

    /// `names` are the variables that the script's code names.
    pub fn add_run(
        &mut self,
        run: &BuildScript,
        mut names: BTreeSet<String>,
        job: Option<&WatchedJob>,
        may_compile_c: bool,
    ) -> Result<()> {
        let setup = self.setup;
        let places = &self.checkout.cache.places;
        let ran_tools = job.is_none_or(|job| self.add_job(job));
        if let Some(job) = job
            && ran_tools
        {
            let opened = job.uses.iter().filter_map(|file| self.checkout.source(&file.real));
            let opened = opened.filter(|input| self.inputs.contains(input)).collect();
            names.extend(
                names_in_files(&opened, self.checkout).into_iter().filter(|it| is_secret(it)),
            );
        }
        let values = names.iter().filter_map(|name| setup.environment.all.get(name));
        let paths = run.linked_paths.iter().map(|path| path.as_str());
        let printed = paths.chain(run.env.iter().map(|(_, value)| value.as_str()));
        let folder = setup.target_dir.to_string_lossy();
        let mut texts = values.map(String::as_str).chain(printed);
        // A dependency's script knows of the checkout only if it is told.
        let knows_checkout =
            self.is_own || texts.any(|text| places.are_in_text(&text.replace(&*folder, "")));
        if knows_checkout {
            // What it prints may name the checkout, and only the target folder's path is mended.
            self.inputs.insert(Input::Place);
            self.inputs.extend(Input::beyond_sight(job));
        }
        if self.is_own && ran_tools {
            names.insert(variables::ALL.into());
        }
        for (name, text) in self.telltales(ran_tools || (may_compile_c && setup.zig.is_none()))? {
            let is_printed = run.env.iter().any(|(_, value)| value.contains(&text));
            let made = walkdir::WalkDir::new(&run.out_dir).into_iter().flatten();
            let mut made = made.filter(|entry| entry.file_type().is_file());
            let holds_it = |path: &Path| files::holds(path, text.as_bytes()).unwrap_or(true);
            if !names.contains(&name) && (is_printed || made.any(|it| holds_it(it.path()))) {
                names.insert(name);
            }
        }
        self.add_variables(names);
        Ok(())
    }

    /// Variables that every script gets, each with a text by which a script's result shows that it
    /// used that variable without naming it.
    fn telltales(&self, may_read_time: bool) -> Result<Vec<(String, String)>> {
        const TIME: &str = "SOURCE_DATE_EPOCH";
        let all = &self.setup.environment.all;
        let mut telltales = Vec::new();
        if self.is_own {
            let values = self.setup.varying.iter().map(|name| (name.clone(), all[name].clone()));
            telltales.extend(values.filter(|(_, value)| !value.is_empty()));
        }
        // zig is told a fixed time. The machine's compiler gives `__DATE__` the release's, and other
        // tools take it too, as OpenSSL's do.
        let time = all.get(TIME).and_then(|seconds| seconds.parse().ok());
        if may_read_time && let Some(time) = time {
            let time = jiff::Timestamp::from_second(time)?;
            let forms = ["%H:%M:%S", "%b %e %Y", "%Y-%m-%d", "%s"];
            let texts = forms.map(|form| time.strftime(form).to_string());
            telltales.extend(texts.map(|text| (TIME.to_owned(), text)));
        }
        Ok(telltales)
    }
}
