//! The settings in an installer's text that matter once it is published.
//!
//! Each stands on a line of its own, in install.sh's spelling or in install.ps1's. A user's own
//! installer may have none of them.

use super::template::quote::powershell;
use super::version::Version;
use crate::support::text::shell_quoted;

/// How a setting's line starts in install.sh, and in install.ps1.
type LineStarts = [&'static str; 2];

const ADDRESS: LineStarts = ["BASE_URL=", "$defaultUrl = "];
const LATEST_FILE: LineStarts = ["LATEST_FILE=", "$latestFile = "];
const VERSION: LineStarts = ["OWN_VERSION=", "$ownVersion = "];
const CHANNEL: LineStarts = ["OWN_CHANNEL=", "$ownChannel = "];

/// The address that it downloads from, as its text quotes that.
pub fn address(installer: &[u8]) -> Option<&str> {
    setting(str::from_utf8(installer).ok()?, ADDRESS).map(|(_, value)| value)
}

/// The version that it was released with.
pub fn version(installer: &[u8]) -> Option<Version> {
    let (_, value) = setting(str::from_utf8(installer).ok()?, VERSION)?;
    value.trim_matches('\'').parse().ok()
}

/// The copy that lies in a channel, which installs from there unless it is told otherwise.
pub fn for_channel(installer: &[u8], channel: &str) -> Vec<u8> {
    with_setting(installer, CHANNEL, channel)
}

/// The copy that installs from the folder at `url`, where `latest_file` names the latest version.
pub fn for_folder(installer: &[u8], url: &str, latest_file: &str) -> Vec<u8> {
    with_setting(&with_setting(installer, ADDRESS, url), LATEST_FILE, latest_file)
}

/// The copy that installs from a forge's releases, whose `url` has a place for the version.
pub fn for_forge(installer: &[u8], url: &str) -> Vec<u8> {
    with_setting(installer, ADDRESS, url)
}

/// Whether two copies differ only in these settings.
pub fn are_alike(one: &[u8], other: &[u8]) -> bool {
    let without_settings = |installer| for_channel(&for_folder(installer, "", ""), "");
    without_settings(one) == without_settings(other)
}

fn with_setting(installer: &[u8], starts: LineStarts, value: &str) -> Vec<u8> {
    let text = str::from_utf8(installer).unwrap_or_default();
    let Some((start, old)) = setting(text, starts) else { return installer.to_vec() };
    let new = if start == starts[0] { shell_quoted(value) } else { powershell(value) };
    text.replacen(&format!("{start}{old}"), &format!("{start}{new}"), 1).into_bytes()
}

/// The first line with one of these starts, as that start and its value.
fn setting(text: &str, starts: LineStarts) -> Option<(&'static str, &str)> {
    for line in text.lines().map(str::trim) {
        if let Some(start) = starts.into_iter().find(|start| line.starts_with(start)) {
            return Some((start, &line[start.len()..]));
        }
    }
    None
}
