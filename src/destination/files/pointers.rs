//! The files of a folder or bucket that follow its highest version: `latest` and the installers.
//!
//! Each is read before the index, and written only if it is still unchanged. So of two publishers
//! at once, the one with the older news loses, and starts over.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};

use super::owners;
use crate::destination::Settings;
use crate::model::manifest::Manifest;
use crate::model::version::Version;
use crate::remote::layout::{self, StateFile};
use crate::remote::{Folder, Index, Life, MOST_RACES, When, read_manifest, read_pointer};
use crate::support::digest::Digest;
use crate::support::error::suggest;
use crate::support::files::is_inside;
use crate::support::http::Content;
use crate::support::ui;
use crate::support::yaml::At;

pub struct Pointers {
    folder: Folder,
    moves: bool,
    in_channel: bool,
    /// Their other names here.
    names: BTreeMap<String, At<String>>,
}

enum Aim {
    /// Another tool published this higher version, and the pointers are its business.
    Leave(Version),
    At(Option<Version>),
}

impl Pointers {
    pub fn new(settings: &Settings, folder: Folder) -> Result<Self> {
        let mut names = BTreeMap::<String, At<String>>::new();
        for (old, new) in settings.entry.rename.iter().flat_map(|rename| rename.iter()) {
            let name = settings.render(new)?;
            let plain = is_inside(&name) && !name.contains('/') && !name.starts_with('.');
            ensure!(plain, new.error("a pointer's name is a file name, without a folder"));
            let free = name != layout::index(&settings.config.project)
                && names.values().all(|other| other.value != name);
            ensure!(free, new.error(format_args!("`{name}` is taken; choose another name")));
            names.insert(new.blame(settings.vars.render(old))?, At { value: name, ..new.clone() });
        }
        Ok(Self {
            folder,
            moves: settings.moves_pointers(),
            in_channel: settings.channel.is_some(),
            names,
        })
    }

    /// Pointers that nothing moves.
    pub fn fixed(folder: Folder) -> Self {
        Self { folder, moves: false, in_channel: false, names: BTreeMap::new() }
    }

    fn name(&self, usual: &str) -> String {
        self.names.get(usual).map_or(usual, |name| name).to_owned()
    }

    /// Fails if `rename` names no pointer of the release, or takes the name of one of `files`.
    pub fn check_names(&self, manifest: &Manifest, files: &[&str]) -> Result<()> {
        let mut all = vec![layout::latest(&manifest.project)];
        all.extend(layout::pointers(manifest).map(|file| file.name.clone()));
        for (old, new) in &self.names {
            ensure!(
                all.contains(old),
                new.error(format_args!("`{old}` is no pointer; {}", suggest(old, &all)))
            );
            let taken = all.iter().any(|other| other != old && self.name(other) == **new);
            ensure!(
                !taken && !files.contains(&new.as_str()),
                new.error(format_args!("`{new}` is taken; choose another name"))
            );
        }
        Ok(())
    }

    /// Fails if they could not be moved.
    pub fn check(&self, project: &str) -> Result<()> {
        self.renamed().try_for_each(|name| owners::check(&self.folder, project, name))?;
        self.version(project).map(drop)
    }

    pub fn reserve(&self, project: &str) -> Result<()> {
        self.renamed().try_for_each(|name| owners::reserve(&self.folder, project, name))
    }

    fn renamed(&self) -> impl Iterator<Item = &At<String>> {
        self.names.values().filter(|_| self.moves)
    }

    /// The version in `latest`, if that is ours to move.
    pub fn version(&self, project: &str) -> Result<Option<Version>> {
        if self.moves { Ok(self.held(project)?.0) } else { Ok(None) }
    }

    /// Moves them now that the release is shown, or `yanked` or restored, and names those that move.
    pub fn update(
        &self,
        manifest: &Manifest,
        yanked: Option<bool>,
        dry_run: bool,
    ) -> Result<Vec<String>> {
        match (self.moves, dry_run) {
            (false, _) => Ok(Vec::new()),
            (true, true) => self.would_move(manifest, yanked),
            (true, false) => self.follow(&manifest.project),
        }
    }

    /// The version in `latest`, and the condition for writing over it.
    fn held(&self, project: &str) -> Result<(Option<Version>, When)> {
        let name = self.name(&layout::latest(project));
        let seen = self.folder.see(&name)?;
        let bytes = seen.bytes.filter(|bytes| !bytes.trim_ascii().is_empty());
        Ok((bytes.map(|bytes| read_pointer(&bytes, &name, &self.folder)).transpose()?, seen.when))
    }

    fn aim(&self, project: &str, index: &Index, held: Option<&Version>) -> Result<Aim> {
        let best = index.highest(self.in_channel).cloned();
        let above = |version: &Version| {
            best.as_ref().is_none_or(|best| version.cmp_precedence(best).is_gt())
        };
        let yanked = held.is_some_and(|held| index.get(held).is_some_and(|entry| entry.yanked));
        if let Some(held) = held.filter(|_| !yanked) {
            let is_ours = self.in_channel && index.get(held).is_some();
            return Ok(if above(held) && !is_ours {
                Aim::Leave(held.clone())
            } else {
                Aim::At(best)
            });
        }
        Ok(match self.highest_foreign(project, index)?.filter(above) {
            Some(foreign) if yanked => Aim::At(Some(foreign)),
            Some(foreign) => Aim::Leave(foreign),
            None => Aim::At(best),
        })
    }

    /// The highest stable version that only the names of another tool's files tell of.
    fn highest_foreign(&self, project: &str, index: &Index) -> Result<Option<Version>> {
        let files = self.folder.list(project)?.unwrap_or_default();
        let ours = files.iter().filter_map(|file| {
            let records = [StateFile::Pending, StateFile::Manifest];
            records.iter().find_map(|record| record.version(project, &file.name))
        });
        let ours = ours.chain(index.versions.iter().map(|entry| entry.version.clone()));
        let ours: Vec<Version> = ours.map(|version| layout::without_build(&version)).collect();
        let versions = files.iter().filter_map(|file| stable_in_name(project, &file.name));
        Ok(versions
            .chain(index.earlier_latest.clone())
            .filter(|version| !ours.contains(version))
            .max())
    }

    /// The pointers that would move if this release were shown, and perhaps `yanked` or restored.
    fn would_move(&self, manifest: &Manifest, yanked: Option<bool>) -> Result<Vec<String>> {
        let project = &manifest.project;
        let (held, _) = self.held(project)?;
        let mut index = Index::current(&self.folder, project)?;
        index.add(manifest);
        yanked.into_iter().for_each(|yanked| index.set_yanked(&manifest.version, yanked));
        let Aim::At(best) = self.aim(project, &index, held.as_ref())? else {
            return Ok(Vec::new());
        };
        let followed = match &best {
            Some(best) if *best == manifest.version => Some(manifest.clone()),
            Some(best) => read_manifest(&self.folder, project, best)?,
            None => None,
        };
        let mut names = Vec::new();
        for artifact in followed.iter().flat_map(layout::pointers) {
            let name = self.name(&artifact.name);
            let stale = self.folder.read(&name)?.map(Digest::of) != Some(artifact.sha256);
            names.extend(stale.then_some(name));
        }
        names.extend((held != best).then(|| self.name(&layout::latest(project))));
        Ok(names)
    }

    /// Brings the pointers in line with the index, `latest` last, and names those that moved.
    /// Installers that the highest version lacks stay: they too install what `latest` names.
    fn follow(&self, project: &str) -> Result<Vec<String>> {
        let mut moved = Vec::new();
        for _ in 0..MOST_RACES {
            if self.try_follow(project, &mut moved)? {
                moved.dedup();
                return Ok(moved);
            }
        }
        bail!("the pointers keep changing, or are served from a stale cache")
    }

    /// False if another publisher got in between.
    fn try_follow(&self, project: &str, moved: &mut Vec<String>) -> Result<bool> {
        let (held, when) = self.held(project)?;
        let index = Index::current(&self.folder, project)?;
        let best = match self.aim(project, &index, held.as_ref())? {
            Aim::At(best) => best,
            Aim::Leave(higher) => {
                let place = self.folder.place();
                ui::say("Leaving", format_args!("the pointers at {place}, which has {higher}"));
                return Ok(true);
            }
        };
        let still = || -> Result<bool> {
            Ok(Index::current(&self.folder, project)?.highest(self.in_channel)
                == index.highest(self.in_channel))
        };
        let manifest = best
            .as_ref()
            .map(|best| read_manifest(&self.folder, project, best))
            .transpose()?
            .flatten();
        if let Some(best) = best.as_ref().filter(|best| index.get(best).is_some()) {
            ensure!(
                manifest.is_some(),
                "the index has {best}, but its manifest is gone; remove the index"
            );
        }
        let wanted: Vec<_> =
            manifest.iter().flat_map(|m| layout::pointers(m).map(move |a| (m, a))).collect();
        for (manifest, artifact) in &wanted {
            let (name, copy) = (self.name(&artifact.name), layout::versioned(manifest, artifact));
            let seen = self.folder.see(&name)?;
            if seen.bytes.map(Digest::of) == Some(artifact.sha256) {
                continue;
            }
            let content = self
                .folder
                .read(&copy)?
                .map(Content::bytes)
                .filter(|c| c.sha256 == artifact.sha256);
            let content = content.with_context(|| format!("{copy} is missing or damaged"))?;
            if !still()? {
                return Ok(false);
            }
            moved.push(name.clone());
            if !self.folder.put(&name, &content, &seen.when, Life::Changing)? {
                return Ok(false);
            }
        }
        if held != best {
            let name = self.name(&layout::latest(project));
            if let Some(theirs) = held.filter(|held| index.get(held).is_none() && !self.in_channel)
            {
                let note = |index: &mut Index| index.earlier_latest = Some(theirs.clone());
                Index::update(&self.folder, project, note)?;
            }
            moved.push(name.clone());
            match best {
                None => self.folder.remove(&name)?,
                Some(best) => {
                    if !self.folder.put(
                        &name,
                        &Content::bytes(best.to_string()),
                        &when,
                        Life::Changing,
                    )? {
                        return Ok(false);
                    }
                }
            }
        }
        // Where writes are not conditional, this second look is what mends a lost race.
        Ok(moved.is_empty() || still()?)
    }
}

/// The version in `acme-v2.0.0-linux-amd64.tar.gz`, `acme_2.0.0_checksums.txt` and their like.
fn stable_in_name(project: &str, name: &str) -> Option<Version> {
    let rest = name.strip_prefix(project)?.strip_prefix(['-', '_'])?;
    let (version, rest) = rest.split_once(['-', '_'])?;
    let word = rest.split(['-', '_', '.']).next()?.to_lowercase();
    // Any other word may start a prerelease.
    let systems = crate::model::target::TABLE.iter().filter_map(|row| row.name.split('/').next());
    let mut known = systems.chain(["checksums", "sha256sums", "macos", "x86", "aarch64"]);
    let version =
        crate::model::version::parse(version).ok().filter(|_| known.any(|known| known == word));
    version.as_ref().map(layout::without_build)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_stable_versions_of_the_project_are_read_from_names() {
        let read = |name| super::stable_in_name("acme", name).map(|version| version.to_string());
        for name in [
            "acme-v2.0.0-linux-x64.tar.gz",
            "acme_2.0.0_Darwin_all.zip",
            "acme-2.0.0-checksums.txt",
        ] {
            assert_eq!(read(name).as_deref(), Some("2.0.0"), "{name}");
        }
        for name in [
            "acme-v2.0.0-rc.1-linux-x64.tar.gz",
            "acme-lsp-v2.0.0-linux-x64.tar.gz",
            "acme-index.json",
        ] {
            assert_eq!(read(name), None, "{name}");
        }
    }
}
