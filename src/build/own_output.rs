//! A program may take in other tools' files from dist/, such as a web page's, but none of the release's.
//!
//! Those come and go while it is built, and an earlier, dirty release may have put anything in them.

use std::path::Path;

use anyhow::{Result, bail};

use crate::engine::cache::{Input, Inputs, Places};
use crate::model::manifest::JOURNAL;
use crate::support::files::{normalize, shown};

/// Fails if the inputs of the program `name` hold such a file, or a pattern that would.
pub fn refuse(name: &str, inputs: &Inputs, places: &Places) -> Result<()> {
    let journal = std::fs::read_to_string(places.out.join(JOURNAL)).unwrap_or_default();
    let is_released = |path: &Path| {
        let name = path.strip_prefix(&places.out);
        name.is_ok_and(|name| journal.lines().any(|line| name == Path::new(line)))
    };
    let takes_one = |input: &Input| match input {
        Input::Path(name) => is_released(&places.path(name)),
        // As in `//go:embed dist` or `dist/*`.
        Input::Names(dir, pattern) => {
            normalize(&places.path(dir).join(pattern.trim_end_matches("/*"))) == places.out
        }
        _ => false,
    };
    if inputs.iter().any(takes_one) {
        let out = shown(&places.out);
        bail!(
            "{name} takes in the files of {out}, where crossdock writes the release; keep its files in \
             a folder of their own, such as {out}/web, or release into another with --out"
        );
    }
    Ok(())
}
