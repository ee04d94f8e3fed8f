//! zig as the C compiler and linker of Cargo and Go, with what a system's own would do by default.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output};

use anyhow::{Context, Result, bail};
use cargo_zigbuild::Zig;

use super::gcc_flags::{self, ObjectFormat, Translated};
use super::{SETTINGS_VARIABLE, ShimSettings, exit_as, processor_flags, response, set_variable};
use crate::build::apple;
use crate::model::target::zig::AVX_512;
use crate::model::version::OsVersion;
use crate::support::variables::variable;

/// The bytes left free after a Mach-O's load commands, in hex. A signature needs 16.
const HEADER_ROOM: &str = "-Wl,-headerpad,0x100";

/// Leaves out the debug information of zig's own runtimes, which holds this machine's paths.
pub const RUNTIMES_SCRIPT: &str =
    "SECTIONS { /DISCARD/ : { *zig-*-cache?o?*(.debug_*) } } INSERT AFTER .text;\n";

/// Sets the processor's flush-to-zero mode as a program starts, on the processors for which gcc does.
const FLUSH_DENORMALS: &str = r#"
__attribute__((constructor)) static void flush_denormals(void) {
#if defined __SSE__
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() | 0x8040);
#elif defined __aarch64__
    __asm__ volatile("msr fpcr, %0" : : "r"(1ULL << 24));
#elif defined __ARM_FP
    __builtin_arm_set_fpscr(__builtin_arm_get_fpscr() | 1U << 24);
#elif defined __mips_hard_float || defined __loongarch__
#error "zig can't honour -ffast-math or -Ofast in a link for this processor; give it only to the compiler"
#endif
}
"#;

/// Follows the words of a link that failed for want of GNU's C++ library.
pub const LACKS_LIBSTDCXX: &str = "crossdock: this needs GNU's libstdc++";

/// What crossdock does under the name `CGO_CC`. The first argument is `cc` or `c++`.
pub fn for_cgo(mut args: Vec<String>) -> Result<()> {
    let settings = ShimSettings::given()?.filter(|_| !args.is_empty());
    let settings = settings.context("this runs only as a part of a release")?;
    // cargo-zigbuild asks for this only to mend what a very old rustc passes.
    set_variable("CARGO_ZIGBUILD_RUSTC_VERSION", env!("CARGO_PKG_RUST_VERSION").to_owned() + ".0");
    let driver = args.remove(0);
    run(&driver, args, &settings)
}

/// `driver` is `cc` or `c++`. Once the flags are crossdock's, cargo-zigbuild hands them to zig.
pub fn run(driver: &str, mut args: Vec<String>, settings: &ShimSettings) -> Result<()> {
    let is_long = response::expand(&mut args)?;
    let target = value_of("-target", &args).cloned().unwrap_or_default();
    let format = ObjectFormat::of(&target);
    let links = gcc_flags::links(&args);
    // On a Mac, rustc finds the SDK and names it here.
    let lacks_sdk = format == ObjectFormat::MachO && variable(&["SDKROOT"]).is_none();
    if links && target.contains("-linux-gnu") && has(&args, &["-static", "-static-pie"]) {
        bail!("zig can't honour -static with glibc; use a musl target, or `toolchain: host`");
    }
    if links && target.contains("-linux-gnu") && has(&args, &["-nostartfiles"]) {
        bail!("zig can't honour -nostartfiles with glibc; remove it, or use `toolchain: host`");
    }
    if links && format == ObjectFormat::MachO {
        raise_oldest_macos(&mut args);
    }
    let args = processor_flags::translate(args, &target, settings.processor.as_deref())?;
    let Translated { mut args, for_linker, wanted_symbols, flushes_denormals } =
        gcc_flags::translate(args, format)?;

    let mut more = compiler_flags(&mut args, &target, settings);
    if lacks_sdk {
        let headers = settings.tools.apple_headers();
        more.extend(["-idirafter".into(), headers.display().to_string()]);
        if settings.apple.goroot.as_ref().is_some_and(|goroot| is_for_go_itself(&args, goroot)) {
            more.extend(["-idirafter".into(), headers.join("for-go").display().to_string()]);
        }
    }
    more.extend(settings.libraries.iter().flat_map(|folders| folders.flags(&mut args, links)));
    let scratch = if links || is_long { Some(tempfile::tempdir()?) } else { None };
    if links && let Some(scratch) = &scratch {
        super::libraries::resolve(&mut args);
        more.extend(link_flags(&args, &for_linker, format, settings, scratch.path())?);
        if !wanted_symbols.is_empty() {
            more.extend(refer_to(&wanted_symbols, scratch.path())?);
        }
        if flushes_denormals {
            more.extend(with_source("flush.c", FLUSH_DENORMALS, scratch.path())?);
        }
    }
    // What follows `--` is files.
    let end = args.iter().position(|arg| arg == "--").unwrap_or(args.len());
    args.splice(end..end, more);

    let fit = |args: &[String]| match &scratch {
        Some(scratch) if is_long => response::shorten(args, scratch.path()),
        _ => Ok(args.to_vec()),
    };
    // cargo-zigbuild ends the process that it fails in, so a failure that must be looked at, or
    // cleaned up after, has a process of its own.
    let apart = |args: &[String]| {
        let mut zig = Command::new(std::env::current_exe()?);
        zig.args(["zig", driver, "--"]).args(fit(args)?).env_remove(SETTINGS_VARIABLE);
        anyhow::Ok(zig)
    };
    let link = |args: &[String]| Ok(apart(args)?.output()?);
    if links {
        let linked = match format {
            ObjectFormat::MachO if lacks_sdk => apple::link::run(args, &settings.apple, link)?,
            ObjectFormat::Elf => link_elf(args, settings, link)?,
            _ => link(&args)?,
        };
        drop(scratch);
        std::io::stdout().write_all(&linked.stdout)?;
        std::io::stderr().write_all(&linked.stderr)?;
        exit_as(linked.status);
    }
    if !lacks_sdk {
        Zig::Cc { args: Vec::new() }.execute_compiler(driver, &fit(&args)?)?;
    } else if let status = apart(&args)?.status()?
        && !status.success()
    {
        if let Some(package) = variable(&["CARGO_PKG_NAME"]) {
            writeln!(std::io::stderr(), "{}{package}", apple::C_OF_PACKAGE)?;
        }
        exit_as(status);
    }
    match value_of("-o", &args) {
        Some(object) if format == ObjectFormat::MachO && has(&args, &["-c"]) => {
            apple::unwind::mend(object.as_ref())
        }
        _ => Ok(()),
    }
}

/// zig takes `-lstdc++` for its own libc++. That serves the C++ that it has compiled, and not what
/// g++ has, so a link that misses the standard library's symbols is tried again with Debian's.
fn link_elf(
    mut args: Vec<String>,
    settings: &ShimSettings,
    link: impl Fn(&[String]) -> Result<Output>,
) -> Result<Output> {
    let mut first = link(&args)?;
    let said = String::from_utf8_lossy(&first.stderr);
    let is_gnus = |line: &str| {
        line.contains("undefined symbol: ") && line.contains("std::") && !line.contains("std::__1")
    };
    if first.status.success() || !has(&args, &["-lstdc++"]) || !said.lines().any(is_gnus) {
        return Ok(first);
    }
    let libraries = settings.libraries.as_ref();
    let Some(files) = libraries.and_then(|folders| folders.gnu_cxx_runtime()) else {
        writeln!(first.stderr, "{LACKS_LIBSTDCXX}")?;
        return Ok(first);
    };
    args.retain(|arg| arg != "-lstdc++");
    args.extend(files.iter().map(|path| path.display().to_string()));
    link(&args)
}

/// Go runs the compiler in a package's folder, or names that folder for its headers.
fn is_for_go_itself(args: &[String], goroot: &Path) -> bool {
    let real = goroot.canonicalize().unwrap_or(goroot.to_owned());
    std::env::current_dir().is_ok_and(|dir| dir.starts_with(real))
        || args.iter().any(|arg| Path::new(arg).starts_with(goroot))
}

fn value_of<'a>(flag: &str, args: &'a [String]) -> Option<&'a String> {
    args.iter().skip_while(|arg| *arg != flag).nth(1)
}

/// Returns the flags to add at the end.
fn compiler_flags(args: &mut Vec<String>, target: &str, settings: &ShimSettings) -> Vec<String> {
    if has(args, &["-c", "-E"]) && target.starts_with("x86_64-") {
        // Before the caller's own flags, which may turn it off.
        let after_target = args.iter().position(|arg| arg == target).map_or(0, |at| at + 1);
        args.insert(after_target, AVX_512.into());
    }
    // The date is fixed, so it does not keep a build from being repeated.
    let mut more =
        ["-Wno-date-time", "-Wno-unused-command-line-argument"].map(String::from).to_vec();
    more.extend(settings.remaps.iter().map(|remap| format!("-ffile-prefix-map={remap}")));
    if target.contains("-macos") {
        // With TARGET_OS_MAC always defined, older zlib and libpng take the system for Mac OS 9.
        more.push("-fno-define-target-os-macros".into());
    }
    if target.contains("-windows") && has(args, &["-c"]) && has(args, &["-g"]) {
        // As Rust's and Go's own, and not CodeView.
        more.push("-gdwarf32".into());
    }
    more
}

/// `for_linker` are the flags that zig must not see.
fn link_flags(
    args: &[String],
    for_linker: &[String],
    format: ObjectFormat,
    settings: &ShimSettings,
    scratch: &Path,
) -> Result<Vec<String>> {
    let has_part = |part: &str| args.iter().any(|arg| arg.starts_with('-') && arg.contains(part));
    let strips = has(args, &["-s", "-Wl,-s", "-Wl,-S", "-Wl,--strip-all", "-Wl,--strip-debug"]);
    let mut flags = Vec::new();
    match format {
        ObjectFormat::MachO => flags.extend((!has_part("-headerpad")).then(|| HEADER_ROOM.into())),
        ObjectFormat::Pe => {
            // Told to keep symbols, zig builds MinGW's runtime once more and writes a PDB, whose digest
            // covers this machine's paths. So only lld is told, through the variable that it reads.
            let symbols = if strips { "" } else { " -debug:dwarf -opt:ref,icf" };
            set_variable("_LINK_", format!("-build-id{symbols} {}", for_linker.join(" ")));
            flags.push("-s".into());
        }
        ObjectFormat::Elf => {
            flags.extend((!has_part("--build-id")).then(|| "-Wl,--build-id=sha1".into()));
            if strips {
                // zig goes by the last of `-s` and `-g`.
                flags.push("-s".into());
            } else if !has_part("-T,") && !has_part("--script") {
                flags.extend(["-T".into(), settings.tools.runtimes_script().display().to_string()]);
            }
            if !for_linker.is_empty() {
                // zig hands lld this symbol's name as it is, and lld reads it as a file of arguments.
                let file = scratch.join("for-lld");
                let words =
                    for_linker.iter().map(|word| word.replace('\\', "\\\\").replace(' ', "\\ "));
                fs_err::write(&file, format!("_init {}", Vec::from_iter(words).join(" ")))?;
                flags.push(format!("-Wl,-u,@{}", file.display()));
            }
        }
        ObjectFormat::Wasm => {}
    }
    Ok(flags)
}

/// The arguments that give a program a reference to each symbol, which no linker drops.
fn refer_to(symbols: &[&str], scratch: &Path) -> Result<Vec<String>> {
    const TABLE: &str = "crossdock_wanted";
    let table =
        format!(".data\n.balign 8\n.globl {TABLE}\n{TABLE}: .dc.a {}\n", symbols.join(", "));
    let mut args = with_source("wanted.s", &table, scratch)?;
    args.push(format!("-Wl,-u,{TABLE}"));
    Ok(args)
}

/// The arguments that add a source file of crossdock's to a link.
fn with_source(name: &str, text: &str, scratch: &Path) -> Result<Vec<String>> {
    let file = scratch.join(name);
    fs_err::write(&file, text)?;
    let remap = format!("-ffile-prefix-map={}=/crossdock", scratch.display());
    Ok(vec![file.display().to_string(), remap])
}

/// zig takes the oldest macOS from its target's name, and passes over the flag that asks for a later one.
fn raise_oldest_macos(args: &mut [String]) {
    let asked = args.iter().filter_map(|arg| {
        let version =
            arg.strip_prefix("-mmacosx-version-min=").or(arg.strip_prefix("-mmacos-version-min="));
        version?.parse::<OsVersion>().ok()
    });
    let Some(asked) = asked.max() else { return };
    for at in 1..args.len() {
        let Some((processor, rest)) = args[at].split_once("-macos") else { continue };
        let (oldest, abi) = rest.split_once('-').unwrap_or((rest, "none"));
        let is_older = oldest.trim_start_matches('.').parse().is_ok_and(|it: OsVersion| it < asked);
        if args[at - 1] == "-target" && is_older {
            args[at] = format!("{processor}-macos.{asked}-{abi}");
        }
    }
}

fn has(args: &[String], flags: &[&str]) -> bool {
    args.iter().any(|arg| flags.contains(&arg.as_str()))
}
