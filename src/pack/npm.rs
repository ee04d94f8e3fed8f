//! npm packages: one for each platform with its programs, and a main one that starts those.
//!
//! The main one has the others as optional dependencies, of which npm installs the one that fits.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;

use anyhow::{Result, ensure};
use serde::Serialize;
use serde_json::{Value, json};

use super::portable::{self, Served};
use crate::model::manifest::{Format, Package, PackageType};
use crate::model::template::Vars;
use crate::plan::{Output, PackageFormat, PackageOrder, Packing, Planner};
use crate::remote::layout::without_build;

/// The files that it has beside its members.
#[derive(Serialize)]
struct NpmPackage(BTreeMap<String, String>);

/// A target in Node's words.
struct NodePlatform {
    os: String,
    cpus: Vec<String>,
    libc: Option<&'static str>,
    /// What ends its package's name.
    ending: String,
}

impl NodePlatform {
    fn of(planner: &Planner, order: &PackageOrder, all: &[PackageOrder]) -> Option<Self> {
        let target = &order.platform.target;
        let os = match target.os() {
            "windows" => "win32",
            "solaris" | "illumos" => "sunos",
            os @ ("aix" | "android" | "darwin" | "freebsd" | "linux" | "netbsd" | "openbsd") => os,
            _ => return None,
        };
        let cpu = match target.arch() {
            _ if target.arm_version().is_some() => "arm",
            "amd64" => "x64",
            "386" => "ia32",
            "mipsle" => "mipsel",
            // Node has one name for both byte orders.
            "ppc64le" => "ppc64",
            "ppc64" if os == "aix" => "ppc64",
            arch @ ("arm64" | "loong64" | "mips" | "riscv64" | "s390x" | "universal") => arch,
            _ => return None,
        };
        let libc = match Served::by(planner, order, all) {
            Served { glibc: true, musl: false } if os == "linux" => Some("glibc"),
            Served { glibc: false, .. } => Some("musl"),
            _ => None,
        };
        let cpus =
            if cpu == "universal" { vec!["x64".into(), "arm64".into()] } else { vec![cpu.into()] };
        // npmjs.com takes a new name with `win32-arm64` and no scope for spam.
        let keeps_win32 = order.entry.rename.get("windows").is_some_and(|word| word == "win32");
        let is_spam = os == "win32" && cpu == "arm64" && !order.name.starts_with('@');
        let system = if is_spam && !keeps_win32 { "windows" } else { os };
        let ending = format!("{system}-{cpu}{}", if libc == Some("musl") { "-musl" } else { "" });
        Some(Self { os: os.into(), cpus, libc, ending })
    }
}

pub fn add(planner: &mut Planner) -> Result<()> {
    planner.each_package(PackageType::Npm, |planner, mut orders| {
        portable::sort(&mut orders);
        let mut all = Vec::<(&PackageOrder, NodePlatform)>::new();
        for order in &orders {
            let platform = NodePlatform::of(planner, order, &orders);
            all.extend(
                platform
                    .filter(|new| all.iter().all(|it| it.1.ending != new.ending))
                    .map(|it| (order, it)),
            );
        }
        let Some((first, _)) = all.first() else { return Ok(()) };
        let (scope, own) = first.name.split_once('/').unwrap_or(("@a", &first.name));
        let is_word = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric())
                && word.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_' | '.'))
        };
        ensure!(
            scope.strip_prefix('@').is_some_and(is_word) && is_word(own),
            first.entry.error(format_args!(
                "`{}` can't name an npm package; write it in lowercase, as acme or @acme/cli",
                first.name
            ))
        );
        all.iter().try_for_each(|(order, platform)| of_platform(planner, order, platform))?;
        main_package(planner, first, &all)
    })
}

/// The file's name, what the manifest says of it, and its package.json so far.
fn describe(
    planner: &Planner,
    order: &PackageOrder,
    ending: Option<&str>,
) -> Result<(String, Package, Value)> {
    let (config, entry) = (planner.config(), &order.entry);
    let (name, version) = (
        crate::support::text::join([&*order.name].into_iter().chain(ending), "-"),
        without_build(&planner.identity().version).to_string(),
    );
    let repository = config
        .repository
        .as_ref()
        .map(|url| format!("git+{}.git", url.trim_end_matches('/').trim_end_matches(".git")));
    let mut fields = json!({
        "name": name,
        "version": version,
        "description": order.description(config)?.0,
        "license": order.line_or(&entry.license, &config.license)?,
        "homepage": order.homepage(&config.homepage)?,
        "author": order.line(&entry.maintainer)?,
        "repository": repository.map(|url| json!({ "type": "git", "url": url })),
    });
    fields.as_object_mut().into_iter().for_each(|it| it.retain(|_, value| !value.is_null()));
    let file = format!("{}-{version}.tgz", name.trim_start_matches('@').replace('/', "-"));
    let about = Package {
        name: order.name.clone(),
        version,
        architecture: ending.unwrap_or("any").into(),
        ..Package::default()
    };
    Ok((file, about, fields))
}

fn of_platform(planner: &mut Planner, order: &PackageOrder, platform: &NodePlatform) -> Result<()> {
    let (file, about, mut fields) = describe(planner, order, Some(&platform.ending))?;
    if !planner.claim_package(order, &file)? {
        return Ok(());
    }
    (fields["os"], fields["cpu"]) = (json!([platform.os]), json!(platform.cpus));
    platform.libc.iter().for_each(|libc| fields["libc"] = json!([libc]));
    // Yarn would keep it in a zip, from which no program runs.
    fields["preferUnplugged"] = true.into();
    let mut entries = planner.programs(order, "package/bin", false)?;
    entries.extend(planner.papers(order, "package", "package/README.md")?);
    let contents = entries.iter().map(|it| it.path.clone()).collect();
    let texts = [("package.json".into(), format!("{fields:#}\n"))].into();
    planner.pack_package(order, (file, about), (entries, contents), NpmPackage(texts))
}

fn main_package(
    planner: &mut Planner,
    order: &PackageOrder,
    all: &[(&PackageOrder, NodePlatform)],
) -> Result<()> {
    let (file, about, mut fields) = describe(planner, order, None)?;
    let group = order.format.group(&order.name);
    order.entry.blame(planner.reserve(&format!("`{group}`"), &file))?;
    if !planner.wants_once(&[&group, &order.name, &file]) {
        return Ok(());
    }
    let (mut packages, mut programs) = (BTreeMap::<_, Vec<_>>::new(), BTreeSet::new());
    let mut all = Vec::from_iter(all);
    // An npm that doesn't know `libc` installs both, and the static one runs everywhere.
    all.sort_by_key(|(_, it)| (it.libc != Some("musl"), it.cpus.len()));
    for (order, platform) in all {
        let name = format!("{}-{}", order.name, platform.ending);
        fields["optionalDependencies"][&name] = about.version.clone().into();
        platform.cpus.iter().for_each(|cpu| {
            packages.entry(format!("{}-{cpu}", platform.os)).or_default().push(name.clone())
        });
        programs.extend(
            order
                .binaries
                .iter()
                .map(|it| planner.file_stem(it, order.platform))
                .collect::<Result<Vec<_>>>()?,
        );
    }
    let mut texts = BTreeMap::new();
    for program in programs {
        let (path, vars) = (
            format!("bin/{program}.js"),
            Vars::default().with("packages", format_args!("{:#}", json!(packages))),
        );
        texts.insert(
            path.clone(),
            vars.with("program", &program)
                .render_file(include_str!("../../templates/npm-launcher.js"))?,
        );
        fields["bin"][&program] = path.into();
    }
    texts.insert("package.json".into(), format!("{fields:#}\n"));
    let entries = planner.papers(order, "package", "package/README.md")?;
    let contents = texts
        .keys()
        .map(|name| format!("package/{name}"))
        .chain(entries.iter().map(|it| it.path.clone()))
        .collect();
    let output = Output {
        summed: true,
        contents,
        package: Some(about),
        ..Output::new(file, order.format.kind(), None)
    };
    planner.add_pack(format!("pack {group}"), output, entries, NpmPackage(texts))
}

impl PackageFormat for NpmPackage {
    fn write(
        &self,
        Packing { packer, members, binaries }: Packing,
        out: &mut dyn Write,
    ) -> Result<()> {
        portable::check_libraries(binaries)?;
        let own = self.0.iter().map(|(name, text)| {
            packer.member(
                &format!("package/{name}"),
                if name.ends_with(".js") { 0o755 } else { 0o644 },
                text.as_bytes(),
            )
        });
        packer.write(
            Format::TarGz,
            &[own.collect::<Result<Vec<_>>>()?, members.to_vec()].concat(),
            out,
        )
    }
}
