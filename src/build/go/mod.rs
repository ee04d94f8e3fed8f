//! Runs `go build` for one module and target, unless nothing that it read has changed.

pub(super) mod cgo;
mod inputs;

use anyhow::{Result, anyhow};

use super::{Built, Programs, blobs, sdk_advice};
use crate::cache::{Record, now};
use crate::config::Toolchain;
use crate::files;
use crate::plan::{GoBuild, Identity};
use crate::process::Invocation;
use crate::run::Context;
use crate::toolchain::{Choice, Toolchains, zig};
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
    if let Some(zig) =
        tools.zig.as_ref().filter(|_| build.cgo && build.platform.toolchain == Toolchain::Zig)
    {
        cgo::prepare(
            &mut call,
            go,
            zig,
            build.platform.target.os() == "darwin",
            &context.cache.dir,
        )?;
        toolchain += &format!(", zig {}", zig::VERSION);
    }

    let mut key = context
        .cache
        .key()
        .with("the command", &call.argv)?
        .with("the packages", &build.packages)?;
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
        // Go leaves a program that is up to date alone, so the folder is kept from run to run.
        let out = context.own_dir("go");
        if miss.hidden || miss.previous.as_ref().is_none_or(|previous| previous.outputs.is_empty())
        {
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
        let output = format!("-o={}{}", out.display(), std::path::MAIN_SEPARATOR);
        let compile = go_command(&["build", &format!("-p={parallel}"), &output]);
        super::zig_cache::mending(&compile, || compile.run()).map_err(|error| {
            let said = error.to_string();
            let list = go_command(&["list", "-e", "-deps", CGO_USERS]);
            let advice = || Some(format!("{said}\n{}", excluded_files_advice(&said, build, list)?));
            sdk_advice(&said, &build.platform.target)
                .or_else(advice)
                .map_or(error, |advice| anyhow!(advice))
        })?;
        let program = |name: &String| {
            let blob =
                context.cache.blob(&out.join(format!("{name}{}", build.platform.target.exe())))?;
            Ok((name.clone(), Built::new(blob, &toolchain)))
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
