//! deb, rpm and apk: what the three have in common. Each has a file of its own.

pub mod apk;
pub mod deb;
mod items;
pub mod rpm;
mod scripts;

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::model::debian::Relation;
use crate::model::manifest::{Package, PackageType};
use crate::model::template::render;
use crate::model::version::Version;
use crate::plan::{PackageFormat, PackageOrder, Planner};
use crate::support::yaml::At;
use items::Items;

/// All that release.yaml says of one package, for one target.
#[derive(Clone, Serialize)]
struct LinuxPackage {
    name: String,
    version: Version,
    epoch: Option<u32>,
    release: Option<String>,
    architecture: String,
    maintainer: Option<String>,
    summary: String,
    /// The rest of the description.
    details: String,
    homepage: Option<String>,
    license: Option<String>,
    vendor: Option<String>,
    section: Option<String>,
    priority: Option<String>,
    /// Each item is a choice.
    relations: BTreeMap<Tie, Vec<Vec<Relation>>>,
    items: Items,
    key_name: Option<String>,
    /// Only `release` needs its variable.
    #[serde(skip)]
    key: Option<At<Result<String, String>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
enum Tie {
    Depends,
    Recommends,
    Suggests,
    Provides,
    Conflicts,
    Breaks,
    Replaces,
}

/// What each of the three says for itself.
trait LinuxFormat: PackageFormat + Serialize + Sized {
    const TYPE: PackageType;
    fn architecture(target: &crate::model::target::Target) -> &str;
    /// Refuses what the format can't say.
    fn new(package: LinuxPackage) -> Result<Self>;
    /// As its package manager spells it.
    fn version(&self) -> String;
}

fn add<F: LinuxFormat>(planner: &mut Planner) -> Result<()> {
    planner.each_package(F::TYPE, |planner, mut orders| {
        orders.retain(|order| order.platform.target.os() == "linux");
        let is_apk = F::TYPE == PackageType::Apk;
        let targets = Vec::from_iter(orders.iter().map(|order| order.platform.target.clone()));
        for order in &orders {
            let (target, musl) =
                (&order.platform.target, order.platform.target.with_flavour(Some("musl")));
            // The apk would hold the same programs as that target's.
            let is_twin = is_apk && musl != *target && targets.contains(&musl);
            let order = &PackageOrder {
                vars: order.vars.with("package_arch", F::architecture(target)),
                ..order.clone()
            };
            let file = order.file()?;
            if is_twin || !planner.claim_package(order, &file)? {
                continue;
            }
            let (items, entries) = Items::plan(planner, order, is_apk)?;
            let contents = items.paths().cloned().collect();
            let mut package = LinuxPackage::new(planner, order, F::architecture(target), items)?;
            package.spell_own_versions::<F>(planner, order)?;
            if is_apk && let Some(epoch) = &order.entry.epoch {
                planner.warn(epoch.place.message(
                    "apk has no epoch, so its users get only higher versions; move `epoch` to the \
                     `overrides` of deb and rpm",
                ));
            }
            let (name, architecture) = (package.name.clone(), package.architecture.clone());
            let format = order.entry.blame(F::new(package))?;
            let about =
                Package { name, version: format.version(), architecture, ..Package::default() };
            planner.pack_package(order, (file, about), (entries, contents), format)?;
        }
        Ok(())
    })?;
    let mut entries = planner.config().packages.iter().filter(|it| it.formats.contains(&F::TYPE));
    let has_linux = planner.config().matrix().iter().any(|target| target.os() == "linux");
    match entries.next().filter(|_| !has_linux) {
        Some(entry) => {
            Err(entry.error(format_args!("{} needs a Linux target; add one to `targets`", F::TYPE)))
        }
        None => Ok(()),
    }
}

impl LinuxPackage {
    fn new(
        planner: &Planner,
        order: &PackageOrder,
        architecture: &str,
        items: Items,
    ) -> Result<Self> {
        let (config, entry, name) = (planner.config(), &order.entry, &order.name);
        let is_plain = |text: &str, more: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || more.contains(c))
        };
        ensure!(
            is_plain(name, "+-._"),
            entry.name.as_ref().unwrap_or(&config.project).error(format_args!(
                "`{name}` can't name a package; use letters, digits and + - . _"
            ))
        );
        let release = order.line(&entry.release)?;
        if let Some(written) =
            entry.release.as_ref().filter(|_| release.iter().any(|it| !is_plain(it, "+.~")))
        {
            return Err(written.error("a `release` is a number, like 1 or 2.el9"));
        }
        let epoch = order.line(&entry.epoch)?.zip(entry.epoch.as_ref());
        let epoch = epoch
            .map(|(text, at)| text.parse().map_err(|_| at.error("an `epoch` is a whole number")));
        let (summary, details) = order.description(config)?;
        let ties = [
            (Tie::Depends, &entry.depends),
            (Tie::Recommends, &entry.recommends),
            (Tie::Suggests, &entry.suggests),
            (Tie::Provides, &entry.provides),
            (Tie::Conflicts, &entry.conflicts),
            (Tie::Breaks, &entry.breaks),
            (Tie::Replaces, &entry.replaces),
        ];
        let mut relations = BTreeMap::<_, Vec<_>>::new();
        for (tie, written) in
            ties.into_iter().flat_map(|(tie, all)| all.iter().map(move |it| (tie, it)))
        {
            let list = written.blame(Relation::list(&render(written, &order.vars)?))?;
            ensure!(
                tie <= Tie::Suggests || list.iter().all(|choices| choices.len() == 1),
                written.error("only `depends`, `recommends` and `suggests` take a choice; list each on its own")
            );
            relations.entry(tie).or_default().extend(list);
        }
        let key = entry.key.as_ref().map(|key| At {
            value: planner.vars().render(key).map_err(|error| format!("{error:#}")),
            place: key.place.clone(),
        });
        // A fork or a laptop has no key, and can still try a snapshot.
        let is_absent =
            |key: &At<Result<String, String>>| !key.as_ref().is_ok_and(|it| !it.trim().is_empty());
        Ok(Self {
            name: name.clone(),
            version: planner.identity().version.clone(),
            epoch: epoch.transpose()?,
            release,
            architecture: architecture.to_owned(),
            maintainer: order.line(&entry.maintainer)?,
            summary,
            details,
            homepage: order.homepage(&config.homepage.clone().or(config.repository.clone()))?,
            license: order.line_or(&entry.license, &config.license)?,
            vendor: order.line(&entry.vendor)?,
            section: order.line(&entry.section)?,
            priority: order.line(&entry.priority)?,
            relations,
            items,
            key_name: order.line(&entry.key_name)?,
            key: key.filter(|key| !(planner.identity().snapshot && is_absent(key))),
        })
    }

    /// Gives a relation to this version of one of the project's packages that package's own
    /// spelling, with its epoch and release.
    fn spell_own_versions<F: LinuxFormat>(
        &mut self,
        planner: &Planner,
        order: &PackageOrder,
    ) -> Result<()> {
        let version = self.version.to_string();
        for relation in self.relations.values_mut().flatten().flatten() {
            let Some((_, bound)) = relation.bound.as_mut().filter(|it| it.1 == version) else {
                continue;
            };
            let beside = planner.packages_beside(order)?;
            if let Some(other) = beside.iter().find(|other| other.name == relation.name) {
                let package = Self::new(planner, other, &self.architecture, Items::default())?;
                *bound = other.entry.blame(F::new(package))?.version();
            }
        }
        Ok(())
    }

    fn related(&self, tie: Tie) -> &[Vec<Relation>] {
        self.relations.get(&tie).map_or(&[], |all| all)
    }

    /// The key that signs it, read by `load`.
    fn key<K>(&self, load: fn(&str, &std::path::Path) -> Result<K>) -> Result<Option<K>> {
        let read = |key: &At<Result<String, String>>| {
            let text = key.as_ref().map_err(|error| anyhow::anyhow!("{error}"));
            key.blame(
                text.and_then(|text| load(text, key.place.dir()))
                    .context("cannot sign the package"),
            )
        };
        self.key.as_ref().map(read).transpose()
    }

    /// The version with `~` before a prerelease, which dpkg and rpm then sort before the release.
    /// Neither takes a `-`.
    fn tilde_version(&self, dash: &str) -> String {
        self.version
            .to_string()
            .replacen('-', if self.version.pre.is_empty() { dash } else { "~" }, 1)
            .replace('-', dash)
    }
}
