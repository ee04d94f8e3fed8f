//! Finds the packages that build without cgo, and then fail when they are used.
//!
//! Many packages use C where they can and do as well without it. So Go's own lists of a package's
//! files, with and without cgo, are compared, and the linked program is looked at.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, bail};

use super::inputs::GoList;
use super::package::ListedPackage;
use super::run::GoRun;
use crate::build::environment::words;
use crate::support::{files, text, ui};

/// How the errors start that a stand-in returns by name, whose texts are in other files.
const REFUSALS: [&str; 3] = ["ErrUnsupported", "ErrNotSupported", "ErrNotImplemented"];
/// Go's own package that calls BoringCrypto, under `GOEXPERIMENT=boringcrypto`. Without cgo it steps
/// aside in silence. Of the standard library's other packages, only `plugin` needs cgo.
const BORING: &str = "crypto/internal/boring";

/// Go's loader of plugins, and the words with which its stand-in fails.
const PLUGIN: (&str, &[u8]) = ("plugin", b"plugin: not implemented");

impl GoRun<'_> {
    /// The packages that may have other files with cgo, as they are then, by their import paths.
    pub(super) fn cgo_variants(&self, listing: &GoList) -> Result<BTreeMap<String, ListedPackage>> {
        let experiments = self.environment.get("GOEXPERIMENT").map(String::as_str);
        let wants_boring =
            experiments.unwrap_or(self.go.setting("GOEXPERIMENT")).contains("boring");
        let has_other_files = |package: &&ListedPackage| {
            let path = package.plain_path();
            let counts = !package.standard || path == PLUGIN.0 || (wants_boring && path == BORING);
            counts && package.count("IgnoredGoFiles") > 0
        };
        let paths = listing.packages.values().filter(has_other_files);
        let paths = BTreeSet::from_iter(paths.map(|package| package.plain_path().to_owned()));
        if self.build.cgo || paths.is_empty() {
            return Ok(BTreeMap::new());
        }
        let mut list =
            self.command(&["list", "-e", "-find", "-json=ImportPath,GoFiles,CgoFiles"], &[]);
        list.argv.extend(paths);
        list.env.insert("CGO_ENABLED".into(), "1".into());
        let mut users = BTreeMap::new();
        for package in serde_json::Deserializer::from_str(&list.read()?).into_iter() {
            let package: ListedPackage = package?;
            users.insert(package.import_path.clone(), package);
        }
        Ok(users)
    }
}

/// Refuses a program with a package that is little but C, or whose stand-in for C only complains.
/// C that has no stand-in may be an extra that registers itself, which gets a warning.
pub fn check(
    name: &str,
    program: &Path,
    packages: &[&ListedPackage],
    cgo_variants: &BTreeMap<String, ListedPackage>,
) -> Result<()> {
    for package in packages {
        let Some(with_cgo) = cgo_variants.get(package.plain_path()) else { continue };
        if package.plain_path() == BORING && with_cgo.count("CgoFiles") > 0 {
            bail!(
                "{name} is to use BoringCrypto, which Go leaves out without cgo; add `cgo: true` to the \
                 entry in `binaries`, or remove boringcrypto from GOEXPERIMENT"
            );
        }
        if package.plain_path() == PLUGIN.0 {
            if with_cgo.count("CgoFiles") > 0 && files::holds(program, PLUGIN.1)? {
                check_plugin_users(name, packages)?;
            }
            continue;
        }
        let mut is_stub = with_cgo.count("CgoFiles") > package.count("GoFiles");
        let shared = BTreeSet::from_iter(with_cgo.list("GoFiles"));
        let is_mostly_c = with_cgo.count("CgoFiles") >= shared.len().max(1);
        for stand_in in package.list("GoFiles").filter(|file| !shared.contains(file)) {
            let source = fs_err::read_to_string(package.dir.join(stand_in))?;
            let declarations = borrowed_declarations(&source, package, with_cgo)?;
            let lines = source.lines().chain(declarations.iter().map(String::as_str));
            let strings = lines.flat_map(|line| line.split('"').skip(1).step_by(2));
            is_stub |= is_mostly_c && REFUSALS.iter().any(|error| source.contains(error));
            for complaint in strings.filter(|it| is_complaint(it, is_mostly_c)) {
                is_stub |= files::holds(program, complaint.as_bytes())?;
            }
        }
        if is_stub {
            bail!(
                "{name} imports {}, which is only a stub without cgo; add `cgo: true` to the entry \
                 in `binaries`, or `cgo: false` if the program never uses it",
                package.plain_path()
            );
        }
        let has_stand_in = package.list("GoFiles").any(|file| !shared.contains(file));
        if with_cgo.count("CgoFiles") > 0 && !has_stand_in {
            ui::warn_once(format_args!(
                "without cgo, {} is built without {}; add `cgo: true` to the entry in `binaries`, or \
                 `cgo: false` if that is meant",
                package.plain_path(),
                text::join(with_cgo.list("CgoFiles"), ", ")
            ));
        }
    }
    Ok(())
}

/// Large dependencies can load plugins, and most of their users never ask them to.
fn check_plugin_users(name: &str, packages: &[&ListedPackage]) -> Result<()> {
    const ADVICE: &str =
        "add `cgo: true` to the entry in `binaries`, or `cgo: false` if it loads none";
    for user in packages.iter().filter(|it| it.list("Imports").any(|import| import == PLUGIN.0)) {
        if user.module.as_ref().is_some_and(|module| module.main) {
            bail!("{name} imports plugin, which loads no plugin without cgo; {ADVICE}");
        }
        let path = user.plain_path();
        ui::warn_once(format_args!("without cgo, {path} can load no plugin into {name}; {ADVICE}"));
    }
    Ok(())
}

/// The lines of a package's shared files that declare what a stand-in names, and its C does not. Errors
/// are often declared in a file of their own.
fn borrowed_declarations(
    stand_in: &str,
    package: &ListedPackage,
    with_cgo: &ListedPackage,
) -> Result<Vec<String>> {
    let mut names = BTreeSet::from_iter(words(stand_in));
    for file in with_cgo.list("CgoFiles") {
        for word in words(&fs_err::read_to_string(package.dir.join(file))?) {
            names.remove(word);
        }
    }
    let declares = |line: &&str| {
        let start = line.split_once(" = ").map_or("", |(start, _)| start);
        start
            .split_whitespace()
            .any(|word| word.len() > 3 && word != "const" && names.contains(word))
    };
    let mut lines = Vec::new();
    for file in with_cgo.list("GoFiles") {
        let source = fs_err::read_to_string(package.dir.join(file))?;
        lines.extend(source.lines().filter(declares).map(String::from));
    }
    Ok(lines)
}

/// The same for a program that a command has built, where there is no list of packages. Go turns cgo
/// off by itself for another target, and the stub that this most often gives is go-sqlite3's.
pub fn check_program(name: &str, program: &Path) -> Result<()> {
    const SETTING: &[u8] = b"build\tCGO_ENABLED=0";
    const COMPLAINT: &[u8] = b"requires cgo to work";
    if files::holds(program, COMPLAINT)? && files::holds(program, SETTING)? {
        bail!(
            "{name} has a package that is only a stub without cgo; build it with CGO_ENABLED=1 or a `go` \
             entry, or add `cgo: false` to its entry if the program never uses that package"
        );
    }
    Ok(())
}

/// A large package may lack one small thing without cgo, so there only the word itself counts.
fn is_complaint(text: &str, is_mostly_c: bool) -> bool {
    const WORDS: [&str; 8] = [
        "stub",
        "implemented",
        "unsupported",
        "not supported",
        "not available",
        "unavailable",
        "this build",
        "disabled",
    ];
    let text = text.to_lowercase();
    if ["fall back", "falling back", "fallback", "using "].iter().any(|way| text.contains(way)) {
        return false;
    }
    (text.contains("cgo") && text.contains(' '))
        || (is_mostly_c && WORDS.iter().any(|word| text.contains(word)))
}
