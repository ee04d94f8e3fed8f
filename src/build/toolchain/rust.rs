//! The Rust toolchain of a folder, and its standard library for each target.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cargo_config2::{Config, Flags};

use super::{DSYMUTIL, Need, ToolchainChoice};
use crate::model::version;
use crate::plan::CargoBuild;
use crate::support::cargo_config;
use crate::support::error::{suggest, usage};
use crate::support::process::Invocation;
use crate::support::text::join;
use crate::support::ui;
use crate::support::variables::environment;

const OBJCOPY: &str = "llvm-objcopy";

pub struct Rust {
    choice: ToolchainChoice,
    /// Like `rustc 1.95.0`.
    pub version: String,
    /// All of `rustc -vV`.
    pub identity: String,
    pub sysroot: PathBuf,
    /// The needed triples that have no standard library.
    without_std: BTreeSet<String>,
}

impl Rust {
    pub(super) fn probe(choice: ToolchainChoice, triples: BTreeSet<String>) -> Result<Self> {
        let rustc = choice.env.get("RUSTC").cloned().or_else(|| std::env::var("RUSTC").ok());
        let rustc = rustc.as_deref().unwrap_or("rustc");
        let ask = |question: &str| choice.call([rustc, question]).read();
        let (identity, sysroot) = rayon::join(|| ask("-vV"), || ask("--print=sysroot"));
        let (identity, sysroot) = (identity?, PathBuf::from(sysroot?.trim()));
        let version = join(identity.split_whitespace().take(2), " ");
        let mut rust =
            Self { choice: choice.clone(), version, identity, sysroot, without_std: triples };
        rust.look_for_std();
        if !rust.without_std.is_empty() {
            let known = ask("--print=target-list")?;
            if let Some(triple) =
                rust.without_std.iter().find(|triple| !known.lines().any(|line| line == *triple))
            {
                return Err(usage(format!(
                    "{} has no target `{triple}`; {}",
                    rust.version,
                    suggest(triple, known.lines())
                )));
            }
        }
        Ok(rust)
    }

    /// Refuses a build whose packages ask for a newer compiler.
    pub(super) fn check_version(&self, build: &CargoBuild) -> Result<()> {
        let Some((needed, package)) = &build.rust_version else { return Ok(()) };
        // Cargo takes a nightly for the release that it leads to.
        let own = version::parse(self.field("release")).map(|own| version::base(&own));
        if own.is_ok_and(|own| own < *needed) {
            return Err(usage(format!(
                "{package} needs Rust {needed} (its `rust-version`), and this is {}; run `rustup update`, \
                 or name a newer one in rust-toolchain.toml",
                self.version
            )));
        }
        Ok(())
    }

    fn look_for_std(&mut self) {
        let rustlib = self.sysroot.join("lib").join("rustlib");
        let has_std = |triple: &str| {
            std::fs::read_dir(rustlib.join(triple).join("lib"))
                .is_ok_and(|mut files| files.next().is_some())
        };
        self.without_std.retain(|triple| !has_std(triple));
    }

    /// A line of `rustc -vV`, such as `host` or `commit-hash`.
    pub fn field(&self, name: &str) -> &str {
        self.identity
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
            .unwrap_or("")
    }

    pub fn source_dir(&self) -> PathBuf {
        ["lib", "rustlib", "src", "rust"]
            .iter()
            .fold(self.sysroot.clone(), |path, part| path.join(part))
    }

    /// LLVM's objcopy: rustc's own copy, which it has had since 1.84, or else the machine's.
    pub fn objcopy(&self) -> String {
        let tools = self.sysroot.join("lib").join("rustlib").join(self.field("host")).join("bin");
        let own = tools.join("rust-objcopy").with_extension(std::env::consts::EXE_EXTENSION);
        if own.is_file() { own.display().to_string() } else { OBJCOPY.into() }
    }

    /// The programs on PATH that it takes to split a build's symbols off.
    pub fn llvm_tools(&self, build: &CargoBuild) -> Vec<&'static str> {
        let mut tools = Vec::new();
        if !build.split.is_empty() && !build.platform.is_msvc() {
            tools.extend((self.objcopy() == OBJCOPY).then_some(OBJCOPY));
            tools.extend(build.platform.target.is_apples().then_some(DSYMUTIL));
        }
        tools
    }

    /// What rustc's own tools need to find its LLVM, as rustup would set it.
    pub fn tools_env(&self) -> Option<(String, String)> {
        let name = if cfg!(target_os = "macos") {
            "DYLD_FALLBACK_LIBRARY_PATH"
        } else {
            "LD_LIBRARY_PATH"
        };
        cfg!(unix).then(|| (name.into(), self.sysroot.join("lib").display().to_string()))
    }

    /// After `install`: whether the standard library has to be built from its source.
    pub fn builds_std(&self, triple: &str) -> bool {
        self.without_std.contains(triple)
    }

    /// The command for a user, who may be in another folder with another toolchain.
    fn by_hand(&self, triples: impl std::fmt::Display) -> String {
        let is_rustups = self.sysroot.parent().is_some_and(|parent| parent.ends_with("toolchains"));
        let name = self.sysroot.file_name().filter(|_| is_rustups);
        let toolchain =
            name.map_or(String::new(), |name| format!("--toolchain {} ", name.to_string_lossy()));
        format!("rustup target add {toolchain}{triples}")
    }

    pub(super) fn needs(&self) -> impl Iterator<Item = Need> {
        self.without_std.iter().map(|triple| Need {
            what: format!("the Rust standard library for {triple}"),
            present: false,
            fix: Some(self.by_hand(triple)),
            automatic: which::which("rustup").is_ok() || self.source_dir().join("library").is_dir(),
        })
    }

    pub(super) fn install(&mut self, allowed: bool) -> Result<()> {
        if self.without_std.is_empty() {
            return Ok(());
        }
        // Two rustups at once spoil each other's downloads.
        let _lock = super::lock_user_cache("rustup.lock", "rustup")?;
        self.look_for_std();
        let rustup = |args: [&str; 3]| {
            let call = self.choice.call(["rustup"].into_iter().chain(args));
            move || call.run().map(drop)
        };
        let all = self.by_hand(join(&self.without_std, " "));
        // One at a time, so that a target that rustup lacks doesn't keep the others from coming.
        let add = |triple: &String| {
            let what = format!("the Rust standard library for {triple}");
            super::install(&what, rustup(["target", "add", triple]), &all, allowed).err()
        };
        let failures: Vec<_> = self.without_std.iter().filter_map(add).collect();
        let source = rustup(["component", "add", "rust-src"]);
        self.look_for_std();
        let Some(failure) = failures.into_iter().next() else { return Ok(()) };
        if !self.source_dir().join("library").is_dir() {
            super::install("the standard library's source", source, "", allowed)
                .ok()
                .context(failure)?;
        }
        let triples = join(&self.without_std, ", ");
        ui::warn(format_args!(
            "no standard library is installed for {triples}; building it from source"
        ));
        Ok(())
    }
}

/// The variables that a build gets: Cargo's `[env]` with those of the process, `outer`.
pub fn cargo_variables(
    config: &Config,
    mut outer: BTreeMap<String, String>,
) -> BTreeMap<String, String> {
    for (name, own) in &config.env {
        if own.force || !outer.contains_key(name) {
            outer.insert(name.clone(), own.value.to_string_lossy().into());
        }
    }
    outer
}

/// Cargo's configuration, as a call sees it.
pub fn cargo_config(call: &Invocation) -> Result<Config> {
    cargo_config::resolve(&call.dir, &call.argv, environment().chain(call.env.clone()).collect())
}

/// The same for a user's command, which may run Cargo. Another program's `--config` is not Cargo's.
pub fn cargo_config_around(command: &Invocation) -> Result<Config> {
    let program = command.argv.first().and_then(|first| Path::new(first).file_stem());
    let argv =
        if program.is_some_and(|it| it == "cargo") { command.argv.clone() } else { Vec::new() };
    cargo_config(&Invocation { argv, ..command.clone() })
}

/// What Cargo's configuration and variables give `triple`. Where users know the target by another,
/// `named`, the flags that they wrote for that one apply.
pub fn rustflags(config: &Config, triple: &str, named: Option<&str>) -> Result<Flags> {
    let of = |triple: &str| anyhow::Ok(config.rustflags(triple)?.unwrap_or_default());
    let (own, named) = (of(triple)?, of(named.unwrap_or(triple))?);
    Ok(if named.flags.iter().all(|flag| own.flags.contains(flag)) { own } else { named })
}
