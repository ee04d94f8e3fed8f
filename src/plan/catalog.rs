//! Every binary by name, and the entry that makes it for each target.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Platform, names};
use crate::config::{BinaryEntry, Builder, Config, any_matches, covers};
use crate::error::{Problems, suggest};
use crate::facts::{Facts, cargo, entry_dir, go};
use crate::target::Target;
use crate::text::{glob, is_glob};
use crate::yaml::At;

pub struct Catalog<'a> {
    pub entries: Vec<CatalogEntry<'a>>,
    /// In the order written.
    pub names: Vec<String>,
    /// Indexes into `entries` and their `programs`.
    makers: BTreeMap<String, Vec<(usize, usize)>>,
}

pub struct CatalogEntry<'a> {
    pub entry: At<BinaryEntry>,
    pub programs: Vec<(String, Recipe<'a>)>,
}

#[derive(Clone, Copy)]
pub enum Recipe<'a> {
    Cargo(&'a cargo::Workspace, &'a cargo::Bin),
    Go(&'a go::Package),
    Command,
    Prebuilt,
}

impl<'a> Catalog<'a> {
    pub fn new(config: &Config, facts: &'a Facts, platforms: &[Platform]) -> Result<Self> {
        let mut catalog = Self { entries: Vec::new(), names: Vec::new(), makers: BTreeMap::new() };
        let (mut problems, matrix) = (Problems::default(), config.matrix());
        match &config.binaries {
            None => catalog.add(whole_workspace(config, facts)?),
            Some(entries) => {
                for entry in entries {
                    let overridden = entry.overrides.iter().flat_map(|other| &other.targets);
                    for selector in entry.targets.iter().chain(&entry.absent).chain(overridden) {
                        problems.keep(selector.blame(selector.check(&matrix)));
                    }
                    if let Some(programs) = problems.keep(programs(entry, facts)) {
                        catalog.add(CatalogEntry { entry: entry.clone(), programs });
                    }
                }
            }
        }
        for name in &catalog.names {
            problems.keep(
                platforms
                    .iter()
                    .try_for_each(|platform| catalog.check_cell(name, &platform.target)),
            );
        }
        problems.check()?;
        Ok(catalog)
    }

    fn add(&mut self, entry: CatalogEntry<'a>) {
        for (index, (name, _)) in entry.programs.iter().enumerate() {
            let makers = self.makers.entry(name.clone()).or_default();
            self.names.extend(makers.is_empty().then(|| name.clone()));
            makers.push((self.entries.len(), index));
        }
        self.entries.push(entry);
    }

    fn serving(&self, name: &str, target: &Target) -> impl Iterator<Item = &(usize, usize)> {
        self.makers.get(name).into_iter().flatten().filter(move |(index, _)| {
            let entry = &self.entries[*index].entry;
            covers(&entry.targets, target) && !any_matches(&entry.absent, target)
        })
    }

    /// Each cell of the matrix has one maker, or is declared absent.
    fn check_cell(&self, name: &str, target: &Target) -> Result<()> {
        let entry = |(index, _): &(usize, usize)| &self.entries[*index].entry;
        let mut all = self.makers.get(name).into_iter().flatten().map(entry).peekable();
        let serving: Vec<_> = self.serving(name, target).map(entry).collect();
        match (serving.as_slice(), all.peek().copied()) {
            ([first, second, ..], _) => Err(second.error(format_args!(
                "two programs are named `{name}` (see also line {}); rename one, or give each its own `targets`",
                first.place.line
            ))),
            ([], Some(first)) if !all.any(|entry| any_matches(&entry.absent, target)) => Err(first.error(format_args!(
                "nothing makes `{name}` for {target}; add an entry that does, or `absent: [{target}]` if that is meant"
            ))),
            _ => Ok(()),
        }
    }

    /// The entry, by index, and the recipe that make `name` for `target`. None where it is absent.
    pub fn maker(&self, name: &str, target: &Target) -> Option<(usize, Recipe<'a>)> {
        let (entry, program) = *self.serving(name, target).next()?;
        Some((entry, self.entries[entry].programs[program].1))
    }

    /// The binaries that names and globs stand for, in their order and each once.
    pub fn select(&self, patterns: &[At<String>]) -> Result<Vec<&String>> {
        let indexes =
            select(patterns, &self.names.iter().map(String::as_str).collect::<Vec<_>>(), "binary")?;
        Ok(indexes.into_iter().map(|index| &self.names[index]).collect())
    }
}

fn select(patterns: &[At<String>], names: &[&str], what: &str) -> Result<Vec<usize>> {
    let (mut selected, mut seen) = (Vec::new(), vec![false; names.len()]);
    for pattern in patterns {
        let matcher = is_glob(pattern).then(|| pattern.blame(glob(pattern))).transpose()?;
        let fits =
            |name: &str| matcher.as_ref().map_or(name == pattern.value, |glob| glob.is_match(name));
        let found: Vec<usize> = (0..names.len()).filter(|index| fits(names[*index])).collect();
        if found.is_empty() {
            return Err(pattern.error(format_args!(
                "no {what} matches `{pattern}`; {}",
                suggest(pattern, names)
            )));
        }
        selected
            .extend(found.into_iter().filter(|index| !std::mem::replace(&mut seen[*index], true)));
    }
    Ok(selected)
}

/// The default entry: every bin that builds with default features, but for the xtask.
fn whole_workspace<'a>(config: &Config, facts: &'a Facts) -> Result<CatalogEntry<'a>> {
    let mut programs = Vec::new();
    for workspace in facts.cargo.values() {
        for bin in workspace.bins.iter().filter(|bin| bin.name != "xtask") {
            let enabled = workspace.packages[&bin.package].enabled(["default"]);
            if bin.required_features.iter().all(|feature| enabled.contains(feature.as_str())) {
                programs.push((bin.name.clone(), Recipe::Cargo(workspace, bin)));
            }
        }
    }
    if programs.is_empty() {
        return Err(config
            .project
            .error("the Cargo workspace has no bin to release; list programs under `binaries`"));
    }
    programs.sort_by_key(|(name, _)| *name != config.project.value);
    Ok(CatalogEntry {
        entry: At { value: BinaryEntry::default(), place: config.project.place.clone() },
        programs,
    })
}

fn programs<'a>(entry: &At<BinaryEntry>, facts: &'a Facts) -> Result<Vec<(String, Recipe<'a>)>> {
    let (dir, builder) = (entry_dir(entry), entry.builder()?);
    let mut programs: Vec<(String, Recipe)> = match builder {
        Builder::Cargo => {
            let workspace = &facts.cargo[&dir];
            let names: Vec<&str> = workspace.bins.iter().map(|bin| bin.name.as_str()).collect();
            let bins = select(&entry.cargo, &names, "Cargo bin")?
                .into_iter()
                .map(|index| &workspace.bins[index]);
            bins.map(|bin| (bin.name.clone(), Recipe::Cargo(workspace, bin))).collect()
        }
        Builder::Go => {
            let (mut programs, mut seen) = (Vec::new(), std::collections::HashSet::new());
            for pattern in &entry.go {
                let packages = &facts.go[&(dir.clone(), pattern.value.clone())];
                if packages.is_empty() {
                    return Err(pattern.error(format_args!(
                        "no Go main package is in `{pattern}`; name a folder of a module that has `package main`, like ./cmd/*"
                    )));
                }
                let fresh = packages.iter().filter(|package| seen.insert(&package.dir));
                programs
                    .extend(fresh.map(|package| (go_name(package, facts), Recipe::Go(package))));
            }
            programs
        }
        Builder::Command => vec![(String::new(), Recipe::Command)],
        Builder::Prebuilt => vec![(String::new(), Recipe::Prebuilt)],
    };
    match (&entry.name, programs.as_mut_slice()) {
        (Some(name), [(own, _)]) => *own = name.strip_suffix(".exe").unwrap_or(name).to_owned(),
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

/// The folder's name, except where that is the checkout's, which differs by machine, or like `v2`.
fn go_name(package: &go::Package, facts: &Facts) -> String {
    let folder = package.dir.file_name().and_then(|name| name.to_str());
    folder
        .filter(|name| package.dir != facts.top && !go::is_major_version(name))
        .unwrap_or(package.go_name())
        .to_owned()
}
