//! Finds Go programs and their version variables by reading the source, so that `init` needs
//! neither Go nor the network.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::doc::Map;
use super::{Found, Note};
use crate::facts::go::is_major_version;
use crate::files::slashed;

/// Folders that Go itself passes over, or that hold other people's code.
const FOREIGN: [&str; 4] = ["vendor", "testdata", "node_modules", "target"];
/// Folders whose programs serve the project's developers.
const CHORES: &str = "example examples internal tools tool scripts script hack test tests e2e \
                      docs doc gen samples bench benchmarks";

pub fn find(dir: &Path) -> Found {
    let mut found = Found::default();
    let relative = |path: &Path, to: &Path| slashed(path.strip_prefix(to).unwrap_or(path));
    let below = |main: &Path, names: &str| {
        relative(main, dir).split('/').any(|part| names.split(' ').any(|name| name == part))
    };
    let mut mains = main_packages(dir);
    mains.retain(|main| module_of(main).is_some());
    // A project that keeps programs in cmd/ keeps its products there, or at a module's top.
    let uses_cmd = mains.iter().any(|main| below(main, "cmd") && !below(main, CHORES));
    let is_chore = |main: &PathBuf| {
        let stray = uses_cmd && !below(main, "cmd") && module_of(main) != Some(main);
        stray || below(main, CHORES) || program_name(main).starts_with("gen-")
    };
    let (mut chores, mut wanted): (Vec<_>, Vec<_>) = mains.into_iter().partition(is_chore);
    if wanted.is_empty() {
        std::mem::swap(&mut chores, &mut wanted);
    }
    let leave =
        |main: &Path, why: &str| Note::about(relative(main, dir), format!("left out: {why}"));
    found.notes.extend(chores.iter().map(|main| leave(main, "it looks like a tool or an example")));

    // Programs of one module with one stamp share an entry, and so a compiler call.
    let mut entries: BTreeMap<_, Vec<String>> = BTreeMap::new();
    wanted.sort_by_key(|main| main.components().count());
    for main in &wanted {
        let name = program_name(main);
        if found.programs.contains(&name) {
            found.notes.push(leave(main, "another program has its name"));
            continue;
        }
        let module = module_of(main).filter(|module| module.starts_with(dir)).unwrap_or(dir);
        // Below the top, crossdock would name a module's own program after its folder.
        let renamed = (main != dir && !main.ends_with(&name)).then(|| name.clone());
        let key = (relative(module, dir), stamp(main), renamed);
        entries.entry(key).or_default().push(package_path(&relative(main, module)));
        found.programs.push(name);
    }
    for ((module, stamp, name), packages) in entries {
        let entry = Map::default().with("go", packages);
        let module = Some(module).filter(|module| !module.is_empty());
        found.entries.push(entry.maybe("dir", module).maybe("name", name).maybe("stamp", stamp));
    }
    found.name = module_path(dir).map(|_| program_name(dir));
    found
}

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
        let package = text.lines().find_map(|line| line.strip_prefix("package "));
        package.and_then(|rest| rest.split_whitespace().next()) == Some("main")
            && starts("func main()")
            && !["ignore", "js", "wasm"].iter().any(|tag| starts(&format!("//go:build {tag}")))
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

fn module_of(package: &Path) -> Option<&Path> {
    package.ancestors().find(|dir| dir.join("go.mod").is_file())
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

/// Whether `package` declares a variable that the linker can set, and can use it.
pub fn has_variable(package: &Path, name: &str) -> bool {
    let (mut declared, mut mentions) = (false, 0);
    for text in sources(package) {
        let mut in_block = false;
        for line in text.lines().map(|line| line.split("//").next().unwrap_or(line).trim_end()) {
            in_block = line == "var (" || (in_block && line != ")");
            let declaration = line.strip_prefix("var ").or(in_block.then(|| line.trim()));
            if let Some(declaration) = declaration {
                let (names, value) = declaration.split_once('=').unwrap_or((declaration, "\"\""));
                declared |= names.split([' ', '\t', ',']).any(|own| own == name)
                    && value.trim().starts_with(['"', '`']);
            }
            let code = line.split('"').step_by(2);
            let words =
                code.flat_map(|code| code.split(|c: char| !c.is_alphanumeric() && c != '_'));
            mentions += words.filter(|word| *word == name).count();
        }
    }
    declared && (mentions > 1 || name.starts_with(char::is_uppercase))
}

/// Whether `variable`, as `import/path.Name`, is one that the program in `main` shows using.
pub fn can_stamp(main: &Path, variable: &str) -> bool {
    let Some((import, name)) = variable.rsplit_once('.') else { return false };
    if import == "main" {
        return has_variable(main, name);
    }
    let package = module_of(main).and_then(|module| {
        Some(module.join(import.strip_prefix(&module_path(module)?)?.trim_start_matches('/')))
    });
    package.is_some_and(|package| has_variable(&package, name))
        && sources(main).any(|text| text.contains(&format!("\"{import}\"")))
}

/// The variable that holds the version: the program's own, or that of a package that it imports.
fn stamp(main: &Path) -> Option<String> {
    let mut candidates = vec!["main.version".to_owned(), "main.Version".to_owned()];
    let module = module_path(module_of(main)?)?;
    for text in sources(main) {
        let imports = text.split('"').filter(|quoted| quoted.starts_with(&module));
        let used = |import: &&str| {
            text.contains(&format!("{}.Version", import.rsplit('/').next().unwrap_or(import)))
        };
        candidates.extend(imports.filter(used).map(|import| format!("{import}.Version")));
    }
    candidates[2..].sort();
    candidates.into_iter().find(|variable| can_stamp(main, variable))
}
