//! Opening a pull request, on GitHub or Gitea.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::{Brand, Repo};
use crate::support::http::{encode, retry};
use crate::support::ui;

pub struct PullRequest<'a> {
    /// The repository that has the branch `head`.
    pub from: &'a Repo,
    pub head: &'a str,
    /// The branch that it is for. Default: the repository's own default.
    pub base: Option<&'a str>,
    pub title: &'a str,
    pub draft: bool,
}

impl Repo {
    fn about(&self) -> Result<Value> {
        self.get("")?
            .with_context(|| format!("there is no {}, or the token can't see it", self.place()))
    }

    fn branch_or_default(&self, branch: Option<&str>) -> Result<String> {
        let repo = self.about()?;
        Ok(branch.or(repo["default_branch"].as_str()).unwrap_or("main").to_owned())
    }

    /// Brings a fork's branch up to date with its parent's, as far as the forge will.
    pub fn catch_up(&self, branch: Option<&str>) -> Result<()> {
        let change = json!({"branch": self.branch_or_default(branch)?});
        let merged = retry(|| self.request("POST", "/merge-upstream").send_json(&change)?.ok());
        merged
            .inspect_err(|error| ui::warn(format_args!("the fork may be behind: {error:#}")))
            .ok();
        Ok(())
    }

    /// Fails if the login could not open a pull request here, as far as that can be told.
    pub fn check_proposer(&self) -> Result<()> {
        let repo = self.about()?;
        let is_fine_grained = self.login.iter().any(|(_, value)| value.contains("github_pat_"));
        ensure!(
            !is_fine_grained || repo["permissions"]["push"] != false,
            "a fine-grained token can't open a pull request in {}, which is not its owner's; use a \
             classic token with the scope public_repo",
            self.place()
        );
        Ok(())
    }

    /// Whether the branch `head` of `from` has an open pull request here.
    pub fn has_open_request(&self, from: &Repo, head: &str) -> Result<bool> {
        let mut route = "/pulls?state=open".to_owned();
        // Gitea has no such filter.
        if self.brand == Brand::GitHub {
            let owner = from.path.split('/').next().unwrap_or_default();
            route += &format!("&head={}", encode(&format!("{owner}:{head}")));
        }
        let is_it = |request: &Value| {
            let repo = request["head"]["repo"]["full_name"].as_str().unwrap_or_default();
            request["head"]["ref"] == head && repo.eq_ignore_ascii_case(&from.path)
        };
        Ok(self.all::<Value>(&route)?.iter().any(is_it))
    }

    /// Gives its page; none if one is open already.
    pub fn propose(
        &self,
        &PullRequest { from, head, base, title, draft }: &PullRequest,
    ) -> Result<Option<String>> {
        let owner = from.path.split('/').next().filter(|_| from.path != self.path);
        let head = crate::support::text::join(owner.into_iter().chain([head]), ":");
        let is_gitea = self.brand == Brand::Gitea;
        let new = json!({
            "head": head,
            "base": self.branch_or_default(base)?,
            // Gitea goes by the title.
            "title": if draft && is_gitea { format!("WIP: {title}") } else { title.into() },
            "body": "Written by crossdock, from the published release.",
            "draft": draft,
        });
        retry(|| match self.request("POST", "/pulls").send_json(&new)?.ok() {
            Ok(reply) => Ok(reply.json::<Value>()?["html_url"].as_str().map(str::to_owned)),
            Err(error) if error.to_string().contains("pull request already exists") => Ok(None),
            Err(error) => Err(error),
        })
    }
}
