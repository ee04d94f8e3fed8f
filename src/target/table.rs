//! All that crossdock knows about each target. Adding a target is adding a row.

use crate::version::OsVersion;

pub struct Row {
    pub name: &'static str,
    /// The Rust triple. Empty for a target that is merged from others.
    pub triple: &'static str,
    /// zig's name for the target, used for cgo.
    pub zig: &'static str,
    /// `GOARCH`, which is also how inspection and OCI images name the processor.
    pub goarch: &'static str,
    /// The oldest glibc that Rust and zig support here; none without glibc.
    pub glibc: Option<OsVersion>,
    /// The qemu-user program that runs it, if any.
    pub qemu: &'static str,
    /// Debian's name for the processor, as in `libc6-armhf-cross`.
    pub debian: &'static str,
    /// Where that package puts its libraries, below `/usr`.
    pub sysroot: &'static str,
}

const fn row(
    name: &'static str,
    triple: &'static str,
    zig: &'static str,
    goarch: &'static str,
    glibc_minor: u32,
    qemu: &'static str,
    (debian, sysroot): (&'static str, &'static str),
) -> Row {
    let glibc = if glibc_minor == 0 { None } else { Some(OsVersion(2, glibc_minor, 0)) };
    Row { name, triple, zig, goarch, glibc, qemu, debian, sysroot }
}

/// For a target that needs no cross libraries, or has none.
const NONE: (&str, &str) = ("", "");

#[rustfmt::skip]
pub const TABLE: &[Row] = &[
    //  name                  Rust triple                       zig                       GOARCH  glibc 2.x  qemu        Debian and sysroot
    row("darwin/amd64",       "x86_64-apple-darwin",            "x86_64-macos",           "amd64",    0, "",             NONE),
    row("darwin/arm64",       "aarch64-apple-darwin",           "aarch64-macos",          "arm64",    0, "",             NONE),
    row("darwin/universal",   "",                               "",                       "",         0, "",             NONE),
    row("freebsd/amd64",      "x86_64-unknown-freebsd",         "x86_64-freebsd",         "amd64",    0, "",             NONE),
    row("linux/386",          "i686-unknown-linux-gnu",         "x86-linux-gnu",          "386",     17, "qemu-i386",    ("i386", "i686-linux-gnu")),
    row("linux/386-musl",     "i686-unknown-linux-musl",        "x86-linux-musl",         "386",      0, "qemu-i386",    NONE),
    row("linux/amd64",        "x86_64-unknown-linux-gnu",       "x86_64-linux-gnu",       "amd64",   17, "qemu-x86_64",  ("amd64", "x86_64-linux-gnu")),
    row("linux/amd64-musl",   "x86_64-unknown-linux-musl",      "x86_64-linux-musl",      "amd64",    0, "qemu-x86_64",  NONE),
    row("linux/arm64",        "aarch64-unknown-linux-gnu",      "aarch64-linux-gnu",      "arm64",   17, "qemu-aarch64", ("arm64", "aarch64-linux-gnu")),
    row("linux/arm64-musl",   "aarch64-unknown-linux-musl",     "aarch64-linux-musl",     "arm64",    0, "qemu-aarch64", NONE),
    row("linux/armv7",        "armv7-unknown-linux-gnueabihf",  "arm-linux-gnueabihf",    "arm",     17, "qemu-arm",     ("armhf", "arm-linux-gnueabihf")),
    row("linux/armv7-musl",   "armv7-unknown-linux-musleabihf", "arm-linux-musleabihf",   "arm",      0, "qemu-arm",     NONE),
    row("linux/ppc64le",      "powerpc64le-unknown-linux-gnu",  "powerpc64le-linux-gnu",  "ppc64le", 19, "qemu-ppc64le", ("ppc64el", "powerpc64le-linux-gnu")),
    row("linux/riscv64",      "riscv64gc-unknown-linux-gnu",    "riscv64-linux-gnu",      "riscv64", 27, "qemu-riscv64", ("riscv64", "riscv64-linux-gnu")),
    row("linux/riscv64-musl", "riscv64gc-unknown-linux-musl",   "riscv64-linux-musl",     "riscv64",  0, "qemu-riscv64", NONE),
    row("linux/s390x",        "s390x-unknown-linux-gnu",        "s390x-linux-gnu",        "s390x",   17, "qemu-s390x",   ("s390x", "s390x-linux-gnu")),
    row("windows/386",        "i686-pc-windows-gnullvm",        "x86-windows-gnu",        "386",      0, "",             NONE),
    row("windows/amd64",      "x86_64-pc-windows-gnu",          "x86_64-windows-gnu",     "amd64",    0, "",             NONE),
    row("windows/arm64",      "aarch64-pc-windows-gnullvm",     "aarch64-windows-gnu",    "arm64",    0, "",             NONE),
];

/// Other spellings of operating systems and processors.
pub const ALIASES: &[(&str, &str)] = &[
    ("macos", "darwin"),
    ("mac", "darwin"),
    ("osx", "darwin"),
    ("win", "windows"),
    ("x86_64", "amd64"),
    ("x64", "amd64"),
    ("aarch64", "arm64"),
    ("i386", "386"),
    ("i686", "386"),
    ("x86", "386"),
    ("armv7l", "armv7"),
    ("armhf", "armv7"),
    ("riscv64gc", "riscv64"),
    ("powerpc64le", "ppc64le"),
    ("ppc64el", "ppc64le"),
    ("loongarch64", "loong64"),
    ("universal2", "universal"),
];
