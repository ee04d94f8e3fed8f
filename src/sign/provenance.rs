//! An in-toto statement with SLSA provenance: which source and tools a release came from.
//!
//! It names the CI run, so it is made at publishing and kept out of dist/.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use crate::model::manifest::Manifest;
use crate::remote::layout;
use crate::support::variables::variable;

const BUILD_TYPE: &str = "urn:crossdock:release:v1";

pub fn file_name(manifest: &Manifest) -> String {
    format!("{}-{}-provenance.json", manifest.project, manifest.version)
}

/// The CI job that is running.
struct CiRun {
    builder: String,
    run: String,
    repository: String,
}

fn job() -> Option<CiRun> {
    let get = |name: &str| variable(&[name]);
    // Gitea and Forgejo set GitHub's variables.
    let github = || {
        let server = get("GITHUB_SERVER_URL")?;
        let repository = format!("{server}/{}", get("GITHUB_REPOSITORY")?);
        let attempt = get("GITHUB_RUN_ATTEMPT").map(|number| format!("/attempts/{number}"));
        let run = format!("{repository}/actions/runs/{}", get("GITHUB_RUN_ID")?);
        let workflow = get("GITHUB_WORKFLOW_REF").map(|workflow| format!("{server}/{workflow}"));
        let builder = workflow.unwrap_or_else(|| format!("{repository}/actions"));
        Some(CiRun { builder, run: run + &attempt.unwrap_or_default(), repository })
    };
    let gitlab = || {
        let repository = get("CI_PROJECT_URL")?;
        let builder = format!("{repository}/-/runners/{}", get("CI_RUNNER_ID")?);
        Some(CiRun { builder, run: get("CI_JOB_URL")?, repository })
    };
    github().or_else(gitlab)
}

pub(super) fn job_repository() -> Option<String> {
    job().map(|job| job.repository)
}

fn subjects(manifest: &Manifest) -> Vec<Value> {
    let subject = |name: &str, sha256| json!({ "name": name, "digest": { "sha256": sha256 } });
    let files = layout::files(manifest).map(|artifact| subject(&artifact.name, artifact.sha256));
    let images = manifest
        .images()
        .map(|image| subject(&format!("{}:{}", image.name, image.tag), image.digest));
    files.chain(images).collect()
}

/// Whether a published statement is about exactly this release's files, so that it can stay.
pub fn describes(statement: &[u8], manifest: &Manifest) -> bool {
    crate::support::limit::check_json(statement).is_ok()
        && serde_json::from_slice::<Value>(statement)
            .is_ok_and(|statement| statement["subject"].as_array() == Some(&subjects(manifest)))
}

/// `repository` is the source's URL from release.yaml; CI's is used without one.
pub fn statement(manifest: &Manifest, repository: Option<&str>) -> Result<Vec<u8>> {
    let job = job();
    let repository = repository.or(job.as_ref().map(|job| &*job.repository));
    // A clone URL may hold a token.
    let repository = repository.map(|url| match crate::support::http::is_url(url) {
        true => crate::support::http::shown(url),
        false => url.to_owned(),
    });
    let reference = manifest.tag.as_ref().map(|tag| format!("refs/tags/{tag}"));

    let mut dependencies = Vec::new();
    if let Some(commit) = &manifest.commit {
        let mut source = json!({ "name": "source", "digest": { "gitCommit": commit } });
        if let Some(url) = &repository {
            source["uri"] = format!("git+{url}@{}", reference.as_ref().unwrap_or(commit)).into();
        }
        dependencies.push(source);
    }
    let platforms = || manifest.images().flat_map(|image| &image.platforms);
    let bases: BTreeSet<_> = platforms()
        .flat_map(|platform| &platform.base)
        .map(|base| (&base.name, base.digest))
        .collect();
    dependencies.extend(
        bases.iter().map(|(name, digest)| json!({ "name": name, "digest": { "sha256": digest } })),
    );
    let toolchains: BTreeSet<&str> =
        (manifest.archives().flat_map(|(_, archive)| &archive.binaries))
            .chain(platforms().flat_map(|platform| &platform.binaries))
            .map(|binary| &*binary.toolchain)
            .collect();

    let mut run = json!({ "builder": {
        "id": job.as_ref().map_or("urn:crossdock:builder:local", |job| &job.builder),
        "version": { "crossdock": env!("CARGO_PKG_VERSION") },
    }});
    if let Some(job) = &job {
        run["metadata"] = json!({ "invocationId": job.run });
    }
    let statement = json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": subjects(manifest),
        "predicateType": "https://slsa.dev/provenance/v1",
        "predicate": {
            "buildDefinition": {
                "buildType": BUILD_TYPE,
                "externalParameters": {
                    "repository": repository,
                    "ref": reference,
                    "project": manifest.project,
                    "version": manifest.version,
                    "targets": manifest.targets,
                    "configDigest": manifest.config_digest,
                },
                "internalParameters": { "toolchains": toolchains, "dirty": manifest.dirty },
                "resolvedDependencies": dependencies,
            },
            "runDetails": run,
        },
    });
    Ok((serde_json::to_string_pretty(&statement)? + "\n").into_bytes())
}
