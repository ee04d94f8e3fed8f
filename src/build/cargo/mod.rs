//! Runs `cargo build` for one target, unless nothing that it read has changed.

mod call;
mod history;
mod inputs;
mod origin;

use std::collections::BTreeMap;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context as _, Result};
use cargo_metadata::Message;

use super::shim::Settings;
use super::{Built, Programs, apple, blobs, symbols};
use crate::cache::{Blob, Key, Record, Seen, now};
use crate::config::Toolchain;
use crate::digest::Digest;
use crate::plan::{CargoBuild, Identity, Platform};
use crate::process::{self, Invocation};
use crate::run::Context;
use crate::toolchain::{Choice, Toolchains, cpu, zig};
use crate::ui;
use crate::variables::environment;
use call::Call;
use history::{History, remove_builds, shows_damage};
use inputs::Reported;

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
    let Call { call, settings, messages } =
        call::prepare(context, build, site, (rust, zig), &target_dir)?;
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
        let system = context.cache.key().with("the system", &(libc, macos, toolchain))?;
        let history = context.cache.read::<History>(&history_id).filter(|old| old.system == system);
        // Nothing vouches for what lies there, and Cargo would take it as it is.
        if history.is_none() {
            remove_builds(&target_dir.join(&build.triple), &build.profile)?;
        }
        let mut history = history.unwrap_or_default();
        let imports = &build.platform.apple_symbols;
        if miss.hidden
            || history.imports != *imports
            || history.has_hidden_change(&build.bins)?
            || history.depends_on_change(&env, &call.env)
        {
            history.clean(build, &target_dir)?;
        }
        context.forget_outputs(miss)?;
        history.programs.retain(|bin, _| !build.bins.contains(bin));
        (history.system, history.imports, history.env) = (system, imports.clone(), env);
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
    let is_progress = |line: &str| {
        let verb = line.split_whitespace().next().unwrap_or_default();
        ["Compiling", "Downloaded", "Downloading", "Blocking", "Waiting"].contains(&verb)
    };
    let mut finished = process::run(command, call.timeout, &mut |line| {
        let (verb, rest) = line.trim_start().split_once(' ').unwrap_or_default();
        if verb == "Compiling" {
            context.detail(rest.split(' ').next().unwrap_or_default());
        }
        is_progress(line)
    })?;
    // Before it becomes Cargo, crossdock reports its own waits on standard error.
    finished.output =
        finished.output.split_inclusive('\n').filter(|line| !is_progress(line)).collect();
    for message in Message::parse_stream(BufReader::new(fs_err::File::open(messages)?)) {
        reported.add(message?);
    }
    call.check_as("cargo", finished).map(drop).map_err(|error| {
        let origin = |package: &str| origin::of(package, build);
        apple::advice(&error.to_string(), &build.platform.target, origin).unwrap_or(error)
    })
}
