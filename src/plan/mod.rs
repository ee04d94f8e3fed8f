//! The planner: configuration and facts in, typed steps out. It does no I/O.
//!
//! Planning is driven by demand. Each selected archive and image asks for its binaries, and a
//! binary asks for its build, so `--target` and `--only` build nothing that they don't need.

mod archives;
mod bases;
mod builds;
mod cargo;
mod catalog;
mod checksums;
mod entries;
mod files;
mod formulas;
mod go;
mod hooks;
mod identity;
mod images;
mod names;
mod outputs;
mod packages;
mod platforms;
mod prebuilt;
mod program_docs;
mod programs;
mod render;
mod sboms;
mod steps;
mod symbols;
mod system_folders;
mod universal;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::Result;

pub use entries::{check_length, join as join_paths};
pub use identity::Identity;
pub use names::check as check_name;
pub use outputs::{AddOutputs, Output, PackageFormat, Packing};
pub use packages::{LICENSES, PackageOrder};
pub use platforms::{Libc, Platform};
pub use steps::*;
pub use symbols::pdb_name;
pub use system_folders::check_not_a_system_folder;

use crate::facts::Facts;
use crate::facts::search::{Match, Query};
use crate::model::config::{Config, Env, Selectors};
use crate::model::debian::SetRequest;
use crate::model::manifest::{Artifact, Manifest};
use crate::model::target::Target;
use crate::model::template::{Vars, render};
use crate::model::version::Version;
use crate::support::digest::Digest;
use crate::support::error::{Problems, suggest, usage};
use crate::support::files::normalize;
use crate::support::pattern::glob;
use crate::support::process::Invocation;
use crate::support::yaml::{At, Place};
use render::{query, render_all, render_flags, render_map};

/// Archives times programs times targets: a short file can ask for any number.
const MOST_STEPS: usize = 100_000;

/// What the command line asks of a release.
#[derive(Clone, Default)]
pub struct Request {
    /// Targets as they were typed; none for all.
    pub targets: Vec<String>,
    /// Globs of archives and images; none for all.
    pub only: Vec<String>,
    pub version: Option<Version>,
    /// Make a snapshot even on a tagged commit.
    pub snapshot: bool,
    /// Don't refuse what only another kind of machine can build.
    pub any_host: bool,
    /// The `before` hooks have run, so no file may be missing any more.
    pub hooks_ran: bool,
    /// In place of the checkout's own.
    pub tag_and_time: Option<(Option<String>, i64)>,
}

impl Request {
    /// Asks for the whole of the release that `manifest` is of, on any machine.
    pub fn like(manifest: &Manifest) -> Self {
        Self {
            version: Some(manifest.version.clone()),
            snapshot: manifest.snapshot,
            any_host: true,
            tag_and_time: Some((manifest.tag.clone(), manifest.timestamp)),
            ..Self::default()
        }
    }
}

pub struct Plan {
    pub identity: Identity,
    pub config_digest: Digest,
    /// The targets that something is made for.
    pub targets: Vec<Target>,
    pub complete: bool,
    pub installers_archive: Option<String>,
    pub before: Vec<Invocation>,
    /// It names a program or file that is not there, in the hope that those make it.
    pub awaits_hooks: bool,
    /// Why release.lock will not do. Only running the plan needs it.
    pub unlocked: Option<String>,
    pub steps: Vec<Step>,
    /// The `files` of its archives and images.
    pub packed: BTreeSet<Query>,
    /// Each file that those take, and the entry's place.
    pub met: BTreeMap<Meeting, Place>,
    /// The top-level `supplied`.
    pub supplied: Vec<Query>,
    pub warnings: BTreeSet<String>,
}

/// A file, the folder in which it was found unless an entry names it, and that entry's `ignored`.
pub type Meeting = (PathBuf, Option<PathBuf>, bool);

pub enum Outcome {
    Planned(Box<Plan>),
    /// Globs are templates, so only planning shows which to look up. Add them and plan again.
    NeedsFiles(BTreeSet<Query>),
}

pub fn plan(
    config: &Config,
    facts: &Facts,
    request: &Request,
    formats: &[AddOutputs],
) -> Result<Outcome> {
    let identity = Identity::new(config, facts, request)?;
    let platforms = platforms::resolve(config, &identity)?;
    let mut warnings = BTreeSet::new();
    let selected = platforms::select(
        (config, &identity),
        &platforms,
        &request.targets,
        &facts.host,
        &mut warnings,
    )?;
    let vars = identity.vars(&facts.env)?;
    let hooks_pending = !request.hooks_ran && !config.hooks.before.is_empty();
    let mut finder = programs::Finder { facts, vars: &vars, hooks_pending, warnings };
    let catalog = catalog::Catalog::new(config, &mut finder, &platforms)?;
    let only = request
        .only
        .iter()
        .map(|only| glob(only).map_err(|error| usage(format!("--only: {error}"))));
    let mut planner = Planner {
        vars: vars.clone(),
        only: only.collect::<Result<_>>()?,
        matrix: config.matrix(),
        scope: Scope {
            config,
            facts,
            request,
            identity: &identity,
            platforms: &platforms,
            catalog: &catalog,
            hooks_pending,
        },
        selected,
        state: PlanState { warnings: finder.warnings, ..PlanState::default() },
    };
    let before = planner.before_hooks();
    let supplied = config.supplied.iter().map(|pattern| query(pattern, &planner.vars)).collect();
    let supplied = planner.state.problems.keep(supplied).unwrap_or_default();
    planner.archives();
    planner.images();
    planner.sboms();
    for add in formats {
        // They build on the archives, so those must be whole.
        if planner.state.unanswered.is_empty() && planner.state.problems.check().is_ok() {
            let added = add(&mut planner);
            planner.state.problems.keep(added);
        }
    }
    if planner.state.problems.check().is_ok() {
        planner.release_files();
        let formulas = planner.formulas();
        planner.state.problems.keep(formulas);
    }
    planner.checksums();
    if !planner.state.unanswered.is_empty() {
        return Ok(Outcome::NeedsFiles(planner.state.unanswered));
    }
    planner.check_selection();
    let selectors = config.debian.iter().try_for_each(|it| planner.check_selectors(&it.targets));
    planner.state.problems.keep(selectors);
    let unlocked = planner.check_lock().err().map(|error| format!("{error:#}"));
    let PlanState { steps, problems, warnings, left_out, awaits_hooks, packed, met, .. } =
        planner.state;
    problems.check()?;
    let is_made = |target: &&Target| {
        let is_package = |step: &Step| step.output.as_ref().is_some_and(|it| it.package.is_some());
        let mut outputs = steps.iter().filter(|step| {
            matches!(step.work, Work::Archive(_) | Work::Layer(_)) || is_package(step)
        });
        outputs.any(|step| step.target.as_ref() == Some(target))
    };
    Ok(Outcome::Planned(Box::new(Plan {
        targets: planner.matrix.iter().filter(is_made).cloned().collect(),
        config_digest: config.digest()?,
        installers_archive: config.installers.archive.as_deref().cloned(),
        complete: !left_out,
        awaits_hooks: awaits_hooks || steps.iter().any(|it| matches!(it.work, Work::Awaited)),
        unlocked,
        identity,
        before,
        steps,
        packed,
        met,
        supplied,
        warnings,
    })))
}

impl Plan {
    /// Every file of the release but the manifest, and those that are named after their digests.
    pub fn outputs(&self) -> impl Iterator<Item = &Output> {
        self.steps.iter().filter_map(|step| step.output.as_ref())
    }

    /// The manifest of a release of these files.
    pub fn manifest(&self, mut artifacts: Vec<Artifact>) -> Manifest {
        artifacts.sort_by(|a, b| (&a.name, &a.target).cmp(&(&b.name, &b.target)));
        artifacts.dedup_by(|a, b| a.name == b.name);
        let identity = self.identity.clone();
        Manifest {
            schema: crate::model::manifest::SCHEMA,
            project: identity.project,
            version: identity.version,
            snapshot: identity.snapshot,
            tag: identity.tag,
            commit: identity.commit,
            dirty: identity.dirty,
            supplied: BTreeSet::new(),
            timestamp: identity.timestamp,
            config_digest: self.config_digest,
            targets: self.targets.clone(),
            complete: self.complete,
            installers_archive: self.installers_archive.clone(),
            artifacts,
            unknown: Default::default(),
        }
    }

    /// The sets of release.lock that it needs.
    pub fn debian_sets(&self) -> BTreeSet<&SetRequest> {
        self.steps.iter().filter_map(|step| step.work.debian_set()).collect()
    }

    /// Whether it compiles against some.
    pub fn uses_libraries(&self) -> bool {
        self.steps.iter().any(|step| match &step.work {
            Work::Cargo(CargoBuild { platform, .. })
            | Work::Go(GoBuild { platform, cgo: true, .. }) => platform.libraries.is_some(),
            _ => false,
        })
    }

    pub fn uses_lock(&self) -> bool {
        !self.debian_sets().is_empty()
    }

    pub fn archives(&self) -> impl Iterator<Item = &PlannedArchive> {
        self.steps.iter().filter_map(|step| step.work.archive())
    }

    pub fn images(&self) -> impl Iterator<Item = &PlannedImage> {
        self.steps.iter().filter_map(|step| match &step.work {
            Work::Image(image) => Some(image),
            _ => None,
        })
    }
}

/// What planning reads.
#[derive(Clone, Copy)]
struct Scope<'a> {
    config: &'a Config,
    facts: &'a Facts,
    request: &'a Request,
    identity: &'a Identity,
    platforms: &'a [Platform],
    catalog: &'a catalog::Catalog<'a>,
    /// There are `before` hooks still to run, which may make what is missing.
    hooks_pending: bool,
}

pub struct Planner<'a> {
    scope: Scope<'a>,
    matrix: Vec<Target>,
    selected: Vec<Target>,
    only: Vec<globset::GlobMatcher>,
    vars: Vars,
    state: PlanState,
}

/// What planning has found so far.
#[derive(Default)]
struct PlanState {
    steps: Vec<Step>,
    /// How many steps have asked for each label.
    labels: HashMap<String, usize>,
    /// Compiler calls, by what binaries must have in common to share one.
    calls: HashMap<Digest, StepId>,
    made: HashMap<(String, String), BuildProgram>,
    inspected: HashMap<(String, String), StepId>,
    /// The step that runs each program for its completions.
    generated: HashMap<String, StepId>,
    names: names::Names,
    /// The names of all archives and images.
    offered: BTreeSet<String>,
    /// The indexes of the `--only` globs that matched.
    only_used: BTreeSet<usize>,
    left_out: bool,
    awaits_hooks: bool,
    unanswered: BTreeSet<Query>,
    packed: BTreeSet<Query>,
    met: BTreeMap<Meeting, Place>,
    problems: Problems,
    warnings: BTreeSet<String>,
}

impl<'a> Planner<'a> {
    fn add(
        &mut self,
        label: String,
        target: Option<&Target>,
        needs: Vec<StepId>,
        work: Work,
    ) -> StepId {
        let count = self.state.labels.entry(label.clone()).or_default();
        *count += 1;
        let label = if *count == 1 { label } else { format!("{label} ({count})") };
        self.state.steps.push(Step {
            label,
            target: target.cloned(),
            needs,
            locks: Vec::new(),
            work,
            output: None,
        });
        self.state.steps.len() - 1
    }

    /// Adds a step on the way to a program.
    fn add_for(
        &mut self,
        what: &str,
        platform: &Platform,
        needs: Vec<StepId>,
        work: Work,
    ) -> StepId {
        self.add(format!("{what} for {}", platform.id()), Some(&platform.serves), needs, work)
    }

    /// Fails if so many more steps would pass the limit.
    fn check_room(&self, more: usize) -> Result<()> {
        anyhow::ensure!(
            self.state.steps.len() + more <= MOST_STEPS,
            usage(format!(
                "the release is over the limit of {MOST_STEPS} steps; split it into projects"
            ))
        );
        Ok(())
    }

    /// Whether the command line selects an output, known by any of `names`.
    fn wants(&mut self, names: &[&str], target: &Target) -> bool {
        if let Err(error) = self.check_room(0) {
            self.state.problems.add(error);
            return false;
        }
        self.state.offered.extend(names.first().map(|name| (*name).to_owned()));
        let matching = |index: &usize| names.iter().any(|name| self.only[*index].is_match(name));
        let used: Vec<usize> = (0..self.only.len()).filter(matching).collect();
        let wanted = (self.only.is_empty() || !used.is_empty()) && self.selected.contains(target);
        self.state.only_used.extend(used);
        self.state.left_out |= !wanted;
        wanted
    }

    /// The same for an output of no target. Of a split build, the part with the first target makes it.
    pub fn wants_once(&mut self, names: &[&str]) -> bool {
        self.wants(names, &self.scope.platforms[0].target)
    }

    fn check_selection(&mut self) {
        let PlanState { problems, only_used, offered, steps, .. } = &mut self.state;
        if problems.check().is_err() {
            return;
        }
        for (_, only) in
            self.scope.request.only.iter().enumerate().filter(|(i, _)| !only_used.contains(i))
        {
            let hint = suggest(only, offered.iter());
            problems
                .add(usage(format!("--only {only} matches no archive, package or image; {hint}")));
        }
        if steps.is_empty() && !self.selected.is_empty() && problems.check().is_ok() {
            problems
                .add(usage("no archive or image is made for the selected targets; select others"));
        }
    }

    fn check_lock(&self) -> Result<()> {
        let Scope { config, facts, .. } = self.scope;
        let Some((entry, lock)) = config.debian.as_ref().zip(facts.lock.as_ref()) else {
            return Ok(());
        };
        for request in self.state.steps.iter().filter_map(|step| step.work.debian_set()) {
            let lock = lock.as_ref().map_err(|error| entry.error(error))?;
            entry.blame(entry.check(lock).and_then(|()| lock.set(request)))?;
        }
        Ok(())
    }

    fn check_selectors(&self, selectors: &Selectors) -> Result<()> {
        selectors.iter().try_for_each(|selector| selector.blame(selector.check(&self.matrix)))
    }

    /// The files that `query` stands for. None while that is not known.
    fn search(&mut self, query: &Query) -> Option<&'a [Match]> {
        let found = self.scope.facts.files.get(query).map(|found| &found.files[..]);
        if found.is_none() {
            self.state.unanswered.insert(query.clone());
        }
        found
    }

    /// Like `search`, but matching nothing is an error, once the `before` hooks have had their turn.
    fn require(&mut self, pattern: &At<String>, query: &Query, hint: &str) -> Result<&'a [Match]> {
        let Some(found) = self.search(query) else { return Ok(&[]) };
        if found.is_empty() {
            self.check_submodules(pattern, query)?;
            let missing = format!("no file matches `{}`", query.pattern);
            if !self.scope.hooks_pending {
                return Err(pattern.error(format_args!("{missing}; {hint}")));
            }
            self.state.awaits_hooks = true;
            self.state.warnings.insert(format!("{missing} yet; a `before` hook must make it"));
        }
        Ok(found)
    }

    /// Refuses a query that reaches into a submodule that is not checked out.
    fn check_submodules(&self, pattern: &At<String>, query: &Query) -> Result<()> {
        let facts = self.scope.facts;
        let empty = facts.files.get(query).and_then(|found| found.empty_folder.clone());
        let paths = empty.into_iter().chain([normalize(&query.dir.join(&query.pattern))]);
        let mut gaps = paths.filter_map(|path| facts.git.as_ref()?.tree.gap_at(&path));
        match gaps.next().filter(|_| !self.scope.hooks_pending) {
            Some(gap) => Err(pattern.error(gap)),
            None => Ok(()),
        }
    }

    /// A path in the work folder for one step's output, alone in its folder.
    fn scratch(&self, kind: &str, platform: &Platform, name: &str, file: &str) -> PathBuf {
        let project = self.scope.facts.work.join("projects").join(&self.scope.identity.project);
        project.join(kind).join(platform.id().replace(['/', ' '], "-")).join(name).join(file)
    }

    /// crossdock's variables, then the project's, then each of `more`.
    fn env(&self, more: &[&Env], vars: &Vars) -> Result<BTreeMap<String, String>> {
        let mut env = self.scope.identity.env();
        for layer in [&self.scope.config.env].iter().chain(more) {
            env.extend(render_map(layer, vars)?);
        }
        Ok(env)
    }
}
