//! What crossdock's executable does when it is run as a part of a build.
//!
//! As `crossdock __cargo` it sets up one target's environment and becomes Cargo. Under the other
//! names here it is the C compiler, the linker and the tools that Cargo's and Go's builds call.

mod cargo;
mod cc;
mod pkg_config;
mod response;
mod windres;

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use cargo_zigbuild::Zig;
use clap::Parser;
use serde::{Deserialize, Serialize};

pub use cargo::CargoCall;

use super::apple::{self, link::Evidence};
use crate::files;
use crate::plan::{CGO_CC, Platform};
use crate::process::{Invocation, locked};
use crate::toolchain::zig::{self, FIXED_TIME};
use crate::variables::variable;

const SETTINGS_VARIABLE: &str = "CROSSDOCK_CC";

/// The names under which crates look for MinGW's and LLVM's tools.
const WINDOWS_PREFIXES: [&str; 4] =
    ["llvm-", "x86_64-w64-mingw32-", "i686-w64-mingw32-", "aarch64-w64-mingw32-"];

/// What a build tells the C compiler and linker that it starts.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    /// Holds the stand-in headers, and crossdock under its other names.
    dir: PathBuf,
    /// `FROM=TO`, for paths in the output. Where two match, the later counts.
    remaps: Vec<String>,
    /// release.yaml asks for the processor of the machine that builds.
    native: bool,
    pub apple: Evidence,
}

impl Settings {
    /// `work` is the work folder, and `remaps` the build's own.
    pub fn new(
        call: &Invocation,
        platform: &Platform,
        zig: &zig::Zig,
        work: &Path,
        mut remaps: BTreeMap<PathBuf, String>,
    ) -> Self {
        let dir = work.join("tools");
        remaps.extend([(dir.clone(), "/crossdock".into()), (zig.home(), "/zig".into())]);
        Self {
            dir,
            remaps: remap_flags(&remaps),
            native: call
                .argv
                .iter()
                .chain(call.env.values())
                .any(|text| ["cpu=native", "-march=native"].iter().any(|flag| text.contains(flag))),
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

    /// The folder of `CGO_CC`.
    pub fn cgo_tools(&self) -> PathBuf {
        self.dir.join("cgo")
    }

    /// For `PKG_CONFIG`.
    pub fn pkg_config(&self) -> PathBuf {
        self.dir.join(pkg_config::NAME)
    }

    fn windows_tools(&self) -> PathBuf {
        self.dir.join("windows")
    }

    fn apple_headers(&self) -> PathBuf {
        self.dir.join("apple")
    }

    fn runtimes_script(&self) -> PathBuf {
        self.dir.join("runtimes.ld")
    }

    /// Fills those folders: once a run, since another build may be using them by the second time.
    pub fn install(&self) -> Result<()> {
        static DONE: Mutex<bool> = Mutex::new(false);
        let mut done = locked(&DONE);
        if *done {
            return Ok(());
        }
        files::reset_dir(&self.dir)?;
        apple::headers::write(&self.apple_headers())?;
        files::write(&self.runtimes_script(), cc::RUNTIMES_SCRIPT)?;
        let tools =
            WINDOWS_PREFIXES.map(|prefix| ["windres", "ar"].map(|tool| format!("{prefix}{tool}")));
        let names = tools.into_iter().flatten().chain(["windres".into()]);
        let paths = names.map(|name| self.windows_tools().join(name));
        for path in paths.chain([self.cgo_tools().join(CGO_CC), self.pkg_config()]) {
            path.parent().iter().try_for_each(fs_err::create_dir_all)?;
            let path = path.with_extension(env::consts::EXE_EXTENSION);
            #[cfg(unix)]
            std::os::unix::fs::symlink(env::current_exe()?, path)?;
            #[cfg(not(unix))]
            fs_err::copy(env::current_exe()?, path)?;
        }
        *done = true;
        Ok(())
    }
}

/// Folders come before those that lie inside them, since the later of two matches counts.
pub fn remap_flags(remaps: &BTreeMap<PathBuf, String>) -> Vec<String> {
    let mut remaps = Vec::from_iter(remaps);
    remaps.sort_by_key(|(from, _)| from.as_os_str().len());
    remaps.iter().map(|(from, to)| format!("{}={to}", from.display())).collect()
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
        ("ar", _) => zig(Zig::Ar { args }),
        ("lib", _) => zig(Zig::Lib { args }),
        ("dlltool", _) => zig(Zig::Dlltool { args }),
        (pkg_config::NAME, _) => pkg_config::run(args),
        ("windres", _) => windres::run(),
        ("install_name_tool", _) => cargo_zigbuild::macos::install_name_tool::execute(args),
        (_, Some("zig")) => zig(ZigCall::parse_from(args).tool),
        (_, Some("__cargo")) => CargoCall::parse_from(args).become_cargo(),
        _ => return None,
    })
}

fn zig(tool: Zig) -> Result<()> {
    set_variable("SOURCE_DATE_EPOCH", FIXED_TIME);
    match (tool, Settings::given()?) {
        (Zig::Cc { args }, Some(settings)) => cc::for_cargo("cc", args, &settings),
        (Zig::Cxx { args }, Some(settings)) => cc::for_cargo("c++", args, &settings),
        (tool, _) => tool.execute(),
    }
}

fn set_variable(name: &str, value: impl AsRef<std::ffi::OsStr>) {
    // SAFETY: `intercept` runs before any other thread exists.
    unsafe { env::set_var(name, value) };
}

/// Ends this process as a child of it ended.
fn exit_as(status: std::process::ExitStatus) -> ! {
    std::process::exit(status.code().unwrap_or(1))
}
