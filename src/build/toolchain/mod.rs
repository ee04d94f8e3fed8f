//! The compilers that a plan needs: finding them, and installing what is missing.

pub mod cpu;
mod go;
mod own_version;
mod rust;
mod wheel;
pub mod zig;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use serde::Serialize;

pub use go::Go;
pub use rust::{Rust, cargo_config, cargo_config_around, cargo_variables, rustflags};

use crate::debian::{Fetched, Sysroot};
use crate::model::config::Toolchain;
use crate::plan::{CargoBuild, Plan, Platform, Work};
use crate::support::process::Invocation;
use crate::support::ui;

/// The tool that gathers the debug information of a darwin program.
pub const DSYMUTIL: &str = "dsymutil";

/// Something that the plan needs, and whether this machine has it.
#[derive(Serialize)]
pub struct Need {
    pub what: String,
    pub present: bool,
    /// The command that gets it.
    pub fix: Option<String>,
    /// `release` installs it itself.
    pub automatic: bool,
}

/// All that decides which compiler a build gets: its folder, where a toolchain file, go.mod or
/// go.work may choose one, and those of its variables that do.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ToolchainChoice {
    dir: PathBuf,
    env: BTreeMap<String, String>,
}

impl ToolchainChoice {
    pub fn of(call: &Invocation) -> Self {
        const VARIABLES: [&str; 5] = ["PATH", "RUSTUP_TOOLCHAIN", "RUSTC", "GOTOOLCHAIN", "GOWORK"];
        let mut env = call.env.clone();
        env.retain(|name, _| VARIABLES.contains(&name.as_str()));
        Self { dir: call.dir.clone(), env }
    }

    fn call<'a>(&self, argv: impl IntoIterator<Item = &'a str>) -> Invocation {
        Invocation { env: self.env.clone(), ..Invocation::new(&self.dir, argv) }
    }
}

pub struct Toolchains {
    pub rust: BTreeMap<ToolchainChoice, Rust>,
    pub go: BTreeMap<ToolchainChoice, Go>,
    pub zig: Option<zig::Zig>,
    /// What the plan needs of release.lock, once a release has fetched it.
    pub debian: Option<Fetched>,
    /// Programs that are not on PATH, each with what it is for.
    missing_programs: BTreeMap<String, &'static str>,
}

/// The folder for what all projects share: zig and its runtimes.
pub fn user_cache() -> Result<PathBuf> {
    match std::env::var_os("CROSSDOCK_CACHE_DIR") {
        Some(dir) => Ok(std::path::absolute(dir)?),
        None => Ok(dirs::cache_dir()
            .context("there is no home folder; set CROSSDOCK_CACHE_DIR")?
            .join("crossdock")),
    }
}

/// Takes the user's cache for installing `what`, until the result is dropped.
fn lock_user_cache(file: &str, what: &str) -> Result<std::fs::File> {
    let dir = user_cache()?;
    let lock = fs_err::create_dir_all(&dir)
        .map_err(Into::into)
        .and_then(|()| crate::support::files::lock(&dir.join(file), what));
    lock.context("cannot write in the user's cache folder; set CROSSDOCK_CACHE_DIR to another")
}

impl Toolchains {
    /// The libraries that a platform's builds link against.
    pub fn sysroot(&self, platform: &Platform) -> Option<&Sysroot> {
        self.debian.as_ref()?.sysroot(platform.libraries.as_ref()?)
    }

    /// Asks each compiler about itself, once. Installs nothing.
    pub fn probe(plan: &Plan) -> Result<Self> {
        let mut triples: BTreeMap<ToolchainChoice, BTreeSet<String>> = BTreeMap::new();
        let (mut go, mut needs_zig) = (BTreeMap::<ToolchainChoice, Go>::new(), false);
        let mut calls: Vec<&Invocation> = plan.before.iter().collect();
        for step in &plan.steps {
            match &step.work {
                Work::Cargo(build) => {
                    triples
                        .entry(ToolchainChoice::of(&build.call))
                        .or_default()
                        .insert(build.triple.clone());
                    needs_zig |= build.platform.toolchain == Toolchain::Zig;
                }
                Work::Go(build) => {
                    let choice = ToolchainChoice::of(&build.call);
                    if !go.contains_key(&choice) {
                        go.insert(choice.clone(), Go::probe(&choice)?);
                    }
                    go::check_target(build)?;
                    cpu::of_go(build, &go[&choice])?;
                    needs_zig |= build.cgo && build.platform.toolchain == Toolchain::Zig;
                }
                _ => calls.extend(step.work.user_commands().iter().map(|command| &command.call)),
            }
        }
        // A path may be made by an earlier command, so only names on PATH can be checked now.
        let by_name = calls.into_iter().filter(|call| !call.argv[0].contains(['/', '\\']));
        let by_name: BTreeMap<_, _> =
            by_name.map(|call| ((&call.argv[0], call.env.get("PATH")), call)).collect();
        let missing = by_name.into_values().filter(|call| call.command().is_err());
        let rust = triples
            .into_iter()
            .map(|(choice, triples)| Ok((choice.clone(), Rust::probe(choice, triples)?)));
        let mut tools = Self {
            rust: rust.collect::<Result<_>>()?,
            zig: needs_zig.then(zig::Zig::locate).transpose()?,
            missing_programs: missing
                .map(|call| (call.argv[0].clone(), "a command in release.yaml"))
                .collect(),
            go,
            debian: None,
        };
        if plan.uses_libraries()
            && ["pkg-config", "pkgconf"].iter().all(|it| which::which(it).is_err())
        {
            tools.missing_programs.insert("pkg-config".into(), "finding Debian's libraries");
        }
        let mut searched = BTreeSet::new();
        for step in &plan.steps {
            if let Work::Cargo(build) = &step.work {
                tools.check_cargo(build)?;
                if let Some(other) =
                    build.other_version.as_ref().filter(|it| searched.insert(&it.package))
                {
                    own_version::warn(build, other);
                }
            }
        }
        Ok(tools)
    }

    /// What would otherwise show only after compiling.
    fn check_cargo(&mut self, build: &CargoBuild) -> Result<()> {
        let rust = &self.rust[&ToolchainChoice::of(&build.call)];
        rust.check_version(build)?;
        cpu::of_cargo(build, rust)?;
        for tool in rust.llvm_tools(build) {
            if (Invocation { argv: vec![tool.into()], ..build.call.clone() }).command().is_err() {
                self.missing_programs
                    .insert(tool.into(), "`symbols`, from LLVM (Debian's llvm package)");
            }
        }
        Ok(())
    }

    pub fn needs(&self) -> Vec<Need> {
        let found =
            |what: &String| Need { what: what.clone(), present: true, fix: None, automatic: false };
        let missing = |(program, purpose): (&String, &&str)| Need {
            what: format!("`{program}`, for {purpose}"),
            present: false,
            fix: None,
            automatic: false,
        };
        let go: BTreeSet<&String> = self.go.values().map(|go| &go.version).collect();
        let rust = self
            .rust
            .values()
            .flat_map(|rust| [found(&rust.version)].into_iter().chain(rust.needs()));
        let zig = self.zig.iter().map(zig::Zig::need);
        rust.chain(go.into_iter().map(found))
            .chain(zig)
            .chain(self.missing_programs.iter().map(missing))
            .collect()
    }

    /// Installs what is missing, or with `allowed` false says how to.
    pub fn install(&mut self, allowed: bool) -> Result<()> {
        if let Some((program, purpose)) = self.missing_programs.first_key_value() {
            bail!("`{program}` is not on PATH; install it, for {purpose}");
        }
        let (rust, zig) = rayon::join(
            || Vec::from_iter(self.rust.values_mut().map(|rust| rust.install(allowed))),
            || self.zig.as_ref().map(|zig| zig.install(allowed)),
        );
        let results = rust.into_iter().chain(zig);
        let errors: Vec<String> =
            results.filter_map(Result::err).map(|error| format!("{error:#}")).collect();
        if errors.is_empty() { Ok(()) } else { bail!("{}", errors.join("\nerror: ")) }
    }
}

/// Runs an installer, with a line saying so. Failing that, gives the command that the user needs.
fn install(
    what: &str,
    installer: impl FnOnce() -> Result<()>,
    by_hand: &str,
    allowed: bool,
) -> Result<()> {
    if !allowed {
        bail!("{what} is missing, and --no-install forbids installing it; run:\n  {by_hand}");
    }
    ui::say("Installing", what);
    let failed = |error| {
        anyhow::anyhow!(
            "cannot install {what}:\n{error:#}\nwith a network connection, run:\n  {by_hand}"
        )
    };
    installer().map_err(failed)
}
