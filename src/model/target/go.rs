//! What a release of Go needs of a system.

use crate::model::version::OsVersion;

/// The oldest macOS that the programs of a Go such as `go1.26.8` run on, by its release notes.
pub fn oldest_macos(go: &str) -> Option<OsVersion> {
    let digits = go.split_once("go1.")?.1.split(|c: char| !c.is_ascii_digit()).next()?;
    Some(match digits.parse::<u32>().ok()? {
        ..=20 => OsVersion(10, 13, 0),
        21 | 22 => OsVersion(10, 15, 0),
        // Every second release drops one: 1.23 needs 11, 1.25 needs 12 and 1.27 needs 13.
        minor => OsVersion((minor - 1) / 2, 0, 0),
    })
}
