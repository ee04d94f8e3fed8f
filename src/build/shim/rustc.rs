//! crossdock as Cargo's wrapper around rustc.
//!
//! It adds the flags that hold this machine's paths, since Cargo would build everything again when
//! one of those changed. And it notes each call, which tells what every crate was made from.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::support::digest::Digest;
use crate::support::variables::variable;

pub const NAME: &str = "crossdock-rustc";
pub(super) const VARIABLE: &str = "CROSSDOCK_RUSTC";

#[derive(Serialize, Deserialize)]
pub(super) struct Wrapper {
    pub triple: String,
    /// For the crates of that target.
    pub flags: Vec<String>,
    /// The user's own wrapper, such as sccache.
    pub inner: Option<PathBuf>,
    /// Gets a file for each call.
    pub log: PathBuf,
    pub checkout: PathBuf,
    pub work: PathBuf,
}

/// A call that Cargo made.
#[derive(Serialize, Deserialize)]
pub struct Compilation {
    pub pid: u32,
    pub args: Vec<String>,
    pub dir: PathBuf,
    /// The folder of its package.
    pub package: PathBuf,
    pub package_name: String,
    pub package_version: String,
    pub bin: Option<String>,
    /// Where its package's build script wrote.
    pub generated: Option<PathBuf>,
}

impl Compilation {
    /// The values of a flag, whether each is a word of its own or follows `=`.
    pub fn values<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a str> {
        self.args.iter().enumerate().filter_map(move |(at, arg)| match arg.strip_prefix(flag)? {
            "" => self.args.get(at + 1).map(String::as_str),
            rest => rest.strip_prefix('=').or((flag.len() == 2).then_some(rest)),
        })
    }

    /// False for what runs during the build.
    pub fn is_for_target(&self) -> bool {
        self.values("--target").next().is_some()
    }

    pub fn has_type(&self, types: &[&str]) -> bool {
        self.values("--crate-type").any(|own| types.contains(&own))
    }

    pub fn out_dir(&self) -> Option<&Path> {
        self.values("--out-dir").next().map(Path::new)
    }

    /// Where rustc lists the files and variables that it read.
    pub fn dep_info(&self) -> Option<PathBuf> {
        let mut outputs = self.values("--emit").flat_map(|list| list.split(','));
        if let Some(path) = outputs.find_map(|output| output.strip_prefix("dep-info=")) {
            return Some(self.dir.join(path));
        }
        let name = self.values("--crate-name").next()?;
        let extra = self.values("-C").find_map(|option| option.strip_prefix("extra-filename="));
        Some(self.out_dir()?.join(format!("{name}{}.d", extra.unwrap_or_default())))
    }
}

pub(super) fn run() -> Result<()> {
    let json = variable(&[VARIABLE]).context("this runs only as a part of a release")?;
    let Wrapper { triple, flags, mut inner, log, checkout, work } = serde_json::from_str(&json)?;
    let package = PathBuf::from(env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    // sccache does not know which files a macro reads, so it serves only the project's dependencies.
    if package.starts_with(checkout) && !package.starts_with(work) {
        inner.take_if(|wrapper| wrapper.file_stem().is_some_and(|name| name == "sccache"));
    }
    let mut words = inner.map(Into::into).into_iter().chain(env::args_os().skip(1));
    let mut rustc = Command::new(words.next().context("no compiler is named")?);
    rustc.args(words);
    let mut args = Vec::new();
    for arg in env::args_os().skip(2).map(|arg| arg.to_string_lossy().into_owned()) {
        // Cargo puts a long command in a file.
        match arg.strip_prefix('@') {
            Some(file) => args.extend(fs_err::read_to_string(file)?.lines().map(String::from)),
            None => args.push(arg),
        }
    }
    let call = Compilation {
        pid: std::process::id(),
        args,
        dir: env::current_dir()?,
        package,
        package_name: variable(&["CARGO_PKG_NAME"]).unwrap_or_default(),
        package_version: variable(&["CARGO_PKG_VERSION"]).unwrap_or_default(),
        bin: variable(&["CARGO_BIN_NAME"]),
        generated: env::var_os("OUT_DIR").map(Into::into),
    };
    // Without it, this is Cargo's own question, or a build script's probe.
    if env::var_os("CARGO_CRATE_NAME").is_some() {
        let json = serde_json::to_vec(&call)?;
        crate::support::files::write(&log.join(format!("{}.json", Digest::of(&json))), json)?;
    }
    if call.values("--target").any(|target| target == triple) {
        rustc.args(flags);
    }
    super::replace_with(rustc)
}
