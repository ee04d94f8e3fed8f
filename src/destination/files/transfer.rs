//! Moving one file to a folder, and making sure that it arrived.

use anyhow::{Context, Result, bail, ensure};
use indicatif::DecimalBytes;

use crate::model::manifest::{Artifact, Role};
use crate::remote::{Folder, Life, When};
use crate::support::digest::Digest;
use crate::support::http::{Cause, Content, Fault};
use crate::support::ui;

/// A file to be at a destination.
#[derive(Clone)]
pub struct PublishedFile {
    pub name: String,
    pub content: Content,
    pub life: Life,
}

impl PublishedFile {
    pub fn changing(name: &str, content: Content) -> Self {
        Self { name: name.to_owned(), content, life: Life::Changing }
    }

    pub fn of(name: String, content: Content, artifact: &Artifact) -> Self {
        let may_change = artifact.role == Role::Aggregate || artifact.checksums.is_some();
        Self { name, content, life: if may_change { Life::Changing } else { Life::Fixed } }
    }
}

/// An upload that this login may not delete again.
#[derive(Debug, thiserror::Error)]
#[error("{0} arrived damaged")]
pub struct StaysDamaged(pub String);

/// What a folder has under a name, compared with ours.
#[derive(PartialEq)]
pub enum There {
    Nothing,
    Same,
    /// The start of ours, from an upload that broke off.
    Partial,
    Other,
}

/// Downloads the file only where it is shorter, or its size is right and the server gives no digest.
pub fn what_is_there(folder: &Folder, name: &str, content: &Content) -> Result<There> {
    let Some(entry) = folder.stat(name)? else { return Ok(There::Nothing) };
    let (digest, size) = match (entry.sha256, entry.size) {
        (digest, Some(size)) if size > content.size => (digest, size),
        (Some(digest), Some(size)) if size == content.size => (Some(digest), size),
        _ => match folder.digest(name)? {
            Some((digest, size)) => (Some(digest), size),
            None => return Ok(There::Nothing),
        },
    };
    Ok(match size.cmp(&content.size) {
        std::cmp::Ordering::Less
            if digest == Some(Digest::of_reader(content.slice(0, size)?)?.0) =>
        {
            There::Partial
        }
        std::cmp::Ordering::Equal if digest == Some(content.sha256) => There::Same,
        _ => There::Other,
    })
}

/// Uploads a file that was missing or a partial file, and that this run has claimed.
pub fn add(folder: &Folder, upload: &PublishedFile) -> Result<()> {
    let PublishedFile { name, content, .. } = upload;
    if put(folder, upload, &When::Absent)? {
        return Ok(());
    }
    // Most often our own attempt got there, though its answer was lost.
    match what_is_there(folder, name, content)? {
        There::Same => Ok(()),
        There::Nothing | There::Partial => replace(folder, upload),
        There::Other => {
            bail!("{name} has appeared with other bytes; is another publish running?")
        }
    }
}

pub fn replace(folder: &Folder, upload: &PublishedFile) -> Result<()> {
    let written = put(folder, upload, &When::Always)?;
    ensure!(written, "{} has appeared meanwhile; is another publish running?", upload.name);
    Ok(())
}

fn put(
    folder: &Folder,
    PublishedFile { name, content, life }: &PublishedFile,
    when: &When,
) -> Result<bool> {
    let written = content.watched(name, |content| folder.put(name, content, when, *life));
    if !written.with_context(|| format!("cannot upload {name}"))? {
        return Ok(false);
    }
    let entry =
        folder.stat(name)?.with_context(|| format!("{name} was accepted, but is not there"))?;
    let intact = match entry.size {
        Some(size) => size == content.size && entry.sha256.is_none_or(|d| d == content.sha256),
        None => what_is_there(folder, name, content)? == There::Same,
    };
    if !intact {
        // Left there, it would pass for a published file with other bytes.
        folder.remove(name).with_context(|| StaysDamaged(name.clone()))?;
        bail!("{name} arrived damaged, and was removed again");
    }
    ui::say(
        "Uploaded",
        format_args!("{name} ({}) to {}", DecimalBytes(content.size), folder.place()),
    );
    Ok(true)
}

/// Fails unless a stranger's download of the file starts, at the right size.
pub fn check_public(public: &Folder, name: &str, size: Option<u64>) -> Result<()> {
    let served = public.stream(name, |file| match file.size {
        Some(size) => Ok(size),
        None => Ok(Digest::of_reader(file.body)?.1),
    });
    let place = public.place();
    match served {
        Ok(Some(served)) if size.is_none_or(|size| size == served) => Ok(()),
        Ok(Some(_)) => bail!("{place} serves another {name} than was uploaded; purge its cache"),
        Ok(None) => bail!("users would not find {name} at {place}; check the destination's `url`"),
        Err(error) if Fault::is(&error, Cause::Refused) => Err(error.context(format!(
            "users without a login could not download {name}; make it public, through the \
             bucket's policy or `headers: {{x-amz-acl: public-read}}`"
        ))),
        Err(error) => Err(error),
    }
}
