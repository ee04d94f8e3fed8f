//! Finds the Go programs that a project releases, and the settings that each needs.

use std::path::{Path, PathBuf};

use super::doc::Map;
use super::go_source::{
    MainPackage, is_outside_workspace, main_packages, module_path, package_path, program_name,
};
use super::{Detected, Note, families};
use crate::facts::go::module_of;
use crate::support::files::slashed;

/// Folders whose programs serve the project's developers.
const CHORES: &str = "example examples internal tools tool scripts script hack test tests e2e \
                      docs doc gen samples bench benches benchmarks contrib fixtures";

/// `is_alone` where the project has no Cargo program.
pub fn find(dir: &Path, is_alone: bool) -> Detected {
    let mut found = Detected::default();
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
    if wanted.is_empty() && is_alone {
        std::mem::swap(&mut chores, &mut wanted);
    }
    let leave =
        |main: &Path, why: &str| Note::about(relative(main, dir), format!("left out: {why}"));
    found.notes.extend(chores.iter().map(|main| leave(main, "it looks like a tool or an example")));

    // Programs of one module with the same settings share an entry, and so a compiler call.
    let mut entries: Vec<(Vec<String>, Map)> = Vec::new();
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
        let program = MainPackage::read(main);
        let (stamp, cgo) = (program.stamp(&name), program.needs_cgo());
        let reads_git = stamp.is_none() && program.reads_build_info();
        let mut note = |message: String| found.notes.push(Note::about(name.clone(), message));
        if let Some(import) = cgo {
            note(format!("built with `cgo: true`, as it imports \"{import}\""));
        }
        if reads_git {
            note(
                "it reads its version from Go's build information, so it has `-buildvcs=true`; \
                 commit release.yaml, or Go will add `+dirty`"
                    .into(),
            );
        }
        let no_work = is_outside_workspace(module).then_some("off");
        let settings = Map::default()
            .maybe("dir", Some(relative(module, dir)).filter(|module| !module.is_empty()))
            .maybe("name", renamed)
            .maybe("stamp", stamp)
            .maybe("cgo", cgo.map(|_| true))
            .maybe("flags", reads_git.then(|| vec!["-buildvcs=true"]))
            .with("env", Map::default().maybe("GOWORK", no_work));
        let package = package_path(&relative(main, module));
        match entries.iter_mut().find(|(_, own)| *own == settings) {
            Some((packages, _)) => packages.push(package),
            None => entries.push((vec![package], settings)),
        }
        found.programs.push(name);
    }
    let in_module = |main: &PathBuf| package_path(&relative(main, module_of(main).unwrap_or(dir)));
    let all = Vec::from_iter(wanted.iter().chain(&chores).map(in_module));
    let entry = |(packages, settings): (Vec<String>, Map)| {
        Map::default().with("go", families::patterns(&packages, &all)).and(settings)
    };
    found.entries = entries.into_iter().map(entry).collect();
    found.name = module_path(dir).map(|_| program_name(dir));
    found
}
