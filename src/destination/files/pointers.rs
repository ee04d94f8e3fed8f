//! The files of a folder or bucket that follow its highest version: `latest` and the installers.
//!
//! Each is read before the index, and written only if it is still unchanged. So of two publishers
//! at once, the one with the older news loses, and starts over.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};

use super::owners;
use super::rewrite::VersionFolder;
use super::store::Store;
use crate::destination::follow::{Moves, PointerSet};
use crate::destination::{Event, Occasion, Settings, Verb};
use crate::model::current::{Aim, Holdings, Pointer, PointerScope, Standing};
use crate::model::installer;
use crate::model::manifest::Manifest;
use crate::model::version::Version;
use crate::remote::layout::{self, StateFile};
use crate::remote::{Folder, Index, Life, Patience, Turn, When, read_manifest, read_pointer};
use crate::support::digest::Digest;
use crate::support::error::suggest;
use crate::support::files::is_inside;
use crate::support::http::Content;
use crate::support::ui;
use crate::support::yaml::At;

pub struct Pointers {
    folder: Folder,
    moves: bool,
    pub channel: Option<String>,
    /// Their other names here.
    names: BTreeMap<String, At<String>>,
    /// Where release.yaml has the installers here download from.
    base_url: Option<String>,
    /// That is this folder's own address, and not the one that `release` wrote into them.
    has_own_url: bool,
    /// `base_url` is this folder's `url`, so an installer with another address is from before a move.
    is_at_base_url: bool,
}

/// Those of one project, on one occasion.
pub struct FolderPointers<'a> {
    pointers: &'a Pointers,
    store: &'a dyn Store,
    occasion: &'a Occasion<'a>,
    /// What `read` found: the version in `latest`, the condition for writing over it, and the index.
    held: Option<Version>,
    when: When,
    indexed: Holdings,
    /// As in [`Index`].
    renamed: BTreeMap<String, String>,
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
            has_own_url: settings.own_installer_url.is_some(),
            is_at_base_url: settings.entry.url.is_some()
                && settings.config.installers.base_url.is_none(),
            base_url: settings.own_installer_url.clone().or(settings.base_url.clone()),
            folder,
            moves: settings.moves_pointers(),
            channel: settings.channel.map(str::to_owned),
            names,
        })
    }

    /// Pointers that nothing moves.
    pub fn fixed(folder: Folder) -> Self {
        Self {
            folder,
            moves: false,
            channel: None,
            names: BTreeMap::new(),
            base_url: None,
            has_own_url: false,
            is_at_base_url: false,
        }
    }

    fn scope(&self) -> PointerScope {
        PointerScope::of_latest(self.channel.is_some())
    }

    pub fn name(&self, usual: &str) -> String {
        self.names.get(usual).map_or(usual, |name| name).to_owned()
    }

    /// An installer that downloads from this folder, where that is not the address that it has.
    pub fn with_own_url(&self, project: &str, text: Vec<u8>) -> Vec<u8> {
        match &self.base_url {
            Some(url) if self.has_own_url => {
                installer::for_folder(&text, url, &self.name(&layout::latest(project)))
            }
            _ => text,
        }
    }

    /// An installer as it is to lie here, from the text that `release` wrote.
    fn adapt(&self, project: &str, text: Vec<u8>) -> Vec<u8> {
        let mut text = self.with_own_url(project, text);
        if let Some(channel) = &self.channel {
            text = installer::for_channel(&text, channel);
        }
        text
    }

    /// The installer with this folder's address, if it has that of an earlier place.
    fn readdressed(&self, project: &str, text: &[u8]) -> Option<Vec<u8>> {
        if !self.is_at_base_url {
            return None;
        }
        let url = self.base_url.as_ref()?;
        let here = installer::for_folder(text, url, &self.name(&layout::latest(project)));
        (installer::address(&here) != installer::address(text)).then_some(here)
    }

    fn has_base_url(&self, installer: &[u8]) -> bool {
        let text = String::from_utf8_lossy(installer);
        self.base_url.as_ref().is_some_and(|url| text.contains(url))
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

    /// None if nothing may move them.
    pub fn of<'a>(
        &'a self,
        store: &'a dyn Store,
        occasion: &'a Occasion,
    ) -> Option<FolderPointers<'a>> {
        self.moves.then(|| FolderPointers {
            pointers: self,
            store,
            occasion,
            held: None,
            when: When::Absent,
            indexed: Holdings::default(),
            renamed: BTreeMap::new(),
        })
    }

    /// The version in `latest`, and the condition for writing over it.
    fn held(&self, project: &str) -> Result<(Option<Version>, When)> {
        let name = self.name(&layout::latest(project));
        let seen = self.folder.see(&name)?;
        let bytes = seen.bytes.filter(|bytes| !bytes.trim_ascii().is_empty());
        Ok((bytes.map(|bytes| read_pointer(&bytes, &name, &self.folder)).transpose()?, seen.when))
    }

    /// The highest stable version that only the names of another tool's files tell of.
    pub fn highest_foreign(&self, project: &str, index: &Index) -> Result<Option<Version>> {
        let files = self.folder.list(project)?.unwrap_or_default();
        let ours = files.iter().filter_map(|file| {
            let records = [StateFile::Pending, StateFile::Manifest];
            records.iter().find_map(|record| record.version(project, &file.name))
        });
        let ours = ours.chain(index.versions.iter().map(|entry| entry.version.clone()));
        let ours: std::collections::BTreeSet<Version> =
            ours.map(|version| layout::without_build(&version)).collect();
        let versions = files.iter().filter_map(|file| stable_in_name(project, &file.name));
        Ok(versions
            .chain(index.earlier_latest.clone())
            .filter(|version| !ours.contains(version))
            .max())
    }
}

impl PointerSet for FolderPointers<'_> {
    fn read(&mut self) -> Result<(Vec<Pointer>, Holdings)> {
        let pointers = self.pointers;
        let project = self.occasion.project;
        (self.held, self.when) = pointers.held(project)?;
        let index = Index::current(&pointers.folder, project)?;
        self.indexed = index.holdings();
        self.renamed = index.renamed.clone();
        let mut holdings = self.indexed.clone();
        self.occasion.foresee(&mut holdings);
        let mut now = self.held.clone();
        match &self.held {
            // Another tool's files may tell of a higher version, which then has the right to it.
            None => now = pointers.highest_foreign(project, &index)?,
            // That version is also one to go back to.
            Some(held) if holdings.standing(held) == Some(Standing::Yanked) => {
                if let Some(foreign) = pointers.highest_foreign(project, &index)? {
                    holdings.set(&foreign, Standing::Stands);
                }
            }
            Some(_) => {}
        }
        let name = pointers.name(&layout::latest(project));
        Ok((vec![Pointer::new(name, pointers.scope(), now)], holdings))
    }

    /// `latest` goes last. Installers that the version lacks stay: they too install what `latest` names.
    fn set(&mut self, aims: &[(Pointer, Aim)], moves: &mut Moves) -> Result<()> {
        if !moves.dry_run {
            self.note_names()?;
        }
        for (latest, aim) in aims {
            let best = match aim {
                Aim::At(version) => Some(version),
                Aim::Nowhere => None,
                Aim::Stay => {
                    if let (Event::Publish(_), Some(higher)) = (self.occasion.event, &latest.now) {
                        let place = self.pointers.folder.place();
                        ui::say(
                            "Leaving",
                            format_args!("the pointers at {place}, which has {higher}"),
                        );
                    }
                    continue;
                }
            };
            if let Some(manifest) = best.map(|best| self.manifest(best)).transpose()?.flatten() {
                self.set_installers(&manifest, moves)?;
            }
            if !moves.is_overtaken {
                self.set_former_names(best, moves)?;
            }
            if self.held.as_ref() != best && !moves.is_overtaken {
                moves.actions.push(Verb::Point.on(&latest.name));
                if !moves.dry_run {
                    moves.is_overtaken = !self.write_latest(&latest.name, best)?;
                }
            }
        }
        Ok(())
    }

    fn needs_turn(&self) -> bool {
        true
    }

    fn take_turn(&self) -> Result<Option<Turn>> {
        let Self { store, occasion, pointers, .. } = *self;
        let take = |version| {
            VersionFolder { store, folder: &pointers.folder, project: occasion.project, version }
                .take_turn(Patience::Wait)
        };
        occasion.versions.first().map(take).transpose()
    }
}

impl FolderPointers<'_> {
    /// None for another tool's version.
    fn manifest(&self, version: &Version) -> Result<Option<Manifest>> {
        let manifest = read_manifest(&self.pointers.folder, self.occasion.project, version)?;
        ensure!(
            manifest.is_some() || self.indexed.standing(version).is_none(),
            "the index has {version}, but its manifest is gone; remove the index"
        );
        let foreseen =
            if self.occasion.dry_run { self.occasion.release(version).local } else { None };
        Ok(manifest.or(foreseen.cloned()))
    }

    fn set_installers(&self, manifest: &Manifest, moves: &mut Moves) -> Result<()> {
        let folder = &self.pointers.folder;
        for artifact in layout::pointers(manifest) {
            let name = self.pointers.name(&artifact.name);
            let seen = folder.see(&name)?;
            let adapt = |text: Vec<u8>| self.pointers.adapt(&manifest.project, text);
            let is_as_released = |present: &Vec<u8>| {
                Digest::of(present) == artifact.sha256 && adapt(present.clone()) == *present
            };
            let is_own_publish = matches!(self.occasion.event, Event::Publish(_))
                && self.occasion.is_about(&manifest.version);
            // Any other command may run on an old branch, with an old `url`.
            let knows_address =
                is_own_publish || self.occasion.event == Event::Inspection || seen.bytes.is_none();
            let readdress = |text: &Vec<u8>| match knows_address {
                true => self.pointers.readdressed(&manifest.project, text),
                false => None,
            };
            let in_place = seen.bytes.as_ref().filter(|present| readdress(present).is_none());
            if in_place.is_some_and(is_as_released) {
                continue;
            }
            let copy = layout::versioned(manifest, artifact);
            let released = folder.read(&copy)?.filter(|bytes| Digest::of(bytes) == artifact.sha256);
            let wanted = released.map(adapt);
            if let Some((wanted, present)) = wanted.as_ref().zip(in_place)
                && !is_own_publish
                && self.has_moved(wanted, present)
            {
                continue;
            }
            let wanted = wanted.map(|text| readdress(&text).unwrap_or(text));
            if wanted.is_some() && wanted == seen.bytes {
                continue;
            }
            if moves.dry_run {
                moves.actions.push(Verb::Point.on(name));
                continue;
            }
            let wanted = wanted.with_context(|| format!("{copy} is missing or damaged"))?;
            let content = Content::bytes(wanted);
            // The installer was read after the index, so that is read again.
            let scope = self.pointers.scope();
            let indexed_now = self.store.holdings(&manifest.project)?;
            if indexed_now.current(&scope) != self.indexed.current(&scope) {
                moves.is_overtaken = true;
                return Ok(());
            }
            moves.actions.push(Verb::Point.on(&name));
            if !folder.put(&name, &content, &seen.when, Life::Changing)? {
                moves.is_overtaken = true;
                return Ok(());
            }
        }
        Ok(())
    }

    /// Whether the site has moved since the `older` installer, which would then ask the old address.
    fn has_moved(&self, older: &[u8], present: &[u8]) -> bool {
        if self.pointers.has_base_url(present) && !self.pointers.has_base_url(older) {
            return true;
        }
        // An undo may bring back a higher version than the present installer's, and so a later address.
        let versions = installer::version(older).zip(installer::version(present));
        if versions.is_some_and(|(wanted, present)| wanted > present)
            && self.pointers.has_base_url(older)
        {
            return false;
        }
        // Only a check can rely on its release.yaml. Any other command may run on an old branch.
        let addresses = installer::address(older).zip(installer::address(present));
        self.occasion.event != Event::Inspection && addresses.is_some_and(|(old, new)| old != new)
    }

    fn note_names(&self) -> Result<()> {
        let names = self.pointers.names.iter();
        let names =
            BTreeMap::from_iter(names.map(|(usual, new)| (new.value.clone(), usual.clone())));
        if names.iter().all(|(new, usual)| self.renamed.get(new) == Some(usual)) {
            return Ok(());
        }
        let note = |index: &mut Index| index.renamed.extend(names.clone());
        Index::update(&self.pointers.folder, self.occasion.project, note)
    }

    /// The names that pointers have had and no longer have, each with its usual name.
    fn former_names(&self) -> Result<BTreeMap<&String, &String>> {
        let Pointers { folder, names, .. } = self.pointers;
        let mut former = BTreeMap::from_iter(names.keys().map(|usual| (usual, usual)));
        for (name, usual) in &self.renamed {
            let is_former = self.pointers.name(usual) != *name;
            if is_former && owners::is_of(folder, self.occasion.project, name)? {
                former.insert(name, usual);
            }
        }
        former.retain(|name, _| names.values().all(|new| new.value != **name));
        Ok(former)
    }

    /// A pointer that is there under a former name has users, so it stays a copy of the present one.
    fn set_former_names(&self, best: Option<&Version>, moves: &mut Moves) -> Result<()> {
        let folder = &self.pointers.folder;
        for (name, usual) in self.former_names()? {
            let seen = folder.see(name)?;
            let is_latest = *usual == layout::latest(self.occasion.project);
            // A yank of the last version removes `latest`, and the next version brings it back.
            let is_awaited = is_latest && self.held.is_none() && self.renamed.contains_key(name);
            if seen.bytes.is_none() && !is_awaited {
                continue;
            }
            let wanted = match is_latest {
                true => best.map(|version| version.to_string().into_bytes()),
                false => folder.read(&self.pointers.name(usual))?,
            };
            // Installers outlive `latest`.
            if seen.bytes == wanted || (wanted.is_none() && !is_latest) {
                continue;
            }
            let held = seen.bytes.as_ref().and_then(|bytes| read_pointer(bytes, name, folder).ok());
            let is_other_tools = |held: &Version| self.indexed.standing(held).is_none();
            if held.is_some_and(|held| is_other_tools(&held) && Some(&held) > best) {
                continue;
            }
            moves.actions.push(Verb::Point.on(name));
            match wanted {
                _ if moves.dry_run => {}
                Some(bytes) => {
                    let content = Content::bytes(bytes);
                    moves.is_overtaken |=
                        !folder.put(name, &content, &seen.when, Life::Changing)?;
                }
                None => {
                    let note =
                        |index: &mut Index| _ = index.renamed.insert(name.clone(), usual.clone());
                    Index::update(folder, self.occasion.project, note)?;
                    folder.remove(name)?;
                }
            }
        }
        Ok(())
    }

    /// False if another run wrote it first.
    fn write_latest(&self, name: &str, version: Option<&Version>) -> Result<bool> {
        let folder = &self.pointers.folder;
        let theirs = self.held.as_ref().filter(|held| self.indexed.standing(held).is_none());
        if theirs.is_some() && self.pointers.channel.is_none() {
            let note = |index: &mut Index| index.earlier_latest = theirs.cloned();
            Index::update(folder, self.occasion.project, note)?;
        }
        match version {
            None => folder.remove(name).map(|()| true),
            Some(version) => {
                folder.put(name, &Content::bytes(version.to_string()), &self.when, Life::Changing)
            }
        }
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
