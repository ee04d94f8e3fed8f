//! Logins for web servers and forges, from their usual files.

use std::path::PathBuf;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use crate::support::variables::variable;
use crate::support::yaml::Node;

/// The file that a variable names, else one below the home folder.
pub(super) fn file(name: &str, in_home: &str) -> Option<PathBuf> {
    variable(&[name]).map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(in_home)))
}

pub(super) fn text(path: Option<PathBuf>) -> String {
    let text = path.and_then(|path| std::fs::read_to_string(path).ok()).unwrap_or_default();
    text.trim_start_matches('\u{feff}').to_owned()
}

/// The value of an `Authorization` header, from the URL's login or else from `.netrc`.
pub fn basic(url: &Url) -> Option<String> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let pair = match url.username() {
        "" => netrc(&text(file("NETRC", ".netrc")), url.host_str()?)?,
        user => format!("{}:{}", decode(user), decode(url.password().unwrap_or_default())),
    };
    Some(crate::support::http::basic(&pair))
}

/// `user:password` for a host. A `default` entry is not used: it would go to any server.
fn netrc(text: &str, host: &str) -> Option<String> {
    let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let words: Vec<&str> = lines.flat_map(str::split_whitespace).collect();
    let start = words.windows(2).position(|w| w[0] == "machine" && w[1].eq_ignore_ascii_case(host));
    let entry = words[start? + 2..].as_chunks::<2>().0.iter();
    let entry: Vec<_> = entry.take_while(|w| !matches!(w[0], "machine" | "default")).collect();
    let value = |key| entry.iter().find(|w| w[0] == key).map(|w| w[1].trim_matches('"'));
    Some(format!("{}:{}", value("login")?, value("password")?))
}

/// The YAML settings of a forge's own command-line tool, or null.
pub fn tool_settings(dir_variable: &str, tool: &str, name: &str) -> Value {
    // On macOS and Windows, some use the system's folder for settings and some use ~/.config.
    let usual = [file("XDG_CONFIG_HOME", ".config"), dirs::config_dir()];
    let dirs = match variable(&[dir_variable]) {
        Some(dir) => vec![PathBuf::from(dir)],
        None => usual.into_iter().flatten().map(|dir| dir.join(tool)).collect(),
    };
    let node = dirs.iter().find_map(|dir| Node::load(&dir.join(name)).ok());
    node.and_then(|node| node.read().ok()).unwrap_or_default()
}
