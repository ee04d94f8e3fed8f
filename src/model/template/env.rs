//! `env`, which notes what a template takes from it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use minijinja::Value;
use minijinja::value::{Enumerator, Object};

use crate::support::process::locked;

type Variables = BTreeMap<String, String>;

#[derive(Debug)]
pub struct WatchedEnv {
    all: Arc<Variables>,
    read: Mutex<Variables>,
}

impl Object for WatchedEnv {
    fn get_value(self: &Arc<Self>, name: &Value) -> Option<Value> {
        let (name, value) = self.all.get_key_value(name.as_str()?)?;
        locked(&self.read).insert(name.clone(), value.clone());
        Some(value.as_str().into())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.all.keys().map(|name| name.as_str().into()).collect())
    }
}

impl WatchedEnv {
    pub fn new(all: Arc<Variables>) -> Arc<Self> {
        Arc::new(Self { all, read: Mutex::default() })
    }

    pub fn read(&self) -> Variables {
        locked(&self.read).clone()
    }

    /// The parts of `output` that came from a variable, each with its name. What filters have made
    /// of a value is found by `render`ing again with another.
    pub fn parts_of(
        &self,
        (template, output): (&str, &str),
        render: impl Fn(Variables) -> Option<String>,
    ) -> Vec<(String, String)> {
        let mut parts = Vec::new();
        for (name, value) in self.read().into_iter().filter(|(_, value)| !value.is_empty()) {
            let (other, mut all) =
                (String::from_iter(value.chars().map(shifted)), (*self.all).clone());
            all.insert(name.clone(), other.clone());
            let again = render(all).unwrap_or_default();
            let part = difference(output, &again);
            // A condition only chooses among the template's own words.
            if part.is_empty() || (template.contains(part) && !again.contains(&other)) {
                continue;
            }
            parts.extend(output.contains(&value).then(|| (name.clone(), value.clone())));
            let (rest, again) = (output.replace(&value, "\0"), again.replace(&other, "\0"));
            let made = difference(&rest, &again).split('\0').filter(|it| !template.contains(it));
            parts.extend(made.map(|part| (name.clone(), part.to_owned())));
        }
        parts
    }
}

/// Another character of the same kind.
fn shifted(c: char) -> char {
    match c {
        '9' | 'z' | 'Z' => (c as u8 - 1) as char,
        _ if c.is_ascii_alphanumeric() => (c as u8 + 1) as char,
        _ if c.is_ascii() => c,
        _ => 'x',
    }
}

/// What is left of `text` without the start and end that it shares with `other`.
fn difference<'a>(text: &'a str, other: &str) -> &'a str {
    fn shared(pairs: impl Iterator<Item = (char, char)>) -> usize {
        pairs.take_while(|(a, b)| a == b).map(|(c, _)| c.len_utf8()).sum()
    }
    let start = shared(text.chars().zip(other.chars()));
    let (text, other) = (&text[start..], &other[start..]);
    &text[..text.len() - shared(text.chars().rev().zip(other.chars().rev()))]
}
