//! Gives Go the C compiler that the plan names, and has its cache know when C must be compiled again.
//!
//! With zig, that compiler is crossdock itself. No path goes into a flag, since Go's cache would
//! then be of no use in another clone.

use std::path::Path;

use anyhow::Result;

use crate::build::c_flags::flags_after_program;
use crate::build::environment::Environment;
use crate::build::shim::{self, ShimFolder, ShimSettings};
use crate::build::toolchain::Go;
use crate::build::toolchain::zig::{FIXED_TIME, Zig};
use crate::build::tools;
use crate::debian::Sysroot;
use crate::engine::run::Context;
use crate::model::target::go::oldest_macos;
use crate::model::target::zig::{NO_SANITIZER, arm_cpu};
use crate::model::version::OsVersion;
use crate::plan::{CGO_CC, GoBuild, Libc};
use crate::support::digest::Digest;
use crate::support::process::Invocation;

/// The variables that C compilers read, and that Go's cache knows nothing of.
const UNSEEN: [&str; 5] =
    ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "SDKROOT", "MACOSX_DEPLOYMENT_TARGET"];

/// Adds to a call's environment. Returns the digest of what decides C's output besides its source
/// and flags.
pub fn prepare(
    call: &mut Invocation,
    (build, environment): (&GoBuild, &Environment),
    (go, zig, sysroot): (&Go, Option<&Zig>, Option<&Sysroot>),
    context: &Context,
) -> Result<Digest> {
    let cache = context.cache;
    call.env.insert("SOURCE_DATE_EPOCH".into(), FIXED_TIME.into());
    let unseen = UNSEEN.map(|name| environment.all.get(name));
    // The same for an SDK at any path.
    let sdk = |dir: &String| cache.blob(&Path::new(dir).join("SDKSettings.json")).ok();
    let unseen = (&unseen[..3], unseen[3].map(sdk), unseen[4]);
    let Some(zig) = zig else {
        let named = ["CC", "CXX"].into_iter().filter_map(|name| environment.all.get(name));
        let written = Some(go.setting("CC")).filter(|command| !command.is_empty());
        let commands =
            named.map(String::as_str).chain(written).chain(["gcc", "clang", go.setting("CXX")]);
        return Digest::of_value(&(unseen, tools::whole_identity(cache, call, commands)?));
    };
    let mut settings =
        ShimSettings::new(call, (&build.platform, sysroot), zig, &cache.dir, Default::default());
    settings.apple.goroot = Some(go.setting("GOROOT").into());
    settings.give_to(call)?;
    let (flags, mut own) = (target_flags(build, go), Vec::new());
    for (variable, driver) in [("CC", "cc"), ("CXX", "c++")] {
        match call.env.get(variable) {
            Some(command) => own.push(tools::whole_identity(cache, call, [command.as_str()])?),
            None => {
                let mut command = format!("{CGO_CC} {driver} {flags}");
                command
                    .extend(flags_after_program(go.setting(variable)).map(|it| format!(" {it}")));
                call.env.insert(variable.into(), command);
            }
        }
    }
    let mut folders = vec![ShimFolder::of(&cache.dir).programs()];
    folders.extend(zig.program().parent().map(Path::to_owned));
    folders.extend(std::env::split_paths(&call.path().unwrap_or_default()));
    call.env.insert("PATH".into(), std::env::join_paths(folders)?.to_string_lossy().into());
    call.env.extend(zig.env(&context.scratch()));
    Digest::of_value(&(unseen, own, shim::edition(), sysroot.map(|it| it.digest)))
}

fn target_flags(build: &GoBuild, go: &Go) -> String {
    let platform = &build.platform;
    let oldest = match platform.libc {
        Libc::Glibc(floor) => Some(floor),
        // The header then never names an older system than Go itself runs on.
        _ if platform.target.os() == "darwin" => {
            let first_for_arm = OsVersion(11, 0, 0);
            let first = if platform.target.arch() == "arm64" { Some(first_for_arm) } else { None };
            platform.oldest_macos().max(oldest_macos(&go.version)).max(first)
        }
        _ => None,
    };
    let suffix = oldest.map_or(String::new(), |version| format!(".{version}"));
    let cpu = platform.target.arm_version().map(|version| format!(" -mcpu={}", arm_cpu(version)));
    let zig = platform.zig.as_deref().unwrap_or_default();
    format!("-target {zig}{suffix} {NO_SANITIZER}{}", cpu.unwrap_or_default())
}
