//! Gives Go the C compiler that the plan names, without putting any path into its build ID.
//!
//! For darwin that compiler is crossdock itself, which adds the folders of Apple's SDK and runs zig.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::build::apple_stubs;
use crate::files;
use crate::plan::APPLE_CC;
use crate::process::{Invocation, locked};
use crate::target::zig::AVX_512;
use crate::toolchain::Go;
use crate::toolchain::zig::{FIXED_TIME, Zig};
use crate::variables::variable;

const FLAGS_VARIABLE: &str = "CROSSDOCK_CC_FLAGS";

/// Adds to a call's environment. `work` is the work folder.
pub fn prepare(
    call: &mut Invocation,
    go: &Go,
    zig: &Zig,
    is_darwin: bool,
    work: &Path,
) -> Result<()> {
    let (own, mut folders) =
        (work.join("cgo"), Vec::from_iter(zig.program().parent().map(Path::to_owned)));
    if is_darwin {
        install_compiler(&own)?;
        let sdk = call.env.get("SDKROOT").cloned().or_else(|| variable(&["SDKROOT"]));
        let flags = match sdk {
            Some(sdk) => format!(
                "-F{sdk}/System/Library/Frameworks\n-L{sdk}/usr/lib\n-idirafter\n{sdk}/usr/include"
            ),
            None => {
                let stubs = own.join(&go.version);
                apple_stubs::for_go(go.setting("GOROOT").as_ref(), &stubs)?;
                format!("-F{0}\n-L{0}", stubs.display())
            }
        };
        call.env.insert(FLAGS_VARIABLE.into(), flags);
        folders.push(own);
    }
    // Go's default, `-O2 -g`, comes after its `-s`, and zig goes by the last. The debug information
    // of zig's own start files would bring this machine's paths along.
    let strips = call.argv.iter().any(|arg| arg.starts_with("-ldflags=-s "));
    if strips && !is_darwin && go.setting("CGO_LDFLAGS") == "-O2 -g" {
        call.env.entry("CGO_LDFLAGS".into()).or_insert("-O2".into());
    }
    // Go passes these to every compile, of C and C++, and to no link.
    if call.env.get("CC").is_some_and(|cc| cc.contains(" cc -target x86_64-")) {
        let theirs =
            call.env.get("CGO_CPPFLAGS").map_or(go.setting("CGO_CPPFLAGS"), String::as_str);
        call.env.insert("CGO_CPPFLAGS".into(), format!("{AVX_512} {theirs}"));
    }
    folders.extend(std::env::split_paths(&call.path().unwrap_or_default()));
    call.env.insert("PATH".into(), std::env::join_paths(folders)?.to_string_lossy().into());
    call.env.insert("SOURCE_DATE_EPOCH".into(), FIXED_TIME.into());
    call.env.extend(zig.env());
    Ok(())
}

/// Once a run, since another build may be using it by the second time.
fn install_compiler(dir: &Path) -> Result<()> {
    static DONE: std::sync::Mutex<bool> = std::sync::Mutex::new(false);
    let mut done = locked(&DONE);
    if !std::mem::replace(&mut *done, true) {
        files::reset_dir(dir)?;
        let compiler = dir.join(format!("{APPLE_CC}{}", std::env::consts::EXE_SUFFIX));
        #[cfg(unix)]
        std::os::unix::fs::symlink(std::env::current_exe()?, compiler)?;
        #[cfg(not(unix))]
        fs_err::copy(std::env::current_exe()?, compiler)?;
    }
    Ok(())
}

/// What crossdock does under the name `APPLE_CC`.
pub fn be_compiler(args: &[String]) -> Result<()> {
    let flags = std::env::var(FLAGS_VARIABLE).unwrap_or_default();
    let status = Command::new("zig")
        .args(args)
        .args(flags.lines())
        .arg("-Wno-unused-command-line-argument")
        .status()?;
    std::process::exit(status.code().unwrap_or(1))
}
