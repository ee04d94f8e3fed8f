//! What Cargo's profiles say about symbols, wherever they say it.

use std::path::Path;

use anyhow::{Context, Result};

use crate::support::cargo_config;

/// The `[profile]` tables of each file, the file that wins first.
pub struct Profiles(Vec<toml::Value>);

impl Profiles {
    /// Cargo's configuration, as seen from `dir`, comes before the manifest in `root`.
    pub(super) fn read(dir: &Path, root: &Path) -> Result<Self> {
        let path = root.join("Cargo.toml");
        let manifest = fs_err::read_to_string(&path)?.parse();
        let manifest = manifest.with_context(|| format!("cannot read {}", path.display()))?;
        let configured = cargo_config::layers(dir, &[])?.into_iter().rev().map(|it| it.table);
        let files = configured.chain([manifest]);
        Ok(Self(files.filter_map(|mut file| file.remove("profile")).collect()))
    }

    /// Whether `profile`, or one that it inherits, turns `debug` or `strip` on. None if none of
    /// them sets it. `variable` looks in the build's environment, which comes before any file.
    pub fn is_on<'v>(
        &self,
        profile: &str,
        key: &str,
        variable: impl Fn(&str) -> Option<&'v String>,
    ) -> Option<bool> {
        let own = |profile: &str, key: &str| {
            let name = format!("CARGO_PROFILE_{profile}_{key}").to_uppercase().replace('-', "_");
            variable(&name).cloned().or_else(|| {
                let value = self.0.iter().find_map(|file| file.get(profile)?.get(key))?;
                Some(value.as_str().map_or_else(|| value.to_string(), str::to_owned))
            })
        };
        let parent = |profile: &String| match profile.as_str() {
            "bench" => Some("release".to_owned()),
            "test" => Some("dev".to_owned()),
            _ => own(profile, "inherits"),
        };
        // Profiles that inherit in a circle are for Cargo to report.
        let mut chain = std::iter::successors(Some(profile.to_owned()), parent).take(64);
        let value = chain.find_map(|profile| own(&profile, key))?;
        Some(!["false", "0", "none"].contains(&value.as_str()))
    }
}
