//! Gives Go the C compiler that the plan names, without putting any path into its build ID.
//!
//! For darwin that compiler is crossdock itself, which adds the folders of Apple's SDK and runs zig.

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::files;
use crate::plan::APPLE_CC;
use crate::process::{Invocation, locked};
use crate::toolchain::zig::{FIXED_TIME, Zig};

const FLAGS_VARIABLE: &str = "CROSSDOCK_CC_FLAGS";

/// Go's runtime links CoreFoundation on darwin/arm64 and, outside iOS, calls nothing in it. With
/// this stand-in, a program that doesn't either needs no SDK.
const EMPTY_FRAMEWORK: &str = "--- !tapi-tbd
tbd-version: 4
targets: [ x86_64-macos, arm64-macos ]
install-name: '/System/Library/Frameworks/CoreFoundation.framework/Versions/A/CoreFoundation'
...
";

/// Adds to a call's environment. `work` is the work folder.
pub fn prepare(call: &mut Invocation, zig: &Zig, is_darwin: bool, work: &Path) -> Result<()> {
    let (own, mut folders) =
        (work.join("cgo"), Vec::from_iter(zig.program().parent().map(Path::to_owned)));
    if is_darwin {
        let sdk = call.env.get("SDKROOT").cloned().or_else(|| std::env::var("SDKROOT").ok());
        let flags = match sdk {
            Some(sdk) => format!(
                "-F{sdk}/System/Library/Frameworks\n-L{sdk}/usr/lib\n-idirafter\n{sdk}/usr/include"
            ),
            None => format!("-F{}", own.display()),
        };
        call.env.insert(FLAGS_VARIABLE.into(), flags);
        install_compiler(&own)?;
        folders.push(own);
    }
    let path = call.env.get("PATH").map(Into::into).or_else(|| std::env::var_os("PATH"));
    folders.extend(std::env::split_paths(&path.unwrap_or_default()));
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
        files::write(
            &dir.join("CoreFoundation.framework").join("CoreFoundation.tbd"),
            EMPTY_FRAMEWORK,
        )?;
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
