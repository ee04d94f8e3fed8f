//! Which of the environment's values are secrets, and digests from which none can be guessed.

use std::io::Write;
use std::sync::LazyLock;

use crate::support::digest::Digest;
use crate::support::variables::environment;

/// Whether a variable's name suggests a secret.
pub fn is_secret(name: &str) -> bool {
    const WORDS: [&str; 6] = ["TOKEN", "SECRET", "PASS", "CREDENTIAL", "_KEY", "APIKEY"];
    const WHOLE_WORDS: [&str; 4] = ["PIN", "PAT", "DSN", "AUTH"];
    let name = name.to_uppercase();
    WORDS.iter().any(|word| name.contains(word))
        || name.split('_').any(|word| WHOLE_WORDS.contains(&word))
}

/// Those variables' values, longest first.
static VALUES: LazyLock<Vec<String>> = LazyLock::new(|| {
    // CI systems have switches with such names, as GitLab's FF_GIT_URLS_WITHOUT_TOKENS.
    let is_switch =
        |value: &str| ["true", "false", "none", "null"].contains(&&*value.to_lowercase());
    let could_be = |value: &str| value.len() >= 4 && !is_switch(value);
    let secrets = environment().filter(|(name, value)| could_be(value) && is_secret(name));
    let mut values = Vec::from_iter(secrets.map(|(_, value)| value));
    values.sort_by_key(|value| std::cmp::Reverse(value.len()));
    values
});

pub fn redact(text: &str) -> String {
    // Masking a shorter one would spoil ordinary words.
    let long = VALUES.iter().filter(|secret| secret.len() >= 6);
    long.fold(text.to_owned(), |text, secret| text.replace(secret, "***"))
}

/// Whether JSON text holds a secret's value, or a URL with a login.
pub fn is_in_json(json: &str) -> bool {
    let has_login =
        |rest: &str| rest.split(['/', ' ', '"']).next().is_some_and(|it| it.contains('@'));
    let is_there = |value: &String| {
        let quoted = serde_json::Value::from(value.as_str()).to_string();
        json.contains(&quoted[1..quoted.len() - 1])
    };
    VALUES.iter().any(is_there) || json.split("://").skip(1).any(has_login)
}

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
