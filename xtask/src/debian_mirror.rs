//! A small part of Debian's archive, with its real signature, for the tests to serve on loopback.

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

use crate::peers;

const ARCHIVE: &str = "https://deb.debian.org/debian";
/// What the tests lock, and all that those need.
const PACKAGES: &str = "base-files debian-archive-keyring gcc-12-base jq libc6 libgcc-s1 libjq1 libonig5 libssl-dev libssl3 libstdc++6 zlib1g zlib1g-dev";

pub fn prepare(sh: &Shell) -> Result<()> {
    let (root, note) = (peers::home(sh).join("debian"), peers::home(sh).join("debian.txt"));
    if sh.read_file(&note).is_ok_and(|made| made == PACKAGES) {
        return Ok(());
    }
    let fetch = |path: &str| {
        let file = root.join(path);
        cmd!(sh, "curl -fsSL --retry 3 --create-dirs -o {file} {ARCHIVE}/{path}")
            .quiet()
            .run()
            .map(|()| file)
    };
    fetch("dists/bookworm/InRelease")?;
    fetch("dists/bookworm/main/binary-all/Packages.xz")?;
    for architecture in ["amd64", "arm64"] {
        let file = fetch(&format!("dists/bookworm/main/binary-{architecture}/Packages.xz"))?;
        let index = cmd!(sh, "xz -dc {file}").read()?;
        for name in PACKAGES.split(' ') {
            let (_, rest) = index.split_once(&format!("\nPackage: {name}\n")).context(name)?;
            fetch(rest.lines().find_map(|line| line.strip_prefix("Filename: ")).context(name)?)?;
        }
    }
    Ok(sh.write_file(note, PACKAGES)?)
}
