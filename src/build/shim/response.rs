//! The files in which compilers pass a linker more arguments than a command line holds.

use std::path::Path;

use anyhow::{Context, Result};

/// cargo-zigbuild knows rustc's file by this name.
const RUSTCS: &str = "linker-arguments";

/// Puts the arguments in each `@FILE` in its place. True if rustc wrote one.
pub fn expand(args: &mut Vec<String>) -> Result<bool> {
    let mut by_rustc = false;
    for arg in std::mem::take(args) {
        match arg.strip_prefix('@').filter(|file| Path::new(file).is_file()) {
            None => args.push(arg),
            Some(file) if file.ends_with(RUSTCS) => {
                args.extend(fs_err::read_to_string(file)?.lines().map(unescape));
                by_rustc = true;
            }
            Some(file) => {
                let words = shlex::split(&fs_err::read_to_string(file)?);
                args.extend(words.with_context(|| format!("{file} has an open quote"))?);
            }
        }
    }
    Ok(by_rustc)
}

/// rustc writes an argument a line, with a backslash before each space and backslash.
fn unescape(line: &str) -> String {
    crate::support::text::join(line.split("\\\\").map(|part| part.replace('\\', "")), "\\")
}

/// Moves what follows the target into a file in `dir`, as rustc would write it.
pub fn shorten(args: &[String], dir: &Path) -> Result<Vec<String>> {
    let kept = args.iter().position(|arg| arg == "-target").map_or(0, |at| at + 2);
    let (kept, rest) = args.split_at(kept.min(args.len()));
    let lines = rest.iter().map(|arg| arg.replace('\\', "\\\\").replace(' ', "\\ ") + "\n");
    fs_err::write(dir.join(RUSTCS), lines.collect::<String>())?;
    Ok([kept, &[format!("@{}", dir.join(RUSTCS).display())]].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn arguments_come_back_from_their_file() {
        let dir = tempfile::tempdir().unwrap();
        let args = ["-g", "-target", "x", "a b", r"C:\it's\ \\", "@rpath"].map(String::from);
        let mut short = shorten(&args, dir.path()).unwrap();
        assert_eq!(short.len(), 4);
        assert!(expand(&mut short).unwrap());
        assert_eq!(short, args);
    }
}
