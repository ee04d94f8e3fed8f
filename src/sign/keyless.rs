//! Whose certificate to expect from cosign without a key: that of the workflows which `ci` writes.

use crate::model::config::{Config, SignEntry, SignTool};
use crate::support::text::backslashed;
use crate::support::variables::variable;
use crate::support::yaml::{At, Short};

/// `sign:`, with an `identity` and `issuer` where cosign has neither those nor a key.
pub fn completed(config: &Config, repository: Option<&str>) -> Vec<At<Short<SignEntry>>> {
    let mut entries = config.sign.clone();
    let Some((identity, issuer)) = repository.and_then(|url| usual(url, &config.project)) else {
        return entries;
    };
    for entry in entries.iter_mut().filter(|entry| entry.with == SignTool::Cosign) {
        let (place, own) = (entry.place.clone(), &mut entry.value.0);
        if [&own.key, &own.public_key, &own.identity, &own.issuer].iter().all(|it| it.is_none()) {
            let at = |text: &String| Some(At { value: text.clone(), place: place.clone() });
            (own.identity, own.issuer) = (at(&identity), at(&issuer));
        }
    }
    entries
}

fn usual(repository: &str, project: &str) -> Option<(String, String)> {
    let repository = repository.trim_end_matches('/').trim_end_matches(".git");
    let url = url::Url::parse(repository).ok()?;
    let (host, server) = (url.host_str()?, url.origin().ascii_serialization());
    let (repository, project) = (format!("(?i:{})", literal(repository)), literal(project));
    if host == "github.com" {
        let files = r"(release\.yml@refs/tags|nightly\.yml@refs/heads)";
        let identity = format!(r"{repository}/\.github/workflows/{project}-{files}/.+");
        return Some((identity, "https://token.actions.githubusercontent.com".into()));
    }
    let is_gitlab = host.contains("gitlab") || variable(&["CI_SERVER_URL"]) == Some(server.clone());
    is_gitlab.then(|| (format!(r"{repository}//\.gitlab-ci\.yml@refs/(tags|heads)/.+"), server))
}

/// Text as a regular expression.
fn literal(text: &str) -> String {
    backslashed(text, |c| c.is_ascii_punctuation())
}
