//! Whether a project's destinations agree with one another.

use super::report::Table;
use crate::destination::DestinationProblem;
use crate::model::current::{Holdings, PointerScope, Standing};

fn holdings(table: &Table) -> Holdings {
    table.versions.iter().map(|row| (row.version.clone(), Standing::of(row.yanked))).collect()
}

/// `tables` are all of one project. A destination may have begun later than another, and no more.
pub fn disagreements(tables: &[Table]) -> Vec<DestinationProblem> {
    let all = Vec::from_iter(tables.iter().map(|table| (&table.place, holdings(table))));
    let mut problems = Vec::new();
    for (place, own) in &all {
        let mut add =
            |problem| problems.push(DestinationProblem { place: (*place).clone(), problem });
        for (other_place, other) in &all {
            for version in own.ranked(&PointerScope::Channel) {
                if other.standing(version) == Some(Standing::Yanked) {
                    add(format!("{version} is yanked at {other_place}, but not here"));
                }
            }
            if let Some(latest) = other.current(&PointerScope::Stable)
                && own.standing(latest).is_none()
                && own.current(&PointerScope::Stable) < Some(latest)
                && !own.began_after(latest)
            {
                add(format!("it lacks {latest}, which is the latest at {other_place}"));
            }
        }
    }
    problems
}
