//! A change that goes to a branch of its own, and is opened as a pull request.

use anyhow::{Context, Result};

use super::repository::{TapCheckout, TapRepository};
use crate::model::config::PullRequestEntry;
use crate::remote::forge::{Brand, PullRequest, Repo};
use crate::support::git::web_address;
use crate::support::ui;
use crate::support::variables::variable;
use crate::support::yaml::{At, Place, Short, boolean};

pub struct Proposal {
    /// The repository that is pushed to, and the one that is asked.
    from: Repo,
    to: Repo,
    /// The address of the one that is asked, if the other is a fork of it.
    parent_url: Option<String>,
    draft: bool,
    place: Place,
}

impl Proposal {
    /// None for `pull_request: false`.
    pub fn new(
        entry: &At<Short<PullRequestEntry>>,
        remote: &TapRepository,
    ) -> Result<Option<Self>> {
        let switch = entry.base.as_deref().and_then(|it| boolean(it));
        if switch == Some(false) {
            return Ok(None);
        }
        let (server, path) = web_address(&remote.url)
            .ok_or_else(|| entry.error("a pull request needs a `repository` on a forge"))?;
        let word = entry.forge.as_ref().map_or(server.clone(), |it| it.to_lowercase());
        let word = word.replace("forgejo", "gitea").replace("codeberg", "gitea");
        let brand = [Brand::GitHub, Brand::Gitea, Brand::GitLab]
            .into_iter()
            .find(|it| word.contains(it.key()));
        let brand = brand.ok_or_else(|| {
            entry.error("say what kind of server that is, with `forge`: github, gitea or gitlab")
        })?;
        let token = match &entry.token_env {
            Some(name) => {
                Some(variable(&[name]).ok_or_else(|| name.error("this variable is not set"))?)
            }
            None => {
                url::Url::parse(&remote.url).ok().and_then(|url| url.password().map(str::to_owned))
            }
        };
        let base = entry.base.as_deref().filter(|_| switch.is_none()).unwrap_or(&path);
        let repo = |path: &str| entry.blame(Repo::new(brand, &server, path, token.clone()));
        let (from, to) = (repo(&path)?, repo(base)?);
        let parent_url = match remote.url.rsplit_once(&path) {
            Some((before, after)) if *base != path => Some(format!("{before}{base}{after}")),
            _ => None,
        };
        Ok(Some(Self { from, to, parent_url, draft: entry.draft, place: entry.place.clone() }))
    }

    /// Fails if the token could not open a pull request.
    pub fn check(&self) -> Result<()> {
        if self.to.brand == Brand::GitLab {
            return Ok(());
        }
        anyhow::ensure!(
            self.to.has_login(),
            self.place.error("there is no token for the pull request; set the forge's usual variable, or `token_env`")
        );
        self.to.check_proposer()
    }

    /// The branch that users get. A fork may be behind that, and a change to it would then not merge.
    pub fn checkout(&self, remote: &TapRepository, dry_run: bool) -> Result<TapCheckout> {
        let Some(url) = self.parent_url.clone() else { return remote.checkout() };
        if !dry_run {
            if self.from.brand != Brand::GitLab {
                self.from.catch_up(remote.branch.as_deref())?;
            }
            return remote.checkout();
        }
        // The login may be for the fork alone.
        TapRepository { url, ..remote.clone() }.checkout().or_else(|_| remote.checkout())
    }

    /// Whether a branch that exists has an open pull request. GitLab gets no token to be asked with.
    pub fn is_open(&self, head: &str) -> Result<bool> {
        if self.to.brand == Brand::GitLab {
            Ok(true)
        } else {
            self.to.has_open_request(&self.from, head)
        }
    }

    /// Whether an open pull request makes the checkout's change. A branch that is left of a merged or
    /// closed one would not merge again, whatever it holds.
    pub fn is_made(
        &self,
        remote: &TapRepository,
        checkout: &TapCheckout,
        head: &str,
    ) -> Result<bool> {
        Ok(remote.has_change(checkout, head)? && self.is_open(head)?)
    }

    /// False if the branch and its pull request were there already.
    pub fn open(
        &self,
        remote: &TapRepository,
        checkout: &TapCheckout,
        head: &str,
        title: &str,
    ) -> Result<bool> {
        if self.is_made(remote, checkout, head)? {
            return Ok(false);
        }
        let base = remote.branch.as_deref();
        if self.to.brand == Brand::GitLab {
            // It takes these with the push, and aims a fork's at the parent.
            let mut options = vec![
                "create".to_owned(),
                "remove_source_branch".to_owned(),
                format!("title={title}"),
            ];
            options.extend(base.map(|base| format!("target={base}")));
            if self.draft {
                options.push("draft".into());
            }
            let options = Vec::from_iter(options.iter().map(|it| format!("merge_request.{it}")));
            return remote.push_branch(checkout, head, &options).map(|()| true);
        }
        self.check()?;
        remote.push_branch(checkout, head, &[])?;
        let request = PullRequest { from: &self.from, head, base, title, draft: self.draft };
        let page = self.to.propose(&request);
        let page = page.with_context(|| format!("{head} is pushed, but has no pull request"))?;
        page.iter().for_each(|page| ui::say("Opened", page));
        Ok(true)
    }
}
