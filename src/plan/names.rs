//! Names that survive every file system, URL and forge, and never clash; and choosing among them.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};

use crate::support::error::suggest;
use crate::support::pattern::{glob, is_glob};
use crate::support::yaml::At;

/// Leaves room, within the usual 255 bytes, for endings such as `.sha256.minisig`.
const LONGEST: usize = 200;

/// GitHub rewrites other characters in an asset's name, after which its checksum line is useless.
pub fn check(name: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._+-".contains(c);
    if let Some(c) = name.chars().find(|c| !is_plain(*c)) {
        bail!(
            "the name {name:?} holds {c:?}, which download servers rewrite; use letters, digits and . _ + -"
        );
    }
    ensure!(!name.is_empty(), "the name is empty");
    ensure!(
        name.len() <= LONGEST,
        "the name `{name:.40}…` is over {LONGEST} characters; shorten it"
    );
    ensure!(
        !name.starts_with(['.', '-']) && !name.ends_with('.'),
        "the name `{name}` must not start with `.` or `-`, or end with `.`"
    );
    Ok(())
}

/// The indexes of the `names` that names and globs stand for, in their order and each once.
pub fn select(patterns: &[At<String>], names: &[&str], what: &str) -> Result<Vec<usize>> {
    let (mut selected, mut seen) = (Vec::new(), vec![false; names.len()]);
    for pattern in patterns {
        let matcher = is_glob(pattern).then(|| pattern.blame(glob(pattern))).transpose()?;
        let fits =
            |name: &str| matcher.as_ref().map_or(name == pattern.value, |glob| glob.is_match(name));
        let found: Vec<usize> = (0..names.len()).filter(|index| fits(names[*index])).collect();
        if found.is_empty() {
            return Err(pattern.error(format_args!(
                "no {what} matches `{pattern}`; {}",
                suggest(pattern, names)
            )));
        }
        selected
            .extend(found.into_iter().filter(|index| !std::mem::replace(&mut seen[*index], true)));
    }
    Ok(selected)
}

/// The names taken in one folder. Letter case doesn't tell files apart on macOS and Windows, nor
/// does the way that an accent is written on macOS.
#[derive(Default)]
pub struct Names(HashMap<String, String>);

fn folded(name: &str) -> String {
    icu_normalizer::ComposingNormalizerBorrowed::new_nfc().normalize(name).to_lowercase()
}

impl Names {
    /// Takes `name` for `owner`, or returns who has it.
    pub fn take(&mut self, name: &str, owner: String) -> Option<String> {
        let other = self.0.get(&folded(name)).cloned();
        self.0.entry(folded(name)).or_insert(owner);
        other
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(&folded(name))
    }

    /// Checks and takes a name at the top of dist/.
    pub fn claim(&mut self, name: &str, owner: String) -> Result<()> {
        check(name)?;
        crate::support::secrets::disclose(name);
        let reserved =
            [crate::model::manifest::FILE_NAME, "images"].contains(&name.to_lowercase().as_str());
        ensure!(!reserved, "crossdock uses the name `{name}` itself; choose another");
        match self.take(name, owner.clone()) {
            Some(other) => bail!(
                "{other} and {owner} are both named `{name}`; tell them apart in `name` or `name_template`"
            ),
            None => Ok(()),
        }
    }
}
