//! What Cargo doesn't track about the builds in one target folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::build::apple::link::Imports;
use crate::cache::{Key, Record, Seen, Since};
use crate::plan::CargoBuild;
use crate::process::{self, Invocation};

#[derive(Default, Serialize, Deserialize)]
pub struct History {
    /// The C toolchain, with crossdock's own part in it, and its oldest system. A script that runs
    /// the compiler declares neither.
    pub system: Key,
    /// `apple_symbols`, which Cargo doesn't link again for.
    pub imports: Imports,
    pub env: Key,
    pub packages: BTreeSet<String>,
    /// The compiled build scripts of those packages.
    pub scripts: BTreeSet<PathBuf>,
    /// What any of the builds read, and when the last to read it began. A step's own record knows
    /// only of its last run, which `--only` may have narrowed.
    inputs: Vec<(Seen, Duration)>,
    /// Each bin's program as Cargo left it. A build that may rewrite one takes it out first.
    pub programs: BTreeMap<String, Seen>,
}

impl History {
    pub fn note_inputs(&mut self, record: &Record) {
        let again: BTreeSet<&PathBuf> = record.inputs.iter().map(|seen| &seen.path).collect();
        self.inputs.retain(|(seen, _)| !again.contains(&seen.path));
        self.inputs.extend(record.inputs.iter().map(|seen| (seen.clone(), record.time)));
    }

    /// What Cargo would not notice: one of `bins` is damaged, or an input has new content and an
    /// old time.
    pub fn has_hidden_change(&self, bins: &[String]) -> Result<bool> {
        for program in bins.iter().filter_map(|bin| self.programs.get(bin)) {
            if matches!(program.since()?, Since::Changed(Some(_))) {
                return Ok(true);
            }
        }
        for (seen, began) in &self.inputs {
            if matches!(seen.since()?, Since::Changed(Some(modified)) if modified < *began) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether a variable that we set has changed, and a build script reads it. A script that
    /// doesn't declare such a variable would keep its old output: last release's version, say.
    pub fn depends_on_change(&self, env: &Key, ours: &BTreeMap<String, String>) -> bool {
        let gone = |name: &str| std::env::var_os(name).is_none();
        let changed = env
            .differences(&self.env)
            .filter(|name| *name == "SDKROOT" || ours.contains_key(*name) || gone(name));
        let changed: Vec<&String> = changed.collect();
        let reads_one = |script: &PathBuf| {
            let code = std::fs::read(script).unwrap_or_default();
            changed.iter().any(|name| memchr::memmem::find(&code, name.as_bytes()).is_some())
        };
        changed.iter().any(|name| *name == "SDKROOT")
            || (!changed.is_empty() && self.scripts.iter().any(reads_one))
    }

    /// Makes Cargo build the project's own packages again. Their dependencies stay.
    pub fn clean(&mut self, build: &CargoBuild, target_dir: &Path) -> Result<()> {
        if self.packages.is_empty() {
            return Ok(());
        }
        let mut clean = Invocation {
            argv: ["cargo", "clean", "--quiet"].map(String::from).to_vec(),
            ..build.call.clone()
        };
        clean
            .argv
            .extend([format!("--target={}", build.triple), format!("--profile={}", build.profile)]);
        clean.argv.push(format!("--target-dir={}", target_dir.display()));
        clean.argv.extend(self.packages.iter().map(|package| format!("--package={package}")));
        // It fails when a package has left the workspace since.
        if clean.run().is_err() {
            process::check_interrupted()?;
            crate::files::reset_dir(&target_dir.join(&build.triple))?;
        }
        *self = Self::default();
        Ok(())
    }
}

/// Whether a build failed on a broken file of an earlier one, which Cargo never checks.
pub fn shows_damage(said: &str) -> bool {
    let signs = [
        "E0786",
        "failed to parse rlib",
        ".rlib: failed to parse archive",
        "corrupt metadata",
        "build-script-build` (never executed)",
    ];
    signs.iter().any(|sign| said.contains(sign))
}

/// Empties the folder of `profile` in `dir`.
pub fn remove_builds(dir: &Path, profile: &str) -> Result<()> {
    let folder = match profile {
        "dev" | "test" => "debug",
        "bench" => "release",
        other => other,
    };
    crate::files::reset_dir(&dir.join(folder))
}
