//! The text of a package manager's files for one version.

use std::collections::BTreeSet;

use anyhow::Result;

use super::manager::{Manager, TapArchive};
use super::texts::TapTexts;
use super::{homebrew, winget};
use crate::destination::DownloadAddress;
use crate::model::config::{Config, TapEntry};
use crate::model::manifest::Manifest;
use crate::model::template::{Vars, render};
use crate::model::version::Version;
use crate::remote::layout::VERSION_HOLE;
use crate::remote::{Folder, Web};
use crate::support::error::suggest;
use crate::support::files::parts;
use crate::support::http::encode;
use crate::support::limit::TEMPLATE;
use crate::support::text;
use crate::support::yaml::At;

/// The package that an entry makes of one version, which other versions can be drafted for too.
pub struct TapPackage<'a> {
    pub manager: Manager,
    pub entry: &'a At<TapEntry>,
    pub config: &'a Config,
    /// That one version's manifest, and the archive of it that the package installs.
    pub manifest: Manifest,
    archive: String,
    /// What users install it by.
    pub name: String,
}

pub struct TapDraft {
    /// Each file's name and text.
    pub files: Vec<(String, String)>,
    base_url: String,
    downloads: Vec<TapArchive>,
}

/// The formula of an entry of `homebrew:`, for a release that has these archives.
pub fn formula(entry: &At<TapEntry>, config: &Config, manifest: &Manifest) -> Result<String> {
    let draft = TapPackage::new(Manager::Homebrew, entry, config, manifest)?.own_draft()?;
    Ok(draft.files.into_iter().map(|(_, text)| text).collect())
}

fn archive_names(manifest: &Manifest) -> BTreeSet<&str> {
    manifest.archives().map(|(_, archive)| archive.name.as_str()).collect()
}

fn program_names<'m>(manifest: &'m Manifest, name: &str) -> BTreeSet<&'m str> {
    let archives = manifest.archives().filter(|(_, archive)| archive.name == name);
    archives.flat_map(|(_, archive)| &archive.binaries).map(|binary| &*binary.name).collect()
}

impl<'a> TapPackage<'a> {
    pub fn new(
        manager: Manager,
        entry: &'a At<TapEntry>,
        config: &'a Config,
        manifest: &Manifest,
    ) -> Result<Self> {
        let main = manifest.main_archive(config.installers.archive.as_deref()).unwrap_or_default();
        let archive = entry.archive.as_ref().map_or(main, |name| name.as_str()).to_owned();
        let manifest = manifest.clone();
        let mut package = Self { manager, entry, config, manifest, archive, name: String::new() };
        let texts = package.texts(&package.manifest, "")?;
        package.name = match manager {
            Manager::Winget => entry.blame(winget::identifier(&texts))?,
            Manager::Cask => texts.written_name.to_lowercase().replace([' ', '_'], "-"),
            Manager::Homebrew | Manager::Scoop => texts.written_name.to_lowercase(),
        };
        Ok(package)
    }

    /// What the entry's templates see of a version.
    pub fn vars(&self, version: &Version) -> Vars {
        let vars = self.config.vars(version).with_version(version).with_env();
        let own = self.manifest.version.to_string();
        let tag = self.manifest.tag.iter().map(|tag| tag.replace(&own, &version.to_string()));
        tag.fold(vars, |vars, tag| vars.with("tag", tag))
    }

    /// False where `name` keeps the package to another series, as `acme@{{ major }}` and `acme@1` do.
    pub fn is_for(&self, version: &Version) -> bool {
        let Some(name) = &self.entry.name else { return true };
        let own = &self.manifest.version;
        let is_versioned = self.name.contains('@') || self.names_series_of(own);
        if is_versioned && !self.series().is_empty() {
            return self.names_series_of(version);
        }
        render(name, &self.vars(version)).ok() == render(name, &self.vars(own)).ok()
    }

    /// The number that ends its name, as in Homebrew's `acme@1.4` and Scoop's `acme14`.
    fn series(&self) -> &str {
        let is_plain_name = [&self.archive, &self.config.project.value]
            .iter()
            .any(|name| name.eq_ignore_ascii_case(&self.name));
        let stem = self.name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        if is_plain_name { "" } else { &self.name[stem.len()..] }
    }

    fn names_series_of(&self, version: &Version) -> bool {
        let Version { major, minor, patch, .. } = version;
        let spellings = [
            format!("{major}"),
            format!("{major}.{minor}"),
            format!("{major}{minor}"),
            format!("{major}.{minor}.{patch}"),
        ];
        spellings.iter().any(|spelling| spelling == self.series())
    }

    /// The name of its one file, or for winget the folder of its version's.
    pub fn file_name(&self) -> String {
        let name = &self.name;
        match self.manager {
            Manager::Homebrew | Manager::Cask => format!("{name}.rb"),
            Manager::Scoop => format!("{name}.json"),
            Manager::Winget => {
                let written = self.entry.folder.as_ref().map(|it| text::join(parts(it), "/"));
                format!("{}/{}", written.unwrap_or(winget::folder(name)), self.manifest.version)
            }
        }
    }

    /// Fails where the entry asks for what the version lacks.
    pub fn own_draft(&self) -> Result<TapDraft> {
        let Self { entry, archive, manifest, .. } = self;
        let names = archive_names(manifest);
        if !names.contains(&**archive) {
            let advice = suggest(archive, names);
            return Err(entry.error(format_args!("no archive is named `{archive}`; {advice}")));
        }
        self.draft(manifest)?.ok_or_else(|| {
            let platforms = self.manager.platforms().iter().map(|choices| choices[0]);
            entry.error(format_args!(
                "`{archive}` has no programs for {}; add a target, or remove this",
                text::join(platforms, ", ")
            ))
        })
    }

    /// The archive of another version that is this package's, perhaps under an earlier name.
    fn archive_in<'m>(&self, manifest: &'m Manifest) -> Option<&'m str> {
        let theirs = archive_names(manifest);
        if let Some(same) = theirs.get(&*self.archive) {
            return Some(same);
        }
        let ours = archive_names(&self.manifest);
        let mut gone = Vec::from_iter(theirs.into_iter().filter(|name| !ours.contains(name)));
        if gone.len() > 1 || ours.len() > 1 {
            let programs = program_names(&self.manifest, &self.archive);
            gone.retain(|name| !program_names(manifest, name).is_disjoint(&programs));
        }
        if gone.len() == 1 { gone.pop() } else { None }
    }

    fn texts(&self, manifest: &Manifest, base_url: &str) -> Result<TapTexts> {
        let vars = self.vars(&manifest.version);
        TapTexts::new(self.manager, (self.config, self.entry), &vars, &self.archive, base_url)
    }

    /// None if the version has no such archive for the manager's platforms.
    pub fn draft(&self, manifest: &Manifest) -> Result<Option<TapDraft>> {
        let Self { manager, entry, config, .. } = *self;
        let Some(archive) = self.archive_in(manifest) else { return Ok(None) };
        let address = DownloadAddress::of_archive(config, manifest, archive)?;
        let Some(base_url) = address.base_url else {
            return Err(entry.error("a package needs the archives' public URL; set a destination's `url`, or `installers.base_url`"));
        };
        let base_url = base_url.replace(VERSION_HOLE, &encode(&manifest.version.to_string()));
        let downloads = manager.downloads(manifest, archive, &base_url)?;
        if downloads.is_empty() || downloads.iter().any(|download| download.programs.is_empty()) {
            return Ok(None);
        }
        let texts = self.texts(manifest, &base_url)?;
        let vars = texts
            .vars
            .with("name", &self.name)
            .with_value("downloads", minijinja::value::Serde(&downloads));
        let files = match manager {
            Manager::Winget => {
                entry.blame(winget::files(&self.name, &texts, manifest, &downloads))?
            }
            Manager::Homebrew => {
                let tested = (!texts.has_test).then_some(archive);
                let vars =
                    homebrew::vars(&vars, (&self.name, &texts.license), tested, config, manifest);
                self.one_file(include_str!("../../../templates/formula.rb"), &entry.blame(vars)?)?
            }
            Manager::Cask => self.one_file(include_str!("../../../templates/cask.rb"), &vars)?,
            Manager::Scoop => {
                self.one_file(include_str!("../../../templates/scoop.json"), &vars)?
            }
        };
        Ok(Some(TapDraft { files, base_url, downloads }))
    }

    fn one_file(&self, usual_template: &str, vars: &Vars) -> Result<Vec<(String, String)>> {
        let text = match &self.entry.template {
            Some(own) => {
                let template = self.config.read_named(own, TEMPLATE)?;
                own.blame(vars.published_in("a package manager's file").render_file(&template))?
            }
            None => vars.render_file(usual_template)?,
        };
        Ok(vec![(self.file_name(), text)])
    }
}

impl TapDraft {
    /// That of its one file; winget has more.
    pub fn text(&self) -> &str {
        &self.files[0].1
    }

    /// Whether a committed text has the address and digest of each archive, whatever else it says.
    pub fn has_archives_in(&self, committed: &str) -> bool {
        let own = String::from_iter(self.files.iter().map(|(_, text)| text.to_lowercase()));
        let committed = committed.to_lowercase();
        let parts = self.downloads.iter().flat_map(|it| [it.sha256.clone(), it.url.to_lowercase()]);
        parts.filter(|part| own.contains(part)).all(|part| committed.contains(&part))
    }

    /// Fails unless a user without a login finds every archive that it names.
    pub fn check_live(&self) -> Result<()> {
        let public = Folder::new(Web::anonymous(&self.base_url)?);
        for TapArchive { file, url, .. } in &self.downloads {
            anyhow::ensure!(public.stat(file)?.is_some(), "{url} is not there");
        }
        Ok(())
    }
}
