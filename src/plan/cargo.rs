//! One `cargo build` for each entry and platform.

use std::collections::BTreeSet;

use anyhow::Result;

use super::builds::Order;
use super::programs::Recipe;
use super::{
    BuildProgram, CargoBuild, OtherVersion, Planner, Platform, Scope, Work, render, render_flags,
};
use crate::facts::cargo::{Bin, Workspace};
use crate::model::config::BinaryEntry;
use crate::support::digest::Digest;
use crate::support::error::suggest;

impl Planner<'_> {
    pub(super) fn cargo(
        &mut self,
        order: &Order,
        workspace: &Workspace,
        bin: &Bin,
    ) -> Result<BuildProgram> {
        let platform = order.platform;
        let shared = Digest::of_value(&("cargo", order.index, platform.id()))?;
        let step = match self.state.calls.get(&shared) {
            Some(step) => *step,
            None => {
                let build = self.cargo_build(order, workspace)?;
                if build.rustflags.iter().any(|flag| flag.contains("+crt-static")) {
                    self.state.warnings.extend(platform.static_glibc_warning());
                }
                let work = Work::Cargo(build);
                self.add_for("cargo build", platform, Vec::new(), work)
            }
        };
        self.state.calls.insert(shared, step);
        let file = self.splits(order).then_some(order.file_stem()? + platform.target.exe());
        let (Scope { config, facts, identity, hooks_pending, .. }, package) =
            (self.scope, &workspace.packages[&bin.package]);
        // A hook may yet write the version into the source, or into the program.
        let is_final = !hooks_pending && config.hooks.binary.is_empty();
        let other_version =
            (is_final && self.must_hold_version(order, &package.version)).then(|| OtherVersion {
                package: bin.package.clone(),
                own: package.version.clone(),
                release: identity.version.clone(),
                top: facts.top.clone(),
            });
        if let Some(helper) = &package.resources_only_on_windows
            && platform.target.os() == "windows"
            && facts.host.os() != "windows"
        {
            self.state.warnings.insert(format!(
                "{} will have no icon or manifest, as `cfg(windows)` in a build script means the machine that \
                 builds; depend on {helper} for every system, and test CARGO_CFG_TARGET_OS in build.rs",
                bin.package
            ));
        }
        if let Work::Cargo(build) = &mut self.state.steps[step].work {
            build.other_version = build.other_version.take().or(other_version);
            build.bins.push(bin.name.clone());
            build.split.extend(file.map(|file| (bin.name.clone(), file)));
        }
        Ok(BuildProgram { step, name: bin.name.clone() })
    }

    fn cargo_build(&self, order: &Order, workspace: &Workspace) -> Result<CargoBuild> {
        let Order { platform, entry, .. } = order;
        let Some(triple) = platform.triple.clone() else {
            return Err(platform.place.error(format_args!(
                "Cargo needs a `triple` for {0}; add it, or `absent: [{0}]` to the entry",
                platform.target
            )));
        };
        self.check_host(platform)?;
        // The call serves all of the entry's bins, so `name` is no variable here.
        let vars = self.vars.with_target(&platform.target, &Default::default());
        let bins =
            self.scope.catalog.entries[order.index].programs.iter().filter_map(|(_, recipe)| {
                match recipe {
                    Recipe::Cargo(_, bin) => Some(*bin),
                    _ => None,
                }
            });
        let bins: Vec<&Bin> = bins.collect();
        let features = render_flags(&entry.features, &vars)?.join(",");
        let features: Vec<&str> =
            features.split([',', ' ']).filter(|feature| !feature.is_empty()).collect();
        let features_place = entry.features.first().map_or(&entry.place, |first| &first.place);
        check_features(workspace, &bins, entry, &features)
            .map_err(|error| features_place.error(error))?;
        let profile = entry.profile.as_ref().map(|profile| render(profile, &vars)).transpose()?;
        let profile = profile.unwrap_or_else(|| "release".into());

        let mut call = self.call(order, &vars)?;
        // Cargo unifies features over the packages named, so all are named even if one bin is asked for.
        let packages: BTreeSet<&str> = bins.iter().map(|bin| bin.package.as_str()).collect();
        call.argv.extend(packages.iter().map(|package| format!("--package={package}")));
        call.argv.extend(workspace.has_lock_file.then(|| "--locked".into()));
        call.argv
            .extend((!features.is_empty()).then(|| format!("--features={}", features.join(","))));
        call.argv.extend((entry.all_features == Some(true)).then(|| "--all-features".into()));
        call.argv.extend(
            (entry.default_features == Some(false)).then(|| "--no-default-features".into()),
        );
        let variable = |name: &str| call.env.get(name).or(self.scope.facts.env.get(name));
        let is_on = |key| workspace.profiles.is_on(&profile, key, variable);
        let symbols = if self.splits(order) {
            Symbols::to_split(platform, is_on("debug"))
        } else {
            Symbols::decide(entry.strip, is_on("debug"), is_on("strip"))
        };
        call.argv
            .extend(symbols.settings.iter().map(|it| format!("--config=profile.{profile}.{it}")));
        call.argv.extend(render_flags(&entry.flags, &vars)?);
        let mut rustflags = render_flags(&entry.rustflags, &vars)?;
        // rustc strips a Mach-O only after the link, and by then the paths of the object files are
        // in its UUID.
        if platform.target.os() == "darwin" && !symbols.has_debug_info {
            rustflags.push("-Clink-arg=-Wl,-S".into());
        }
        let needs = |package: &&str| {
            Some((workspace.packages[*package].rust_version.clone()?, (*package).to_owned()))
        };
        let is_ignored = call.argv.iter().any(|arg| arg == "--ignore-rust-version");
        Ok(CargoBuild {
            rust_version: if is_ignored { None } else { packages.iter().filter_map(needs).max() },
            platform: (*platform).clone(),
            workspace: workspace.root.clone(),
            workspace_digest: workspace.digest,
            bins: Vec::new(),
            may_compile_c: workspace.may_compile_c,
            other_version: None,
            loads_libraries: !entry.libraries.is_empty(),
            split: Default::default(),
            keeps_docs: false,
            rustflags: rustflags.iter().flat_map(|item| split_flags(item)).collect(),
            triple,
            call,
            profile,
        })
    }
}

/// What becomes of a build's symbols.
struct Symbols {
    /// Those that replace the profile's own.
    settings: Vec<&'static str>,
    has_debug_info: bool,
}

impl Symbols {
    /// The program is linked with what names functions and lines, and is stripped afterwards.
    fn to_split(platform: &Platform, debug: Option<bool>) -> Self {
        let place = match platform.is_msvc() {
            _ if platform.target.is_apples() => r#"split-debuginfo="unpacked""#,
            true => r#"split-debuginfo="packed""#,
            false => r#"split-debuginfo="off""#,
        };
        let mut settings = vec![r#"strip="none""#, place];
        settings.extend((debug != Some(true)).then_some("debug=1"));
        Self { settings, has_debug_info: true }
    }

    /// The entry's `strip` comes first, then the profile's `debug` and `strip`; else they go.
    fn decide(asked: Option<bool>, debug: Option<bool>, strip: Option<bool>) -> Self {
        let debug = debug == Some(true);
        match (asked, debug, strip) {
            (Some(true), ..) | (None, false, None) => {
                Self { settings: vec![r#"strip="symbols""#], has_debug_info: false }
            }
            // Cargo's own default is `debuginfo`, which for Windows takes all symbols.
            (Some(false), ..) => Self { settings: vec![r#"strip="none""#], has_debug_info: debug },
            _ => Self { settings: Vec::new(), has_debug_info: debug && strip != Some(true) },
        }
    }
}

/// An item may be typed as in RUSTFLAGS, like `--cfg x -C lto`. One that is only a value, after
/// an item `-C`, is never split.
fn split_flags(item: &str) -> Vec<String> {
    if !item.trim_start().starts_with('-') {
        return vec![item.trim().into()];
    }
    let split = |flag: &str| match flag.trim().split_once(' ') {
        Some((name, value)) if name.starts_with('-') && !name.contains('=') => {
            vec![name.into(), value.trim().into()]
        }
        _ => vec![flag.trim().into()],
    };
    item.trim().replace(" -", "\0-").split('\0').flat_map(split).collect()
}

fn check_features(
    workspace: &Workspace,
    bins: &[&Bin],
    entry: &BinaryEntry,
    asked: &[&str],
) -> Result<()> {
    let known: BTreeSet<&String> =
        bins.iter().flat_map(|bin| workspace.packages[&bin.package].features.keys()).collect();
    if let Some(feature) = asked
        .iter()
        .find(|feature| !feature.contains('/') && !known.iter().any(|own| own == *feature))
    {
        anyhow::bail!(
            "no package of this entry has the feature `{feature}`; {}",
            suggest(feature, known)
        );
    }
    // Flags, and members that depend on one another, can turn on features unseen from here.
    let alone = bins.iter().all(|bin| bin.package == bins[0].package);
    if entry.all_features == Some(true) || !entry.flags.is_empty() || !alone {
        return Ok(());
    }
    for bin in bins {
        let own = asked
            .iter()
            .map(|feature| feature.strip_prefix(&format!("{}/", bin.package)).unwrap_or(feature));
        let default = (entry.default_features != Some(false)).then_some("default");
        let enabled = workspace.packages[&bin.package].enabled(own.chain(default));
        if let Some(feature) =
            bin.required_features.iter().find(|f| !f.contains('/') && !enabled.contains(f.as_str()))
        {
            anyhow::bail!(
                "`{}` needs the feature `{feature}`; add `features: [{feature}]`",
                bin.name
            );
        }
    }
    Ok(())
}
