//! Branches that publish to one place under names of their own, as 1.x does to the apt suite `v1`.

use std::collections::BTreeSet;

use super::{repository, tap};
use crate::model::config::Config;

/// What one release.yaml names otherwise than the other, so that each has its own users. None if
/// they are of one series.
pub fn difference(one: &Config, other: &Config) -> Option<&'static str> {
    let [ones, others] = [one, other].map(|config| {
        BTreeSet::from_iter(config.publish.iter().filter_map(|it| repository::apt_section(it)))
    });
    if !ones.is_empty() && !others.is_empty() && ones.is_disjoint(&others) {
        return Some("apt suite");
    }
    let [ones, others] = [one, other]
        .map(|config| Vec::from_iter(tap::all(config, false).filter(tap::Tap::is_wingets)));
    let is_shared = ones.iter().any(|own| others.iter().any(|it| it.is_like(own)));
    (!ones.is_empty() && !others.is_empty() && !is_shared).then_some("winget package")
}
