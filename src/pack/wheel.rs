//! Python wheels whose scripts are the programs themselves, so no Python runs when they do.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde::Serialize;

use super::portable::{self, Served};
use crate::engine::archive::write_plain_zip;
use crate::model::manifest::{Package, PackageType};
use crate::model::program_docs::DocLayout;
use crate::model::version::{OsVersion, pep440};
use crate::plan::{Libc, PackageFormat, PackageOrder, Packing, Planner};
use crate::support::limit::DOCUMENT;
use crate::support::text::join;

/// The member that ends METADATA, and is not installed.
const README: &str = ".readme";

#[derive(Serialize)]
struct Wheel {
    /// `NAME-VERSION`, which starts its folders' names.
    stem: String,
    metadata: String,
    /// A prerelease as it was tagged. Two of them may have one spelling in Python, and must not
    /// pass for the same file.
    prerelease: Option<String>,
    tags: Vec<String>,
    macos: Option<OsVersion>,
}

pub fn add(planner: &mut Planner) -> Result<()> {
    planner.each_package(PackageType::Wheel, |planner, mut orders| {
        portable::sort(&mut orders);
        let mut taken = BTreeSet::new();
        for order in &orders {
            let tags = platform_tags(planner, order, &orders);
            if !tags.is_empty() && tags.iter().all(|tag| !taken.contains(tag)) {
                taken.extend(tags.clone());
                plan(planner, order, tags)?;
            }
        }
        Ok(())
    })
}

/// None where PyPI has no tag for the target.
fn platform_tags(planner: &Planner, order: &PackageOrder, all: &[PackageOrder]) -> Vec<String> {
    let target = &order.platform.target;
    let machine = match (target.os(), target.arch(), target.arm_version()) {
        ("windows", "386", _) => return vec!["win32".into()],
        ("windows", arch @ ("amd64" | "arm64"), _) => return vec![format!("win_{arch}")],
        ("linux", _, Some("6")) => return vec!["linux_armv6l".into()],
        ("linux", _, Some("7")) => "armv7l",
        ("linux" | "darwin", "amd64", _) => "x86_64",
        ("darwin", "arm64", _) => "arm64",
        ("darwin", "universal", _) => "universal2",
        ("linux", "arm64", _) => "aarch64",
        ("linux", "386", _) => "i686",
        ("linux", arch @ ("ppc64" | "ppc64le" | "riscv64" | "s390x"), _) => arch,
        _ => return Vec::new(),
    };
    if target.os() == "darwin" {
        // From macOS 11 on, installers know only major versions.
        let OsVersion(major, minor, _) = planner.oldest_macos(order);
        return vec![format!("macosx_{major}_{}_{machine}", if major > 10 { 0 } else { minor })];
    }
    let minor = match order.platform.libc {
        Libc::Glibc(OsVersion(_, minor, _)) => minor.max(17),
        _ => 17,
    };
    let Served { glibc, musl } = Served::by(planner, order, all);
    let tags = [
        (glibc, format!("manylinux_2_{minor}_{machine}")),
        // pip before 20.3 knows only this name.
        (glibc && minor == 17 && machine != "riscv64", format!("manylinux2014_{machine}")),
        (musl && machine != "ppc64", format!("musllinux_1_1_{machine}")),
    ];
    Vec::from_iter(BTreeSet::from_iter(tags.into_iter().filter(|it| it.0).map(|it| it.1)))
}

fn plan(planner: &mut Planner, order: &PackageOrder, tags: Vec<String>) -> Result<()> {
    let (config, entry, name) = (planner.config(), &order.entry, &order.name);
    let words = Vec::from_iter(name.split(['-', '_', '.']));
    ensure!(
        words.iter().all(|word| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric())),
        entry.error(format_args!("`{name}` can't name a wheel; give it a `name` of letters, digits and - _ . in its `overrides`"))
    );
    let version = pep440(&planner.identity().version);
    let stem = format!("{}-{version}", words.join("_").to_lowercase());
    let file = format!("{stem}-py3-none-{}.whl", tags.join("."));
    if !planner.claim_package(order, &file)? {
        return Ok(());
    }
    let mut entries = planner.programs(order, &format!("{stem}.data/scripts"), false)?;
    entries.extend(planner.docs(order, &format!("{stem}.data/data"), DocLayout::Prefix)?);
    entries.extend(planner.papers(order, &format!("{stem}.dist-info/licenses"), README)?);
    let (summary, details) = order.description(config)?;
    let url = |label: &str, url: Option<String>| {
        ("Project-URL", url.map(|url| format!("{label}, {url}")))
    };
    let maintainer = order.line(&entry.maintainer)?;
    let has_address = maintainer.as_ref().is_some_and(|it| it.contains('@'));
    let fields = [
        ("Metadata-Version", Some("2.1".into())),
        ("Name", Some(name.clone())),
        ("Version", Some(version.clone())),
        ("Summary", Some(format!("{summary:.512}"))),
        (if has_address { "Maintainer-email" } else { "Maintainer" }, maintainer),
        ("License", order.line_or(&entry.license, &config.license)?),
        url("Homepage", order.homepage(&config.homepage)?),
        url("Repository", order.line_or(&None, &config.repository)?),
        ("Description-Content-Type", Some("text/markdown".into())),
    ];
    let mut metadata = String::from_iter(
        fields.into_iter().filter_map(|(name, value)| Some(format!("{name}: {}\n", value?))),
    ) + "\n";
    metadata.extend(entries.iter().all(|it| it.path != README).then_some(details));
    let about =
        Package { name: name.clone(), version, architecture: tags.join("."), ..Package::default() };
    let contents = entries.iter().map(|it| it.path.clone()).filter(|it| it != README).collect();
    let tagged = &planner.identity().version;
    let prerelease = (!tagged.pre.is_empty()).then(|| tagged.to_string());
    let macos = (order.platform.target.os() == "darwin").then(|| planner.oldest_macos(order));
    planner.pack_package(
        order,
        (file, about),
        (entries, contents),
        Wheel { stem, metadata, prerelease, tags, macos },
    )
}

impl PackageFormat for Wheel {
    fn write(
        &self,
        Packing { packer, members, binaries }: Packing,
        out: &mut dyn Write,
    ) -> Result<()> {
        portable::check_libraries(binaries)?;
        for binary in binaries.iter().filter(|it| it.found.arch != "universal") {
            if let Some((needed, tagged)) = binary.found.macos.zip(self.macos) {
                ensure!(
                    needed <= tagged.max(OsVersion(11, 0, 0)),
                    "{} needs macOS {needed}, and its wheel would be for {tagged}; set `macos`",
                    binary.name
                );
            }
        }
        let (readme, mut members): (Vec<_>, Vec<_>) =
            members.iter().cloned().partition(|it| it.path == README);
        let readme =
            readme.iter().flat_map(|it| &it.blob).map(|blob| DOCUMENT.read_text(&blob.path));
        let metadata =
            self.metadata.clone() + &readme.collect::<Result<String>>()?.replace("\r\n", "\n");
        let tags = join(self.tags.iter().map(|tag| format!("Tag: py3-none-{tag}\n")), "");
        let from = self.prerelease.as_ref().map(|it| format!(" (for {it})")).unwrap_or_default();
        let wheel = format!(
            "Wheel-Version: 1.0\nGenerator: crossdock{from}\nRoot-Is-Purelib: false\n{tags}"
        );
        let path = |name: &str| format!("{}.dist-info/{name}", self.stem);
        for (name, text) in [("METADATA", metadata), ("WHEEL", wheel)] {
            members.push(packer.member(&path(name), 0o644, text.as_bytes())?);
        }
        let mut record = String::new();
        for (path, blob) in members.iter().filter_map(|it| Some((&it.path, it.blob.as_ref()?))) {
            let path = if path.contains([',', '"']) {
                format!("\"{}\"", path.replace('"', "\"\""))
            } else {
                path.clone()
            };
            let digest = BASE64_URL_SAFE_NO_PAD.encode(hex::decode(blob.digest.to_string())?);
            record += &format!("{path},sha256={digest},{}\n", blob.size);
        }
        members.push(packer.member(
            &path("RECORD"),
            0o644,
            format!("{record}{},,\n", path("RECORD")).as_bytes(),
        )?);
        write_plain_zip(packer, &members, out)
    }
}
