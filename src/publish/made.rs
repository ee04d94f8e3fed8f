//! What is made at publishing rather than taken from dist/: provenance, signatures and notes.

use anyhow::Result;

use super::parcel::Upload;
use super::survey::Survey;
use super::{Job, Scope};
use crate::http::Content;
use crate::manifest::Manifest;
use crate::sign::Signer;
use crate::store::{Life, Shelf};
use crate::{notes, provenance};

#[derive(Default)]
pub struct Made {
    /// Uploaded before the manifest, over any file of the same name.
    pub fresh: Vec<Upload>,
    /// Those that are there already, and still hold.
    pub kept: Vec<String>,
}

impl Made {
    /// Keeps the file that is there if it `holds`, or else makes one. Returns its bytes.
    fn settle(
        &mut self,
        shelf: Option<&Shelf>,
        name: String,
        holds: impl FnOnce(&[u8]) -> bool,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let there = shelf.map_or(Ok(None), |shelf| shelf.read(&name))?;
        if let Some(bytes) = there.filter(|bytes| holds(bytes)) {
            self.kept.push(name);
            return Ok(bytes);
        }
        let bytes = make()?;
        self.fresh.push(Upload {
            name,
            content: Content::bytes(bytes.clone()),
            life: Life::Changing,
        });
        Ok(bytes)
    }
}

/// What makes the files that vouch for a release.
pub struct Voucher<'a> {
    pub scope: &'a Scope<'a>,
    pub signers: &'a [Signer],
    pub provenance: bool,
}

/// The provenance of `manifest`, and signatures of that and of `lists`: the manifests and checksum
/// files as the destination will have them. `shelf` is none where a forge has no release yet.
pub fn files<'a>(
    Voucher { scope, signers, provenance }: Voucher,
    manifest: &Manifest,
    lists: impl Iterator<Item = &'a Upload>,
    shelf: Option<&Shelf>,
) -> Result<Made> {
    let (mut made, mut signed) = (Made::default(), Vec::new());
    for file in lists {
        signed.push((file.name.clone(), file.content.to_vec()?));
    }
    if provenance {
        let name = provenance::file_name(manifest);
        let holds = |there: &[u8]| provenance::describes(there, manifest);
        let make = || provenance::statement(manifest, scope.config.repository.as_deref());
        signed.push((name.clone(), made.settle(shelf, name, holds, make)?));
    }
    for (name, bytes) in &signed {
        for signer in signers {
            let holds = |there: &[u8]| signer.check(bytes, there).is_ok();
            // A signature may go into a public log, so a dry run makes none.
            let make = || if scope.dry_run { Ok(Vec::new()) } else { signer.sign(name, bytes) };
            made.settle(shelf, signer.signature_name(name), holds, make)?;
        }
    }
    Ok(made)
}

/// The text of a forge's release. `url` gives the address of an attached file.
pub fn body(job: &Job, survey: &Survey, url: &dyn Fn(&str) -> String) -> Result<String> {
    notes::render(job.scope.config, &survey.manifest, &|name| Some(url(name)))
}
