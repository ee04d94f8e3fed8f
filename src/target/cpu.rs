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

/// Whether `level`, as a variable of `go_level` holds it, asks for more than `lowest`.
pub fn is_above(level: &str, lowest: &str) -> bool {
    // Every Mac with Apple silicon, and no other arm64, is sure to have the options after a comma.
    let (number, options) = level.split_once(',').unwrap_or((level, ""));
    (number.len(), number) > (lowest.len(), lowest)
        || (!options.is_empty() && !options.ends_with("float"))
}

/// Whether a C compiler's flag lets it use instructions that the target's oldest processors lack.
pub fn raises_c(flag: &str, target: &Target) -> bool {
    const EXTENSIONS: &str = "avx sse3 ssse3 sse4 bmi fma f16c popcnt lzcnt movbe aes pclmul sha adx \
                              gfni vaes vpclmul amx cx16 rdrnd rdseed crc";
    let Some(option) = flag.strip_prefix("-m") else { return false };
    let Some(processor) = option.strip_prefix("arch=").or(option.strip_prefix("cpu=")) else {
        return EXTENSIONS.split(' ').any(|name| option.starts_with(name))
            || option.starts_with("fpu=neon");
    };
    let plainest = match target.arch() {
        "amd64" => "x86-64 x86_64 k8",
        "386" => "i386 i486 i586 i686 pentium pentium4",
        "arm64" if target.os() == "darwin" => "armv8-a apple-m1 apple_m1",
        "arm64" => "armv8-a",
        "armv5" => "armv5te",
        "arm" | "armv6" => "armv5te armv6 armv6+fp",
        "armv7" => "armv5te armv6 armv7-a armv7-a+fp",
        "ppc64" | "ppc64le" => "power8 pwr8",
        "riscv64" => "rv64gc rv64imafdc",
        "s390x" => "z10",
        "loong64" => "loongarch64",
        "mips" | "mipsle" => "mips32 mips32r2",
        "mips64" | "mips64le" => "mips3 mips64 mips64r2",
        _ => "",
    };
    !plainest.split(' ').chain(["generic", "baseline"]).any(|name| name == processor)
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
            assert_eq!(is_above(level, lowest), above, "{level}");
        }
    }
}
