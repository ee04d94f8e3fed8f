//! Which texts are secrets, and printing others without them.
//!
//! A secret is what a template took from the environment, a URL's login, or the value of a variable
//! whose name says so. The first kind stops being one where the user makes it public.

mod seal;
mod spellings;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub use seal::sealed;

use crate::support::text::shell_quoted;
use crate::support::variables::environment;

const MASK: &str = "***";
/// A variable that holds one of these is a switch, whatever its name suggests. Masking a word that
/// every release prints would only give it away.
const PLAIN_WORDS: [&str; 8] =
    ["true", "false", "none", "linux", "darwin", "windows", "amd64", "arm64"];

/// Whether a variable's name suggests a secret.
pub fn is_secret(name: &str) -> bool {
    const WORDS: [&str; 6] = ["TOKEN", "SECRET", "PASS", "CREDENTIAL", "_KEY", "APIKEY"];
    const WHOLE_WORDS: [&str; 4] = ["PIN", "PAT", "DSN", "AUTH"];
    /// Ordinary words that have one of those in them.
    const LOOKALIKES: &str = "BYPASS COMPASS ASKPASS PASSENGER PASSIVE PASSTHR PASS_THR TOKENIZ TOKENIS \
        SECRETAR _KEYBOARD _KEYMAP _KEYWORD";
    let without = |name: String, word: &str| name.replace(word, "-");
    let name = LOOKALIKES.split_whitespace().fold(name.to_uppercase(), without);
    WORDS.iter().any(|word| name.contains(word))
        || name.split('_').any(|word| WHOLE_WORDS.contains(&word))
}

/// Whether a text that holds a secret's value must have it from the secret. A short value, a plain
/// word such as `postgres` and a path turn up by themselves.
pub fn is_telling(value: &str) -> bool {
    let is_word = value.len() < 16 && value.chars().all(|c| c.is_ascii_lowercase());
    value.len() >= 8 && !is_word && !std::path::Path::new(value).is_absolute()
}

struct KnownSecret {
    /// The variable that holds it, if one does.
    name: Option<String>,
    spellings: BTreeSet<String>,
    /// What templates have made of it. In these it is known however short it is.
    within: BTreeSet<String>,
    /// Only its name tells of it. Results are then printed as they are.
    is_guessed: bool,
}

#[derive(Default)]
struct KnownSecrets {
    by_value: BTreeMap<String, KnownSecret>,
    /// What the user has made public, in lowercase.
    public: BTreeSet<String>,
}

fn known() -> MutexGuard<'static, KnownSecrets> {
    static KNOWN: LazyLock<Mutex<KnownSecrets>> = LazyLock::new(|| {
        let mut known = KnownSecrets::default();
        let is_plain = |value: &str| PLAIN_WORDS.contains(&&*value.trim().to_lowercase());
        for (name, value) in
            environment().filter(|(name, value)| is_secret(name) && !is_plain(value))
        {
            known.entry(Some(&name), &value);
        }
        Mutex::new(known)
    });
    KNOWN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Which secrets to look for.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    All,
    /// Without those that are guessed from a name.
    Certain,
}

impl KnownSecrets {
    fn entry(&mut self, name: Option<&str>, value: &str) -> &mut KnownSecret {
        self.by_value.entry(value.to_owned()).or_insert_with(|| KnownSecret {
            name: name.map(str::to_owned),
            spellings: spellings::of(value),
            within: BTreeSet::new(),
            is_guessed: true,
        })
    }

    fn is_public(&self, text: &str) -> bool {
        let text = text.trim().to_ascii_lowercase();
        self.public.iter().any(|public| public.contains(&text))
    }

    /// Where secrets stand in the text, in order and apart.
    fn find(&self, text: &str, reach: Reach) -> Vec<(Range<usize>, &KnownSecret)> {
        let (lower, mut found) = (text.to_ascii_lowercase(), Vec::new());
        for (value, secret) in &self.by_value {
            let mut places = Vec::new();
            for spelling in secret.spellings.iter().filter(|it| lower.contains(*it)) {
                let is_open = self.is_public(value) || self.is_public(spelling);
                let is_named = reach == Reach::All && secret.name.as_deref().is_some_and(is_secret);
                if is_named || (!secret.is_guessed && !is_open) {
                    places.extend(spellings::find(&lower, spelling));
                }
            }
            if places.is_empty() && secret.within.contains(text) && !self.is_public(value) {
                places.extend(text.rfind(value).map(|at| at..at + value.len()));
            }
            found.extend(places.into_iter().map(|at| (at, secret)));
        }
        found.sort_by_key(|(at, _)| (at.start, std::cmp::Reverse(at.end)));
        found.dedup_by(|(later, _), (kept, _)| {
            let overlaps = later.start < kept.end;
            kept.end = if overlaps { kept.end.max(later.end) } else { kept.end };
            overlaps
        });
        found
    }

    /// Writes the text anew, each secret as `secret` gives it and the rest as `plain` does.
    fn rewrite(
        &self,
        text: &str,
        reach: Reach,
        plain: impl Fn(&str) -> String,
        secret: impl Fn(&KnownSecret) -> String,
    ) -> String {
        let (mut new, mut from) = (String::new(), 0);
        for (at, found) in self.find(text, reach) {
            new += &(plain(&text[from..at.start]) + &secret(found));
            from = at.end;
        }
        new + &plain(&text[from..])
    }

    fn masked(&self, text: &str, reach: Reach) -> String {
        let secret = |it: &KnownSecret| match it.name.as_ref().filter(|_| !it.is_guessed) {
            Some(name) => format!("${name}"),
            None => MASK.to_owned(),
        };
        self.without_logins(&self.rewrite(text, reach, str::to_owned, secret))
    }

    /// One whose password is a variable by now stays, so that the command can be repeated.
    fn without_logins(&self, text: &str) -> String {
        let names = || self.by_value.values().flat_map(|secret| &secret.name);
        let mut text = text.to_owned();
        let mut end = text.len();
        for at in Vec::from_iter(spellings::logins(&text)).into_iter().rev() {
            if at.end <= end && !names().any(|it| text[at.clone()].ends_with(&format!("${it}"))) {
                end = at.start;
                text.replace_range(at, MASK);
            }
        }
        text
    }
}

/// Notes that a template took `value` from the variable `name`, and made `output` with it.
pub fn note(name: &str, value: &str, output: &str) {
    let mut known = known();
    let secret = known.entry(Some(name), value);
    (secret.name, secret.is_guessed) = (Some(name.to_owned()), false);
    secret.within.insert(output.to_owned());
}

/// Notes the passwords of the URLs in a setting, which a program may print by themselves.
pub fn note_logins(text: &str) {
    for login in spellings::logins(text).map(|at| &text[at]) {
        known().entry(None, login.split_once(':').map_or(login, |it| it.1)).is_guessed = false;
    }
}

/// Notes a text that the user has put in a file's name, or called `public`.
pub fn disclose(text: &str) {
    known().public.insert(text.to_ascii_lowercase());
}

pub fn is_public(text: &str) -> bool {
    known().is_public(text)
}

/// The text with no login in its URL.
pub fn strip_logins(text: &str) -> String {
    match spellings::logins(text).next() {
        Some(at) => format!("{}{}", &text[..at.start], &text[at.end + 1..]),
        None => text.to_owned(),
    }
}

/// For a message.
pub fn redact(text: &str) -> String {
    known().masked(text, Reach::All)
}

/// For a command's result, which a guess must not spoil.
pub fn redact_result(text: &str) -> String {
    known().masked(text, Reach::Certain)
}

/// The same for each string in JSON text.
pub fn redact_json(json: &str) -> String {
    let (mut new, mut rest) = (String::new(), json);
    while let Some(start) = rest.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<String>();
        let Some(Ok(text)) = strings.next() else { break };
        let (before, after) = (&rest[..start], &rest[start + strings.byte_offset()..]);
        let text = if after.starts_with(':') { text } else { redact_result(&text) };
        new += &format!("{before}{}", serde_json::Value::from(text));
        rest = after;
    }
    new + rest
}

/// A word for a shell, which takes each secret from its variable.
pub fn shell_word(word: &str) -> String {
    let known = known();
    let plain = |text: &str| {
        let text = known.without_logins(text);
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_=./:,+@".contains(c);
        if text.chars().all(is_plain) { text } else { shell_quoted(&text) }
    };
    let secret = |secret: &KnownSecret| match &secret.name {
        Some(name) => format!("\"${name}\""),
        None => shell_quoted(MASK),
    };
    if word.is_empty() {
        shell_quoted(word)
    } else {
        known.rewrite(word, Reach::All, plain, secret)
    }
}

/// Whether JSON text holds a secret, or a URL with a login.
pub fn is_in_json(json: &str) -> bool {
    !known().find(json, Reach::All).is_empty() || spellings::logins(json).next().is_some()
}
