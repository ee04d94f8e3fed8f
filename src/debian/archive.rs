//! A suite of Debian's archive with its updates: the signed lists, and the indexes that they name.

use std::collections::BTreeMap;
use std::io::Cursor;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;

use super::mirrors::{MAIN, Mirrors, SECURITY};
use crate::engine::archive::read::{decompressed, each_file};
use crate::model::config::DebianEntry;
use crate::model::debian::Stanza;
use crate::model::manifest::PackageType;
use crate::remote::Folder;
use crate::sign::openpgp::{Keyring, unchecked_text};
use crate::support::digest::Digest;
use crate::support::files::resolve;
use crate::support::http::{Cause, Fault};
use crate::support::limit::{DOCUMENT, INDEX};
use crate::support::ui;

/// The fingerprints of Debian's archive, security and release keys for Debian 11, 12 and 13. A
/// release is also signed with the keys of the one before it.
const DEBIAN_KEYS: [&str; 9] = [
    "1F89983E0081FDE018F3CC9673A4F27B8DD47936",
    "AC530D520F2F3269F5E98313A48449044AAD5C5D",
    "A4285295FC7B1A81600062A9605C66F00D6C9793",
    "B8B80B5B623EAB6AD8775C45B7C5D7D6350947F8",
    "05AB90340C0C5E797F44A8C8254CF3B5AEC0A8F0",
    "4D64FEC119C2029067D6E791F8D2585B8783D481",
    "04B54C3CDCA79751B16BC6B5225629DF75B188BD",
    "5E04A1E3223A19A20706E20F9904613D4CCE68C6",
    "41587F7DB8C774BCCF131416762F67A0B2C39DE4",
];
const KEYS_PACKAGE: &str = "debian-archive-keyring";

pub struct DebianArchive<'a> {
    entry: &'a DebianEntry,
    /// The suite itself comes first.
    suites: Vec<SignedSuite>,
}

struct SignedSuite {
    archive: &'static str,
    folder: Folder,
    name: String,
    /// The text of its InRelease.
    release: String,
}

impl<'a> DebianArchive<'a> {
    pub fn open(entry: &'a DebianEntry) -> Result<Self> {
        let (mirrors, suite) = (Mirrors(entry), entry.suite_name());
        let wanted = [(MAIN, ""), (MAIN, "-updates"), (SECURITY, "-security")];
        let (mut suites, mut keys) = (Vec::<SignedSuite>::new(), None);
        for (archive, ending) in wanted {
            let Some(folder) = mirrors.archive(archive)? else { continue };
            let (name, place) = (format!("{suite}{ending}"), folder.place());
            let file = match folder.read(&format!("dists/{name}/InRelease")) {
                // A bucket says so of what it lacks. No security fix may be dropped on that guess.
                Err(error) if ending == "-updates" && Fault::is(&error, Cause::Refused) => None,
                Err(error) if archive == SECURITY && Fault::is(&error, Cause::Refused) => {
                    return Err(error.context(format!(
                        "cannot read the security updates at {place}; try again, or set \
                         `security_url`, which may be `none`"
                    )));
                }
                file => file?,
            };
            let Some(file) = file else {
                match (ending, &entry.security_url) {
                    ("", _) => bail!(entry.suite.error(format_args!(
                        "{place} has no suite `{name}`; correct `suite` or `url`"
                    ))),
                    ("-security", Some(url)) => {
                        bail!(url.error(format_args!("{place} has no suite `{name}`")))
                    }
                    ("-security", None) => ui::warn(format_args!(
                        "{place} has no `{name}`, so no security update is locked; set `security_url`, or `security_url: none`"
                    )),
                    _ => {}
                }
                continue;
            };
            let refused = || format!("`{name}` at {place} is refused");
            let release = unchecked_text(&file).with_context(refused)?;
            let mut suite = SignedSuite { archive, folder, name: name.clone(), release };
            let keys = match &keys {
                Some(keys) => keys,
                None => keys.insert(trusted_keys(entry, &suite).with_context(refused)?),
            };
            suite.release = keys.open(&file).with_context(refused)?;
            suite.check(entry).with_context(refused)?;
            suites.push(suite);
        }
        Ok(Self { entry, suites })
    }

    pub fn codename(&self) -> &str {
        Stanza(&self.suites[0].release).get("Codename")
    }

    /// When each archive last changed.
    pub fn dates(&self) -> Result<BTreeMap<String, String>> {
        let mut dates = BTreeMap::<String, String>::new();
        for suite in &self.suites {
            let date = suite.time("Date")?.unwrap_or_default().strftime("%Y%m%dT%H%M%SZ");
            let newest = dates.entry(suite.archive.to_owned()).or_default();
            *newest = date.to_string().max(newest.clone());
        }
        Ok(dates)
    }

    /// The text of each index for a processor, with its archive's name.
    pub fn indexes(&self, architecture: &str) -> Result<Vec<(&'static str, String)>> {
        let mut indexes = Vec::new();
        for (at, suite) in self.suites.iter().enumerate() {
            for component in self.entry.component_names() {
                match suite.index(&component, architecture)? {
                    Some(text) => indexes.push((suite.archive, text)),
                    None if at == 0 => bail!(self.entry.suite.error(format_args!(
                        "{} has no `{component}` for {architecture}; choose another `suite`, or leave that \
                         processor out with the `targets` of `debian` and of the images",
                        suite.name
                    ))),
                    None if suite.archive == SECURITY => {
                        ui::warn(format_args!("{} has no updates for {architecture}", suite.name));
                    }
                    None => {}
                }
            }
        }
        Ok(indexes)
    }
}

/// The user's keys, or Debian's. Those come from the archive itself, which is not yet trusted: only
/// the keys whose fingerprints are known here are taken.
fn trusted_keys(entry: &DebianEntry, suite: &SignedSuite) -> Result<Keyring> {
    if let Some(file) = &entry.keyring {
        let bytes = DOCUMENT.read_file(&resolve(file.place.dir(), file));
        return file.blame(bytes.and_then(|bytes| Keyring::read(&bytes)));
    }
    const FOREIGN: &str = "it does not have Debian's keys; name the keys that sign it in `keyring`";
    let index = suite
        .index("main", "all")?
        .map_or_else(|| suite.index("main", "amd64"), |it| Ok(Some(it)))?;
    let index = index.context(FOREIGN)?;
    let package =
        Stanza::all(&index).find(|it| it.get("Package") == KEYS_PACKAGE).context(FOREIGN)?;
    let (dir, mut keys) = (tempfile::tempdir()?, None);
    let (path, file) = (package.get("Filename"), dir.path().join("keys.deb"));
    ensure!(suite.folder.save(path, DOCUMENT.0, &file)?, "{path} is missing");
    each_file(&file, PackageType::Deb, |name, _, bytes| {
        if name.starts_with(&format!("usr/share/keyrings/{KEYS_PACKAGE}.")) {
            keys = Some(Keyring::read(&DOCUMENT.read(bytes)?)?.only(&DEBIAN_KEYS));
        }
        Ok(())
    })?;
    keys.context(FOREIGN)
}

impl SignedSuite {
    fn time(&self, field: &str) -> Result<Option<Timestamp>> {
        let text = Stanza(&self.release).get(field).replace("UTC", "GMT");
        let read = || jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(&text);
        (!text.is_empty()).then(read).transpose().with_context(|| format!("its {field} is no date"))
    }

    /// A mirror could serve another signed suite under this name, or an old state of this one.
    fn check(&self, entry: &DebianEntry) -> Result<()> {
        let names = ["Codename", "Suite"].map(|field| Stanza(&self.release).get(field));
        ensure!(names.contains(&&*self.name), "it calls itself `{}`", names[0]);
        if let Some(end) = self.time("Valid-Until")?.filter(|end| *end < Timestamp::now()) {
            ensure!(
                entry.allow_expired,
                "it expired at {end}; choose a mirror that is up to date, or for a snapshot set `allow_expired: true`"
            );
        }
        Ok(())
    }

    fn index(&self, component: &str, architecture: &str) -> Result<Option<String>> {
        let (release, folder) =
            (Stanza(&self.release), format!("{component}/binary-{architecture}"));
        let listed = |ending| {
            let wanted = format!("{folder}/Packages{ending}");
            release.listed_files().find(|(.., path)| *path == wanted)
        };
        let Some((digest, _, path)) = [".xz", ".gz", ""].into_iter().find_map(listed) else {
            return Ok(None);
        };
        let place = format!("{}/dists/{}/{path}", self.folder.place(), self.name);
        ui::say("Reading", &place);
        // By its digest it is found even while the mirror is being updated.
        let by_hash = (release.get("Acquire-By-Hash") == "yes")
            .then(|| format!("{folder}/by-hash/SHA256/{digest}"));
        for name in by_hash.as_deref().into_iter().chain([path]) {
            let Some(bytes) = self.folder.read(&format!("dists/{}/{name}", self.name))? else {
                continue;
            };
            ensure!(
                Digest::of(&bytes) == digest,
                "{place} is not the file that was signed; try again later, or choose another mirror"
            );
            let text = INDEX
                .read(decompressed(Cursor::new(bytes))?)
                .and_then(|it| Ok(String::from_utf8(it)?));
            return text.map(Some).with_context(|| format!("cannot read {place}"));
        }
        bail!("{place} is missing; choose a mirror that has {architecture}")
    }
}
