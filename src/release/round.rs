//! One run through a plan's steps, which ends in a manifest unless the plan turns out to be stale.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::time::Instant;

use anyhow::Result;

use super::before::BeforeHooks;
use super::{Options, Planned, StepReport, Strays, execute, private, sources};
use crate::build::toolchain::Toolchains;
use crate::debian::Fetched;
use crate::engine::cache::{Cache, Checkout};
use crate::engine::run::Trace;
use crate::model::manifest::Manifest;
use crate::pack::dist::Dist;
use crate::pack::image;
use crate::plan::Work;
use crate::support::ui;

pub struct Round<'a> {
    pub planned: &'a Planned,
    pub cache: &'a Cache,
    pub hooks: &'a BeforeHooks,
    pub options: &'a Options,
    pub trace: &'a Trace,
    /// Gets the first reason why the release is not the commit's.
    pub doubt: &'a OnceCell<String>,
}

impl Round<'_> {
    /// None if a build has made or changed a file that is packed, so that it takes another round.
    pub fn run(&self, steps: &mut Vec<StepReport>) -> Result<Option<Manifest>> {
        let Self { planned, cache, hooks, options, trace, .. } = *self;
        let Planned { plan, facts, .. } = planned;
        let warn = |doubt: &str| {
            let matters = plan.identity.tag.is_some() || options.explain;
            let is_first = self.doubt.set(doubt.to_owned()).is_ok();
            if options.wants_clean_tree && matters && is_first {
                ui::warn(format_args!("{doubt}, so `publish` will refuse this release"));
            }
        };
        let change = facts.git.as_ref().and_then(|git| git.change.as_ref());
        change.inspect(|name| warn(&hooks.blame(facts, name)));

        let (checkout, mut strays) =
            (Checkout::new(cache, facts, &plan.packed, hooks.began), Strays::find(planned)?);
        hooks.note_ignored_reads(&checkout, &plan.identity.version)?;
        strays.excuse(&checkout, hooks)?;
        strays.check(planned, true)?;

        plan.unlocked.iter().try_for_each(|why| Err(crate::support::error::usage(why)))?;
        let began = Instant::now();
        let bases = image::Bases::pull(plan, cache)?;
        trace.add("pull the base images", began, serde_json::json!({}));

        let began = Instant::now();
        let mut tools = Toolchains::probe(plan)?;
        tools.install(options.install)?;
        trace.add("find the toolchains", began, serde_json::json!({}));

        if let (Some(entry), Some(Ok(lock))) = (&planned.config.debian, &facts.lock) {
            let began = Instant::now();
            tools.debian =
                Some(Fetched::new((entry, lock), &plan.debian_sets(), (cache, &cache.dir))?);
            bases.check_packages(plan, lock)?;
            trace.add("fetch Debian's packages", began, serde_json::json!({}));
        }
        for step in &plan.steps {
            if let Work::Pack(pack) = &step.work {
                pack.format.signer()?;
            }
        }

        let dist_id = format!("dist {}", cache.places.name(&facts.out));
        let names = Vec::from_iter(plan.outputs().map(|output| output.name.clone()));
        let remembered = cache.read::<Vec<_>>(&dist_id).unwrap_or_default();
        let dist = Dist::open(&facts.out, &names, &remembered)?;
        if plan.steps.iter().any(|it| matches!(&it.work, Work::Go(go) if go.asks_git())) {
            dist.hide_from_git()?;
        }
        let executed =
            execute::all(planned, &tools, &bases, (&checkout, &strays), &dist, options, trace);
        let (artifacts, ran) = executed.map_err(|error| sources::explain(error, facts))?;
        private::remember(&checkout, checkout.written())?;
        let any_ran = ran.iter().any(|step| step.reason.is_some());
        let reasons = HashMap::<_, _>::from_iter(steps.drain(..).map(|it| (it.name, it.reason)));
        steps.extend(ran.into_iter().map(|StepReport { name, reason }| StepReport {
            reason: reasons.get(&name).cloned().flatten().or(reason),
            name,
        }));
        if any_ran && checkout.has_new_files()? {
            return Ok(None);
        }

        let began = Instant::now();
        let verdict = sources::judge(planned, &checkout, hooks, any_ran)?;
        verdict.doubt.iter().for_each(|doubt| warn(doubt));
        trace.add("compare the sources with the commit", began, serde_json::json!({}));

        let began = Instant::now();
        let mut manifest = plan.manifest(artifacts);
        manifest.dirty |= verdict.doubt.is_some();
        if !manifest.dirty {
            (manifest.dirty, manifest.supplied) = (!verdict.supplied.is_empty(), verdict.supplied);
        }
        let written = manifest.artifacts.iter().map(|file| (&file.name, file.sha256));
        cache.write(&dist_id, &Vec::from_iter(written))?;
        dist.finish(&manifest)?;
        trace.add("write the manifest", began, serde_json::json!({}));
        Ok(Some(manifest))
    }
}
