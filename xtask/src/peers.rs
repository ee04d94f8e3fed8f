//! The programs that tests and benchmarks run against, and installing the missing ones.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

#[derive(Clone, Copy)]
pub enum Source {
    Debian(&'static str),
    CondaForge(&'static str),
    Pip(&'static str),
    Npm(&'static str),
    /// The arguments of `cargo install`.
    Crate(&'static str),
}

use Source::{CondaForge, Crate, Debian, Npm, Pip};

/// A program on PATH, or an absolute path, and the packages that provide it.
pub type Peer = (&'static str, Source);

pub const FOR_TESTS: &[Peer] = &[
    ("actionlint", CondaForge("actionlint")),
    ("b3sum", Debian("b3sum")),
    ("bsdtar", Debian("libarchive-tools")),
    ("busybox", Debian("busybox")),
    ("chromium", Debian("chromium")),
    ("cmark-gfm", Debian("cmark-gfm")),
    ("cosign", CondaForge("cosign")),
    ("crane", CondaForge("crane")),
    ("createrepo_c", Debian("createrepo-c")),
    ("curl", Debian("curl")),
    ("docker-registry", Debian("docker-registry")),
    ("dpkg-scanpackages", Debian("dpkg-dev")),
    ("dsymutil", Debian("llvm")),
    ("g++", Debian("g++")),
    ("gdb", Debian("gdb")),
    ("git", Debian("git")),
    ("git-lfs", Debian("git-lfs")),
    ("gitea", CondaForge("gitea")),
    ("go", CondaForge("go-nocgo")),
    ("goreleaser", CondaForge("goreleaser")),
    ("gpg", Debian("gnupg")),
    ("lintian", Debian("lintian")),
    ("llvm-readelf", Debian("llvm")),
    ("make", Debian("make")),
    ("minisign", Debian("minisign")),
    ("mmdebstrap", Debian("mmdebstrap debian-archive-keyring")),
    ("npm", CondaForge("nodejs")),
    ("openssl", Debian("openssl")),
    ("pkg-config", Debian("pkg-config")),
    ("podman", Debian("podman")),
    ("ps", Debian("procps")),
    ("pwsh", CondaForge("powershell")),
    ("python3", Debian("python3 python3-pip")),
    ("qemu-aarch64", Debian("qemu-user")),
    ("rclone", CondaForge("rclone")),
    ("rpmbuild", Debian("rpm")),
    ("ruby", Debian("ruby")),
    ("sccache", CondaForge("sccache")),
    ("script", Debian("bsdutils")),
    ("shellcheck", Debian("shellcheck")),
    ("skopeo", Debian("skopeo")),
    ("syft", CondaForge("syft")),
    ("tofu", CondaForge("opentofu")),
    ("umoci", Debian("umoci")),
    ("unzip", Debian("unzip")),
    ("uv", CondaForge("uv")),
    ("weed", CondaForge("seaweedfs")),
    ("wget", Debian("wget")),
    ("wine", Debian("wine wine64")),
    ("xz", Debian("xz-utils")),
    ("zstd", Debian("zstd")),
    ("check-jsonschema", Pip("check-jsonschema")),
    ("pypi-server", Pip("pypiserver[passlib]")),
    ("twine", Pip("twine")),
    ("verdaccio", Npm("verdaccio@6")),
    ("/usr/aarch64-linux-gnu/lib/libgcc_s.so.1", Debian("libc6-arm64-cross libgcc-s1-arm64-cross")),
    ("/usr/arm-linux-gnueabi/lib/libc.so.6", Debian("libc6-armel-cross")),
    ("/usr/arm-linux-gnueabihf/lib/libc.so.6", Debian("libc6-armhf-cross")),
    ("/usr/i686-linux-gnu/lib/libc.so.6", Debian("libc6-i386-cross")),
    ("/usr/powerpc64le-linux-gnu/lib/libc.so.6", Debian("libc6-ppc64el-cross")),
    ("/usr/riscv64-linux-gnu/lib/libc.so.6", Debian("libc6-riscv64-cross")),
    ("/usr/s390x-linux-gnu/lib/libc.so.6", Debian("libc6-s390x-cross")),
];

pub const FOR_SLOW_TESTS: &[Peer] = &[
    (
        "cargo-binstall",
        Crate(
            "cargo-binstall@1.24.0 --ignore-rust-version --no-default-features --features=rustls",
        ),
    ),
    ("rcodesign", Crate("apple-codesign@0.29.0 --no-default-features")),
];

pub const FOR_BENCHMARKS: &[Peer] = &[
    ("cargo-zigbuild", Pip("cargo-zigbuild")),
    ("go", CondaForge("go-nocgo")),
    ("rpm", Debian("rpm")),
    ("unzip", Debian("unzip")),
    ("zstd", Debian("zstd")),
];

/// Installs what is missing, and puts it at the end of the shell's PATH. Debian's packages go into
/// the system, and the rest into target/peers.
pub fn install(sh: &Shell, peers: &[Peer]) -> Result<()> {
    let home = home(sh);
    let [conda, pip, npm, crates] = ["conda", "pip", "npm", "crates"].map(|name| home.join(name));
    let mut path: Vec<PathBuf> =
        std::env::split_paths(&sh.var_os("PATH").unwrap_or_default()).collect();
    path.extend([&conda, &pip, &npm, &crates].map(|prefix| prefix.join("bin")));
    sh.set_var("PATH", std::env::join_paths(&path)?);
    let has = |program: &str| path.iter().any(|dir| dir.join(program).exists());
    let (mut debian, mut conda_forge, mut pypi) = (Vec::new(), Vec::new(), Vec::new());
    let mut npmjs = Vec::new();
    for (_, from) in peers.iter().filter(|(program, _)| !has(program)) {
        match *from {
            Debian(packages) => debian.extend(packages.split(' ')),
            CondaForge(package) => conda_forge.push(package),
            Pip(package) => pypi.push(package),
            Npm(package) => npmjs.push(package),
            Crate(arguments) => {
                let arguments = arguments.split(' ');
                let install =
                    cmd!(sh, "cargo install --locked --debug --root {crates} {arguments...}");
                install.env("CARGO_PROFILE_DEV_DEBUG", "0").run()?;
            }
        }
    }
    if !debian.is_empty() {
        apt(sh, &debian).with_context(|| {
            format!("install what Debian calls {}, then try again", debian.join(" "))
        })?;
    }
    if !conda_forge.is_empty() {
        from_conda_forge(sh, &home, &conda_forge, has)?;
    }
    if !pypi.is_empty() {
        let pip = own_pip(sh, &home)?;
        cmd!(sh, "{pip} install --quiet {pypi...}").run()?;
    }
    if !npmjs.is_empty() {
        cmd!(sh, "npm install --silent --ignore-scripts --global --prefix {npm} {npmjs...}")
            .run()?;
    }
    Ok(())
}

/// Builds the GoReleaser that benchmarks run against, as its own releases are built, and puts it
/// first on the shell's PATH. conda-forge's is older.
pub fn newest_goreleaser(sh: &Shell) -> Result<PathBuf> {
    const VERSION: &str = "2.18.2";
    let bin = sh.current_dir().join("target").join("peers").join(format!("goreleaser-{VERSION}"));
    if !bin.join("goreleaser").exists() {
        cmd!(sh, "go install '-ldflags=-s -w' github.com/goreleaser/goreleaser/v2@v{VERSION}")
            .envs([("GOTOOLCHAIN", "auto"), ("CGO_ENABLED", "0")])
            .env("GOBIN", &bin)
            .run()?;
    }
    put_first_on_path(sh, &bin)?;
    Ok(bin.join("goreleaser"))
}

pub fn put_first_on_path(sh: &Shell, folder: &Path) -> Result<()> {
    sh.set_var("PATH", path_from(sh, folder)?);
    Ok(())
}

/// The shell's PATH, after `folder`.
pub fn path_from(sh: &Shell, folder: &Path) -> Result<String> {
    let path = sh.var_os("PATH").unwrap_or_default();
    let folders = [folder.to_owned()].into_iter().chain(std::env::split_paths(&path));
    Ok(std::env::join_paths(folders)?.to_string_lossy().into())
}

pub fn home(sh: &Shell) -> PathBuf {
    sh.current_dir().join("target").join("peers")
}

/// The program that runs a command as root.
pub fn sudo(sh: &Shell) -> Result<&'static str> {
    Ok(if cmd!(sh, "id -u").quiet().read()? == "0" { "env" } else { "sudo" })
}

/// pip, in an environment of our own.
pub fn own_pip(sh: &Shell, home: &Path) -> Result<PathBuf> {
    let (dir, pip) = (home.join("pip"), home.join("pip/bin/pip"));
    if !pip.exists() && cmd!(sh, "python3 -m venv {dir}").run().is_err() {
        apt(sh, &["python3-venv"])?;
        cmd!(sh, "python3 -m venv {dir}").run()?;
    }
    Ok(pip)
}

fn apt(sh: &Shell, packages: &[&str]) -> Result<()> {
    let sudo = sudo(sh)?;
    cmd!(sh, "{sudo} apt-get update -qq").run()?;
    let install = cmd!(
        sh,
        "{sudo} DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends {packages...}"
    );
    Ok(install.ignore_stdout().run()?)
}

fn from_conda_forge(
    sh: &Shell,
    home: &Path,
    packages: &[&str],
    has: impl Fn(&str) -> bool,
) -> Result<()> {
    let client = ["micromamba", "mamba", "conda"].into_iter().find(|client| has(client));
    let client = client.map_or_else(|| own_micromamba(sh, home), |client| Ok(client.into()))?;
    let prefix = home.join("conda");
    let verb = if prefix.exists() { "install" } else { "create" };
    Ok(cmd!(sh, "{client} {verb} --yes --quiet --prefix {prefix} --override-channels --channel conda-forge {packages...}").run()?)
}

/// Debian has no client for conda-forge, and PyPI has the conda project's library, which can fetch one.
fn own_micromamba(sh: &Shell, home: &Path) -> Result<PathBuf> {
    const FETCH: &str = "import asyncio, rattler, sys
async def fetch():
    machine = rattler.VirtualPackage.detect()
    found = await rattler.solve(['conda-forge'], ['micromamba'], virtual_packages=machine)
    await rattler.install(found, sys.argv[1], show_progress=False)
asyncio.run(fetch())";
    let (prefix, program) = (home.join("micromamba"), home.join("micromamba/bin/micromamba"));
    if !program.exists() {
        let pip = own_pip(sh, home)?;
        cmd!(sh, "{pip} install --quiet py-rattler").run()?;
        let python = pip.with_file_name("python");
        cmd!(sh, "{python} -c {FETCH} {prefix}")
            .quiet()
            .run()
            .context("cannot fetch micromamba")?;
    }
    Ok(program)
}
