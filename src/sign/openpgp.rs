//! OpenPGP without gpg: the signatures of packages, of their repositories and of Debian's archive.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use pgp::composed::{
    CleartextSignedMessage, Deserializable, DetachedSignature, SignedPublicKey, SignedSecretKey,
    SignedSecretSubKey,
};
use pgp::crypto::hash::HashAlgorithm;
use pgp::packet::{Signature, SignatureConfig, SignatureType, Subpacket, SubpacketData};
use pgp::ser::Serialize;
use pgp::types::{KeyDetails, KeyVersion, Password, SigningKey, Timestamp};

use super::gpg::PASSPHRASE_VARIABLE;

/// The keys whose signatures count.
#[derive(Default)]
pub struct Keyring {
    keys: Vec<SignedPublicKey>,
    /// Keys that have been replaced, and so may have expired since they signed.
    former: Vec<SignedPublicKey>,
}

fn is_revoked(own: &[&Signature]) -> bool {
    let revocations = [SignatureType::KeyRevocation, SignatureType::SubkeyRevocation].map(Some);
    own.iter().any(|it| revocations.contains(&it.typ()))
}

/// Whether a key, with these signatures of its owner's on it, is in force.
fn stands(key: &dyn KeyDetails, own: &[&Signature]) -> bool {
    let newest = own.iter().max_by_key(|it| it.created().map(Timestamp::as_secs));
    let life = newest.and_then(|it| it.key_expiration_time()).and_then(|it| it.as_secs());
    let age = Timestamp::now().as_secs().saturating_sub(key.created_at().as_secs());
    life.is_none_or(|life| life == 0 || age < life) && !is_revoked(own)
}

/// The signatures that a primary key's owner has put on it.
fn own_signatures(key: &SignedPublicKey) -> Vec<&Signature> {
    let is_own = |it: &&Signature| it.issuer_key_id().contains(&&key.legacy_key_id());
    let on_names = key.details.users.iter().flat_map(|user| &user.signatures).filter(is_own);
    on_names.chain(&key.details.revocation_signatures).collect()
}

fn primary_stands(key: &SignedPublicKey) -> bool {
    stands(key, &own_signatures(key))
}

impl Keyring {
    /// Binary or armoured keys, one after another.
    pub fn read(bytes: &[u8]) -> Result<Self> {
        // The parser stops at the end of the first armoured block.
        let later_blocks = memchr::memmem::find_iter(bytes, b"-----BEGIN PGP").skip(1);
        let mut keys = Vec::new();
        for start in [0].into_iter().chain(later_blocks) {
            if let Ok((block, _)) = SignedPublicKey::from_reader_many(&bytes[start..]) {
                keys.extend(block.flatten());
            }
        }
        ensure!(!keys.is_empty(), "it holds no OpenPGP public key");
        Ok(Self { keys, former: Vec::new() })
    }

    /// Keeps the keys with these fingerprints, in uppercase hex.
    pub fn only(mut self, fingerprints: &[&str]) -> Self {
        self.keys.retain(|key| fingerprints.contains(&&*hex::encode_upper(key.fingerprint())));
        self
    }

    /// Also accepts what these keys signed before they expired.
    pub fn add_former(&mut self, former: Self) {
        self.former.extend(former.keys);
    }

    pub fn fingerprints(&self) -> Vec<String> {
        let all = self.keys.iter().chain(&self.former);
        all.map(|key| hex::encode_upper(key.fingerprint())).collect()
    }

    /// All the keys, each in an armoured block of its own.
    pub fn public_text(&self) -> Result<String> {
        let all = self.keys.iter().chain(&self.former);
        all.map(|key| Ok(key.to_armored_string(Default::default())?)).collect()
    }

    fn accepts(&self, signature: &Signature, bytes: &[u8]) -> bool {
        let is_by = |key: &SignedPublicKey, may_have_expired: bool| {
            let counts = |key: &dyn KeyDetails, own: &[&Signature]| {
                if may_have_expired { !is_revoked(own) } else { stands(key, own) }
            };
            let is_by_subkey = key.public_subkeys.iter().any(|subkey| {
                signature.verify(subkey, bytes).is_ok()
                    && subkey.verify_bindings(&key.primary_key).is_ok()
                    && counts(subkey, &Vec::from_iter(&subkey.signatures))
            });
            counts(key, &own_signatures(key))
                && (is_by_subkey || signature.verify(key, bytes).is_ok())
        };
        let kinds = [SignatureType::Binary, SignatureType::Text].map(Some);
        let broken = [HashAlgorithm::Md5, HashAlgorithm::Sha1, HashAlgorithm::Ripemd160].map(Some);
        kinds.contains(&signature.typ())
            && !broken.contains(&signature.hash_alg())
            && (self.keys.iter().any(|key| is_by(key, false))
                || self.former.iter().any(|key| is_by(key, true)))
    }

    /// The text of a clear-signed file, if one of the keys signed it.
    pub fn open(&self, file: &[u8]) -> Result<String> {
        let message = clear_signed(file)?;
        let text = message.signed_text();
        ensure!(
            message.signatures().iter().any(|it| self.accepts(it, text.as_bytes())),
            "it has no good signature by a key that is trusted and in force"
        );
        Ok(text.replace("\r\n", "\n"))
    }

    /// Whether one of the keys made a detached signature of these bytes.
    pub fn has_signed(&self, bytes: &[u8], signature: &[u8]) -> bool {
        DetachedSignature::from_reader_many(signature)
            .is_ok_and(|(all, _)| all.flatten().any(|it| self.accepts(&it.signature, bytes)))
    }
}

fn clear_signed(file: &[u8]) -> Result<CleartextSignedMessage> {
    let read = CleartextSignedMessage::from_armor(file).map(|(message, _)| message);
    read.map_err(|_| anyhow!("it is not a signed text"))
}

/// The text of a clear-signed file, whoever signed it.
pub fn unchecked_text(file: &[u8]) -> Result<String> {
    Ok(clear_signed(file)?.signed_text().replace("\r\n", "\n"))
}

/// A secret key as release.yaml gives it: its armoured text, or the path of its file from `dir`.
pub(super) fn secret_bytes(written: &str, dir: &Path) -> Result<Vec<u8>> {
    // CI systems leave an unknown secret empty.
    ensure!(!written.trim().is_empty(), "`key` is empty; set its variable");
    match written.contains("-----BEGIN ") {
        true => Ok(written.trim_start_matches('\u{feff}').trim().as_bytes().to_vec()),
        false => crate::support::limit::TEMPLATE.read_file(&super::key_file(dir, written, "key")?),
    }
}

fn may_sign(subkey: &SignedSecretSubKey) -> bool {
    subkey.signatures.iter().any(|it| it.key_flags().sign())
        && stands(&subkey.key, &Vec::from_iter(&subkey.signatures))
}

pub struct OpenPgpKey {
    key: SignedSecretKey,
    /// The subkey that signs, unless the primary key does.
    subkey: Option<usize>,
    passphrase: Password,
}

impl OpenPgpKey {
    pub fn load(written: &str, dir: &Path) -> Result<Self> {
        // The parser's errors may quote the key.
        let key = SignedSecretKey::from_reader_single(&secret_bytes(written, dir)?[..]).ok();
        let (key, _) = key.context(
            "`key` is no OpenPGP secret key; write one with `gpg --armor --export-secret-keys`",
        )?;
        Self::new(key)
    }

    /// The public half of a key that has been replaced, and the key itself if it can still sign.
    pub fn load_former(written: &str, dir: &Path) -> Result<(Keyring, Option<Self>)> {
        let bytes = secret_bytes(written, dir)?;
        let Ok((key, _)) = SignedSecretKey::from_reader_single(&bytes[..]) else {
            return Ok((Keyring::read(&bytes)?, None));
        };
        let public = Keyring { keys: vec![key.to_public_key()], former: Vec::new() };
        Ok((public, Self::new(key).ok()))
    }

    fn new(key: SignedSecretKey) -> Result<Self> {
        ensure!(
            key.version() == KeyVersion::V4,
            "apt and rpm read only version 4 keys; make one with gpg"
        );
        ensure!(primary_stands(&key.to_public_key()), "the key has expired or was revoked");
        let subkey = key.secret_subkeys.iter().rposition(may_sign);
        let passphrase = std::env::var(PASSPHRASE_VARIABLE).unwrap_or_default().into();
        Ok(Self { key, subkey, passphrase })
    }

    pub fn fingerprint(&self) -> String {
        hex::encode_upper(self.key.fingerprint())
    }

    pub fn keyring(&self) -> Keyring {
        Keyring { keys: vec![self.key.to_public_key()], former: Vec::new() }
    }

    fn signer(&self) -> &dyn SigningKey {
        match self.subkey {
            Some(index) => &self.key.secret_subkeys[index].key,
            None => &self.key.primary_key,
        }
    }

    pub fn is_rsa(&self) -> bool {
        matches!(self.signer().public_params(), pgp::types::PublicParams::RSA(_))
    }

    /// The same bytes and time give the same signature.
    fn sign(&self, kind: SignatureType, bytes: impl Read, time: i64) -> Result<Signature> {
        self.sign_with(self.signer(), kind, bytes, time)
    }

    /// Its other parts that may sign. A copy that users got earlier may have only one of those.
    fn earlier_signers(&self) -> Vec<&dyn SigningKey> {
        let Some(own) = self.subkey else { return Vec::new() };
        let mut all = Vec::<&dyn SigningKey>::new();
        for subkey in self.key.secret_subkeys[..own].iter().filter(|it| may_sign(it)) {
            all.push(&subkey.key);
        }
        let mut on_names = self.key.details.users.iter().flat_map(|user| &user.signatures);
        if on_names.any(|it| it.key_flags().sign()) {
            all.push(&self.key.primary_key);
        }
        all
    }

    fn sign_with(
        &self,
        key: &dyn SigningKey,
        kind: SignatureType,
        mut bytes: impl Read,
        time: i64,
    ) -> Result<Signature> {
        // A signature from before its key was made would count for nothing.
        let time = Timestamp::from_secs(u32::try_from(time)?.max(key.created_at().as_secs()));
        let mut config = SignatureConfig::v4(kind, key.algorithm(), key.hash_alg());
        config.hashed_subpackets = vec![
            Subpacket::regular(SubpacketData::SignatureCreationTime(time))?,
            Subpacket::regular(SubpacketData::IssuerFingerprint(key.fingerprint()))?,
        ];
        config.unhashed_subpackets =
            vec![Subpacket::regular(SubpacketData::IssuerKeyId(key.legacy_key_id()))?];
        let mut hasher = config.into_hasher()?;
        std::io::copy(&mut bytes, &mut hasher)?;
        let locked =
            || format!("cannot sign with the key; is its passphrase in {PASSPHRASE_VARIABLE}?");
        hasher.sign(key, &self.passphrase).ok().with_context(locked)
    }

    pub fn detached(&self, bytes: impl Read, time: i64) -> Result<Vec<u8>> {
        Ok(DetachedSignature::new(self.sign(SignatureType::Binary, bytes, time)?).to_bytes()?)
    }

    pub fn detached_text(&self, bytes: &[u8], time: i64) -> Result<String> {
        let signature = DetachedSignature::new(self.sign(SignatureType::Binary, bytes, time)?);
        Ok(signature.to_armored_string(Default::default())?)
    }
}

/// The text with a signature by each key. No line of it may end in a space.
pub fn clear_sign(keys: &[OpenPgpKey], text: &str, time: i64) -> Result<String> {
    let text = text.trim_end();
    let mut signatures = Vec::new();
    for key in keys {
        signatures.push(key.sign(SignatureType::Text, text.as_bytes(), time)?);
        // The secret half of one of these may be kept elsewhere.
        let sign = |part| key.sign_with(part, SignatureType::Text, text.as_bytes(), time).ok();
        signatures.extend(key.earlier_signers().into_iter().filter_map(sign));
    }
    let message = CleartextSignedMessage::new_many(text, |_| Ok(signatures))?;
    Ok(message.to_armored_string(Default::default())?)
}
