//! Getting a change to a package into its repository: by a push, or as a pull request.

use anyhow::{Context, Result};

use super::Tap;
use super::draft::{TapDraft, TapPackage};
use super::manager::Manager;
use super::proposal::Proposal;
use super::repository::{TapCheckout, TapRepository};
use crate::destination::follow::Moves;
use crate::destination::{Event, Occasion, Verb};
use crate::model::config::TapEntry;
use crate::model::template::render;
use crate::model::version::Version;
use crate::support::ui;
use crate::support::yaml::At;

const MOST_FAILURES: usize = 4;
const REMOVAL: &str = "remove-";

pub struct TapDelivery<'a> {
    tap: &'a Tap<'a>,
    pub package: TapPackage<'a>,
    remote: TapRepository,
    proposal: Option<Proposal>,
    failures: usize,
}

/// What a commit or a pull request does to the package.
#[derive(Clone, PartialEq)]
pub enum TapStep {
    Set(Version),
    Remove(Version),
}

pub struct TapChange {
    pub step: TapStep,
    /// Each path with its new text. One without is removed.
    pub files: Vec<(String, Option<String>)>,
    /// What the texts were made from, unless they are from the repository's history.
    pub draft: Option<TapDraft>,
}

impl<'a> TapDelivery<'a> {
    pub fn new(tap: &'a Tap<'a>, package: TapPackage<'a>) -> Result<Self> {
        let entry = tap.entry;
        let version = &package.manifest.version;
        let remote = TapRepository {
            url: tap.url()?,
            branch: commit_text(&package, &entry.branch, version)?,
            from: entry.place.dir().to_owned(),
            only: (tap.manager == Manager::Winget).then(|| package.file_name()),
        };
        if let Some(written) = &entry.author {
            let author = commit_text(&package, &entry.author, version)?.unwrap_or_default();
            let is_whole = author.contains(" <") && author.ends_with('>');
            anyhow::ensure!(is_whole, written.error("write an `author` as `Name <address>`"));
        }
        let proposal = entry.pull_request.as_ref().map(|it| Proposal::new(it, &remote));
        Ok(Self { tap, package, proposal: proposal.transpose()?.flatten(), remote, failures: 0 })
    }

    /// The branch that users get.
    pub fn checkout(&self, dry_run: bool) -> Result<TapCheckout> {
        match &self.proposal {
            Some(proposal) => proposal.checkout(&self.remote, dry_run),
            None => self.remote.checkout(),
        }
    }

    fn branch_prefix(&self) -> String {
        format!("crossdock/{}/", format!("{:?}", self.package.manager).to_lowercase())
    }

    fn branch(&self, step: &TapStep) -> String {
        let prefix = self.branch_prefix();
        let name = &self.package.name;
        match step {
            TapStep::Set(version) => format!("{prefix}{name}-{version}"),
            TapStep::Remove(version) => format!("{prefix}{REMOVAL}{name}-{version}"),
        }
    }

    /// The steps that our open pull requests for the package would take.
    pub fn pending(&self, matters: impl Fn(&Version) -> bool) -> Result<Vec<TapStep>> {
        let mut steps = Vec::new();
        let Some(proposal) = &self.proposal else { return Ok(steps) };
        let prefix = self.branch_prefix();
        let version_in = |rest: &str| {
            let version = rest.strip_prefix(&self.package.name)?.strip_prefix('-')?;
            version.parse().ok().filter(&matters)
        };
        for branch in self.remote.branches(&prefix)? {
            let rest = branch.strip_prefix(&prefix).unwrap_or_default();
            let removal = || rest.strip_prefix(REMOVAL).and_then(version_in).map(TapStep::Remove);
            if let Some(step) = version_in(rest).map(TapStep::Set).or_else(removal)
                && proposal.is_open(&branch)?
            {
                steps.push(step);
            }
        }
        Ok(steps)
    }

    /// Makes the change, if there is one, and then closes the pull requests that are `outdated`.
    pub fn deliver(
        &mut self,
        checkout: &TapCheckout,
        change: Option<TapChange>,
        outdated: &[TapStep],
        occasion: &Occasion,
        moves: &mut Moves,
    ) -> Result<()> {
        if let Some(change) = change {
            let path = change.files[0].0.clone();
            let is_made = match moves.dry_run {
                true => self.rehearse(checkout, &change, occasion)?,
                false => self.make(checkout, &change, moves).with_context(|| {
                    format!("every destination is done, but {path} is not committed")
                })?,
            };
            if is_made {
                let is_removal = matches!(change.step, TapStep::Remove(_));
                moves.actions.push(if is_removal { Verb::Remove } else { Verb::Commit }.on(path));
            }
        }
        for step in outdated {
            let branch = self.branch(step);
            // A forge closes the pull request of a branch that is deleted.
            if !moves.dry_run {
                let deleted = self.remote.delete_branch(checkout, &branch);
                if !self.allow_for_others(deleted.map(|()| true), moves)? {
                    continue;
                }
            }
            moves.actions.push(Verb::Remove.on(format_args!("{branch}, and its pull request")));
        }
        Ok(())
    }

    /// Commits the change to the checkout, and gives its title.
    fn commit(&self, checkout: &TapCheckout, change: &TapChange) -> Result<String> {
        let TapEntry { message, author, .. } = &self.tap.entry.value;
        let name = &self.package.name;
        let (TapStep::Set(version) | TapStep::Remove(version)) = &change.step;
        let message = match (&change.step, commit_text(&self.package, message, version)?) {
            (TapStep::Remove(_), _) => format!("Remove version: {name} version {version}"),
            (_, Some(own)) => own,
            _ if self.package.manager == Manager::Winget => {
                format!("New version: {name} version {version}")
            }
            _ => format!("{name} {version}"),
        };
        let author = commit_text(&self.package, author, version)?;
        checkout.commit(&change.files, &message, author.as_deref())?;
        Ok(message.lines().next().unwrap_or_default().to_owned())
    }

    /// Whether it would be made. Before a publish, it fails if the logins would not do for it.
    fn rehearse(
        &self,
        checkout: &TapCheckout,
        change: &TapChange,
        occasion: &Occasion,
    ) -> Result<bool> {
        if occasion.event == Event::Inspection {
            return Ok(true);
        }
        self.commit(checkout, change)?;
        let branch = self.proposal.as_ref().map(|_| self.branch(&change.step));
        self.remote.check_push(checkout, branch.as_deref())?;
        let Some((proposal, branch)) = self.proposal.as_ref().zip(branch) else { return Ok(true) };
        proposal.check()?;
        Ok(!proposal.is_made(&self.remote, checkout, &branch)?)
    }

    /// False if the repository stays as it was.
    fn make(
        &mut self,
        checkout: &TapCheckout,
        change: &TapChange,
        moves: &mut Moves,
    ) -> Result<bool> {
        match change.draft.as_ref().map_or(Ok(()), TapDraft::check_live) {
            Err(error) if self.tap.may_wait => {
                ui::warn(format_args!("{} is not committed: {error:#}", change.files[0].0));
                return Ok(false);
            }
            live => live?,
        }
        let title = self.commit(checkout, change)?;
        let pushed = match &self.proposal {
            Some(proposal) => {
                proposal.open(&self.remote, checkout, &self.branch(&change.step), &title)
            }
            None => self.remote.push(checkout).map(|()| true),
        };
        let is_pushed = self.allow_for_others(pushed, moves)?;
        // Another run may have opened a pull request too, and then one of them is to be closed.
        moves.is_overtaken |= is_pushed && self.proposal.is_some();
        Ok(is_pushed)
    }

    /// A push may fail because another run came first, so the first few failures only start over.
    fn allow_for_others(&mut self, pushed: Result<bool>, moves: &mut Moves) -> Result<bool> {
        if pushed.is_ok() || self.failures + 1 == MOST_FAILURES {
            return pushed;
        }
        self.failures += 1;
        moves.is_overtaken = true;
        Ok(false)
    }
}

fn commit_text(
    package: &TapPackage,
    text: &Option<At<String>>,
    version: &Version,
) -> Result<Option<String>> {
    let vars = package.vars(version).with("name", &package.name).published_in("a commit");
    text.as_ref().map(|text| render(text, &vars)).transpose()
}
