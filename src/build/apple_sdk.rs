//! Telling that a darwin build failed for want of Apple's SDK.

use crate::target::Target;

/// What to do about it, if `output` is of such a build.
pub fn sdk_advice(output: &str, target: &Target) -> Option<String> {
    // zig has only the commoner of the system's headers.
    let headers = ["sys/", "mach/", "mach-o/", "CommonCrypto/", "IOKit/", "Security/", "libproc.h"];
    let is_header = |line: &str| {
        let name = line.split_once("fatal error: '").map_or("", |(_, name)| name);
        name.ends_with("' file not found") && headers.iter().any(|start| name.starts_with(start))
    };
    let missing = [
        "unable to find framework",
        "undefined symbol: _CF",
        "undefined symbol: _Sec",
        "undefined symbol: _res_9_",
        "undefined symbol: _NS",
        "undefined symbol: _objc_",
        "undefined symbol: _OBJC_",
        "undefined symbol: _sel_",
        "unable to find dynamic system library 'objc'",
        "CoreFoundation/CoreFoundation.h",
    ];
    let is_sign = |line: &&str| is_header(line) || missing.iter().any(|sign| line.contains(sign));
    let line = output.lines().find(is_sign).filter(|_| target.os() == "darwin")?;
    Some(format!(
        "this program needs Apple's SDK: {:.200}\nset SDKROOT, or the target's `sdk`, to a MacOSX.sdk folder, \
         build it on a Mac with `toolchain: host`, or leave out what needs it with `overrides` for darwin",
        line.trim().trim_start_matches("= note: ").trim_start_matches("error: ")
    ))
}
