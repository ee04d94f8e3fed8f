//! The chain of steps behind one binary: build, universal merge, hooks, inspection.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::programs::Recipe;
use super::{
    CommandBuild, Expect, Inspect, Made, Planner, Platform, Prebuilt, Source, StepId, Universal,
    Work,
};
use super::{query, render, render_all};
use crate::config::{BinaryEntry, Toolchain};
use crate::digest::Digest;
use crate::facts::entry_dir;
use crate::http;
use crate::manifest::Format;
use crate::pattern::glob;
use crate::process::{DEFAULT_TIMEOUT, Invocation};
use crate::template::Vars;
use crate::yaml::At;

/// One binary for one platform.
pub(super) struct Order<'a, 'p> {
    pub name: &'p str,
    pub platform: &'p Platform,
    /// The entry's index in the catalog.
    pub index: usize,
    pub recipe: Recipe<'a>,
    /// The entry, with its overrides applied.
    pub entry: At<BinaryEntry>,
    pub vars: Vars,
}

impl<'a> Planner<'a> {
    fn order<'p>(&self, name: &'p str, platform: &'p Platform) -> Option<Order<'a, 'p>> {
        let (index, recipe) = self.scope.catalog.maker(name, &platform.serves)?;
        let written = &self.scope.catalog.entries[index].entry;
        let targets = [&platform.serves, &platform.target];
        let entry = At { value: written.for_targets(&targets), place: written.place.clone() };
        let vars = self.vars.with_target(&platform.target, &BTreeMap::new()).with("name", name);
        Some(Order { name, platform, index, recipe, entry, vars })
    }

    /// The step that passes `name` for `platform`. None where it is declared absent.
    pub(super) fn inspected(&mut self, name: &str, platform: &Platform) -> Result<Option<StepId>> {
        let key = (name.to_owned(), platform.id());
        if let Some(step) = self.state.inspected.get(&key) {
            return Ok(Some(*step));
        }
        let Some(order) = self.order(name, platform) else { return Ok(None) };
        let expect = self.expect(&order)?;
        let made = self.made(&order)?;
        let program = self.binary_hooks(&order, made)?;
        let label = format!("inspect {name} for {}", platform.id());
        let step = self.add(
            label,
            Some(&platform.serves),
            vec![program.step],
            Work::Inspect(Inspect { program, expect }),
        );
        self.state.inspected.insert(key, step);
        Ok(Some(step))
    }

    /// Whether crossdock's own build of `name` will link it against glibc.
    pub(super) fn links_glibc(&self, name: &str, platform: &Platform) -> bool {
        let links_libc = self.order(name, platform).is_some_and(|order| match order.recipe {
            Recipe::Cargo(..) => true,
            Recipe::Go(_) => order.entry.cgo == Some(true),
            Recipe::Command | Recipe::Prebuilt | Recipe::Awaited => false,
        });
        links_libc && platform.libc != super::Libc::Musl
    }

    /// The platform to build `name` for so that it needs no C library at run time.
    pub(super) fn static_platform(&self, name: &str, platform: &Platform) -> Result<Platform> {
        if !self.links_glibc(name, platform) {
            return Ok(platform.clone());
        }
        let target = &platform.target;
        platform.as_target(target.with_flavour(Some("musl"))).with_context(|| {
            format!("`{name}` can't be linked statically for {target}; leave it out with the image's `targets`")
        })
    }

    fn expect(&self, order: &Order) -> Result<Expect> {
        let identity = self.scope.identity;
        let cargo_version = match order.recipe {
            Recipe::Cargo(workspace, bin) => Some(workspace.packages[&bin.package].version.clone()),
            _ => None,
        };
        let differs =
            cargo_version.as_ref().is_some_and(|own| own.cmp_precedence(&identity.version).is_ne());
        order
            .entry
            .libraries
            .iter()
            .try_for_each(|library| library.blame(glob(library)).map(drop))?;
        Ok(Expect {
            name: order.name.to_owned(),
            platform: order.platform.clone(),
            libraries: order.entry.libraries.iter().map(|library| library.value.clone()).collect(),
            version: identity.version.clone(),
            stamps: render_all(&order.entry.stamp, &order.vars)?,
            must_hold_version: differs
                && !identity.snapshot
                && order.entry.own_version != Some(true),
            cargo_version,
        })
    }

    fn made(&mut self, order: &Order<'a, '_>) -> Result<Made> {
        let key = (order.name.to_owned(), order.platform.id());
        if let Some(made) = self.state.made.get(&key) {
            return Ok(made.clone());
        }
        let made = match order.recipe {
            _ if !order.platform.target.slices().is_empty() && !self.supplies_universal(order) => {
                self.universal(order)?
            }
            Recipe::Cargo(workspace, bin) => self.cargo(order, workspace, bin)?,
            Recipe::Go(package) => self.go(order, package)?,
            Recipe::Command => self.command(order)?,
            Recipe::Prebuilt => self.prebuilt(order)?,
            Recipe::Awaited => {
                let (name, platform) = (order.name.to_owned(), order.platform);
                let label = format!("await {name} for {}", platform.id());
                let step = self.add(label, Some(&platform.serves), Vec::new(), Work::Awaited);
                Made { step, name }
            }
        };
        self.state.made.insert(key, made.clone());
        Ok(made)
    }

    /// A command or file is taken as universal already where it is given for that target by name,
    /// or is the same file for every processor.
    fn supplies_universal(&self, order: &Order) -> bool {
        let written = &self.scope.catalog.entries[order.index].entry;
        let sources = written
            .overrides
            .iter()
            .filter(|other| other.command.is_some() || other.prebuilt.is_some());
        let mut selectors = written.targets.iter().chain(sources.flat_map(|other| &other.targets));
        let slices = order.platform.target.slices();
        let by_name = selectors.any(|s| {
            s.matches(&order.platform.target) && !slices.iter().any(|slice| s.matches(slice))
        });
        let path = |slice| {
            let vars = order.vars.with_target(slice, &BTreeMap::new());
            render(written.for_targets(&[slice]).prebuilt.as_ref()?, &vars).ok()
        };
        let one_file = slices
            .windows(2)
            .all(|pair| path(&pair[0]).is_some() && path(&pair[0]) == path(&pair[1]));
        matches!(order.recipe, Recipe::Command | Recipe::Prebuilt) && (by_name || one_file)
    }

    fn universal(&mut self, order: &Order<'a, '_>) -> Result<Made> {
        let mut slices = Vec::new();
        for target in order.platform.target.slices() {
            // A slice that is a target of its own is built once, with that target's settings.
            let listed = self.scope.platforms.iter().find(|platform| platform.target == target);
            let listed = listed.filter(|_| self.scope.catalog.maker(order.name, &target).is_some());
            let platform = listed
                .cloned()
                .or_else(|| order.platform.as_target(target))
                .context("unknown slice")?;
            let slice = self.order(order.name, &platform).context("no maker for a slice")?;
            slices.push(self.made(&slice)?);
        }
        let (name, platform) = (order.name.to_owned(), order.platform);
        let needs = slices.iter().map(|slice| slice.step).collect();
        let output = self.scratch("universal", platform, &name, &name);
        let work = Work::Universal(Universal { name: name.clone(), slices, output });
        Ok(Made {
            step: self.add(
                format!("merge {name} for {}", platform.id()),
                Some(&platform.serves),
                needs,
                work,
            ),
            name,
        })
    }

    fn command(&mut self, order: &Order) -> Result<Made> {
        let Order { name, platform, entry, .. } = order;
        let output =
            self.scratch("command", platform, name, &format!("{name}{}", platform.target.exe()));
        let vars = order.vars.with("output", output.display());
        let argv = entry.command.as_ref().context("no command")?;
        let mut call = self.call(order, &vars)?;
        call.env.insert("CROSSDOCK_OUTPUT".into(), output.display().to_string());
        call.env.extend(super::hooks::target_env(&platform.target));
        let command = self.user_command(call, argv, entry.inputs.as_deref(), &vars)?;
        let work = Work::Command(CommandBuild { name: (*name).to_owned(), command, output });
        let step = self.add(
            format!("make {name} for {}", platform.id()),
            Some(&platform.serves),
            Vec::new(),
            work,
        );
        self.state.steps[step].locks.extend(entry.lock.clone());
        Ok(Made { step, name: (*name).to_owned() })
    }

    fn prebuilt(&mut self, order: &Order) -> Result<Made> {
        let Order { name, platform, entry, vars, .. } = order;
        let written = entry.prebuilt.as_ref().context("no prebuilt")?;
        let (location, target) = (render(written, vars)?, &platform.target);
        let pin = |pins: &At<crate::target::PerTarget<String>>| {
            pins.blame(pins.check(&self.matrix))?;
            pins.get(target)
                .map(|text| pins.blame(text.trim().to_lowercase().parse::<Digest>()))
                .transpose()
        };
        let sha256 = entry.sha256.as_ref().map(pin).transpose()?.flatten();
        let absent = format!("fix the path, or add `absent: [{target}]` if that is meant");
        let (source, file_name) = if http::is_url(&location) {
            if sha256.is_none() {
                return Err(written.error(format_args!(
                    "a URL needs its file's checksum; add `sha256: {{{target}: …}}`"
                )));
            }
            (Source::Url(location.clone()), http::shown(&location))
        } else {
            let query = query(written, vars)?;
            let path = match self.require(written, &query, &absent)? {
                [] => query.dir.join(&query.pattern),
                [one] => one.path.clone(),
                many => {
                    return Err(written.error(format_args!(
                        "`{location}` matches {} files; name one",
                        many.len()
                    )));
                }
            };
            (Source::Path(path.clone()), path.display().to_string())
        };
        let file = format!("{name}{}", target.exe());
        let extract = match (Format::of_name(&file_name), &entry.extract) {
            (Some(format), Some(inner)) => Some((format, query(inner, vars)?.pattern)),
            (Some(format), None) => Some((format, format!("**/{file}"))),
            (None, Some(inner)) => {
                return Err(
                    inner.error("`extract` needs a .tar.gz, .tar.xz, .tar.zst or .zip file")
                );
            }
            (None, None) => None,
        };
        let output = self.scratch("prebuilt", platform, name, &file);
        let work =
            Work::Prebuilt(Prebuilt { name: (*name).to_owned(), source, sha256, extract, output });
        let step = self.add(
            format!("take {name} for {}", platform.id()),
            Some(&platform.serves),
            Vec::new(),
            work,
        );
        Ok(Made { step, name: (*name).to_owned() })
    }

    /// A build's folder, environment and time limit; no arguments yet.
    pub(super) fn call(&self, order: &Order, vars: &Vars) -> Result<Invocation> {
        let Order { platform, entry, .. } = order;
        let mut env = self.env(&[&platform.env, &entry.env], vars)?;
        env.extend(platform.sdk.as_ref().map(|sdk| ("SDKROOT".into(), sdk.display().to_string())));
        env.extend(
            platform.macos.map(|oldest| ("MACOSX_DEPLOYMENT_TARGET".into(), oldest.to_string())),
        );
        let timeout = entry.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0);
        Ok(Invocation { argv: Vec::new(), dir: entry_dir(entry), env, timeout })
    }

    /// Refuses a C toolchain that only another system has, rather than swap in another.
    pub(super) fn check_host(&self, platform: &Platform) -> Result<()> {
        let (target, host) = (&platform.serves, &self.scope.facts.host);
        let needs = match target.os() {
            _ if self.scope.request.any_host || host.os() == target.os() => return Ok(()),
            "windows" if platform.is_msvc() => "MSVC, which only Windows has",
            "darwin" if platform.toolchain == Toolchain::Host => {
                "Xcode's tools, which only macOS has"
            }
            _ => return Ok(()),
        };
        Err(platform.place.error(format_args!(
            "{target} needs {needs}; build it there with `--target {target}`, and select the others here"
        )))
    }
}
