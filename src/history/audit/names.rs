//! Reading the version and target out of a file's name, and writing a name for another target.

use std::ops::Range;

use crate::model::manifest::Format;
use crate::model::target::{Target, customary};
use crate::model::version::{self, Version};

const SEPARATORS: [char; 3] = ['-', '_', '.'];

/// An archive's name in parts: `acme_1.4.0_Linux_x86_64.tar.gz`.
#[derive(Clone, Debug, PartialEq)]
pub struct Parts {
    /// What all targets' and versions' archives of this kind are called.
    pub archive: String,
    /// On a forge, names may go without one.
    pub version: Option<Version>,
    pub target: Target,
    pub format: Format,
    /// Where in the name the target is.
    span: Range<usize>,
}

fn known_target(text: &str) -> Option<Target> {
    // A failed parse looks for a near miss, which is slow, and most tries hold part of a version.
    if text.contains('.') || !text.contains(SEPARATORS) {
        return None;
    }
    let text = text.to_lowercase().replace('_', "-").replace("-all", "-universal");
    let text = text.replace("64bit", "amd64").replace("32bit", "386");
    text.parse::<Target>().ok().filter(|target| target.row().is_some())
}

/// Reads `NAME`, `VERSION` and `TARGET` in that order, in any of the usual spellings.
pub fn parse(name: &str) -> Option<Parts> {
    // Every cut is tried, and no file system has a longer name.
    if name.len() > 255 {
        return None;
    }
    let format = Format::of_name(name).unwrap_or(Format::Binary);
    let stem = match format {
        Format::Binary => name.strip_suffix(".exe").unwrap_or(name),
        _ => name.rsplit_once('.').map(|(stem, _)| stem.strip_suffix(".tar").unwrap_or(stem))?,
    };
    let cuts = |text: &str| Vec::from_iter(text.match_indices(SEPARATORS).map(|(at, _)| at));
    let (cut, target) =
        cuts(stem).into_iter().find_map(|at| Some((at, known_target(&stem[at + 1..])?)))?;
    let head = &stem[..cut];
    let versioned = cuts(head)
        .into_iter()
        .find_map(|at| Some((&head[..at], Some(version::parse(&head[at + 1..]).ok()?))));
    let (archive, version) = versioned.unwrap_or((head, None));
    let parts =
        Parts { archive: archive.into(), version, target, format, span: cut + 1..stem.len() };
    (!archive.is_empty()).then_some(parts)
}

pub fn is_checksums(name: &str) -> bool {
    let name = name.to_lowercase();
    let name = name.trim_end_matches(".txt");
    ["sums", "checksum", "sha256", "sha512", "blake3"].iter().any(|end| name.ends_with(end))
}

/// Whatever in `name` reads as MAJOR.MINOR.PATCH.
pub fn numbers(name: &str) -> impl Iterator<Item = Version> {
    name.split(|c: char| !c.is_ascii_digit() && c != '.').filter_map(|digits| {
        let mut parts = digits.trim_start_matches('.').split('.').map(|part| part.parse().ok());
        Some(Version::new(parts.next()??, parts.next()??, parts.next()??))
    })
}

/// How `name` spells its target.
pub fn spelling(name: &str) -> Option<&str> {
    Some(&name[parse(name)?.span])
}

/// `name` for another target, without its extension. A word is spelled as one of `others` has it.
pub fn respell(name: &str, target: &Target, others: &[&str]) -> Option<String> {
    let span = parse(name)?.span;
    let (os, joint, _) = match words(&name[span.clone()]) {
        Some(words) => words,
        None => {
            let triple =
                target.row().map(|row| customary(row.triple)).filter(|triple| !triple.is_empty());
            return Some(format!("{}{}", &name[..span.start], triple?));
        }
    };
    let (mut new_os, mut new_arch) = (target.os().to_owned(), target.arch());
    if os.starts_with(char::is_uppercase) {
        new_os[..1].make_ascii_uppercase();
    }
    for other in others.iter().chain([&name]) {
        let Some((parts, (os, _, arch))) = parse(other).zip(spelling(other).and_then(words)) else {
            continue;
        };
        if parts.target.os() == target.os() {
            new_os = os.to_owned();
        }
        if parts.target.arch() == target.arch() && parts.target.flavour().is_none() {
            new_arch = arch;
        }
    }
    let flavour = target.flavour().map(|flavour| format!("{joint}{flavour}")).unwrap_or_default();
    Some(format!("{}{new_os}{joint}{new_arch}{flavour}", &name[..span.start]))
}

/// The system, the separator and the rest; none for a Rust triple.
fn words(spelling: &str) -> Option<(&str, &str, &str)> {
    let is_triple = ["-unknown-", "-apple-", "-pc-"].iter().any(|word| spelling.contains(word));
    let at = spelling.find(SEPARATORS).filter(|_| !is_triple)?;
    Some((&spelling[..at], &spelling[at..=at], &spelling[at + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_names_that_other_tools_make() {
        for (name, meant) in [
            ("pulumi-v3.1.0-darwin-x64.tar.gz", "pulumi 3.1.0 darwin/amd64"),
            (
                "pulumi-resource-aws-native-v0.22.1-alpha.16+1a2b-windows-amd64.tar.gz",
                "pulumi-resource-aws-native 0.22.1-alpha.16+1a2b windows/amd64",
            ),
            ("acme_1.10.0_Linux_x86_64.tgz", "acme 1.10.0 linux/amd64"),
            ("acme_1.0.0_darwin_all.zip", "acme 1.0.0 darwin/universal"),
            ("rg-14.1.0-x86_64-unknown-linux-musl.tar.xz", "rg 14.1.0 linux/amd64-musl"),
            ("k3-s-aarch64-apple-darwin.tar.gz", "k3-s  darwin/arm64"),
            ("acme-v1.0.0-rc.1-windows-arm64.exe", "acme 1.0.0-rc.1 windows/arm64"),
        ] {
            let Parts { archive, version, target, .. } = parse(name).expect(name);
            assert_eq!(
                format!("{archive} {} {target}", crate::support::text::join(version, "")),
                meant
            );
        }
        for name in
            ["a-1.0.0-checksums.txt", "a-1.0.0-linux-amd64.zip.sha256", "é", "a_linux_386.deb"]
        {
            assert_eq!(parse(name), None, "{name}");
        }
    }

    #[test]
    fn a_new_name_is_spelled_like_the_old_ones() {
        let mac = "darwin/arm64".parse().unwrap();
        for (name, others, meant) in [
            ("a_1.0.0_Linux_x86_64.zip", &[][..], "a_1.0.0_Darwin_arm64"),
            ("a-1.0.0-macos-x64.zip", &["a-1.0.0-linux-aarch64.zip"], "a-1.0.0-macos-aarch64"),
            ("a-x86_64-apple-darwin.tar.xz", &[], "a-aarch64-apple-darwin"),
        ] {
            assert_eq!(respell(name, &mac, others).unwrap(), meant);
        }
    }
}
