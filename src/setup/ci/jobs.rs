//! Jobs: one for each machine, or with `ci.split` for each target.

use std::collections::BTreeSet;

use serde::Serialize;

use super::machines::{Machine, Placement};
use crate::support::text::join;

#[derive(Serialize)]
pub struct Job {
    /// Tells it from the other jobs of its kind.
    pub name: String,
    pub machine: Machine,
    /// Its `--target` and `--require`.
    pub flags: String,
    /// The Debian packages that it needs.
    pub packages: String,
}

pub fn group(placements: Vec<Placement>, split: bool) -> Vec<Job> {
    let mut groups: Vec<Vec<Placement>> = Vec::new();
    for each in placements {
        match groups.iter_mut().find(|group| !split && group[0].machine.label == each.machine.label)
        {
            Some(group) => group.push(each),
            None => groups.push(vec![each]),
        }
    }
    let mut jobs: Vec<Job> = Vec::new();
    for group in groups {
        let machine = group[0].machine.clone();
        let mut name = if split { group[0].name.clone() } else { machine.name.clone() };
        if jobs.iter().any(|other| other.name == name) {
            name += &format!("-{}", jobs.len());
        }
        let mut flags = format!("--target {}", join(group.iter().map(|it| &it.target), ","));
        if group.iter().any(|it| it.runs) {
            let running = group.iter().filter(|it| it.runs).map(|it| &it.target);
            flags += &format!(" --require {}", join(running, ","));
        }
        let packages = join(BTreeSet::from_iter(group.iter().flat_map(|it| &it.packages)), " ");
        jobs.push(Job { name, machine, flags, packages });
    }
    jobs
}
