//! The settings, the key and the commands of one Go build.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::cgo;
use crate::build::environment::{C, Environment, GO, is_for_access, overlook_own_files};
use crate::build::toolchain::{Go, ToolchainChoice, Toolchains, zig};
use crate::build::tools;
use crate::engine::cache::Key;
use crate::engine::run::Context;
use crate::model::config::Toolchain;
use crate::plan::{GoBuild, Identity};
use crate::support::digest::Digest;
use crate::support::process::Invocation;

pub struct GoRun<'a> {
    pub context: &'a Context<'a>,
    pub build: &'a GoBuild,
    pub go: &'a Go,
    pub call: Invocation,
    /// The shell's variables, under those of `call`.
    pub environment: BTreeMap<String, String>,
    pub toolchain: String,
    /// Of what decides C's output and is not in Go's own key; none without cgo.
    pub c_toolchain: Option<Digest>,
    /// The folders of modules and of compilers.
    pub pinned: Vec<PathBuf>,
    /// This call's share of the job budget.
    parallel: usize,
}

impl<'a> GoRun<'a> {
    pub fn new(
        context: &'a Context,
        build: &'a GoBuild,
        tools: &'a Toolchains,
        parallel: usize,
    ) -> Result<(Self, Key)> {
        let cache = context.cache;
        let go = &tools.go[&ToolchainChoice::of(&build.call)];
        let mut call = build.call.clone();
        let mut toolchain = go.version.clone();
        // Go code can't read variables as it is built, so only those of Go and of C count.
        let environment = Environment::new(&call, if build.cgo { &[GO, C] } else { &[GO] });
        call.withheld = environment.withheld(&BTreeSet::new());
        let is_setting =
            |name: &&String| !is_for_access(name) && !Identity::VARIABLES.contains(&name.as_str());
        let given = call.env.iter().filter(|(name, _)| is_setting(name));
        let is_go_s = |name: &&String| is_setting(name) && (build.cgo || name.starts_with("GO"));
        let settings = Vec::from_iter(go.settings.iter().filter(|(name, _)| is_go_s(name)));
        let key = cache.key().with("the command", &(&call.argv, &call.dir))?;
        let key = key.with("the Go toolchain", &(settings, tools::script(cache, &call, "go")))?;
        let key =
            key.with("the symbols", &build.with_symbols)?.with("`cgo`", &build.is_cgo_chosen)?;
        let key = key.with("the stamps", &build.stamps)?;
        let mut key = key.with_variables(environment.settings.iter().chain(given))?;

        let zig =
            tools.zig.as_ref().filter(|_| build.cgo && build.platform.toolchain == Toolchain::Zig);
        // The entry's `env` may name another C compiler.
        if zig.is_some() && !call.env.contains_key("CC") {
            toolchain += &format!(", zig {}", zig::VERSION);
        }
        let c_toolchain = build.cgo.then(|| {
            cgo::prepare(
                &mut call,
                (build, &environment),
                (go, zig, tools.sysroot(&build.platform)),
                context,
            )
        });
        let c_toolchain = c_toolchain.transpose()?;
        let platform = &build.platform;
        key = key.with("the C toolchain", &(c_toolchain, platform, &platform.apple_symbols))?;
        // Go 1.22 and 1.23 write a GNU build id only when asked, and later ones by themselves.
        if platform.target.os() == "linux"
            && ["go1.22", "go1.23"].iter().any(|it| go.version.starts_with(it))
        {
            for arg in &mut call.argv {
                *arg = arg.replacen("-ldflags=", "-ldflags=-B gobuildid ", 1);
            }
        }
        // Go's index of a folder's files goes by their times.
        let debug = environment.all.get("GODEBUG").map_or(String::new(), |own| format!("{own},"));
        call.env.insert("GODEBUG".into(), debug + "goindex=0");
        overlook_own_files(&mut call, context);
        let folders = ["GOMODCACHE", "GOROOT"].map(|name| PathBuf::from(go.setting(name)));
        let mut pinned = Vec::from_iter(folders.into_iter().filter(|dir| dir.is_absolute()));
        pinned.extend(platform.sdk.clone());
        pinned.extend(zig.map(|zig| zig.home()));
        pinned.extend(zig.and_then(|zig| zig.home().canonicalize().ok()));
        let environment = environment.all.into_iter().chain(call.env.clone()).collect();
        let run = Self {
            context,
            build,
            go,
            call,
            environment,
            toolchain,
            c_toolchain,
            pinned,
            parallel,
        };
        Ok((run, key))
    }

    pub fn command(&self, start: &[&str], programs: &[&String]) -> Invocation {
        let words = ["go"].iter().chain(start).map(|word| (*word).to_owned());
        let packages = programs.iter().map(|name| self.build.packages[*name].clone());
        let argv = words.chain(self.call.argv.iter().cloned()).chain(packages);
        Invocation { argv: argv.collect(), ..self.call.clone() }
    }

    /// `more` is added to the linker's flags.
    pub fn build_into(&self, dir: &Path, programs: &[&String], more: &str) -> Result<Invocation> {
        fs_err::create_dir_all(dir)?;
        let output = format!("-o={}{}", dir.display(), std::path::MAIN_SEPARATOR);
        let mut build =
            self.command(&["build", &format!("-p={}", self.parallel), &output], programs);
        build
            .argv
            .iter_mut()
            .filter(|arg| arg.starts_with("-ldflags="))
            .for_each(|arg| *arg += more);
        Ok(build)
    }

    pub fn file(&self, dir: &Path, name: &str) -> PathBuf {
        dir.join(format!(
            "{name}{}",
            if self.build.platform.target.os() == "windows" { ".exe" } else { "" }
        ))
    }
}
