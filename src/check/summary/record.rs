//! The file that `--report` writes: what one job found, for `summary` to join with the others'.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::check::smoke::{Check, SmokeReport, Status};
use crate::model::manifest::Manifest;
use crate::model::target::Target;
use crate::model::version::Version;
use crate::release::StepFailures;
use crate::support::files::{self, shown};
use crate::support::limit::DOCUMENT;
use crate::support::secrets::{redact, redact_json};

const SCHEMA: u32 = 1;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    Build,
    /// Of dist/.
    Smoke,
    /// The smoke test of what users download.
    Published,
}

#[derive(Serialize, Deserialize)]
pub struct JobReport {
    schema: u32,
    pub stage: Stage,
    pub version: Option<Version>,
    /// Each with its target, unless it is of the whole job.
    pub checks: Vec<(Option<Target>, Check)>,
    /// The name, target and bytes of each archive.
    pub sizes: Vec<(String, Target, u64)>,
}

impl JobReport {
    pub fn new(stage: Stage, manifest: Option<&Manifest>) -> Self {
        let archives = manifest.into_iter().flat_map(Manifest::archives);
        let sizes = archives.filter_map(|(file, archive)| {
            let target = file.target.clone()?;
            Some((
                format!("{}{}", archive.name, archive.format.extension(&target)),
                target,
                file.size,
            ))
        });
        let version = manifest.map(|manifest| manifest.version.clone());
        Self { schema: SCHEMA, stage, version, checks: Vec::new(), sizes: sizes.collect() }
    }

    pub fn of_error(stage: Stage, error: &anyhow::Error) -> Self {
        let mut report = Self::new(stage, None);
        report.add(None, "start", Status::Failed, &format!("{error:#}"));
        report
    }

    /// Without `kept_going`, nothing is known of a target that did not fail.
    pub fn of_build(built: Result<&Manifest, &anyhow::Error>, kept_going: bool) -> Self {
        let mut report = Self::new(Stage::Build, built.ok());
        let (targets, failed) =
            match built.map_err(|it| it.downcast_ref::<StepFailures>().ok_or(it)) {
                Ok(manifest) => (&manifest.targets[..], &[][..]),
                Err(Ok(failures)) => {
                    (if kept_going { &failures.targets[..] } else { &[] }, &failures.steps[..])
                }
                Err(Err(error)) => return Self::of_error(Stage::Build, error),
            };
        for (target, name, error) in failed {
            report.add(target.as_ref(), name, Status::Failed, error);
        }
        for target in
            targets.iter().filter(|it| failed.iter().all(|(of, ..)| of.as_ref() != Some(it)))
        {
            report.add(Some(target), "build", Status::Ran, "");
        }
        report
    }

    pub fn of_smoke(stage: Stage, manifest: &Manifest, smoke: &SmokeReport) -> Self {
        let checks = smoke.targets.iter().flat_map(|result| {
            result.checks.iter().map(|check| (Some(result.target.clone()), check.clone()))
        });
        Self { checks: checks.collect(), ..Self::new(stage, Some(manifest)) }
    }

    fn add(&mut self, target: Option<&Target>, name: &str, status: Status, detail: &str) {
        let check = Check::of(name.to_owned(), || Ok((status, redact(detail))));
        self.checks.push((target.cloned(), check));
    }

    pub fn write(&self, path: &Path) -> Result<()> {
        files::write(&std::path::absolute(path)?, redact_json(&serde_json::to_string_pretty(self)?))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let report: Self = serde_json::from_str(&DOCUMENT.read_text(path)?)
            .with_context(|| format!("{} is no file of `--report`; remove it", shown(path)))?;
        ensure!(report.schema <= SCHEMA, "{} is of a later crossdock; upgrade", shown(path));
        Ok(report)
    }
}
