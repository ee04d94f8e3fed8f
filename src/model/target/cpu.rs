//! The settings that make a program need more than its target's plainest processor.

use super::Target;

/// The variable by which Go chooses a level of `goarch`, and its lowest. The other processors'
/// default is their highest.
pub fn go_level(target: &Target, goarch: &str) -> Option<(&'static str, String)> {
    let (variable, lowest) = match goarch {
        "amd64" => ("GOAMD64", "v1"),
        "arm64" => ("GOARM64", "v8.0"),
        "ppc64" | "ppc64le" => ("GOPPC64", "power8"),
        "riscv64" => ("GORISCV64", "rva20u64"),
        "arm" => ("GOARM", target.arm_version()?),
        _ => return None,
    };
    Some((variable, lowest.to_owned()))
}

/// Whether `level`, as a variable of `go_level` holds it, asks for more than all of the target's
/// machines have. `lowest` is that function's too.
pub fn is_above(level: &str, lowest: &str, target: &Target) -> bool {
    let (number, options) = level.split_once(',').unwrap_or((level, ""));
    if target.os() == "darwin" && lowest == "v8.0" {
        return number > "v8.4";
    }
    let adds = !options.is_empty() && !options.ends_with("float");
    adds || (number.len(), number) > (lowest.len(), lowest)
}

/// Whether a C compiler's flag lets it use instructions that the target's oldest processors lack.
pub fn raises_c(flag: &str, target: &Target) -> bool {
    const EXTENSIONS: &str = "arch= cpu= fpu= avx sse3 ssse3 sse4 bmi fma f16c popcnt lzcnt movbe aes \
                              pclmul sha adx gfni vaes vpclmul amx cx16 rdrnd rdseed crc";
    let Some(option) = flag.strip_prefix("-m") else { return false };
    let (mut name, additions) = option.split_once('+').unwrap_or((option, ""));
    name = name.split_once('=').map_or(name, |(_, value)| value);
    // What rustc assumes too.
    let plainest = match (target.os(), target.arch()) {
        ("darwin", "amd64") => "x86-64 k8 nocona core2 penryn sse3 ssse3 sse4.1 cx16",
        ("darwin", "arm64") => {
            "apple-m1 armv8-a armv8.1-a armv8.2-a armv8.3-a armv8.4-a crc crypto aes sha2 sha3 lse fp16 dotprod"
        }
        ("windows", "amd64") => "x86-64 k8 nocona sse3 cx16",
        (_, "amd64") => "x86-64 k8",
        (_, "386") => "i386 i486 i586 i686 pentium pentium4",
        (_, "arm64") => "armv8-a simd fp",
        (_, "armv5") => "armv5te",
        (_, "arm" | "armv6") => "armv5te armv6 fp vfp vfpv2",
        (_, "armv7") => "armv5te armv6 armv7-a fp vfp vfpv2 vfpv3-d16",
        (_, "ppc64" | "ppc64le") => "power8",
        (_, "riscv64") => "rv64gc rv64imafdc",
        (_, "s390x") => "z10",
        (_, "loong64") => "loongarch64",
        (_, "mips" | "mipsle") => "mips32 mips32r2",
        (_, "mips64" | "mips64le") => "mips3 mips64 mips64r2",
        _ => "",
    };
    let is_plain =
        |word: &str| plainest.split(' ').chain(["generic", "baseline", ""]).any(|it| it == word);
    EXTENSIONS.split(' ').any(|start| option.starts_with(start))
        && !additions.split('+').chain([name]).all(is_plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn levels_are_compared_with_the_lowest() {
        for (level, lowest, above) in [
            ("v1", "v1", false),
            ("v3", "v1", true),
            ("power10", "power8", true),
            ("v8.0,lse", "v8.0", true),
            ("6", "7", false),
            ("7,softfloat", "7", false),
        ] {
            assert_eq!(is_above(level, lowest, &"linux/arm64".parse().unwrap()), above, "{level}");
        }
    }

    #[test]
    fn each_system_has_its_own_plainest_processor() {
        for (flag, plain, raised) in [
            ("-msse4.1", "darwin/amd64", "linux/amd64"),
            ("-march=nocona", "windows/amd64", "linux/amd64"),
            ("-march=armv8-a+crypto", "darwin/arm64", "linux/arm64"),
            ("-mfpu=vfpv3-d16", "linux/armv7", "linux/armv6"),
        ] {
            assert!(
                !raises_c(flag, &plain.parse().unwrap())
                    && raises_c(flag, &raised.parse().unwrap()),
                "{flag}"
            );
        }
    }
}
