//! The keys of a repository: those that sign its lists now, and those whose signatures count.

use anyhow::{Context, Result};

use crate::destination::Settings;
use crate::model::manifest::PackageType;
use crate::model::template::render;
use crate::sign::openpgp::{self, Keyring, OpenPgpKey};

pub struct RepositoryKeys {
    /// `key`, then each of `former_keys` that can still sign. A run that only reads has none.
    signers: Vec<OpenPgpKey>,
    /// The public halves of `key` and `former_keys`, which are also what users get.
    pub trusted: Keyring,
}

impl RepositoryKeys {
    pub fn load(settings: &Settings, format: PackageType) -> Result<Self> {
        let Settings { config, entry, vars, .. } = settings;
        let packages = config.packages.iter().filter(|it| it.formats.contains(&format));
        let of_packages = packages.flat_map(|it| it.for_format(format)).find_map(|it| it.value.key);
        let written = entry.key.clone().or(of_packages).ok_or_else(|| {
            entry.error("a repository is signed; add a `key`, which is the file or text of an OpenPGP secret key")
        })?;
        let key = written.blame(OpenPgpKey::load(&render(&written, vars)?, written.place.dir()))?;
        // A wrong passphrase shows only when the key is used.
        key.detached(&[][..], 0)?;
        let mut keys = Self { trusted: key.keyring(), signers: vec![key] };
        for written in entry.former_keys.iter().flat_map(|all| all.iter()) {
            let former = OpenPgpKey::load_former(&render(written, vars)?, written.place.dir());
            let (public, secret) = written.blame(former)?;
            keys.trusted.add_former(public);
            if let Some(secret) = secret {
                written.blame(secret.detached(&[][..], 0))?;
                keys.signers.push(secret);
            }
        }
        Ok(keys)
    }

    /// Those of a user, who has the file that the repository serves.
    pub fn of_user(key_file: &[u8]) -> Result<Self> {
        Ok(Self { signers: Vec::new(), trusted: Keyring::read(key_file)? })
    }

    pub fn can_sign(&self) -> bool {
        !self.signers.is_empty()
    }

    /// The fingerprints of those that sign.
    pub fn signers(&self) -> Vec<String> {
        self.signers.iter().map(OpenPgpKey::fingerprint).collect()
    }

    /// Every key signs, since apt keeps the key that a user first gave it.
    pub fn clear_sign(&self, text: &str, time: i64) -> Result<String> {
        openpgp::clear_sign(&self.signers, text, time)
    }

    /// Only `key` signs. dnf fetches the keys again when it meets a new one.
    pub fn detached(&self, text: &str, time: i64) -> Result<String> {
        let key = self.signers.first().context("there is no key to sign with")?;
        key.detached_text(text.as_bytes(), time)
    }
}
