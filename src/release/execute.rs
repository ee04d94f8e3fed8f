//! Hands a plan's steps to the scheduler, and each step to the module that does its work.

use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Context as _, Result, bail};

use super::execution::{Execution, Product};
use super::sharing::Sharing;
use super::{Options, Planned, StepReport, Strays, write};
use crate::build::inspect;
use crate::build::toolchain::Toolchains;
use crate::build::{self, Built};
use crate::engine::cache::Checkout;
use crate::engine::run::{Budget, Context, Progress, Task, Trace, schedule};
use crate::model::manifest::Artifact;
use crate::model::target::Target;
use crate::pack::dist::Dist;
use crate::pack::image;
use crate::pack::sbom::{self, Listed};
use crate::plan::{Plan, Step, Work};
use crate::support::process;

/// What the ids of a project's steps start with.
pub(super) fn id_start(plan: &Plan) -> String {
    format!("{}: ", plan.identity.project)
}

pub(super) fn all(
    planned: &Planned,
    tools: &Toolchains,
    bases: &image::Bases,
    (checkout, strays): (&Checkout, &Strays),
    dist: &Dist,
    options: &Options,
    trace: &Trace,
) -> Result<(Vec<Artifact>, Vec<StepReport>)> {
    let steps = &planned.plan.steps;
    let execution = Execution {
        planned,
        dist,
        strays,
        algorithms: write::algorithms(&planned.plan),
        tools,
        bases,
        sboms: sbom::SbomWriter::default(),
        outputs: steps.iter().map(|_| OnceLock::new()).collect(),
        sharing: Sharing::new(planned, options.jobs, checkout.cache)?,
    };
    let (budget, progress) =
        (Budget::new(options.jobs)?, Progress::new(steps.len(), options.explain));
    let mut tasks: Vec<Task> = steps.iter().map(|step| execution.sharing.task(step)).collect();
    for (task, step) in tasks.iter_mut().zip(steps) {
        task.needs.extend(strays.awaited(steps, step));
    }
    let failures = schedule(&tasks, options.jobs, options.keep_going, |index| {
        let (Step { label, work, .. }, began) = (&steps[index], Instant::now());
        let slow = matches!(
            work,
            Work::Cargo(_) | Work::Go(_) | Work::Command(_) | Work::Hook(_) | Work::File(_)
        );
        let id = id_start(&planned.plan) + label;
        let context = Context {
            cache: checkout.cache,
            checkout,
            budget: &budget,
            progress: &progress,
            id,
            label,
            slow,
            running: OnceLock::new(),
        };
        let output = execution.run(&context, &steps[index]);
        let reason = context.running.get().map(|(reason, _)| reason.clone());
        trace.add(label, began, serde_json::json!({ "reason": reason }));
        if output.is_err() && !process::interrupted() {
            // The reason comes at the end, which with --keep-going may be a long way off.
            crate::support::ui::say("Failed", label);
        }
        let _ = execution.outputs[index].set((output?, reason));
        context.running.get().filter(|_| slow).inspect(|(_, shown)| shown.finished(label));
        progress.count_one();
        Ok(())
    });
    drop(progress);
    process::check_interrupted()?;
    if !failures.is_empty() {
        return Err(StepFailures::new(&planned.plan, failures).into());
    }
    let (mut artifacts, mut reports) = (Vec::new(), Vec::new());
    for (step, (output, reason)) in
        steps.iter().zip(execution.outputs.into_iter().filter_map(OnceLock::into_inner))
    {
        reports.push(StepReport { name: step.label.clone(), reason });
        match output {
            Product::Part(part) => artifacts.extend(part.artifacts),
            Product::Artifacts(made) => artifacts.extend(made),
            Product::Programs(_) | Product::Inspected(_) | Product::Docs(_) => {}
        }
    }
    Ok((artifacts, reports))
}

#[derive(Debug, thiserror::Error)]
#[error(
    "{}\nfinished steps are kept, and a rerun continues from them{}",
    self.lines().join("\nerror: "),
    self.note.as_ref().map_or(String::new(), |note| format!("\nnote: {note}"))
)]
pub struct StepFailures {
    /// All that were planned.
    pub targets: Vec<Target>,
    /// Each failed step's target, name and error.
    pub steps: Vec<(Option<Target>, String, String)>,
    /// What the checkout lacks, which may be the cause.
    pub note: Option<String>,
}

impl StepFailures {
    fn new(plan: &Plan, failures: Vec<(usize, anyhow::Error)>) -> Self {
        let describe = |(index, error): (usize, anyhow::Error)| {
            let Step { target, label, .. } = &plan.steps[index];
            (target.clone(), label.clone(), format!("{error:#}"))
        };
        let steps = failures.into_iter().map(describe).collect();
        Self { targets: plan.targets.clone(), steps, note: None }
    }

    /// Every failure, but a compiler's words only once where several targets got the same.
    fn lines(&self) -> Vec<String> {
        let (mut lines, mut seen) = (Vec::new(), std::collections::HashMap::new());
        for (_, label, text) in &self.steps {
            let words = text.split("\nto repeat: ").next().unwrap_or_default();
            lines.push(match *seen.entry(words).or_insert(label) {
                first if first == label => format!("{label}: {text}"),
                first => format!("{label}: failed in the same way as {first}"),
            });
        }
        lines
    }
}

impl Execution<'_> {
    fn run(&self, context: &Context, step: &Step) -> Result<Product> {
        let plan = &self.planned.plan;
        let output = || step.output.as_ref().context("a step that writes a file has no output");
        Ok(match &step.work {
            Work::Cargo(cargo) => {
                let (release, lane) = ((self.tools, &plan.identity), self.sharing.lane(step));
                Product::Programs(build::cargo::run(context, cargo, release, lane)?)
            }
            Work::Go(go) => {
                Product::Programs(build::go::run(context, go, self.tools, self.sharing.go_jobs)?)
            }
            Work::Command(command) => Product::Programs(build::command::build(context, command)?),
            Work::Prebuilt(prebuilt) => Product::Programs(build::prebuilt::run(context, prebuilt)?),
            Work::Awaited => anyhow::bail!("the `before` hooks have not run"),
            Work::Universal(universal) => {
                let slices: Vec<&Built> = universal
                    .slices
                    .iter()
                    .map(|slice| self.built(slice))
                    .collect::<Result<_>>()?;
                Product::Programs(build::universal::run(context, universal, &slices)?)
            }
            Work::Hook(hook) => {
                let hooked =
                    build::command::hook(context, &hook.hooks, self.built(&hook.program)?)?;
                Product::Programs([(hook.program.name.clone(), hooked)].into())
            }
            Work::Inspect(check) => Product::Inspected(Box::new(inspect::run(
                context,
                self.built(&check.program)?,
                (&check.expect, self.tools.sysroot(&check.expect.platform)),
            )?)),
            Work::Archive(archive) => {
                Product::Artifacts(vec![write::archive(self, context, output()?, archive)?])
            }
            Work::Pack(package) => {
                Product::Artifacts(vec![write::package(self, context, output()?, package)?])
            }
            Work::Generate(job) => {
                let (Product::Inspected(made), Work::Inspect(check)) =
                    (self.output(job.inspected)?, &plan.steps[job.inspected].work)
                else {
                    bail!("`{}` was not inspected", job.program)
                };
                let sysroot = self.tools.sysroot(&check.expect.platform);
                Product::Docs(build::program_docs::generate(context, job, made, sysroot)?)
            }
            Work::File(job) => {
                Product::Artifacts(vec![write::command_file(self, context, output()?, job)?])
            }
            Work::Formula(index) => {
                let archives = step.needs.iter().map(|need| self.artifact(*need).cloned());
                let (config, release) =
                    (&self.planned.config, plan.manifest(archives.collect::<Result<_>>()?));
                let text = crate::destination::formula(&config.homebrew[*index], config, &release)?;
                Product::Artifacts(vec![write::text_file(self, context, output()?, &text)?])
            }
            Work::Checksums(about) => {
                let covered =
                    step.needs.iter().map(|need| self.artifact(*need)).collect::<Result<_>>()?;
                Product::Artifacts(vec![write::checksum_file(
                    self,
                    context,
                    output()?,
                    about,
                    covered,
                )?])
            }
            Work::Layer(layer) => {
                let (members, binaries) = self.members(context, &layer.entries)?;
                Product::Part(Box::new(image::write_platform(
                    context,
                    self.dist,
                    (layer, self.bases.of(layer), self.tools.debian.as_ref()),
                    members,
                    binaries,
                    &plan.identity.date()?,
                )?))
            }
            Work::Tarball(tarball) => {
                let Product::Part(part) = self.output(tarball.layer)? else {
                    bail!("a tarball needs a layer")
                };
                Product::Artifacts(vec![image::write_tarball(
                    context,
                    self.dist,
                    output()?,
                    part,
                    tarball,
                )?])
            }
            Work::Sbom(sbom) => {
                let work = &plan.steps[sbom.subject].work;
                let (members, _) = self.members(context, work.entries())?;
                let codename = self.tools.debian.as_ref().map_or("", |it| &it.lock.codename);
                let subject = match (work, self.output(sbom.subject)?) {
                    (Work::Layer(layer), Product::Part(part)) => {
                        Listed::image(&layer.image, &part.platform, codename)
                    }
                    _ => Listed::archive(self.artifact(sbom.subject)?)
                        .context("an SBOM is of nothing")?,
                };
                let packed = (&subject, &members[..]);
                Product::Artifacts(vec![self.sboms.write(
                    context,
                    (plan, self.dist),
                    output()?,
                    sbom,
                    packed,
                )?])
            }
            Work::Image(index) => {
                let platform = |need: &usize| match self.output(*need)? {
                    Product::Part(part) => Ok(part.platform.clone()),
                    _ => bail!("an image needs layers"),
                };
                let platforms = step.needs.iter().map(platform).collect::<Result<_>>()?;
                Product::Artifacts(image::write_index(self.dist, output()?, index, platforms)?)
            }
        })
    }
}
