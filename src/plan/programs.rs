//! The programs that an entry of `binaries` stands for, and their names.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use anyhow::Result;

use super::{names, render};
use crate::facts::{Facts, cargo, go};
use crate::model::config::{BinaryEntry, Builder};
use crate::model::template::Vars;
use crate::support::error::usage;
use crate::support::files::normalize;
use crate::support::pattern::is_glob;
use crate::support::yaml::At;

pub type Program<'a> = (String, Recipe<'a>);

#[derive(Clone, Copy)]
pub enum Recipe<'a> {
    Cargo(&'a cargo::Workspace, &'a cargo::Bin),
    Go(&'a go::GoPackage),
    Command,
    Prebuilt,
    /// Its source is not there yet, and a `before` hook may make it.
    Awaited,
}

pub struct Finder<'a> {
    pub facts: &'a Facts,
    pub vars: &'a Vars,
    pub hooks_pending: bool,
    pub warnings: BTreeSet<String>,
}

impl<'a> Finder<'a> {
    /// With no entry: every bin that builds with default features, but for the xtask.
    pub fn whole_workspace(&self, project: &At<String>) -> Result<Vec<Program<'a>>> {
        let mut programs = Vec::new();
        for (dir, workspace) in &self.facts.programs.cargo {
            let workspace = workspace.as_ref().map_err(|why| {
                project.error(format_args!(
                    "with no `binaries`, those of the Cargo workspace are released: {why}"
                ))
            })?;
            let mut bins = bins(workspace, dir);
            bins.retain(|bin| bin.name != "xtask" && workspace.missing_features(bin).is_empty());
            programs.extend(project.blame(cargo_programs(workspace, bins))?);
        }
        if programs.is_empty() {
            return Err(project.error(
                "the Cargo workspace has no bin to release; list programs under `binaries`",
            ));
        }
        programs.sort_by_key(|(name, _)| *name != project.value);
        Ok(programs)
    }

    pub fn of_entry(&mut self, index: usize, entry: &At<BinaryEntry>) -> Result<Vec<Program<'a>>> {
        let builder = entry.builder()?;
        let mut programs = match self.look_up(index, entry, builder) {
            Err(missing) if self.hooks_pending => self.awaited(entry, missing)?,
            found => found?,
        };
        match (&entry.name, programs.as_mut_slice()) {
            (Some(name), [(own, _)]) => {
                let name = render(name, self.vars)?;
                *own = name.strip_suffix(".exe").unwrap_or(&name).to_owned();
            }
            (Some(name), many) => {
                return Err(name.error(format_args!(
                    "`name` fits one program, and this entry has {}",
                    many.len()
                )));
            }
            (None, [(own, _)]) if own.is_empty() => {
                return Err(entry.error(format_args!("`{}` needs a `name`", builder.key())));
            }
            (None, _) => {}
        }
        let place = entry.name.as_ref().map_or(&entry.place, |name| &name.place);
        programs
            .iter()
            .try_for_each(|(name, _)| names::check(name).map_err(|error| place.error(error)))?;
        Ok(programs)
    }

    fn look_up(
        &self,
        index: usize,
        entry: &At<BinaryEntry>,
        builder: Builder,
    ) -> Result<Vec<Program<'a>>> {
        let (dir, found) = (entry.folder(), &self.facts.programs);
        if found.missing.contains(&dir) {
            let place = entry.dir.as_ref().map_or(&entry.place, |dir| &dir.place);
            return Err(place.error(format_args!("{} is not a folder", dir.display())));
        }
        match builder {
            Builder::Cargo => {
                let workspace = found.cargo[&dir].as_ref().map_err(|why| entry.error(why))?;
                let bins = bins(workspace, &dir);
                let names: Vec<&str> = bins.iter().map(|bin| bin.name.as_str()).collect();
                let chosen = names::select(&entry.cargo, &names, "Cargo bin")?;
                entry.blame(cargo_programs(workspace, chosen.iter().map(|at| bins[*at]).collect()))
            }
            Builder::Go => {
                let (mut programs, mut seen) = (Vec::new(), HashSet::new());
                for (pattern, packages) in entry.go.iter().zip(&found.go[&index]) {
                    let packages = packages.as_ref().map_err(|why| pattern.error(why))?;
                    for package in packages.iter().filter(|package| seen.insert(&package.dir)) {
                        let name = self.folder_name(&package.dir).unwrap_or(package.go_name());
                        programs.push((name.to_owned(), Recipe::Go(package)));
                    }
                }
                Ok(programs)
            }
            Builder::Command => Ok(vec![(String::new(), Recipe::Command)]),
            Builder::Prebuilt => Ok(vec![(String::new(), Recipe::Prebuilt)]),
        }
    }

    /// The entry's programs as far as its own words tell, where they are `missing` for now.
    fn awaited(
        &mut self,
        entry: &At<BinaryEntry>,
        missing: anyhow::Error,
    ) -> Result<Vec<Program<'a>>> {
        let bin = |bin: &At<String>| (!is_glob(bin)).then(|| bin.value.clone());
        let package = |pattern: &At<String>| {
            let mut dir = normalize(&entry.folder().join(pattern.as_str()));
            if pattern.ends_with(".go") {
                dir.pop();
            }
            let is_one = !is_glob(pattern) && !pattern.contains("...");
            self.folder_name(&dir).filter(|_| is_one).map(str::to_owned)
        };
        let names: Option<Vec<String>> = match entry.name {
            Some(_) => Some(vec![String::new()]),
            None => entry.cargo.iter().map(bin).chain(entry.go.iter().map(package)).collect(),
        };
        let Some(names) = names.filter(|names| !names.is_empty()) else {
            return Err(usage(format!(
                "{missing:#}\nif a `before` hook makes it, write each program without wildcards, \
                 or give the entry a `name`"
            )));
        };
        let missing = format!("{missing:#}");
        let missing = missing.lines().next().unwrap_or_default();
        self.warnings.insert(format!("{missing} (so far; a `before` hook must change that)"));
        Ok(names.into_iter().map(|name| (name, Recipe::Awaited)).collect())
    }

    /// A Go program is named after its folder, unless that is the checkout's, which differs by
    /// machine, or is like `v2`.
    fn folder_name<'d>(&self, dir: &'d Path) -> Option<&'d str> {
        let name = dir.file_name()?.to_str()?;
        (dir != self.facts.top && !go::is_major_version(name)).then_some(name)
    }
}

/// The workspace's bins. Of several with one name, that of the package in `dir` hides the others,
/// or else that of a default member does.
fn bins<'a>(workspace: &'a cargo::Workspace, dir: &Path) -> Vec<&'a cargo::Bin> {
    let rank = |bin: &cargo::Bin| {
        let package = &workspace.packages[&bin.package];
        (package.dir == dir, package.is_default)
    };
    let namesakes = workspace.bins.chunk_by(|a, b| a.name == b.name);
    let best = |all: &'a [cargo::Bin]| {
        all.iter().filter(move |bin| all.iter().all(|other| rank(other) <= rank(bin)))
    };
    namesakes.flat_map(best).collect()
}

fn cargo_programs<'a>(
    workspace: &'a cargo::Workspace,
    bins: Vec<&'a cargo::Bin>,
) -> Result<Vec<Program<'a>>> {
    if let Some(pair) = bins.windows(2).find(|pair| pair[0].name == pair[1].name) {
        anyhow::bail!(
            "the packages {} and {} both have a bin named `{}`; give it an entry of `binaries` \
             whose `dir` is its package's folder",
            pair[0].package,
            pair[1].package,
            pair[0].name
        );
    }
    Ok(bins.into_iter().map(|bin| (bin.name.clone(), Recipe::Cargo(workspace, bin))).collect())
}
