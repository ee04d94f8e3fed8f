//! The two settings in an installer's text that matter once it is published.
//!
//! Each stands on a line of its own, in install.sh's spelling or in install.ps1's. A user's own
//! installer may have neither.

const ADDRESS: [&str; 2] = ["BASE_URL=", "$defaultUrl = "];
const CHANNEL: [&str; 2] = ["OWN_CHANNEL=", "$ownChannel = "];

/// The address that it downloads from, as its text quotes that.
pub fn address(installer: &[u8]) -> Option<&str> {
    setting(str::from_utf8(installer).ok()?, ADDRESS).map(|(_, value)| value)
}

/// The copy that lies in a channel, which installs from there unless it is told otherwise.
/// Without a channel, it is the installer as `release` wrote it.
pub fn for_channel(installer: &[u8], channel: Option<&str>) -> Vec<u8> {
    let text = str::from_utf8(installer).unwrap_or_default();
    let Some((start, old)) = setting(text, CHANNEL) else { return installer.to_vec() };
    // A channel's name needs no escapes.
    let new = format!("{start}'{}'", channel.unwrap_or_default());
    text.replacen(&format!("{start}{old}"), &new, 1).into_bytes()
}

/// The first line with one of these starts, as that start and its value.
fn setting<'t>(text: &'t str, starts: [&'static str; 2]) -> Option<(&'static str, &'t str)> {
    let split = |line: &'t str| {
        starts.into_iter().find_map(|start| Some((start, line.trim().strip_prefix(start)?)))
    };
    text.lines().find_map(split)
}
