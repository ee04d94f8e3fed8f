//! A forge's token, from the usual variables or its own tool's settings.

use serde_json::Value;
use url::Url;

use super::Brand;
use crate::remote::login::tool_settings;
use crate::support::variables::variable;

pub fn bearer(token: &str) -> (String, String) {
    ("authorization".to_owned(), format!("Bearer {token}"))
}

/// The header to send.
pub fn usual(brand: Brand, server: &Url) -> Option<(String, String)> {
    if brand == Brand::GitLab {
        gitlab(server)
    } else {
        token(brand, server).as_deref().map(bearer)
    }
}

fn gitlab(server: &Url) -> Option<(String, String)> {
    let stored = || {
        let settings = tool_settings("GLAB_CONFIG_DIR", "glab-cli", "config.yml");
        settings["hosts"][server.authority()]["token"].as_str().map(str::to_owned)
    };
    let job = || Some(("job-token".to_owned(), variable(&["CI_JOB_TOKEN"])?));
    let personal = variable(&["GITLAB_TOKEN", "GITLAB_ACCESS_TOKEN"]).or_else(stored);
    personal.as_deref().map(bearer).or_else(job)
}

fn token(brand: Brand, server: &Url) -> Option<String> {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    if brand == Brand::Gitea {
        return variable(&["GITEA_TOKEN", "FORGEJO_TOKEN"]).or_else(|| {
            let settings = tool_settings("", "tea", "config.yml");
            let here = |login: &&Value| {
                let url = login["url"].as_str().and_then(|url| Url::parse(url).ok());
                url.is_some_and(|url| url.origin() == server.origin())
            };
            text(&settings["logins"].as_array()?.iter().find(here)?["token"])
        });
    }
    let host = server.authority().trim_start_matches("api.");
    let enterprise = variable(&["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]);
    (enterprise.filter(|_| host != "github.com"))
        .or_else(|| variable(&["GH_TOKEN", "GITHUB_TOKEN"]))
        .or_else(|| {
            let folder = if cfg!(windows) { "GitHub CLI" } else { "gh" };
            text(&tool_settings("GH_CONFIG_DIR", folder, "hosts.yml")[host]["oauth_token"])
        })
}
