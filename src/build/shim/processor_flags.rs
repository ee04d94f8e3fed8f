//! gcc's flags for the processor, as zig's `-mcpu`.
//!
//! zig takes `-march`, `-mcpu` and `-mtune` for one flag, of which the last counts, and knows none
//! of ARM's or RISC-V's architectures by gcc's names. cargo-zigbuild leaves those out.

use anyhow::{Result, bail};

/// The features that each `-mfpu` of 32-bit ARM adds, in zig's words.
const FLOAT_UNITS: [(&str, &str); 13] = [
    ("auto", ""),
    ("vfp", "+vfp2"),
    ("vfpv2", "+vfp2"),
    ("vfpv3-d16", "+vfp3d16"),
    ("vfpv3", "+vfp3+d32"),
    ("vfpv4-d16", "+vfp4d16"),
    ("vfpv4", "+vfp4+d32"),
    ("fp-armv8", "+fp_armv8+d32"),
    ("neon", "+neon+d32"),
    ("neon-vfpv3", "+neon+d32"),
    ("neon-vfpv4", "+neon+vfp4+d32"),
    ("neon-fp-armv8", "+neon+fp_armv8+d32"),
    ("crypto-neon-fp-armv8", "+neon+fp_armv8+d32+aes+sha2"),
];

/// `target` is zig's name for it. `chosen` is the `-march` that release.yaml gives, if any.
pub fn translate(args: Vec<String>, target: &str, chosen: Option<&str>) -> Result<Vec<String>> {
    let arch = target.split('-').next().unwrap_or_default();
    let mut rest = Vec::<String>::new();
    let mut for_clang = Vec::new();
    let mut cpu = None;
    let mut architecture = None;
    let mut float_unit = None;
    if arch.starts_with("x86") {
        for_clang.extend(implied_by_gcc(&args).into_iter().flat_map(target_feature));
    }
    for arg in args {
        // The value of a flag such as -Xassembler is another tool's.
        if rest.last().is_some_and(|last| last.starts_with("-X")) {
            rest.push(arg);
            continue;
        }
        match arg.split_once('=') {
            Some((name @ ("-march" | "-mcpu" | "-mtune"), "native"))
                if chosen != Some("native") =>
            {
                let Some(chosen) = chosen else {
                    bail!(
                        "{arg} would make a program for this machine's processor alone; remove it, or \
                         choose a processor in release.yaml, as with `env: {{CFLAGS: -march=x86-64}}` \
                         (CGO_CFLAGS for Go)"
                    )
                };
                if name != "-mtune" {
                    architecture = Some(chosen.to_owned());
                }
            }
            Some(("-mtune", "native")) => {}
            Some(("-mtune", name)) => {
                for_clang.extend(["-Xclang", "-tune-cpu", "-Xclang", name].map(String::from));
            }
            Some(("-mcpu", name)) => cpu = Some(name.to_owned()),
            Some(("-march", name)) => architecture = Some(name.to_owned()),
            Some(("-mfpu", name)) if is_arm(arch) => float_unit = Some(name.to_owned()),
            _ => {
                // zig gathers these into sets, and so loses their order and what each implies.
                for_clang.extend(features_of(&arg, arch).iter().flat_map(|it| target_feature(it)));
                rest.push(arg);
            }
        }
    }
    let mut features = String::new();
    match architecture.as_deref() {
        Some(name) if name.starts_with("armv") => {
            features = arm_features(name, is_arm(arch))?;
            if name.split('+').any(|extension| extension == "nosimd") {
                for_clang.extend(target_feature("-neon"));
            }
            // zig gives the assembler no features.
            for_clang.push(format!("-Wa,-march={name}"));
        }
        Some(name) if name.starts_with("rv") => features = riscv_features(name),
        // The cc crate names these for every build, and Rust's own baseline is above them.
        Some("i386" | "i486" | "i586" | "i686") if arch == "x86" => {}
        Some(name) => cpu = Some(name.to_owned()),
        None => {}
    }
    if let Some(name) = float_unit {
        let Some((_, own)) = FLOAT_UNITS.iter().find(|(known, _)| *known == name) else {
            bail!("-mfpu={name} is not known to zig; use another, or `toolchain: host`")
        };
        features += own;
    }
    if cpu.is_some() || !features.is_empty() {
        let cpu = cpu.unwrap_or_else(|| "baseline".into());
        // zig removes what follows a `-` even if a `+` has it too.
        let is_added = |name: &str| features.split('+').any(|added| added == name);
        let cpu = ["neon", "d32"]
            .iter()
            .filter(|it| is_added(it))
            .fold(cpu, |cpu, name| cpu.replace(&format!("-{name}"), ""));
        for_clang.push(format!("-mcpu={cpu}{features}"));
    }
    let end = rest.iter().position(|arg| arg == "--").unwrap_or(rest.len());
    rest.splice(end..end, for_clang);
    Ok(rest)
}

/// The arguments that turn one of LLVM's features on or off, behind zig's back.
fn target_feature(feature: &str) -> [String; 4] {
    ["-Xclang", "-target-feature", "-Xclang", feature].map(String::from)
}

/// gcc takes SSE 4.2 to come with POPCNT and CRC32, and AVX with XSAVE too. LLVM's features do not.
fn implied_by_gcc(args: &[String]) -> Vec<&'static str> {
    let starts = |arg: &str, starts: &str| starts.split(' ').any(|start| arg.starts_with(start));
    let mut has_sse_4_2 = false;
    let mut has_avx = false;
    for arg in args {
        if starts(arg, "-mavx -mfma -mf16c -mxop") {
            has_sse_4_2 = true;
            has_avx = true;
        } else if arg == "-msse4.2" || arg == "-msse4" {
            has_sse_4_2 = true;
        } else if starts(arg, "-mno-sse -mno-ssse3 -mgeneral-regs-only") && arg != "-mno-sse4a" {
            has_sse_4_2 = false;
            has_avx = false;
        } else if arg == "-mno-avx" {
            has_avx = false;
        }
    }
    let mut features = Vec::new();
    if has_sse_4_2 {
        features.extend(["+popcnt", "+crc32"]);
    }
    if has_avx {
        features.push("+xsave");
    }
    features
}

/// What a flag such as `-mavx2` or `-mno-sse4` turns on or off, in LLVM's words.
fn features_of(flag: &str, arch: &str) -> Vec<String> {
    const X86_STARTS: &str = "mmx sse ssse3 avx fma f16c xop bmi aes vaes pclmul vpclmul sha gfni amx \
        popcnt lzcnt movbe adx cx16 crc32 rdrnd rdseed xsave";
    let Some(option) = flag.strip_prefix("-m").filter(|it| !it.contains('=')) else {
        return Vec::new();
    };
    let (sign, name) = option.strip_prefix("no-").map_or(('+', option), |name| ('-', name));
    let names = match (arch, name) {
        ("x86_64" | "x86", "general-regs-only") => "-x87 -mmx -sse",
        ("aarch64", "general-regs-only") => "-fp-armv8 -neon",
        ("arm", "unaligned-access") if sign == '-' => "+strict-align",
        ("arm", "thumb") if sign == '+' => "+thumb-mode",
        ("x86_64" | "x86", "sse4") if sign == '+' => "+sse4.2",
        ("x86_64" | "x86", "sse4") => "-sse4.1",
        ("x86_64" | "x86", _) if X86_STARTS.split_whitespace().any(|it| name.starts_with(it)) => {
            return vec![format!("{sign}{name}")];
        }
        _ => "",
    };
    names.split_whitespace().map(String::from).collect()
}

fn is_arm(arch: &str) -> bool {
    ["arm", "armeb", "thumb"].contains(&arch)
}

/// For a name like `armv8.2-a+crc`. On arm64, cargo-zigbuild knows the extensions' names.
fn arm_features(name: &str, is_32_bit: bool) -> Result<String> {
    let mut parts = name.split('+');
    let level = parts.next().unwrap_or_default().trim_start_matches("arm");
    let mut features = format!("+{}", level.replace('-', "").replace('.', "_"));
    for extension in parts {
        let as_it_is = format!("+{extension}");
        features += match extension {
            _ if !is_32_bit => &as_it_is,
            "fp" => "",
            "simd" | "neon" => "+neon+d32",
            "crypto" => "+neon+d32+aes+sha2",
            "crc" | "dotprod" | "mp" => &as_it_is,
            _ => bail!("-march={name} is not known to zig; use another, or `toolchain: host`"),
        };
    }
    Ok(features)
}

/// For a name like `rv64gcv_zba`.
fn riscv_features(name: &str) -> String {
    let mut parts = name.trim_start_matches("rv64").trim_start_matches("rv32").split('_');
    let letters = parts.next().unwrap_or_default().replace('g', "imafd");
    let letters = letters.chars().filter(|letter| letter.is_ascii_alphabetic());
    letters.map(|letter| format!("+{letter}")).chain(parts.map(|it| format!("+{it}"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_flag_keeps_its_meaning() {
        for (target, given, chosen, expected) in [
            (
                "x86_64-linux",
                "-march=haswell -mtune=skylake",
                None,
                "-Xclang -tune-cpu -Xclang skylake -mcpu=haswell",
            ),
            ("x86_64-linux", "-march=native -c", Some("x86-64-v2"), "-c -mcpu=x86-64-v2"),
            ("x86-linux", "-mcpu=pentium4 -march=i686", None, "-mcpu=pentium4"),
            (
                "aarch64-linux",
                "-march=armv8.2-a+fp16",
                None,
                "-Wa,-march=armv8.2-a+fp16 -mcpu=baseline+v8_2a+fp16",
            ),
            (
                "arm-linux",
                "-mcpu=generic+v7a-d32-neon -mfpu=neon",
                None,
                "-mcpu=generic+v7a+neon+d32",
            ),
            ("riscv64-linux", "-march=rv64gc_zba", None, "-mcpu=baseline+i+m+a+f+d+c+zba"),
            ("aarch64-macos", "-Xarch_arm64 -march=armv8-a", None, "-Xarch_arm64 -march=armv8-a"),
        ] {
            let args = given.split(' ').map(String::from).collect();
            assert_eq!(translate(args, target, chosen).unwrap().join(" "), expected);
        }
    }
}
