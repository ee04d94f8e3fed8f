//! The formats of archives and the algorithms of checksums, by the names that release.yaml and the
//! manifest share.

use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::target::Target;
use crate::support::error::suggest;

/// How an archive is packed; `binary` is the bare program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Format {
    TarGz,
    TarXz,
    TarZst,
    Zip,
    Binary,
}

impl Format {
    const NAMES: [(Self, &str); 8] = [
        (Self::TarGz, "tar.gz"),
        (Self::TarXz, "tar.xz"),
        (Self::TarZst, "tar.zst"),
        (Self::Zip, "zip"),
        (Self::Binary, "binary"),
        (Self::TarGz, "tgz"),
        (Self::TarXz, "txz"),
        (Self::TarZst, "tzst"),
    ];

    /// What a target gets unless told otherwise.
    pub fn usual(target: &Target) -> Self {
        if target.os() == "windows" { Self::Zip } else { Self::TarGz }
    }

    /// The archive format that a file's name ends in.
    pub fn of_name(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let mut archives = Self::NAMES.iter().filter(|(format, _)| *format != Self::Binary);
        archives
            .find(|(_, ending)| name.ends_with(&format!(".{ending}")))
            .map(|(format, _)| *format)
    }

    /// The end of the file's name, with its dot.
    pub fn extension(self, target: &Target) -> String {
        if self == Self::Binary { target.exe().to_owned() } else { format!(".{self}") }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            Self::NAMES.iter().find(|(format, _)| format == self).map_or("", |(_, name)| name),
        )
    }
}

impl FromStr for Format {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let written = text.trim().trim_start_matches('.');
        match Self::NAMES.iter().find(|(_, name)| name.eq_ignore_ascii_case(written)) {
            Some((format, _)) => Ok(*format),
            None => bail!(
                "unknown format `{text}`; {}",
                suggest(text, Self::NAMES.map(|(_, name)| name))
            ),
        }
    }
}

crate::support::text::as_string!(Format);

impl JsonSchema for Format {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Format".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "enum": Self::NAMES.map(|(_, name)| name) })
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    #[default]
    #[serde(alias = "sha-256")]
    Sha256,
    #[serde(alias = "sha-512")]
    Sha512,
    Blake3,
}

impl Algorithm {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sha256 => "sha256",
            Self::Sha512 => "sha512",
            Self::Blake3 => "blake3",
        }
    }
}
