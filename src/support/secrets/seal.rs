//! Digests from which no secret can be guessed.

use std::io::Write;
use std::sync::LazyLock;

use crate::support::digest::Digest;

/// A digest that only this user of this machine can work out, so that nobody can try guesses
/// against it.
pub fn sealed(text: &str) -> Digest {
    static SEAL: LazyLock<[u8; 32]> = LazyLock::new(seal);
    Digest::of(blake3::keyed_hash(&SEAL, text.as_bytes()).as_bytes())
}

/// Random bytes that are kept apart from every cache. Where they can't be kept, each run has its own.
fn seal() -> [u8; 32] {
    let mut new = [0; 32];
    getrandom::fill(&mut new).expect("the system gives random numbers");
    let kept = || {
        let dir = dirs::data_local_dir()?.join("crossdock");
        if !dir.join("seal").exists() {
            std::fs::create_dir_all(&dir).ok()?;
            // Only its owner can read a temporary file.
            let mut file = tempfile::NamedTempFile::new_in(&dir).ok()?;
            file.write_all(&new).ok()?;
            let _ = file.persist_noclobber(dir.join("seal"));
        }
        std::fs::read(dir.join("seal")).ok()?.try_into().ok()
    };
    kept().unwrap_or(new)
}
