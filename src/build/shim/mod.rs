//! What crossdock's executable does when it is run as a part of a build.
//!
//! As `crossdock __cargo` it sets up one target's environment and becomes Cargo. Under the other
//! names here it is the C compiler, the linker and the tools that Cargo's and Go's builds call.

mod cargo;
mod cc;
mod gcc_flags;
mod libraries;
mod pkg_config;
mod processor_flags;
mod response;
mod rustc;
mod sysroot;
mod windres;

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use cargo_zigbuild::Zig;
use clap::Parser;
use serde::{Deserialize, Serialize};

pub use cargo::{CargoCall, are_the_targets};
pub use cc::LACKS_LIBSTDCXX;
pub use pkg_config::NAME as PKG_CONFIG;
pub use rustc::Compilation;
pub use sysroot::names_system_folder;

use super::apple::{self, link::Evidence};
use crate::build::toolchain::zig::{self, FIXED_TIME};
use crate::debian::Sysroot;
use crate::plan::{CGO_CC, Platform};
use crate::support::digest::Digest;
use crate::support::files;
use crate::support::process::{Invocation, locked};
use crate::support::variables::variable;
use crate::support::watch;

const SETTINGS_VARIABLE: &str = "CROSSDOCK_CC";

/// zig's `ar`, under a name that hides no other.
const AR: &str = "crossdock-ar";

/// The names under which crates look for MinGW's and LLVM's tools.
const WINDOWS_PREFIXES: [&str; 4] =
    ["llvm-", "x86_64-w64-mingw32-", "i686-w64-mingw32-", "aarch64-w64-mingw32-"];

/// What a build tells the C compiler and linker that it starts.
#[derive(Serialize, Deserialize)]
pub struct ShimSettings {
    tools: ShimFolder,
    /// `FROM=TO`, for paths in the output. Where two match, the later counts.
    remaps: Vec<String>,
    /// The one that release.yaml chooses, which then stands in for `-march=native`.
    processor: Option<String>,
    pub apple: Evidence,
    libraries: Option<sysroot::LibraryFolders>,
}

impl ShimSettings {
    /// `work` is the work folder, and `remaps` the build's own.
    pub fn new(
        call: &mut Invocation,
        (platform, sysroot): (&Platform, Option<&Sysroot>),
        zig: &zig::Zig,
        work: &Path,
        mut remaps: BTreeMap<PathBuf, String>,
    ) -> Self {
        let tools = ShimFolder::of(work);
        remaps.extend([(tools.0.clone(), "/crossdock".into()), (zig.home(), "/zig".into())]);
        remaps.extend(sysroot.map(|it| (it.dir.clone(), "/debian".into())));
        Self {
            tools,
            libraries: sysroot.map(|it| sysroot::LibraryFolders::new(it, platform, call)),
            remaps: remap_flags(&remaps),
            processor: chosen_processor(call),
            apple: Evidence { written: platform.apple_symbols.clone(), ..Evidence::default() },
        }
    }

    pub fn give_to(&self, call: &mut Invocation) -> Result<()> {
        call.env.insert(SETTINGS_VARIABLE.into(), serde_json::to_string(self)?);
        Ok(())
    }

    fn given() -> Result<Option<Self>> {
        Ok(variable(&[SETTINGS_VARIABLE]).map(|json| serde_json::from_str(&json)).transpose()?)
    }
}

/// The processor in a build's own variables for C, or `native` if it asks rustc for that.
fn chosen_processor(call: &Invocation) -> Option<String> {
    let words =
        Vec::from_iter(call.argv.iter().chain(call.env.values()).flat_map(|it| it.split(' ')));
    let named =
        words.iter().rev().find_map(|it| it.strip_prefix("-march=").or(it.strip_prefix("-mcpu=")));
    let is_native = words.iter().any(|word| word.contains("cpu=native"));
    named.or(is_native.then_some("native")).map(String::from)
}

/// The folder of the stand-in headers, and of crossdock under its other names.
#[derive(Serialize, Deserialize)]
pub struct ShimFolder(PathBuf);

impl ShimFolder {
    /// `work` is the work folder.
    pub fn of(work: &Path) -> Self {
        Self(work.join("tools"))
    }

    /// For PATH. Builds know these programs by bare name, since Cargo and Go would take another
    /// path for another tool.
    pub fn programs(&self) -> PathBuf {
        self.0.join("bin")
    }

    fn windows_tools(&self) -> PathBuf {
        self.0.join("windows")
    }

    fn apple_headers(&self) -> PathBuf {
        self.0.join("apple")
    }

    fn runtimes_script(&self) -> PathBuf {
        self.0.join("runtimes.ld")
    }

    /// Fills the folder, which a run starts without.
    pub fn install(&self) -> Result<()> {
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = locked(&TURN);
        if self.0.exists() {
            return Ok(());
        }
        apple::headers::write(&self.apple_headers())?;
        files::write(&self.runtimes_script(), cc::RUNTIMES_SCRIPT)?;
        let tools =
            WINDOWS_PREFIXES.map(|prefix| ["windres", "ar"].map(|tool| format!("{prefix}{tool}")));
        let names = tools.into_iter().flatten().chain(["windres".into()]);
        let paths = names.map(|name| self.windows_tools().join(name));
        let own = [CGO_CC, PKG_CONFIG, AR, rustc::NAME].map(|name| self.programs().join(name));
        for path in paths.chain(own) {
            path.parent().iter().try_for_each(fs_err::create_dir_all)?;
            let path = path.with_extension(env::consts::EXE_EXTENSION);
            #[cfg(unix)]
            files::symlink(&env::current_exe()?, &path)?;
            #[cfg(not(unix))]
            fs_err::copy(env::current_exe()?, path)?;
        }
        Ok(())
    }
}

/// Folders come before those that lie inside them, since the later of two matches counts.
pub fn remap_flags(remaps: &BTreeMap<PathBuf, String>) -> Vec<String> {
    let mut remaps = Vec::from_iter(remaps);
    remaps.sort_by_key(|(from, _)| from.as_os_str().len());
    remaps.iter().map(|(from, to)| format!("{}={to}", from.display())).collect()
}

/// Changes with what crossdock does as a C compiler, so that Go's cache is not used across such a
/// change. It reaches no program.
pub fn edition() -> Digest {
    let sources = [
        include_str!("cc.rs"),
        include_str!("gcc_flags.rs"),
        include_str!("processor_flags.rs"),
        include_str!("sysroot.rs"),
        include_str!("../apple/unwind.rs"),
        env!("CARGO_PKG_VERSION"),
        zig::VERSION,
    ];
    Digest::of(sources.into_iter().chain(apple::headers::texts()).collect::<String>())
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
    let tool = WINDOWS_PREFIXES.iter().find_map(|prefix| program.strip_prefix(prefix));
    Some(match (tool.unwrap_or(&program), args.first().map(String::as_str)) {
        (CGO_CC, _) => cc::for_cgo(args),
        (rustc::NAME, _) => rustc::run(),
        ("ar" | AR, _) => zig(Zig::Ar { args }),
        ("lib", _) => zig(Zig::Lib { args }),
        ("dlltool", _) => zig(Zig::Dlltool { args }),
        (PKG_CONFIG, _) => pkg_config::run(args),
        ("windres", _) => windres::run(),
        ("install_name_tool", _) => cargo_zigbuild::macos::install_name_tool::execute(args),
        (_, Some("zig")) => zig(ZigCall::parse_from(args).tool),
        (_, Some(watch::SUBCOMMAND)) => watch::begin(env::args_os().skip(2)).and_then(replace_with),
        (_, Some("__cargo")) => CargoCall::parse_from(args).become_cargo(),
        _ => return None,
    })
}

fn zig(tool: Zig) -> Result<()> {
    set_variable("SOURCE_DATE_EPOCH", FIXED_TIME);
    match (tool, ShimSettings::given()?) {
        (Zig::Cc { args }, Some(settings)) => cc::run("cc", args, &settings),
        (Zig::Cxx { args }, Some(settings)) => cc::run("c++", args, &settings),
        (tool, _) => tool.execute(),
    }
}

fn set_variable(name: &str, value: impl AsRef<std::ffi::OsStr>) {
    // SAFETY: `intercept` runs before any other thread exists.
    unsafe { env::set_var(name, value) };
}

/// Makes this process `command`, as far as the system can.
fn replace_with(mut command: std::process::Command) -> Result<()> {
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(&mut command).into());
    #[cfg(not(unix))]
    exit_as(command.status()?);
}

/// Ends this process as a child of it ended.
fn exit_as(status: std::process::ExitStatus) -> ! {
    std::process::exit(status.code().unwrap_or(1))
}
