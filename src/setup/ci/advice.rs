//! What a maintainer must still do before the workflows can work.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::publishing::Publishing;
use super::service::Service;
use crate::model::config::Config;
use crate::support::files::shown;
use crate::support::text::join;

/// `others` are the variables of the jobs that don't publish.
pub fn variables<'a>(
    service: Service,
    config: &Config,
    publishing: &'a Publishing,
    others: impl Iterator<Item = &'a str>,
) -> Vec<String> {
    let all = others.chain(publishing.secrets.iter().map(String::as_str));
    let mut names = BTreeSet::from_iter(all.chain(publishing.gpg.then_some("GPG_PRIVATE_KEY")));
    let mut advice = Vec::new();
    // The job's own token does for its own forge, but on GitLab it can't delete.
    let place = match service {
        Service::Github => {
            names.remove("GITHUB_TOKEN");
            let tokens = config.publish.iter().filter_map(|entry| entry.token_env.as_deref());
            let reserved =
                tokens.filter(|name| name.starts_with("GITHUB_") && *name != "GITHUB_TOKEN");
            advice.extend(reserved.map(|name| {
                format!("GitHub allows no secret named {name}; give `token_env` another name")
            }));
            "secrets or variables of the repository"
        }
        Service::Gitlab => {
            let deletes = config.ci.keep_nightlies.is_some();
            names.retain(|name| !name.starts_with("CI_") && (*name != "GITLAB_TOKEN" || deletes));
            "CI/CD variables, and protect your tags if they are protected"
        }
    };
    advice.extend((!names.is_empty()).then(|| {
        format!("the jobs read {}; set those that you use as {place}", join(names, ", "))
    }));
    advice
}

/// Other workflows that seem to release the same tags.
pub fn rivals(service: Service, top: &Path) -> Vec<String> {
    const SIGNS: [&str; 6] = [
        "goreleaser",
        "cargo-dist",
        "action-gh-release",
        "gh release create",
        "upload-release-a",
        "release-cli",
    ];
    let files = match service {
        Service::Github => Vec::from_iter(
            top.join(".github/workflows")
                .read_dir()
                .into_iter()
                .flatten()
                .flatten()
                .map(|it| it.path()),
        ),
        Service::Gitlab => vec![top.join(super::gitlab::ENTRY)],
    };
    let releases = |file: &PathBuf| {
        let text = std::fs::read_to_string(file).unwrap_or_default();
        (text.contains("tags") || text.contains("CI_COMMIT_TAG"))
            && SIGNS.iter().any(|sign| text.contains(sign))
    };
    let advise = |file: PathBuf| {
        format!("{} seems to release tags too; turn that off, or both will", shown(&file))
    };
    files.into_iter().filter(releases).map(advise).collect()
}
