//! Runs `go build` for one module and target, unless nothing that it read has changed.

mod cgo;
mod inputs;

use std::path::Path;

use anyhow::{Result, anyhow};

use super::{Built, Programs, apple, blobs, symbols};
use crate::cache::{Record, now};
use crate::config::Toolchain;
use crate::files;
use crate::plan::{GoBuild, Identity};
use crate::process::Invocation;
use crate::run::Context;
use crate::toolchain::{Choice, Toolchains, cpu, zig};
use crate::variables::environment;

/// Makes `go list` print the packages that import "C".
const CGO_USERS: &str = "-f={{if and .CgoFiles (not .Standard)}}{{.ImportPath}}{{end}}";

/// `parallel` is this call's share of the job budget.
pub fn run(
    context: &Context,
    build: &GoBuild,
    tools: &Toolchains,
    parallel: usize,
) -> Result<Programs> {
    let go = &tools.go[&Choice::of(&build.call)];
    let (mut call, mut toolchain) = (build.call.clone(), go.version.clone());
    let zig =
        tools.zig.as_ref().filter(|_| build.cgo && build.platform.toolchain == Toolchain::Zig);
    let settings =
        zig.map(|zig| cgo::prepare(&mut call, build, (go, zig), &context.cache.dir)).transpose()?;
    toolchain.extend(zig.map(|_| format!(", zig {}", zig::VERSION)));
    // Go 1.22 and 1.23 write a GNU build id only when asked, and later ones by themselves.
    if build.platform.target.os() == "linux"
        && ["go1.22", "go1.23"].iter().any(|it| go.version.starts_with(it))
    {
        call.argv
            .iter_mut()
            .for_each(|arg| *arg = arg.replacen("-ldflags=", "-ldflags=-B gobuildid ", 1));
    }

    let mut key = context
        .cache
        .key()
        .with("the command", &call.argv)?
        .with("the packages", &build.packages)?
        .with("the symbols", &build.with_symbols)?;
    key = key.with("the Go toolchain", &(&toolchain, &go.settings))?;
    // Go code can't read variables at build time, so only Go's own count.
    let is_gos = |name: &str| {
        name.starts_with("GO")
            || name.starts_with("CGO_")
            || name.starts_with("PKG_CONFIG")
            || ["CC", "CXX", "SDKROOT"].contains(&name)
    };
    let ours = call
        .env
        .clone()
        .into_iter()
        .filter(|(name, _)| !Identity::VARIABLES.contains(&name.as_str()));
    for (name, value) in environment().filter(|(name, _)| is_gos(name)).chain(ours) {
        key = key.with(format!("the variable {name}"), &value)?;
    }
    context.cached(key, |key, miss| {
        let _slot = context.budget.slot()?;
        settings.iter().try_for_each(|settings| settings.install())?;
        // Go leaves a program that is up to date alone, so the folder is kept from run to run. But
        // it knows nothing of what crossdock tells the C linker.
        let out = context.own_dir("go");
        let is_unfinished =
            miss.previous.as_ref().is_none_or(|previous| previous.outputs.is_empty());
        if miss.hidden || is_unfinished || settings.is_some() {
            files::reset_dir(&out)?;
        }
        context.forget_outputs(miss)?;
        let go_command = |start: &[&str]| {
            let words = ["go"].iter().chain(start).map(|word| (*word).to_owned());
            let argv =
                words.chain(call.argv.iter().cloned()).chain(build.packages.values().cloned());
            Invocation { argv: argv.collect(), ..call.clone() }
        };
        let began = now();
        let build_into = |dir: &Path| {
            let output = format!("-o={}{}", dir.display(), std::path::MAIN_SEPARATOR);
            go_command(&["build", &format!("-p={parallel}"), &output])
        };
        let compile = build_into(&out);
        super::zig_cache::mending(&compile, || compile.run()).map_err(|error| {
            let said = error.to_string();
            let list = go_command(&["list", "-e", "-deps", CGO_USERS]);
            let advice = || Some(anyhow!("{said}\n{}", excluded_files_advice(&said, build, list)?));
            apple::advice(&said, &build.platform.target, |_| None).or_else(advice).unwrap_or(error)
        })?;
        let twins = context.own_dir("go-symbols");
        if let Some(flags) = &build.with_symbols {
            files::reset_dir(&twins)?;
            let mut link = build_into(&twins);
            link.argv
                .iter_mut()
                .filter(|arg| arg.starts_with("-ldflags="))
                .for_each(|arg| *arg += flags);
            link.run()?;
        }
        let cpu = cpu::of_go(build, go)?;
        let program = |name: &String| {
            let file = if build.platform.target.os() == "windows" {
                format!("{name}.exe")
            } else {
                name.clone()
            };
            let (path, twin) = (out.join(&file), twins.join(&file));
            let symbols =
                build.with_symbols.as_ref().map(|_| symbols::go::keep(&path, &twin)).transpose()?;
            let built = Built::new(context.cache.blob(&path)?, &toolchain);
            Ok((name.clone(), Built { symbols, cpu: cpu.clone(), ..built }))
        };
        let programs: Programs = build.packages.keys().map(program).collect::<Result<_>>()?;
        let record = Record::new(key, &programs)?.wrote(blobs(&programs))?;
        let inputs = inputs::read(&go_command(&["list", "-deps", inputs::FIELDS]), go)?;
        inputs.record(record, began, &context.cache.dir)
    })
}

/// Go passes over the files that need cgo or another target, and then says only what they lack.
fn excluded_files_advice(said: &str, build: &GoBuild, mut list: Invocation) -> Option<String> {
    list.env.insert("CGO_ENABLED".into(), "1".into());
    let users = if build.cgo { String::new() } else { list.read().ok()? };
    let is_blamed = |package: &&str| said.split([' ', ':', '\n']).any(|word| word == *package);
    if let Some(package) = users.lines().filter(|line| !line.is_empty()).find(is_blamed) {
        return Some(format!("{package} calls C; add `cgo: true` to the entry in `binaries`"));
    }
    let target = &build.platform.serves;
    said.contains("build constraints exclude all Go files").then(|| {
        format!(
            "add the `tags` that it needs, or `absent: [{target}]` if it is not for that target"
        )
    })
}
