//! The entries of `packages:`, as an order for each format and target. `pack/` has the formats.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use super::entries::settle;
use super::{Entry, EntryContent, Libc, Output, PackageFormat, Planner, Platform, render};
use crate::model::config::FileEntry;
use crate::model::config::{Config, Mode, PackageEntry, covers};
use crate::model::manifest::{Package, PackageType};
use crate::model::program_docs::DocLayout;
use crate::model::template::Vars;
use crate::model::version::OsVersion;
use crate::support::secrets::strip_logins;
use crate::support::yaml::At;
use crate::support::yaml::Short;

/// The files that every package takes unasked.
pub const LICENSES: &str = "{LICENSE,LICENCE,COPYING,UNLICENSE,NOTICE}*";

/// One package for one target.
#[derive(Clone)]
pub struct PackageOrder<'a> {
    /// With the format's overrides applied.
    pub entry: At<PackageEntry>,
    pub format: PackageType,
    pub name: String,
    pub platform: &'a Platform,
    /// Its programs that the target has.
    pub binaries: Vec<&'a String>,
    pub vars: Vars,
}

impl PackageOrder<'_> {
    pub fn text(&self, template: &Option<At<String>>) -> Result<Option<String>> {
        let text = template.as_ref().map(|it| render(it, &self.vars)).transpose()?;
        Ok(text.map(|it| it.trim().replace("\r\n", "\n")).filter(|it| !it.is_empty()))
    }

    /// The same, for a field that a line break would end.
    pub fn line(&self, template: &Option<At<String>>) -> Result<Option<String>> {
        Ok(self.text(template)?.map(|it| crate::support::text::join(it.split_whitespace(), " ")))
    }

    /// The first line of its description, and the rest.
    pub fn description(&self, config: &Config) -> Result<(String, String)> {
        let text = self.text(&self.entry.description)?.or(config.description.clone());
        let text = text.unwrap_or_else(|| format!("Programs of {}", self.name));
        let text = text.trim().replace(|c: char| c.is_control() && c != '\n', " ");
        let (summary, details) = text.split_once('\n').unwrap_or((&text, ""));
        Ok((summary.trim().to_owned(), details.trim_matches('\n').trim_end().to_owned()))
    }

    /// A one-line setting, or else the project's.
    pub fn line_or(
        &self,
        own: &Option<At<String>>,
        projects: &Option<String>,
    ) -> Result<Option<String>> {
        Ok(self
            .line(own)?
            .or(projects.as_ref().map(|it| crate::support::text::join(it.split_whitespace(), " "))))
    }

    /// Its own, or else `usual`. An address that was copied from git may hold a token.
    pub fn homepage(&self, usual: &Option<String>) -> Result<Option<String>> {
        Ok(self.line_or(&self.entry.homepage, usual)?.map(|url| strip_logins(&url)))
    }

    /// The file's name, by `name_template`.
    pub fn file(&self) -> Result<String> {
        let usual = || self.vars.render("{{ name }}-v{{ version }}-{{ target }}");
        let stem = self.text(&self.entry.name_template)?.map_or_else(usual, Ok)?;
        let ending = self.format.extension();
        Ok(format!("{}{ending}", stem.strip_suffix(ending).unwrap_or(&stem)))
    }
}

impl<'a> Planner<'a> {
    /// Gives `plan` the orders of each entry that has this format, whatever is selected.
    pub fn each_package(
        &mut self,
        format: PackageType,
        plan: impl Fn(&mut Self, Vec<PackageOrder<'a>>) -> Result<()>,
    ) -> Result<()> {
        for written in &self.scope.config.packages {
            if written.formats.is_empty() {
                return Err(written.error("a package needs `formats`, such as [deb, rpm]"));
            }
            if let Some((other, at)) =
                written.overrides.iter().find(|it| !written.formats.contains(it.0))
            {
                return Err(
                    at.error(format_args!("`{other}` is not among this package's `formats`"))
                );
            }
            if written.formats.contains(&format) {
                let planned = self
                    .orders(written.for_format(format)?, format)
                    .and_then(|all| plan(self, all));
                self.state.problems.keep(planned);
            }
        }
        Ok(())
    }

    /// Every package of this format that the target of `order` gets.
    pub fn packages_beside(&self, order: &PackageOrder) -> Result<Vec<PackageOrder<'a>>> {
        let mut all = Vec::new();
        for written in &self.scope.config.packages {
            if written.formats.contains(&order.format) {
                all.extend(self.orders(written.for_format(order.format)?, order.format)?);
            }
        }
        all.retain(|other| other.platform.target == order.platform.target);
        Ok(all)
    }

    pub fn warn(&mut self, warning: String) {
        self.state.warnings.insert(warning);
    }

    fn orders(
        &self,
        entry: At<PackageEntry>,
        format: PackageType,
    ) -> Result<Vec<PackageOrder<'a>>> {
        let catalog = self.scope.catalog;
        self.check_selectors(&entry.targets)?;
        let all = entry
            .binaries
            .as_deref()
            .map_or(Ok(catalog.names.iter().collect()), |it| catalog.select(it))?;
        let vars = self.vars.published_in("a package").with("format", format);
        let name = match &entry.name {
            Some(name) => render(name, &vars)?.trim().to_owned(),
            None => self.scope.config.project.to_lowercase(),
        };
        let order = |platform: &'a Platform| {
            let mut binaries = all.clone();
            binaries.retain(|name| catalog.maker(name, &platform.target).is_some());
            let first = binaries
                .first()
                .and_then(|it| self.file_stem(it, platform).ok())
                .unwrap_or(name.clone());
            let vars = vars
                .with_target(&platform.target, &entry.rename)
                .with("name", &name)
                .with("binary", first);
            let (entry, name) = (entry.clone(), name.clone());
            (all.is_empty() || !binaries.is_empty()).then_some(PackageOrder {
                entry,
                format,
                name,
                platform,
                binaries,
                vars,
            })
        };
        let platforms = self.scope.platforms.iter().filter(|it| covers(&entry.targets, &it.target));
        Ok(platforms.filter_map(order).collect())
    }

    /// Takes the file's name. False if the command line leaves it out.
    pub fn claim_package(&mut self, order: &PackageOrder, file: &str) -> Result<bool> {
        let (group, target) = (order.format.group(&order.name), &order.platform.target);
        let place = order.entry.name_template.as_ref().map_or(&order.entry.place, |it| &it.place);
        self.state
            .names
            .claim(file, format!("`{group}` for {target}"))
            .map_err(|error| place.error(error))?;
        Ok(self.wants(&[&group, &order.name, file], target))
    }

    /// Whether crossdock builds all of the order's programs to need no C library.
    pub fn is_static(&self, order: &PackageOrder) -> bool {
        let is_static = |name: &&String| {
            self.order(name, order.platform).is_some_and(|it| it.is_go())
                && !self.links_glibc(name, order.platform)
        };
        order.platform.libc == Libc::Musl || order.binaries.iter().all(is_static)
    }

    /// The oldest macOS that the order's programs are sure to run on.
    pub fn oldest_macos(&self, order: &PackageOrder) -> OsVersion {
        let is_arm = order.platform.target.arch() == "arm64";
        let usual = match self.is_rust(order) {
            true if is_arm => OsVersion(11, 0, 0),
            true => OsVersion(10, 12, 0),
            // What Go 1.27 needs. Nothing says yet which compiler will make them.
            false => OsVersion(13, 0, 0),
        };
        order.platform.oldest_macos().unwrap_or(usual)
    }

    /// The licences at the top of the project in `folder`, and its read-me at `readme`.
    pub fn papers(
        &mut self,
        order: &PackageOrder,
        folder: &str,
        readme: &str,
    ) -> Result<Vec<Entry>> {
        let at = |text: &str| At { value: text.to_owned(), place: order.entry.place.clone() };
        let file = |src: At<String>, dst: &str, optional| {
            let file = FileEntry {
                src,
                dst: Some(at(dst)),
                optional,
                mode: Some(Mode(0o644)),
                ..FileEntry::default()
            };
            At { value: Short(file), place: order.entry.place.clone() }
        };
        let own = order.entry.readme.clone();
        let files = [
            file(at(LICENSES), &format!("{folder}/"), true),
            file(own.clone().unwrap_or_else(|| at("README.md")), readme, own.is_none()),
        ];
        let entries = self.files(&files, "", &order.platform.target, &order.vars)?;
        if own.is_none() {
            // release.yaml does not name it, so it is judged as a file that a glob has met.
            for entry in entries.iter().filter(|entry| entry.path == readme) {
                let EntryContent::File(path) = &entry.content else { continue };
                let meeting = (path.clone(), path.parent().map(Path::to_owned), false);
                self.state.met.insert(meeting, order.entry.place.clone());
            }
        }
        Ok(entries)
    }

    fn is_rust(&self, order: &PackageOrder) -> bool {
        order
            .binaries
            .iter()
            .all(|name| self.order(name, order.platform).is_some_and(|it| it.is_cargo()))
    }

    /// The order's programs in `folder`; `without_glibc` where they can be built so.
    pub fn programs(
        &mut self,
        order: &PackageOrder,
        folder: &str,
        without_glibc: bool,
    ) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for name in &order.binaries {
            let is_static = without_glibc && order.platform.libraries.is_none();
            let other =
                is_static.then(|| self.static_platform(name, order.platform).ok()).flatten();
            entries.extend(self.program(name, other.as_ref().unwrap_or(order.platform), folder)?);
        }
        Ok(entries)
    }

    /// Their completions and manual pages, below the prefix `folder`.
    pub fn docs(
        &mut self,
        order: &PackageOrder,
        folder: &str,
        layout: DocLayout,
    ) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for name in &order.binaries {
            entries.extend(self.docs_of(name, order.platform, folder, layout)?);
        }
        Ok(entries)
    }

    /// Adds the step that writes a package whose name is taken. `contents` are the paths inside it.
    pub fn pack_package(
        &mut self,
        order: &PackageOrder,
        (file, package): (String, Package),
        (entries, contents): (Vec<Entry>, BTreeSet<String>),
        format: impl PackageFormat + Serialize,
    ) -> Result<()> {
        let target = &order.platform.target;
        let label = format!("pack {} for {target}", order.format.group(&order.name));
        let output = Output {
            summed: true,
            contents: contents.into_iter().collect(),
            package: Some(package),
            ..Output::new(file, order.format.kind(), Some(target))
        };
        self.add_pack(label, output, order.entry.blame(settle(entries, target))?, format)
    }

    /// The variables of release.yaml's templates.
    pub fn vars(&self) -> &Vars {
        &self.vars
    }
}
