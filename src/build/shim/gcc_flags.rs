//! The flags of gcc and its linkers that zig or cargo-zigbuild would pass over without a word.
//!
//! Each is put in words that are honoured, or refused by its name. zig itself refuses a flag that it
//! does not know at all.

use std::collections::VecDeque;

use anyhow::{Result, bail};

use crate::support::digest::Digest;

/// The flags that ELF's lld is given behind zig's back. A `=` ends those that take a value.
const FOR_ELF_LLD: &str = "--version-script= --dynamic-list= --export-dynamic-symbol= --wrap= \
    --defsym= --exclude-libs= --icf= -soname= --soname= --allow-multiple-definition --disable-new-dtags --discard-all -x -S --strip-debug \
    --no-undefined-version --undefined-version --no-rosegment --fix-cortex-a53-843419 \
    -znostart-stop-gc -zstart-stop-gc";
/// The same for Windows, with lld-link's spelling.
const FOR_PE_LLD: [(&str, &str); 3] = [
    ("--export-all-symbols", "-export-all-symbols"),
    ("--large-address-aware", "-largeaddressaware"),
    ("--no-gc-sections", "-opt:noref"),
];
const PE_VERSIONS: [&str; 4] = [
    "--major-os-version",
    "--minor-os-version",
    "--major-subsystem-version",
    "--minor-subsystem-version",
];
/// zig links each of these only if it is used, whatever `--no-as-needed` says. Each has one of its symbols.
const GLIBCS_PARTS: [(&str, &str); 6] = [
    ("-lresolv", "inet_net_pton"),
    ("-lm", "erfc"),
    ("-ldl", "dlerror"),
    ("-lpthread", "pthread_detach"),
    ("-lrt", "shm_unlink"),
    ("-lutil", "forkpty"),
];
/// clang takes these and does nothing, though they change what a program computes or checks.
const IGNORED_BY_CLANG: [&str; 11] = [
    "-fnon-call-exceptions",
    "-mharden-sls",
    "-ffloat-store",
    "-fkeep-inline-functions",
    "-specs",
    "--specs",
    "-funsigned-bitfields",
    "-pg",
    "-fsingle-precision-constant",
    "-fsignaling-nans",
    "-fstack-check",
];
/// These need one of gcc's runtime libraries, which zig lacks.
const NEED_A_RUNTIME: [&str; 5] =
    ["-fsanitize", "-fopenmp", "--coverage", "-fprofile-arcs", "-fprofile-generate"];
/// The linker's flags whose value may look like an archive or an object to link.
const TAKE_A_FILE: [&str; 7] =
    ["-force_load", "-load_hidden", "--out-implib", "--exclude-libs", "--just-symbols", "-R", "-o"];
/// The linker's flags that a driver takes without `-Wl,`, each with the number of its values. zig accepts
/// them in that form, and gives none to its linker.
const BARE_FOR_LINKER: &str = "-T:1 -u:1 -rpath:1";
/// The same for Apple's driver alone. Those that do nothing on today's macOS are left out.
const BARE_FOR_APPLES_LINKER: &str = "-all_load:0 -dead_strip:0 -flat_namespace:0 \
    -force_flat_namespace:0 -keep_private_externs:0 -exported_symbols_list:1 -filelist:1 \
    -force_load:1 -image_base:1 -init:1 -lazy_framework:1 -lazy_library:1 -pagezero_size:1 \
    -reexport_framework:1 -reexport_library:1 -seg1addr:1 -unexported_symbols_list:1 -segaddr:2 \
    -sectalign:3 -sectcreate:3 -sectorder:3 -segcreate:3 -segprot:3";
/// Go gives this script to any linker that it does not know for lld, which needs none.
const GOS_SCRIPT: &str = "fix_debug_gdb_scripts.ld";

#[derive(Clone, Copy, PartialEq)]
pub enum ObjectFormat {
    Elf,
    Pe,
    MachO,
    Wasm,
}

impl ObjectFormat {
    /// `target` is zig's name for it.
    pub fn of(target: &str) -> Self {
        match target {
            _ if target.contains("-macos") => Self::MachO,
            _ if target.contains("-windows") => Self::Pe,
            _ if target.starts_with("wasm") => Self::Wasm,
            _ => Self::Elf,
        }
    }
}

#[derive(Default)]
pub struct Translated {
    pub args: Vec<String>,
    /// The flags that the linker must be given directly, in its own words.
    pub for_linker: Vec<String>,
    /// Symbols that the program must refer to, so that their libraries are loaded.
    pub wanted_symbols: Vec<&'static str>,
    /// gcc would link the code that has the processor take denormal numbers for zero.
    pub flushes_denormals: bool,
}

/// Whether a call of the compiler with these arguments ends in a link.
pub fn links(args: &[String]) -> bool {
    let has = |flag: &str| args.iter().any(|arg| arg == flag);
    has("-o") && !["-c", "-E", "-S", "-M", "-MM"].into_iter().any(has)
}

/// Whether any of the flags for fast arithmetic is given, and not taken back by a later one.
fn asks_for_fast_math(args: &[String], level: Option<&str>) -> bool {
    let is_on = |name: &str| {
        let [on, off] = [format!("-f{name}"), format!("-fno-{name}")];
        args.iter().rfind(|arg| **arg == on || **arg == off) == Some(&on)
    };
    level == Some("-Ofast") || is_on("fast-math") || is_on("unsafe-math-optimizations")
}

struct Translation {
    format: ObjectFormat,
    makes_library: bool,
    /// It links nothing, so gcc would pass over the linker's flags. zig would apply them to the object.
    only_compiles: bool,
    /// `--no-as-needed` holds.
    keeps_unused: bool,
    pending: VecDeque<String>,
    done: Translated,
    subsystem: String,
    /// Those of `PE_VERSIONS`.
    versions: [Option<String>; 4],
}

pub fn translate(args: Vec<String>, format: ObjectFormat) -> Result<Translated> {
    let makes_library =
        args.iter().any(|arg| ["-shared", "-dynamiclib", "-bundle"].contains(&&**arg));
    let only_compiles = args.iter().any(|arg| arg == "-c");
    let level = args
        .iter()
        .rfind(|arg| arg.starts_with("-O") && *arg != "-ObjC" && *arg != "-ObjC++")
        .cloned();
    let guard =
        args.iter().rfind(|arg| arg.starts_with("-f") && arg.contains("stack-protector")).cloned();
    let unwinding = args.iter().rfind(|arg| arg.ends_with("asynchronous-unwind-tables")).cloned();
    let makes_program = links(&args) && !makes_library && !args.iter().any(|arg| arg == "-r");
    let flushes_denormals = makes_program
        && matches!(format, ObjectFormat::Elf | ObjectFormat::Pe)
        && asks_for_fast_math(&args, level.as_deref());
    let mut translation = Translation {
        format,
        makes_library,
        only_compiles,
        keeps_unused: false,
        pending: args.into(),
        // zig defines it whenever it optimises, which turns every `assert` off.
        done: Translated {
            args: vec!["-UNDEBUG".into()],
            flushes_denormals,
            ..Translated::default()
        },
        subsystem: "console".into(),
        versions: Default::default(),
    };
    // zig has one level for speed and one for size, and one way to guard the stack.
    match level.as_deref() {
        Some(level @ ("-O1" | "-O3" | "-Og" | "-Oz")) => translation.add(["-Xclang", level]),
        Some("-O4") => translation.add(["-Xclang", "-O3"]),
        Some("-Ofast") => translation.add(["-Xclang", "-O3", "-ffast-math"]),
        _ => {}
    }
    match guard.as_deref() {
        Some("-fstack-protector") => {
            translation.add(["-Xclang", "-stack-protector", "-Xclang", "1"])
        }
        Some("-fstack-protector-all") => {
            translation.add(["-Xclang", "-stack-protector", "-Xclang", "3"])
        }
        _ => {}
    }
    // gcc then writes no tables at all, unless it is asked for the plain ones.
    if format == ObjectFormat::Elf
        && unwinding.as_deref() == Some("-fno-asynchronous-unwind-tables")
    {
        translation.add(["-fno-unwind-tables"]);
    }
    // zig's cache leaves some flags out of its key, such as those for the stack.
    let all = Digest::of_value(&translation.pending)?;
    translation.add([format!("-UCROSSDOCK_{all}").as_str()]);
    translation.keep_sections_as_gnu_ld();
    while let Some(arg) = translation.pending.pop_front() {
        translation.add_drivers(arg)?;
    }
    Ok(translation.finish())
}

impl Translation {
    fn add<'a>(&mut self, words: impl IntoIterator<Item = &'a str>) {
        self.done.args.extend(words.into_iter().map(String::from));
    }

    /// zig drops unused sections whenever it optimises, and lld also those that are reached only by
    /// their `__start_` symbols, as a table of plugins is. A user's `-z start-stop-gc` comes later, and wins.
    fn keep_sections_as_gnu_ld(&mut self) {
        let args = self.pending.make_contiguous();
        if self.format != ObjectFormat::Elf || !links(args) || args.iter().any(|arg| arg == "-r") {
            return;
        }
        if self.pending.iter().any(|arg| arg.split(',').any(|word| word == "--gc-sections")) {
            self.done.for_linker.push("-znostart-stop-gc".into());
        } else {
            self.pending.push_front("-Wl,--no-gc-sections".into());
        }
    }

    fn add_drivers(&mut self, arg: String) -> Result<()> {
        let is_pe = self.format == ObjectFormat::Pe;
        let name = arg.split('=').next().unwrap_or_default();
        if let Some(list) = self.take_bare_linkers(&arg) {
            return if self.only_compiles { Ok(()) } else { self.add_linkers(&list) };
        }
        match arg.as_str() {
            "-O" => self.add(["-O1"]),
            "-Xlinker" if self.only_compiles => _ = self.pending.pop_front(),
            flag if self.only_compiles && (flag.starts_with("-Wl,") || flag == "-rdynamic") => {}
            flag if IGNORED_BY_CLANG.contains(&name) => {
                bail!(
                    "zig's C compiler would pass over {flag}; remove it, or use `toolchain: host`"
                )
            }
            flag if NEED_A_RUNTIME.contains(&name) => {
                bail!("zig has no runtime library for {flag}; remove it, or use `toolchain: host`")
            }
            _ if self.keeps_unused && GLIBCS_PARTS.iter().any(|(flag, _)| *flag == arg) => {
                let parts = GLIBCS_PARTS.iter().filter(|(flag, _)| *flag == arg);
                self.done.wanted_symbols.extend(parts.map(|(_, symbol)| *symbol));
                self.done.args.push(arg);
            }
            "-mwindows" if is_pe => {
                self.add(["-lgdi32", "-lcomdlg32"]);
                self.add_linkers("--subsystem,windows")?;
            }
            "-mconsole" if is_pe => self.add_linkers("--subsystem,console")?,
            "-mfix-cortex-a53-843419" => self.add_linkers("--fix-cortex-a53-843419")?,
            "-static-pie" => self.add(["-static", "-pie"]),
            "-n" => bail!("zig's linker takes no -n; remove it, or use `toolchain: host`"),
            "--force-link" => self.pending.push_front("-u".into()),
            _ if name == "--force-link" => {
                self.add_linkers(&arg.replacen("--force-link=", "-u,", 1))?
            }
            "-Xlinker" if self.pending.front().is_some_and(|word| !word.contains(',')) => {
                let word = self.pending.pop_front().unwrap_or_default();
                self.add_linkers(&word)?;
            }
            // The next word is a name or another tool's flag.
            "-o" | "-Xclang" | "-Xassembler" | "-Xpreprocessor" | "-Xlinker" => {
                self.done.args.push(arg);
                self.done.args.extend(self.pending.pop_front());
            }
            _ if arg.starts_with("-Wl,") => self.add_linkers(&arg["-Wl,".len()..])?,
            _ if arg.starts_with("-Wp,") && !arg.starts_with("-Wp,-M") => {
                self.add(arg.split(',').skip(1).flat_map(|word| ["-Xpreprocessor", word]));
            }
            _ => self.done.args.push(arg),
        }
        Ok(())
    }

    /// If `arg` is for the linker and lacks `-Wl,`, takes its values and gives what would follow that.
    fn take_bare_linkers(&mut self, arg: &str) -> Option<String> {
        let apples = if self.format == ObjectFormat::MachO { BARE_FOR_APPLES_LINKER } else { "" };
        let mut known = BARE_FOR_LINKER.split(' ').chain(apples.split_whitespace());
        if let Some(count) = known.find_map(|it| it.strip_prefix(arg)?.strip_prefix(':')) {
            let count = self.pending.len().min(count.parse().ok()?);
            let values = String::from_iter(self.pending.drain(..count).map(|it| format!(",{it}")));
            return Some(format!("{arg}{values}"));
        }
        // These two may also be joined to their values, as in `-Tlink.ld` and `-Ttext=0x1000`.
        let is_own_flag =
            ["-umbrella", "-undef", "-unwindlib"].iter().any(|it| arg.starts_with(it));
        match arg.split_at_checked(2)? {
            ("-T", value) if value.contains('=') => Some(arg.to_owned()),
            (flag @ ("-T" | "-u"), value) if !is_own_flag => Some(format!("{flag},{value}")),
            _ => None,
        }
    }

    /// `list` has commas between its words.
    fn add_linkers(&mut self, list: &str) -> Result<()> {
        let mut words = VecDeque::from_iter(list.split(',').map(String::from));
        let mut kept = Vec::new();
        while let Some(word) = words.pop_front() {
            let (name, joined) =
                word.split_once('=').map_or((&*word, None), |(name, it)| (name, Some(it)));
            let mut value = |pending: &mut VecDeque<String>| {
                joined
                    .map(String::from)
                    .or_else(|| words.pop_front())
                    .unwrap_or_else(|| next_word(pending))
            };
            let is_lld_s = |flag: &str| FOR_ELF_LLD.split_whitespace().any(|known| known == flag);
            let for_pe = FOR_PE_LLD.iter().find(|(gnu, _)| *gnu == name);
            let version = PE_VERSIONS.iter().position(|flag| *flag == name);
            match (self.format, name) {
                (ObjectFormat::Elf, _) if is_lld_s(name) => self.done.for_linker.push(word),
                (ObjectFormat::Elf, _) if is_lld_s(&format!("{name}=")) && !self.makes_library => {
                    self.done.for_linker.push(format!("{name}={}", value(&mut self.pending)));
                }
                (ObjectFormat::Elf, "-z") => match value(&mut self.pending) {
                    keyword if is_lld_s(&format!("-z{keyword}")) => {
                        self.done.for_linker.push(format!("-z{keyword}"));
                    }
                    keyword => kept.push(format!("-z,{keyword}")),
                },
                (ObjectFormat::Elf, "--no-eh-frame-hdr") => {
                    bail!("zig's linker takes no {name}; remove it, or use `toolchain: host`")
                }
                // Sorting by alignment only saves padding.
                (ObjectFormat::Elf, "--sort-section") => {
                    if value(&mut self.pending) != "alignment" {
                        bail!("zig's linker takes no {name}; remove it, or use `toolchain: host`");
                    }
                }
                (ObjectFormat::Elf, "--as-needed" | "--no-as-needed") => {
                    self.keeps_unused = name == "--no-as-needed";
                    kept.push(word);
                }
                (ObjectFormat::Pe, "--subsystem") => {
                    self.subsystem = value(&mut self.pending);
                    kept.push(format!("{name},{}", self.subsystem));
                }
                (ObjectFormat::Pe, "-T" | "--script" | "--version-script") => {
                    if !value(&mut self.pending).ends_with(GOS_SCRIPT) {
                        bail!(
                            "the linker for Windows takes no {name}; remove it, or use `toolchain: host`"
                        );
                    }
                }
                (ObjectFormat::Pe, _) if for_pe.is_some() || version.is_some() => {
                    self.done.for_linker.extend(for_pe.map(|(_, own)| (*own).to_owned()));
                    if let Some(at) = version {
                        self.versions[at] = Some(value(&mut self.pending));
                    }
                }
                (ObjectFormat::MachO, "-ObjC") => self.add(["-ObjC"]),
                // rustc gives one for each library, whose exports no program of the release uses.
                (ObjectFormat::MachO, "-exported_symbols_list") if !self.makes_library => {
                    bail!(
                        "zig's linker for darwin takes no {name}; remove it, or use `toolchain: host`"
                    )
                }
                _ if TAKE_A_FILE.contains(&word.as_str()) => {
                    kept.push(format!("{word},{}", value(&mut self.pending)));
                }
                // zig takes a file to link only as an argument of its own.
                _ if !word.starts_with('-') && (word.ends_with(".a") || word.ends_with(".o")) => {
                    self.add_kept(std::mem::take(&mut kept));
                    self.done.args.push(word);
                }
                _ => kept.push(word),
            }
        }
        self.add_kept(kept);
        Ok(())
    }

    /// Adds the linker's words that zig understands as they are.
    fn add_kept(&mut self, words: Vec<String>) {
        if !words.is_empty() {
            self.done.args.push(format!("-Wl,{}", words.join(",")));
        }
    }

    fn finish(mut self) -> Translated {
        let number = |major: &Option<String>, minor: &Option<String>| {
            Some(format!("{}.{}", major.as_ref()?, minor.as_deref().unwrap_or("0")))
        };
        let [os_major, os_minor, major, minor] = &self.versions;
        let subsystem =
            number(major, minor).map(|it| format!("-subsystem:{},{it}", self.subsystem));
        let os = number(os_major, os_minor).map(|it| format!("-osversion:{it}"));
        self.done.for_linker.extend(subsystem.into_iter().chain(os));
        self.done
    }
}

/// The linker's next word, where that is in the driver's next argument.
fn next_word(pending: &mut VecDeque<String>) -> String {
    let arg = pending.pop_front().unwrap_or_default();
    if arg == "-Xlinker" {
        return pending.pop_front().unwrap_or_default();
    }
    let list = arg.strip_prefix("-Wl,").unwrap_or(&arg);
    let (word, rest) = list.split_once(',').unwrap_or((list, ""));
    if !rest.is_empty() {
        pending.push_front(format!("-Wl,{rest}"));
    }
    word.to_owned()
}

#[cfg(test)]
mod tests {
    use super::ObjectFormat::{Elf, MachO, Pe};
    use super::*;

    #[test]
    fn a_flag_that_clang_would_pass_over_is_refused_by_name() {
        for flag in [
            "-fsingle-precision-constant",
            "-fstack-check=generic",
            "-fsanitize=undefined",
            "-fopenmp",
        ] {
            assert!(
                translate(vec![flag.into()], Elf).is_err_and(|it| it.to_string().contains(flag))
            );
        }
    }

    #[test]
    fn a_flag_is_found_however_it_is_passed() {
        for (format, given, args, for_linker) in [
            (Elf, "-Wl,-z,now,--wrap,f,-s", "-Wl,-z,now,-s", "--wrap=f"),
            (Elf, "-Xlinker --dynamic-list -Xlinker l -u f", "-Wl,-u,f", "--dynamic-list=l"),
            (
                Elf,
                "-Wl,--version-script -Wl,v,-s -o -u",
                "-Wl,--no-gc-sections -Wl,-s -o -u",
                "--version-script=v",
            ),
            (Elf, "-Wp,-DA=1,-UB", "-Xpreprocessor -DA=1 -Xpreprocessor -UB", ""),
            (
                Pe,
                "-Wl,--subsystem,windows,--major-subsystem-version=6",
                "-Wl,--subsystem,windows",
                "-subsystem:windows,6.0",
            ),
            (Elf, "-Wl,-z -Wl,start-stop-gc,-z,now", "-Wl,-z,now", "-zstart-stop-gc"),
            (MachO, "-Wl,-ObjC", "-ObjC", ""),
            (MachO, "-force_load f.a -rpath /x", "-Wl,-force_load,f.a -Wl,-rpath,/x", ""),
            (MachO, "-undefined dynamic_lookup", "-undefined dynamic_lookup", ""),
            (MachO, "-sectcreate a b c -c a.c", "-c a.c", ""),
            (
                Elf,
                "-Tl.ld -uf --force-link=g --force-link h",
                "-Wl,-T,l.ld -Wl,-u,f -Wl,-u,g -Wl,-u,h",
                "",
            ),
            (Elf, "-Wl,--gc-sections -rdynamic -Xlinker -E -c a.c", "-c a.c", ""),
            (MachO, "-Wl,-force_load -Wl,f.a", "-Wl,-force_load,f.a", ""),
            (
                Elf,
                "-Wl,--whole-archive,f.a,--no-whole-archive",
                "-Wl,--whole-archive f.a -Wl,--no-whole-archive",
                "",
            ),
        ] {
            let done = translate(given.split(' ').map(String::from).collect(), format).unwrap();
            assert_eq!(
                (&*done.args[2..].join(" "), &*done.for_linker.join(" ")),
                (args, for_linker)
            );
        }
    }
}
