//! zig as the C compiler and linker of Cargo and Go, with what a system's own would do by default.

use std::io::Write;
use std::process::Command;

use anyhow::{Context, Result};
use cargo_zigbuild::Zig;

use super::{SETTINGS_VARIABLE, Settings, exit_as, response, set_variable};
use crate::build::apple;
use crate::target::zig::AVX_512;
use crate::variables::variable;

/// The bytes left free after a Mach-O's load commands, in hex. A signature needs 16.
const HEADER_ROOM: &str = "-Wl,-headerpad,0x100";

/// Leaves out the debug information of zig's own runtimes, which holds this machine's paths.
pub const RUNTIMES_SCRIPT: &str =
    "SECTIONS { /DISCARD/ : { *zig-*-cache?o?*(.debug_*) } } INSERT AFTER .text;\n";

/// `driver` is `cc` or `c++`. cargo-zigbuild turns rustc's and cc's flags into zig's.
pub fn for_cargo(driver: &str, mut args: Vec<String>, settings: &Settings) -> Result<()> {
    let (is_long, scratch) = (response::expand(&mut args)?, std::cell::OnceCell::new());
    let fit = |args: &[String]| {
        if !is_long {
            return Ok(args.to_vec());
        }
        let dir = scratch.get_or_init(tempfile::tempdir).as_ref().ok();
        response::shorten(args, dir.context("cannot make a temporary folder")?.path())
    };
    if !adjust(&mut args, settings) {
        Zig::Cc { args: Vec::new() }.execute_compiler(driver, &fit(&args)?)?;
        return mend_object(&args);
    }
    // In a process of its own, since cargo-zigbuild ends the one that it fails in.
    link_with_stubs(args, settings, |args| {
        let mut zig = Command::new(std::env::current_exe()?);
        zig.args(["zig", driver, "--"]).args(fit(args)?).env_remove(SETTINGS_VARIABLE);
        Ok(zig)
    })
}

/// What crossdock does under the name `CGO_CC`. The first argument is `cc` or `c++`.
pub fn for_cgo(mut args: Vec<String>) -> Result<()> {
    let settings = Settings::given()?.context("this runs only as a part of a release")?;
    let zig = |args: &[String]| {
        let mut zig = cargo_zigbuild::Zig::command()?;
        zig.args(args);
        Ok(zig)
    };
    response::expand(&mut args)?;
    if let Some(sdk) = variable(&["SDKROOT"]).filter(|_| target(&args).contains("-macos")) {
        args.extend([format!("-F{sdk}/System/Library/Frameworks"), format!("-L{sdk}/usr/lib")]);
        args.extend(["-idirafter".into(), format!("{sdk}/usr/include")]);
    }
    if adjust(&mut args, &settings) {
        return link_with_stubs(args, &settings, zig);
    }
    let status = zig(&args)?.status()?;
    if status.success() { mend_object(&args) } else { exit_as(status) }
}

fn mend_object(args: &[String]) -> Result<()> {
    let compiles = target(args).contains("-macos") && args.iter().any(|arg| arg == "-c");
    match value_of("-o", args) {
        Some(object) if compiles => apple::unwind::mend(object.as_ref()),
        _ => Ok(()),
    }
}

fn link_with_stubs(
    args: Vec<String>,
    settings: &Settings,
    zig: impl Fn(&[String]) -> Result<Command>,
) -> Result<()> {
    let linked = apple::link::run(args, &settings.apple, |args| Ok(zig(args)?.output()?))?;
    std::io::stdout().write_all(&linked.stdout)?;
    std::io::stderr().write_all(&linked.stderr)?;
    if linked.status.success() { Ok(()) } else { exit_as(linked.status) }
}

fn target(args: &[String]) -> String {
    value_of("-target", args).cloned().unwrap_or_default()
}

fn value_of<'a>(flag: &str, args: &'a [String]) -> Option<&'a String> {
    args.iter().skip_while(|arg| *arg != flag).nth(1)
}

/// Returns whether this is a link that needs stubs of Apple's libraries.
fn adjust(args: &mut Vec<String>, settings: &Settings) -> bool {
    let (target, given) = (target(args), args.clone());
    let has = |flags: &[&str]| given.iter().any(|arg| flags.contains(&arg.as_str()));
    let has_part = |part: &str| given.iter().any(|arg| arg.starts_with('-') && arg.contains(part));
    // On a Mac, rustc finds the SDK and names it here.
    let lacks_sdk = target.contains("-macos") && variable(&["SDKROOT"]).is_none();
    let mut more: Vec<String> = Vec::new();

    if !settings.native {
        args.retain(|arg| !["-march=native", "-mcpu=native", "-mtune=native"].contains(&&**arg));
    }
    // The date is fixed, so it does not keep a build from being repeated.
    more.extend(["-Wno-date-time", "-Wno-unused-command-line-argument"].map(String::from));
    more.extend(settings.remaps.iter().map(|remap| format!("-ffile-prefix-map={remap}")));
    if lacks_sdk {
        more.extend(["-idirafter".into(), settings.apple_headers().display().to_string()]);
    }
    let links = has(&["-o"]) && !has(&["-c", "-E", "-S", "-M", "-MM"]);
    if has(&["-c", "-E"]) && target.starts_with("x86_64-") {
        // Before the caller's own flags, which may turn it off.
        let after_target = args.iter().position(|arg| *arg == target).map_or(0, |at| at + 1);
        args.insert(after_target, AVX_512.into());
    }
    if has(&["-c"]) && target.contains("-windows") && has(&["-g"]) {
        // As Rust's and Go's own, and not CodeView.
        more.push("-gdwarf32".into());
    }
    if links {
        let strips = has(&["-s", "-Wl,-s", "-Wl,-S", "-Wl,--strip-all", "-Wl,--strip-debug"]);
        if target.contains("-macos") {
            more.extend((!has_part("-headerpad")).then(|| HEADER_ROOM.into()));
        } else if target.contains("-windows") {
            // Told to keep symbols, zig builds MinGW's runtime once more and writes a PDB, whose
            // digest covers this machine's paths. So its linker is told behind its back.
            set_variable(
                "_LINK_",
                if strips { "-build-id" } else { "-build-id -debug:dwarf -opt:ref,icf" },
            );
            more.push("-s".into());
        } else if !target.starts_with("wasm") {
            more.extend((!has_part("--build-id")).then(|| "-Wl,--build-id=sha1".into()));
            if strips {
                // zig goes by the last of `-s` and `-g`.
                more.push("-s".into());
            } else if !has_part("-T,") && !has(&["-T"]) && !has_part("--script") {
                more.extend(["-T".into(), settings.runtimes_script().display().to_string()]);
            }
        }
    }
    // What follows `--` is files.
    let end = args.iter().position(|arg| arg == "--").unwrap_or(args.len());
    args.splice(end..end, more);
    links && lacks_sdk
}
