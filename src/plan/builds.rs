//! The chain of steps behind one binary: build, universal merge, hooks, inspection.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::programs::Recipe;
use super::steps::asks_git;
use super::{
    BuildProgram, Entry, EntryContent, Expect, Inspect, Planner, Platform, StepId, Work,
    render_flags,
};
use crate::model::config::{BinaryEntry, Toolchain};
use crate::model::smoke_check;
use crate::model::target::Target;
use crate::model::target::cpu::go_level;
use crate::model::template::Vars;
use crate::model::version::Version;
use crate::support::pattern::glob;
use crate::support::process::{DEFAULT_TIMEOUT, Invocation};
use crate::support::yaml::At;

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

impl Order<'_, '_> {
    /// The name that it has for users.
    pub fn file_stem(&self) -> Result<String> {
        let Some(written) = &self.entry.installed_as else { return Ok(self.name.to_owned()) };
        let name = super::render(written, &self.vars)?;
        written.blame(super::check_name(&name)).map(|()| name.trim_end_matches(".exe").to_owned())
    }

    pub fn is_go(&self) -> bool {
        matches!(self.recipe, Recipe::Go(_))
    }

    pub fn is_cargo(&self) -> bool {
        matches!(self.recipe, Recipe::Cargo(..))
    }
}

impl<'a> Planner<'a> {
    pub(super) fn order<'p>(&self, name: &'p str, platform: &'p Platform) -> Option<Order<'a, 'p>> {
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
        let label = format!("inspect {name}");
        let step = self.add_for(
            &label,
            platform,
            vec![program.step],
            Work::Inspect(Inspect { program, expect }),
        );
        self.state.inspected.insert(key, step);
        Ok(Some(step))
    }

    /// `name` as a file in `folder`. None where it is declared absent.
    pub(super) fn program(
        &mut self,
        name: &str,
        platform: &Platform,
        folder: &str,
    ) -> Result<Option<Entry>> {
        let Some(inspected) = self.inspected(name, platform)? else { return Ok(None) };
        let file = format!("{}{}", self.file_stem(name, platform)?, platform.target.exe());
        let content = EntryContent::Binary { name: name.to_owned(), inspected };
        Ok(Some(Entry { path: super::entries::join(&[folder, &file]), mode: 0o755, content }))
    }

    pub fn file_stem(&self, name: &str, platform: &Platform) -> Result<String> {
        self.order(name, platform).map_or(Ok(name.to_owned()), |order| order.file_stem())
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
        order
            .entry
            .libraries
            .iter()
            .try_for_each(|library| library.blame(glob(library)).map(drop))?;
        let mut stamps = self.stamps(order)?;
        stamps.retain(|_, text| text.contains(&identity.version.to_string()));
        let may_hold_another_version = identity.snapshot
            || order.entry.own_version == Some(true)
            || matches!(order.recipe, Recipe::Prebuilt);
        let version_args = if may_hold_another_version { None } else { self.version_args(order)? };
        Ok(Expect {
            macos: self.macos_floors(order),
            name: order.file_stem()?,
            platform: order.platform.clone(),
            libraries: order.entry.libraries.iter().map(|library| library.value.clone()).collect(),
            go_levels: self.go_levels(order)?,
            version: identity.version.clone(),
            stamps,
            asks_git: order.is_go() && asks_git(&render_flags(&order.entry.flags, &order.vars)?),
            may_hold_another_version,
            version_args,
            must_hold_version: cargo_version
                .as_ref()
                .is_some_and(|own| self.must_hold_version(order, own)),
            cargo_version,
        })
    }

    /// How `smoke` asks the program for its version, if that is what it asks and this machine can.
    fn version_args(&self, order: &Order) -> Result<Option<Vec<String>>> {
        let target = &order.platform.serves;
        let host = Target::host();
        let is_native =
            order.platform.target.os() == host.os() && order.platform.target.arch() == host.arch();
        if !is_native {
            return Ok(None);
        }
        let check = smoke_check::entry(&self.scope.config.smoke, &order.file_stem()?, target);
        if check.is_some_and(|check| check.skip || check.expect.is_some() || check.status != 0) {
            return Ok(None);
        }
        let Some(args) = check.and_then(|check| check.args.as_ref()) else {
            return Ok(Some(vec!["--version".into()]));
        };
        // Arguments that name the folders of a smoke test can't be filled in here.
        Ok(args.iter().map(|arg| order.vars.render(arg).ok()).collect())
    }

    /// Whether a Cargo program of the version `own` must get the release's in some other way.
    pub(super) fn must_hold_version(&self, order: &Order, own: &Version) -> bool {
        let identity = self.scope.identity;
        own.cmp_precedence(&identity.version).is_ne()
            && !identity.snapshot
            && order.entry.own_version != Some(true)
    }

    /// For a universal binary, the settings of its halves count too.
    fn go_levels(&self, order: &Order) -> Result<BTreeMap<String, String>> {
        let halves = order.platform.target.slices();
        let halves = halves.iter().filter_map(|half| self.platform_of_half(order, half.clone()));
        let mut levels = BTreeMap::new();
        for platform in halves.chain([order.platform.clone()]) {
            let Some(order) = self.order(order.name, &platform) else { continue };
            let layers = [&self.scope.config.env, &platform.env, &order.entry.env];
            for (name, _) in
                platform.machines.iter().filter_map(|arch| go_level(&platform.target, arch))
            {
                if let Some(level) = layers.iter().rev().find_map(|env| env.get(name)) {
                    levels.insert(name.to_owned(), super::render(level, &order.vars)?);
                }
            }
        }
        Ok(levels)
    }

    pub(super) fn made(&mut self, order: &Order<'a, '_>) -> Result<BuildProgram> {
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
                let label = format!("await {name}");
                let step = self.add_for(&label, platform, Vec::new(), Work::Awaited);
                BuildProgram { step, name }
            }
        };
        self.state.made.insert(key, made.clone());
        Ok(made)
    }

    /// A build's folder, environment and time limit; no arguments yet.
    pub(super) fn call(&self, order: &Order, vars: &Vars) -> Result<Invocation> {
        let Order { platform, entry, .. } = order;
        let mut env = self.env(&[&platform.env, &entry.env], vars)?;
        env.extend(platform.sdk.as_ref().map(|sdk| ("SDKROOT".into(), sdk.display().to_string())));
        env.extend(
            platform
                .oldest_macos()
                .map(|oldest| ("MACOSX_DEPLOYMENT_TARGET".into(), oldest.to_string())),
        );
        let timeout = entry.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0);
        Ok(Invocation { env, timeout, ..Invocation::new(&entry.folder(), [""; 0]) })
    }

    /// Refuses a C toolchain that only another system has, rather than swap in another.
    pub(super) fn check_host(&self, platform: &Platform) -> Result<()> {
        let (target, host) = (&platform.serves, &self.scope.facts.host);
        // Rust has its own linker for WebAssembly.
        let is_usual = target
            .row()
            .is_some_and(|row| platform.triple.as_ref().is_none_or(|it| it == row.triple));
        let lacks_zig = platform.zig.is_none() && is_usual && target.arch() != "wasm";
        if lacks_zig && platform.toolchain == Toolchain::Zig {
            return Err(platform.place.error(format_args!(
                "zig can't link Rust or cgo for {target}; give it `toolchain: host` and build it where there is a \
                 C compiler for it, or add `absent: [{target}]` to the entry"
            )));
        }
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
