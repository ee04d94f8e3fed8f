//! Where this very crossdock came from.

use std::path::Path;

use crate::support::git::git;
use crate::support::secrets::strip_logins;
use crate::support::variables::variable;

/// A repository's URL, and a commit in it.
pub type Revision = (String, String);

/// The base URL of its releases, which release.self.yaml compiles in.
pub fn releases() -> Option<String> {
    let own = option_env!("CROSSDOCK_RELEASES").filter(|url| !url.is_empty());
    variable(&["CROSSDOCK_RELEASES"]).or(own.map(String::from))
}

/// What `cargo install` built it from, by Cargo's record beside its `bin` folder.
pub fn revision() -> Option<Revision> {
    let root = std::env::current_exe().ok()?.parent()?.with_file_name(".crates.toml");
    let record: toml::Table = std::fs::read_to_string(root).ok()?.parse().ok()?;
    let own = record.get("v1")?.as_table()?.keys().find(|id| id.starts_with("crossdock "))?;
    let (kind, url) = own.split_once('(')?.1.strip_suffix(')')?.split_once('+')?;
    let (url, commit) = match kind {
        "git" => (url.split(['?', '#']).next()?.to_owned(), url.rsplit_once('#')?.1.to_owned()),
        "path" => pushed(&url::Url::parse(url).ok()?.to_file_path().ok()?)?,
        _ => return None,
    };
    Some((strip_logins(&url), commit))
}

/// A checkout's commit, if its `origin` has that.
fn pushed(dir: &Path) -> Option<Revision> {
    let ask = |args: &[&str]| {
        git(dir, args).ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty())
    };
    ask(&["branch", "--remotes", "--contains", "HEAD", "--list", "origin/*"])?;
    let url = ask(&["remote", "get-url", "origin"]).filter(|url| url.contains("://"))?;
    Some((url, ask(&["rev-parse", "HEAD"])?))
}
