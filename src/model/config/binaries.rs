//! An entry of `binaries:`.

use std::collections::BTreeMap;

use anyhow::Result;
use schemars::JsonSchema;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::commands::Timeout;
use super::{Argv, Env, Selectors, any_matches};
use crate::model::target::{PerTarget, Target};
use crate::support::yaml::At;

/// Programs that are made the same way. It has one of `cargo`, `go`, `command` and `prebuilt`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct BinaryEntry {
    /// Cargo bin names or globs.
    pub cargo: Vec<At<String>>,
    /// Folders of Go main packages, or globs of them.
    pub go: Vec<At<String>>,
    /// A command that writes the program to `{{ output }}`.
    pub command: Option<At<Argv>>,
    /// The path or URL of a finished program, or of an archive that holds it.
    pub prebuilt: Option<At<String>>,
    /// The program's name, without `.exe`; a template. It renames the one program of `cargo` or `go`.
    pub name: Option<At<String>>,
    /// The folder of the Cargo workspace, or that `go` and `command` start from.
    pub dir: Option<At<String>>,
    /// The targets that this entry serves; others must serve the rest. Default: all.
    pub targets: Selectors,
    /// Targets that are meant to go without these programs.
    pub absent: Selectors,
    /// Settings for some `targets`. Lists are appended, and other values replaced.
    pub overrides: Vec<At<BinaryEntry>>,
    /// Environment variables for the build.
    pub env: Env,
    /// More arguments for `cargo build` or `go build`.
    pub flags: Vec<At<String>>,
    /// Cargo features to turn on.
    pub features: Vec<At<String>>,
    /// Turn on every Cargo feature.
    pub all_features: Option<bool>,
    /// Whether Cargo's default features are on. Default: true.
    pub default_features: Option<bool>,
    /// The Cargo profile. Default: release.
    pub profile: Option<At<String>>,
    /// Flags for rustc, after those of the Cargo configuration.
    pub rustflags: Vec<At<String>>,
    /// Whether to strip symbols. Default: true, unless the Cargo profile sets `strip` or `debug`.
    pub strip: Option<bool>,
    /// Go variables to set to the version, as `import/path.Name`, or a map from each to its text.
    pub stamp: Vec<At<StampEntry>>,
    /// More flags for Go's linker.
    pub ldflags: Vec<At<String>>,
    /// Go build tags.
    pub tags: Vec<At<String>>,
    /// Whether Go may call C. Without it Go may not, and a package that is then only a stub is refused.
    pub cgo: Option<bool>,
    /// The files that `command` reads. With this its result is cached.
    pub inputs: Option<Vec<At<String>>>,
    /// Commands with the same lock never run at once.
    pub lock: Option<String>,
    /// How long one build may run. Default: 2h.
    pub timeout: Option<Timeout>,
    /// The SHA-256 of the `prebuilt` file, by target. A URL needs it.
    pub sha256: Option<At<PerTarget<String>>>,
    /// The program's path, or a glob of it, in the `prebuilt` archive.
    pub extract: Option<At<String>>,
    /// The program's version is meant to differ from the release's.
    pub own_version: Option<bool>,
    /// Libraries, or globs of them, that users are expected to have beyond the system's own.
    pub libraries: Vec<At<String>>,
    /// Its file's name in archives, packages and images, where two entries make one. Default: `name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub installed_as: Option<At<String>>,
    /// Completions and manual pages, for the archives and packages of every target.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub generate: Option<At<super::GenerateEntry>>,
}

/// A Go variable that gets the version, or a map from variables to their texts.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum StampEntry {
    Version(String),
    Texts(BTreeMap<String, At<String>>),
}

// By hand, since the derived reader would lose each text's place in the file.
impl<'de> Deserialize<'de> for StampEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameOrMap;

        impl<'de> Visitor<'de> for NameOrMap {
            type Value = StampEntry;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("a variable's name, or a map from names to texts")
            }

            fn visit_str<E: serde::de::Error>(self, name: &str) -> Result<StampEntry, E> {
                Ok(StampEntry::Version(name.to_owned()))
            }

            fn visit_map<M: MapAccess<'de>>(self, map: M) -> Result<StampEntry, M::Error> {
                BTreeMap::deserialize(MapAccessDeserializer::new(map)).map(StampEntry::Texts)
            }
        }

        deserializer.deserialize_any(NameOrMap)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builder {
    Cargo,
    Go,
    Command,
    Prebuilt,
}

impl Builder {
    pub fn key(self) -> &'static str {
        match self {
            Self::Cargo => "cargo",
            Self::Go => "go",
            Self::Command => "command",
            Self::Prebuilt => "prebuilt",
        }
    }

    /// The keys that mean something for this builder, beyond those that all share.
    fn keys(self) -> &'static str {
        match self {
            Self::Cargo => {
                "dir env flags features all_features default_features profile rustflags strip \
                 timeout own_version"
            }
            Self::Go => "dir env flags strip stamp ldflags tags cgo timeout own_version",
            Self::Command => "dir env inputs lock cgo timeout own_version",
            Self::Prebuilt => "sha256 extract",
        }
    }
}

impl At<BinaryEntry> {
    /// The folder that `dir` names.
    pub fn folder(&self) -> std::path::PathBuf {
        crate::support::files::normalize(
            &self.place.dir().join(self.dir.as_ref().map_or("", |dir| dir.as_str())),
        )
    }

    /// Which kind of entry this is. Keys of another kind are refused, never ignored.
    pub fn builder(&self) -> Result<Builder> {
        let set = self.keys_set()?;
        let all = [Builder::Cargo, Builder::Go, Builder::Command, Builder::Prebuilt];
        let named: Vec<_> =
            all.into_iter().filter(|b| set.iter().any(|key| key == b.key())).collect();
        let [builder] = *named else {
            return Err(self.error("an entry needs exactly one of cargo, go, command and prebuilt"));
        };
        for entry in [self].into_iter().chain(&self.overrides) {
            let is_override = !std::ptr::eq(entry, self);
            if is_override && entry.targets.is_empty() {
                return Err(entry.error("an override needs `targets`"));
            }
            for key in entry.keys_set()? {
                let own = key == builder.key() || builder.keys().split(' ').any(|own| own == key);
                let fixed = "cargo go name dir absent overrides installed_as generate"
                    .split(' ')
                    .any(|it| it == key);
                if is_override && fixed {
                    return Err(
                        entry.error(format_args!("an override can't set `{key}`; move it up"))
                    );
                }
                let common = "name targets absent overrides libraries installed_as generate";
                if !own && !common.split(' ').any(|it| it == key) {
                    let kind = builder.key();
                    return Err(
                        entry.error(format_args!("`{key}` does nothing with `{kind}`; remove it"))
                    );
                }
            }
        }
        Ok(builder)
    }
}

impl BinaryEntry {
    fn keys_set(&self) -> Result<Vec<String>> {
        let fields: serde_json::Map<_, _> = serde_json::from_value(serde_json::to_value(self)?)?;
        let unset = [serde_json::json!(null), serde_json::json!([]), serde_json::json!({})];
        Ok(fields
            .into_iter()
            .filter(|(_, value)| !unset.contains(value))
            .map(|(key, _)| key)
            .collect())
    }

    /// The entry with the overrides for any of `targets` applied.
    pub fn for_targets(&self, targets: &[&Target]) -> Self {
        let mut merged = Self { overrides: Vec::new(), ..self.clone() };
        for other in self
            .overrides
            .iter()
            .filter(|other| targets.iter().any(|target| any_matches(&other.targets, target)))
        {
            let other = other.value.clone();
            macro_rules! merge {
                (extend $($list:ident)*; replace $($value:ident)*) => {
                    $(merged.$list.extend(other.$list);)*
                    $(merged.$value = other.$value.or(merged.$value);)*
                };
            }
            merge!(
                extend env flags features rustflags stamp ldflags tags libraries;
                replace command prebuilt all_features default_features profile strip cgo lock
                    timeout sha256 extract own_version
            );
            other
                .inputs
                .into_iter()
                .for_each(|more| merged.inputs.get_or_insert_default().extend(more));
        }
        merged
    }
}
