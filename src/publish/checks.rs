//! What a release must be before it goes anywhere.

use anyhow::{Result, bail, ensure};
use rayon::prelude::*;

use crate::check::smoke::gate;
use crate::destination::{PublishOptions, Release, series_difference};
use crate::model::manifest::Manifest;
use crate::support::digest::Digest;
use crate::support::error::usage;
use crate::support::files::shown;
use crate::support::git;
use crate::support::yaml::At;

pub fn release(release: &Release, channel: Option<&str>) -> Result<()> {
    let Manifest { project, version, .. } = release.manifest;
    let (dist, expected) = (shown(release.dist), &release.config.project.value);
    ensure!(
        project == expected,
        usage(format!("{dist} holds {project}, not {expected}; check --out and --config"))
    );
    ensure!(
        release.manifest.complete,
        "{dist} holds only part of {project} {version}, so some users would find no download; \
             run `crossdock release` without --target and --only, or `crossdock merge`"
    );
    let flaw = match release.manifest {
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
    if let (Some(flaw), None) = (flaw, channel) {
        bail!(
            "{project} {version} {flaw}; release a clean, tagged commit, or publish this one \
                 to a channel with `--channel nightly`"
        );
    }
    if channel.is_none() {
        tag(release)?;
    }
    release.manifest.artifacts.par_iter().try_for_each(|artifact| {
        let found = Digest::of_file(&release.dist.join(&artifact.name))?;
        ensure!(
            found == (artifact.sha256, artifact.size),
            "{} in {dist} is not what `release` made; run `crossdock release` again",
            artifact.name
        );
        Ok(())
    })?;
    gate::check(&release.config.smoke, release.dist, release.manifest)
}

/// Another commit's release.yaml may be for another series, or have dropped an `only` along with what
/// that kept private.
pub fn settings(options: &PublishOptions, manifest: &Manifest) -> Result<()> {
    let Manifest { version, tag: Some(tag), commit: Some(commit), .. } = manifest else {
        return Ok(());
    };
    if options.config.is_checked_out(commit) {
        return Ok(());
    }
    let Ok(Some(own)) = options.config.at_tag(Some(tag)) else { return Ok(()) };
    if let Some(difference) = series_difference(options.config, &own) {
        bail!(usage(format!(
            "the release.yaml of {version} has another {difference} than this one; check out {tag} and \
             publish from there"
        )));
    }
    for (entry, _) in options.entries()? {
        let Some(former) = own.entry_like(entry).filter(|it| !it.only.is_empty()) else { continue };
        let is_new = |name: &At<String>| former.only.iter().all(|old| old.value != name.value);
        ensure!(
            !entry.only.is_empty() && !entry.only.iter().any(is_new),
            entry.error(format_args!(
                "this would get more of {version} than the `only` of its own release.yaml gave it; check \
                 out {tag} and publish from there, with a wider `only` if that is meant"
            ))
        );
    }
    Ok(())
}

/// A version is for good, so its tag must still be on the commit that was built.
fn tag(release: &Release) -> Result<()> {
    let Manifest { tag: Some(tag), commit: Some(built), .. } = release.manifest else {
        return Ok(());
    };
    let Some(top) = release.config.top() else { return Ok(()) };
    let format = "--format=%(if)%(*objectname)%(then)%(*objectname)%(else)%(objectname)%(end)";
    match git::git(top, &["for-each-ref", format, "--", &format!("refs/tags/{tag}")])?.trim() {
        now if now == built => Ok(()),
        "" => bail!(
            "the tag {tag} is not in this repository; fetch it, or put it back on {built:.7}, \
                 which {} was built from",
            shown(release.dist)
        ),
        now => bail!(
            "the tag {tag} has moved to {now:.7}, and {} was built from {built:.7}; check the \
                 tag out and run `crossdock release` again",
            shown(release.dist)
        ),
    }
}
