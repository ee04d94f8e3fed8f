//! The CI services, and where each keeps its files.

use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Service {
    Github,
    Gitlab,
}

impl Service {
    /// The release workflow's file, then the nightly one's where that is another.
    pub fn files(self, top: &Path, project: &str) -> Vec<PathBuf> {
        let names: &[&str] = match self {
            Self::Github => &[".github/workflows/*-release.yml", ".github/workflows/*-nightly.yml"],
            Self::Gitlab => &[".gitlab/*-release.yml"],
        };
        names.iter().map(|name| top.join(name.replace('*', project))).collect()
    }

    /// The script that installs the pinned crossdock.
    pub fn installer(self) -> &'static str {
        match self {
            Self::Github => ".github/get-crossdock.sh",
            Self::Gitlab => ".gitlab/get-crossdock.sh",
        }
    }
}
