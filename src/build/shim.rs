//! What crossdock's executable does when it is run as a part of a Cargo build.
//!
//! As `crossdock __cargo` it sets up one target's environment and becomes Cargo. That is a process
//! of its own because cargo-zigbuild reads and changes the working directory's and the process's
//! state. As `crossdock zig cc`, `ar`, `lib` and `dlltool` it is the linker and C tools of that build.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use cargo_zigbuild::{Build, Zig};
use clap::Parser;

use crate::target::zig::AVX_512;
use crate::toolchain::zig::FIXED_TIME;
use crate::variables::variable;
use crate::version::OsVersion;

/// Names a folder of stand-ins for Apple's libraries.
pub const STUBS_VARIABLE: &str = "CROSSDOCK_APPLE_STUBS";
const REMAP_VARIABLE: &str = "CROSSDOCK_REMAP";

#[derive(Parser)]
pub struct CargoCall {
    #[arg(long)]
    pub triple: String,
    #[arg(long)]
    pub zig: bool,
    #[arg(long)]
    pub glibc: Option<OsVersion>,
    #[arg(long)]
    pub profile: String,
    #[arg(long)]
    pub target_dir: PathBuf,
    /// `FROM=TO`, for paths in the output.
    #[arg(long)]
    pub remap: Vec<String>,
    #[arg(long)]
    pub rustflag: Vec<String>,
    #[arg(last = true)]
    pub args: Vec<String>,
}

#[derive(Parser)]
struct ZigCall {
    #[command(subcommand)]
    tool: Zig,
}

/// Does the shim's work if this process is one. Call it before any thread starts.
pub fn intercept() -> Option<Result<()>> {
    let mut words = env::args_os().map(|word| word.to_string_lossy().into_owned());
    let program = Path::new(&words.next()?).file_stem()?.to_string_lossy().to_lowercase();
    let args: Vec<String> = words.collect();
    Some(match (program.as_str(), args.first().map(String::as_str)) {
        (crate::plan::APPLE_CC, _) => super::go::cgo::be_compiler(&args),
        ("ar", _) => zig(Zig::Ar { args }),
        ("lib", _) => zig(Zig::Lib { args }),
        (name, _) if name.ends_with("dlltool") => zig(Zig::Dlltool { args }),
        ("install_name_tool", _) => cargo_zigbuild::macos::install_name_tool::execute(args),
        (_, Some("zig")) => zig(ZigCall::parse_from(args).tool),
        (_, Some("__cargo")) => CargoCall::parse_from(args).become_cargo(),
        _ => return None,
    })
}

fn set_variable(name: &str, value: &str) {
    // SAFETY: `intercept` runs before any other thread exists.
    unsafe { env::set_var(name, value) };
}

fn zig(mut tool: Zig) -> Result<()> {
    set_variable("SOURCE_DATE_EPOCH", FIXED_TIME);
    let (Zig::Cc { args } | Zig::Cxx { args }) = &mut tool else { return tool.execute() };
    if args.iter().any(|arg| arg == "-c") {
        let remaps = env::var(REMAP_VARIABLE).unwrap_or_default();
        args.extend(remaps.lines().map(|remap| format!("-ffile-prefix-map={remap}")));
        if args.windows(2).any(|pair| pair[0] == "-target" && pair[1].starts_with("x86_64-")) {
            args.insert(0, AVX_512.into());
        }
    } else if let Ok(stubs) = env::var(STUBS_VARIABLE)
        // On a Mac, rustc finds the SDK and names it here.
        && variable(&["SDKROOT"]).is_none()
        && args.iter().any(|arg| arg == "-lobjc" || arg.starts_with('@'))
    {
        args.extend([format!("-L{stubs}"), format!("-F{stubs}")]);
    }
    tool.execute()
}

impl CargoCall {
    pub fn argv(&self) -> Result<Vec<String>> {
        let mut argv = vec![env::current_exe()?.display().to_string(), "__cargo".into()];
        argv.extend([format!("--triple={}", self.triple), format!("--profile={}", self.profile)]);
        argv.extend(self.zig.then(|| "--zig".into()));
        argv.extend(self.glibc.map(|floor| format!("--glibc={floor}")));
        argv.push(format!("--target-dir={}", self.target_dir.display()));
        argv.extend(self.remap.iter().map(|remap| format!("--remap={remap}")));
        argv.extend(self.rustflag.iter().map(|flag| format!("--rustflag={flag}")));
        Ok(argv.into_iter().chain(["--".into()]).chain(self.args.iter().cloned()).collect())
    }

    fn become_cargo(self) -> Result<()> {
        // The variable replaces every other source of flags, so it starts with what they give.
        let mut flags =
            cargo_config2::Config::load()?.rustflags(&*self.triple)?.unwrap_or_default();
        flags.flags.extend(self.rustflag.iter().cloned());
        // Rust links musl statically on most processors, and crossdock on all, unless told otherwise.
        if self.triple.contains("musl")
            && !flags.flags.iter().any(|flag| flag.contains("crt-static"))
        {
            flags.push("-Ctarget-feature=+crt-static");
        }
        flags.flags.extend(self.remap.iter().map(|remap| format!("--remap-path-prefix={remap}")));
        set_variable("CARGO_ENCODED_RUSTFLAGS", &flags.encode()?);
        set_variable(REMAP_VARIABLE, &self.remap.join("\n"));
        set_variable("CARGO_BUILD_BUILD_DIR", &self.target_dir.display().to_string());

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
                .map(|dir| crate::files::lock(&dir.join("wrappers.lock"), "zig"))
                .transpose()?;
            build.build_command()?
        };
        self.keep_host_linker(&mut cargo, flags)?;
        cargo.args(&self.args);
        #[cfg(unix)]
        return Err(std::os::unix::process::CommandExt::exec(&mut cargo).into());
        #[cfg(not(unix))]
        std::process::exit(cargo.status()?.code().unwrap_or(1));
    }

    /// When the target is the host, cargo-zigbuild keeps zig away from build scripts with an
    /// unstable setting that makes Cargo compile them all again. A flag does the same for free.
    fn keep_host_linker(&self, cargo: &mut Command, mut flags: cargo_config2::Flags) -> Result<()> {
        let set = |name: &str| {
            cargo.get_envs().find(|(key, _)| *key == name).and_then(|(_, value)| value)
        };
        let variable =
            format!("CARGO_TARGET_{}_LINKER", self.triple.replace('-', "_").to_uppercase());
        let Some(linker) = set("CARGO_TARGET_APPLIES_TO_HOST").and(set(&variable)) else {
            return Ok(());
        };
        flags.push(format!("-Clinker={}", linker.to_string_lossy()));
        cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.encode()?).env_remove(variable);
        cargo.env_remove("__CARGO_TEST_CHANNEL_OVERRIDE_DO_NOT_USE_THIS");
        cargo
            .env_remove("CARGO_UNSTABLE_TARGET_APPLIES_TO_HOST")
            .env_remove("CARGO_TARGET_APPLIES_TO_HOST");
        Ok(())
    }
}
