//! The files that vouch for a release, which are made at publishing: provenance and signatures.

use anyhow::Result;

use super::transfer::PublishedFile;
use crate::destination::Release;
use crate::remote::{Folder, Life};
use crate::sign::provenance;
use crate::support::http::Content;

#[derive(Default)]
pub struct Signatures {
    /// Uploaded before the manifest, over any file of the same name.
    pub fresh: Vec<PublishedFile>,
    /// Those that are there already, and still hold.
    pub kept: Vec<String>,
}

impl Signatures {
    /// Keeps the file that is there if it `holds`, or else makes one. Returns its bytes.
    fn settle(
        &mut self,
        folder: Option<&Folder>,
        name: String,
        holds: impl FnOnce(&[u8]) -> Result<bool>,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let there = folder.map_or(Ok(None), |folder| folder.read(&name))?;
        if let Some(bytes) = there
            && holds(&bytes)?
        {
            self.kept.push(name);
            return Ok(bytes);
        }
        let bytes = make()?;
        self.fresh.push(PublishedFile {
            name,
            content: Content::bytes(bytes.clone()),
            life: Life::Changing,
        });
        Ok(bytes)
    }

    /// The release's provenance, and signatures of that and of `lists`: the manifests and checksum files
    /// as the destination will have them. `folder` is none where a forge has no release yet.
    /// The caller must know `lists` to be good.
    pub fn make<'a>(
        &Release { config, manifest, signing, dry_run, .. }: &Release,
        (provenance, is_shown): (bool, bool),
        lists: impl Iterator<Item = &'a PublishedFile>,
        folder: Option<&Folder>,
    ) -> Result<Self> {
        let (mut made, mut signed) = (Self::default(), Vec::new());
        for file in lists {
            signed.push((file.name.clone(), file.content.to_vec()?));
        }
        if provenance {
            let name = provenance::file_name(manifest);
            let ours = provenance::statement(manifest, config.repository.as_deref())?;
            let holds = |there: &[u8]| match folder.filter(|_| there != ours) {
                _ if !provenance::describes(there, manifest) => Ok(false),
                Some(folder) if is_shown => signing.require(folder, &name, there).map(|()| true),
                Some(folder) => Ok(signing.require(folder, &name, there).is_ok()),
                None => Ok(true),
            };
            let kept = made.settle(folder, name.clone(), holds, || Ok(ours.clone()))?;
            signed.push((name, kept));
        }
        for (name, bytes) in &signed {
            for signer in signing.signers {
                let holds = |there: &[u8]| Ok(signer.check(bytes, there).is_ok());
                let make = || if dry_run { Ok(Vec::new()) } else { signer.sign(name, bytes) };
                made.settle(folder, signer.signature_name(name), holds, make)?;
            }
        }
        Ok(made)
    }
}
