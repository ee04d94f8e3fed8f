//! install.sh and install.ps1.
//!
//! An installer holds no list of files: it reads the manifest of the version that it installs. So
//! the newest one installs every version, and each machine of a split build writes the same bytes.

mod address;
pub mod scripts;

use anyhow::Result;

pub use address::{Address, VERSION_HOLE, renamed};

use crate::config::Config;
use crate::manifest::{Archive, Binary, Format, Manifest};
use crate::target::Target;
use crate::version::Version;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Installer {
    Sh,
    Ps1,
}

impl Installer {
    pub const ALL: [Self; 2] = [Self::Sh, Self::Ps1];

    pub fn for_target(target: &Target) -> Self {
        if target.os() == "windows" { Self::Ps1 } else { Self::Sh }
    }

    pub fn file(self, project: &str) -> String {
        crate::plan::installer_name(project, if self == Self::Sh { "sh" } else { "ps1" })
    }

    /// The installer's text. It depends on the configuration, the version and its tag; and
    /// for a forge without `endpoint`, on the CI job's own server.
    pub fn render(self, config: &Config, version: &Version, tag: Option<&str>) -> Result<String> {
        let (settings, address) = (&config.installers, Address::new(config, version, tag)?);
        let vars = scripts::vars(config, version)
            .with("archive", settings.archive.as_ref().unwrap_or(&config.project))
            .with("base_url", address.base_url.unwrap_or_default())
            .with("latest_file", address.latest_file);
        match self {
            Self::Sh => scripts::render(
                settings.sh.as_ref(),
                include_str!("../../templates/install.sh"),
                &vars,
            ),
            Self::Ps1 => scripts::render(
                settings.ps1.as_ref(),
                include_str!("../../templates/install.ps1"),
                &vars,
            ),
        }
    }
}

/// The archive that the installers install when no plugin is named.
pub fn main_archive<'a>(manifest: &'a Manifest, config: Option<&Config>) -> Option<&'a str> {
    let wanted =
        config.and_then(|config| config.installers.archive.as_deref()).unwrap_or(&manifest.project);
    let names = manifest.archives().map(|(_, archive)| &archive.name);
    names.min_by_key(|name| (*name != wanted, name.len())).map(String::as_str)
}

/// A program's path in its archive; for a bare one, which is published under a longer name, its own.
pub fn program_path(archive: &Archive, binary: &Binary, target: &Target) -> String {
    match archive.format {
        Format::Binary => format!("{}{}", binary.name, target.exe()),
        _ => binary.path.clone(),
    }
}
