//! The entries of `files:`.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::hooks::target_env;
use super::{
    Entry, EntryContent, FileCommand, Output, PackageFormat, Packing, Planner, Platform, StepId,
    Work, render,
};
use crate::model::config::{FileEntry, ReleaseFile, covers};
use crate::model::manifest::{Format, Kind};
use crate::model::template::Vars;
use crate::support::error::suggest;
use crate::support::files::normalize;
use crate::support::process::{DEFAULT_TIMEOUT, Invocation};
use crate::support::yaml::{At, Short};

type Written = At<Short<ReleaseFile>>;

#[derive(Serialize)]
struct Copied;

impl PackageFormat for Copied {
    fn write(&self, Packing { packer, members, .. }: Packing, out: &mut dyn Write) -> Result<()> {
        packer.write(Format::Binary, members, out)
    }
}

impl Planner<'_> {
    pub(super) fn release_files(&mut self) {
        for (index, entry) in self.scope.config.files.iter().enumerate() {
            let planned = self.release_file(entry, &format!("file {}", index + 1));
            self.state.problems.keep(planned);
        }
    }

    fn release_file(&mut self, entry: &Written, what: &str) -> Result<()> {
        self.check_selectors(&entry.targets)?;
        ensure!(
            entry.src.is_some() != entry.command.is_some(),
            entry.error("a file has either a `src` or a `command`")
        );
        let is_for_command = !entry.each.is_empty()
            || entry.binaries.is_some()
            || entry.inputs.is_some()
            || entry.dir.is_some()
            || !entry.env.is_empty();
        ensure!(
            entry.command.is_some() || !is_for_command,
            entry.error("`each`, `binaries`, `inputs`, `dir` and `env` are for a `command`")
        );
        if !entry.each.is_empty() {
            return self.for_each_output(entry);
        }
        let lacks_target = |text: &At<String>| self.vars.with("file", "").render(text).is_err();
        if entry.targets.is_empty() && !entry.name.iter().chain(&entry.src).any(lacks_target) {
            return self.files_for(entry, what, None, &self.vars.clone());
        }
        for platform in self.scope.platforms.iter().filter(|it| covers(&entry.targets, &it.target))
        {
            let vars = self
                .vars
                .with_target(&platform.target, &Default::default())
                .with("triple", platform.shown_triple());
            self.files_for(
                entry,
                &format!("{what} for {}", platform.target),
                Some(platform),
                &vars,
            )?;
        }
        Ok(())
    }

    fn files_for(
        &mut self,
        entry: &Written,
        what: &str,
        platform: Option<&Platform>,
        vars: &Vars,
    ) -> Result<()> {
        let Some(src) = &entry.src else {
            let Some(output) = self.claim_file(entry, what, platform, vars)? else { return Ok(()) };
            let catalog = self.scope.catalog;
            let names = entry
                .binaries
                .as_deref()
                .map_or(Ok(catalog.names.iter().collect()), |it| catalog.select(it))?;
            let mut entries = Vec::new();
            for (name, platform) in names.into_iter().filter_map(|name| Some((name, platform?))) {
                entries.extend(self.program(name, platform, "")?);
            }
            return self.make_file(entry, (what, output), (entries, None), vars);
        };
        let (optional, ignored) = (entry.optional, entry.ignored);
        let file = FileEntry {
            src: src.clone(),
            optional,
            ignored,
            flatten: true,
            ..FileEntry::default()
        };
        let file = At { place: src.place.clone(), value: Short(file) };
        let target = &platform.unwrap_or(&self.scope.platforms[0]).target;
        for found in self.found_files(&[file], "", target, vars)? {
            let what = format!("{} as {what}", found.path);
            if let Some(output) =
                self.claim_file(entry, &what, platform, &vars.with("file", &found.path))?
            {
                self.add_pack(format!("take {what}"), output, vec![found], Copied)?;
            }
        }
        Ok(())
    }

    fn for_each_output(&mut self, entry: &Written) -> Result<()> {
        let kinds = Vec::from_iter(entry.each.iter().map(|it| it.trim().to_lowercase()));
        if let Some((word, at)) =
            kinds.iter().zip(&entry.each).find(|it| !Kind::WORDS.contains(&&**it.0))
        {
            return Err(at.error(format_args!(
                "`{word}` is no kind of file; {}",
                suggest(word, Kind::WORDS)
            )));
        }
        let mut subjects = Vec::new();
        for (step, output) in self.state.steps.iter().map(|step| &step.output).enumerate() {
            if let Some(output) = output
                && kinds.iter().any(|kind| kind == output.kind.word())
                && output.target.iter().all(|target| covers(&entry.targets, target))
            {
                subjects.push((step, output.clone()));
            }
        }
        self.check_room(subjects.len())?;
        for (step, subject) in subjects {
            let vars =
                subject.target.iter().fold(self.vars.with("file", &subject.name), |vars, it| {
                    vars.with_target(it, &Default::default())
                });
            let what = format!("a file from `{}`", self.state.steps[step].label);
            let output = self.name_file(entry, &what, &vars)?;
            let output =
                Output { of: subject.of.or(Some(subject.name)), target: subject.target, ..output };
            self.make_file(entry, (&what, output), (Vec::new(), Some(step)), &vars)?;
        }
        Ok(())
    }

    fn name_file(&mut self, entry: &Written, what: &str, vars: &Vars) -> Result<Output> {
        let name = match &entry.name {
            Some(name) => render(name, &vars.published_in("a file's name"))?,
            None if entry.src.is_some() => vars.render("{{ file }}")?,
            None => return Err(entry.error("a `command` needs the `name` of its file")),
        };
        entry.blame(self.state.names.claim(name.trim(), what.to_owned()))?;
        Ok(Output {
            summed: entry.summed != Some(false),
            ..Output::new(name.trim().into(), Kind::FILE, None)
        })
    }

    /// None if the command line leaves it out.
    fn claim_file(
        &mut self,
        entry: &Written,
        what: &str,
        platform: Option<&Platform>,
        vars: &Vars,
    ) -> Result<Option<Output>> {
        let output = Output {
            target: platform.map(|it| it.target.clone()),
            ..self.name_file(entry, what, vars)?
        };
        let is_wanted = match &output.target {
            Some(target) => self.wants(&[&output.name], target),
            None => self.wants_once(&[&output.name]),
        };
        Ok(is_wanted.then_some(output))
    }

    fn make_file(
        &mut self,
        entry: &Written,
        (what, output): (&str, Output),
        (entries, subject): (Vec<Entry>, Option<StepId>),
        vars: &Vars,
    ) -> Result<()> {
        let label = format!("make {what}");
        let count = self.state.labels.get(&label).unwrap_or(&0);
        let own = format!(
            "{:.12}",
            crate::support::digest::Digest::of(format!("{label}{count}")).to_string()
        );
        let scratch = self.scratch("file", &self.scope.platforms[0], &own, "");
        let (folder, path) = (scratch.join("in"), scratch.join("out").join(&output.name));
        let vars = vars.with("folder", folder.display()).with("output", path.display());
        let dir = entry.dir.as_ref().map(|dir| render(dir, &vars)).transpose()?.unwrap_or_default();
        let mut call = Invocation {
            env: self.env(&[&entry.env], &vars)?,
            timeout: entry.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
            ..Invocation::new(&normalize(&entry.place.dir().join(dir)), [""; 0])
        };
        call.env.extend(
            [("OUTPUT", &path), ("FOLDER", &folder)]
                .map(|(name, it)| (format!("CROSSDOCK_{name}"), it.display().to_string())),
        );
        call.env.extend(output.target.iter().flat_map(target_env));
        let argv = entry.command.as_ref().context("no command")?;
        let command = self.user_command(call, argv, entry.inputs.as_deref(), &vars)?;
        let needs = entries
            .iter()
            .map(|it| &it.content)
            .filter_map(EntryContent::step)
            .chain(subject)
            .collect();
        let step = self.add_output(
            label,
            output,
            needs,
            Work::File(FileCommand { command, entries, subject, folder, path }),
        );
        self.state.steps[step].locks.extend(entry.lock.clone());
        Ok(())
    }
}
