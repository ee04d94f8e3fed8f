//! Past versions that lack something which the version before them had.

use super::report::{DownloadState, VersionRow};
use crate::destination::files::Store;
use crate::model::current::{PointerScope, Standing};
use crate::model::manifest::Manifest;
use crate::model::succession::{Succession, deliverables};

/// Adds each to its row's problems. `manifests` are the rows', highest first.
pub fn note(
    store: &dyn Store,
    manifests: &[(Manifest, Standing)],
    retired: &[String],
    rows: &mut [VersionRow],
) {
    let stands = |(manifest, standing): &&(Manifest, Standing)| {
        *standing == Standing::Stands && PointerScope::Stable.holds(&manifest.version)
    };
    let mut line = Vec::from_iter(manifests.iter().filter(stands).map(|(manifest, _)| manifest));
    let Some(lowest) = line.last() else { return };
    // With `--version`, the one before the lowest has no row. A damaged index is reported on its own.
    let holdings = store.holdings(&lowest.project).unwrap_or_default();
    let earlier =
        holdings.ranked(&PointerScope::Stable).into_iter().find(|it| **it < lowest.version);
    let earlier = earlier.and_then(|version| store.published(&lowest.project, version).ok()?);
    line.extend(earlier.as_ref().map(|published| &published.manifest));
    let mut rows = rows.iter_mut();
    for (new, old) in line.iter().zip(&line[1..]) {
        let Some(row) = rows.find(|row| row.version == new.version) else { break };
        if new.is_adopted() {
            continue;
        }
        let version = old.version.to_string();
        let succession =
            Succession { version, before: deliverables(old), after: deliverables(new) };
        for loss in succession.losses(retired) {
            // The table says it already.
            let is_missing = row.targets.iter().any(|cell| {
                Some(&cell.target) == loss.target.as_ref() && cell.state == DownloadState::Missing
            });
            if !is_missing {
                row.problems.push(format!(
                    "it lacks {loss}, which {} has; if that is meant, add `{}` under `retired`",
                    old.version, loss.line
                ));
            }
        }
    }
}
