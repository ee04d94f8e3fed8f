//! What a `cargo build` made and read, from its messages and dep-info files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cargo_metadata::{BuildScript, Message};

use crate::build::Inputs;
use crate::files::normalize;
use crate::plan::CargoBuild;

#[derive(Default)]
pub struct Reported {
    pub executables: BTreeMap<String, PathBuf>,
    /// The folders of path packages, by id. Other packages can't change without the lock file.
    pub local_packages: BTreeMap<String, PathBuf>,
    pub local_scripts: Vec<PathBuf>,
    script_runs: Vec<BuildScript>,
}

impl Reported {
    pub fn add(&mut self, message: Message) {
        match message {
            Message::CompilerArtifact(artifact) => {
                if artifact.package_id.repr.contains("path+file:") {
                    let dir =
                        artifact.manifest_path.parent().map(PathBuf::from).unwrap_or_default();
                    self.local_packages.insert(artifact.package_id.repr, dir);
                    if artifact.target.is_custom_build() {
                        self.local_scripts
                            .extend(artifact.filenames.into_iter().take(1).map(PathBuf::from));
                    }
                }
                if let Some(path) = artifact.executable.filter(|_| artifact.target.is_bin()) {
                    self.executables.insert(artifact.target.name, path.into());
                }
            }
            Message::BuildScriptExecuted(run) => self.script_runs.push(run),
            _ => {}
        }
    }

    pub(super) fn inputs(&self, build: &CargoBuild) -> Inputs {
        let mut inputs = Inputs::default();
        // Paths that don't exist are inputs too: making one changes the build.
        inputs.paths.insert(build.workspace.join("Cargo.lock"));
        for dir in self.local_packages.values() {
            inputs.paths.insert(dir.join("build.rs"));
            inputs.paths.extend(dir.ancestors().map(|dir| dir.join("Cargo.toml")));
        }
        let homes = build.call.dir.ancestors().map(|dir| dir.join(".cargo"));
        for home in homes.chain(cargo_home()) {
            for config in [home.join("config"), home.join("config.toml")] {
                let text = std::fs::read_to_string(&config).unwrap_or_default();
                if text.parse::<toml::Table>().is_ok_and(|table| table.contains_key("include")) {
                    inputs.incomplete = Some("the Cargo configuration includes other files".into());
                }
                inputs.paths.insert(config);
            }
        }
        if build.call.argv.iter().any(|arg| arg.ends_with(".toml")) {
            inputs.incomplete = Some("its flags name a file".into());
        }
        for executable in self.executables.values() {
            match dep_info(&executable.with_extension("d")) {
                Some(paths) => inputs.paths.extend(paths),
                None => {
                    inputs.incomplete = Some("Cargo did not list the files that it read".into())
                }
            }
        }
        self.script_runs.iter().for_each(|run| self.add_script_inputs(run, &mut inputs));
        inputs
    }

    /// Those of `variables` that neither rustc nor a build script named in this build.
    pub(super) fn unread(
        &self,
        variables: &[&str],
        target_dir: &Path,
        triple: &str,
    ) -> Vec<String> {
        let is_other_target = |entry: &walkdir::DirEntry| {
            let name = entry.file_name().to_string_lossy();
            entry.depth() == 1 && name != triple && name.matches('-').count() >= 2
        };
        let files = walkdir::WalkDir::new(target_dir)
            .into_iter()
            .filter_entry(|entry| !is_other_target(entry));
        let dep_infos = files
            .flatten()
            .map(walkdir::DirEntry::into_path)
            .filter(|path| path.extension().is_some_and(|ending| ending == "d"));
        let outputs =
            self.script_runs.iter().map(|run| run.out_dir.with_file_name("output").into());
        let mut unread = variables.to_vec();
        for path in dep_infos.chain(outputs).chain(self.local_scripts.iter().cloned()) {
            let Ok(bytes) = std::fs::read(path) else { return Vec::new() };
            unread.retain(|name| memchr::memmem::find(&bytes, name.as_bytes()).is_none());
        }
        unread.into_iter().map(String::from).collect()
    }

    fn add_script_inputs(&self, run: &BuildScript, inputs: &mut Inputs) {
        let local = self.local_packages.get(&run.package_id.repr);
        let said = std::fs::read(run.out_dir.with_file_name("output")).unwrap_or_default();
        let said = String::from_utf8_lossy(&said);
        let watched = said.lines().filter_map(|line| {
            line.strip_prefix("cargo:")?.trim_start_matches(':').strip_prefix("rerun-if-changed=")
        });
        let watched: Vec<&Path> = watched.map(|path| Path::new(path.trim())).collect();
        if local.is_some() && watched.is_empty() && !said.contains(":rerun-if-env-changed=") {
            inputs.incomplete = Some("a build script does not say what it reads".into());
        }
        for path in watched.into_iter().filter(|path| local.is_some() || path.is_absolute()) {
            // A missing file makes Cargo run the script every time; this notes that too.
            inputs.add_tree(&normalize(&local.map_or(path.into(), |dir| dir.join(path))), true);
        }
    }
}

pub fn cargo_home() -> Option<PathBuf> {
    let set = std::env::var_os("CARGO_HOME").and_then(|home| std::path::absolute(home).ok());
    set.or_else(|| Some(dirs::home_dir()?.join(".cargo")))
}

/// The paths in a make rule, `output: a b\ c`. None if any is not absolute.
fn dep_info(file: &Path) -> Option<Vec<PathBuf>> {
    let text = std::fs::read_to_string(file).ok()?;
    let (_, paths) = text.lines().next()?.split_once(": ")?;
    let paths = paths.replace("\\ ", "\0");
    let paths = paths
        .split(' ')
        .filter(|path| !path.is_empty())
        .map(|path| PathBuf::from(path.replace('\0', " ")));
    paths.map(|path| path.is_absolute().then_some(path)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_a_rule_gives_absolute_paths_or_none() {
        let file = tempfile::NamedTempFile::new().unwrap();
        crate::fuzz::text(&["/t/a\\ b: /s/main.rs /s/a\\ b.rs\n\n/s/main.rs:\n"], |text| {
            std::fs::write(&file, text).unwrap();
            assert!(dep_info(file.path()).iter().flatten().all(|path| path.is_absolute()));
        });
    }
}
