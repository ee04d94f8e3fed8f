//! Runs `cargo build` for one target, unless nothing that it read has changed.

mod history;
mod inputs;
mod origin;

use std::collections::BTreeMap;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use cargo_metadata::Message;

use super::shim::{self, Settings};
use super::{Built, Programs, apple, blobs, symbols};
use crate::cache::{Blob, Key, Record, Seen, now};
use crate::config::Toolchain;
use crate::digest::Digest;
use crate::plan::{CargoBuild, Identity, Platform};
use crate::process::{self, Invocation};
use crate::run::Context;
use crate::target::zig::NO_SANITIZER;
use crate::toolchain::zig::{self, Zig};
use crate::toolchain::{Choice, Rust, Toolchains, cpu};
use crate::ui;
use crate::variables::{environment, variable};
use history::{History, remove_builds, shows_damage};
use inputs::{Reported, cargo_home};

/// Variables that differ from shell to shell and that no build should read.
const VOLATILE: [&str; 4] = ["_", "OLDPWD", "PWD", "SHLVL"];

/// Where a build happens.
pub struct Site<'a> {
    pub tools: &'a Toolchains,
    /// The top of the repository, which is kept out of binaries.
    pub top: &'a Path,
    /// Builds in one lane share a target folder, so build scripts and macros compile once.
    pub lane: usize,
}

pub fn run(context: &Context, build: &CargoBuild, site: &Site) -> Result<Programs> {
    let rust = &site.tools.rust[&Choice::of(&build.call)];
    let zig = site.tools.zig.as_ref().filter(|_| build.platform.toolchain == Toolchain::Zig);
    let workspace = Digest::of(crate::files::slashed(&build.workspace)).to_string();
    let target_dir = context.cache.dir.join("cargo").join(format!("{workspace:.8}-{}", site.lane));
    let messages = context.own_dir("messages");
    let remaps = remaps(site, rust, &target_dir);
    let mut call = invocation(build, rust, zig, (&target_dir, &messages), &remaps)?;
    let settings = zig.map(|zig| {
        let mut settings = Settings::new(&call, &build.platform, zig, &context.cache.dir, remaps);
        settings.apple.cargo_messages = Some(messages.clone());
        settings
    });
    if let Some(settings) = &settings {
        settings.give_to(&mut call)?;
        let is_host = build.triple == rust.field("host");
        if is_host && !build.loads_libraries && variable(&["PKG_CONFIG"]).is_none() {
            call.env
                .entry("PKG_CONFIG".into())
                .or_insert(settings.pkg_config().display().to_string());
        }
    }

    let splitters = symbols::cargo::versions(build, rust)?;

    // Any variable can reach the output through `env!` or a build script, so if one has changed,
    // Cargo is asked. The exceptions are those that change with every commit, if nothing read them.
    let outer = environment().filter(|(name, _)| !VOLATILE.contains(&name.as_str()));
    let variables: BTreeMap<String, String> = outer.chain(call.env.clone()).collect();
    let key = |unread: &[String]| {
        let key = context.cache.key().with("the command", &call.argv)?;
        let key = key
            .with("the Rust toolchain", &rust.identity)?
            .with("the symbols", &(&build.split, &splitters))?
            .with("the Cargo workspace", &build.workspace_digest)?;
        let mut read = variables.iter().filter(|(name, _)| !unread.contains(name));
        read.try_fold(key, |key, (name, value)| key.with(format!("the variable {name}"), value))
    };
    let unread_id = format!("{} does not read", context.id);
    let unread: Vec<String> = context.cache.read(&unread_id).unwrap_or_default();
    context.cached(key(&unread)?, |_, miss| {
        let env = variables
            .iter()
            .try_fold(Key::default(), |env, (name, value)| env.with(name, value))?;
        let _slot = context.budget.slot()?;
        settings.iter().try_for_each(Settings::install)?;
        let history_id =
            format!("cargo {} {} {}", target_dir.display(), build.triple, build.profile);
        let Platform { libc, macos, toolchain, .. } = &build.platform;
        let system = Key::default().with("the system", &(libc, macos, toolchain))?;
        let history = context.cache.read::<History>(&history_id).filter(|old| old.system == system);
        // Nothing vouches for what lies there, and Cargo would take it as it is.
        if history.is_none() {
            remove_builds(&target_dir.join(&build.triple), &build.profile)?;
        }
        let mut history = history.unwrap_or_default();
        let linker = context.cache.key().with("apple_symbols", &build.platform.apple_symbols)?;
        if miss.hidden
            || history.linker != linker
            || history.has_hidden_change(&build.bins)?
            || history.depends_on_change(&env, &call.env)
        {
            history.clean(build, &target_dir)?;
        }
        context.forget_outputs(miss)?;
        history.programs.retain(|bin, _| !build.bins.contains(bin));
        (history.system, history.linker, history.env) = (system, linker, env);
        context.cache.write(&history_id, &history)?;

        let (began, mut reported) = (now(), Reported::default());
        let mut compiled = super::zig_cache::mending(&call, || {
            reported = Reported::default();
            compile(context, build, &call, &messages, &mut reported)
        });
        if compiled.as_ref().is_err_and(|error| shows_damage(&error.to_string())) {
            ui::warn("Cargo's files in the work folder are damaged; building them again");
            remove_builds(&target_dir.join(&build.triple), &build.profile)?;
            remove_builds(&target_dir, &build.profile)?;
            reported = Reported::default();
            compiled = compile(context, build, &call, &messages, &mut reported);
        }
        history.packages.extend(reported.local_packages.keys().cloned());
        history.scripts.extend(reported.local_scripts.iter().cloned());
        context.cache.write(&history_id, &history)?;
        compiled?;

        let mut toolchain = rust.version.clone();
        toolchain.extend(rust.builds_std(&build.triple).then_some(", std from source"));
        toolchain.extend(zig.map(|_| format!(", zig {}", zig::VERSION)));
        toolchain.extend(splitters.iter().map(|tool| format!(", {tool}")));
        let cpu = cpu::of_cargo(build, rust)?;
        let program = |bin: &String| {
            let path = reported
                .executables
                .get(bin)
                .with_context(|| format!("cargo made no program named `{bin}`"))?;
            let made = context.cache.blob(path)?;
            history.programs.insert(bin.clone(), Seen::written(&made)?);
            let (blob, symbols) = match build.split.get(bin) {
                Some(file) => {
                    let dir = context.own_dir("programs");
                    let (blob, symbols) = symbols::cargo::split(build, rust, path, file, &dir)?;
                    (blob, Some(symbols))
                }
                None => (keep(context, &made)?, None),
            };
            Ok((bin.clone(), Built { symbols, cpu: cpu.clone(), ..Built::new(blob, &toolchain) }))
        };
        let programs: Programs = build.bins.iter().map(program).collect::<Result<_>>()?;
        let unread = reported.unread(&Identity::VARIABLES, &target_dir, &build.triple);
        context.cache.write(&unread_id, &unread)?;
        let record = Record::new(key(&unread)?, &programs)?.wrote(blobs(&programs))?;
        let record = reported.inputs(build).record(record, began, &context.cache.dir)?;
        history.note_inputs(&record);
        context.cache.write(&history_id, &history)?;
        Ok(record)
    })
}

/// A copy of a program that is this step's alone. In Cargo's folder, another step may clean it
/// away, or overwrite it with the same bin built with other features.
fn keep(context: &Context, made: &Blob) -> Result<Blob> {
    let name = made.path.file_name().context("cargo named no file")?;
    let path = context.own_dir("programs").join(name);
    if !context.cache.blob(&path).is_ok_and(|kept| kept.digest == made.digest) {
        crate::files::write_with(&path, |out| made.copy_to(out))?;
    }
    Ok(Blob { path, ..made.clone() })
}

/// This machine's folders, and what programs call them.
fn remaps(site: &Site, rust: &Rust, target_dir: &Path) -> BTreeMap<PathBuf, String> {
    let mut remaps = BTreeMap::from([
        (site.top.to_owned(), ".".to_owned()),
        (rust.source_dir(), format!("/rustc/{}", rust.field("commit-hash"))),
        (target_dir.to_owned(), "/target".to_owned()),
    ]);
    remaps.extend(cargo_home().map(|home| (home, "/cargo".to_owned())));
    remaps
}

fn invocation(
    build: &CargoBuild,
    rust: &Rust,
    zig: Option<&Zig>,
    (target_dir, messages): (&Path, &Path),
    remaps: &BTreeMap<PathBuf, String>,
) -> Result<Invocation> {
    let mut rustflags = build.rustflags.clone();
    match build.platform.target.os() {
        "windows" if build.platform.is_msvc() => rustflags.push("-Clink-arg=/Brepro".into()),
        "windows" if zig.is_none() => rustflags.push("-Clink-arg=-Wl,--no-insert-timestamp".into()),
        _ => {}
    }
    if zig.is_some() && build.platform.target.arch() != "wasm" {
        rustflags.insert(0, format!("-Clink-arg={NO_SANITIZER}"));
    }
    // A standard library from source comes without musl's start files, so zig must add its own.
    if rust.builds_std(&build.triple) && build.platform.libc == crate::plan::Libc::Musl {
        rustflags.push("-Clink-self-contained=no".into());
    }
    let options = shim::CargoCall {
        triple: build.triple.clone(),
        named_triple: build.platform.named_triple.clone().filter(|named| *named != build.triple),
        zig: zig.is_some(),
        glibc: match build.platform.libc {
            crate::plan::Libc::Glibc(floor) => Some(floor),
            _ => None,
        },
        profile: build.profile.clone(),
        target_dir: target_dir.to_owned(),
        messages: messages.to_owned(),
        remap: shim::remap_flags(remaps),
        rustflag: rustflags,
        args: build
            .call
            .argv
            .iter()
            .cloned()
            .chain(build.bins.iter().map(|bin| format!("--bin={bin}")))
            .collect(),
    };
    let mut call = Invocation { argv: options.argv()?, ..build.call.clone() };
    if rust.builds_std(&build.triple) {
        call.argv.push("-Zbuild-std=std,panic_abort".into());
        call.env.insert("RUSTC_BOOTSTRAP".into(), "1".into());
    }
    call.env.extend(zig.map(Zig::env).unwrap_or_default());
    Ok(call)
}

fn compile(
    context: &Context,
    build: &CargoBuild,
    call: &Invocation,
    messages: &Path,
    reported: &mut Reported,
) -> Result<()> {
    let mut command = call.command()?;
    command.env("CARGO_TERM_COLOR", "never");
    context.budget.share_with(&mut command);
    crate::files::write(messages, "")?;
    let finished = process::run(command, call.timeout, &mut |line| {
        let (verb, rest) = line.trim_start().split_once(' ').unwrap_or_default();
        if verb == "Compiling" {
            context.detail(rest.split(' ').next().unwrap_or_default());
        }
        ["Compiling", "Downloaded", "Downloading", "Blocking", "Waiting"].contains(&verb)
    })?;
    for message in Message::parse_stream(BufReader::new(fs_err::File::open(messages)?)) {
        reported.add(message?);
    }
    call.check_as("cargo", finished).map(drop).map_err(|error| {
        let origin = |package: &str| origin::of(package, build);
        apple::advice(&error.to_string(), &build.platform.target, origin).unwrap_or(error)
    })
}
