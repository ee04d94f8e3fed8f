//! The flags that say where published versions are, and which are meant.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::Common;
use crate::config::Config;
use crate::error::usage;
use crate::publish::{self, Scope, Site};
use crate::store::Store;
use crate::target::{Target, suggest_known};

pub const VERSION_HELP: &str =
    "Only this version, or a range: 1.4, 1.2.0..1.4.0, '>=1.2, <2'; may be repeated";

/// release.yaml and its path, unless there is none and none was named.
pub fn optional_config(common: &Common) -> Result<Option<(Config, PathBuf)>> {
    match common.config_path() {
        Ok(file) => Ok(Some((Config::load(&file)?, file))),
        Err(error) if common.config.is_some() => Err(error),
        Err(_) => Ok(None),
    }
}

/// Reads `--target`. One that is neither in the table nor in `matrix` is taken for a typo.
pub fn targets(written: &[String], matrix: &[Target]) -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    for text in written {
        let target = match text.eq_ignore_ascii_case("host") {
            true => Target::host(),
            false => text.parse().map_err(|error| usage(format!("--target: {error}")))?,
        };
        ensure!(
            target.row().is_some() || matrix.contains(&target),
            usage(format!("--target: unknown target `{text}`; {}", suggest_known(text)))
        );
        if !targets.contains(&target) {
            targets.push(target);
        }
    }
    Ok(targets)
}

/// The place that `--from` names, or else the destinations of release.yaml that take files.
pub fn sites(scope: &Scope, from: Option<&str>) -> Result<Vec<Site>> {
    if let Some(from) = from {
        return Ok(vec![Site::at(Store::open(from)?, &scope.config.project)]);
    }
    let sites = if scope.config.publish.is_empty() { Vec::new() } else { publish::sites(scope)? };
    ensure!(
        !sites.is_empty(),
        usage("release.yaml has no destination for files; say where the releases are with --from")
    );
    Ok(sites)
}
