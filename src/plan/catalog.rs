//! Every binary by name, and the entry that makes it for each target.

use std::collections::BTreeMap;

use anyhow::Result;

use super::Platform;
use super::programs::{Finder, Program, Recipe};
use crate::model::config::{BinaryEntry, Config, any_matches, covers};
use crate::model::target::Target;
use crate::model::template::Vars;
use crate::support::error::Problems;
use crate::support::yaml::At;

pub struct Catalog<'a> {
    pub entries: Vec<CatalogEntry<'a>>,
    /// In the order written.
    pub names: Vec<String>,
    /// Indexes into `entries` and their `programs`.
    makers: BTreeMap<String, Vec<(usize, usize)>>,
    /// For the templates in names.
    vars: &'a Vars,
}

pub struct CatalogEntry<'a> {
    pub entry: At<BinaryEntry>,
    pub programs: Vec<Program<'a>>,
}

impl<'a> Catalog<'a> {
    pub fn new(config: &Config, finder: &mut Finder<'a>, platforms: &[Platform]) -> Result<Self> {
        let (makers, vars) = (BTreeMap::new(), finder.vars);
        let mut catalog = Self { entries: Vec::new(), names: Vec::new(), makers, vars };
        let (mut problems, matrix) = (Problems::default(), config.matrix());
        match &config.binaries {
            None => catalog.add(CatalogEntry {
                entry: At { value: BinaryEntry::default(), place: config.project.place.clone() },
                programs: finder.whole_workspace(&config.project)?,
            }),
            Some(entries) => {
                for (index, entry) in entries.iter().enumerate() {
                    let overridden = entry.overrides.iter().flat_map(|other| &other.targets);
                    for selector in entry.targets.iter().chain(&entry.absent).chain(overridden) {
                        problems.keep(selector.blame(selector.check(&matrix)));
                    }
                    if let Some(programs) = problems.keep(finder.of_entry(index, entry)) {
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
        let names: Vec<&str> = self.names.iter().map(String::as_str).collect();
        let render = |pattern: &At<String>| {
            Ok(At { value: super::render(pattern, self.vars)?, place: pattern.place.clone() })
        };
        let patterns: Vec<_> = patterns.iter().map(render).collect::<Result<_>>()?;
        let indexes = super::names::select(&patterns, &names, "binary")?;
        Ok(indexes.into_iter().map(|index| &self.names[index]).collect())
    }
}
