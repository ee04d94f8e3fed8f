//! The flags that undo zig's own defaults, for C that Cargo or Go has it compile.

/// zig turns its sanitizer on where no `-O` is given, as when CGO_CFLAGS is set at all, and for a
/// link spends seconds on its runtime. With `=all` in place of `=undefined`, it fails under -Werror
/// for Windows.
pub const NO_SANITIZER: &str = "-fno-sanitize=undefined";

/// For amd64: clang has this on and zig off, which breaks C that picks AVX-512 at run time. A link
/// must not get it, or zig would build its runtimes once more.
pub const AVX_512: &str = "-mevex512";

/// For cgo on 32-bit ARM, where zig would assume ARMv7 with NEON.
pub fn arm_cpu(version: &str) -> &'static str {
    match version {
        "5" => "generic+v5te+soft_float+strict_align",
        "6" => "generic+v6+strict_align+vfp2-d32",
        _ => "generic+v7a+vfp3-d32+thumb2-neon",
    }
}
