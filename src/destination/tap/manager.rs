//! The package managers: which archives each one serves, and how it writes a version.

use anyhow::Result;
use serde::Serialize;

use super::homebrew;
use crate::model::manifest::{Format, Manifest};
use crate::model::target::Target;
use crate::model::version::{self, Version};
use crate::support::http::encode;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manager {
    Homebrew,
    Cask,
    Scoop,
    Winget,
}

/// One archive, as templates see it.
#[derive(Serialize)]
pub struct TapArchive {
    os: String,
    pub arch: String,
    pub file: String,
    pub url: String,
    pub sha256: String,
    pub format: Format,
    /// Paths inside the archive.
    pub programs: Vec<String>,
    links: Vec<homebrew::BrewLink>,
}

impl Manager {
    /// The platforms that it serves, each with the targets that will do, best first.
    pub fn platforms(self) -> &'static [&'static [&'static str]] {
        match self {
            Self::Homebrew | Self::Cask => &[
                &["darwin/amd64", "darwin/universal"],
                &["darwin/arm64", "darwin/universal"],
                &["linux/amd64", "linux/amd64-musl"],
                &["linux/arm64", "linux/arm64-musl"],
            ],
            Self::Scoop | Self::Winget => {
                &[&["windows/amd64"], &["windows/arm64"], &["windows/386"]]
            }
        }
    }

    pub fn serves_any(self, targets: &[Target]) -> bool {
        let mut served = self.platforms().iter().copied().flatten().flat_map(|name| name.parse());
        served.any(|target: Target| targets.contains(&target))
    }

    /// Those that it takes of the keys that only some do.
    pub fn keys(self) -> &'static str {
        match self {
            Self::Homebrew => "template conflicts install after_install test ruby attach",
            Self::Cask => "template conflicts after_install ruby",
            Self::Scoop => "template after_install persist",
            Self::Winget => "publisher identifier tags",
        }
    }

    /// The folders that it looks for packages in, in its order.
    pub fn folders(self) -> &'static [&'static str] {
        match self {
            Self::Homebrew => &["Formula", "HomebrewFormula"],
            Self::Cask => &["Casks"],
            Self::Scoop => &["bucket"],
            Self::Winget => &["manifests"],
        }
    }

    pub fn is_package(self, text: &str) -> bool {
        match self {
            Self::Homebrew => text.contains("Formula"),
            Self::Scoop => text.contains("\"version\""),
            // They are never looked for at the top.
            Self::Cask | Self::Winget => false,
        }
    }

    pub fn downloads(
        self,
        manifest: &Manifest,
        name: &str,
        base_url: &str,
    ) -> Result<Vec<TapArchive>> {
        let mut downloads = Vec::new();
        for choices in self.platforms() {
            let choices: Vec<Target> =
                choices.iter().map(|name| name.parse()).collect::<Result<_>>()?;
            let built_for = |target| {
                manifest.archives().find(|(file, archive)| {
                    archive.name == name && file.target.as_ref() == Some(target)
                })
            };
            downloads.extend(choices.iter().find_map(built_for).map(|(file, archive)| {
                TapArchive {
                    os: choices[0].os().to_owned(),
                    arch: choices[0].arch().to_owned(),
                    file: file.name.clone(),
                    url: format!("{base_url}/{}", encode(&file.name)),
                    sha256: file.sha256.to_string(),
                    format: archive.format,
                    links: homebrew::links(archive),
                    programs: archive
                        .binaries
                        .iter()
                        .map(|binary| archive.program_path(binary, &choices[0]))
                        .collect(),
                }
            }));
        }
        Ok(downloads)
    }

    /// The version that a file in the repository is at, whoever wrote it.
    pub fn version_in(self, text: &str) -> Option<Version> {
        let written = match self {
            Self::Homebrew | Self::Cask => homebrew::version_in(text)?,
            Self::Winget => text
                .lines()
                .find_map(|it| it.strip_prefix("PackageVersion:"))?
                .trim()
                .trim_matches(['"', '\''])
                .into(),
            Self::Scoop => serde_json::from_str::<serde_json::Value>(text).ok()?["version"]
                .as_str()?
                .to_owned(),
        };
        version::parse(&written).or_else(|_| version::parse(&format!("{written}.0"))).ok()
    }
}
