//! Which project a package in a shared tap is of. Two may have given theirs the same name.

use anyhow::Result;

use crate::destination::files::FileDestination;
use crate::model::version::Version;

/// What crossdock's templates put before the project's name.
const MARK: &str = "Written by crossdock at each release of ";

/// The project that a text from one of crossdock's templates names.
pub fn marked_in(text: &str) -> Option<&str> {
    let word = text.split_once(MARK)?.1.split_whitespace().next()?;
    Some(word.trim_end_matches([';', '.']))
}

/// The project that wrote `text`, which is at `version`, if that is not `project`.
pub fn other_than(
    project: &str,
    text: &str,
    version: Option<&Version>,
    holders: &[&FileDestination],
) -> Result<Option<String>> {
    if let Some(owner) = marked_in(text) {
        return Ok((owner != project).then(|| owner.to_owned()));
    }
    // A template of the user's has no mark, but its digests tell where projects share a folder.
    let Some((holder, version)) = holders.first().zip(version) else { return Ok(None) };
    let has_digests_of = |project: &str| {
        let Some(published) = holder.store.published(project, version)? else { return Ok(false) };
        let mut archives = published.manifest.archives();
        anyhow::Ok(archives.any(|(file, _)| text.contains(&file.sha256.to_string())))
    };
    if has_digests_of(project)? {
        return Ok(None);
    }
    for neighbour in holder.store.neighbours(project)? {
        // Another project's damage is its own.
        if has_digests_of(&neighbour).unwrap_or(false) {
            return Ok(Some(neighbour));
        }
    }
    Ok(None)
}
