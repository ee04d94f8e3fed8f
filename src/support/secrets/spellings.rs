//! The forms in which a value turns up in what crossdock and other programs print.

use std::collections::BTreeSet;
use std::ops::Range;

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

/// A shorter text can't be told from ordinary words and numbers.
const SHORTEST: usize = 4;
/// One of this length is a secret wherever it stands, and a shorter one only as a word.
const DISTINCT: usize = 8;

/// In lowercase.
pub fn of(value: &str) -> BTreeSet<String> {
    let value = value.trim();
    // CI systems have switches with names like secrets', as GitLab's FF_GIT_URLS_WITHOUT_TOKENS.
    if value.len() < SHORTEST || ["true", "false", "none", "null"].contains(&&*value.to_lowercase())
    {
        return BTreeSet::new();
    }
    let mut parts = Vec::from_iter(value.lines().map(|line| line.trim().to_owned()));
    parts.push(value.trim_end_matches('/').to_owned());
    // As the name of a file.
    parts.push(value.replace("//", "/"));
    if let Some(url) = url::Url::parse(value).ok().filter(url::Url::has_host) {
        let path = url.path().trim_end_matches('/');
        parts.extend(url.origin().is_tuple().then(|| url.origin().ascii_serialization() + path));
        parts.extend([path, url.username(), url.password().unwrap_or_default()].map(String::from));
        parts.extend(url.query_pairs().map(|(_, value)| value.into_owned()));
    }
    parts.retain(|part| part.len() >= DISTINCT);
    let all = parts.iter().map(String::as_str).chain([value]).flat_map(encodings);
    all.filter(|text| text.len() >= SHORTEST).map(|text| text.to_ascii_lowercase()).collect()
}

fn encodings(text: &str) -> Vec<String> {
    let inside = |quoted: String| quoted[1..quoted.len() - 1].to_owned();
    let strict = utf8_percent_encode(text, NON_ALPHANUMERIC).to_string();
    let unreserved = [("%2D", "-"), ("%2E", "."), ("%5F", "_"), ("%7E", "~")];
    let usual = unreserved.iter().fold(strict.clone(), |text, (code, c)| text.replace(code, c));
    let mut all = vec![
        text.to_owned(),
        inside(serde_json::Value::from(text).to_string()),
        inside(format!("{text:?}")),
        text.replace('\'', r"'\''"),
        text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;"),
        percent_decode_str(text).decode_utf8_lossy().into(),
        url::form_urlencoded::byte_serialize(text.as_bytes()).collect(),
        usual.replace("%2F", "/"),
        usual,
        strict,
    ];
    if text.len() >= DISTINCT {
        all.push(hex::encode(text));
        // Base64 takes three bytes at a time, and the value may start at any of them.
        for bytes in (0..3).map(|skipped| &text.as_bytes()[skipped..]) {
            let whole = &bytes[..bytes.len() / 3 * 3];
            all.extend([BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD].map(|it| it.encode(whole)));
        }
    }
    all
}

/// Where a spelling stands in a text. Both are in lowercase.
pub fn find<'a>(text: &'a str, spelling: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let is_word = move |at: &Range<usize>| {
        !text[..at.start].ends_with(char::is_alphanumeric)
            && !text[at.end..].starts_with(char::is_alphanumeric)
    };
    let all = text.match_indices(spelling).map(|(at, found)| at..at + found.len());
    all.filter(move |at| spelling.len() >= DISTINCT || is_word(at))
}

/// Where each URL's login stands. The user in `ssh://git@host` is none.
pub fn logins(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, _)| {
        let rest =
            text[at + 3..].split(|c: char| c.is_whitespace() || "\"<>`".contains(c)).next()?;
        let host = rest.split(['/', '?', '#']).next()?;
        // A password that was not escaped may hold those.
        let is_cut = |(_, port): (&str, &str)| !port.starts_with(|c: char| c.is_ascii_digit());
        let is_cut = !host.starts_with('[') && host.split_once(':').is_some_and(is_cut);
        let end = host.rfind('@').or_else(|| rest.rfind('@').filter(|_| is_cut))?;
        let is_web = text[..at].to_ascii_lowercase().trim_end_matches('s').ends_with("http");
        (is_web || rest[..end].contains(':')).then_some(at + 3..at + 3 + end)
    })
}
