//! Errors that are the user's to fix (exit status 2), and the words that help with that.

use std::fmt;

/// Bad usage or configuration. Anywhere in an error's chain, it makes the exit status 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Usage(String);

pub fn usage(message: impl fmt::Display) -> anyhow::Error {
    Usage(message.to_string()).into()
}

/// Collects usage errors, so that one run reports them all.
#[derive(Default)]
pub struct Problems(Vec<String>);

impl Problems {
    const MOST_SHOWN: usize = 20;

    pub fn add(&mut self, error: anyhow::Error) {
        let text = format!("{error:#}");
        // One mistake tends to repeat for every target.
        if self.0.len() < Self::MOST_SHOWN && !self.0.contains(&text) {
            self.0.push(text);
        }
    }

    pub fn keep<T>(&mut self, result: anyhow::Result<T>) -> Option<T> {
        result.map_err(|error| self.add(error)).ok()
    }

    /// Fails if anything was collected.
    pub fn check(&self) -> anyhow::Result<()> {
        if self.0.is_empty() { Ok(()) } else { Err(usage(self.0.join("\nerror: "))) }
    }
}

/// The end of a sentence about an unknown word: its near miss, or else the choices.
pub fn suggest<S: AsRef<str>>(word: &str, choices: impl IntoIterator<Item = S>) -> String {
    const MOST_LISTED: usize = 24;
    let choices: Vec<S> = choices.into_iter().collect();
    let word: String = word.to_lowercase().chars().take(100).collect();
    let nearest = choices
        .iter()
        .map(|choice| (strsim::damerau_levenshtein(&word, &choice.as_ref().to_lowercase()), choice))
        .min_by_key(|(distance, _)| *distance)
        .filter(|(distance, _)| *distance <= (word.len() / 3).clamp(1, 4));
    if let Some((_, choice)) = nearest {
        return format!("did you mean `{}`?", choice.as_ref());
    }
    let listed: Vec<&str> = choices.iter().take(MOST_LISTED).map(AsRef::as_ref).collect();
    match choices.len() {
        0 => "there are none to choose from".to_owned(),
        n if n > MOST_LISTED => format!("choose from {}, …", listed.join(", ")),
        _ => format!("choose from {}", listed.join(", ")),
    }
}
