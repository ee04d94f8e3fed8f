//! The command that runs Cargo for one target, and what it tells the linker.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Site;
use super::inputs::cargo_home;
use crate::build::shim::{self, Settings};
use crate::plan::CargoBuild;
use crate::process::Invocation;
use crate::run::Context;
use crate::target::zig::NO_SANITIZER;
use crate::toolchain::Rust;
use crate::toolchain::zig::Zig;
use crate::variables::variable;

pub struct Call {
    pub call: Invocation,
    /// None with the host's own toolchain.
    pub settings: Option<Settings>,
    /// The file that Cargo prints its JSON to.
    pub messages: PathBuf,
}

pub fn prepare(
    context: &Context,
    build: &CargoBuild,
    site: &Site,
    (rust, zig): (&Rust, Option<&Zig>),
    target_dir: &Path,
) -> Result<Call> {
    let messages = context.own_dir("messages");
    let remaps = remaps(site, rust, target_dir);
    let mut call = invocation(build, rust, zig, (target_dir, &messages), &remaps)?;
    let settings = zig.map(|zig| {
        let mut settings = Settings::new(&call, &build.platform, zig, &context.cache.dir, remaps);
        settings.apple.cargo_messages = Some(messages.clone());
        settings
    });
    if let Some(settings) = &settings {
        settings.give_to(&mut call)?;
        let is_host = build.triple == rust.field("host");
        if is_host && !build.loads_libraries && variable(&["PKG_CONFIG"]).is_none() {
            call.env
                .entry("PKG_CONFIG".into())
                .or_insert(settings.pkg_config().display().to_string());
        }
    }
    Ok(Call { call, settings, messages })
}

/// This machine's folders, and what programs call them.
fn remaps(site: &Site, rust: &Rust, target_dir: &Path) -> BTreeMap<PathBuf, String> {
    let mut remaps = BTreeMap::from([
        (site.top.to_owned(), ".".to_owned()),
        (rust.source_dir(), format!("/rustc/{}", rust.field("commit-hash"))),
        (target_dir.to_owned(), "/target".to_owned()),
    ]);
    remaps.extend(cargo_home().map(|home| (home, "/cargo".to_owned())));
    remaps
}

fn invocation(
    build: &CargoBuild,
    rust: &Rust,
    zig: Option<&Zig>,
    (target_dir, messages): (&Path, &Path),
    remaps: &BTreeMap<PathBuf, String>,
) -> Result<Invocation> {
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
        target_dir: target_dir.to_owned(),
        messages: messages.to_owned(),
        remap: shim::remap_flags(remaps),
        rustflag: rustflags,
        args: build
            .call
            .argv
            .iter()
            .cloned()
            .chain(build.bins.iter().map(|bin| format!("--bin={bin}")))
            .collect(),
    };
    let mut call = Invocation { argv: options.argv()?, ..build.call.clone() };
    if rust.builds_std(&build.triple) {
        call.argv.push("-Zbuild-std=std,panic_abort".into());
        call.env.insert("RUSTC_BOOTSTRAP".into(), "1".into());
    }
    call.env.extend(zig.map(Zig::env).unwrap_or_default());
    Ok(call)
}
