//! One component of an apt repository. Its indexes are named after their digests, so the one write
//! of InRelease moves every client from the old ones to the new.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::format::{
    IndexFormat, ListReading, ListWriting, NewLists, Offer, OnOffer, PackageList,
    RepositoryAddress, changing, fixed, identity, key_file,
};
use super::spool::{Spool, unpacked};
use crate::destination::files::transfer::PublishedFile;
use crate::engine::archive::read::deb_control;
use crate::model::debian::Stanza;
use crate::model::manifest::PackageType;
use crate::sign::openpgp::unchecked_text;
use crate::support::digest::Digest;
use crate::support::http::Content;
use crate::support::secrets::shell_word;
use crate::support::text::join;

/// The fields of a Release file that a change outdates.
const OUTDATED: [&str; 9] = [
    "acquire-by-hash",
    "architectures",
    "components",
    "date",
    "md5sum",
    "sha1",
    "sha256",
    "sha512",
    "valid-until",
];

pub struct Apt {
    suite: String,
    component: String,
}

struct AptList<'a> {
    apt: &'a Apt,
    /// The text of the Release file so far.
    release: String,
    /// The paragraphs of each processor's index.
    indexes: BTreeMap<String, Spool<OnOffer>>,
}

impl Apt {
    pub fn new(suite: &str, component: &str) -> Result<Self> {
        let is_word = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric())
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        ensure!(
            is_word(suite) && is_word(component),
            "a suite and a component are words, like stable and main"
        );
        Ok(Self { suite: suite.into(), component: component.into() })
    }

    fn path(&self, name: &str) -> String {
        format!("dists/{}/{name}", self.suite)
    }

    /// The processor whose packages a file lists, if it is of this component.
    fn architecture<'p>(&self, path: &'p str) -> Option<&'p str> {
        let (architecture, file) =
            path.strip_prefix(&self.component)?.strip_prefix("/binary-")?.split_once('/')?;
        file.starts_with("Packages").then_some(architecture)
    }

    /// The name of a list's copy that is named after its digest.
    fn by_hash(&self, path: &str, digest: Digest) -> String {
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        self.path(&format!("{folder}/by-hash/SHA256/{digest}"))
    }

    /// The first copy of a processor's index that is as the Release file says.
    fn index(
        &self,
        reading: &mut ListReading,
        release: Stanza,
        architecture: &str,
    ) -> Result<Option<Content>> {
        let plain = format!("{}/binary-{architecture}/Packages", self.component);
        let mut found = None;
        for ending in [".gz", ".xz", ".zst", ""] {
            let path = format!("{plain}{ending}");
            let Some((digest, size, _)) = release.listed_files().find(|it| it.2 == path) else {
                continue;
            };
            let mut names = vec![self.path(&path)];
            if ending == ".gz" && release.get("Acquire-By-Hash") == "yes" {
                names.insert(0, self.by_hash(&path, digest));
            }
            for name in &names {
                reading.require_file(name, Some(size))?;
            }
            for name in [self.by_hash(&path, digest), self.path(&path)] {
                if found.is_none() {
                    found = reading.scratch.download(reading.folder, &name, &digest.to_string())?;
                    if found.is_none() && names.contains(&name) {
                        reading.note_damage(&name);
                    }
                }
            }
        }
        if found.is_none() {
            reading.give_up(&self.path(&plain))?;
        }
        Ok(found)
    }
}

fn push(index: &mut Spool<OnOffer>, paragraph: &str) -> Result<()> {
    let stanza = Stanza(paragraph);
    let package = OnOffer {
        identity: identity(
            stanza.get("Package"),
            stanza.get("Version"),
            stanza.get("Architecture"),
        ),
        href: stanza.get("Filename").to_owned(),
        sha256: stanza.get("SHA256").parse().ok(),
    };
    index.push(package, paragraph)
}

fn paragraphs(index: &Content) -> Result<Spool<OnOffer>> {
    let mut all = Spool::new()?;
    let mut paragraph = String::new();
    for line in unpacked(index)?.lines().chain([Ok(String::new())]) {
        let line = line?;
        if !line.is_empty() {
            paragraph.extend([&*line, "\n"]);
        } else if paragraph.pop().is_some() {
            push(&mut all, &paragraph)?;
            paragraph.clear();
        }
    }
    Ok(all)
}

impl IndexFormat for Apt {
    fn manager(&self) -> &'static str {
        "apt"
    }

    fn package_type(&self) -> PackageType {
        PackageType::Deb
    }

    fn entry_point(&self) -> String {
        self.path("InRelease")
    }

    fn list_name(&self) -> String {
        self.path(&self.component)
    }

    fn read_entry(&self, reading: &mut ListReading) -> Result<Option<String>> {
        let folder = reading.folder;
        let keys = &reading.keys.trusted;
        let [signed, plain, signature] =
            ["InRelease", "Release", "Release.gpg"].map(|name| self.path(name));
        let release = folder.read(&plain)?;
        let has_signature = release.as_ref().zip(folder.read(&signature)?);
        let has_signature =
            has_signature.is_some_and(|(release, it)| keys.has_signed(release, &it));
        if let Some(file) = folder.read(&signed)?
            && let Ok(text) = unchecked_text(&file)
        {
            if keys.open(&file).is_err() {
                reading.require_trust(&signed)?;
            }
            if release.is_none_or(|it| it.trim_ascii_end() != text.trim_end().as_bytes()) {
                reading.note_damage(&plain);
            }
            reading.require_file(&signature, None)?;
            return Ok(Some(text));
        }
        let Some(release) = release else { return Ok(None) };
        if !has_signature && !reading.vouched.contains(&Digest::of(&release)) {
            reading.require_trust(&plain)?;
        }
        reading.note_damage(&signed);
        Ok(Some(String::from_utf8(release)?))
    }

    fn read_lists(
        &self,
        reading: &mut ListReading,
        entry: &str,
    ) -> Result<Box<dyn PackageList + '_>> {
        let release = Stanza(entry);
        let name = self.entry_point();
        if !entry.is_empty() {
            // A signed file of another suite, or a ledger, could be copied here.
            let is_own = ["Suite", "Codename"].iter().any(|field| release.get(field) == self.suite);
            ensure!(is_own, "{name} is not the suite `{}`'s", self.suite);
            let is_listing =
                release.fields().any(|(field, _)| field.eq_ignore_ascii_case("SHA256"));
            ensure!(is_listing, "{name} has no SHA256 digests");
        }
        let architectures = release.listed_files().filter_map(|it| self.architecture(it.2));
        let mut indexes = BTreeMap::new();
        for architecture in BTreeSet::from_iter(architectures) {
            let index = match self.index(reading, release, architecture)? {
                Some(index) => paragraphs(&index)?,
                None => Spool::new()?,
            };
            indexes.insert(architecture.to_owned(), index);
        }
        Ok(Box::new(AptList { apt: self, release: entry.to_owned(), indexes }))
    }

    fn instructions(&self, address: &RepositoryAddress, packages: &str) -> Vec<String> {
        let RepositoryAddress { name, url } = address;
        let Self { suite, component } = self;
        let key = format!("/etc/apt/keyrings/{name}.asc");
        let source = shell_word(&format!("deb [signed-by={key}] {url} {suite} {component}"));
        vec![
            "sudo install -d -m 755 /etc/apt/keyrings".into(),
            format!(
                "sudo curl -fsSL -o {key} {}",
                shell_word(&format!("{url}/{}", key_file(name)))
            ),
            format!("echo {source} | sudo tee /etc/apt/sources.list.d/{name}.list"),
            format!("sudo apt-get update && sudo apt-get install {packages}"),
        ]
    }
}

impl PackageList for AptList<'_> {
    fn listed(&self) -> Vec<&OnOffer> {
        self.indexes.values().flat_map(Spool::keys).collect()
    }

    fn add(&mut self, Offer { href, file, .. }: &Offer, deb: &Path) -> Result<()> {
        let control = deb_control(deb)?.remove("control").context("it has no control file")?;
        let paragraph = format!(
            "{}\nFilename: {href}\nSize: {}\nSHA256: {}",
            control.trim_end(),
            file.size,
            file.sha256
        );
        let architecture = Stanza(&control).get("Architecture").to_owned();
        push(self.indexes.entry(architecture).or_insert(Spool::new()?), &paragraph)
    }

    fn remove(&mut self, hrefs: &BTreeSet<String>) {
        self.indexes.values_mut().for_each(|index| index.retain(|it| !hrefs.contains(&it.href)));
    }

    fn files(&mut self, writing: &ListWriting) -> Result<NewLists> {
        let ListWriting { keys, scratch, now, .. } = *writing;
        let apt = self.apt;
        // The digest and size of each list, by its path. The other components' stay as they are.
        let mut listed = BTreeMap::new();
        let mut kept = BTreeSet::new();
        for (digest, size, path) in Stanza(&self.release).listed_files() {
            if apt.architecture(path).is_none() && path != "Release" {
                listed.insert(path.to_owned(), (digest, size));
                kept.insert(apt.by_hash(path, digest));
            }
        }
        let mut files = Vec::new();
        let mut by_name = Vec::new();
        for (architecture, index) in &mut self.indexes {
            let path = format!("{}/binary-{architecture}/Packages", apt.component);
            let plain = scratch.write(|out| index.each(|text| Ok(writeln!(out, "{text}\n")?)))?;
            let packed = scratch.gzip(&plain)?;
            files.push(fixed(apt.by_hash(&path, packed.sha256), packed.clone()));
            for (path, content) in [(format!("{path}.gz"), packed), (path, plain)] {
                listed.insert(path.clone(), (content.sha256, content.size));
                by_name.push(PublishedFile::changing(&apt.path(&path), content));
            }
        }
        let entry = self.release_text(writing, &listed)?;
        files.push(changing(&apt.entry_point(), keys.clear_sign(&entry, now)?));
        // The rest is for mirroring tools, and for apt before 1.2.
        files.extend(by_name);
        files.push(changing(&apt.path("Release.gpg"), keys.detached(&entry, now)?));
        files.push(changing(&apt.path("Release"), entry.clone()));
        Ok(NewLists { files, entry, kept })
    }
}

impl AptList<'_> {
    fn release_text(
        &self,
        writing: &ListWriting,
        lists: &BTreeMap<String, (Digest, u64)>,
    ) -> Result<String> {
        let Apt { suite, component } = self.apt;
        let name = &writing.address.name;
        let old = Stanza(&self.release);
        // apt asks the user about any change of these.
        let mut fields =
            Vec::from_iter(old.fields().filter(|it| !OUTDATED.contains(&&*it.0.to_lowercase())));
        if fields.is_empty() {
            fields = vec![("Origin", name), ("Label", name), ("Suite", suite), ("Codename", suite)];
        }
        let with = |field: &str, new: Vec<&String>| {
            let words = old.get(field).split_whitespace().chain(new.into_iter().map(|it| &**it));
            join(BTreeSet::from_iter(words), " ")
        };
        let date = jiff::Timestamp::from_second(writing.now)?.strftime("%a, %d %b %Y %H:%M:%S UTC");
        let mut lines =
            Vec::from_iter(fields.iter().map(|(name, value)| format!("{name}: {value}")));
        lines.extend([
            format!("Date: {date}"),
            "Acquire-By-Hash: yes".into(),
            format!("Architectures: {}", with("Architectures", self.indexes.keys().collect())),
            format!("Components: {}", with("Components", vec![component])),
            "SHA256:".into(),
        ]);
        lines.extend(lists.iter().map(|(path, (digest, size))| format!(" {digest} {size} {path}")));
        Ok(lines.iter().flat_map(|line| [line.trim_end(), "\n"]).collect())
    }
}
