//! A folder, bucket or web folder as a store: all versions side by side, an index, and pointers.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};

use super::comparison::check_build;
use super::pointers::Pointers;
use super::rewrite::VersionFolder;
use super::store::{Deletion, DropClaim, Listing, ShownVersion, Store, Unfinished, note_yank};
use crate::destination::follow::follow;
use crate::destination::{Action, Change, Occasion, Settings, Verb, already_seen};
use crate::model::config::Config;
use crate::model::current::{Holdings, PointerScope, Standing};
use crate::model::manifest::Manifest;
use crate::model::version::Version;
use crate::remote::layout::{self, StateFile};
use crate::remote::{Folder, Index, Patience, read_manifest, read_pointer};
use crate::support::http::{Cause, Fault};

pub struct Flat {
    folder: Folder,
    pointers: Pointers,
}

impl Flat {
    pub(super) fn new(settings: &Settings, folder: Folder) -> Result<Self> {
        Ok(Self { pointers: Pointers::new(settings, folder.clone())?, folder })
    }

    /// A folder that no entry of release.yaml describes.
    pub fn at(folder: Folder) -> Box<dyn Store> {
        Box::new(Self { pointers: Pointers::fixed(folder.clone()), folder })
    }

    /// The version in `latest`, which a destination may lack or have renamed.
    fn pointed(&self, project: &str) -> Result<Option<Version>> {
        let name = layout::latest(project);
        match self.folder.read(&name) {
            Err(error) if Fault::is(&error, Cause::Refused) => Ok(None),
            bytes => bytes?.map(|bytes| read_pointer(&bytes, &name, &self.folder)).transpose(),
        }
    }

    fn verify_index(&self, Manifest { project, version, targets, .. }: &Manifest) -> Result<()> {
        let index = Index::load(&self.folder, project)?
            .context("it is missing; publish again to rebuild it")?;
        let entry = index.get(version).with_context(|| format!("it does not list {version}"))?;
        match targets.iter().find(|target| !entry.targets.contains(target)) {
            Some(target) => bail!("it does not list {target} for {version}"),
            None => Ok(()),
        }
    }

    /// It may name a higher version that another tool published.
    fn verify_latest(&self, project: &str) -> Result<()> {
        // A bad index is reported on its own.
        let (Some(held), Ok(Some(index))) =
            (self.pointed(project)?, Index::load(&self.folder, project))
        else {
            return Ok(());
        };
        ensure!(
            index.get(&held).is_none_or(|entry| !entry.yanked),
            "it names {held}, which is yanked"
        );
        if let Some(highest) = index
            .holdings()
            .current(&PointerScope::Stable)
            .filter(|it| it.cmp_precedence(&held).is_gt())
        {
            bail!("it names {held}, though {highest} is published; publish that again to move it");
        }
        if index.get(&held).is_some() {
            let manifest = self.folder.stat(&StateFile::Manifest.name(project, &held))?;
            ensure!(manifest.is_some(), "it names {held}, whose manifest is missing");
        }
        Ok(())
    }

    fn set_yanked(&self, manifest: &Manifest, yanked: bool) -> Result<()> {
        let Manifest { project, version, .. } = manifest;
        note_yank(&self.folder, project, version, yanked)?;
        Index::update(&self.folder, project, |index| {
            index.add(manifest);
            index.set_yanked(version, yanked);
        })
    }
}

impl Store for Flat {
    fn place(&self) -> String {
        self.folder.place()
    }

    fn check(&self) -> Result<()> {
        self.folder.check()
    }

    fn shared_folder(&self) -> Option<&Folder> {
        Some(&self.folder)
    }

    fn projects(&self) -> Result<BTreeSet<String>> {
        let files = self.folder.list("")?.unwrap_or_default();
        Ok(files.iter().filter_map(|file| Some(layout::project_of(&file.name)?.into())).collect())
    }

    fn versions(&self, project: &str) -> Result<Vec<ShownVersion>> {
        let entries = Index::current(&self.folder, project)?.versions.into_iter();
        Ok(Vec::from_iter(entries.map(|entry| ShownVersion {
            folder: self.folder.clone(),
            yanked: entry.yanked,
            frozen: false,
            version: entry.version,
            tag: None,
            names: Vec::new(),
        })))
    }

    fn holdings(&self, project: &str) -> Result<Holdings> {
        Ok(Index::current(&self.folder, project)?.holdings())
    }

    fn remains(&self, project: &str) -> Result<BTreeSet<Version>> {
        let holdings = self.holdings(project)?;
        let mut found = Index::begun_versions(&self.folder, project)?;
        found.retain(|version| holdings.standing(version).is_none());
        Ok(found)
    }

    fn neighbours(&self, project: &str) -> Result<BTreeSet<String>> {
        let mut all = match self.folder.can_list() {
            true => self.projects()?,
            false => lines(self.folder.read(layout::PROJECTS)?.as_deref()),
        };
        all.remove(project);
        Ok(all)
    }

    fn channels(&self, project: &str, _: &Version) -> Result<BTreeSet<String>> {
        Ok(lines(self.folder.read(&layout::channels(project))?.as_deref()))
    }

    fn note_channel(&self, project: &str, channel: &str) -> Result<()> {
        add_line(&self.folder, &layout::channels(project), channel)
    }

    fn delete(&self, project: &str, deletions: Vec<Deletion>) -> Result<Change<'_>> {
        let project = project.to_owned();
        let actions = deletions.iter().map(|it| Verb::Remove.on(&it.version)).collect();
        Ok(Change::new(self.place(), actions, move || {
            let versions = BTreeSet::from_iter(deletions.iter().map(|it| &it.version));
            let turn_at = |version| {
                let folder = &self.folder;
                VersionFolder { store: self, folder, project: &project, version }
                    .take_turn(Patience::Wait)
            };
            // Any version's turn gives the right to change the index.
            let Some(_turn) = versions.last().map(|it| turn_at(it)).transpose()? else {
                return Ok(());
            };
            Index::remove(&self.folder, &project, &versions, || {
                deletions.iter().try_for_each(|Deletion { version, names }| {
                    let _turn = turn_at(version)?;
                    // A night may have died as it wrote its claim.
                    self.folder.sweep(&StateFile::Pending.name(&project, version))?;
                    names.iter().try_for_each(|name| self.folder.remove(name))
                })
            })
        }))
    }

    fn follow(&self, occasion: &Occasion) -> Result<Vec<Action>> {
        match self.pointers.of(self, occasion) {
            Some(mut pointers) => follow(&mut pointers, occasion),
            None => Ok(Vec::new()),
        }
    }

    fn latest(&self, project: &str) -> Result<Option<Version>> {
        if let Some(own) = self.pointers.version(project)? {
            return Ok(Some(own));
        }
        match self.pointed(project)? {
            None => Ok(self.holdings(project)?.current(&PointerScope::Stable).cloned()),
            pointed => Ok(pointed),
        }
    }

    fn unpointed_foreign(&self, project: &str) -> Result<Option<Version>> {
        if self.pointers.version(project)?.is_some() {
            return Ok(None);
        }
        self.pointers.highest_foreign(project, &Index::current(&self.folder, project)?)
    }

    fn own_installer(&self, manifest: &Manifest, text: Vec<u8>) -> Vec<u8> {
        self.pointers.with_own_url(&manifest.project, text)
    }

    fn pointer_names(&self, manifest: &Manifest) -> Vec<String> {
        let mut usual = vec![layout::latest(&manifest.project), layout::index(&manifest.project)];
        usual.extend(layout::pointers(manifest).map(|file| file.name.clone()));
        usual.iter().map(|name| self.pointers.name(name)).collect()
    }

    fn url(&self, _: Option<&str>, _: &Version, name: &str) -> Option<String> {
        self.folder.url(name)
    }

    fn check_names(&self, manifest: &Manifest, names: &[&str]) -> Result<()> {
        if let Some(name) =
            names.iter().find(|name| !layout::holds_version(name, &manifest.version))
        {
            bail!(
                "{name} has no version in its name, so the next release could not lie beside it; \
                 add `{{{{ version }}}}` to its `name_template`, or under `files` to its `name`"
            );
        }
        self.pointers.check_names(manifest, names)
    }

    fn listing(&self, manifest: &Manifest) -> Result<Box<dyn Listing + '_>> {
        let mut listing = IndexListing { flat: self, stored: None, yanked: false };
        listing.look_again(manifest)?;
        Ok(Box::new(listing))
    }

    fn check_index(&self, project: &str) -> Result<()> {
        let latest = if self.folder.can_list() { None } else { self.pointers.version(project)? };
        let Some(latest) = latest else { return Ok(()) };
        ensure!(
            Index::current(&self.folder, project)?.get(&latest).is_some()
                || read_manifest(&self.folder, project, &latest)?
                    .is_none_or(|it| it.version != latest),
            "{} has lost {latest}, and this server can't list the versions that it has; in a \
             checkout with all tags, run `crossdock adopt` to find them",
            layout::index(project)
        );
        Ok(())
    }

    fn index(&self, manifest @ Manifest { project, version, .. }: &Manifest) -> Result<()> {
        let is_yanked = self.folder.stat(&StateFile::Yanked.name(project, version))?.is_some();
        Index::update(&self.folder, project, |index| {
            index.add(manifest);
            is_yanked.then(|| index.set_yanked(version, true));
        })
    }

    fn verify(&self, manifest: &Manifest) -> Vec<(String, Result<()>)> {
        let project = &manifest.project;
        vec![
            (layout::index(project), self.verify_index(manifest)),
            (layout::latest(project), self.verify_latest(project)),
        ]
    }

    fn yank(&self, project: &str, version: &Version, undo: bool) -> Result<Change<'_>> {
        let Some(manifest) = read_manifest(&self.folder, project, version)? else {
            return Ok(Change::nothing(self.place()));
        };
        self.check_index(project)?;
        self.pointers.check(project)?;
        let actions = vec![Verb::of_yank(undo).on(version)];
        Ok(Change::new(self.place(), actions, move || self.set_yanked(&manifest, !undo)))
    }

    /// A yank writes its note for the installers first, and then the index.
    fn unfinished_yanks(&self, project: &str) -> Result<Vec<Version>> {
        let holdings = self.holdings(project)?;
        let mut noted = Vec::new();
        if let Some(files) = self.folder.list(&format!("{project}-"))? {
            noted
                .extend(files.iter().filter_map(|it| StateFile::Yanked.version(project, &it.name)));
        } else if let Some(current) = holdings.current(&PointerScope::Stable) {
            // Where a server can't list, only the version that matters most is asked about.
            if self.folder.stat(&StateFile::Yanked.name(project, current))?.is_some() {
                noted.push(current.clone());
            }
        }
        noted.retain(|version| holdings.standing(version) == Some(Standing::Stands));
        Ok(noted)
    }

    fn unfinished(&self, project: &str, version: &Version) -> Result<Option<Unfinished<'_>>> {
        // A partial manifest shows nothing.
        let manifest = self.folder.read(&StateFile::Manifest.name(project, version))?;
        let is_whole =
            |bytes: Vec<u8>| serde_json::from_slice::<serde::de::IgnoredAny>(&bytes).is_ok();
        ensure!(!manifest.is_some_and(is_whole), already_seen(version));
        // A damaged index is no reason to keep what it could not have named.
        let index = Index::load(&self.folder, project)
            .or_else(|error| if Fault::of(&error).is_some() { Err(error) } else { Ok(None) })?;
        ensure!(index.is_none_or(|index| index.get(version).is_none()), already_seen(version));
        Ok(Some(Unfinished { folder: self.folder.clone(), draft: None }))
    }
}

struct IndexListing<'a> {
    flat: &'a Flat,
    stored: Option<Index>,
    yanked: bool,
}

impl Listing for IndexListing<'_> {
    fn folder(&self) -> Option<&Folder> {
        Some(&self.flat.folder)
    }

    fn is_yanked(&self) -> bool {
        self.yanked
    }

    fn writable(&self) -> Option<Folder> {
        Some(self.flat.folder.clone())
    }

    fn look_again(&mut self, Manifest { project, version, .. }: &Manifest) -> Result<()> {
        let folder = &self.flat.folder;
        self.flat.check_index(project)?;
        self.stored = Index::load(folder, project)?;
        let index = self.stored.clone().map_or_else(|| Index::rebuild(folder, project), Ok)?;
        self.yanked = index.get(version).is_some_and(|entry| entry.yanked);
        index.versions.iter().try_for_each(|entry| check_build(version, &entry.version))
    }

    fn reserve(&self, Manifest { project, version, .. }: &Manifest) -> Result<()> {
        let folder = &self.flat.folder;
        // `--keep` must find what this run leaves, and the other projects' files.
        if self.flat.pointers.channel.is_some() && !folder.can_list() {
            Index::note_versions(folder, project, [version])?;
            add_line(folder, layout::PROJECTS, project)?;
        }
        self.flat.pointers.reserve(project)
    }

    fn prepare(&mut self, _: &Config, manifest: &Manifest) -> Result<Option<String>> {
        self.flat.pointers.check(&manifest.project)?;
        let entry = self.stored.as_ref().and_then(|index| index.get(&manifest.version));
        let is_listed =
            entry.is_some_and(|entry| manifest.targets.iter().all(|it| entry.targets.contains(it)));
        Ok((!is_listed).then(|| layout::index(&manifest.project)))
    }

    fn show(&self, manifest: &Manifest, drop_claim: DropClaim) -> Result<()> {
        self.flat.index(manifest)?;
        drop_claim()
    }
}

fn lines(bytes: Option<&[u8]>) -> BTreeSet<String> {
    String::from_utf8_lossy(bytes.unwrap_or_default()).lines().map(String::from).collect()
}

/// Adds to a file of sorted lines.
fn add_line(folder: &Folder, name: &str, line: &str) -> Result<()> {
    folder.update(name, |bytes| {
        let mut all = lines(bytes);
        all.insert(line.to_owned());
        Ok(Some(String::from_iter(all.iter().map(|line| format!("{line}\n"))).into()))
    })
}
