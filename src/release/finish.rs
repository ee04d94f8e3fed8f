//! What a release writes beside its steps' files, as `merge` does too: checksums, installers and
//! the manifest.

use std::collections::{BTreeSet, HashMap};

use anyhow::Result;

use super::Planned;
use crate::dist::{Dist, checksums};
use crate::error::suggest;
use crate::image;
use crate::install::Installer;
use crate::manifest::{self, Artifact, Checksums, Kind, Manifest};
use crate::plan::{self, Plan};
use crate::yaml::At;

/// The installers' names and texts; none where there is no archive to install.
pub fn installers(Planned { config, plan, .. }: &Planned) -> Result<Vec<(String, String)>> {
    let names: BTreeSet<&String> = plan.archives().map(|archive| &archive.name).collect();
    let is_unknown = |name: &&At<String>| plan.complete && !names.contains(&name.value);
    if let Some(name) = config.installers.archive.as_ref().filter(is_unknown) {
        return Err(
            name.error(format_args!("no archive is named `{name}`; {}", suggest(name, names)))
        );
    }
    let (version, tag) = (&plan.identity.version, plan.identity.tag.as_deref());
    let render = |installer: Installer| {
        Ok((installer.file(&config.project), installer.render(config, version, tag)?))
    };
    Installer::ALL.into_iter().filter(|_| !names.is_empty()).map(render).collect()
}

/// The plan's files whose names are known beforehand.
pub fn planned_files(plan: &Plan) -> Vec<String> {
    let archives = plan.archives().map(|archive| archive.file.clone());
    let images =
        plan.images().map(|(_, image)| format!("{}/index.json", image::folder(&image.name)));
    archives
        .chain(plan.checksums.iter().map(|checksums| checksums.file.clone()))
        .chain(images)
        .chain(plan.companions().map(|(_, name, _)| name.clone()))
        .collect()
}

pub fn write_checksums(plan: &Plan, artifacts: &[Artifact], dist: &Dist) -> Result<Vec<Artifact>> {
    let by_name: HashMap<&String, &Artifact> =
        artifacts.iter().map(|artifact| (&artifact.name, artifact)).collect();
    let write = |planned: &plan::ChecksumsFile| {
        let one = planned.of.as_ref().and_then(|name| by_name.get(name).copied());
        let about = Checksums::new(planned.algorithm, planned.of.clone());
        let text = checksums::text(&about, one.map_or(artifacts, std::slice::from_ref))?;
        let target = one.and_then(|archive| archive.target.clone());
        Ok(Artifact {
            checksums: Some(about),
            target,
            ..dist.put(&planned.file, Kind::CHECKSUMS, text.as_bytes())?
        })
    };
    plan.checksums.iter().map(write).collect()
}

pub fn describe(plan: &Plan, mut artifacts: Vec<Artifact>) -> Manifest {
    artifacts.sort_by(|a, b| (&a.name, &a.target).cmp(&(&b.name, &b.target)));
    artifacts.dedup_by(|a, b| a.name == b.name);
    let identity = plan.identity.clone();
    Manifest {
        schema: manifest::SCHEMA,
        project: identity.project,
        version: identity.version,
        snapshot: identity.snapshot,
        tag: identity.tag,
        commit: identity.commit,
        dirty: identity.dirty,
        supplied: BTreeSet::new(),
        timestamp: identity.timestamp,
        config_digest: plan.config_digest,
        targets: plan.targets.clone(),
        complete: plan.complete,
        artifacts,
        unknown: Default::default(),
    }
}
