//! What Go source shows when it is read as text, so that `init` needs neither Go nor the network.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::facts::go::{is_major_version, module_of};
use crate::support::files::{normalize, slashed};

/// Folders that Go itself passes over, or that hold other people's code.
const FOREIGN: [&str; 4] = ["vendor", "testdata", "node_modules", "target"];
/// Packages that build without cgo, and then fail when they are used.
const STUBS_WITHOUT_CGO: [&str; 2] = ["github.com/mattn/go-sqlite3", "gorm.io/driver/sqlite"];

/// A folder below a module, as Go's tools take it.
pub fn package_path(folder: &str) -> String {
    if folder.is_empty() { ".".into() } else { format!("./{folder}") }
}

pub fn main_packages(dir: &Path) -> Vec<PathBuf> {
    let is_own = |entry: &walkdir::DirEntry| {
        let name = entry.file_name().to_string_lossy();
        let foreign = name.starts_with(['.', '_']) || FOREIGN.contains(&&*name);
        entry.file_type().is_dir() && (entry.depth() == 0 || !foreign)
    };
    let is_main = |text: String| {
        let starts = |start: &str| text.lines().any(|line| line.starts_with(start));
        let constraint = text.lines().find_map(|line| line.strip_prefix("//go:build "));
        let package = text.lines().find_map(|line| line.strip_prefix("package "));
        package.and_then(|rest| rest.split_whitespace().next()) == Some("main")
            && starts("func main()")
            && !matches!(
                constraint.and_then(|rest| rest.split_whitespace().next()),
                Some("ignore" | "js" | "wasm")
            )
    };
    let folders = walkdir::WalkDir::new(dir).sort_by_file_name().into_iter().filter_entry(is_own);
    folders
        .flatten()
        .map(|entry| entry.into_path())
        .filter(|dir| sources(dir).any(is_main))
        .collect()
}

fn sources(package: &Path) -> impl Iterator<Item = String> {
    let is_source = |path: &PathBuf| {
        let name = path.to_string_lossy();
        name.ends_with(".go") && !name.ends_with("_test.go") && path.is_file()
    };
    let files =
        std::fs::read_dir(package).into_iter().flatten().flatten().map(|entry| entry.path());
    files.filter(is_source).filter_map(|path| read(&path))
}

fn read(path: &Path) -> Option<String> {
    Some(std::fs::read_to_string(path).ok()?.trim_start_matches('\u{feff}').to_owned())
}

/// The path of the module whose go.mod is in `dir`.
pub fn module_path(dir: &Path) -> Option<String> {
    let text = read(&dir.join("go.mod"))?;
    let mut words = text.lines().map(str::split_whitespace);
    words.find_map(|mut line| {
        (line.next()? == "module").then(|| line.next())?.map(|path| path.trim_matches('"').into())
    })
}

/// The name that `go build` gives the program in `package`.
pub fn program_name(package: &Path) -> String {
    let path = module_path(package).unwrap_or_else(|| slashed(package));
    path.rsplit('/').find(|part| !is_major_version(part)).unwrap_or(&path).to_owned()
}

/// The lines of a file, without their comments.
fn code(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(|line| line.split("//").next().unwrap_or(line).trim_end())
}

/// Whether `files` declare a variable that the linker can set.
fn declares(files: &[String], name: &str) -> bool {
    let mut in_block = false;
    files.iter().flat_map(|text| code(text)).any(|line| {
        in_block = line == "var (" || (in_block && line != ")");
        line.strip_prefix("var ").or(in_block.then(|| line.trim())).is_some_and(|declaration| {
            let (names, value) = declaration.split_once('=').unwrap_or((declaration, ""));
            names.split([' ', '\t', ',']).any(|own| own == name)
                && (value.trim().starts_with(['"', '`']) || declaration.ends_with(" string"))
        })
    })
}

/// Whether `files` give `Version` a number that no release would have, as an API's `v1beta1` or `2.0`.
fn has_protocols_version(files: &[String]) -> bool {
    files.iter().flat_map(|text| code(text)).any(|line| {
        let (names, value) = line.split_once('=').unwrap_or_default();
        let text = value.split(['"', '`']).nth(1).unwrap_or_default();
        names.split_whitespace().any(|name| name == "Version")
            && text.contains(|c: char| c.is_ascii_digit())
            && crate::model::version::parse(text).is_err()
    })
}

/// Whether `files` mention a name more than once, outside strings.
fn is_used(files: &[String], name: &str) -> bool {
    let code = files.iter().flat_map(|text| code(text)).flat_map(|line| line.split('"').step_by(2));
    let words = code.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_'));
    words.filter(|word| *word == name).nth(1).is_some()
}

/// The import paths in a file's text.
fn imports(text: &str) -> impl Iterator<Item = &str> {
    let mut in_block = false;
    code(text).filter_map(move |line| {
        in_block = line == "import (" || (in_block && line != ")");
        (in_block || line.starts_with("import ")).then(|| line.split('"').nth(1))?
    })
}

/// A main package, with the packages of its own module that it imports, however indirectly.
pub struct MainPackage {
    /// The text of each one's files, by import path or `main`.
    packages: BTreeMap<String, Vec<String>>,
}

impl MainPackage {
    pub fn read(main: &Path) -> Self {
        let module = module_of(main).and_then(|dir| Some((dir, module_path(dir)?)));
        let folder = |import: &str| {
            let (dir, path) = module.as_ref()?;
            let below = import.strip_prefix(path)?;
            Some(dir.join(if below.is_empty() { below } else { below.strip_prefix('/')? }))
        };
        let mut packages = BTreeMap::new();
        let mut pending = vec![("main".to_owned(), main.to_owned())];
        while let Some((import, dir)) = pending.pop() {
            packages.entry(import).or_insert_with(|| {
                let files: Vec<String> = sources(&dir).collect();
                let own = files.iter().flat_map(|text| imports(text));
                pending.extend(own.filter_map(|import| Some((import.to_owned(), folder(import)?))));
                files
            });
        }
        Self { packages }
    }

    fn files(&self) -> impl Iterator<Item = &String> {
        self.packages.values().flatten()
    }

    /// Whether `variable`, as `import/path.Name`, is one that the program shows using.
    pub fn can_stamp(&self, variable: &str) -> bool {
        let Some((import, name)) = variable.rsplit_once('.') else { return false };
        let Some(files) = self.packages.get(import) else { return false };
        let qualified = format!("{}.{name}", import.rsplit('/').next().unwrap_or(import));
        declares(files, name)
            && (is_used(files, name) || self.files().any(|text| text.contains(&qualified)))
    }

    /// The variable that holds the version. Only in packages with the usual names is a `Version`
    /// taken for the program's, and not that of a protocol; or in one that `main` imports itself.
    pub fn stamp(&self, program: &str) -> Option<String> {
        const USUAL: [&str; 5] = ["version", "build", "buildinfo", "cmd", "cli"];
        let main = self.packages.get("main")?;
        let mut candidates = vec!["main.version".to_owned(), "main.Version".to_owned()];
        let own = [
            "appVersion",
            "AppVersion",
            "buildVersion",
            "BuildVersion",
            &format!("{program}Version"),
        ]
        .map(|name| format!("main.{name}"));
        candidates.extend(own);
        for (import, files) in &self.packages {
            let last = import.rsplit('/').next().unwrap_or(import);
            if USUAL.contains(&last) {
                candidates.extend(["Version", "version"].map(|name| format!("{import}.{name}")));
            } else if main.iter().any(|text| text.contains(&format!("{last}.Version")))
                && !has_protocols_version(files)
            {
                candidates.push(format!("{import}.Version"));
            }
        }
        candidates.into_iter().find(|variable| self.can_stamp(variable))
    }

    /// Whether it takes its version from what Go records of the checkout.
    pub fn reads_build_info(&self) -> bool {
        self.files().any(|text| text.contains("ReadBuildInfo()") && text.contains(".Main"))
    }

    /// An import that needs cgo. One in a file with a build constraint may be meant to be left out.
    pub fn needs_cgo(&self) -> Option<&str> {
        let is_optional = |text: &&String| text.lines().any(|line| line.starts_with("//go:build"));
        let has_fallback = |files: &[String]| files.iter().any(|text| text.contains("!cgo"));
        let packages = self.packages.values().filter(|files| !has_fallback(files));
        let files = packages.flatten().filter(|text| !is_optional(text));
        let mut all = files.flat_map(|text| imports(text));
        all.find(|import| *import == "C" || STUBS_WITHOUT_CGO.contains(import))
    }
}

/// Whether a go.work stands over `module` and does not list it, so that Go refuses to build there.
pub fn is_outside_workspace(module: &Path) -> bool {
    let found = module.ancestors().find_map(|dir| Some((dir, read(&dir.join("go.work"))?)));
    found.is_some_and(|(dir, text)| {
        let mut words =
            code(&text).filter(|line| !line.contains("=>")).flat_map(str::split_whitespace);
        !words.any(|word| normalize(&dir.join(word.trim_matches(['"', '`']))) == module)
    })
}
