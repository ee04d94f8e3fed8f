//! All that is known of a Cargo build before it runs: its tools, settings, keys and folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::build::environment::{C, Environment, RUST, is_chosen, is_setting};
use crate::build::toolchain::zig::Zig;
use crate::build::toolchain::{Rust, ToolchainChoice, Toolchains, cargo_config, cargo_variables};
use crate::build::{symbols, tools};
use crate::debian::Sysroot;
use crate::engine::cache::{Input, Inputs, Key};
use crate::engine::run::Context;
use crate::model::config::Toolchain;
use crate::plan::{CargoBuild, Identity};
use crate::support::cargo_config::{ConfigLayer, layers};
use crate::support::digest::Digest;
use crate::support::secrets::{is_in_json, is_secret};

/// The tables of Cargo's configuration that say how to fetch and print, and may hold tokens.
const NO_EFFECT: [&str; 11] = [
    "alias",
    "cache",
    "cargo-new",
    "credential-alias",
    "future-incompat-report",
    "http",
    "install",
    "net",
    "registries",
    "registry",
    "term",
];

pub struct Setup<'a> {
    pub build: &'a CargoBuild,
    pub rust: &'a Rust,
    pub zig: Option<&'a Zig>,
    pub sysroot: Option<&'a Sysroot>,
    pub environment: Environment,
    /// The variables that Cargo's `[env]` has, which therefore always get through.
    pub configured: BTreeSet<String>,
    /// Those that change from one release or one job to the next. They count only for code that reads them.
    pub varying: BTreeSet<String>,
    /// The variables that hold a secret.
    pub secrets: BTreeMap<String, String>,
    pub key: Key,
    /// Covers what Cargo doesn't know to matter for C and for links.
    pub system: Digest,
    /// What every program of the workspace depends on.
    pub common: Inputs,
    /// Named after all that matters for every crate in it.
    pub target_dir: PathBuf,
    pub splitters: Vec<String>,
    /// Folders whose content the lock file or the toolchain's version stands for.
    pub pinned: Vec<PathBuf>,
}

impl<'a> Setup<'a> {
    /// Builds in one `lane` share a target folder, so build scripts and macros compile once.
    pub fn new(
        context: &Context,
        build: &'a CargoBuild,
        (toolchains, identity): (&'a Toolchains, &Identity),
        lane: usize,
    ) -> Result<Self> {
        let (cache, call, platform) = (context.cache, &build.call, &build.platform);
        let rust = &toolchains.rust[&ToolchainChoice::of(call)];
        let zig = toolchains.zig.as_ref().filter(|_| platform.toolchain == Toolchain::Zig);
        let (config, mut environment) = (cargo_config(call)?, Environment::new(call, &[C, RUST]));
        environment.all = cargo_variables(&config, environment.all);
        let variable = |name: &str| environment.all.get(name).map(String::as_str);

        let wrappers = [&config.build.rustc_wrapper, &config.build.rustc_workspace_wrapper];
        let wrappers = wrappers.into_iter().flatten().filter_map(|path| path.to_str());
        let programs = ["cargo", variable("RUSTC").unwrap_or("rustc")].into_iter().chain(wrappers);
        let scripts = Vec::from_iter(programs.filter_map(|it| tools::script(cache, call, it)));
        let shared = cache.key().with("the Rust toolchain", &(&rust.identity, scripts))?;
        let shared = shared.with("the C compiler", &tools::identity(cache, call, "cc")?)?;
        let shared = shared
            .with("the workspace", &build.workspace)?
            .with("the profile", &build.profile)?
            .with_variables(&environment.settings)?;
        let name = format!("{:.12}-{lane}", shared.digest()?.to_string());
        cache.need(&context.id, [&name]);

        let given = call.env.keys().chain(config.env.keys()).filter(|name| is_chosen(name));
        let (marks, given) = (identity.marks()?, given.map(|name| (name, &environment.all[name])));
        let (varying, fixed): (BTreeMap<_, _>, BTreeMap<_, _>) =
            given.partition(|(name, value)| {
                Identity::VARIABLES.contains(&name.as_str())
                    || is_secret(name)
                    || (!is_setting(name) && marks.iter().any(|it| value.contains(it)))
            });
        let sdk = platform.sdk.as_ref().map(|sdk| cache.blob(&sdk.join("SDKSettings.json")).ok());
        let of_target = (platform, &platform.apple_symbols, sdk, rust.builds_std(&build.triple));
        let mut system = shared.with("the target", &of_target)?.with_variables(fixed)?;
        let sysroot = toolchains.sysroot(platform);
        system = system.with("Debian's libraries", &sysroot.map(|it| it.digest))?;
        if zig.is_none() || build.loads_libraries {
            let suffix = build.triple.replace('-', "_");
            let names = ["CC", "CXX"]
                .map(|it| [it.into(), format!("TARGET_{it}"), format!("{it}_{suffix}")]);
            let linker = config.linker(&build.triple)?.map(|path| path.display().to_string());
            let named =
                names.iter().flatten().filter_map(|name| variable(name)).chain(linker.as_deref());
            let identity = tools::whole_identity(cache, call, named.chain(["cc", "c++"]))?;
            system = system.with("the C toolchain", &identity)?;
        }

        let splitters = symbols::cargo::versions(build, rust)?;
        let (settings, mut common) = configurations(context, build)?;
        // Without a lock file, Cargo makes one.
        let lock = cache.places.name(&build.workspace.join("Cargo.lock"));
        let is_locked = call.argv.iter().any(|arg| arg == "--locked");
        common.insert(if is_locked { Input::Path(lock) } else { Input::Written(lock) });
        let command =
            (&call.argv, &call.dir, &build.profile, &build.rustflags, &platform.named_triple);
        let key = system
            .clone()
            .with("the command", &command)?
            .with("Cargo's configuration", &settings)?;
        let homes =
            cargo_home().into_iter().flat_map(|home| ["registry", "git"].map(|it| home.join(it)));
        let mut secrets = environment.all.clone();
        secrets.retain(|name, value| {
            is_secret(name) || is_in_json(&serde_json::Value::from(&**value).to_string())
        });
        Ok(Self {
            secrets,
            varying: varying.into_keys().cloned().collect(),
            configured: config.env.keys().cloned().collect(),
            key: key
                .with("the Cargo workspace", &build.workspace_digest)?
                .with("the symbols", &(!build.split.is_empty(), &splitters))?
                .with("`generate`", &build.keeps_docs)?,
            system: system.digest()?,
            target_dir: cache.dir.join("cargo").join(name).join("target"),
            pinned: homes.chain([rust.sysroot.clone(), cache.dir.clone()]).collect(),
            build,
            rust,
            zig,
            sysroot,
            environment,
            common,
            splitters,
        })
    }

    pub fn is_pinned(&self, path: &Path) -> bool {
        self.pinned.iter().any(|dir| path.starts_with(dir))
    }
}

/// What Cargo's configuration files say about compiling, and those of them that are the project's.
fn configurations(context: &Context, build: &CargoBuild) -> Result<(Vec<String>, Inputs)> {
    let mut settings = Vec::new();
    let mut inputs = Inputs::new();
    for ConfigLayer { file, mut table } in layers(&build.call.dir, &build.call.argv)? {
        table.retain(|name, _| !NO_EFFECT.contains(&name));
        // A `--config KEY=VALUE` is in the command.
        if let Some(file) = file
            && !table.is_empty()
        {
            settings.push(serde_json::to_string(&table)?);
            let input = context.checkout.source_or_machines(&file);
            inputs.extend(input.filter(|it| matches!(it, Input::Path(_))));
        }
    }
    Ok((settings, inputs))
}

pub fn cargo_home() -> Option<PathBuf> {
    let set = std::env::var_os("CARGO_HOME").and_then(|home| std::path::absolute(home).ok());
    set.or_else(|| Some(dirs::home_dir()?.join(".cargo")))
}
