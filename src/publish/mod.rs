//! Publishing: a version appears at every destination whole, or not at all.
//!
//! Each phase ends at all destinations before the next starts at any: check, claim, upload, show,
//! point, hooks. Every phase is safe to repeat, so an interrupted publish resumes by running again.

mod addition;
mod claim;
mod delivery;
mod images;
mod made;
mod packages;
mod parcel;
mod platforms;
mod pointers;
mod pushed;
mod report;
mod site;
mod survey;
mod transfer;
mod withdraw;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use rayon::prelude::*;

pub use addition::{Addition, sites};
pub use platforms::{add_platforms, lacking_platforms};
pub use report::{Action, Delivered, Report, Verb};
pub use site::Site;
pub use withdraw::{abandon, yank};

use crate::config::{Config, PublishEntry};
use crate::digest::Digest;
use crate::error::{suggest, usage};
use crate::facts::git;
use crate::files::shown;
use crate::manifest::Manifest;
use crate::process::Invocation;
use crate::sign::Signer;
use crate::template::Vars;
use crate::ui;
use crate::version::Version;
use crate::yaml::At;
use delivery::Delivery;
use images::Images;

/// What publishing, abandoning and yanking are all told.
pub struct Scope<'a> {
    pub config: &'a Config,
    /// Only the destinations with these names; all if there are none.
    pub to: &'a [String],
    pub channel: Option<&'a str>,
    pub dry_run: bool,
}

/// One release on its way out.
pub struct Job<'a> {
    pub scope: &'a Scope<'a>,
    pub dist: &'a Path,
    pub manifest: &'a Manifest,
    pub signers: &'a [Signer],
}

/// A destination that was checked, and knows what is left to do there.
pub trait Destination: Send + Sync {
    fn place(&self) -> String;
    /// What the phases below will upload, keep and show.
    fn plan(&self) -> Vec<Action>;
    /// Whether the version was published here before, and yanked.
    fn has_yanked(&self) -> bool {
        false
    }
    /// The first write, a small one, which proves that the login may write.
    fn claim(&mut self) -> Result<()>;
    /// Takes back `claim`, since another destination's failed.
    fn unclaim(&self) -> Result<()>;
    /// Uploads and confirms every file, while no user is led to them.
    fn upload(&self) -> Result<()>;
    fn show(&self) -> Result<()>;
    /// Moves the pointers to the highest version, and names those that moved.
    fn point(&self, dry_run: bool) -> Result<Vec<String>>;
}

/// Checks the login and looks for conflicts. It writes nothing.
fn check<'a>(job: &'a Job, entry: &At<PublishEntry>) -> Result<Box<dyn Destination + 'a>> {
    if entry.registry.is_some() {
        return Ok(Box::new(Images::check(job, entry)?));
    }
    let site = Site::open(job.scope, entry)?;
    let place = site.store.place();
    let delivery = Delivery::check(job, site).with_context(|| format!("cannot publish to {place}"));
    Ok(Box::new(delivery?))
}

pub fn run(job: &Job) -> Result<Report> {
    let Job { scope, manifest, .. } = job;
    let entries = scope.entries()?;
    job.check_release()?;
    crate::smoke::gate::check(&scope.config.smoke, job.dist, manifest)?;
    let due = packages::check(job)?;
    let hooks = all(entries.iter().map(|entry| scope.hook(entry, &manifest.version)).collect())?;
    let mut destinations = all(entries.par_iter().map(|entry| check(job, entry)).collect())?;
    let mut actions: Vec<Vec<Action>> = destinations.iter().map(|each| each.plan()).collect();

    if !scope.dry_run {
        let claims =
            destinations.par_iter_mut().map(|each| each.claim().with_context(|| each.place()));
        if let Err(error) = all(claims.collect()) {
            // A claim that stays is harmless: a rerun takes it over.
            let _ = phase(&destinations, |each| each.unclaim());
            return Err(error.context("nothing was published"));
        }
        phase(&destinations, |each| each.upload())
            .context("the upload stopped; a rerun continues from here")?;
        phase(&destinations, |each| each.show())
            .context("the version is not shown everywhere yet; a rerun continues from here")?;
    }
    let moved = phase(&destinations, |each| each.point(scope.dry_run))
        .context("not every pointer has moved; a rerun continues from here")?;

    let mut report = Report::new(scope, &manifest.version);
    for (((each, actions), moved), hook) in
        destinations.iter().zip(&mut actions).zip(moved).zip(hooks)
    {
        actions.extend(moved.into_iter().map(|name| Action::new(Verb::Point, name)));
        actions.extend(scope.run_hook(hook)?);
        report.add(each.place(), std::mem::take(actions));
    }
    if !destinations.iter().any(|each| each.has_yanked()) {
        packages::commit(scope, &due, &mut report)?;
    }
    Ok(report)
}

/// Takes one step at every destination at once.
fn phase<'a, T: Send>(
    destinations: &[Box<dyn Destination + 'a>],
    step: impl Fn(&(dyn Destination + 'a)) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    all(destinations.par_iter().map(|each| step(&**each).with_context(|| each.place())).collect())
}

/// Prints every failure but the first, and returns that.
fn all<T>(results: Vec<Result<T>>) -> Result<Vec<T>> {
    let errors = results.iter().filter_map(|result| result.as_ref().err());
    errors.skip(1).for_each(ui::error);
    results.into_iter().collect()
}

impl Job<'_> {
    fn check_release(&self) -> Result<()> {
        let Manifest { project, version, .. } = self.manifest;
        let (dist, expected) = (shown(self.dist), &self.scope.config.project.value);
        ensure!(
            project == expected,
            usage(format!("{dist} holds {project}, not {expected}; check --out and --config"))
        );
        ensure!(
            self.manifest.complete,
            "{dist} holds only part of {project} {version}, so some users would find no download; \
             run `crossdock release` without --target and --only, or `crossdock merge`"
        );
        let flaw = match self.manifest {
            Manifest { snapshot: true, .. } => Some("is a snapshot"),
            Manifest { commit: None, .. } => {
                Some("was built outside a git repository, or before its first commit")
            }
            manifest if manifest.has_changes() => {
                Some("was built from uncommitted changes, which `release` names")
            }
            Manifest { tag: None, .. } => Some("was built from a commit without its tag"),
            _ => None,
        };
        if let (Some(flaw), None) = (flaw, self.scope.channel) {
            bail!(
                "{project} {version} {flaw}; release a clean, tagged commit, or publish this one \
                 to a channel with `--channel nightly`"
            );
        }
        if self.scope.channel.is_none() {
            self.check_tag()?;
        }
        self.manifest.artifacts.par_iter().try_for_each(|artifact| {
            let found = Digest::of_file(&self.dist.join(&artifact.name))?;
            ensure!(
                found == (artifact.sha256, artifact.size),
                "{} in {dist} is not what `release` made; run `crossdock release` again",
                artifact.name
            );
            Ok(())
        })
    }

    /// A version is for good, so its tag must still be on the commit that was built.
    fn check_tag(&self) -> Result<()> {
        let Manifest { tag: Some(tag), commit: Some(built), .. } = self.manifest else {
            return Ok(());
        };
        let Some(top) = self.scope.config.read_from.first().and_then(|file| git::top(file)) else {
            return Ok(());
        };
        let format = "--format=%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end)";
        match git::git(top, &["for-each-ref", format, "--", &format!("refs/tags/{tag}")])?.trim() {
            now if now == built => Ok(()),
            "" => bail!(
                "the tag {tag} is not in this repository; fetch it, or put it back on {built:.7}, \
                 which {} was built from",
                shown(self.dist)
            ),
            now => bail!(
                "the tag {tag} has moved to {now:.7}, and {} was built from {built:.7}; check the \
                 tag out and run `crossdock release` again",
                shown(self.dist)
            ),
        }
    }
}

impl Scope<'_> {
    fn project(&self) -> &str {
        &self.config.project
    }

    /// Whether any chosen destination takes files, and so their signatures.
    pub fn takes_files(&self) -> Result<bool> {
        Ok(self.entries()?.iter().any(|entry| entry.registry.is_none()))
    }

    /// The chosen destinations.
    fn entries(&self) -> Result<Vec<&At<PublishEntry>>> {
        if let Some(channel) = self.channel {
            let plain = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
            let starts_well = channel.starts_with(|c: char| c.is_ascii_alphanumeric());
            ensure!(
                starts_well && channel.len() <= 64 && channel.chars().all(plain),
                usage("--channel takes a name of up to 64 letters, digits, `-` and `_`")
            );
            ensure!(
                !channel.eq_ignore_ascii_case("latest"),
                usage("`latest` is for releases, not a channel; choose a name such as nightly")
            );
        }
        let entries = &self.config.publish;
        ensure!(
            !entries.is_empty(),
            usage("release.yaml has no destination; add one, such as `publish: [{dir: site}]`")
        );
        let name =
            |entry: &At<PublishEntry>| Ok(entry.name.clone().unwrap_or(entry.service()?.0.key()));
        let names: Vec<String> = entries.iter().map(name).collect::<Result<_>>()?;
        if let Some(unknown) = self.to.iter().find(|name| !names.contains(name)) {
            bail!(usage(format!(
                "no destination `{unknown}` (--to); {}",
                suggest(unknown, &names)
            )));
        }
        let chosen = entries.iter().zip(&names);
        let chosen = chosen.filter(|(_, name)| self.to.is_empty() || self.to.contains(name));
        Ok(chosen.map(|(entry, _)| entry).collect())
    }

    /// The variables of a destination's settings. No version: all versions share one place.
    fn vars(&self) -> Vars {
        Vars::default().with("project", self.project()).with_env()
    }

    fn hook(&self, entry: &At<PublishEntry>, version: &Version) -> Result<Option<Invocation>> {
        let Some(after) = &entry.after else { return Ok(None) };
        let channel = self.channel.unwrap_or_default();
        let vars = self.vars().with("version", version).with("channel", channel);
        let mut hook = Invocation::new(after.place.dir(), after.render(&vars)?);
        hook.env.insert("CROSSDOCK_VERSION".into(), version.to_string());
        after.blame(hook.command())?;
        Ok(Some(hook))
    }

    fn run_hook(&self, hook: Option<Invocation>) -> Result<Option<Action>> {
        let Some(hook) = hook else { return Ok(None) };
        let line = crate::secrets::redact(&hook.argv.join(" "));
        if !self.dry_run {
            ui::say("Running", &line);
            hook.run().context("the destination is up to date, but its `after` command failed")?;
        }
        Ok(Some(Action::new(Verb::Run, line)))
    }
}
