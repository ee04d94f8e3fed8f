//! The cases of CI: each run is in a fresh clone at a new path, with the last one's cache restored.

use std::path::{Path, PathBuf};
use std::time::{Instant, SystemTime};

use anyhow::{Result, ensure};
use xshell::cmd;

use super::Bench;
use super::cases::BOTH;
use super::tools::Tool;
use super::workload::{Language, Workload, commit};

/// What it took to carry one tool's cache to the next clone.
struct Carried {
    megabytes: f64,
    save: f64,
    restore: f64,
}

impl Bench<'_> {
    /// `parent` holds checkouts that have been released.
    pub fn unchanged_clone(&self, name: &str, at: (&Workload, &Path)) -> Result<()> {
        let name = format!("{name}: fresh clone, nothing changed");
        self.in_clones(
            &name,
            at,
            self.runs,
            |_| Ok(()),
            |compiled| {
                ensure!(compiled.is_empty(), "{compiled:?} ran, though nothing changed");
                Ok(())
            },
        )
    }

    pub fn night(&self, language: Language, name: &str) -> Result<()> {
        let sh = self.sh;
        let workload = Workload {
            providers: (0..40).map(|index| format!("acme-resource-p{index}")).collect(),
            schema_kb: 1024,
            stamped: false,
            ..Workload::standard(language)
        };
        let parent = self.checkouts(&format!("{name}-night"), &workload, BOTH)?;
        BOTH.iter().try_for_each(|tool| tool.run(sh, &workload, &parent).map(drop))?;
        let change = |round| {
            workload.edit_a_provider(sh, round)?;
            commit(sh, &format!("v1.4.{}", round + 1))
        };
        let name = format!("{name}: fresh clone, 1 of 40 providers changed");
        self.in_clones(&name, (&workload, &parent), 1, change, |_| Ok(()))
    }

    /// `change` makes a commit before each clone, and `check` gets crossdock's builds that ran.
    fn in_clones(
        &self,
        name: &str,
        (workload, parent): (&Workload, &Path),
        runs: usize,
        change: impl Fn(usize) -> Result<()>,
        check: impl Fn(Vec<String>) -> Result<()>,
    ) -> Result<()> {
        let (sh, mut measures, mut carried) = (self.sh, Vec::new(), Vec::new());
        let new = |round: usize| parent.join(format!("clone-{round}"));
        for round in 0..runs {
            carried.clear();
            for &tool in BOTH {
                let (from, to) = (tool.dir(parent), tool.dir(&new(round)));
                let _here = sh.push_dir(&from);
                change(round)?;
                cmd!(sh, "git clone --quiet . {to}").quiet().run()?;
                cmd!(sh, "git -C {to} remote set-url origin https://example.com/acme/acme.git")
                    .quiet()
                    .run()?;
                carried.push(self.carry(tool, parent, &new(round))?);
                let began = SystemTime::now();
                measures.push((tool, tool.run(sh, workload, &new(round))?));
                if tool == Tool::Crossdock {
                    check(builds_that_ran(&sh.read_file(new(round).join("trace.json"))?)?)?;
                    let again = dependencies_since(&to.join(".crossdock"), began)?;
                    ensure!(again.is_empty(), "these were compiled again: {again:?}");
                }
            }
        }
        self.row(name, &new(runs - 1), measures)?;
        let cells = carried.iter().map(|Carried { megabytes, save, restore }| {
            format!("{megabytes:.0} MB, {save:.1} s, {restore:.1} s")
        });
        self.notes.borrow_mut().push(format!("| {name} | {} |", Vec::from_iter(cells).join(" | ")));
        (0..runs).try_for_each(|round| Ok(sh.remove_path(new(round))?))
    }

    /// Saves and restores a tool's caches as GitHub's cache action does, with tar and zstd.
    fn carry(&self, tool: Tool, from: &Path, to: &Path) -> Result<Carried> {
        let (sh, dir) = (self.sh, tool.dir(Path::new("")));
        let folders = [dir.join(".crossdock"), dir.join("target"), dir.with_extension("gocache")];
        let folders = Vec::from_iter(folders.iter().filter(|folder| from.join(folder).exists()));
        let (file, zstd) = (from.join("cache.tzst"), "--use-compress-program=zstd -T0 --long=30");
        let timed = |command: xshell::Cmd| {
            let began = Instant::now();
            command.quiet().run().map(|()| began.elapsed().as_secs_f64())
        };
        let save = timed(cmd!(sh, "tar --posix -cf {file} {zstd} -C {from} {folders...}"))?;
        let restore = timed(cmd!(sh, "tar -xf {file} {zstd} -C {to}"))?;
        Ok(Carried { megabytes: file.metadata()?.len() as f64 / 1e6, save, restore })
    }
}

fn builds_that_ran(trace: &str) -> Result<Vec<String>> {
    let trace: serde_json::Value = serde_json::from_str(trace)?;
    let events = trace["traceEvents"].as_array().into_iter().flatten();
    let ran = events.filter(|event| event["args"]["reason"].is_string());
    let names = ran.filter_map(|event| event["name"].as_str());
    Ok(names.filter(|name| name.contains(" build ")).map(String::from).collect())
}

/// The libraries of other projects below `dir` that were made after `time`.
fn dependencies_since(dir: &Path, time: SystemTime) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(dir)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if path.is_dir() {
            found.extend(dependencies_since(&path, time)?);
        } else if name.ends_with(".rlib")
            && !name.contains("acme")
            && path.metadata()?.created()? > time
        {
            found.push(path);
        }
    }
    Ok(found)
}
