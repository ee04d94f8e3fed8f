//! What a deb, rpm or apk installs: files, folders and links, with their owners and modes.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use tar::{EntryType, Header};

use crate::engine::cache::Blob;
use crate::model::config::{FileEntry, ScriptMoment};
use crate::model::manifest::PackageType;
use crate::model::program_docs::DocLayout;
use crate::model::template::render;
use crate::plan::{
    Entry, LICENSES, PackageOrder, Packing, Planner, check_length, check_not_a_system_folder,
    join_paths,
};
use crate::support::files::is_inside;
use crate::support::limit::TEMPLATE;
use crate::support::yaml::{At, Short};

/// Scripts are members below this, and are not installed.
const SCRIPTS: &str = ".scripts";

/// By path from the root, without its `/`.
#[derive(Clone, Default, Serialize)]
pub struct Items {
    all: BTreeMap<String, PackageItem>,
    /// The systemd units to enable and start, and the others.
    pub units: BTreeMap<String, bool>,
}

#[derive(Clone, Serialize)]
pub struct PackageItem {
    pub kind: ItemKind,
    pub mode: u32,
    pub owner: String,
    pub group: String,
}

#[derive(Clone, PartialEq, Serialize)]
pub enum ItemKind {
    File,
    /// A file that the user may edit.
    Config,
    Folder,
    /// A folder that only leads to other items.
    Parent,
    Link(String),
}

impl ItemKind {
    pub fn is_folder(&self) -> bool {
        matches!(self, Self::Folder | Self::Parent)
    }
}

impl PackageItem {
    pub fn new(kind: ItemKind, mode: u32) -> Self {
        Self { kind, mode, owner: "root".into(), group: "root".into() }
    }

    fn owned(self, owner: &Option<String>, group: &Option<String>) -> Result<Self> {
        let name = |written: &Option<String>| {
            let name = written.as_deref().filter(|name| *name != "0").unwrap_or("root");
            ensure!(
                name.len() < 32
                    && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                    && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c)),
                "`{name}` is not the name of a user or group; numbers differ between systems, so give the name"
            );
            Ok(name.to_owned())
        };
        Ok(Self { owner: name(owner)?, group: name(group)?, ..self })
    }

    /// A tar header without a path. Package managers go by its owners' names.
    pub fn header(&self, mut header: Header, size: u64, time: i64) -> Result<Header> {
        header.set_entry_type(match self.kind {
            ItemKind::File | ItemKind::Config => EntryType::Regular,
            ItemKind::Folder | ItemKind::Parent => EntryType::Directory,
            ItemKind::Link(_) => EntryType::Symlink,
        });
        header.set_size(size);
        header.set_mode(self.mode);
        header.set_mtime(time.max(0) as u64);
        header.set_uid(0);
        header.set_gid(0);
        header.set_username(&self.owner)?;
        header.set_groupname(&self.group)?;
        Ok(header)
    }
}

fn file_entry(src: &At<String>, dst: String) -> FileEntry {
    FileEntry {
        src: src.clone(),
        dst: Some(At { value: dst, place: src.place.clone() }),
        ..FileEntry::default()
    }
}

impl Items {
    /// The items of an order, and the entries that give their files and the scripts.
    pub fn plan(
        planner: &mut Planner,
        order: &PackageOrder,
        without_glibc: bool,
    ) -> Result<(Self, Vec<Entry>)> {
        let (entry, vars, name) = (&order.entry, &order.vars, &order.name);
        let bin_dir = order.line(&entry.bin_dir)?.unwrap_or_else(|| "usr/bin".into());
        let (mut items, mut entries) =
            (Self::default(), planner.programs(order, &bin_dir, without_glibc)?);
        items.all.extend(
            entries.iter().map(|it| (it.path.clone(), PackageItem::new(ItemKind::File, it.mode))),
        );
        let mut find = |file: FileEntry| {
            let file = At { place: file.src.place.clone(), value: Short(file) };
            planner.found_files(&[file], "", &order.platform.target, vars)
        };
        let mut add = |items: &mut Self, file: FileEntry| -> Result<Vec<String>> {
            let mut found = find(file.clone())?;
            // The user's own files come before the licences that are added unasked.
            found.retain(|it| file.src.value != LICENSES || !items.all.contains_key(&it.path));
            for Entry { path, mode, .. } in found.iter().filter(|it| !it.path.starts_with(SCRIPTS))
            {
                file.src.blame(check_not_a_system_folder(path))?;
                let kind = if file.config.unwrap_or(path.starts_with("etc/")) {
                    ItemKind::Config
                } else {
                    ItemKind::File
                };
                items.all.insert(
                    path.clone(),
                    file.src
                        .blame(PackageItem::new(kind, *mode).owned(&file.owner, &file.group))?,
                );
            }
            let paths = found.iter().map(|it| it.path.clone()).collect();
            entries.extend(found);
            Ok(paths)
        };
        for file in &entry.files {
            ensure!(
                file.dst.is_some(),
                file.error("in a package, a file needs a `dst`, such as /usr/share/acme/")
            );
            add(&mut items, file.value.0.clone())?;
        }
        let plain = Some(crate::model::config::Mode(0o644));
        for unit in &entry.units {
            let file = FileEntry {
                flatten: true,
                mode: plain,
                ..file_entry(&unit.src, "usr/lib/systemd/system/".into())
            };
            for path in add(&mut items, file)? {
                let name = path.rsplit('/').next().unwrap_or_default();
                ensure!(
                    name.contains('.')
                        && !name.starts_with('-')
                        && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.@-".contains(c)),
                    unit.error(format_args!("`{name}` is not a unit's name, like acme.service"))
                );
                items.units.insert(name.to_owned(), unit.enable != Some(false));
            }
        }
        for (moment, src) in &entry.scripts {
            let only = match moment {
                ScriptMoment::BeforeUpgrade | ScriptMoment::AfterUpgrade => PackageType::Apk,
                ScriptMoment::BeforeTransaction | ScriptMoment::AfterTransaction => {
                    PackageType::Rpm
                }
                _ => order.format,
            };
            ensure!(
                only == order.format,
                src.error(format_args!(
                    "only {only} has this script; move it to `overrides: {{{only}: …}}`"
                ))
            );
            let path = format!("{SCRIPTS}/{moment:?}");
            let found = add(&mut items, file_entry(src, path.clone()))?;
            ensure!(found.iter().all(|it| *it == path), src.error("a script is one file"));
        }
        let folder = if order.format == PackageType::Deb { "doc" } else { "licenses" };
        let licenses = At { value: LICENSES.to_owned(), place: entry.place.clone() };
        let licenses = file_entry(&licenses, format!("usr/share/{folder}/{name}/"));
        add(&mut items, FileEntry { optional: true, mode: plain, ..licenses })?;

        for folder in &entry.folders {
            let item = PackageItem::new(ItemKind::Folder, folder.mode.map_or(0o755, |mode| mode.0));
            let path = render(&folder.path, vars)?;
            folder.blame(
                item.owned(&folder.owner, &folder.group).and_then(|item| items.add(&path, item)),
            )?;
        }
        for (path, to) in &entry.links {
            let (path, target) = (to.blame(vars.render(path))?, render(to, vars)?);
            ensure!(
                !target.is_empty() && !target.contains(char::is_control),
                to.error("a link leads to a path")
            );
            to.blame(check_length(&target))?;
            to.blame(items.add(&path, PackageItem::new(ItemKind::Link(target), 0o777)))?;
        }
        entry.blame(items.clone().with_parents(name))?;
        let layout =
            if order.format == PackageType::Deb { DocLayout::Debian } else { DocLayout::Prefix };
        entries.extend(planner.docs(order, "usr", layout)?);
        Ok((items, entries))
    }

    pub fn add(&mut self, path: &str, item: PackageItem) -> Result<()> {
        let path = join_paths(&[path]);
        check_length(&path)?;
        ensure!(is_inside(&path), "{path:?} is not a path from the root");
        if item.kind != ItemKind::Folder {
            check_not_a_system_folder(&path)?;
        }
        ensure!(!self.all.contains_key(&path), "/{path} is in the package twice");
        self.all.insert(path, item);
        Ok(())
    }

    pub fn configs(&self) -> impl Iterator<Item = &String> {
        self.all.iter().filter(|it| it.1.kind == ItemKind::Config).map(|it| it.0)
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.all.keys()
    }

    /// Adds the folders above each item. Those that are named after the package are its own.
    fn with_parents(mut self, package: &str) -> Result<Self> {
        let parents = self
            .all
            .keys()
            .flat_map(|path| path.match_indices('/').map(|(at, _)| path[..at].to_owned()));
        for path in Vec::from_iter(parents) {
            let kind = if path.split('/').any(|name| name == package) {
                ItemKind::Folder
            } else {
                ItemKind::Parent
            };
            let there = self.all.entry(path.clone()).or_insert(PackageItem::new(kind, 0o755));
            if !there.kind.is_folder() {
                bail!("/{path} is a file or link, and has something below it; move one");
            }
        }
        Ok(self)
    }

    /// Every item in the order of its path, a file with its bytes.
    pub fn list<'a>(
        &self,
        package: &str,
        packing: Packing<'a>,
    ) -> Result<Vec<(String, PackageItem, Option<&'a Blob>)>> {
        let blobs =
            BTreeMap::from_iter(packing.members.iter().map(|it| (&it.path, it.blob.as_ref())));
        let mut items = self.clone();
        // Completions and manual pages have no names before they are made.
        for member in packing.members.iter().filter(|it| !it.path.starts_with(SCRIPTS)) {
            items
                .all
                .entry(member.path.clone())
                .or_insert(PackageItem::new(ItemKind::File, member.mode));
        }
        let all = items.with_parents(package)?.all.into_iter();
        Ok(all
            .map(|(path, item)| (path.clone(), item, blobs.get(&path).copied().flatten()))
            .collect())
    }
}

/// The text of the user's script, however it was saved.
pub fn script(packing: Packing, moment: ScriptMoment) -> Result<Option<String>> {
    let path = format!("{SCRIPTS}/{moment:?}");
    let blob = packing.members.iter().find(|it| it.path == path).and_then(|it| it.blob.as_ref());
    let text = blob
        .map(|blob| TEMPLATE.read_text(&blob.path))
        .transpose()
        .context("cannot read a script")?;
    ensure!(text.iter().all(|it| !it.contains('\0')), "a script must be text");
    Ok(text.map(|text| text.replace("\r\n", "\n")))
}
