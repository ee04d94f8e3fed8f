//! Homebrew and Scoop in a publish: checked before any upload, and committed after all else.

use anyhow::{Context, Result};

use super::{Action, Job, Report, Verb};
use crate::packages::{self, Package};
use crate::ui;

/// The packages that have something to commit. It writes nothing.
pub fn check(job: &Job) -> Result<Vec<Package>> {
    let mut due = Vec::new();
    if job.scope.channel.is_none() {
        for package in packages::prepare(job.scope.config, job.manifest)? {
            due.extend(package.is_due()?.then_some(package));
        }
    }
    Ok(due)
}

pub fn commit(job: &Job, due: &[Package], report: &mut Report) -> Result<()> {
    for package in due {
        let failed = || {
            format!(
                "the version is published, but {} is not committed; a rerun continues from here",
                package.path
            )
        };
        if !job.scope.dry_run {
            match package.check_live() {
                // The destination that serves them may be one of those left for later.
                Err(error) if !job.scope.to.is_empty() => {
                    ui::warn(format_args!("{} is not committed: {error:#}", package.path));
                    continue;
                }
                live => live.with_context(failed)?,
            }
            if !package.commit().with_context(failed)? {
                continue;
            }
        }
        report.add(package.repository(), vec![Action::new(Verb::Commit, &package.path)]);
    }
    Ok(())
}
