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
        holds: impl FnOnce(&[u8]) -> bool,
        make: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<Vec<u8>> {
        let there = folder.map_or(Ok(None), |folder| folder.read(&name))?;
        if let Some(bytes) = there.filter(|bytes| holds(bytes)) {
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
    pub fn make<'a>(
        &Release { config, manifest, signers, dry_run, .. }: &Release,
        provenance: bool,
        lists: impl Iterator<Item = &'a PublishedFile>,
        folder: Option<&Folder>,
    ) -> Result<Self> {
        let (mut made, mut signed) = (Self::default(), Vec::new());
        for file in lists {
            signed.push((file.name.clone(), file.content.to_vec()?));
        }
        if provenance {
            let name = provenance::file_name(manifest);
            let holds = |there: &[u8]| provenance::describes(there, manifest);
            let make = || provenance::statement(manifest, config.repository.as_deref());
            signed.push((name.clone(), made.settle(folder, name, holds, make)?));
        }
        for (name, bytes) in &signed {
            for signer in signers {
                let holds = |there: &[u8]| signer.check(bytes, there).is_ok();
                let make = || if dry_run { Ok(Vec::new()) } else { signer.sign(name, bytes) };
                made.settle(folder, signer.signature_name(name), holds, make)?;
            }
        }
        Ok(made)
    }
}
