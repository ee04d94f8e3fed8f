//! PROJECT-VERSION-pending.json: the files that a publish under way is adding.
//!
//! It is written before them and removed once the version is shown. So a partial file among these files
//! may be replaced, and `--abandon` deletes no other name.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::remote::Folder;
use crate::support::digest::Digest;

const SCHEMA: u32 = 1;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    schema: u32,
    /// Each file's digest; none for those that may differ in a rerun, as signatures do.
    pub files: BTreeMap<String, Option<Digest>>,
}

impl Claim {
    pub fn load(folder: &Folder, name: &str) -> Result<Option<Self>> {
        folder.read(name)?.map(|bytes| Self::parse(&bytes, name)).transpose()
    }

    fn parse(bytes: &[u8], name: &str) -> Result<Self> {
        let claim: Self = match serde_json::from_slice(bytes) {
            // A server kept the start of it, so no upload followed.
            Err(error) if error.is_eof() => Self::default(),
            other => other.with_context(|| format!("{name} is damaged; remove it"))?,
        };
        ensure!(claim.schema <= SCHEMA, "{name} has schema {}; upgrade crossdock", claim.schema);
        Ok(claim)
    }

    /// Fails if another run claimed one of these names for other bytes.
    pub fn agrees_with(&self, other: &Self) -> Result<()> {
        for (name, digest) in &self.files {
            ensure!(
                other.files.get(name).is_none_or(|theirs| theirs == digest),
                "an unfinished publish of this version has other bytes for {name}; finish it from \
                 its own dist/, or clear it with `crossdock publish --abandon`"
            );
        }
        Ok(())
    }

    /// Adds these files to the stored claim.
    pub fn store(&self, folder: &Folder, name: &str) -> Result<()> {
        let merge = |bytes: Option<&[u8]>| {
            let mut all = bytes.map_or(Ok(Self::default()), |bytes| Self::parse(bytes, name))?;
            self.agrees_with(&all)?;
            all.schema = SCHEMA;
            all.files.extend(self.files.clone());
            Ok(Some(serde_json::to_vec_pretty(&all)?))
        };
        folder.update(name, merge)
    }
}
