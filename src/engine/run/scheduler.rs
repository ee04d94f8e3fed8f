//! Runs tasks as their needs are met, the longest chain first.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Condvar, Mutex, PoisonError};

use anyhow::{Error, Result, anyhow};

use crate::support::process::{interrupted, locked};

pub struct Task {
    /// Indexes of other tasks. Only earlier ones count towards the longest chain.
    pub needs: Vec<usize>,
    /// The pools that it takes a place in, and how many places each has.
    pub pools: Vec<(String, usize)>,
    /// A guess at its length, in any unit.
    pub cost: u64,
}

struct Queue<'a> {
    ready: BTreeSet<(Reverse<u64>, usize)>,
    unmet: Vec<usize>,
    in_pool: HashMap<&'a str, usize>,
    running: usize,
    failures: Vec<(usize, Error)>,
}

/// Returns the failures, by task. After one, only running tasks finish, unless `keep_going`.
pub fn schedule(
    tasks: &[Task],
    workers: usize,
    keep_going: bool,
    run: impl Fn(usize) -> Result<()> + Sync,
) -> Vec<(usize, Error)> {
    let mut dependents = vec![Vec::new(); tasks.len()];
    let mut chain = vec![0; tasks.len()];
    for (index, task) in tasks.iter().enumerate().rev() {
        chain[index] =
            task.cost + dependents[index].iter().map(|next| chain[*next]).max().unwrap_or(0);
        task.needs.iter().for_each(|need| dependents[*need].push(index));
    }
    let rank = |index: usize| (Reverse(chain[index]), index);
    let queue = Mutex::new(Queue {
        ready: (0..tasks.len()).filter(|index| tasks[*index].needs.is_empty()).map(rank).collect(),
        unmet: tasks.iter().map(|task| task.needs.len()).collect(),
        in_pool: HashMap::new(),
        running: 0,
        failures: Vec::new(),
    });
    let changed = Condvar::new();
    let work = || {
        let mut state = locked(&queue);
        while !interrupted() && (keep_going || state.failures.is_empty()) {
            let has_room = |(pool, size): &(String, usize)| {
                state.in_pool.get(pool.as_str()).unwrap_or(&0) < size
            };
            let next =
                state.ready.iter().find(|(_, index)| tasks[*index].pools.iter().all(has_room));
            let Some(&(_, index)) = next else {
                if state.running == 0 {
                    break;
                }
                state = changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            let pools: BTreeSet<&str> =
                tasks[index].pools.iter().map(|(pool, _)| pool.as_str()).collect();
            state.ready.remove(&rank(index));
            state.running += 1;
            pools.iter().for_each(|pool| *state.in_pool.entry(pool).or_default() += 1);
            drop(state);
            // The other workers wait on this one, so a bug must not make it vanish.
            let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(index)));
            state = locked(&queue);
            state.running -= 1;
            pools.iter().for_each(|pool| *state.in_pool.entry(pool).or_default() -= 1);
            match result.unwrap_or_else(|_| Err(anyhow!("crossdock panicked; please report this")))
            {
                Ok(()) => {
                    for &next in &dependents[index] {
                        state.unmet[next] -= 1;
                        if state.unmet[next] == 0 {
                            state.ready.insert(rank(next));
                        }
                    }
                }
                Err(error) => state.failures.push((index, error)),
            }
            changed.notify_all();
        }
    };
    std::thread::scope(|scope| (0..workers.min(tasks.len())).for_each(|_| drop(scope.spawn(work))));
    let mut failures = std::mem::take(&mut locked(&queue).failures);
    failures.sort_by_key(|(index, _)| *index);
    failures
}

#[cfg(test)]
mod tests {
    use super::*;

    fn task(needs: &[usize], cost: u64) -> Task {
        Task { needs: needs.to_vec(), pools: Vec::new(), cost }
    }

    fn order(tasks: &[Task], keep_going: bool, failing: usize) -> Vec<usize> {
        let ran = Mutex::new(Vec::new());
        schedule(tasks, 1, keep_going, |index| {
            locked(&ran).push(index);
            if index == failing { Err(anyhow!("no")) } else { Ok(()) }
        });
        ran.into_inner().unwrap()
    }

    #[test]
    fn the_longest_chain_starts_first_and_a_failure_stops_what_needs_it() {
        let tasks = [task(&[], 5), task(&[], 1), task(&[1], 9)];
        assert_eq!(order(&tasks, false, 9), [1, 2, 0]);
        assert_eq!(order(&tasks, false, 1), [1]);
        assert_eq!(order(&tasks, true, 1), [1, 0]);
    }

    #[test]
    fn there_is_no_barrier_between_levels() {
        // Task 0 can end only after task 2, which is a level deeper, has run.
        let (sender, receiver) = std::sync::mpsc::channel();
        let receiver = Mutex::new(receiver);
        let failures =
            schedule(&[task(&[], 9), task(&[], 1), task(&[1], 1)], 2, false, |index| match index {
                0 => Ok(locked(&receiver).recv_timeout(std::time::Duration::from_secs(60))?),
                2 => Ok(sender.send(())?),
                _ => Ok(()),
            });
        assert!(failures.is_empty());
    }
}
