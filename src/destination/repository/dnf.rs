//! A dnf repository.
//!
//! repomd.xml and its signature are two files, which no server replaces together. So each state also
//! gets a folder of its own, and the one write of a mirror list moves every client to that.

use std::collections::BTreeSet;
use std::io::BufRead;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use rpm::PackageMetadata;

use super::format::{
    IndexFormat, ListReading, ListWriting, NewLists, Offer, OnOffer, PackageList,
    RepositoryAddress, changing, fixed, identity, key_file,
};
use super::rpm_records::describe;
use super::spool::{Spool, unpacked};
use super::xml::{XmlRecord, each_record, records};
use crate::destination::files::transfer::PublishedFile;
use crate::model::manifest::PackageType;
use crate::support::digest::Digest;
use crate::support::http::Content;
use crate::support::secrets::shell_word;

const REPOMD: &str = "repodata/repomd.xml";
const MIRRORS: &str = "repodata/mirrorlist";
const HEAD: &str = "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n";
/// The three lists of packages: each one's type, its root and that root's namespace.
const LISTS: [(&str, &str, &str); 3] = [
    ("primary", "metadata", "common"),
    ("filelists", "filelists", "filelists"),
    ("other", "otherdata", "other"),
];
const NAMESPACE: &str = "http://linux.duke.edu/metadata";
const OF_PACKAGE: [&str; 7] =
    ["name", "arch", "version@epoch", "version@ver", "version@rel", "checksum", "location@href"];
const OF_LIST: [&str; 4] = ["data@type", "checksum", "checksum@type", "location@href"];
const LOCATION: &str = "<location href=\"";
/// The way from a state's own folder to the packages.
const UP: &str = "../../";

pub struct Dnf;

struct DnfList {
    /// Each package with the checksum by which the other two lists know it.
    primary: Spool<(OnOffer, String)>,
    /// The list of files and the one of changelogs, each record with that checksum.
    details: [Spool<String>; 2],
    /// Other entries of repomd.xml, such as advisories and groups, with their files.
    others: Vec<(XmlRecord, Content)>,
}

/// The folder of the state that has this repomd.xml at the top.
fn state_folder(repomd: &str) -> String {
    format!("repodata/{:.16}/", Digest::of(repomd).to_string())
}

/// Those of a .repo file, each from its `[name]` on.
fn sections(text: &str) -> impl Iterator<Item = &str> {
    let brackets = text.match_indices('[').map(|(at, _)| at);
    let starts = Vec::from_iter(brackets.filter(|at| *at == 0 || text[..*at].ends_with('\n')));
    (0..starts.len())
        .map(move |n| &text[starts[n]..starts.get(n + 1).copied().unwrap_or(text.len())])
}

fn is_section_of(name: &str, section: &str) -> bool {
    section.starts_with(&format!("[{name}]"))
}

/// Whether a .repo file has `key=value` for the repository of this name.
fn has_setting(text: &str, name: &str, setting: &str) -> bool {
    let own = sections(text).filter(|section| is_section_of(name, section));
    own.flat_map(str::lines).any(|line| line.replace(' ', "") == setting.replace(' ', ""))
}

fn lists_in(repomd: &str) -> Result<Vec<XmlRecord>> {
    records(repomd, "data", &OF_LIST).context("cannot read repomd.xml")
}

/// The lists in a state's own folder, none unless its repomd.xml is there and signed.
fn copies_in(reading: &mut ListReading, folder: &str) -> Result<Vec<XmlRecord>> {
    let name = format!("{folder}{REPOMD}");
    let repomd = reading.folder.read(&name)?.unwrap_or_default();
    let signature = reading.folder.read(&format!("{name}.asc"))?.unwrap_or_default();
    if !reading.keys.trusted.has_signed(&repomd, &signature) {
        reading.note_damage(&name);
        return Ok(Vec::new());
    }
    let copies = lists_in(&String::from_utf8(repomd)?)?;
    for copy in &copies {
        reading.require_file(&format!("{folder}{}", copy.get("location@href")), None)?;
    }
    Ok(copies)
}

impl IndexFormat for Dnf {
    fn manager(&self) -> &'static str {
        "dnf"
    }

    fn package_type(&self) -> PackageType {
        PackageType::Rpm
    }

    fn entry_point(&self) -> String {
        REPOMD.into()
    }

    fn read_entry(&self, reading: &mut ListReading) -> Result<Option<String>> {
        let repomd = reading.folder.read(REPOMD)?.and_then(|bytes| String::from_utf8(bytes).ok());
        let Some(repomd) = repomd.filter(|text| lists_in(text).is_ok()) else { return Ok(None) };
        let name = format!("{REPOMD}.asc");
        let signature = reading.folder.read(&name)?.unwrap_or_default();
        if !reading.keys.trusted.has_signed(repomd.as_bytes(), &signature) {
            if !reading.vouched.contains(&Digest::of(&repomd)) {
                reading.require_trust(REPOMD)?;
            }
            reading.note_damage(&name);
        }
        Ok(Some(repomd))
    }

    fn read_lists(
        &self,
        reading: &mut ListReading,
        entry: &str,
    ) -> Result<Box<dyn PackageList + '_>> {
        let mut list = Box::new(DnfList::new()?);
        if entry.is_empty() {
            return Ok(list);
        }
        let state = state_folder(entry);
        let mirrors = reading.folder.read(MIRRORS)?.unwrap_or_default();
        if !mirrors.trim_ascii_end().ends_with(state.as_bytes()) {
            reading.note_damage(MIRRORS);
        }
        let copies = copies_in(reading, &state)?;
        for record in lists_in(entry)? {
            let kind = record.get("data@type");
            let href = record.get("location@href");
            // These say the same as the three, and would be stale.
            if LISTS.iter().any(|list| kind.starts_with(list.0) && kind != list.0) {
                continue;
            }
            ensure!(
                record.get("checksum@type") == "sha256",
                "repomd.xml has no SHA-256 of {href}; write it anew with `createrepo_c --checksum sha256`"
            );
            let download = |folder: &str, record: &XmlRecord| {
                let name = format!("{folder}{}", record.get("location@href"));
                reading.scratch.download(reading.folder, &name, record.get("checksum"))
            };
            let mut content = download("", &record)?;
            if content.is_none() {
                if let Some(copy) = copies.iter().find(|copy| copy.get("data@type") == kind) {
                    content = download(&state, copy)?;
                }
                reading.note_damage(href);
            }
            let Some(content) = content else {
                reading.give_up(href)?;
                return Ok(Box::new(DnfList::new()?));
            };
            match LISTS.iter().position(|list| list.0 == kind) {
                Some(at) => list
                    .read(at, unpacked(&content)?)
                    .with_context(|| format!("cannot read {href}"))?,
                None => list.others.push((record, content)),
            }
        }
        Ok(list)
    }

    fn client_file(&self, name: &str) -> Option<String> {
        Some(format!("{name}.repo"))
    }

    fn client_text(
        &self,
        RepositoryAddress { name, url }: &RepositoryAddress,
        checks_packages: bool,
        old: &str,
    ) -> String {
        // dnf would take a `$` for the start of a variable.
        let url = url.replace('$', "%24");
        format!(
            "[{name}]\nname={name}\nmirrorlist={url}/{MIRRORS}\nenabled=1\nmetadata_expire=6h\nrepo_gpgcheck=1\ngpgcheck={}\ngpgkey={url}/{}\n{}",
            u8::from(checks_packages),
            key_file(name),
            String::from_iter(sections(old).filter(|it| !is_section_of(name, it)))
        )
    }

    fn checks_packages(&self, name: &str, client_text: &str) -> bool {
        has_setting(client_text, name, "gpgcheck=1")
    }

    fn lost_client_settings(&self, address: &RepositoryAddress, text: &str) -> Vec<String> {
        let whole = self.client_text(address, false, "");
        let has_base_url = has_setting(text, &address.name, &format!("baseurl={}", address.url));
        let is_needed = |line: &&str| match line.split_once('=') {
            Some(("mirrorlist", _)) => !has_base_url,
            Some((key, _)) => ["enabled", "repo_gpgcheck", "gpgkey"].contains(&key),
            None => false,
        };
        let needed = whole.lines().filter(is_needed);
        needed.filter(|line| !has_setting(text, &address.name, line)).map(str::to_owned).collect()
    }

    fn instructions(
        &self,
        RepositoryAddress { name, url }: &RepositoryAddress,
        packages: &str,
    ) -> Vec<String> {
        let from = shell_word(&format!("{url}/{name}.repo"));
        vec![
            format!("sudo curl -fsSL -o /etc/yum.repos.d/{name}.repo {from}"),
            format!("sudo dnf install {packages}"),
        ]
    }
}

impl PackageList for DnfList {
    fn listed(&self) -> Vec<&OnOffer> {
        self.primary.keys().map(|(package, _)| package).collect()
    }

    fn add(&mut self, offer: &Offer, file: &Path) -> Result<()> {
        for (at, text) in describe(offer, &PackageMetadata::open(file)?)?.iter().enumerate() {
            self.read(at, format!("<all>{text}</all>").as_bytes())?;
        }
        Ok(())
    }

    fn remove(&mut self, hrefs: &BTreeSet<String>) {
        let gone = self.primary.keys().filter(|(package, _)| hrefs.contains(&package.href));
        let gone = BTreeSet::from_iter(gone.map(|(_, checksum)| checksum.clone()));
        self.primary.retain(|(package, _)| !hrefs.contains(&package.href));
        self.details.iter_mut().for_each(|list| list.retain(|checksum| !gone.contains(checksum)));
    }

    fn files(&mut self, writing: &ListWriting) -> Result<NewLists> {
        let ListWriting { address, keys, now, .. } = *writing;
        let primary = WrittenList::new(0, &mut self.primary, "", writing)?;
        let moved_primary = WrittenList::new(0, &mut self.primary, UP, writing)?;
        let filelists = WrittenList::new(1, &mut self.details[0], "", writing)?;
        let other = WrittenList::new(2, &mut self.details[1], "", writing)?;
        let at_top = [&primary, &filelists, &other];
        let in_state = [&moved_primary, &filelists, &other];
        let entry = self.repomd(at_top, now);
        let state = state_folder(&entry);
        let state_repomd = self.repomd(in_state, now);

        let mut files = Vec::from_iter(at_top.map(|list| list.file("")));
        files.extend(in_state.map(|list| list.file(&state)));
        for (record, content) in &self.others {
            let href = record.get("location@href");
            files.push(PublishedFile::changing(href, content.clone()));
            files.push(fixed(format!("{state}{href}"), content.clone()));
        }
        files.extend([
            fixed(
                format!("{state}{REPOMD}.asc"),
                Content::bytes(keys.detached(&state_repomd, now)?),
            ),
            fixed(format!("{state}{REPOMD}"), Content::bytes(state_repomd)),
            changing(REPOMD, entry.clone()),
            changing(&format!("{REPOMD}.asc"), keys.detached(&entry, now)?),
            changing(MIRRORS, format!("{}/{state}\n", address.url)),
        ]);
        Ok(NewLists { files, entry, kept: BTreeSet::new() })
    }
}

impl DnfList {
    fn new() -> Result<Self> {
        Ok(Self {
            primary: Spool::new()?,
            details: [Spool::new()?, Spool::new()?],
            others: Vec::new(),
        })
    }

    /// Adds the records of the list with this place in `LISTS`.
    fn read(&mut self, at: usize, xml: impl BufRead) -> Result<()> {
        if let Some(details) = at.checked_sub(1).map(|at| &mut self.details[at]) {
            return each_record(xml, "package", &["package@pkgid"], |record| {
                details.push(record.get("package@pkgid").to_owned(), &record.text)
            });
        }
        each_record(xml, "package", &OF_PACKAGE, |record| {
            let epoch =
                Some(record.get("version@epoch")).filter(|it| !it.is_empty()).unwrap_or("0");
            let version =
                format!("{epoch}:{}-{}", record.get("version@ver"), record.get("version@rel"));
            let checksum = record.get("checksum");
            // The list may be the copy in a state's folder.
            let href = record.get("location@href");
            let text = record.text.replacen(&format!("{LOCATION}{UP}"), LOCATION, 1);
            let package = OnOffer {
                identity: identity(record.get("name"), &version, record.get("arch")),
                href: href.strip_prefix(UP).unwrap_or(href).to_owned(),
                sha256: checksum.parse().ok(),
            };
            self.primary.push((package, checksum.to_owned()), &text)
        })
    }

    fn repomd(&self, lists: [&WrittenList; 3], now: i64) -> String {
        let mut entries = String::new();
        for list @ WrittenList { kind, plain, packed } in lists {
            entries += &format!(
                "<data type=\"{kind}\"><checksum type=\"sha256\">{}</checksum><open-checksum type=\"sha256\">{}</open-checksum>\
                 <location href=\"{}\"/><timestamp>{now}</timestamp><size>{}</size><open-size>{}</open-size></data>\n",
                packed.sha256,
                plain.sha256,
                list.href(),
                packed.size,
                plain.size
            );
        }
        entries.extend(self.others.iter().map(|(record, _)| format!("{}\n", record.text)));
        let root = format!("repomd xmlns=\"{NAMESPACE}/repo\" xmlns:rpm=\"{NAMESPACE}/rpm\"");
        format!("{HEAD}<{root}>\n<revision>{now}</revision>\n{entries}</repomd>\n")
    }
}

/// One of the three lists, as a file.
struct WrittenList {
    kind: &'static str,
    plain: Content,
    packed: Content,
}

impl WrittenList {
    /// `at` is its place in `LISTS`, and `up` the way from its folder to the packages.
    fn new<K>(at: usize, records: &mut Spool<K>, up: &str, writing: &ListWriting) -> Result<Self> {
        let (kind, root, space) = LISTS[at];
        let count = records.keys().len();
        let moved = format!("{LOCATION}{up}");
        let plain = writing.scratch.write(|out| {
            writeln!(out, "{HEAD}<{root} xmlns=\"{NAMESPACE}/{space}\" xmlns:rpm=\"{NAMESPACE}/rpm\" packages=\"{count}\">")?;
            records.each(|text| Ok(writeln!(out, "{}", text.replacen(LOCATION, &moved, 1))?))?;
            Ok(writeln!(out, "</{root}>")?)
        })?;
        Ok(Self { kind, packed: writing.scratch.gzip(&plain)?, plain })
    }

    fn href(&self) -> String {
        format!("repodata/{}-{}.xml.gz", self.packed.sha256, self.kind)
    }

    fn file(&self, folder: &str) -> PublishedFile {
        fixed(format!("{folder}{}", self.href()), self.packed.clone())
    }
}
