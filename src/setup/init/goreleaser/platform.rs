//! A build's platforms, as GoReleaser works them out, and the targets that they become.

use anyhow::Result;

use super::item::Item;
use crate::model::target::{Target, TargetName};
use crate::setup::init::doc::{Doc, Map};

/// The pairs that GoReleaser builds; it passes over other products of `goos` and `goarch`.
const PORTS: [(&str, &str); 15] = [
    ("aix", "ppc64"),
    ("android", "386 amd64 arm arm64"),
    ("darwin", "amd64 arm64"),
    ("dragonfly", "amd64"),
    ("freebsd", "386 amd64 arm arm64"),
    ("illumos", "amd64"),
    ("ios", "arm64"),
    ("js", "wasm"),
    (
        "linux",
        "386 amd64 arm arm64 loong64 mips mips64 mips64le mipsle ppc64 ppc64le riscv64 s390x",
    ),
    ("netbsd", "386 amd64 arm arm64"),
    ("openbsd", "386 amd64 arm arm64 riscv64"),
    ("plan9", "386 amd64 arm"),
    ("solaris", "amd64"),
    ("wasip1", "wasm"),
    ("windows", "386 amd64 arm64"),
];

/// Go's first-class ports.
const FIRST_CLASS: &str = "darwin_amd64 darwin_arm64 linux_386 linux_amd64 linux_arm linux_arm64 windows_386 windows_amd64";
const RUST_DEFAULTS: &str = "x86_64-unknown-linux-gnu x86_64-apple-darwin x86_64-pc-windows-gnu \
                             aarch64-unknown-linux-gnu aarch64-apple-darwin";

/// The start of a `GOARCH`; the key and the template field of its variant; and the default one.
const VARIANTS: [(&str, &str, &str, &str); 7] = [
    ("amd64", "goamd64", "Amd64", "v1"),
    ("386", "go386", "I386", "sse2"),
    ("arm64", "goarm64", "Arm64", "v8.0"),
    ("arm", "goarm", "Arm", "6"),
    ("mips", "gomips", "Mips", "hardfloat"),
    ("ppc64", "goppc64", "Ppc64", "power8"),
    ("riscv64", "goriscv64", "Riscv64", "rva20u64"),
];

/// The key, the template field and the default of a processor's variant.
fn variant_of(goarch: &str) -> (&'static str, &'static str, &'static str) {
    let row = VARIANTS.into_iter().find(|(start, ..)| goarch.starts_with(start));
    row.map_or(("", "", ""), |(_, key, field, default)| (key, field, default))
}

#[derive(Clone, Debug, PartialEq)]
pub struct GoPlatform {
    pub target: Target,
    goarch: String,
    /// The value of `GOARM`, `GOAMD64` or their like.
    variant: String,
    triple: Option<String>,
}

impl GoPlatform {
    fn go(goos: &str, goarch: &str, variant: &str) -> Result<Self> {
        let version = variant.split(',').next().unwrap_or(variant);
        let arch = if goarch == "arm" { format!("armv{version}") } else { goarch.into() };
        let target = format!("{goos}/{arch}").parse()?;
        Ok(Self { target, goarch: goarch.into(), variant: variant.into(), triple: None })
    }

    fn rust(triple: &str) -> Result<Self> {
        let TargetName { target, triple } = triple.parse()?;
        let variant = target.arm_version().unwrap_or_default().to_owned();
        let goarch = if variant.is_empty() { target.arch() } else { "arm" }.to_owned();
        Ok(Self { target, goarch, variant, triple })
    }

    pub fn universal() -> Result<Self> {
        Ok(Self { goarch: "all".into(), ..Self::go("darwin", "universal", "")? })
    }

    /// The value of a template field such as `.Arch`.
    pub fn field(&self, name: &str) -> Option<String> {
        let os = self.target.os();
        let variant = self.variant.split(',').next().unwrap_or_default();
        Some(match name {
            "Os" => os.into(),
            "Arch" => self.goarch.clone(),
            "Ext" => self.target.exe().into(),
            "Abi" => self.triple.iter().filter_map(|triple| triple.split('-').nth(3)).collect(),
            "Target" => self.triple.clone().unwrap_or_else(|| {
                format!("{os}_{}_{}", self.goarch, self.variant).trim_end_matches('_').into()
            }),
            _ if name == variant_of(&self.goarch).1 => variant.into(),
            _ if VARIANTS.iter().any(|(_, _, field, _)| *field == name) => String::new(),
            _ => return None,
        })
    }

    /// The variable that asks Go for this variant, where the target's name does not.
    pub fn env(&self) -> Option<(String, String)> {
        let (key, _, default) = variant_of(&self.goarch);
        let implied = [default, "", self.target.arm_version().unwrap_or_default()];
        let wide = if self.goarch.starts_with("mips64") { "64" } else { "" };
        (!implied.contains(&&*self.variant))
            .then(|| (key.to_uppercase() + wide, self.variant.clone()))
    }

    /// Whether an entry of `ignore` or `overrides` means this platform.
    pub fn matches(&self, rule: &Item) -> bool {
        let is = |key: &str, own: &str| {
            rule.get(key).text().is_none_or(|text| text.eq_ignore_ascii_case(own))
        };
        let own_key = variant_of(&self.goarch).0;
        let variants =
            VARIANTS.map(|(_, key, ..)| (key, if key == own_key { &*self.variant } else { "" }));
        let all =
            [("goos", self.target.os()), ("goarch", &self.goarch)].into_iter().chain(variants);
        // Every key is read, so that none is reported as left out.
        all.filter(|(key, own)| !is(key, own)).count() == 0
    }

    /// The entry under `targets:`.
    pub fn entry(&self) -> Doc {
        let name = TargetName { target: self.target.clone(), triple: self.triple.clone() };
        let described = self.target.row().is_none() && self.triple.is_none();
        let entry = Map::default().with("target", name.to_string());
        entry.maybe("goarch", described.then_some(&*self.goarch)).short()
    }
}

pub fn of_rust_build(build: &Item) -> Vec<GoPlatform> {
    let list = build.get("targets");
    let triples = if list.is_set() { list.texts() } else { RUST_DEFAULTS.split(' ').collect() };
    let platform = |written: &str| {
        let (triple, glibc) = written.split_once('.').unwrap_or((written, ""));
        if !glibc.is_empty() {
            list.changed(format_args!("the glibc floor is left out: set `glibc: \"{glibc}\"`"));
        }
        list.keep(GoPlatform::rust(triple))
    };
    triples.into_iter().filter_map(platform).collect()
}

pub fn of_go_build(build: &Item) -> Vec<GoPlatform> {
    let list = build.get("targets");
    let found = if list.is_set() { listed(&list) } else { product(build) };
    let mut platforms: Vec<GoPlatform> = Vec::new();
    for platform in found {
        let target = &platform.target;
        if let Some(first) = platforms.iter().find(|first| first.target == *target) {
            let (key, variant) = (variant_of(&platform.goarch).0, &platform.variant);
            if *first != platform {
                let at = if list.is_set() { list.clone() } else { build.get(key) };
                at.changed(format_args!("`{variant}` is left out: a target has one {key}"));
            }
        } else {
            platforms.push(platform);
        }
    }
    platforms
}

fn listed(list: &Item) -> Vec<GoPlatform> {
    let expand = |name| match name {
        "go_first_class" | "go_118_first_class" => FIRST_CLASS.split(' ').collect(),
        name => vec![name],
    };
    let platform = |name: &str| {
        let mut words = name.splitn(3, '_');
        let (goos, goarch) = (words.next()?, words.next().unwrap_or_default());
        list.keep(GoPlatform::go(goos, goarch, words.next().unwrap_or(variant_of(goarch).2)))
    };
    list.texts().into_iter().flat_map(expand).filter_map(platform).collect()
}

fn product(build: &Item) -> Vec<GoPlatform> {
    let words = |key: &str, default: &str| -> Vec<String> {
        let written = Some(build.get(key).texts()).filter(|texts| !texts.is_empty());
        let words = written.unwrap_or_else(|| default.split(' ').collect());
        let mut seen = std::collections::HashSet::new();
        words.into_iter().map(str::to_lowercase).filter(|word| seen.insert(word.clone())).collect()
    };
    let (mut systems, mut arches) =
        (words("goos", "darwin linux windows"), words("goarch", "amd64 arm64 386"));
    let is_port = |goos: &str, goarch: &str| {
        PORTS.iter().any(|(os, own)| *os == goos && own.split(' ').any(|arch| arch == goarch))
    };
    let unknown = |key: &str, word: &str| {
        build.get(key).changed(format_args!("`{word}` is left out: Go has no such {key}"));
        false
    };
    systems.retain(|goos| PORTS.iter().any(|(os, _)| os == goos) || unknown("goos", goos));
    arches.retain(|arch| PORTS.iter().any(|(os, _)| is_port(os, arch)) || unknown("goarch", arch));
    // A variant of a processor that is not built asks for nothing.
    VARIANTS.iter().for_each(|(_, key, ..)| build.get(key).accept());

    let mut platforms = Vec::new();
    for goos in &systems {
        for goarch in arches.iter().filter(|goarch| is_port(goos, goarch)) {
            let (key, _, default) = variant_of(goarch);
            let made = words(key, default).into_iter().map(|v| GoPlatform::go(goos, goarch, &v));
            platforms.extend(made.filter_map(|platform| build.get(key).keep(platform)));
        }
    }
    for rule in build.get("ignore").items() {
        if rule.pairs().is_empty() {
            rule.dropped("expected a map with `goos` and `goarch`");
        } else {
            platforms.retain(|platform| !platform.matches(&rule));
        }
    }
    platforms
}

pub fn targets(platforms: &[GoPlatform]) -> Vec<Target> {
    platforms.iter().map(|platform| platform.target.clone()).collect()
}

/// The shortest selectors for `chosen` among `all`; none where that is all of them.
pub fn selectors(chosen: &[Target], all: &[Target]) -> Vec<String> {
    if all.iter().all(|target| chosen.contains(target)) {
        return Vec::new();
    }
    let mut selectors: Vec<String> = Vec::new();
    for target in all.iter().filter(|target| chosen.contains(target)) {
        let whole = all.iter().all(|other| other.os() != target.os() || chosen.contains(other));
        let selector = if whole { target.os().to_owned() } else { target.to_string() };
        if !selectors.contains(&selector) {
            selectors.push(selector);
        }
    }
    selectors
}

/// Sorts platforms into groups with the same key, in the order of first appearance.
pub fn grouped<K: PartialEq>(
    keyed: impl IntoIterator<Item = (K, GoPlatform)>,
) -> Vec<(K, Vec<GoPlatform>)> {
    let mut groups: Vec<(K, Vec<GoPlatform>)> = Vec::new();
    for (key, platform) in keyed {
        match groups.iter_mut().find(|(own, _)| *own == key) {
            Some((_, group)) => group.push(platform),
            None => groups.push((key, vec![platform])),
        }
    }
    groups
}
