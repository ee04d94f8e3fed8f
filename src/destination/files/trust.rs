//! What may be signed: the files of dist/, and what a signature that still verifies covers.

use anyhow::{Context, Result, anyhow, ensure};

use crate::model::manifest::Manifest;
use crate::remote::Folder;
use crate::remote::layout::StateFile;
use crate::sign::Signer;
use crate::support::http::Content;

#[derive(Clone, Copy)]
pub struct Signing<'a> {
    pub signers: &'a [Signer],
    /// The user vouches for the published files that have no signature.
    pub trusts_unsigned: bool,
}

impl Signing<'_> {
    pub const NONE: Self = Self { signers: &[], trusts_unsigned: false };

    /// Fails unless a signature may rest on these bytes, which were read from the file `name`.
    pub fn require(&self, folder: &Folder, name: &str, bytes: &[u8]) -> Result<()> {
        let mut failing = None;
        for signer in self.signers.iter().filter(|it| it.can_check()) {
            let check = |proof| signer.check_with_former(name, &Content::bytes(bytes), &proof);
            match signer.proof_in(folder, name)?.map(check) {
                Some(Ok(())) => return Ok(()),
                Some(Err(_)) => failing = Some(signer.signature_name(name)?),
                None => {}
            }
        }
        match failing {
            Some(signature) => Err(anyhow!(
                "{name} at {} does not match {signature}, so nothing is signed; if somebody has \
                 changed it, put the right file back, and if another key of yours signed it, add \
                 that key to `former_keys`",
                folder.place()
            )),
            None => self.require_unsigned(folder, name),
        }
    }

    /// For a file that no signature covers.
    pub fn require_unsigned(&self, folder: &Folder, name: &str) -> Result<()> {
        ensure!(
            self.signers.is_empty() || self.trusts_unsigned,
            "no signature covers {name} at {}, so anyone who can write there may have made it, and \
             nothing is signed; if this version was never signed, check its files and run again \
             with --trust-unsigned",
            folder.place()
        );
        Ok(())
    }

    /// For a manifest that was read from the folder earlier.
    pub fn require_manifest(&self, folder: &Folder, manifest: &Manifest) -> Result<()> {
        if self.signers.is_empty() {
            return Ok(());
        }
        let name = StateFile::Manifest.name(&manifest.project, &manifest.version);
        let bytes = folder.read(&name)?.with_context(|| format!("{name} is missing"))?;
        ensure!(Manifest::parse(&bytes)? == *manifest, "{name} has changed meanwhile; rerun");
        self.require(folder, &name, &bytes)
    }
}
