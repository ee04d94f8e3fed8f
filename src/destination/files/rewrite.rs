//! PROJECT-VERSION-rewrite.json: the new bytes of a shown version's checksums, signatures and manifest.
//!
//! Those must change together, and no server can do that. So they are stored here first, and the
//! next run that has the version's turn finishes what another began. It signs nothing to do so.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::store::Store;
use super::transfer::{self, PublishedFile, There, what_is_there};
use crate::model::version::Version;
use crate::remote::layout::{self, StateFile};
use crate::remote::{Folder, Life, When, read_manifest};
use crate::support::digest::Digest;
use crate::support::http::{Cause, Content, Fault};
use crate::support::ui;

const SCHEMA: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Rewrite {
    schema: u32,
    /// In the order of writing.
    files: Vec<Replacement>,
}

#[derive(Serialize, Deserialize)]
pub struct Replacement {
    pub name: String,
    /// The digest of the bytes that the new ones were made from, if they were made from any.
    was: Option<Digest>,
    /// A checksum file, to which another tool may add its own lines.
    is_list: bool,
    base64: String,
}

#[derive(PartialEq)]
enum ReplacementState {
    Due(When),
    Done,
    /// Somebody else has changed the file.
    Overtaken,
}

impl Replacement {
    pub fn new(file: &PublishedFile, was: Option<Digest>, is_list: bool) -> Result<Self> {
        let base64 = BASE64_STANDARD.encode(file.content.to_vec()?);
        Ok(Self { name: file.name.clone(), was, is_list, base64 })
    }

    fn bytes(&self) -> Result<Vec<u8>> {
        Ok(BASE64_STANDARD.decode(&self.base64)?)
    }

    fn progress(&self, folder: &Folder) -> Result<ReplacementState> {
        let (seen, new) = (folder.see(&self.name)?, self.bytes()?);
        let is_base = |there: &[u8]| self.was.map_or(!self.is_list, |was| Digest::of(there) == was);
        Ok(match seen.bytes {
            Some(there) if there == new => ReplacementState::Done,
            Some(there) if !is_base(&there) && !new.starts_with(&there) => {
                ReplacementState::Overtaken
            }
            _ => ReplacementState::Due(seen.when),
        })
    }

    /// True if it wrote.
    fn write(&self, folder: &Folder) -> Result<bool> {
        let name = &self.name;
        let ReplacementState::Due(when) = self.progress(folder)? else { return Ok(false) };
        let content = Content::bytes(self.bytes()?);
        let put = folder.put(name, &content, &when, Life::Changing);
        let written = put.with_context(|| format!("cannot upload {name}"))?;
        // A refusal may follow an attempt of ours that got through, whole or in part.
        match what_is_there(folder, name, &content)? {
            There::Same => {}
            There::Other if !written => return Ok(false),
            _ => transfer::replace(folder, &PublishedFile::changing(name, content))?,
        }
        ui::say("Uploaded", format_args!("{name} to {}", folder.place()));
        Ok(true)
    }

    /// Keeps the lines of whoever has overtaken it, and adds ours.
    fn merge(&self, folder: &Folder) -> Result<()> {
        let ours = String::from_utf8(self.bytes()?)?;
        folder.update(&self.name, |theirs| {
            let mut all = String::from_utf8(theirs.unwrap_or_default().to_vec())?;
            for line in ours.lines() {
                if all.lines().all(|there| there != line) {
                    let gap = if all.is_empty() || all.ends_with('\n') { "" } else { "\n" };
                    all += &format!("{gap}{line}\n");
                }
            }
            Ok(Some(all.into_bytes()))
        })
    }
}

/// A version, and the folder of its files.
#[derive(Clone, Copy)]
pub struct VersionFolder<'a> {
    pub store: &'a dyn Store,
    pub folder: &'a Folder,
    pub project: &'a str,
    pub version: &'a Version,
}

impl VersionFolder<'_> {
    fn journal(&self) -> String {
        StateFile::Rewrite.name(self.project, self.version)
    }

    pub fn has_rewrite(&self) -> Result<bool> {
        Ok(self.folder.stat(&self.journal())?.is_some())
    }

    pub fn rewrite(&self, files: Vec<Replacement>) -> Result<()> {
        let rewrite = Rewrite { schema: SCHEMA, files };
        let journal = Content::bytes(serde_json::to_vec(&rewrite)?);
        transfer::replace(self.folder, &PublishedFile::changing(&self.journal(), journal))?;
        match self.finish(&rewrite)? {
            Some(name) => bail!("{name} was changed meanwhile, or arrived damaged; rerun"),
            None => Ok(()),
        }
    }

    /// Finishes a rewrite that a run has left, if there is one.
    pub fn resume(&self) -> Result<()> {
        let name = self.journal();
        let Some(bytes) = self.folder.read(&name)? else { return Ok(()) };
        let rewrite: Rewrite = match serde_json::from_slice(&bytes) {
            // A server kept the start of it, so nothing followed.
            Err(error) if error.is_eof() => return self.folder.remove(&name),
            other => other.with_context(|| format!("{name} is damaged; remove it"))?,
        };
        ensure!(
            rewrite.schema <= SCHEMA,
            "{name} has schema {}; upgrade crossdock",
            rewrite.schema
        );
        for Replacement { name: other, .. } in &rewrite.files {
            ensure!(
                self.store.shared_folder().is_none() || layout::holds_version(other, self.version),
                "{name} names {other:?}, which is not of that version; remove it"
            );
        }
        self.finish(&rewrite).map(drop)
    }

    /// If it is given up before the first write, names the file that somebody else has changed.
    fn finish<'r>(&self, Rewrite { files, .. }: &'r Rewrite) -> Result<Option<&'r str>> {
        let folder = self.folder;
        let before = files.iter().map(|file| file.progress(folder)).collect::<Result<Vec<_>>>()?;
        let mut has_begun = before.contains(&ReplacementState::Done);
        let mut overtaken =
            before.iter().position(|it| *it == ReplacementState::Overtaken && !has_begun);
        for (at, file) in files.iter().enumerate() {
            if overtaken.is_some() {
                break;
            }
            if !file.write(folder)? && file.progress(folder)? != ReplacementState::Done {
                match (has_begun, file.is_list) {
                    (false, _) => overtaken = Some(at),
                    (true, true) => file.merge(folder)?,
                    (true, false) => bail!(
                        "{} was changed while {} was being applied; put it back, or remove that",
                        file.name,
                        self.journal()
                    ),
                }
            }
            has_begun = true;
            folder.sweep(&file.name)?;
        }
        if let Some(manifest) = read_manifest(folder, self.project, self.version)? {
            self.store.index(&manifest)?;
        }
        match folder.remove(&self.journal()) {
            // On GitLab not every token may delete, and to apply it again changes nothing.
            Err(error) if Fault::is(&error, Cause::Refused) => {}
            removed => removed?,
        }
        Ok(overtaken.map(|at| &*files[at].name))
    }
}
