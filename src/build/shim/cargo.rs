//! `crossdock __cargo`: sets up one target's environment and becomes Cargo.
//!
//! It is a process of its own because cargo-zigbuild reads and changes the working directory's and
//! the process's state.

use std::collections::BTreeMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use cargo_zigbuild::Build;
use clap::Parser;

use super::rustc::{self, Wrapper};
use super::{AR, ShimFolder, set_variable};
use crate::build::c_flags::flags_after_program;
use crate::build::toolchain::{cargo_variables, rustflags};
use crate::model::version::OsVersion;
use crate::support::cargo_config;
use crate::support::variables::environment;

const OLDEST_MACOS: &str = "MACOSX_DEPLOYMENT_TARGET";
const JEMALLOC_PAGE: &str = "JEMALLOC_SYS_WITH_LG_PAGE";
/// It changes no path. With any such flag, Cargo keeps all the others out of its files' names.
const TARGETS_FLAG: &str = "--remap-path-prefix=/crossdock=/crossdock";

/// Whether a build script that Cargo gives these flags runs for the target. The scripts of macros
/// and of other scripts' libraries get none, even where the target is the machine's own.
pub fn are_the_targets(encoded_rustflags: &str) -> bool {
    encoded_rustflags.contains(TARGETS_FLAG)
}

#[derive(Parser)]
pub struct CargoCall {
    #[arg(long)]
    pub triple: String,
    #[arg(long)]
    pub named_triple: Option<String>,
    #[arg(long)]
    pub zig: bool,
    #[arg(long)]
    pub glibc: Option<OsVersion>,
    #[arg(long)]
    pub profile: String,
    #[arg(long)]
    pub target_dir: PathBuf,
    /// The file for Cargo's JSON, where the linker can read it. The rest goes to standard output.
    #[arg(long)]
    pub messages: PathBuf,
    /// The folder for rustc's calls.
    #[arg(long)]
    pub log: PathBuf,
    /// The work folder.
    #[arg(long)]
    pub work: PathBuf,
    /// The top of the checkout.
    #[arg(long)]
    pub checkout: PathBuf,
    /// `FROM=TO`, for paths in the output.
    #[arg(long)]
    pub remap: Vec<String>,
    #[arg(long)]
    pub rustflag: Vec<String>,
    #[arg(last = true)]
    pub args: Vec<String>,
}

impl CargoCall {
    pub fn argv(&self) -> Result<Vec<String>> {
        let mut argv = vec![env::current_exe()?.display().to_string(), "__cargo".into()];
        argv.extend([format!("--triple={}", self.triple), format!("--profile={}", self.profile)]);
        argv.extend(self.named_triple.iter().map(|triple| format!("--named-triple={triple}")));
        argv.extend(self.zig.then(|| "--zig".into()));
        argv.extend(self.glibc.map(|floor| format!("--glibc={floor}")));
        argv.push(format!("--target-dir={}", self.target_dir.display()));
        argv.push(format!("--messages={}", self.messages.display()));
        argv.push(format!("--log={}", self.log.display()));
        argv.push(format!("--work={}", self.work.display()));
        argv.push(format!("--checkout={}", self.checkout.display()));
        argv.extend(self.remap.iter().map(|remap| format!("--remap={remap}")));
        argv.extend(self.rustflag.iter().map(|flag| format!("--rustflag={flag}")));
        Ok(argv.into_iter().chain(["--".into()]).chain(self.args.iter().cloned()).collect())
    }

    pub(super) fn become_cargo(self) -> Result<()> {
        let config =
            cargo_config::resolve(&env::current_dir()?, &self.args, environment().collect())?;
        // The variable replaces every other source of flags, so it starts with what they give.
        let mut flags = rustflags(&config, &self.triple, self.named_triple.as_deref())?;
        flags.flags.extend(self.rustflag.iter().cloned());
        // Rust links musl statically on most processors, and crossdock on all, unless told otherwise.
        if self.triple.contains("musl")
            && !flags.flags.iter().any(|flag| flag.contains("crt-static"))
        {
            flags.push("-Ctarget-feature=+crt-static");
        }
        flags.push(TARGETS_FLAG);
        set_variable("CARGO_ENCODED_RUSTFLAGS", flags.encode()?);
        set_variable("CARGO_BUILD_BUILD_DIR", &self.target_dir);
        self.suit_the_system(&config)?;

        let mut build =
            Build { disable_zig_linker: !self.zig, enable_zig_ar: true, ..Build::default() };
        let suffix =
            self.glibc.filter(|_| self.zig).map_or(String::new(), |floor| format!(".{floor}"));
        build.target = vec![format!("{}{suffix}", self.triple)];
        build.target_dir = Some(self.target_dir.clone());
        build.profile = Some(self.profile.clone());
        let mut cargo = {
            // cargo-zigbuild writes its wrapper scripts in place, while other builds may start.
            let wrappers =
                env::var_os("CARGO_ZIGBUILD_CACHE_DIR").map(PathBuf::from).filter(|_| self.zig);
            wrappers.iter().try_for_each(fs_err::create_dir_all)?;
            let _lock = wrappers
                .map(|dir| crate::support::files::lock(&dir.join("wrappers.lock"), "zig"))
                .transpose()?;
            build.build_command()?
        };
        self.hide_paths(&mut cargo, &config)?;
        cargo.args(&self.args).arg("--message-format=json-render-diagnostics");
        cargo.stdout(fs_err::File::create(&self.messages)?.into_file()).stderr(std::io::stdout());
        super::replace_with(cargo)
    }

    /// Sets what a build on the target's own system would find out by itself.
    fn suit_the_system(&self, config: &cargo_config2::Config) -> Result<()> {
        let variables = cargo_variables(config, environment().collect());
        let value = |name: &str| variables.get(name);
        self.adopt_named_flags(&variables);
        if let Some(bits) = page_bits(&self.triple).filter(|_| value(JEMALLOC_PAGE).is_none()) {
            set_variable(JEMALLOC_PAGE, bits);
        }
        if self.zig && self.triple.ends_with("-apple-darwin") {
            // zig's own default is far newer than rustc's, and rustc raises one that is too old.
            let mut rustc = Command::from(config.rustc());
            rustc.args(["--print=deployment-target", "--target", &self.triple]);
            rustc.envs(value(OLDEST_MACOS).map(|asked| (OLDEST_MACOS, asked)));
            if let Some((_, oldest)) =
                String::from_utf8_lossy(&rustc.output()?.stdout).split_once('=')
            {
                set_variable(OLDEST_MACOS, oldest.trim());
            }
        }
        if self.zig && self.triple.contains("-windows-") {
            let path = env::var_os("PATH").unwrap_or_default();
            let folders = [ShimFolder::of(&self.work).windows_tools()]
                .into_iter()
                .chain(env::split_paths(&path));
            set_variable("PATH", env::join_paths(folders)?);
        }
        Ok(())
    }

    /// Gives C the flags that were written for the triple by which users know the target.
    fn adopt_named_flags(&self, variables: &BTreeMap<String, String>) {
        let Some(named) = &self.named_triple else { return };
        for start in ["CFLAGS", "CXXFLAGS", "ARFLAGS", "BINDGEN_EXTRA_CLANG_ARGS"] {
            let value = |triple: &str| {
                names_for(start, triple).into_iter().find_map(|it| variables.get(&it))
            };
            if let (None, Some(flags)) = (value(&self.triple), value(named)) {
                set_variable(&format!("{start}_{}", self.triple.replace('-', "_")), flags);
            }
        }
    }

    /// The flags in a variable such as `CC="gcc -DFOO"`, whose program zig takes the place of.
    fn compilers_own_flags(&self, tool: &str, config: &cargo_config2::Config) -> Vec<String> {
        let variables = cargo_variables(config, environment().collect());
        let mut names = Vec::from_iter(self.named_triple.iter().flat_map(|it| names_for(tool, it)));
        names.extend([format!("TARGET_{tool}"), tool.to_owned()]);
        let words = names.iter().find_map(|name| variables.get(name)).map_or("", |value| value);
        flags_after_program(words).map(String::from).collect()
    }

    /// Cargo builds a crate again when its linker, its flags or its `CC` has another path. So rustc's
    /// wrapper adds the first two, and C's tools go by bare name.
    fn hide_paths(&self, cargo: &mut Command, config: &cargo_config2::Config) -> Result<()> {
        let set = |cargo: &Command, name: &str| {
            cargo.get_envs().find(|(key, _)| *key == name)?.1.map(OsString::from)
        };
        let (suffix, programs) =
            (self.triple.replace('-', "_"), ShimFolder::of(&self.work).programs());
        let mut flags =
            Vec::from_iter(self.remap.iter().map(|it| format!("--remap-path-prefix={it}")));
        let linker = format!("CARGO_TARGET_{}_LINKER", suffix.to_uppercase());
        if let Some(path) = set(cargo, &linker) {
            flags.push(format!("-Clinker={}", path.to_string_lossy()));
            // With these, cargo-zigbuild keeps that linker from build scripts, which never see it now.
            cargo.env_remove(linker).env_remove("__CARGO_TEST_CHANNEL_OVERRIDE_DO_NOT_USE_THIS");
            cargo.env_remove("CARGO_UNSTABLE_TARGET_APPLIES_TO_HOST");
            cargo.env_remove("CARGO_TARGET_APPLIES_TO_HOST");
        }
        let path = set(cargo, "PATH").or(env::var_os("PATH")).unwrap_or_default();
        let mut folders = Vec::from_iter(env::split_paths(&path).chain([programs.clone()]));
        for tool in ["CC", "CXX", "RANLIB", "AR"] {
            let name = format!("{tool}_{suffix}");
            let Some(path) = set(cargo, &name).map(PathBuf::from) else { continue };
            folders.extend(path.parent().map(Path::to_owned));
            let mut value = match (tool, path.file_name()) {
                ("AR", _) | (_, None) => OsString::from(AR),
                (_, Some(name)) => name.to_owned(),
            };
            if ["CC", "CXX"].contains(&tool) {
                self.compilers_own_flags(tool, config)
                    .iter()
                    .for_each(|flag| value.push(format!(" {flag}")));
            }
            cargo.env(name, value);
        }
        folders.dedup();
        let wrapper = Wrapper {
            triple: self.triple.clone(),
            flags,
            inner: config.build.rustc_wrapper.clone(),
            log: self.log.clone(),
            checkout: self.checkout.clone(),
            work: self.work.clone(),
        };
        cargo
            .env("PATH", env::join_paths(folders)?)
            .env(rustc::VARIABLE, serde_json::to_string(&wrapper)?);
        cargo.env(
            "RUSTC_WRAPPER",
            programs.join(rustc::NAME).with_extension(env::consts::EXE_EXTENSION),
        );
        Ok(())
    }
}

/// The two spellings of a variable of the cc crate's for one target.
fn names_for(start: &str, triple: &str) -> [String; 2] {
    [format!("{start}_{triple}"), format!("{start}_{}", triple.replace('-', "_"))]
}

/// The largest page that the target's kernels use, as a power of two, where that is over 4 kB.
/// jemalloc aborts on a larger one than it was built for.
fn page_bits(triple: &str) -> Option<&'static str> {
    let varies = ["aarch64", "powerpc64", "loongarch64", "mips"];
    match triple {
        "aarch64-apple-darwin" => Some("14"),
        _ if triple.contains("-linux-") && varies.iter().any(|cpu| triple.starts_with(cpu)) => {
            Some("16")
        }
        _ => None,
    }
}
