//! The commands that run Cargo for one target, and what they tell the linker.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::setup::{Setup, cargo_home};
use crate::build::environment::overlook_own_files;
use crate::build::go_cache;
use crate::build::shim::{self, ShimSettings};
use crate::engine::run::Context;
use crate::model::target::zig::NO_SANITIZER;
use crate::support::files;
use crate::support::process::{self, Invocation};
use crate::support::variables::variable;
use crate::support::watch::FileWatch;

/// Cargo gives these to each build script and each rustc, the first to all of them.
const JOB_VARIABLES: [&str; 4] =
    ["CARGO_MANIFEST_DIR", "CARGO_CRATE_NAME", "OUT_DIR", "CARGO_ENCODED_RUSTFLAGS"];

pub struct Call {
    pub call: Invocation,
    pub target_dir: PathBuf,
    /// The file that Cargo prints its JSON to.
    pub messages: PathBuf,
    /// The folder of rustc's calls.
    pub log: PathBuf,
    pub watch: Option<FileWatch>,
}

impl Call {
    pub fn new<'b>(
        context: &Context,
        setup: &Setup,
        bins: impl Iterator<Item = &'b String>,
    ) -> Result<Self> {
        let Setup { build, rust, zig, .. } = *setup;
        let messages = context.scratch().join("messages");
        let log = context.scratch().join("log");
        let remaps = remaps(context, setup);
        let mut call = invocation(context, setup, (&messages, &log), &remaps)?;
        call.argv.extend(bins.map(|bin| format!("--bin={bin}")));
        setup.sysroot.iter().try_for_each(|it| it.unpack())?;
        let mut skipped = setup.pinned.clone();
        if let Some(zig) = zig {
            let platform = (&build.platform, setup.sysroot);
            let work = &context.cache.dir;
            let mut settings = ShimSettings::new(&mut call, platform, zig, work, remaps);
            settings.apple.cargo_messages = Some(messages.clone());
            settings.give_to(&mut call)?;
            call.env.extend(zig.env(&context.scratch()));
            let is_host = build.triple == rust.field("host");
            if is_host && !build.loads_libraries && variable(&["PKG_CONFIG"]).is_none() {
                call.env.entry("PKG_CONFIG".into()).or_insert(shim::PKG_CONFIG.into());
            }
            // Either may be a link.
            let folders = [zig.home(), zig.runtimes()];
            skipped.extend(folders.iter().filter_map(|dir| dir.canonicalize().ok()));
            skipped.extend(folders);
        }
        overlook_own_files(&mut call, context);
        go_cache::give_empty(&mut call, context.checkout, &context.scratch());
        // What rustup and Cargo keep there says how to fetch, or is in the key already.
        let rustup_home =
            rust.sysroot.ancestors().nth(2).filter(|it| it.join("toolchains").is_dir());
        skipped.extend(rustup_home.map(Path::to_owned));
        let configurations = ["config", "config.toml"].into_iter();
        skipped.extend(configurations.filter_map(|name| Some(cargo_home()?.join(name))));
        skipped.extend(build.platform.sdk.clone());
        let mut watch = context.cache.places.watch(context.scratch().join("watch"), skipped);
        watch.job_variables = JOB_VARIABLES.map(String::from).to_vec();
        Ok(Self { call, target_dir: setup.target_dir.clone(), messages, log, watch: Some(watch) })
    }

    pub fn run(&self, context: &Context) -> Result<()> {
        files::reset_dir(&context.scratch())?;
        fs_err::create_dir(&self.log)?;
        files::write(&self.messages, "")?;
        let mut command = self.call.command()?;
        if let Some(watch) = &self.watch {
            command = watch.around(command)?;
        }
        command.env("CARGO_TERM_COLOR", "never");
        context.budget.share_with(&mut command);
        let is_progress = |line: &str| {
            let verb = line.split_whitespace().next().unwrap_or_default();
            ["Compiling", "Downloaded", "Downloading", "Updating", "Blocking", "Waiting"]
                .contains(&verb)
        };
        let mut finished = process::run(command, self.call.timeout, &mut |line| {
            let (verb, rest) = line.trim_start().split_once(' ').unwrap_or_default();
            if verb == "Compiling" {
                context.detail(rest.split(' ').next().unwrap_or_default());
            }
            is_progress(line)
        })?;
        // Before it becomes Cargo, crossdock reports its own waits on standard error.
        finished.output =
            finished.output.split_inclusive('\n').filter(|line| !is_progress(line)).collect();
        self.call.check_as("cargo", finished).map(drop)
    }
}

/// Has Cargo remove what it has made of these packages, for the target and for the build itself.
pub fn clean(setup: &Setup, packages: &BTreeSet<String>) -> Result<()> {
    const ABOUT_THE_PROJECT: [&str; 5] =
        ["--config", "--locked", "--frozen", "--offline", "--manifest-path"];
    let build = setup.build;
    let folder = setup.target_dir.display().to_string();
    let mut argv = vec!["cargo".to_owned(), "clean".into(), format!("--target-dir={folder}")];
    argv.extend([format!("--target={}", build.triple), format!("--profile={}", build.profile)]);
    argv.extend(packages.iter().map(|name| format!("--package={name}")));
    // A word that is no flag is the value of the flag before it.
    let mut is_wanted = false;
    for arg in &build.call.argv {
        if arg.starts_with('-') {
            is_wanted = ABOUT_THE_PROJECT.iter().any(|flag| arg.starts_with(flag));
        }
        if is_wanted {
            argv.push(arg.clone());
        }
    }
    let mut call = Invocation { argv, ..build.call.clone() };
    call.env.insert("CARGO_BUILD_BUILD_DIR".into(), folder);
    call.run().map(drop)
}

/// This machine's folders, and what programs call them.
fn remaps(context: &Context, Setup { rust, target_dir, .. }: &Setup) -> BTreeMap<PathBuf, String> {
    let mut remaps = BTreeMap::from([
        (context.cache.places.top.clone(), ".".to_owned()),
        (rust.source_dir(), format!("/rustc/{}", rust.field("commit-hash"))),
        (target_dir.to_owned(), "/target".to_owned()),
    ]);
    remaps.extend(cargo_home().map(|home| (home, "/cargo".to_owned())));
    remaps
}

fn invocation(
    context: &Context,
    setup: &Setup,
    (messages, log): (&Path, &Path),
    remaps: &BTreeMap<PathBuf, String>,
) -> Result<Invocation> {
    let Setup { build, rust, zig, .. } = *setup;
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
        target_dir: setup.target_dir.clone(),
        log: log.to_owned(),
        work: context.cache.dir.clone(),
        checkout: context.cache.places.top.clone(),
        messages: messages.to_owned(),
        remap: shim::remap_flags(remaps),
        rustflag: rustflags,
        args: build.call.argv.clone(),
    };
    let mut call = Invocation { argv: options.argv()?, ..build.call.clone() };
    if rust.builds_std(&build.triple) {
        call.argv.push("-Zbuild-std=std,panic_abort".into());
        call.env.insert("RUSTC_BOOTSTRAP".into(), "1".into());
    }
    Ok(call)
}
