//! Gives Go the C compiler that the plan names, without putting any path into its build ID.
//!
//! That compiler is crossdock itself, which runs zig.

use std::path::Path;

use anyhow::Result;

use crate::build::shim::Settings;
use crate::plan::{CGO_CC, GoBuild, Libc};
use crate::process::Invocation;
use crate::target::go::oldest_macos;
use crate::target::zig::{NO_SANITIZER, arm_cpu};
use crate::toolchain::Go;
use crate::toolchain::zig::{FIXED_TIME, Zig};

/// Adds to a call's environment. `work` is the work folder.
pub fn prepare(
    call: &mut Invocation,
    build: &GoBuild,
    (go, zig): (&Go, &Zig),
    work: &Path,
) -> Result<Settings> {
    let mut settings = Settings::new(call, &build.platform, zig, work, Default::default());
    settings.apple.goroot = Some(go.setting("GOROOT").into());
    settings.give_to(call)?;
    let flags = target_flags(build, go);
    for (variable, driver) in [("CC", "cc"), ("CXX", "c++")] {
        // By bare name: the compiler's path would go into Go's build ID.
        call.env.entry(variable.into()).or_insert(format!("{CGO_CC} {driver} {flags}"));
    }
    let mut folders = vec![settings.cgo_tools()];
    folders.extend(zig.program().parent().map(Path::to_owned));
    folders.extend(std::env::split_paths(&call.path().unwrap_or_default()));
    call.env.insert("PATH".into(), std::env::join_paths(folders)?.to_string_lossy().into());
    call.env.insert("SOURCE_DATE_EPOCH".into(), FIXED_TIME.into());
    call.env.extend(zig.env());
    Ok(settings)
}

fn target_flags(build: &GoBuild, go: &Go) -> String {
    let platform = &build.platform;
    let oldest = match platform.libc {
        Libc::Glibc(floor) => Some(floor),
        // The header then never names an older system than Go itself runs on.
        _ if platform.target.os() == "darwin" => {
            platform.oldest_macos().max(oldest_macos(&go.version))
        }
        _ => None,
    };
    let suffix = oldest.map_or(String::new(), |version| format!(".{version}"));
    let cpu = platform.target.arm_version().map(|version| format!(" -mcpu={}", arm_cpu(version)));
    let zig = platform.zig.as_deref().unwrap_or_default();
    format!("-target {zig}{suffix} {NO_SANITIZER}{}", cpu.unwrap_or_default())
}
